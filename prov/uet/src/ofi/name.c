/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Converts between UET addresses, socket addresses, services and text. */
#include "ofi/name.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

#include "base/parse.h"
#include "ofi/provider.h"

/*
 * Only root can bind a port below 1024, so such a service listens this much
 * higher: on one of the last ports, which the kernel hands to nobody.
 */
#define RESERVED_SERVICE_SHIFT (UINT16_MAX + 1 - IPPORT_RESERVED)

static const uint8_t any_ipv4[16] = {[10] = 0xff, [11] = 0xff};

bool uet_format_is_sockaddr(uint32_t format)
{
	return format == FI_SOCKADDR || format == FI_SOCKADDR_IN ||
	       format == FI_SOCKADDR_IN6 ||
	       (format == UET_FI_SOCKADDR_IP && uet_library_has(2, 0));
}

int uet_format_family(uint32_t format)
{
	if (format == FI_SOCKADDR_IN)
		return AF_INET;
	return format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_UNSPEC;
}

bool uet_ip_is_any(const uint8_t ip[16])
{
	return !memcmp(ip, any_ipv4, 16) || !memcmp(ip, &in6addr_any, 16);
}

size_t uet_name_len(uint32_t format)
{
	if (format == FI_UET_ADDR_STANDARD)
		return UET_STANDARD_ADDR_LEN;
	if (format == FI_SOCKADDR_IN)
		return sizeof(struct sockaddr_in);
	return format == FI_SOCKADDR_IN6 ? sizeof(struct sockaddr_in6)
					 : UET_ADDR_LEN;
}

uint32_t uet_format_resolve(uint32_t format, const uint8_t ip[16])
{
	if (!uet_format_is_sockaddr(format))
		return format == FI_UET_ADDR_STANDARD ? format
						      : FI_FORMAT_UNSPEC;
	return uet_ip_family(ip) == AF_INET ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
}

bool uet_format_adapt(uint32_t format, struct uet_params *params)
{
	if (format != FI_UET_ADDR_STANDARD)
		return true;
	params->fep.strict = true;
	if (uet_params_carrier(&params->fep) != UET_CARRIER_VERBS_UD)
		return true;
	uet_alert("a standard UET address cannot name a queue pair; use "
		  "FI_UET_VERBS_MODE=raw");
	return false;
}

/* A standard address leaves the port and the encapsulation to the settings. */
static void place_on_fabric(struct uet_addr *addr,
			    const struct uet_params *params)
{
	addr->fep.slot = uet_params_plain_slot(&params->fep);
	addr->carrier = params->fep.encap == UET_ENCAP_IP ? UET_CARRIER_IP
							  : UET_CARRIER_UDP;
}

void uet_name_make_standard(struct uet_addr *addr,
			    const struct uet_params *params)
{
	uint8_t bytes[UET_ADDR_LEN];

	/* Only the bytes of a real address can say that it takes short headers.
	 */
	addr->lacks_short_headers = true;
	uet_addr_encode(addr, bytes);
	if (!uet_addr_decode_standard(addr, bytes))
		place_on_fabric(addr, params);
}

static uint32_t slot_of_service(uint16_t service)
{
	return uet_port_slot(service < IPPORT_RESERVED
				     ? service + RESERVED_SERVICE_SHIFT
				     : service);
}

void uet_name_from_service(struct uet_addr *addr, const uint8_t ip[16],
			   uint16_t service, const struct uet_params *params)
{
	*addr = (struct uet_addr){
		.initiator = service,
		.pid_on_fep = service / UET_SERVICE_INDICES,
		.profiles = uet_params_profiles(&params->fep),
		.extensions = params->fep.strict ? 0 : UET_EXT_ALL,
		.carrier = uet_params_carrier(&params->fep),
		.absolute = params->absolute,
		.chosen = true,
	};
	memcpy(addr->fep.ip, ip, sizeof(addr->fep.ip));
	if (params->fep.strict || service == UET_UDP_PORT) {
		/*
		 * These services all live in one slot, so the resource index
		 * tells them apart.
		 */
		addr->resource_index = service % UET_SERVICE_INDICES;
		if (params->fep.strict)
			addr->fep.slot = uet_params_plain_slot(&params->fep);
	} else if (service) {
		addr->fep.slot = slot_of_service(service);
	}
}

static bool socket_decode(const void *name, size_t len, uint8_t ip[16],
			  uint16_t *port)
{
	union uet_sockaddr socket = {0};

	memcpy(&socket, name, UET_MIN(len, sizeof(socket)));
	if (!(socket.any.sa_family == AF_INET && len >= sizeof(socket.in4)) &&
	    !(socket.any.sa_family == AF_INET6 && len >= sizeof(socket.in6)))
		return false;
	*port = uet_sockaddr_get(&socket, ip);
	return true;
}

