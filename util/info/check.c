/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_info --check: what will hurt a job on this host, and the cure. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "info/host.h"
#include "info/mpi_choice.h"
#include "net/ip.h"
#include "runtime/keys.h"

#define PREFIX "FI_UET_"
#define NAME_LEN 64
#define MOST_TYPOS 3
/* A round trip of 80 us at 100 Gb/s. */
#define WANTED_CAPACITY UET_MIB
#define JUMBO_MTU 4200

enum verdict {
	FINE,
	NOTE, /* it costs speed, and may be beyond the user's reach */
	FAULT,
};

struct check {
	struct uet_host *host;
	unsigned int faults;
};

/* Puts the cure, if there is one, on a line of its own. */
__attribute__((format(printf, 4, 5))) static void say(struct check *check,
						      enum verdict verdict,
						      const char *cure,
						      const char *format, ...)
{
	static const char *const labels[] = {"ok", "note", "FAULT"};
	char text[2 * UET_KEYS_WHY_LEN];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	check->faults += verdict == FAULT;
	printf("%-7s", labels[verdict]);
	uet_tool_put_text(stdout, text);
	if (cure) {
		printf("\n%-7scure: ", "");
		uet_tool_put_text(stdout, cure);
	}
	putchar('\n');
}

/* Levenshtein's distance, but for case. `known` is shorter than NAME_LEN. */
static size_t typos(const char *given, const char *known)
{
	size_t len = strlen(known), row[NAME_LEN];

	for (size_t k = 0; k <= len; k++)
		row[k] = k;
	for (; *given; given++) {
		size_t diagonal = row[0]++;

		for (size_t k = 1; k <= len; k++) {
			size_t changed =
				diagonal + (toupper((unsigned char) *given) !=
					    known[k - 1]);

			diagonal = row[k];
			row[k] = UET_MIN(changed,
					 UET_MIN(row[k], row[k - 1]) + 1);
		}
	}
	return row[len];
}

static void check_name(struct check *check, const char *name)
{
	char cure[2 * NAME_LEN] = "unset it; uet_info lists the settings";
	size_t least = MOST_TYPOS + 1;

	for (size_t i = 0; i < uet_param_count; i++) {
		const char *known = uet_param_table[i].variable;
		size_t count = typos(name, known);

		if (!strcmp(name, known))
			return;
		if (count < least) {
			least = count;
			snprintf(cure, sizeof(cure), "did you mean %s?", known);
		}
	}
	say(check, FAULT, cure, "%s is no setting, and is ignored", name);
}

static void check_names(struct check *check)
{
	for (char **entry = environ; *entry; entry++) {
		char name[NAME_LEN];

		snprintf(name, sizeof(name), "%.*s", (int) strcspn(*entry, "="),
			 *entry);
		if (!strncasecmp(name, PREFIX, strlen(PREFIX) - 1))
			check_name(check, name);
	}
}

/* Each bad variable is taken away in turn, to get at the next. */
static void check_values(struct check *check)
{
	char why[UET_PARAM_TEXT_LEN];

	while (!uet_params_read(&check->host->params, why)) {
		say(check, FAULT,
		    "correct it or unset it; no endpoint opens until then",
		    "%s", why);
		why[strcspn(why, "= ")] = '\0';
		if (!getenv(why)) {
			uet_params_default(&check->host->params);
			return;
		}
		unsetenv(why);
	}
}

static void check_settings(struct check *check)
{
	unsigned int before = check->faults;

	check_names(check);
	check_values(check);
	if (check->faults == before)
		say(check, FINE, NULL, "the " PREFIX "* variables are valid");
}

static void check_plugin(struct check *check)
{
	const char *chosen = getenv("FI_PROVIDER");
	bool named = chosen && strcasestr(chosen, "uet");

	if (chosen && *chosen && named == (*chosen == '^'))
		say(check, FAULT, "export FI_PROVIDER=uet",
		    "FI_PROVIDER=%s leaves the provider out", chosen);
	else if (uet_host_has_plugin())
		say(check, FINE, NULL, "libfabric loads the provider");
	else
		say(check, FAULT,
		    "set FI_PROVIDER_PATH to the folder of libuet-fi.so; if it "
		    "is set, FI_LOG_LEVEL=debug fi_info -l says why that fails",
		    "libfabric does not find the provider");
}

