/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the provider can do, on which interfaces, with which settings. */
#include <stdlib.h>

#include <rdma/fabric.h>

#include "info/host.h"
#include "net/host/further.h"
#include "net/ip.h"
#include "net/socket/socket.h"

#ifdef HAVE_IBVERBS
#define VERBS_TEXT ", verbs (UD and raw queue pairs)"
#else
#define VERBS_TEXT ""
#endif

#define CARD_LINE "%-20s%s\n"

/* The words that a variable accepts, from the `first` on. */
static void print_choices(const char *label, const char *variable, size_t first)
{
	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];

		if (strcmp(param->variable, variable) != 0)
			continue;
		printf("%-20s", label);
		for (size_t k = first; k <= param->max; k++)
			printf("%s%s", k > first ? ", " : "", param->words[k]);
		putchar('\n');
	}
}

static void print_ports(const struct uet_fep_params *params)
{
	unsigned int first = params->udp_port;

	if (params->encap == UET_ENCAP_IP)
		printf("%-20snone; IP protocol %u\n", "Ports",
		       (unsigned int) params->ip_protocol);
	else if (params->strict)
		printf("%-20sUDP %u\n", "Ports", first);
	else
		printf("%-20sUDP %u-%u\n", "Ports", first,
		       UET_MIN(first + UET_SLOT_COUNT - 1, UINT16_MAX));
}

static void print_capabilities(const struct uet_host *host)
{
	printf(CARD_LINE, "Transport",
	       "Ultra Ethernet; follows UET 1.0 as publicly described");
	printf("%-20suet " PACKAGE_VERSION ", %s libfabric %u.%u\n", "Provider",
	       uet_host_has_plugin() ? "loaded by" : "NOT FOUND by",
	       FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
	print_choices("Profiles", "FI_UET_PROFILE", 1);
	printf(CARD_LINE, "Endpoints", "FI_EP_RDM, FI_EP_DGRAM");
	printf(CARD_LINE, "Delivery", "RUD, ROD, RUDI, UUD");
	printf(CARD_LINE, "Backends", "socket (UDP)" VERBS_TEXT);
	print_choices("Congestion control", "FI_UET_CC", 0);
	print_choices("Path selection", "FI_UET_PATHS", 0);
	printf(CARD_LINE, "Security",
	       host->params.tss_key_file
		       ? "TSS with AES-256-GCM: on"
		       : "TSS with AES-256-GCM: off, as there is no key file");
	print_choices("Encapsulations", "FI_UET_ENCAP", 0);
	print_ports(&host->params.fep);
}

/* Pads what put_text prints, and so never cuts it. */
static void put_cell(const char *text, int width)
{
	int len = (int) strlen(text);

	uet_tool_put_text(stdout, text);
	printf("%*s", UET_MAX(width - len, 0) + 1, "");
}

static void print_iface(const struct uet_iface *iface)
{
	static const char *const offloads[] = {[UET_OFFLOAD_ABSENT] = "-",
					       [UET_OFFLOAD_OFF] = "off",
					       [UET_OFFLOAD_ON] = "on"};
	uint64_t bits_per_s = uet_iface_real_bits_per_s(iface);
	char ip[INET6_ADDRSTRLEN], speed[32] = "-", node[16] = "-";

	if (bits_per_s)
		snprintf(speed, sizeof(speed), "%gGb/s",
			 (double) bits_per_s / 1e9);
	if (iface->numa_node >= 0)
		snprintf(node, sizeof(node), "%d", iface->numa_node);
	put_cell(iface->name, 12);
	put_cell(uet_ip_text(iface->ip, ip), 16);
	printf("%-5s %5u %8s %-8s %-4s %-5s ", iface->link_up ? "up" : "down",
	       iface->mtu, speed,
	       offloads[uet_host_offload(iface, UET_FEATURE_SEGMENT)],
	       offloads[uet_host_offload(iface, UET_FEATURE_COALESCE)], node);
	uet_tool_put_text(stdout, iface->driver[0] ? iface->driver : "-");
	putchar('\n');
}

static void print_use(const struct uet_iface *iface, const char *use,
		      const char *why)
{
	char ip[INET6_ADDRSTRLEN];

	put_cell(iface->name, 12);
	put_cell(uet_ip_text(iface->ip, ip), 16);
	printf("%s%s\n", use, why);
}

static bool has_name(const struct uet_iface *ifaces, size_t count,
		     const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(ifaces[i].name, name))
			return true;
	return false;
}

