/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes a FEP's rails, and shares the process's limits among them.
 */
#include "runtime/rails.h"

#include <linux/capability.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/setup.h"
#include "net/shm/open.h"
#include "runtime/fep.h"
#include "runtime/log.h"

/*
 * A rail holds four to six descriptors before it sprays. So the further ones
 * leave most of the limit to the application and to later endpoints' homes.
 */
#define LIMIT_PER_FURTHER_RAIL 16
/* What the verbs backend pins for each rail. */
#define VERBS_LOCKED_BYTES (8 * UET_MIB)

/* In all FEPs of the process. */
static _Atomic uint32_t further_open;

void uet_rails_plan(const struct uet_params *params,
		    const struct uet_iface *home, struct uet_further *further)
{
	const struct uet_iface_query query = {
		.backend = (enum uet_backend) params->fep.backend,
		.filter = params->iface,
	};
	uint32_t max_rails = params->fep.strict ? 1 : params->rails;
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	struct uet_env env;
	int error;

	uet_system_env_init(&env);
	uet_section_enter();
	do
		error = uet_further_find(&env, &query, home, max_rails,
					 further);
	while (uet_setup_retry(error, &retries));
	if (error)
		UET_WARN(DOMAIN,
			 "using only %s: cannot list the other NICs: %s",
			 home->name, uet_setup_explain(error, text));
	uet_section_leave();
}

static bool may_lock_any_memory(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &
		       CAP_TO_MASK(CAP_IPC_LOCK);
}

/* NULL if the process can spare one more further rail, or else the cure. */
static const char *shortage(const struct uet_fep *fep)
{
	/* The application may yet make each NIC the home of an endpoint. */
	uint32_t homes = 1 + fep->rails.wanted.count;
	unsigned long long fds = uet_setup_limit(RLIMIT_NOFILE);
	int last_fd = fep->rails.nets[fep->rails.count - 1]->wait_fd;

	if (further_open >= fds / LIMIT_PER_FURTHER_RAIL ||
	    (unsigned long long) last_fd >= fds / 2)
		return "descriptors are scarce; raise `ulimit -n`";
	if (fep->params.backend == UET_BACKEND_VERBS &&
	    further_open + homes >=
		    uet_setup_limit(RLIMIT_MEMLOCK) / VERBS_LOCKED_BYTES &&
	    !may_lock_any_memory())
		return "locked memory is scarce; raise `ulimit -l`";
	return NULL;
}

static struct uet_net_config config_for(const struct uet_fep *fep,
					const struct uet_iface *iface)
{
	const struct uet_rails *rails = &fep->rails;
	uint32_t own_further = rails->count ? rails->count - 1 : 0;
	struct uet_net_config config;

	uet_params_net_config(&fep->params, iface, &config);
	config.siblings = fep->worker->crew->fep_count;
	config.sharers = 1 + rails->wanted.count + further_open - own_further;
	return config;
}

static void close_rail(struct uet_fep *fep, struct uet_net *net)
{
	epoll_ctl(fep->worker->net_fd, EPOLL_CTL_DEL, net->wait_fd, NULL);
	net->ops->close(net);
}

static int open_rail(struct uet_fep *fep, const struct uet_net_config *config,
		     struct uet_net **opened)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = &fep->doze};
	struct uet_net *net;
	int error = uet_net_open(&fep->env, config, &net);

	if (error)
		return error;
	if (epoll_ctl(fep->worker->net_fd, EPOLL_CTL_ADD, net->wait_fd, &event))
		error = -errno;
	if (error)
		net->ops->close(net);
	else
		*opened = net;
	return error;
}

static void keep(struct uet_rails *rails, struct uet_net *net,
		 const struct uet_iface *iface)
{
	rails->nets[rails->count] = net;
	rails->ifaces[rails->count++] = iface;
}

int uet_rails_open_home(struct uet_fep *fep, uint32_t slot)
{
	struct uet_net_config config = config_for(fep, &fep->worker->iface);
	int error;

	config.client = slot == UET_SLOT_CLIENT;
	config.fixed_slot = slot != UET_SLOT_ANY && !config.client;
	config.slot = config.fixed_slot ? slot : 0;
	error = open_rail(fep, &config, &fep->net);
	if (!error)
		keep(&fep->rails, fep->net, &fep->worker->iface);
	return error;
}

