/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/net/lab.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "net/host/egress.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"

#define PATIENCE_NS (20 * UET_SEC)
#define MIN_SEALED_LEN 16

static int current_host = -1;

static bool write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return false;
	fputs(text, file);
	return !fclose(file);
}

static bool become_root(void)
{
	char uid[32], gid[32];

	snprintf(uid, sizeof(uid), "0 %u 1", getuid());
	snprintf(gid, sizeof(gid), "0 %u 1", getgid());
	return !unshare(CLONE_NEWUSER | CLONE_NEWNET) &&
	       write_file("/proc/self/setgroups", "deny") &&
	       write_file("/proc/self/uid_map", uid) &&
	       write_file("/proc/self/gid_map", gid);
}

void lab_start(void)
{
	if ((unshare(CLONE_NEWNET) && !become_root()) ||
	    !lab_try("ip link add probe0 type veth")) {
		puts("SKIP: no private network namespace with veth and `ip`");
		exit(77);
	}
}

bool lab_try(const char *command)
{
	char *argv[] = {"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; eval \"$0\"",
			(char *) command, NULL};
	int status;
	pid_t pid;

	return !posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ) &&
	       waitpid(pid, &status, 0) == pid && !status;
}

void lab_sh(const char *format, ...)
{
	char command[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (!lab_try(command))
		fail_msg("failed: %s", command);
}

int lab_host(void)
{
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	/* Not close-on-exec: `ip` names the host by this descriptor. */
	current_host = open("/proc/thread-self/ns/net", O_RDONLY);
	assert_true(current_host >= 0);
	write_file("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
	lab_sh("ip link set lo up");
	return current_host;
}

void lab_at(int host)
{
	if (host != current_host)
		assert_int_equal(setns(host, CLONE_NEWNET), 0);
	current_host = host;
}

void lab_link(int a, int b, const char *name, uint32_t mtu)
{
	lab_at(a);
	lab_sh("ip link add %s mtu %u up type veth peer name %s mtu %u netns "
	       "/proc/self/fd/%d",
	       name, mtu, name, mtu, b);
	lab_at(b);
	lab_sh("ip link set %s up", name);
}

void lab_pair(int hosts[2], uint32_t mtu)
{
	hosts[0] = lab_host();
	hosts[1] = lab_host();
	lab_link(hosts[0], hosts[1], "eth0", mtu);
	for (int i = 0; i < 2; i++) {
		lab_at(hosts[i]);
		lab_sh("ip address add %s/24 dev eth0;"
		       "ip address add %s/64 dev eth0 nodad",
		       i ? LAB_B : LAB_A, i ? LAB_B6 : LAB_A6);
	}
}

void lab_ip(const char *text, uint8_t ip[16])
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) == 1)
		uet_ip_from_ipv4(ip, &ipv4);
	else
		assert_int_equal(inet_pton(AF_INET6, text, ip), 1);
}

size_t lab_open_fds(void)
{
	DIR *dir = opendir("/proc/self/fd");
	size_t count = 0;

	assert_non_null(dir);
	while (dir && readdir(dir))
		count++;
	if (dir)
		closedir(dir);
	return count;
}

void lab_limit_fds(size_t count)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = count;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static struct lab_node *node_of(struct uet_env *env)
{
	return uet_container_of(env, struct lab_node, env);
}

static void *node_alloc(struct uet_env *env, size_t size)
{
	struct lab_node *node = node_of(env);

	if (node->failing_allocation && !--node->failing_allocation)
		return NULL;
	node->live_allocations++;
	return malloc(size);
}

static void node_free(struct uet_env *env, void *memory)
{
	node_of(env)->live_allocations--;
	free(memory);
}

static uint64_t node_now_ns(struct uet_env *env)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * UET_SEC + (uint64_t) now.tv_nsec;
}

static void node_log(struct uet_env *env, enum uet_log_level level,
		     const char *text)
{
	struct lab_node *node = node_of(env);
	size_t len = strlen(node->warnings);

	if (level != UET_LOG_WARN)
		return;
	snprintf(node->warnings + len, sizeof(node->warnings) - len, "%s\n",
		 text);
	node->warning_count++;
}

