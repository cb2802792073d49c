/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/fep.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "ofi/provider.h"
#include "ofi/stats.h"

/* A peer whose last ACK was lost asks again well within this. */
#define FAREWELL_NS UET_SEC

static bool fits(const struct uet_fep *fep,
		 const struct uet_fep_request *request)
{
	if (!fep->users ||
	    (request->slot != UET_SLOT_ANY &&
	     request->slot != fep->net->addr.slot) ||
	    memcmp(&fep->params, &request->params->fep, sizeof(fep->params)) !=
		    0)
		return false;
	if (!fep->keyring || !request->keys)
		return !fep->keyring && !request->keys;
	return uet_keyring_matches(fep->keyring, request->keys);
}

static void fep_free(struct uet_fep *fep)
{
	if (fep->ses)
		uet_ses_close(fep->ses);
	uet_keyring_close(fep->keyring);
	if (fep->net) {
		epoll_ctl(fep->engine->net_fd, EPOLL_CTL_DEL, fep->net->wait_fd,
			  NULL);
		fep->net->ops->close(fep->net);
	}
	free(fep);
}

static int open_keyring(struct uet_fep *fep, const struct uet_keys *keys)
{
	char why[UET_KEYS_WHY_LEN];
	int error = uet_keyring_open(&fep->env, keys, &fep->keyring, why);

	if (error)
		uet_alert("%s", why);
	else
		uet_engines_stop_before_crypto();
	return error;
}

static int open_backend(struct uet_fep *fep, uint32_t slot)
{
	struct epoll_event event = {.events = EPOLLIN};
	const struct uet_env usual = fep->env;
	struct uet_net_config config;
	int error;

	uet_params_net_config(&fep->params, &fep->engine->iface, &config);
	config.fixed_slot = slot != UET_SLOT_ANY;
	config.slot = config.fixed_slot ? slot : 0;
	fep->env.log = uet_system_alert_log;
	error = uet_net_open(&fep->env, &config, &fep->net);
	fep->env.log = usual.log;
	if (!error && epoll_ctl(fep->engine->net_fd, EPOLL_CTL_ADD,
				fep->net->wait_fd, &event))
		error = -errno;
	return error;
}

static int open_core(struct uet_fep *fep)
{
	struct uet_tss *tss =
		fep->keyring ? uet_keyring_tss(fep->keyring) : NULL;
	struct uet_ses_config config;
	int error;

	uet_params_ses_config(&fep->params, &config);
	config.pds.cms.host_jitter_ns =
		UET_MAX(config.pds.cms.host_jitter_ns, fep->net->jitter_ns);
	error = uet_ses_open(&config, &fep->env, fep->net, tss, &fep->ses);
	if (error == -EMSGSIZE)
		uet_alert("the packets of %s are too small for UET: raise its "
			  "MTU, or FI_UET_MTU",
			  fep->engine->iface.name);
	return error;
}

static int fep_open(struct uet_engine *engine,
		    const struct uet_fep_request *request,
		    struct uet_fep **opened)
{
	char text[UET_NET_ADDR_TEXT_LEN];
	struct uet_fep *fep;
	int error;

	if (!uet_system_has_random()) {
		uet_alert("getrandom() fails: allow it in the sandbox");
		return -FI_ENOSYS;
	}
	fep = calloc(1, sizeof(*fep));
	if (!fep)
		return -FI_ENOMEM;
	uet_system_env_init(&fep->env);
	fep->engine = engine;
	fep->params = request->params->fep;
	fep->linger_ns = request->params->linger_ns;
	fep->users = 1;

	/* The keeper is first: spray sockets take what descriptors are left. */
	error = uet_keeper_start(engine);
	if (!error && request->keys)
		error = open_keyring(fep, request->keys);
	if (!error)
		error = open_backend(fep, request->slot);
	if (!error)
		error = open_core(fep);
	if (error) {
		fep_free(fep);
		return error;
	}
	uet_list_append(&engine->feps, &fep->link);
	engine->naps = request->params->nap;
	uet_keeper_notify(&engine->keeper);
	UET_INFO(EP_CTRL, "FEP on %s at %s%s", engine->iface.name,
		 uet_net_addr_text(&fep->net->addr, text),
		 fep->keyring ? ", with TSS" : "");
	*opened = fep;
	return 0;
}

int uet_fep_get(struct uet_engine *engine,
		const struct uet_fep_request *request, struct uet_fep **fep)
{
	uet_list_for_each(at, &engine->feps) {
		if (fits(uet_fep_of(at), request)) {
			*fep = uet_fep_of(at);
			(*fep)->users++;
			return 0;
		}
	}
	return fep_open(engine, request, fep);
}

static size_t still_talking(const void *arg)
{
	const struct uet_fep *fep = arg;

	return !uet_ses_quiet(fep->ses);
}

void uet_fep_put(struct uet_fep *fep)
{
	if (--fep->users)
		return;
	uet_ses_shutdown(fep->ses);
	uet_engine_drain(fep->engine, still_talking, fep,
			 UET_MIN(fep->linger_ns, FAREWELL_NS));
	uet_ses_flush(fep->ses);
	uet_list_remove(&fep->link);
	uet_fep_report(fep);
	fep_free(fep);
}

void uet_fep_report(const struct uet_fep *fep)
{
	uint32_t slot = fep->net->addr.slot;

	if (fep->params.stats)
		uet_stats_print(&fep->env.stats,
				slot & UET_NET_SLOT_IS_QP
					? slot & ~UET_NET_SLOT_IS_QP
					: UET_UDP_PORT + slot);
}
