/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Maps, renews and frees the pages that long bursts are sent from. */
#include "net/socket/staging.h"

#include <sys/mman.h>

#define PAGE_BYTES (UET_STAGING_LEASES * UET_LEASE_BYTES)
/* A new page costs as much as sending a third of it, so it must free many. */
#define TAINTED_BEFORE_RENEWAL (UET_STAGING_LEASES / 4)

_Static_assert(UET_LEASE_BYTES >= UET_NET_MAX_BURST_BYTES, "a burst fits");

/* A huge page needs an address that is a multiple of its size. */
static uint8_t *map_aligned(void)
{
	uint8_t *wide = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead = -(uintptr_t) wide % PAGE_BYTES;

	if (wide == MAP_FAILED)
		return NULL;
	if (lead)
		munmap(wide, lead);
	munmap(wide + lead + PAGE_BYTES, PAGE_BYTES - lead);
	(void) madvise(wide + lead, PAGE_BYTES, MADV_HUGEPAGE);
	(void) madvise(wide + lead, PAGE_BYTES, MADV_DONTFORK);
	return wide + lead;
}

static void unmap(struct uet_staging_page *page)
{
	if (page->bytes)
		munmap(page->bytes, PAGE_BYTES);
	page->bytes = NULL;
}

/* Packets in the old page still count their holds, so those stay. */
static bool renew(struct uet_staging_page *page)
{
	unmap(page);
	page->bytes = map_aligned();
	for (size_t i = 0; page->bytes && i < UET_STAGING_LEASES; i++) {
		page->leases[i].bytes = page->bytes + i * UET_LEASE_BYTES;
		page->leases[i].tainted = false;
	}
	return page->bytes;
}

static struct uet_staging_page *page_for(struct uet_staging *staging,
					 const struct uet_net_addr *peer)
{
	struct uet_staging_page *spare = NULL;

	for (size_t i = 0; i < UET_STAGING_PEERS; i++) {
		struct uet_staging_page *page = &staging->pages[i];

		if (page->bytes && uet_net_addr_equal(&page->peer, peer))
			return page;
		if (!page->bytes)
			spare = page;
	}
	if (!spare || !renew(spare))
		return NULL;
	spare->peer = *peer;
	return spare;
}

/* The first that is free, so that a short window stays in the cache. */
static struct uet_net_lease *find_free(struct uet_staging_page *page,
				       size_t *tainted)
{
	for (size_t i = 0; i < UET_STAGING_LEASES; i++) {
		struct uet_net_lease *lease = &page->leases[i];

		if (lease->holds)
			continue;
		if (!lease->tainted)
			return lease;
		++*tainted;
	}
	return NULL;
}

struct uet_net_lease *uet_staging_lease(struct uet_staging *staging,
					const struct uet_net_addr *peer)
{
	struct uet_staging_page *page = page_for(staging, peer);
	struct uet_net_lease *lease;
	size_t tainted = 0;

	if (!page)
		return NULL;
	page->used = true;
	lease = find_free(page, &tainted);
	if (!lease && tainted >= TAINTED_BEFORE_RENEWAL && renew(page))
		lease = find_free(page, &tainted);
	return lease;
}

bool uet_staging_tidy(struct uet_staging *staging)
{
	bool any = false;

	for (size_t i = 0; i < UET_STAGING_PEERS; i++) {
		struct uet_staging_page *page = &staging->pages[i];

		if (!page->used)
			unmap(page);
		any |= page->used;
		page->used = false;
	}
	return any;
}

void uet_staging_fini(struct uet_staging *staging)
{
	for (size_t i = 0; i < UET_STAGING_PEERS; i++)
		unmap(&staging->pages[i]);
}
