/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Attaches an endpoint to a FEP, at an address that the application names or at
 * a free one, and detaches it. Within its FEP an endpoint is known by two
 * numbers, its PIDonFEP and its resource index.
 */
#include "net/setup.h"
#include "ofi/ep.h"
#include "ofi/name.h"
#include "runtime/drive.h"

#define INDEX_COUNT 4096
#define DRAWS 64
/* As with ephemeral ports, those below are left to servers. */
#define FIRST_DRAWN_SERVICE 32768

/*
 * Returns the first PIDonFEP from `pid` that no endpoint uses, if there is one.
 * The optimized header has no resource index to tell two sharers apart.
 */
static uint16_t unused_pid(const struct uet_fep *fep, uint16_t pid)
{
	for (size_t i = 0; i < UET_PID_COUNT && fep->pid_users[pid]; i++)
		pid = (pid + 1) % UET_PID_COUNT;
	return pid;
}

/*
 * Tells SES how the address was chosen. An adopted address has peers open their
 * PDCs with a NOOP. Plain UET cannot ask for that, so in strict mode it counts
 * as a service.
 */
static enum uet_naming naming_of(const struct uet_addr *place,
				 const struct uet_fep_request *request)
{
	if (request->slot == UET_SLOT_ANY)
		return UET_NAME_DRAWN;
	return place->initiator < UET_SERVICE_INITIATORS ||
			       request->params->fep.strict
		       ? UET_NAME_SERVICE
		       : UET_NAME_ADOPTED;
}

/* Under its worker's lock. Returns the FEP, of which it still has a use. */
static struct uet_fep *close_core(struct uet_ep *ep)
{
	struct uet_fep *fep = ep->fep;

	uet_ses_ep_close(ep->core);
	fep->injects -= ep->injects;
	fep->pid_users[ep->config.pid_on_fep]--;
	ep->core = NULL;
	ep->fep = NULL;
	return fep;
}

/*
 * Puts the endpoint on `fep`, instead of any FEP that it has. Takes over the
 * caller's use of `fep`, also if it fails.
 */
static int open_core(struct uet_ep *ep, struct uet_fep *fep,
		     struct uet_ses_ep_config config)
{
	uint64_t held = uet_domain_lock(ep->domain, fep->worker->bit);
	struct uet_fep *unused = fep;
	struct uet_ses_ep *core;
	int error;

	if (config.naming == UET_NAME_DRAWN)
		config.pid_on_fep = unused_pid(fep, config.pid_on_fep);
	error = uet_ses_ep_open(fep->ses, &config, &ep->user, &core);
	if (!error) {
		unused = ep->fep ? close_core(ep) : NULL;
		ep->config = config;
		ep->core = core;
		ep->fep = fep;
		fep->pid_users[config.pid_on_fep]++;
		uet_ep_set_worker(ep, fep->worker);
	}
	uet_domain_unlock(ep->domain, held);
	if (unused)
		uet_fep_release(unused);
	return error;
}

void uet_ep_reattach(struct uet_ep *ep, struct uet_fep *fep)
{
	open_core(ep, fep, ep->config);
}

/* Takes over the caller's use of `fep`, also if it fails. */
static int open_on_fep(struct uet_ep *ep, struct uet_fep *fep,
		       const struct uet_addr *place,
		       struct uet_fep_request *request)
{
	struct uet_ses_ep_config config = ep->config;
	char text[UET_NAME_TEXT_LEN];
	int error;

	config.pid_on_fep = place->pid_on_fep;
	config.resource_index = place->resource_index;
	config.initiator = place->initiator;
	config.naming = naming_of(place, request);
	error = open_core(ep, fep, config);
	if (!error)
		return 0;
	if (error != -FI_EADDRINUSE)
		return uet_fail_step(&request->failure, error,
				     "open an endpoint");
	return uet_fail(&request->failure, error,
			"another endpoint of this process has the address %s; "
			"close it or choose another",
			uet_name_text(place, ep->domain->format, text));
}

/* Shares a FEP that fits, by choice one of the same worker, or opens one. */
static int get_fep(struct uet_ep *ep, struct uet_fep_request *request,
		   uint32_t slot, struct uet_fep **fep)
{
	struct uet_worker *worker = ep->worker;
	struct uet_crew *crew = worker->crew;

	request->slot = slot;
	*fep = uet_fep_share(crew, worker->bit, request);
	if (!*fep)
		*fep = uet_fep_share(crew, crew->all & ~worker->bit, request);
	return *fep ? 0 : uet_fep_open(worker, request, fep);
}

