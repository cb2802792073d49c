/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * FI_HMEM, through the CUDA driver's interface. Suite `device` loads a double
 * whose memory faults on direct access; suite `gpu` loads the real driver.
 */
#include <dlfcn.h>

#include "harness/suite.h"

#define KEY 1

static struct {
	int (*init)(unsigned int flags);
	int (*retain)(void **context, int device);
	int (*push)(void *context);
	int (*pop)(void **context);
	int (*allocate)(uint8_t **memory, size_t len);
	int (*upload)(uint8_t *to, const void *from, size_t len);
	int (*download)(void *to, const uint8_t *from, size_t len);
	int (*synchronize)(void);
	void *context;
} cuda;

static void resolve(void *library, const char *name, void *function)
{
	void *symbol = dlsym(library, name);

	CHECK(symbol);
	memcpy(function, &symbol, sizeof(symbol));
}

static bool load_driver(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		return false;
	resolve(library, "cuInit", &cuda.init);
	resolve(library, "cuDevicePrimaryCtxRetain", &cuda.retain);
	resolve(library, "cuCtxPushCurrent_v2", &cuda.push);
	resolve(library, "cuCtxPopCurrent_v2", &cuda.pop);
	resolve(library, "cuMemAlloc_v2", &cuda.allocate);
	resolve(library, "cuMemcpyHtoD_v2", &cuda.upload);
	resolve(library, "cuMemcpyDtoH_v2", &cuda.download);
	resolve(library, "cuCtxSynchronize", &cuda.synchronize);
	return !cuda.init(0) && !cuda.retain(&cuda.context, 0);
}

/* The double has the driver's soname, so the provider then finds it loaded. */
static void open_pair(void)
{
	const char *build = getenv("UET_BUILDDIR");
	char path[4096] = "libcuda.so.1";

	if (strcmp(suite_name(), "gpu") != 0)
		snprintf(path, sizeof(path),
			 "%s/fabtests/api/.libs/libcuda.so.1",
			 build ? build : ".");
	if (!cuda.context && !load_driver(path))
		skip_because("no CUDA driver with a device; the double needs "
			     "UET_BUILDDIR");
	PAIR(.caps = CAPS_DATA | FI_HMEM, .mr_mode = FI_MR_HMEM);
}

struct device_buffer {
	uint8_t *at;
	size_t len;
	void *desc;
};

/* No context stays current: the provider must bring its own, in any thread. */
static struct device_buffer upload(struct node *node, const void *bytes,
				   size_t len, uint64_t key)
{
	struct device_buffer buffer = {.len = len};
	struct iovec iov;
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = FI_SEND | FI_RECV | FI_READ |
					    FI_WRITE | ACCESS_REMOTE,
				  .requested_key = key,
				  .iface = FI_HMEM_CUDA};
	struct fid_mr *mr;

	MUST(cuda.push(cuda.context));
	MUST(cuda.allocate(&buffer.at, len));
	MUST(cuda.upload(buffer.at, bytes, len));
	MUST(cuda.synchronize());
	MUST(cuda.pop(&cuda.context));
	iov = (struct iovec){buffer.at, len};
	MUST(fi_mr_regattr(node->domain, &attr, 0, &mr));
	node_own(node, &mr->fid);
	buffer.desc = fi_mr_desc(mr);
	return buffer;
}

static struct device_buffer place(struct node *node, const void *bytes,
				  size_t len)
{
	return upload(node, bytes, len, 100 + node->owned_count);
}

static uint8_t *download(struct device_buffer buffer)
{
	uint8_t *bytes = scratch(buffer.len);

	MUST(cuda.push(cuda.context));
	MUST(cuda.download(bytes, buffer.at, buffer.len));
	MUST(cuda.pop(&cuda.context));
	return bytes;
}

static void messages_go_from_device_to_device(void **state)
{
	open_pair();
	for (size_t i = 2; i < 2 * test_length_count; i++) {
		size_t len = test_lengths[i / 2];
		struct device_buffer out = place(a, pattern(len, i), len);
		struct device_buffer in = place(b, scratch(len + 8), len + 8);
		struct op *tx = OP(), *rx = OP();
		bool expected = i % 2;

		note_case("%zu bytes, expected %d", len, expected);
		if (expected)
			POST(fi_trecv(b->ep, in.at, len, in.desc, 0, i, 0, rx));
		POST(fi_tsend(a->ep, out.at, len, out.desc, a->peer, i, tx));
		if (!expected) {
			await_arrival(b, i, 0);
			POST(fi_trecv(b->ep, in.at, len, in.desc, 0, i, 0, rx));
		}
		op_ok(tx);
		CHECK_EQ(op_ok(rx)->len, len);
		CHECK_PATTERN(download(in), len, i);
		CHECK(all_zero(download(in) + len, 8));
	}
}

static void a_vector_may_mix_host_and_device(void **state)
{
	const size_t half = 50000;
	uint8_t *out = pattern(2 * half, 1), *in = scratch(half);
	struct op *tx = OP(), *rx = OP();

	open_pair();

	struct device_buffer tail = place(a, out + half, half);
	struct device_buffer head = place(b, in, half);
	struct iovec gather[] = {{out, half}, {tail.at, half}};
	struct iovec scatter[] = {{head.at, half}, {in, half}};

	POST(fi_recvv(b->ep, scatter, (void *[]){head.desc, NULL}, 2, 0, rx));
	POST(fi_sendv(a->ep, gather, (void *[]){NULL, tail.desc}, 2, a->peer,
		      tx));
	op_ok(tx);
	op_ok(rx);
	MUST(memcmp(download(head), out, half));
	MUST(memcmp(in, out + half, half));
}

