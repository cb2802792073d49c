/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Claims a slot for the FEP, by binding the slot's listening port. */
#include <errno.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/socket/state.h"

static int claim_slot(struct uet_socket *sock, uint32_t slot)
{
	int fd = uet_socket_open_bound(sock, uet_slot_port(slot));
	int ret = -EADDRINUSE;

	if (fd < 0)
		return fd;
	sock->net.addr.slot = slot;
	for (uint32_t i = UET_BLOCK_PORTS; i-- && ret == -EADDRINUSE;) {
		sock->base = &sock->block[i];
		ret = uet_socket_open_in_block(sock, i, INT32_MAX);
	}
	if (ret)
		close(fd);
	else
		sock->rx_fd = fd;
	return ret;
}

static int claim_any_slot(struct uet_socket *sock)
{
	int ret = -EADDRINUSE;

	for (uint32_t slot = 0; slot < UET_SLOT_COUNT && ret == -EADDRINUSE;
	     slot++)
		if (slot - UET_SERVICE_SLOT_FIRST >= UET_SERVICE_SLOT_COUNT)
			ret = claim_slot(sock, slot);
	return ret;
}

/* To follow the error's text. uet_setup_explain() knows the limits. */
static const char *cure(const struct uet_net_config *config, int error)
{
	switch (error) {
	case EADDRINUSE:
		if (config->strict)
			return "; with FI_UET_STRICT an address serves one "
			       "process, so give each its own";
		if (config->fixed_slot)
			return "; another process has this service, or one "
			       "that maps to the same port";
		return "; every slot of this address is taken, so spread the "
		       "processes over more addresses";
	case EADDRNOTAVAIL:
		return "; the interface has lost this address or is still "
		       "checking it";
	case EMFILE:
	case ENFILE:
	case ENOSPC:
	case ENOMEM:
	case ENOBUFS:
		return "";
	default:
		return "; check the host's limits and security policy";
	}
}

int uet_socket_claim(struct uet_socket *sock,
		     const struct uet_net_config *config)
{
	uint32_t slot = config->fixed_slot ? config->slot : 0;
	uint32_t slots = config->strict ? 1 : UET_SLOT_COUNT;
	char text[UET_NET_ADDR_TEXT_LEN], cause[UET_SETUP_TEXT_LEN];
	int ret;

	if (slot >= slots) {
		uet_log(sock->env, UET_LOG_WARN,
			"cannot listen on UDP port %u: the last is %u%s",
			UET_UDP_PORT + slot, uet_slot_port(slots - 1),
			config->strict ? " with FI_UET_STRICT" : "");
		return -EINVAL;
	}
	ret = config->fixed_slot || config->strict ? claim_slot(sock, slot)
						   : claim_any_slot(sock);
	if (ret) {
		sock->net.addr.slot = slot;
		uet_log(sock->env, UET_LOG_WARN, "cannot listen on %s: %s%s",
			uet_net_addr_text(&sock->net.addr, text),
			uet_setup_explain(ret, cause), cure(config, -ret));
	}
	return ret;
}