static int add_further(struct uet_fep *fep, const struct uet_iface *iface)
{
	struct uet_net_config config = config_for(fep, iface);
	struct uet_net *net = NULL;
	int error;

	config.further = true;
	/* Peers are told its port, so it leaves the servers' ports alone. */
	config.client = true;
	error = open_rail(fep, &config, &net);
	if (error)
		return error;
	error = uet_ses_add_rail(fep->ses, net, fep->rails.wanted.listed);
	if (error) {
		close_rail(fep, net);
		return error;
	}
	keep(&fep->rails, net, iface);
	further_open++;
	return 0;
}

/* NULL if it has opened, or else why not. */
static const char *try_further(struct uet_fep *fep,
			       const struct uet_iface *iface)
{
	const char *lack = shortage(fep);
	unsigned int retries = 0;
	int error;

	fep->failure->text[0] = '\0';
	if (lack)
		return lack;
	do
		error = add_further(fep, iface);
	while (uet_setup_retry(error, &retries));
	if (error && !fep->failure->text[0])
		uet_fail_step(fep->failure, error, "add it");
	return error ? fep->failure->text : NULL;
}

void uet_rails_open_further(struct uet_fep *fep)
{
	const struct uet_further *wanted = &fep->rails.wanted;
	struct uet_failure *of_fep = fep->failure, of_rail;
	char text[UET_NET_ADDR_TEXT_LEN];

	UET_ASSERT(uet_lock_is_held(UET_LOCK_SETUP));
	fep->failure = &of_rail;
	for (uint32_t i = 0; i < wanted->count; i++) {
		const struct uet_iface *iface = &wanted->ifaces[i];
		struct uet_net **next = &fep->rails.nets[fep->rails.count];
		const char *why = try_further(fep, iface);

		if (why)
			UET_WARN(EP_CTRL, "doing without %s: %s", iface->name,
				 why);
		else
			UET_INFO(EP_CTRL, "further rail on %s at %s",
				 iface->name,
				 uet_net_addr_text(&(*next)->addr, text));
	}
	fep->failure = of_fep;
}

/* FEPs that would refuse each other on the network must not meet in memory. */
static uint32_t shm_kind(const struct uet_fep *fep)
{
	enum uet_protection protection = fep->keyring ? UET_PROTECTION_TSS
					 : fep->params.crc
						 ? UET_PROTECTION_CRC
						 : UET_PROTECTION_NONE;

	return uet_params_carrier(&fep->params) << 8 | protection;
}

static void close_shm(struct uet_fep *fep)
{
	struct uet_shm *shm = fep->rails.shm;

	epoll_ctl(fep->worker->net_fd, EPOLL_CTL_DEL, shm->wait_fd, NULL);
	shm->ops->close(shm);
	fep->rails.shm = NULL;
}

static int add_shm(struct uet_fep *fep)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = &fep->doze};
	int error = uet_shm_open(&fep->env, &fep->net->addr, shm_kind(fep),
				 &fep->rails.shm);

	if (error)
		return error;
	if (epoll_ctl(fep->worker->net_fd, EPOLL_CTL_ADD,
		      fep->rails.shm->wait_fd, &event))
		error = -errno;
	else
		error = uet_ses_add_shm(fep->ses, fep->rails.shm);
	if (error)
		close_shm(fep);
	return error;
}

void uet_rails_open_shm(struct uet_fep *fep)
{
	char text[UET_SETUP_TEXT_LEN];
	unsigned int retries = 0;
	int error;

	if (!fep->params.shm || fep->params.strict)
		return;
	do
		error = add_shm(fep);
	while (uet_setup_retry(error, &retries));
	if (error)
		UET_WARN(EP_CTRL,
			 "ranks of this host will talk through the network, as "
			 "memory cannot be shared: %s",
			 uet_setup_explain(error, text));
}

void uet_rails_close(struct uet_fep *fep)
{
	struct uet_rails *rails = &fep->rails;

	if (rails->shm)
		close_shm(fep);
	while (rails->count) {
		close_rail(fep, rails->nets[--rails->count]);
		further_open -= rails->count > 0;
	}
}

void uet_rails_forget(struct uet_fep *fep)
{
	const struct uet_rails *rails = &fep->rails;

	if (rails->shm)
		rails->shm->ops->forget(rails->shm);
	for (uint32_t i = 0; i < rails->count; i++) {
		rails->nets[i]->ops->forget(rails->nets[i]);
		further_open -= i > 0;
	}
}