/* No fault, since the job's command line may choose, or it may use no MPI. */
static void check_mpi(struct check *check)
{
	const char *name = NULL;
	enum uet_mpi_choice choice = uet_mpi_choice(&name);

	if (choice == UET_MPI_TAKES_US)
		say(check, FINE, NULL, "the %s on PATH takes the provider",
		    name);
	else if (choice == UET_MPI_PASSES_US_OVER)
		say(check, NOTE, "eval \"$(uet_info --env)\"",
		    "the %s on PATH passes the provider over, or may, in this "
		    "environment",
		    name);
	else if (choice == UET_MPI_LACKS_LIBFABRIC)
		say(check, NOTE, "use a build of it that has libfabric",
		    "the %s on PATH cannot use the provider", name);
}

static void check_keys(struct check *check, const char *path)
{
	char why[UET_KEYS_WHY_LEN];
	struct uet_keys *keys;
	struct stat status;

	if (uet_keys_read_file(path, &keys, why)) {
		say(check, FAULT,
		    "give a file from uet_keygen that only you can read", "%s",
		    why);
		return;
	}
	uet_keys_free(keys);
	if (!stat(path, &status) && status.st_mode & (S_IRGRP | S_IWGRP))
		say(check, status.st_mode & S_IWGRP ? FAULT : NOTE,
		    "chmod 600 it, unless the group shares the jobs",
		    "the key file is open to its group (mode %04o)",
		    status.st_mode & ALLPERMS);
	else
		say(check, FINE, NULL, "the key file is valid and private");
}

static void check_offload(struct check *check, const struct uet_iface *iface,
			  const char *feature, const char *option)
{
	enum uet_offload offload = uet_host_offload(iface, feature);
	char cure[128];

	snprintf(cure, sizeof(cure), "ethtool -K %s %s on", iface->netdev,
		 option);
	if (offload == UET_OFFLOAD_OFF)
		say(check, FAULT, cure, "%s: %s is off", iface->name, feature);
	else if (offload == UET_OFFLOAD_ABSENT)
		say(check, NOTE, NULL,
		    "%s: the device lacks %s, which costs CPU time",
		    iface->name, feature);
	else
		say(check, FINE, NULL, "%s: %s is on", iface->name, feature);
}

static void check_link(struct check *check, const struct uet_iface *iface)
{
	char cure[128];

	snprintf(cure, sizeof(cure),
		 "ip link set %s mtu 9000, on all hosts and switches",
		 iface->netdev);
	if (!iface->link_up)
		say(check, FAULT, "see to the cable and the switch port",
		    "%s: the link is down", iface->name);
	if (iface->kind >= UET_IFACE_PRIVATE)
		say(check, NOTE, NULL, "%s: may reach this host only",
		    iface->name);
	if (iface->mtu < JUMBO_MTU && uet_iface_has_ip(iface))
		say(check, NOTE, cure, "%s: an MTU of %u costs bandwidth",
		    iface->name, iface->mtu);
}

static void check_port(struct check *check, const struct uet_iface *iface,
		       const struct uet_net *net)
{
	const struct uet_fep_params *params = &check->host->params.fep;
	unsigned int first = params->udp_port;

	if (params->encap == UET_ENCAP_IP)
		say(check, FINE, NULL, "%s: a raw socket opens", iface->name);
	else if (net->addr.slot != uet_params_plain_slot(params))
		say(check, NOTE, NULL,
		    "%s: UDP port %u is taken, as by another job, so a job "
		    "gets %u; the firewall must pass %u-%u",
		    iface->name, first, uet_slot_port(net->addr.slot), first,
		    UET_MIN(first + UET_SLOT_COUNT - 1, UINT16_MAX));
	else
		say(check, FINE, NULL, "%s: UDP port %u is free", iface->name,
		    first);
	if ((params->trimmed_dscp || params->trimmed_lasthop_dscp) &&
	    !net->sees_trims)
		say(check, FAULT, "give the job CAP_NET_RAW",
		    "%s: trimmed packets cannot be received, and count as lost",
		    iface->name);
}

