/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The node and service that fi_getinfo and an address vector take. The node
 * may be a whole address in libfabric's string form, as fi_av_straddr prints.
 */
#ifndef UET_OFI_LOCATOR_H
#define UET_OFI_LOCATOR_H

#include <netdb.h>

#include "ofi/name.h"

/* Points into itself: never copy one. */
struct uet_locator {
	const char *host;    /* NULL if there is none */
	const char *service; /* likewise */
	int family; /* AF_UNSPEC unless the string's format names one */
	/* A UET address gives these in place of a service. */
	bool names_endpoint;
	bool has_slot; /* otherwise it is that of plain UET */
	uint32_t slot;
	uint32_t initiator;
	uint16_t pid_on_fep;
	uint16_t resource_index;
	char text[NI_MAXHOST];
};

/* False, with a warning, for a string that is not valid. */
bool uet_locator_parse(struct uet_locator *locator, const char *node,
		       const char *service);
/* False, with a warning, if an address of that format cannot hold it. */
bool uet_locator_fits(const struct uet_locator *locator, uint32_t format);
/* Its address, once its host and service have been resolved. */
void uet_locator_addr(const struct uet_locator *locator, const uint8_t ip[16],
		      uint16_t service, const struct uet_params *params,
		      struct uet_addr *addr);

#endif