/* The same in every run. */
static uint64_t node_random(struct uet_env *env)
{
	static uint64_t draws;

	return uet_mix(++draws);
}

void lab_node_init(struct lab_node *node, int host)
{
	*node = (struct lab_node){.env = {.alloc = node_alloc,
					  .free = node_free,
					  .now_ns = node_now_ns,
					  .random = node_random,
					  .log = node_log},
				  .host = host};
	lab_at(host);
}

int lab_try_open(struct lab_node *node, const char *filter,
		 struct uet_net_config config)
{
	struct uet_iface_query query = {.backend = config.backend,
					.filter = filter};
	struct uet_iface_list list;
	int ret;

	lab_at(node->host);
	ret = uet_iface_list(&node->env, &query, &list);
	if (ret)
		return ret;
	config.iface = list.ifaces[0];
	uet_free(&node->env, list.ifaces);
	return uet_net_open(&node->env, &config, &node->net);
}

void lab_open(struct lab_node *node, int host, const char *filter,
	      struct uet_net_config config)
{
	lab_node_init(node, host);
	if (lab_try_open(node, filter, config))
		fail_msg("cannot open %s: %s", filter, node->warnings);
}

void lab_close(struct lab_node *node)
{
	if (node->net)
		node->net->ops->close(node->net);
	node->net = NULL;
	assert_int_equal(node->live_allocations, 0);
}

void lab_close_pair(struct lab_node *a, struct lab_node *b, const int hosts[2])
{
	lab_close(a);
	lab_close(b);
	assert_int_equal(close(hosts[0]), 0);
	assert_int_equal(close(hosts[1]), 0);
}

void lab_assert_warned(const struct lab_node *node, const char *words)
{
	if (!strstr(node->warnings, words))
		fail_msg("no \"%s\" in: %s", words, node->warnings);
}

struct uet_net_route lab_route(const struct lab_node *to, uint16_t entropy)
{
	return (struct uet_net_route){.peer = to->net->addr,
				      .entropy = entropy};
}

uint32_t lab_crc(const struct uet_net_prefix *prefix, const uint8_t *packet,
		 size_t len)
{
	return uet_crc32c(uet_crc32c(0, prefix->bytes, prefix->len), packet,
			  len - 4);
}

void lab_send(struct lab_node *node, struct uet_net_route route, uint32_t len,
	      uint32_t packet_len)
{
	static uint8_t bytes[UET_NET_MAX_BURST_BYTES];
	static struct uet_rng rng;
	struct uet_net_burst burst = {.route = route,
				      .len = len,
				      .packet_len = packet_len,
				      .packets = uet_div_up(len, packet_len)};
	/* Few pieces or many, which end anywhere. */
	uint32_t pieces = 1 + uet_rng_below(&rng, 2 * burst.packets);
	uint32_t piece_len = uet_div_up(len, pieces);
	struct uet_net_prefix prefix;

	lab_at(node->host);
	node->net->ops->prefix(node->net, &route, &prefix);
	for (uint32_t at = 0; at < len; at++)
		bytes[at] = uet_rng_next(&rng);
	for (uint32_t at = 0; at < len; at += packet_len) {
		size_t part = UET_MIN(packet_len, len - at);

		/* No UET packet starts as a port header does. */
		bytes[at] &= 0x7f;
		if (part >= MIN_SEALED_LEN)
			uet_put_be32(bytes + at + part - 4,
				     lab_crc(&prefix, bytes + at, part));
	}
	for (uint32_t at = 0; at < len; at += piece_len)
		burst.pieces[burst.piece_count++] = (struct uet_net_piece){
			bytes + at, UET_MIN(piece_len, len - at)};
	node->net->ops->send(node->net, &burst);
	memset(bytes, 0, len);
}

