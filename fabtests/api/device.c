/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * FI_HMEM, through a GPU's runtime. Suites `device` and `rocm` load doubles of
 * CUDA and HIP; suites `gpu` and `amd_gpu` load the real ones.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "harness/suite.h"
#include "ofi/compat.h"

#define KEY 1
#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | ACCESS_REMOTE)

static struct {
	int (*init)(unsigned int flags);
	int (*retain)(void **context, int device);
	int (*push)(void *context);
	int (*pop)(void **context);
	int (*allocate)(uint8_t **memory, size_t len);
	int (*upload)(uint8_t *to, const void *from, size_t len);
	int (*download)(void *to, const uint8_t *from, size_t len);
	int (*synchronize)(void);
	atomic_size_t *copies; /* only in a double */
	void *context;
	enum fi_hmem_iface iface;
} gpu;

static void resolve(void *library, const char *cuda, const char *hip,
		    void *function)
{
	void *symbol = dlsym(library, gpu.iface == FI_HMEM_CUDA ? cuda : hip);

	CHECK(symbol);
	memcpy(function, &symbol, sizeof(symbol));
}

static bool load_runtime(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		return false;
	resolve(library, "cuInit", "hipInit", &gpu.init);
	resolve(library, "cuDevicePrimaryCtxRetain",
		"hipDevicePrimaryCtxRetain", &gpu.retain);
	resolve(library, "cuCtxPushCurrent_v2", "hipCtxPushCurrent", &gpu.push);
	resolve(library, "cuCtxPopCurrent_v2", "hipCtxPopCurrent", &gpu.pop);
	resolve(library, "cuMemAlloc_v2", "hipMalloc", &gpu.allocate);
	resolve(library, "cuMemcpyHtoD_v2", "hipMemcpyHtoD", &gpu.upload);
	resolve(library, "cuMemcpyDtoH_v2", "hipMemcpyDtoH", &gpu.download);
	resolve(library, "cuCtxSynchronize", "hipDeviceSynchronize",
		&gpu.synchronize);
	gpu.copies = dlsym(library, "gpu_double_copies");
	return !gpu.init(0) && !gpu.retain(&gpu.context, 0);
}

/* A double has the real one's soname, so the provider then finds it loaded. */
static void open_pair(void)
{
	const char *build = getenv("UET_BUILDDIR");
	bool amd = !strcmp(suite_name(), "rocm") ||
		   !strcmp(suite_name(), "amd_gpu");
	const char *library = amd ? "libamdhip64.so.6" : "libcuda.so.1";
	char path[4096];

	snprintf(path, sizeof(path), "%s/fabtests/api/.libs/%s",
		 build ? build : ".", library);
	gpu.iface = amd ? FI_HMEM_ROCR : FI_HMEM_CUDA;
	if (!load_runtime(strstr(suite_name(), "gpu") ? library : path))
		skip_because("no runtime with a device; a double needs "
			     "UET_BUILDDIR");
	PAIR(.caps = CAPS_DATA | FI_HMEM, .mr_mode = FI_MR_HMEM);
}

struct device_buffer {
	uint8_t *at;
	size_t len;
	void *desc;
};

/* No context stays current: the provider must bring its own, in any thread. */
static uint8_t *allocate(const void *bytes, size_t len)
{
	uint8_t *at;

	MUST(gpu.push(gpu.context));
	MUST(gpu.allocate(&at, len));
	MUST(gpu.upload(at, bytes, len));
	MUST(gpu.synchronize());
	MUST(gpu.pop(&gpu.context));
	return at;
}

static struct device_buffer upload(struct node *node, const void *bytes,
				   size_t len, uint64_t key)
{
	struct iovec iov = {allocate(bytes, len), len};
	struct fi_mr_attr attr = {.mr_iov = &iov,
				  .iov_count = 1,
				  .access = ALL_ACCESS,
				  .requested_key = key,
				  .iface = gpu.iface};
	struct fid_mr *mr;

	MUST(fi_mr_regattr(node->domain, &attr, 0, &mr));
	node_own(node, &mr->fid);
	return (struct device_buffer){iov.iov_base, len, fi_mr_desc(mr)};
}

