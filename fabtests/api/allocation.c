/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each allocation fails in turn: the call returns -FI_ENOMEM, or the operation
 * still gets its completion, and nothing leaks. This file replaces malloc, so
 * it is a program of its own.
 */
#include <dlfcn.h>
#include <errno.h>
#include <rdma/providers/fi_prov.h>
#include <stdatomic.h>

#include "harness/suite.h"

#define KEY 1

static atomic_long live;      /* blocks not yet freed */
static atomic_long countdown; /* the allocation that brings it to 0 fails */

#if !defined(HAVE_ASAN) && !defined(HAVE_TSAN) && defined(__GLIBC__)
#define REPLACED true
#define EXPORTED __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static bool refuse(void)
{
	if (countdown <= 0 || --countdown)
		return false;
	errno = ENOMEM;
	return true;
}

static void *counted(void *block)
{
	live += block != NULL;
	return block;
}

EXPORTED void *malloc(size_t size)
{
	return refuse() ? NULL : counted(__libc_malloc(size));
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return refuse() ? NULL : counted(__libc_calloc(count, size));
}

EXPORTED void *realloc(void *block, size_t size)
{
	if (!block)
		return malloc(size);
	return refuse() ? NULL : __libc_realloc(block, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return refuse() ? NULL : counted(__libc_memalign(alignment, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = aligned_alloc(alignment, size);
	return *block ? 0 : ENOMEM;
}

EXPORTED void free(void *block)
{
	live -= block != NULL;
	__libc_free(block);
}
#else
#define REPLACED false
#endif

static long armed; /* what is left of the countdown between the calls */

/* Only the provider's calls run with the countdown, not the harness's. */
#define ARMED(ret, call)                                \
	do {                                            \
		countdown = armed;                      \
		(ret) = (call);                         \
		armed = atomic_exchange(&countdown, 0); \
	} while (0)

/* A call that lacked memory must succeed when it is tried again. */
#define TWICE(call)                                \
	do {                                       \
		ssize_t ret_;                      \
		ARMED(ret_, call);                 \
		if (ret_ == -FI_ENOMEM && !armed)  \
			ret_ = (call);             \
		check_equal(HERE, #call, ret_, 0); \
	} while (0)

static bool grows(void (*scenario)(void), long turn)
{
	long before = live;

	armed = turn;
	scenario();
	node_close_all();
	return live > before;
}

static void fail_each_in_turn(void (*scenario)(void))
{
	long turn = 0;

	if (!REPLACED)
		skip_because("malloc cannot be replaced in this build");
	grows(scenario, 0);
	do {
		note_case("allocation %ld", ++turn);
		/* The C library fills its caches once; a leak comes back. */
		for (int repeats = 0; grows(scenario, turn); repeats++)
			CHECK_BELOW(repeats, 2);
	} while (!armed);
	printf("%ld allocations failed in turn\n", turn - 1);
	CHECK(turn > 1);
}

static struct fi_provider *provider;

/* Past libfabric's core, which crashes when a strdup() of its own fails. */
static void get_info(void)
{
	struct fi_info *hints = hints_new(), *info = NULL;

	TWICE(provider->getinfo(API_VERSION, "127.0.0.1", "4793", 0, hints,
				&info));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

static int insert(struct fid_av *av, const struct name *name)
{
	int error = 0;
	int ret = fi_av_insert(av, name, 1, NULL, FI_SYNC_ERR, &error);

	return ret < 0 ? ret : -error;
}

static void open_everything(void)
{
	struct fi_cq_attr cq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_FD};
	struct fi_cntr_attr cntr_attr = {.wait_obj = FI_WAIT_UNSPEC};
	struct fi_av_attr av_attr = {0};
	struct fi_info *hints = hints_new(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_cntr *cntr;
	struct fid_eq *eq;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_mr *mr;
	struct fid_ep *ep;
	struct name name;

	MUST(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	TWICE(fi_fabric(info->fabric_attr, &fabric, NULL));
	TWICE(fi_eq_open(fabric, &eq_attr, &eq, NULL));
	TWICE(fi_domain(fabric, info, &domain, NULL));
	TWICE(fi_cq_open(domain, &cq_attr, &cq, NULL));
	TWICE(fi_cntr_open(domain, &cntr_attr, &cntr, NULL));
	TWICE(fi_av_open(domain, &av_attr, &av, NULL));
	TWICE(fi_mr_reg(domain, &name, 8, ACCESS_REMOTE, 0, KEY, 0, &mr, NULL));
	TWICE(fi_endpoint(domain, info, &ep, NULL));
	TWICE(fi_ep_bind(ep, &av->fid, 0));
	TWICE(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	TWICE(fi_ep_bind(ep, &cntr->fid, FI_SEND));
	TWICE(fi_enable(ep));
	TWICE(fi_getname(&ep->fid, &name, &(size_t){sizeof(name)}));
	TWICE(insert(av, &name));

	struct fid *fids[] = {&ep->fid, &mr->fid,     &av->fid, &cntr->fid,
			      &cq->fid, &domain->fid, &eq->fid, &fabric->fid};

	for (size_t i = 0; i < UET_COUNT_OF(fids); i++)
		TWICE(fi_close(fids[i]));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

/* Under a single failure an operation succeeds, or fails for lack of memory. */
static bool finish(struct op *op)
{
	int err;

	ARMED(err, op_wait(op));
	if (err && err != FI_ENOMEM)
		op_ok(op);
	return !err;
}

static void send_unexpected(size_t len)
{
	uint8_t *out = pattern(len, 1), *in = scratch(len);
	struct op *tx = OP(), *rx = OP(), *mark = OP();

	TWICE(fi_tsend(a->ep, out, len, NULL, a->peer, 1, tx));
	TWICE(fi_tinject(a->ep, NULL, 0, a->peer, 2));
	TWICE(fi_trecv(b->ep, NULL, 0, NULL, b->peer, 2, 0, mark));
	finish(mark);
	TWICE(fi_trecv(b->ep, in, len, NULL, b->peer, 1, 0, rx));
	finish(tx);
	if (finish(rx))
		CHECK_PATTERN(in, len, 1);
}

static void transfer(void)
{
	uint8_t *in = scratch(LARGE_LEN), *out = pattern(LARGE_LEN, 2);
	struct op *write = OP(), *read = OP(), *fetch = OP();
	bool written;

	PAIR();
	node_expose(b, scratch(LARGE_LEN), LARGE_LEN, ACCESS_REMOTE, KEY);
	send_unexpected(20000);
	send_unexpected(LARGE_LEN);
	TWICE(fi_write(a->ep, out, LARGE_LEN, NULL, a->peer, 0, KEY, write));
	written = finish(write);
	TWICE(fi_read(a->ep, in, LARGE_LEN, NULL, a->peer, 0, KEY, read));
	if (finish(read) && written)
		CHECK_PATTERN(in, LARGE_LEN, 2);
	TWICE(fi_fetch_atomic(a->ep, out, 1, NULL, in, NULL, a->peer, 0, KEY,
			      FI_UINT64, FI_SUM, fetch));
	finish(fetch);
}

static void in_getinfo(void **state)
{
	struct fi_provider *(*entry)(void);
	void *plugin;

	node_close(NODE());
	plugin = dlopen("libuet-fi.so", RTLD_NOW | RTLD_NOLOAD);
	CHECK(plugin);
	*(void **) &entry = dlsym(plugin, "fi_prov_ini");
	CHECK(entry);
	provider = entry();
	fail_each_in_turn(get_info);
}

static void in_opening_objects(void **state)
{
	fail_each_in_turn(open_everything);
}

static void in_transfers(void **state)
{
	fail_each_in_turn(transfer);
}

SUITE(allocation, SUITE_PAIR, TEST(in_getinfo), TEST(in_opening_objects),
      TEST(in_transfers))
