/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Parses an address given as a string. In these forms, an IPv6 host stands in
 * brackets:
 *   fi_sockaddr[_in|_in6|_ip]://[HOST][:SERVICE][/FIELD]...[?KEY=VALUE...]
 *   fi_addr_uet://HOST[:UDP_PORT]/PID_ON_FEP/RESOURCE_INDEX/INITIATOR
 *   fi_addr_uet://HOST qp NUMBER/PID_ON_FEP/RESOURCE_INDEX/INITIATOR
 * The functions that return text give NULL, or what is wrong as a phrase.
 */
#include "ofi/locator.h"

#include "base/parse.h"
#include "ofi/provider.h"

/* Of a PIDonFEP or a resource index. */
#define FIELD_MAX 0xfff

static const struct scheme {
	const char *name;
	int family;
	bool names_endpoint;
} schemes[] = {
	{"fi_sockaddr", AF_UNSPEC, false},
	{"fi_sockaddr_ip", AF_UNSPEC, false},
	{"fi_sockaddr_in", AF_INET, false},
	{"fi_sockaddr_in6", AF_INET6, false},
	{"fi_addr_uet", AF_UNSPEC, true},
};

/* Ends `text` at the first `separator`, and returns what follows it or NULL. */
static char *cut(char *text, const char *separator)
{
	char *at = text ? strstr(text, separator) : NULL;

	if (!at)
		return NULL;
	*at = '\0';
	return at + strlen(separator);
}

static bool parse_number(const char *text, uint64_t max, uint64_t *value)
{
	return text && uet_parse_uint(text, value) && *value <= max;
}

static const char *take_host(struct uet_locator *locator, char *text)
{
	char *service;

	if (*text == '[') {
		char *rest = cut(++text, "]");

		if (!rest || (*rest && *rest != ':'))
			return "its brackets do not enclose the host";
		service = cut(rest, ":");
	} else {
		service = cut(text, ":");
	}
	if (service && strchr(service, ':'))
		return "an IPv6 address needs brackets";
	locator->host = *text ? text : NULL;
	locator->service = service && *service ? service : NULL;
	return NULL;
}

static const char *take_slot(struct uet_locator *locator, char *text)
{
	const char *queue_pair = cut(text, " qp "), *fault;
	uint64_t number;

	if (queue_pair) {
		if (!parse_number(queue_pair, UET_NET_SLOT_IS_QP - 1, &number))
			return "its queue pair is not valid";
		locator->host = text;
		locator->has_slot = true;
		locator->slot = UET_NET_SLOT_IS_QP | number;
		return NULL;
	}
	fault = take_host(locator, text);
	if (fault)
		return fault;
	if (locator->host && !locator->service)
		return NULL;
	if (!locator->host ||
	    !parse_number(locator->service, UINT16_MAX, &number) ||
	    number < IPPORT_RESERVED)
		return "it needs a host and a UDP port from 1024";
	locator->has_slot = true;
	locator->slot = uet_port_slot(number);
	locator->service = NULL;
	return NULL;
}

static const char *take_endpoint(struct uet_locator *locator, char *pid_text)
{
	char *index_text = cut(pid_text, "/");
	const char *initiator_text = cut(index_text, "/");
	uint64_t pid, index, initiator;

	if (!parse_number(pid_text, FIELD_MAX, &pid) ||
	    !parse_number(index_text, FIELD_MAX, &index) ||
	    !parse_number(initiator_text, UINT32_MAX, &initiator))
		return "it needs a PIDonFEP, a resource index and an initiator";
	locator->pid_on_fep = pid;
	locator->resource_index = index;
	locator->initiator = initiator;
	return NULL;
}

static const char *take_string(struct uet_locator *locator)
{
	char *host = cut(locator->text, "://"), *fields;
	const struct scheme *scheme = schemes;
	const char *fault;

	while (strcmp(scheme->name, locator->text) != 0) {
		if (++scheme == schemes + UET_COUNT_OF(schemes))
			return "its format is neither a socket address nor "
			       "fi_addr_uet";
	}
	locator->family = scheme->family;
	locator->names_endpoint = scheme->names_endpoint;
	cut(host, "?"); /* no key has a meaning here */
	fields = cut(host, "/");
	if (!scheme->names_endpoint)
		return take_host(locator, host);
	fault = take_slot(locator, host);
	return fault ? fault : take_endpoint(locator, fields);
}

bool uet_locator_parse(struct uet_locator *locator, const char *node,
		       const char *service)
{
	const char *fault;

	*locator = (struct uet_locator){
		.host = node, .service = service, .family = AF_UNSPEC};
	if (!node || !strstr(node, "://"))
		return true;
	if (service) {
		fault = "a service must not be given beside it";
	} else if (strlen(node) >= sizeof(locator->text)) {
		fault = "it is too long";
	} else {
		memcpy(locator->text, node, strlen(node) + 1);
		fault = take_string(locator);
	}
	if (fault)
		UET_WARN(CORE, "cannot use the address %s: %s", node, fault);
	return !fault;
}

bool uet_locator_fits(const struct uet_locator *locator, uint32_t format)
{
	if (!locator->names_endpoint || !uet_format_is_sockaddr(format))
		return true;
	UET_WARN(CORE, "fi_addr_uet needs the address format FI_FORMAT_UNSPEC "
		       "or FI_UET_ADDR_STANDARD");
	return false;
}

void uet_locator_addr(const struct uet_locator *locator, const uint8_t ip[16],
		      uint16_t service, const struct uet_params *params,
		      struct uet_addr *addr)
{
	uet_name_from_service(addr, ip, service, params);
	if (!locator->names_endpoint)
		return;
	addr->fep.slot = locator->has_slot
				 ? locator->slot
				 : uet_params_plain_slot(&params->fep);
	addr->initiator = locator->initiator;
	addr->pid_on_fep = locator->pid_on_fep;
	addr->resource_index = locator->resource_index;
}