static void check(const struct uet_net_rx *rx, struct lab_mail *mail)
{
	mail->last = *rx;
	if (rx->event >= UET_NET_REFUSED) {
		mail->refusals += rx->event == UET_NET_REFUSED;
		mail->reports++;
		return;
	}
	mail->runs++;
	for (uint32_t at = 0; at < rx->len; at += rx->packet_len + rx->gap) {
		size_t part = UET_MIN(rx->packet_len, rx->len - at);

		if (rx->event == UET_NET_PACKETS && part >= MIN_SEALED_LEN)
			assert_int_equal(
				uet_get_be32(rx->data + at + part - 4),
				lab_crc(&rx->prefix, rx->data + at, part));
		mail->packets++;
	}
}

size_t lab_poll(struct lab_node *node, struct lab_mail *mail)
{
	struct uet_net_rx rx[32];
	size_t count;

	lab_at(node->host);
	count = node->net->ops->recv(node->net, rx, UET_COUNT_OF(rx));
	for (size_t i = 0; i < count; i++)
		check(&rx[i], mail);
	return count;
}

bool lab_wakes(struct lab_node *node, int timeout_ms)
{
	struct pollfd wait = {.fd = node->net->wait_fd, .events = POLLIN};

	lab_at(node->host);
	return !node->net->ops->arm(node->net) ||
	       poll(&wait, 1, timeout_ms) > 0;
}

struct lab_mail lab_expect(struct lab_node *node, size_t count)
{
	uint64_t deadline_ns = node_now_ns(NULL) + PATIENCE_NS;
	struct lab_mail mail = {0};

	while (mail.packets + mail.reports < count) {
		if (!lab_wakes(node, PATIENCE_NS / UET_MS) ||
		    node_now_ns(NULL) > deadline_ns)
			fail_msg("%zu of %zu packets came; warnings: %s",
				 mail.packets, count, node->warnings);
		lab_poll(node, &mail);
	}
	assert_int_equal(mail.packets + mail.reports, count);
	return mail;
}

struct lab_mail lab_relay(struct lab_node *from, struct lab_node *to,
			  size_t count)
{
	uint64_t deadline_ns = node_now_ns(NULL) + PATIENCE_NS;
	struct lab_mail mail = {0}, returned = {0};

	while (mail.packets < count && node_now_ns(NULL) < deadline_ns) {
		lab_poll(from, &returned);
		if (lab_wakes(to, 1))
			lab_poll(to, &mail);
	}
	assert_int_equal(mail.packets, count);
	assert_int_equal(returned.packets + returned.reports, 0);
	return mail;
}

uint32_t lab_reported(struct lab_node *node, enum uet_net_event event,
		      struct uet_net_route route)
{
	struct lab_mail mail = {0};

	assert_true(lab_wakes(node, 0));
	assert_int_equal(lab_poll(node, &mail), 1);
	assert_int_equal(mail.last.event, event);
	assert_true(uet_net_addr_equal(&mail.last.peer, &route.peer));
	return mail.last.packet_len;
}

void lab_change(int host, const char *command)
{
	lab_at(host);
	lab_sh("%s", command);
	/* The verbs backend has a clock of its own. */
	usleep(UET_EGRESS_TICK_NS / UET_US);
	for (uint32_t tick = uet_egress_tick(); tick == uet_egress_tick();)
		usleep(1000);
}

void lab_await_carrier(int host, const char *device, bool carrier)
{
	lab_at(host);
	lab_sh("timeout 9 sh -c 'until ip link show %s | grep -q \"state %s\";"
	       "do sleep 0.02; done'",
	       device, carrier ? "UP" : "[A-Z]*DOWN");
	lab_change(host, ":");
}

uint16_t lab_source_port(const struct uet_net_rx *rx)
{
	size_t header_len = rx->peer.slot == UET_NET_SLOT_NATIVE
				    ? UET_ENTROPY_HDR_LEN
				    : UET_UDP_HDR_LEN;

	return uet_get_be16(rx->prefix.bytes + rx->prefix.len - header_len);
}
