/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Regions that are parts of others, and host memory from a device's allocator.
 */
#include "harness/suite.h"
#include "ofi/compat.h"

#define BASE_KEY 1
#define PART_KEY 2
#define LEN 4096

static size_t device_writes;

static ssize_t copy_from_device(void *to, size_t len, enum fi_hmem_iface iface,
				uint64_t device, const struct iovec *iov,
				size_t count, uint64_t offset)
{
	memcpy(to, (const uint8_t *) iov->iov_base + offset, len);
	return len;
}

static ssize_t copy_to_device(enum fi_hmem_iface iface, uint64_t device,
			      const struct iovec *iov, size_t count,
			      uint64_t offset, const void *from, size_t len)
{
	device_writes++;
	memcpy((uint8_t *) iov->iov_base + offset, from, len);
	return len;
}

static void open_pair(uint32_t version)
{
	struct node_options target = {.caps = CAPS_DATA | FI_HMEM,
				      .mr_mode = FI_MR_HMEM,
				      .version = version};

	pair_open_each(&(struct node_options){0}, &target);
}

static int expose(struct iovec iov, enum fi_hmem_iface iface,
		  const struct fid_mr *base, uint64_t flags, struct fid_mr **mr)
{
	/* Later API versions have more fields than our headers may know. */
	struct fi_mr_attr *attr =
		scratch(sizeof(*attr) + sizeof(struct uet_mr_attr_tail));

	attr->mr_iov = &iov;
	attr->iov_count = 1;
	attr->access = ACCESS_REMOTE;
	attr->requested_key = base ? PART_KEY : BASE_KEY;
	attr->iface = iface;
	((struct uet_mr_attr_tail *) &attr->device)->base_mr = base;
	return fi_mr_regattr(b->domain, attr, flags, mr);
}

static void a_part_is_on_the_device_of_its_base(void **state)
{
	static struct fi_hmem_override_ops copies = {
		sizeof(copies), copy_from_device, copy_to_device};
	uint8_t *memory = scratch(LEN);
	struct fid_mr *base, *part;

	if (!uet_library_has(2, 0))
		skip_because("parts of regions came with libfabric 2");
	open_pair(FI_VERSION(2, 0));
	MUST(fi_set_ops(&b->domain->fid, FI_SET_OPS_HMEM_OVERRIDE, 0, &copies,
			NULL));
	MUST(expose((struct iovec){memory, LEN}, FI_HMEM_CUDA, NULL, 0, &base));
	node_own(b, &base->fid);
	CHECK_EQ(expose((struct iovec){memory + 1, LEN}, FI_HMEM_SYSTEM, base,
			0, &part),
		 -FI_EINVAL);
	MUST(expose((struct iovec){memory + 100, 8}, FI_HMEM_SYSTEM, base, 0,
		    &part));
	node_own(b, &part->fid);
	op_ok(post_write(a, pattern(8, 1), 8, 0, PART_KEY));
	CHECK_PATTERN(memory + 100, 8, 1);
	CHECK_EQ(device_writes, 1);
	CHECK_EQ(fi_close(&base->fid), -FI_EBUSY);
}

static void a_devices_host_memory_needs_no_driver(void **state)
{
	uint8_t *memory = scratch(LEN);
	struct fid_mr *mr;

	open_pair(0);
	MUST(expose((struct iovec){memory, LEN}, FI_HMEM_ROCR, NULL,
		    FI_HMEM_HOST_ALLOC, &mr));
	node_own(b, &mr->fid);
	op_ok(post_write(a, pattern(LEN, 1), LEN, 0, BASE_KEY));
	CHECK_PATTERN(memory, LEN, 1);
}

SUITE(regions, SUITE_PAIR, TEST(a_part_is_on_the_device_of_its_base),
      TEST(a_devices_host_memory_needs_no_driver))