static int attach_to_fep(struct uet_ep *ep, const struct uet_addr *place,
			 struct uet_fep_request *request)
{
	struct uet_fep *fep;
	int error = get_fep(ep, request, place->fep.slot, &fep);

	return error ? error : open_on_fep(ep, fep, place, request);
}

/*
 * The address is random, so that a stale one from an earlier run does not reach
 * the process that has the slot now.
 */
static int attach_at_random(struct uet_ep *ep, struct uet_fep_request *request)
{
	struct uet_env *env = &ep->domain->env;
	int error = -FI_EADDRINUSE;

	for (int i = 0; i < DRAWS && error == -FI_EADDRINUSE; i++) {
		uint64_t bits = env->random(env);
		struct uet_addr place = {
			.pid_on_fep = bits % UET_PID_COUNT,
			.resource_index = UET_SERVICE_INDICES +
					  (bits >> 12) % (INDEX_COUNT -
							  UET_SERVICE_INDICES),
			.initiator = UET_SERVICE_INITIATORS +
				     (bits >> 32) % (UINT32_MAX -
						     UET_SERVICE_INITIATORS),
		};
		struct uet_fep *fep;

		error = get_fep(ep, request, UET_SLOT_ANY, &fep);
		/* With no FEP to be had, no other address would help. */
		if (error)
			break;
		error = open_on_fep(ep, fep, &place, request);
	}
	return error;
}

/*
 * A socket address has room only for a port, so the endpoint gets a FEP of its
 * own, and that FEP's port is its service.
 */
static int attach_at_free_port(struct uet_ep *ep,
			       struct uet_fep_request *request)
{
	struct uet_addr place;
	struct uet_fep *fep;
	int error = get_fep(ep, request, UET_SLOT_CLIENT, &fep);

	if (error)
		return error;
	uet_name_from_service(&place, ep->domain->iface->ip,
			      uet_slot_port(fep->net->addr.slot),
			      request->params);
	return open_on_fep(ep, fep, &place, request);
}

/* In strict mode all services share one FEP, so any that is free will do. */
static int attach_at_free_service(struct uet_ep *ep,
				  struct uet_fep_request *request)
{
	struct uet_env *env = &ep->domain->env;
	int error = -FI_EADDRINUSE;

	for (int i = 0; i < DRAWS && error == -FI_EADDRINUSE; i++) {
		uint16_t service = FIRST_DRAWN_SERVICE +
				   env->random(env) % (UINT16_MAX + 1 -
						       FIRST_DRAWN_SERVICE);
		struct uet_addr place;
		struct uet_fep *fep;

		uet_name_from_service(&place, ep->domain->iface->ip, service,
				      request->params);
		error = get_fep(ep, request, place.fep.slot, &fep);
		/* No FEP opened, so another process has the port. */
		if (error)
			break;
		error = open_on_fep(ep, fep, &place, request);
	}
	return error;
}

int uet_ep_parse_name(const struct uet_ep *ep, const void *name, size_t len,
		      struct uet_addr *place)
{
	const struct uet_iface *iface = ep->domain->iface;
	const char *fault =
		uet_name_decode(place, name, len, &ep->domain->params);

	if (fault) {
		uet_alert("the source address is not valid: %s", fault);
		return -FI_EINVAL;
	}
	if (!uet_ip_is_any(place->fep.ip) &&
	    memcmp(place->fep.ip, iface->ip, sizeof(iface->ip)) != 0) {
		uet_alert("the source address is not that of domain %s",
			  iface->name);
		return -FI_EADDRNOTAVAIL;
	}
	return 0;
}

/* Runs without a lock, so only the calling thread waits for the file system. */
static int read_key_file(const char *path, struct uet_keys **keys)
{
	char why[UET_KEYS_WHY_LEN];
	unsigned int retries = 0;
	int error;

	UET_ASSERT(!uet_lock_is_held(UET_LOCK_WORKER));
	do
		error = uet_keys_read_file(path, keys, why);
	while (uet_setup_retry(error, &retries));
	if (error)
		uet_alert("FI_UET_TSS_KEY_FILE: %s", why);
	return error;
}

struct uet_params uet_ep_params(const struct uet_ep *ep)
{
	struct uet_params params = ep->domain->params;

	if (ep->forbids_shm)
		params.fep.shm = false;
	return params;
}