static struct device_buffer place(struct node *node, const void *bytes,
				  size_t len)
{
	return upload(node, bytes, len, 100 + node->owned_count);
}

static uint8_t *download(struct device_buffer buffer)
{
	uint8_t *bytes = scratch(buffer.len);

	MUST(gpu.push(gpu.context));
	MUST(gpu.download(bytes, buffer.at, buffer.len));
	MUST(gpu.pop(&gpu.context));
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

static void a_send_follows_the_applications_own_copy(void **state)
{
	uint8_t *in = scratch(LARGE_LEN);

	open_pair();

	struct device_buffer out = place(a, in, LARGE_LEN);
	struct op *tx = OP(), *rx = post_recv(b, in, LARGE_LEN);

	MUST(gpu.push(gpu.context));
	MUST(gpu.upload(out.at, pattern(LARGE_LEN, 1), LARGE_LEN));
	MUST(gpu.pop(&gpu.context));
	POST(fi_send(a->ep, out.at, LARGE_LEN, out.desc, a->peer, tx));
	op_ok(rx);
	op_ok(tx);
	CHECK_PATTERN(in, LARGE_LEN, 1);
}

/* Packets that are lost or reordered may take further copies. */
static void a_mebibyte_takes_few_copies(void **state)
{
	const size_t mibs = 4, len = mibs * UET_MIB;
	struct op *write = OP();
	size_t before;

	open_pair();
	if (!gpu.copies)
		skip_because("only a double counts copies");

	struct device_buffer out = place(a, pattern(len, 1), len);
	struct device_buffer far = upload(b, scratch(len), len, KEY);

	before = *gpu.copies;
	POST(fi_write(a->ep, out.at, len, out.desc, a->peer, 0, KEY, write));
	op_ok(write);
	CHECK_PATTERN(download(far), len, 1);
	CHECK_BELOW(*gpu.copies - before,
		    2 * 8 * mibs + 2 * node_stat(a, "resent_packets"));
}

static void a_region_may_be_a_dmabuf(void **state)
{
	const size_t skipped = 4096;
	struct uet_mr_dmabuf dmabuf = {.offset = skipped, .len = LARGE_LEN};
	struct fi_mr_attr attr = {.mr_iov = (void *) &dmabuf,
				  .iov_count = 1,
				  .access = ALL_ACCESS,
				  .requested_key = KEY};
	struct device_buffer whole = {.len = skipped + LARGE_LEN};
	struct fid_mr *mr;

	open_pair();
	attr.iface = gpu.iface;
	CHECK_EQ(fi_mr_regattr(b->domain, &attr, UET_FI_MR_DMABUF, &mr),
		 -FI_EINVAL);
	whole.at = allocate(scratch(whole.len), whole.len);
	dmabuf.base_addr = whole.at;
	MUST(fi_mr_regattr(b->domain, &attr, UET_FI_MR_DMABUF, &mr));
	node_own(b, &mr->fid);
	op_ok(post_write(a, pattern(LARGE_LEN, 1), LARGE_LEN, 0, KEY));
	CHECK(all_zero(download(whole), skipped));
	CHECK_PATTERN(download(whole) + skipped, LARGE_LEN, 1);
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

#define DEVICE_TESTS                                            \
	TEST(messages_go_from_device_to_device),                \
		TEST(a_vector_may_mix_host_and_device),         \
		TEST(the_inject_flag_copies_from_the_device),   \
		TEST(rma_reaches_device_memory),                \
		TEST(atomics_reach_device_memory),              \
		TEST(a_send_follows_the_applications_own_copy), \
		TEST(a_mebibyte_takes_few_copies),              \
		TEST(a_region_may_be_a_dmabuf),                 \
		TEST(the_application_may_copy_and_may_fail)

SUITE(device, SUITE_PAIR, DEVICE_TESTS)
SUITE(rocm, SUITE_OTHER, DEVICE_TESTS)
SUITE(amd_gpu, SUITE_OTHER, DEVICE_TESTS)
SUITE(gpu, SUITE_OTHER, DEVICE_TESTS)
