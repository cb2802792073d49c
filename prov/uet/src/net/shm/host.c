/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the facts of host.h from the system. */
#include "net/shm/host.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/setup.h"

/* What the kernel shows for every user that a namespace does not map. */
#define OVERFLOW_UID 65534
#define OVERCOMMIT_NEVER '2'

/* The text is empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	memset(text, 0, size);
	if (fd < 0)
		return;
	if (read(fd, text, size - 1) < 0)
		text[0] = '\0';
	close(fd);
}

static bool maps_every_user(void)
{
	char map[64];

	read_text("/proc/self/uid_map", map, sizeof(map));
	return strstr(map, " 4294967295");
}

/* In another VRF, the same address may be another host's. */
static int find_vrf(uint32_t *vrf)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char name[IF_NAMESIZE] = "";
	socklen_t len = sizeof(name);

	if (fd < 0)
		return uet_setup_optional(-1);
	if (!getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, &len) && name[0])
		*vrf = if_nametoindex(name);
	close(fd);
	return 0;
}

int uet_shm_host_read(struct uet_shm_host *host)
{
	struct stat pids;
	char overcommit[4];

	*host = (struct uet_shm_host){.user = geteuid()};
	if (host->user == OVERFLOW_UID && !maps_every_user())
		return -EPERM;
	read_text("/proc/sys/vm/overcommit_memory", overcommit,
		  sizeof(overcommit));
	host->counts_pages = overcommit[0] == OVERCOMMIT_NEVER;
	read_text("/proc/sys/kernel/random/boot_id", host->boot_id,
		  sizeof(host->boot_id));
	if (!stat("/proc/self/ns/pid", &pids))
		host->pid_namespace = pids.st_ino;
	return find_vrf(&host->vrf);
}