static int attach_with_keys(struct uet_ep *ep, const struct uet_addr *place,
			    const struct uet_keys *from_file)
{
	static const struct uet_further none;
	const struct uet_domain *domain = ep->domain;
	bool one_nic = ep->named && !uet_ip_is_any(place->fep.ip);
	const struct uet_params params = uet_ep_params(ep);
	struct uet_fep_request request = {
		.params = &params,
		.further = one_nic ? &none : &domain->further,
		.keys = domain->keys ? domain->keys : from_file,
	};
	int error;

	if (!uet_name_is_automatic(place))
		error = attach_to_fep(ep, place, &request);
	else if (!uet_format_is_sockaddr(domain->format))
		error = attach_at_random(ep, &request);
	else if (domain->params.fep.strict)
		error = attach_at_free_service(ep, &request);
	else
		error = attach_at_free_port(ep, &request);
	if (error)
		uet_alert("%s", request.failure.text);
	return error;
}

/* NULL if the application has given the domain its keys. */
static const char *key_file_of(const struct uet_domain *domain)
{
	uint64_t held = uet_domain_lock(domain, 0);
	const char *key_file = domain->keys ? NULL : domain->key_file;

	uet_domain_unlock(domain, held);
	return key_file;
}

int uet_ep_attach_at(struct uet_ep *ep, const struct uet_addr *place)
{
	const char *key_file = key_file_of(ep->domain);
	struct uet_keys *from_file = NULL;
	int error;

	if (uet_crew_is_forked(ep->domain->crew)) {
		uet_alert("a forked child must open its own domain");
		return -FI_EOPBADSTATE;
	}
	error = key_file ? read_key_file(key_file, &from_file) : 0;
	if (error)
		return error;
	uet_setup_lock();
	error = attach_with_keys(ep, place, from_file);
	uet_setup_unlock();
	uet_keys_free(from_file);
	if (!error)
		ep->wanted_place = *place;
	return error;
}

int uet_ep_attach(struct uet_ep *ep, const void *name, size_t len)
{
	struct uet_addr place = {0};
	int error = name ? uet_ep_parse_name(ep, name, len, &place) : 0;

	return error ? error : uet_ep_attach_at(ep, &place);
}

static size_t unfinished(const void *core)
{
	return uet_ses_ep_unfinished(core);
}

void uet_ep_detach(struct uet_ep *ep)
{
	struct uet_worker *worker = ep->worker;
	size_t left;

	/*
	 * A forked child must send nothing on its parent's FEP, so it leaves it
	 * as it is.
	 */
	if (!ep->fep || worker->forked)
		return;
	/* The peers that must answer may be this thread's other workers. */
	uet_crew_hand_over(worker->crew,
			   uet_crew_charges(worker->crew) & ~worker->bit);
	uet_worker_lock(worker);
	left = uet_worker_drain(worker, unfinished, ep->core,
				ep->domain->params.linger_ns);
	if (left)
		UET_WARN(
			EP_CTRL,
			"closing with %zu operations that no peer acknowledged "
			"within FI_UET_LINGER",
			left);
	uet_fep_put(close_core(ep));
	uet_keeper_notify(&worker->keeper);
	uet_worker_unlock(worker);
}

static int check_shm_can_change(const struct uet_ep *ep)
{
	if (ep->placed || !ep->fep) {
		uet_alert(
			"set FI_OPT_SHARED_MEMORY_PERMITTED before fi_getname "
			"and fi_enable");
		return -FI_EOPBADSTATE;
	}
	if (ep->fep->keyring && uet_keyring_is_exclusive(ep->fep->keyring)) {
		UET_WARN(EP_CTRL,
			 "with keys of a fixed identity, only FI_UET_SHM=0 can "
			 "turn shared memory off");
		return -FI_EOPNOTSUPP;
	}
	return 0;
}

int uet_ep_permit_shm(struct uet_ep *ep, bool permitted)
{
	const struct uet_fep_params *domains = &ep->domain->params.fep;
	const struct uet_addr place = ep->wanted_place;
	int error;

	if (!domains->shm || domains->strict || ep->forbids_shm != permitted)
		return 0;
	error = check_shm_can_change(ep);
	if (error)
		return error;
	uet_ep_detach(ep);
	ep->forbids_shm = !permitted;
	error = uet_ep_attach_at(ep, &place);
	if (error) {
		ep->forbids_shm = permitted;
		uet_ep_attach_at(ep, &place);
	}
	return error;
}
