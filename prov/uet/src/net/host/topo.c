/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Uses hwloc to rank NICs by their distance from this process, and to place
 * memory and threads near a NIC.
 */
#include "net/host/topo.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/parse.h"

/*
 * The host's topology, which host_lock guards. Discovery can take 100 ms, so it
 * is done at most once, and only when there is a choice to make.
 */
static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static hwloc_topology_t host_topology;

/* NULL on failure. In either case, call host_release. */
static hwloc_topology_t host_acquire(void)
{
	pthread_mutex_lock(&host_lock);
	if (host_topology)
		return host_topology;
	if (hwloc_topology_init(&host_topology)) {
		host_topology = NULL;
		return NULL;
	}
	hwloc_topology_set_type_filter(host_topology, HWLOC_OBJ_PCI_DEVICE,
				       HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
	/*
	 * hwloc's x86 component would move the calling thread to each CPU in
	 * turn.
	 */
	hwloc_topology_set_components(
		host_topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	if (hwloc_topology_load(host_topology)) {
		hwloc_topology_destroy(host_topology);
		host_topology = NULL;
	}
	return host_topology;
}

static void host_release(void)
{
	pthread_mutex_unlock(&host_lock);
}

__attribute__((destructor)) static void host_destroy(void)
{
	/* A forked child may have inherited the lock held. */
	if (pthread_mutex_trylock(&host_lock))
		return;
	if (host_topology)
		hwloc_topology_destroy(host_topology);
	host_topology = NULL;
	host_release();
}

/* The CPU or memory object that the NIC is attached to. */
static hwloc_obj_t home_of(hwloc_topology_t topology,
			   const struct uet_iface *iface)
{
	const struct uet_pci_addr *pci = &iface->pci;
	hwloc_obj_t obj = NULL;

	if (pci->known)
		obj = hwloc_get_pcidev_by_busid(topology, pci->domain, pci->bus,
						pci->device, pci->function);
	if (obj)
		return hwloc_get_non_io_ancestor_obj(topology, obj);
	if (iface->numa_node >= 0)
		obj = hwloc_get_numanode_obj_by_os_index(topology,
							 iface->numa_node);
	return obj ? obj : hwloc_get_root_obj(topology);
}

/* The smallest part of the machine that holds both the NIC and the process. */
static hwloc_obj_t meeting_point(const struct uet_place *place,
				 const struct uet_iface *iface)
{
	hwloc_obj_t obj = home_of(place->topology, iface);

	while (obj->parent &&
	       !hwloc_bitmap_isincluded(place->cpus, obj->cpuset))
		obj = obj->parent;
	return obj;
}

static int distance(const struct uet_place *place,
		    const struct uet_iface *iface)
{
	return hwloc_bitmap_weight(meeting_point(place, iface)->cpuset);
}

/* Which of `choices` NICs that serve the CPUs of `area` this process takes. */
static size_t turn(const struct uet_place *place, hwloc_obj_t area,
		   size_t choices)
{
	size_t before = 0, own = 0, all = 0, rank = place->local_rank;
	hwloc_obj_t core = NULL;

	while ((core = hwloc_get_next_obj_inside_cpuset_by_type(
			place->topology, area->cpuset, HWLOC_OBJ_CORE, core))) {
		all++;
		if (hwloc_bitmap_intersects(core->cpuset, place->cpus))
			own++;
		else if (!own)
			before++;
	}
	/*
	 * If ranks are bound to cores, the position of their cores tells them
	 * apart, whatever their rank numbers.
	 */
	if (own && own * choices <= all)
		rank = before / own;
	/*
	 * This spreads consecutive ranks over the NICs, and also every second
	 * rank, which is what one CPU socket may get.
	 */
	return (rank + rank / choices) % choices;
}

/* Moves ifaces[from] down to `to`, and those in between up. */
static void promote(struct uet_iface *ifaces, size_t from, size_t to)
{
	struct uet_iface moved = ifaces[from];

	memmove(ifaces + to + 1, ifaces + to, (from - to) * sizeof(moved));
	ifaces[to] = moved;
}

void uet_topo_order_at(const struct uet_place *place, struct uet_iface *ifaces,
		       size_t count)
{
	size_t nearest = 1, first;

	if (count < 2)
		return;
	for (size_t i = 1; i < count; i++) {
		int own = distance(place, &ifaces[i]);
		size_t to = i;

		while (to && distance(place, &ifaces[to - 1]) > own)
			to--;
		promote(ifaces, i, to);
	}
	while (nearest < count &&
	       distance(place, &ifaces[nearest]) == distance(place, ifaces))
		nearest++;
	first = turn(place, meeting_point(place, ifaces), nearest);
	for (size_t i = first; i < nearest; i++)
		promote(ifaces, i, i - first);
}

static uint32_t local_rank(void)
{
	static const char *const names[] = {
		"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
		"PALS_LOCAL_RANKID", "LOCAL_RANK", "SLURM_LOCALID"};

	for (size_t i = 0; i < UET_COUNT_OF(names); i++) {
		const char *text = getenv(names[i]);
		uint64_t rank;

		if (text && uet_parse_uint(text, &rank))
			return (uint32_t) rank;
	}
	return 0;
}

void uet_topo_order(struct uet_iface *ifaces, size_t count)
{
	hwloc_topology_t topology = host_acquire();
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc();

	if (topology && cpus &&
	    !hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS))
		uet_topo_order_at(
			&(struct uet_place){topology, cpus, local_rank()},
			ifaces, count);
	hwloc_bitmap_free(cpus);
	host_release();
}

bool uet_topo_narrow(hwloc_topology_t topology, const struct uet_iface *iface,
		     hwloc_cpuset_t cpus)
{
	hwloc_const_cpuset_t near = home_of(topology, iface)->cpuset;

	return hwloc_bitmap_intersects(cpus, near) &&
	       !hwloc_bitmap_and(cpus, cpus, near);
}

static bool placement_matters(const struct uet_iface *iface)
{
	return iface->numa_node > 0 ||
	       (!iface->numa_node &&
		!access("/sys/devices/system/node/node1", F_OK));
}

void uet_iface_bind_thread(const struct uet_iface *iface)
{
	hwloc_topology_t topology;
	hwloc_cpuset_t cpus;

	if (!placement_matters(iface))
		return;
	topology = host_acquire();
	cpus = hwloc_bitmap_alloc();
	if (topology && cpus &&
	    !hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) &&
	    uet_topo_narrow(topology, iface, cpus))
		hwloc_set_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD);
	hwloc_bitmap_free(cpus);
	host_release();
}

void *uet_topo_map(const struct uet_iface *iface, size_t len)
{
	void *memory = mmap(NULL, len, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	hwloc_topology_t topology;

	if (memory == MAP_FAILED)
		return NULL;
	/*
	 * Otherwise the first small packet would make a whole huge page
	 * resident.
	 */
	(void) madvise(memory, len, MADV_NOHUGEPAGE);
	if (!placement_matters(iface))
		return memory;
	topology = host_acquire();
	/* Without HWLOC_MEMBIND_STRICT this is a preference. */
	if (topology)
		hwloc_set_area_membind(topology, memory, len,
				       home_of(topology, iface)->nodeset,
				       HWLOC_MEMBIND_BIND,
				       HWLOC_MEMBIND_BYNODESET);
	host_release();
	return memory;
}

void uet_topo_unmap(void *memory, size_t len)
{
	if (memory)
		munmap(memory, len);
}