static void the_inject_flag_copies_from_the_device(void **state)
{
	uint8_t *in = scratch(1000);

	open_pair();

	struct device_buffer out = place(a, pattern(1000, 1), 1000);
	struct iovec iov = {out.at, out.len};
	struct fi_msg msg = {&iov, &out.desc, 1, a->peer, OP(), 0};

	POST(fi_sendmsg(a->ep, &msg, FI_INJECT));
	op_ok(post_recv(b, in, 1000));
	CHECK_PATTERN(in, 1000, 1);
}

static void rma_reaches_device_memory(void **state)
{
	open_pair();
	for (size_t i = 1; i < test_length_count; i++) {
		size_t len = test_lengths[i];
		struct device_buffer out = place(a, pattern(len, i), len);
		struct device_buffer in = place(a, scratch(len), len);
		struct device_buffer far =
			upload(b, scratch(len + 3), len + 3, i);
		struct op *write = OP(), *read = OP();

		note_case("%zu bytes", len);
		POST(fi_write(a->ep, out.at, len, out.desc, a->peer, 3, i,
			      write));
		/* Nobody calls, so the keepers' threads do the copies. */
		sleep_ms(3);
		op_ok(write);
		POST(fi_read(a->ep, in.at, len, in.desc, a->peer, 3, i, read));
		op_ok(read);
		CHECK_PATTERN(download(far) + 3, len, i);
		CHECK_PATTERN(download(in), len, i);
	}
}

static void atomics_reach_device_memory(void **state)
{
	struct op *sum = OP(), *swap = OP();

	open_pair();

	struct device_buffer far = upload(b, (uint32_t[]){40, 7}, 8, KEY);
	struct device_buffer near = place(a, (uint32_t[]){2, 42, 0}, 12);

	POST(fi_atomic(a->ep, near.at, 2, near.desc, a->peer, 0, KEY, FI_UINT32,
		       FI_SUM, sum));
	op_ok(sum);
	POST(fi_compare_atomic(a->ep, near.at, 1, near.desc, near.at + 4,
			       near.desc, near.at + 8, near.desc, a->peer, 0,
			       KEY, FI_UINT32, FI_CSWAP, swap));
	op_ok(swap);
	MUST(memcmp(download(far), (uint32_t[]){2, 49}, 8));
	MUST(memcmp(download(near), (uint32_t[]){2, 42, 42}, 12));
}

/* The application's device has our addresses with the bits flipped. */
static uint8_t *flip(const void *address)
{
	return (uint8_t *) ~(uintptr_t) address;
}

static _Atomic bool copies_fail;

static ssize_t copy_out(void *to, size_t len, enum fi_hmem_iface iface,
			uint64_t device, const struct iovec *iov, size_t count,
			uint64_t offset)
{
	memcpy(to, flip(iov->iov_base) + offset, len);
	return copies_fail ? -FI_EIO : (ssize_t) len;
}

static ssize_t copy_in(enum fi_hmem_iface iface, uint64_t device,
		       const struct iovec *iov, size_t count, uint64_t offset,
		       const void *from, size_t len)
{
	memcpy(flip(iov->iov_base) + offset, from, len);
	return copies_fail ? -FI_EIO : (ssize_t) len;
}

static void the_application_may_copy_and_may_fail(void **state)
{
	struct fi_hmem_override_ops ops = {sizeof(ops), copy_out, copy_in};
	uint8_t *real = scratch(LARGE_LEN), *in = scratch(LARGE_LEN);
	struct iovec iov = {flip(real), LARGE_LEN};
	struct fi_mr_attr attr = {&iov, 1, ACCESS_REMOTE, .requested_key = KEY,
				  .iface = FI_HMEM_ZE};
	struct fid_mr *mr;

	open_pair();
	CHECK_EQ(fi_mr_regattr(b->domain, &attr, 0, &mr), -FI_ENOSYS);
	MUST(fi_set_ops(&b->domain->fid, FI_SET_OPS_HMEM_OVERRIDE, 0, &ops,
			NULL));
	MUST(fi_mr_regattr(b->domain, &attr, 0, &mr));
	node_own(b, &mr->fid);
	copies_fail = true;
	CHECK(op_wait(post_write(a, in, LARGE_LEN, 0, KEY)));
	CHECK(op_wait(post_read(a, in, LARGE_LEN, 0, KEY)));
	copies_fail = false;
	op_ok(post_write(a, pattern(LARGE_LEN, 1), LARGE_LEN, 0, KEY));
	op_ok(post_read(a, in, LARGE_LEN, 0, KEY));
	CHECK_PATTERN(real, LARGE_LEN, 1);
	CHECK_PATTERN(in, LARGE_LEN, 1);
}

#define DEVICE_TESTS                                          \
	TEST(messages_go_from_device_to_device),              \
		TEST(a_vector_may_mix_host_and_device),       \
		TEST(the_inject_flag_copies_from_the_device), \
		TEST(rma_reaches_device_memory),              \
		TEST(atomics_reach_device_memory),            \
		TEST(the_application_may_copy_and_may_fail)

SUITE(device, SUITE_PAIR, DEVICE_TESTS)
SUITE(gpu, SUITE_OTHER, DEVICE_TESTS)
