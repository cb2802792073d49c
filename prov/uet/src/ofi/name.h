/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Addresses as applications hold them. A domain's format is our own
 * (FI_FORMAT_UNSPEC, UET_ADDR_LEN bytes), the standard one that those bytes
 * start with, or a socket address. The port of that is a service: a number that
 * stands for a UDP port and an endpoint on it.
 */
#ifndef UET_OFI_NAME_H
#define UET_OFI_NAME_H

#include <rdma/fi_ext_uet.h>

#include "net/ip.h"
#include "runtime/params.h"

#define UET_NAME_TEXT_LEN 128
/* Initiator ids below this are services, so random addresses avoid them. */
#define UET_SERVICE_INITIATORS 0x10000
/* Likewise the resource indices below this. */
#define UET_SERVICE_INDICES 64

bool uet_format_is_sockaddr(uint32_t format);
/* AF_UNSPEC if the format allows both. */
int uet_format_family(uint32_t format);
/* For a format that uet_format_resolve() gives. */
size_t uet_name_len(uint32_t format);
/* The format that meets a request for `format` at `ip`. */
uint32_t uet_format_resolve(uint32_t format, const uint8_t ip[16]);
/* Makes the settings suit the format. False, with a warning, if they cannot. */
bool uet_format_adapt(uint32_t format, struct uet_params *params);

/* Leaves of an address what the standard format can hold. */
void uet_name_make_standard(struct uet_addr *addr,
			    const struct uet_params *params);

/*
 * The address of a service at `ip`, assuming that its owner has our settings.
 * Service 0 means that the endpoint's address is still to be chosen.
 */
void uet_name_from_service(struct uet_addr *addr, const uint8_t ip[16],
			   uint16_t service, const struct uet_params *params);

static inline bool uet_name_is_automatic(const struct uet_addr *addr)
{
	return !addr->initiator && !addr->pid_on_fep && !addr->resource_index;
}

/* Whether the address is the wildcard of its family. */
bool uet_ip_is_any(const uint8_t ip[16]);

/*
 * Looks up a host and a port, either of which may be NULL. With no host the
 * address is the wildcard, and with no port the service is 0.
 */
int uet_name_resolve(const char *node, const char *service, int family,
		     bool numeric, uint8_t ip[16], uint16_t *port);

bool uet_name_is_standard(const void *name, size_t len);
/* Tells the format by `len`. NULL, or what is wrong as a phrase. */
const char *uet_name_decode(struct uet_addr *addr, const void *name, size_t len,
			    const struct uet_params *params);
/* Writes uet_name_len(format) bytes. */
void uet_name_encode(const struct uet_addr *addr, uint32_t format, void *name);
const char *uet_name_text(const struct uet_addr *addr, uint32_t format,
			  char text[UET_NAME_TEXT_LEN]);

/* A JobID. False unless the key has the right size. */
bool uet_auth_key_decode(const uint8_t *key, size_t size, uint32_t *job_id);

#endif
