/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Attaches an endpoint to a FEP, at an address that the application names or at
 * a free one, and detaches it. Within its FEP an endpoint is known by two
 * numbers, its PIDonFEP and its resource index.
 */
#include "net/setup.h"
#include "ofi/ep.h"
#include "ofi/name.h"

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

/* Takes over the caller's use of `fep`, also if it fails. */
static int open_on_fep(struct uet_ep *ep, struct uet_fep *fep,
		       const struct uet_addr *place,
		       struct uet_fep_request *request)
{
	int error;

	ep->config.pid_on_fep = request->slot == UET_SLOT_ANY
					? unused_pid(fep, place->pid_on_fep)
					: place->pid_on_fep;
	ep->config.resource_index = place->resource_index;
	ep->config.initiator = place->initiator;
	ep->config.naming = naming_of(place, request);
	error = uet_ses_ep_open(fep->ses, &ep->config, &ep->user, &ep->core);
	if (error) {
		char text[UET_NAME_TEXT_LEN];

		uet_fep_put(fep);
		if (error != -FI_EADDRINUSE)
			return uet_fail_step(&request->failure, error,
					     "open an endpoint");
		return uet_fail(&request->failure, error,
				"another endpoint of this process has the "
				"address %s; close it or choose another",
				uet_name_text(place, ep->domain->format, text));
	}
	ep->fep = fep;
	fep->pid_users[ep->config.pid_on_fep]++;
	return 0;
}

static int attach_to_fep(struct uet_ep *ep, const struct uet_addr *place,
			 struct uet_fep_request *request, uint32_t slot)
{
	struct uet_fep *fep;
	int error;

	request->slot = slot;
	error = uet_fep_get(ep->worker, request, &fep);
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

		error = attach_to_fep(ep, &place, request, UET_SLOT_ANY);
		/*
		 * No FEP opened, so all slots are taken and no other address
		 * would help.
		 */
		if (uet_list_empty(&ep->worker->feps))
			break;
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
	int error;

	request->slot = UET_SLOT_CLIENT;
	error = uet_fep_get(ep->worker, request, &fep);
	if (error)
		return error;
	uet_name_from_service(&place, ep->worker->iface.ip,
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

		uet_name_from_service(&place, ep->worker->iface.ip, service,
				      request->params);
		error = attach_to_fep(ep, &place, request, place.fep.slot);
		/* No FEP opened, so another process has the port. */
		if (uet_list_empty(&ep->worker->feps))
			break;
	}
	return error;
}

int uet_ep_parse_name(const struct uet_ep *ep, const void *name, size_t len,
		      struct uet_addr *place)
{
	const struct uet_iface *iface = &ep->worker->iface;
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

static int attach_with_keys(struct uet_ep *ep, const struct uet_addr *place,
			    const struct uet_keys *from_file)
{
	static const struct uet_further none;
	const struct uet_domain *domain = ep->domain;
	bool one_nic = ep->named && !uet_ip_is_any(place->fep.ip);
	struct uet_fep_request request = {
		.params = &domain->params,
		.further = one_nic ? &none : &domain->further,
		.keys = domain->keys ? domain->keys : from_file,
	};
	int error;

	if (!uet_name_is_automatic(place))
		error = attach_to_fep(ep, place, &request, place->fep.slot);
	else if (domain->format == FI_FORMAT_UNSPEC)
		error = attach_at_random(ep, &request);
	else if (domain->params.fep.strict)
		error = attach_at_free_service(ep, &request);
	else
		error = attach_at_free_port(ep, &request);
	if (error)
		uet_alert("%s", request.failure.text);
	return error;
}

int uet_ep_attach_at(struct uet_ep *ep, const struct uet_addr *place)
{
	const char *key_file = ep->domain->keys ? NULL : ep->domain->key_file;
	struct uet_keys *from_file = NULL;
	int error = 0;

	UET_ASSERT(uet_worker_is_locked(ep->worker));
	if (ep->worker->forked) {
		uet_alert("a forked child must open its own domain");
		return -FI_EOPBADSTATE;
	}
	uet_worker_unlock_in_section(ep->worker);
	if (key_file)
		error = read_key_file(key_file, &from_file);
	if (error) {
		uet_worker_relock(ep->worker);
		return error;
	}
	uet_setup_lock();
	uet_worker_relock(ep->worker);
	error = attach_with_keys(ep, place, from_file);
	uet_setup_unlock();
	uet_keys_free(from_file);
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
	struct uet_fep *fep = ep->fep;
	size_t left;

	UET_ASSERT(uet_worker_is_locked(ep->worker));
	/*
	 * A forked child must send nothing on its parent's FEP, so it leaves it
	 * as it is.
	 */
	if (!fep || ep->worker->forked)
		return;
	left = uet_worker_drain(ep->worker, unfinished, ep->core,
				ep->domain->params.linger_ns);
	if (left)
		UET_WARN(
			EP_CTRL,
			"closing with %zu operations that no peer acknowledged "
			"within FI_UET_LINGER",
			left);
	uet_ses_ep_close(ep->core);
	fep->injects -= ep->injects;
	fep->pid_users[ep->config.pid_on_fep]--;
	ep->core = NULL;
	ep->fep = NULL;
	uet_fep_put(fep);
	uet_keeper_notify(&ep->worker->keeper);
}