static void check_sockets(struct check *check, const struct uet_iface *iface,
			  const struct uet_net *net)
{
	const struct uet_fep_params *params = &check->host->params.fep;
	bool capped = params->rcvbuf && params->rcvbuf < 2 * WANTED_CAPACITY;

	check_port(check, iface, net);
	if (net->rx_capacity < WANTED_CAPACITY)
		say(check, FAULT,
		    capped ? "unset FI_UET_RCVBUF"
			   : "sysctl -w net.core.rmem_max=16777216",
		    "%s: the receive buffer holds only %u KiB, which caps the "
		    "window",
		    iface->name, net->rx_capacity / 1024);
	else
		say(check, FINE, NULL, "%s: the receive buffer holds %u KiB",
		    iface->name, net->rx_capacity / 1024);
	if (net->entropy_count < UET_BLOCK_PORTS)
		say(check, FAULT, "ulimit -n 1024",
		    "%s: descriptors suffice for only %u of %u entropy values",
		    iface->name, net->entropy_count, UET_BLOCK_PORTS);
	if (params->offload && params->encap == UET_ENCAP_UDP) {
		check_offload(check, iface, UET_FEATURE_SEGMENT,
			      UET_FEATURE_SEGMENT);
		check_offload(check, iface, UET_FEATURE_COALESCE, "gro");
	}
}

/* Opens the backend as a job would, and sends nothing. */
static void check_iface(struct check *check, const struct uet_iface *iface)
{
	struct uet_host *host = check->host;
	struct uet_net_config config;
	struct uet_net *net;
	int error;

	check_link(check, iface);
	uet_params_net_config(&host->params.fep, iface, &config);
	host->warning[0] = '\0';
	error = uet_net_open(&host->env, &config, &net);
	if (error) {
		say(check, FAULT, NULL, "%s: %s", iface->name,
		    uet_host_why(host, error));
		return;
	}
	if (config.backend == UET_BACKEND_SOCKET)
		check_sockets(check, iface, net);
	else
		say(check, FINE, NULL, "%s: a queue pair opens", iface->name);
	net->ops->close(net);
}

/* Those of the best kind: a job takes no other unless it is told to. */
static void check_ifaces(struct check *check)
{
	struct uet_host *host = check->host;
	struct uet_iface_query query = uet_host_query(host);
	struct uet_iface_list list;
	int error = uet_iface_list(&host->env, &query, &list);

	if (error) {
		say(check, FAULT, NULL, "%s", uet_host_why(host, error));
		return;
	}
	for (size_t i = 0; i < list.count; i++)
		if (query.filter || list.ifaces[i].kind == list.ifaces[0].kind)
			check_iface(check, &list.ifaces[i]);
	uet_free(&host->env, list.ifaces);
}

static void check_ephemeral_ports(struct check *check)
{
	FILE *file = fopen("/proc/sys/net/ipv4/ip_local_port_range", "r");
	unsigned long lowest = UINT16_MAX;
	char text[32];

	if (!file)
		return;
	if (fgets(text, sizeof(text), file))
		lowest = strtoul(text, NULL, 10);
	fclose(file);
	if (lowest < uet_slot_block(UET_FIRST_EPHEMERAL_SLOT))
		say(check, NOTE,
		    "sysctl -w net.ipv4.ip_local_port_range='32768 60999'",
		    "other programs are given ports from %lu, and may take "
		    "the provider's",
		    lowest);
}

int uet_info_check(struct uet_host *host)
{
	struct check check = {host, 0};

	check_settings(&check);
	check_plugin(&check);
	check_mpi(&check);
	if (host->params.tss_key_file)
		check_keys(&check, host->params.tss_key_file);
	if (host->params.fep.backend == UET_BACKEND_SOCKET) {
		if (!host->params.fep.offload)
			say(&check, FAULT, "unset FI_UET_OFFLOAD",
			    "without segmentation offload each packet is sent "
			    "on its own");
		check_ephemeral_ports(&check);
	}
	check_ifaces(&check);
	printf("%u fault%s\n", check.faults, check.faults == 1 ? "" : "s");
	return check.faults ? UET_EXIT_FAILURE : UET_EXIT_OK;
}
