/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which NICs are near this process, and memory near a NIC, by hwloc. */
#ifndef UET_NET_HOST_TOPO_H
#define UET_NET_HOST_TOPO_H

#include <hwloc.h>

#include "net/host/iface.h"

/* Where a process runs. */
struct uet_place {
	hwloc_topology_t topology; /* the host's */
	hwloc_const_cpuset_t cpus; /* those that the process is bound to */
	uint32_t local_rank;	   /* among its job's processes on the host */
};

/*
 * Orders otherwise equal NICs nearest first. Equally near ones are rotated so
 * that the ranks of a host start with different NICs.
 */
void uet_topo_order_at(const struct uet_place *place, struct uet_iface *ifaces,
		       size_t count);
/* The same for the calling process. */
void uet_topo_order(struct uet_iface *ifaces, size_t count);
/* Leaves in `cpus` those near the NIC. False, and no change, if none is. */
bool uet_topo_narrow(hwloc_topology_t topology, const struct uet_iface *iface,
		     hwloc_cpuset_t cpus);

/*
 * Whole zeroed pages that cost nothing until touched, and then come from the
 * NIC's NUMA node if it has any to spare. NULL on failure.
 */
void *uet_topo_map(const struct uet_iface *iface, size_t len);
/* Takes NULL. */
void uet_topo_unmap(void *memory, size_t len);

#endif
