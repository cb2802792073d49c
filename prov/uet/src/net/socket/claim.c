/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Claims a slot for the FEP, by binding the slot's listening port: the one that
 * was asked for, the first free ordinary one, or one that suits a client.
 */
#include <errno.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/socket/state.h"

/*
 * A client starts its search at one of this many slots, so that it seldom has
 * the address of the client before it.
 */
#define CLIENT_STARTS 64

/* Takes `fd`, which listens on the slot's port, and adds a first sender. */
static int settle(struct uet_socket *sock, int fd, uint32_t slot)
{
	int ret = -EADDRINUSE;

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

static int claim_slot(struct uet_socket *sock, uint32_t slot)
{
	int fd = uet_socket_open_bound(sock, uet_slot_port(slot));

	return fd < 0 ? fd : settle(sock, fd, slot);
}

static int claim_ephemeral_port(struct uet_socket *sock)
{
	union uet_sockaddr addr = {0};
	socklen_t len = sizeof(addr);
	int fd = uet_socket_open_bound(sock, 0), error;
	uint8_t ip[16];

	if (fd < 0)
		return fd;
	if (!getsockname(fd, &addr.any, &len))
		return settle(sock, fd,
			      uet_port_slot(uet_sockaddr_get(&addr, ip)));
	error = errno;
	close(fd);
	return -error;
}

/* Clients and further rails may hold half the slots, so those can run out. */
static int claim_first_free(struct uet_socket *sock, uint32_t first_slot)
{
	uint32_t first = uet_slot_port(first_slot);
	uint32_t end = UET_MIN(first + UET_SLOT_COUNT, UINT16_MAX + 1);
	int ret = -EADDRINUSE;

	for (uint32_t port = first; port < end && ret == -EADDRINUSE; port++)
		ret = claim_slot(sock, uet_port_slot(port));
	if (ret != -EADDRINUSE)
		return ret;
	ret = claim_ephemeral_port(sock);
	if (!ret)
		uet_log(sock->env, UET_LOG_WARN,
			"every slot of %s is taken, so this endpoint listens "
			"on "
			"port %u, which firewalls must pass too",
			sock->iface.name, uet_slot_port(sock->net.addr.slot));
	return ret;
}

/*
 * Servers choose their ports below the ephemeral range, so a client takes only
 * a slot that sends from within it, the last ones first. It prefers those to an
 * ephemeral port because firewalls already pass them.
 */
static int claim_for_client(struct uet_socket *sock)
{
	uint32_t start = sock->env->random(sock->env) % CLIENT_STARTS;
	int ret = -EADDRINUSE;

	for (uint32_t i = 0; i < UET_SLOT_COUNT - UET_FIRST_EPHEMERAL_SLOT &&
			     ret == -EADDRINUSE;
	     i++) {
		uint32_t from_end =
			i < CLIENT_STARTS ? (start + i) % CLIENT_STARTS : i;

		ret = claim_slot(sock, UET_SLOT_COUNT - 1 - from_end);
	}
	return ret == -EADDRINUSE ? claim_ephemeral_port(sock) : ret;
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
			return "; `ss -uanp` shows who holds this port";
		return "; every port of this address is taken, so spread the "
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
	uint32_t slot = config->fixed_slot ? config->slot : config->first_slot;
	char text[UET_NET_ADDR_TEXT_LEN], cause[UET_SETUP_TEXT_LEN];
	int ret;

	sock->net.addr.slot = slot;
	if ((config->strict && slot != config->first_slot) ||
	    slot > UINT16_MAX || !uet_slot_port(slot)) {
		uet_log(sock->env, UET_LOG_WARN, "cannot listen on %s: %s",
			uet_net_addr_text(&sock->net.addr, text),
			config->strict ? "FI_UET_STRICT allows only the port "
					 "of FI_UET_UDP_PORT"
				       : "that is no UDP port");
		return -EINVAL;
	}
	if (config->fixed_slot || config->strict)
		ret = claim_slot(sock, slot);
	else if (config->client && !config->first_slot)
		ret = claim_for_client(sock);
	else
		ret = claim_first_free(sock, slot);
	if (ret) {
		sock->net.addr.slot = slot;
		uet_log(sock->env, UET_LOG_WARN, "cannot listen on %s: %s%s",
			uet_net_addr_text(&sock->net.addr, text),
			uet_setup_explain(ret, cause), cure(config, -ret));
	}
	return ret;
}