/* Whether it is the address by which its interface is judged. */
static bool speaks_for_iface(const struct uet_iface *iface,
			     const struct uet_iface *home,
			     const struct uet_iface_list *all)
{
	const struct uet_iface *first = NULL;

	for (size_t i = 0; i < all->count; i++) {
		const struct uet_iface *other = &all->ifaces[i];

		if (strcmp(other->name, iface->name) != 0)
			continue;
		if (uet_ip_family(other->ip) == uet_ip_family(home->ip))
			return other == iface;
		if (!first)
			first = other;
	}
	return first == iface;
}

/* The NICs of an endpoint that names none, and why it takes no others. */
static int print_rails(struct uet_host *host, const struct uet_iface *home)
{
	struct uet_iface_query query = uet_host_query(host);
	uint32_t max_rails = uet_host_max_rails(host);
	struct uet_further further;
	struct uet_iface_list all;
	int error = uet_iface_list_all(&host->env, query.backend, &all);

	if (error)
		return error;
	uet_further_choose(home, &all, query.filter, max_rails, &further);
	printf("\n%-12s %-16s %s\n", "INTERFACE", "ADDRESS",
	       "USE BY AN ENDPOINT");
	print_use(home, "home", "");
	for (uint32_t i = 0; i < further.count; i++)
		print_use(&further.ifaces[i], "further",
			  further.ifaces[i].link_up ? ""
						    : ", once its link is up");
	for (size_t i = 0; i < all.count; i++) {
		const struct uet_iface *iface = &all.ifaces[i];

		if (iface->kind == UET_IFACE_LOOPBACK ||
		    has_name(home, 1, iface->name) ||
		    has_name(further.ifaces, further.count, iface->name) ||
		    !speaks_for_iface(iface, home, &all))
			continue;
		print_use(iface, "left out: ",
			  host->params.fep.strict
				  ? "strict mode stays on one address"
				  : uet_further_why_not(iface, home, &all,
							query.filter,
							&further));
	}
	uet_free(&host->env, all.ifaces);
	return 0;
}

static bool print_ifaces(struct uet_host *host)
{
	struct uet_iface_query query = uet_host_query(host);
	struct uet_iface_list list;
	int error = uet_iface_list(&host->env, &query, &list);

	if (error) {
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
		return false;
	}
	printf("\n%-12s %-16s %-5s %5s %8s %-8s %-4s %-5s %s\n", "INTERFACE",
	       "ADDRESS", "LINK", "MTU", "SPEED", "SEGMENT", "GRO", "NUMA",
	       "DRIVER");
	for (size_t i = 0; i < list.count; i++)
		print_iface(&list.ifaces[i]);
	error = print_rails(host, &list.ifaces[0]);
	if (error)
		uet_tool_error(&uet_info_tool, "%s", uet_host_why(host, error));
	uet_free(&host->env, list.ifaces);
	return !error;
}

/* NULL if long bursts can do without the kernel's copy, or else why not. */
static const char *copy_reason(const struct uet_fep_params *params)
{
	if (params->encap == UET_ENCAP_IP)
		return "FI_UET_ENCAP is ip";
	if (!params->offload)
		return "FI_UET_OFFLOAD is 0";
	if (!params->crc && !getenv("FI_UET_TSS_KEY_FILE"))
		return "FI_UET_CRC is 0";
	return NULL;
}

static void print_sending(const struct uet_fep_params *params)
{
	const char *reason = copy_reason(params);

	printf("\nLong streams: ");
	if (params->backend != UET_BACKEND_SOCKET)
		puts("read in place by the NIC, or copied; whichever measures "
		     "cheaper.");
	else if (reason)
		printf("copied, because %s.\n", reason);
	else if (uet_socket_kernel_splices())
		puts("spliced, MSG_ZEROCOPY or copied; whichever measures "
		     "cheapest.");
	else
		puts("MSG_ZEROCOPY or copied; splicing needs Linux 6.5.");
}

static void print_settings(const struct uet_params *params)
{
	char value[UET_PARAM_TEXT_LEN];

	printf("\n%-28s %-8s %s\n", "SETTING", "SOURCE", "VALUE");
	for (size_t i = 0; i < uet_param_count; i++) {
		const struct uet_param *param = &uet_param_table[i];
		const char *given = getenv(param->variable);

		printf("%-28s %-8s ", param->variable,
		       given && *given ? "set" : "default");
		uet_tool_put_text(stdout,
				  uet_param_value(param, params, value));
		putchar('\n');
	}
}

int uet_info_card(struct uet_host *host)
{
	bool usable;

	print_capabilities(host);
	usable = print_ifaces(host);
	print_sending(&host->params.fep);
	print_settings(&host->params);
	return usable ? UET_EXIT_OK : UET_EXIT_FAILURE;
}