int uet_name_resolve(const char *node, const char *service, int family,
		     bool numeric, uint8_t ip[16], uint16_t *port)
{
	struct addrinfo hints = {.ai_family = family,
				 .ai_flags = AI_PASSIVE |
					     (numeric ? AI_NUMERICHOST : 0)};
	struct addrinfo *found, *best;
	uint64_t number;
	int error;

	/* getaddrinfo() would silently take a larger number modulo 65536. */
	if (service && uet_parse_uint(service, &number) &&
	    number > UINT16_MAX) {
		UET_WARN(CORE, "service %s is not a port up to 65535", service);
		return -FI_ENODATA;
	}
	error = getaddrinfo(node, service ? service : "0", &hints, &found);
	if (error) {
		UET_INFO(CORE, "cannot resolve node %s, service %s: %s",
			 node ? node : "(none)", service ? service : "(none)",
			 gai_strerror(error));
		return error == EAI_MEMORY ? -FI_ENOMEM : -FI_ENODATA;
	}
	/* Interfaces prefer IPv4, and both ends must choose alike. */
	best = found;
	for (struct addrinfo *at = found->ai_next; at; at = at->ai_next) {
		if (best->ai_family != AF_INET && at->ai_family == AF_INET)
			best = at;
	}
	if (!socket_decode(best->ai_addr, best->ai_addrlen, ip, port))
		error = -FI_ENODATA;
	freeaddrinfo(found);
	return error;
}

/* A socket address may be as long, but starts with its family. */
bool uet_name_is_standard(const void *name, size_t len)
{
	uint8_t ip[16];
	uint16_t port;

	return len == UET_STANDARD_ADDR_LEN &&
	       !socket_decode(name, len, ip, &port);
}

static const char *decode_uet_address(struct uet_addr *addr,
				      const uint8_t *name, size_t len,
				      const struct uet_params *params)
{
	const char *fault = len == UET_ADDR_LEN
				    ? uet_addr_decode(addr, name)
				    : uet_addr_decode_standard(addr, name);

	if (!fault && (len < UET_ADDR_LEN || !name[UET_STANDARD_ADDR_LEN]))
		place_on_fabric(addr, params);
	return fault;
}

const char *uet_name_decode(struct uet_addr *addr, const void *name, size_t len,
			    const struct uet_params *params)
{
	uint8_t ip[16];
	uint16_t port;

	if (len == UET_ADDR_LEN || uet_name_is_standard(name, len))
		return decode_uet_address(addr, name, len, params);
	if (!socket_decode(name, len, ip, &port))
		return "it is neither a UET address nor a socket address of "
		       "the expected family";
	uet_name_from_service(addr, ip, port, params);
	return NULL;
}

void uet_name_encode(const struct uet_addr *addr, uint32_t format, void *name)
{
	union uet_sockaddr socket;

	if (!uet_format_is_sockaddr(format)) {
		uint8_t bytes[UET_ADDR_LEN];

		uet_addr_encode(addr, bytes);
		memcpy(name, bytes, uet_name_len(format));
		return;
	}
	memset(&socket, 0, sizeof(socket));
	if (format == FI_SOCKADDR_IN) {
		socket.in4.sin_family = AF_INET;
		socket.in4.sin_port = htons(addr->initiator);
		memcpy(&socket.in4.sin_addr, addr->fep.ip + 12, 4);
	} else {
		socket.in6.sin6_family = AF_INET6;
		socket.in6.sin6_port = htons(addr->initiator);
		memcpy(&socket.in6.sin6_addr, addr->fep.ip, 16);
	}
	memcpy(name, &socket, uet_name_len(format));
}

const char *uet_name_text(const struct uet_addr *addr, uint32_t format,
			  char text[UET_NAME_TEXT_LEN])
{
	char host[UET_NET_ADDR_TEXT_LEN];

	if (format == FI_SOCKADDR_IN)
		snprintf(text, UET_NAME_TEXT_LEN, "fi_sockaddr_in://%s:%u",
			 inet_ntop(AF_INET, addr->fep.ip + 12, host,
				   sizeof(host)),
			 addr->initiator);
	else if (format == FI_SOCKADDR_IN6)
		snprintf(text, UET_NAME_TEXT_LEN, "fi_sockaddr_in6://[%s]:%u",
			 inet_ntop(AF_INET6, addr->fep.ip, host, sizeof(host)),
			 addr->initiator);
	else
		snprintf(text, UET_NAME_TEXT_LEN, "fi_addr_uet://%s/%u/%u/%u",
			 uet_net_addr_text(&addr->fep, host), addr->pid_on_fep,
			 addr->resource_index, addr->initiator);
	return text;
}

bool uet_auth_key_decode(const uint8_t *key, size_t size, uint32_t *job_id)
{
	if (!key || size != FI_UET_AUTH_KEY_SIZE) {
		UET_WARN(DOMAIN, "an auth_key must be a JobID of %d bytes",
			 FI_UET_AUTH_KEY_SIZE);
		return false;
	}
	*job_id = (uint32_t) key[0] << 16 | key[1] << 8 | key[2];
	return true;
}
