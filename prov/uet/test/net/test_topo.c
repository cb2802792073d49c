/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * NIC choice on a machine described in hwloc's XML: two sockets of two NUMA
 * nodes, each node with four cores and two NICs. NIC n is on PCI bus n.
 */
#include <stdio.h>
#include <stdlib.h>

#include "net/host/topo.h"
#include "test/base/unit.h"

#define NICS 8

static hwloc_topology_t topology;

static void open_object(FILE *xml, const char *type, unsigned int index,
			unsigned int cpus, unsigned int nodes)
{
	fprintf(xml,
		"<object type=\"%s\" os_index=\"%u\" cpuset=\"%#x\" "
		"complete_cpuset=\"%#x\" nodeset=\"%#x\" "
		"complete_nodeset=\"%#x\">\n",
		type, index, cpus, cpus, nodes, nodes);
}

static void write_node(FILE *xml, unsigned int node)
{
	open_object(xml, "Die", node, 0xfU << 4 * node, 1U << node);
	open_object(xml, "NUMANode", node, 0xfU << 4 * node, 1U << node);
	fputs("</object>\n", xml);
	for (unsigned int cpu = 4 * node; cpu < 4 * node + 4; cpu++) {
		open_object(xml, "Core", cpu, 1U << cpu, 1U << node);
		open_object(xml, "PU", cpu, 1U << cpu, 1U << node);
		fputs("</object>\n</object>\n", xml);
	}
	for (unsigned int nic = 2 * node; nic < 2 * node + 2; nic++)
		fprintf(xml,
			"<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" "
			"pci_type=\"0200 [15b3:1021] [15b3:0000] 00\"/>\n",
			nic);
	fputs("</object>\n", xml);
}

static int load(void **state)
{
	char *text;
	size_t len;
	FILE *xml = open_memstream(&text, &len);

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	      "<topology version=\"2.0\">\n",
	      xml);
	open_object(xml, "Machine", 0, 0xffff, 0xf);
	for (unsigned int socket = 0; socket < 2; socket++) {
		open_object(xml, "Package", socket, 0xffU << 8 * socket,
			    3U << 2 * socket);
		write_node(xml, 2 * socket);
		write_node(xml, 2 * socket + 1);
		fputs("</object>\n", xml);
	}
	fputs("</object>\n</topology>\n", xml);
	fclose(xml);

	assert_int_equal(hwloc_topology_init(&topology), 0);
	hwloc_topology_set_io_types_filter(topology,
					   HWLOC_TYPE_FILTER_KEEP_ALL);
	assert_int_equal(
		hwloc_topology_set_xmlbuffer(topology, text, (int) len + 1), 0);
	assert_int_equal(hwloc_topology_load(topology), 0);
	free(text);
	return 0;
}

static int unload(void **state)
{
	hwloc_topology_destroy(topology);
	return 0;
}

static struct uet_iface nic(uint8_t bus)
{
	return (struct uet_iface){.pci = {.known = true, .bus = bus},
				  .numa_node = -1};
}

/* The NICs in the order that a process on `cpu_list` is offered them. */
static const char *order(const char *cpu_list, uint32_t local_rank)
{
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
	struct uet_iface ifaces[NICS];
	static char text[NICS + 1];

	hwloc_bitmap_list_sscanf(cpus, cpu_list);
	for (uint8_t i = 0; i < NICS; i++)
		ifaces[i] = nic(i);
	uet_topo_order_at(&(struct uet_place){topology, cpus, local_rank},
			  ifaces, NICS);
	for (size_t i = 0; i < NICS; i++)
		text[i] = (char) ('0' + ifaces[i].pci.bus);
	hwloc_bitmap_free(cpus);
	return text;
}

static void own_node_then_own_socket_then_the_rest(void **state)
{
	assert_string_equal(order("0", 0), "01234567");
	assert_string_equal(order("4", 0), "23014567");
	assert_string_equal(order("13", 0), "76450123");
	assert_string_equal(order("8-15", 0), "45670123");
}

static void ranks_share_the_nics_evenly(void **state)
{
	unsigned int by_core[NICS] = {0}, by_pair[NICS] = {0};
	unsigned int unbound[NICS] = {0}, block[NICS] = {0}, cyclic[NICS] = {0};
	char cpus[16];

	for (uint32_t cpu = 0; cpu < 16; cpu++) {
		snprintf(cpus, sizeof(cpus), "%u", cpu);
		by_core[*order(cpus, 0) - '0']++;
	}
	for (uint32_t rank = 0; rank < NICS; rank++) {
		snprintf(cpus, sizeof(cpus), "%u,%u", 2 * rank, 2 * rank + 1);
		by_pair[*order(cpus, 0) - '0']++;
		unbound[*order("0-15", rank) - '0']++;
		block[*order(rank < 4 ? "0-7" : "8-15", rank) - '0']++;
		cyclic[*order(rank % 2 ? "8-15" : "0-7", rank) - '0']++;
	}
	for (size_t i = 0; i < NICS; i++) {
		assert_int_equal(by_core[i], 2);
		assert_int_equal(by_pair[i], 1);
		assert_int_equal(unbound[i], 1);
		assert_int_equal(block[i], 1);
		assert_int_equal(cyclic[i], 1);
	}
}

static void assert_narrows(struct uet_iface iface, unsigned long from,
			   unsigned long to)
{
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc();

	hwloc_bitmap_from_ulong(cpus, from);
	uet_topo_narrow(topology, &iface, cpus);
	assert_int_equal(hwloc_bitmap_to_ulong(cpus), to);
	hwloc_bitmap_free(cpus);
}

static void a_thread_moves_near_but_never_off_its_cpus(void **state)
{
	assert_narrows(nic(5), 0xffff, 0x0f00);
	assert_narrows(nic(5), 0x0180, 0x0100);
	assert_narrows(nic(5), 0x0003, 0x0003);
	assert_narrows(nic(99), 0x0ff0, 0x0ff0);
	assert_narrows((struct uet_iface){.numa_node = 3}, 0xffff, 0xf000);
}

/* Whatever this machine is, a NIC that it does not have changes nothing. */
static void the_real_topology_loads(void **state)
{
	struct uet_iface ifaces[] = {nic(0xfd), nic(0xfe)};
	uint8_t *memory;

	uet_topo_order(ifaces, 2);
	assert_int_equal(ifaces[0].pci.bus ^ ifaces[1].pci.bus, 0xfd ^ 0xfe);
	ifaces[0].numa_node = 1000;
	memory = uet_topo_map(ifaces, UET_MIB);
	assert_true(memory && !memory[UET_MIB - 1]);
	uet_topo_unmap(memory, UET_MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(own_node_then_own_socket_then_the_rest),
		cmocka_unit_test(ranks_share_the_nics_evenly),
		cmocka_unit_test(a_thread_moves_near_but_never_off_its_cpus),
		cmocka_unit_test(the_real_topology_loads),
	};

	return cmocka_run_group_tests(tests, load, unload);
}
