/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Backends under test, each on a host that is a private network namespace. */
#ifndef UET_TEST_NET_LAB_H
#define UET_TEST_NET_LAB_H

#include "net/ip.h"
#include "test/base/unit.h"

#define LAB_A "10.9.0.1"
#define LAB_B "10.9.0.2"
#define LAB_A6 "fd09::1"
#define LAB_B6 "fd09::2"

struct lab_node {
	struct uet_env env;
	int host;
	struct uet_net *net;
	char warnings[4096];
	size_t warning_count;
	long live_allocations;
	long failing_allocation; /* counts down; 0 for none */
};

/* What came to a node while it waited. */
struct lab_mail {
	size_t packets;
	size_t runs;
	size_t refusals;
	size_t reports; /* of every kind, refusals too */
	struct uet_net_rx last;
};

/* Exits with status 77 where namespaces cannot be had. */
void lab_start(void);
/* Makes a host with `lo` up, and goes there. */
int lab_host(void);
void lab_at(int host);
/* Runs a shell command on the current host; it must succeed. */
void lab_sh(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same, but only says whether it succeeded. */
bool lab_try(const char *command);
/* Joins two hosts by a veth pair with this name at both ends. */
void lab_link(int a, int b, const char *name, uint32_t mtu);
/* Two new hosts joined by eth0, with the addresses above. */
void lab_pair(int hosts[2], uint32_t mtu);
void lab_ip(const char *text, uint8_t ip[16]);
size_t lab_open_fds(void);
/* Sets the soft limit of descriptors. */
void lab_limit_fds(size_t count);

void lab_node_init(struct lab_node *node, int host);
/* Opens a backend on the interface that FI_UET_IFACE=`filter` would pick. */
int lab_try_open(struct lab_node *node, const char *filter,
		 struct uet_net_config config);
void lab_open(struct lab_node *node, int host, const char *filter,
	      struct uet_net_config config);
/* Also checks that every allocation is back. */
void lab_close(struct lab_node *node);
/* Closes both nodes, and the hosts that lab_pair() made. */
void lab_close_pair(struct lab_node *a, struct lab_node *b, const int hosts[2]);
void lab_assert_warned(const struct lab_node *node, const char *words);

struct uet_net_route lab_route(const struct lab_node *to, uint16_t entropy);
/* What the last four of these `len` bytes must hold. */
uint32_t lab_crc(const struct uet_net_prefix *prefix, const uint8_t *packet,
		 size_t len);
/*
 * Sends `len` bytes as one burst. Each packet of 16 bytes or more ends in a
 * CRC over the prefix and itself, as the core's do.
 */
void lab_send(struct lab_node *node, struct uet_net_route route, uint32_t len,
	      uint32_t packet_len);
/* One call of recv; every packet's CRC must hold. */
size_t lab_poll(struct lab_node *node, struct lab_mail *mail);
/* Sleeps and polls until so many packets and reports have come. */
struct lab_mail lab_expect(struct lab_node *node, size_t count);
/* The same, while `from` gets its turns to finish sending. */
struct lab_mail lab_relay(struct lab_node *from, struct lab_node *to,
			  size_t count);
/* The next recv must bring only this report. Returns its packet_len. */
uint32_t lab_reported(struct lab_node *node, enum uet_net_event event,
		      struct uet_net_route route);
/* Runs a command on a host, and waits until backends there would notice. */
void lab_change(int host, const char *command);
/* Waits until the kernel has acted on the device's carrier, or its loss. */
void lab_await_carrier(int host, const char *device, bool carrier);
/* Whether the backend has work, or gets some within the time. */
bool lab_wakes(struct lab_node *node, int timeout_ms);
uint16_t lab_source_port(const struct uet_net_rx *rx);

#endif
