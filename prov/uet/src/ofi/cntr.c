/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_cntr calls: reading, changing and waiting for a counter. */
#include "ofi/cntr.h"

#include <stdlib.h>

#include "ofi/unsupported.h"

static struct uet_cntr *cntr_of(const void *fid)
{
	return uet_container_of(fid, struct uet_cntr, fid);
}

static uint64_t poll_and_read(struct uet_cntr *cntr, const uint64_t *field)
{
	uint64_t value;

	uet_guard_lock(&cntr->guard);
	uet_guard_poll(&cntr->guard);
	value = *field;
	if (field == &cntr->errors)
		cntr->errors_seen = value;
	cntr->changed = false;
	uet_guard_unlock(&cntr->guard);
	return value;
}

static uint64_t cntr_read(struct fid_cntr *fid)
{
	return poll_and_read(cntr_of(fid), &cntr_of(fid)->value);
}

static uint64_t cntr_readerr(struct fid_cntr *fid)
{
	return poll_and_read(cntr_of(fid), &cntr_of(fid)->errors);
}

static int update(struct uet_cntr *cntr, uint64_t *field, uint64_t value,
		  bool add)
{
	uet_guard_lock(&cntr->guard);
	*field = add ? *field + value : value;
	if (field == &cntr->errors)
		cntr->errors_seen = add ? cntr->errors_seen + value : value;
	cntr->changed = true;
	uet_wait_wake(&cntr->wait);
	uet_guard_unlock(&cntr->guard);
	return 0;
}

static int cntr_add(struct fid_cntr *fid, uint64_t value)
{
	return update(cntr_of(fid), &cntr_of(fid)->value, value, true);
}

static int cntr_set(struct fid_cntr *fid, uint64_t value)
{
	return update(cntr_of(fid), &cntr_of(fid)->value, value, false);
}

static int cntr_adderr(struct fid_cntr *fid, uint64_t value)
{
	return update(cntr_of(fid), &cntr_of(fid)->errors, value, true);
}

static int cntr_seterr(struct fid_cntr *fid, uint64_t value)
{
	return update(cntr_of(fid), &cntr_of(fid)->errors, value, false);
}

struct cntr_goal {
	const struct uet_cntr *cntr;
	uint64_t threshold;
	uint64_t errors;
};

static bool goal_decided(const void *arg)
{
	const struct cntr_goal *goal = arg;

	return goal->cntr->value >= goal->threshold ||
	       goal->cntr->errors != goal->errors;
}

static int cntr_wait(struct fid_cntr *fid, uint64_t threshold, int timeout)
{
	struct uet_cntr *cntr = cntr_of(fid);
	struct cntr_goal goal = {cntr, threshold, 0};
	int result;

	uet_guard_lock(&cntr->guard);
	/* Errors that the application has yet to read end the wait too. */
	goal.errors = cntr->errors_seen;
	result = uet_wait_until(&cntr->wait, goal_decided, &goal, timeout);
	if (!result && cntr->value < threshold) {
		result = -FI_EAVAIL;
		cntr->errors_seen = cntr->errors;
	}
	uet_guard_unlock(&cntr->guard);
	return result;
}

int uet_cntr_trywait(struct fid *fid)
{
	struct uet_cntr *cntr = cntr_of(fid);
	bool changed;
	int result;

	uet_guard_lock(&cntr->guard);
	changed = cntr->changed;
	cntr->changed = false;
	result = changed ? -FI_EAGAIN : uet_wait_arm(&cntr->wait);
	uet_guard_unlock(&cntr->guard);
	return result;
}

static int cntr_control(struct fid *fid, int command, void *arg)
{
	uint64_t *flags = arg;

	if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return uet_wait_control(&cntr_of(fid)->wait, command, arg);
	if (!flags)
		return -FI_EINVAL;
	/* libfabric defines no flag for a counter. */
	if (command == FI_GETOPSFLAG)
		*flags = 0;
	return *flags ? -FI_EBADFLAGS : 0;
}

static int cntr_close(struct fid *fid)
{
	struct uet_cntr *cntr = cntr_of(fid);

	if (cntr->users)
		return -FI_EBUSY;
	uet_wait_fini(&cntr->wait);
	uet_guard_fini(&cntr->guard);
	cntr->domain->users--;
	free(cntr);
	return 0;
}

static struct fi_ops cntr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = cntr_close,
	.bind = uet_no_bind,
	.control = cntr_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static struct fi_ops_cntr cntr_ops = {
	.size = sizeof(struct fi_ops_cntr),
	.read = cntr_read,
	.readerr = cntr_readerr,
	.add = cntr_add,
	.set = cntr_set,
	.wait = cntr_wait,
	.adderr = cntr_adderr,
	.seterr = cntr_seterr,
};

struct uet_cntr *uet_cntr_from(struct fid *fid, const struct uet_domain *domain)
{
	return fid->ops == &cntr_fid_ops && cntr_of(fid)->domain == domain
		       ? cntr_of(fid)
		       : NULL;
}

int uet_cntr_open(struct fid_domain *fid_domain, struct fi_cntr_attr *attr,
		  struct fid_cntr **fid, void *context)
{
	struct uet_domain *domain = uet_domain_of(fid_domain);
	struct uet_cntr *cntr;
	bool bytes;
	int error;

	if (!attr)
		return -FI_EINVAL;
	if (attr->flags)
		return -FI_EBADFLAGS;
	bytes = (int) attr->events == UET_FI_CNTR_EVENTS_BYTES &&
		uet_library_has(2, 0);
	if (attr->events != FI_CNTR_EVENTS_COMP && !bytes)
		return -FI_ENOSYS;
	cntr = calloc(1, sizeof(*cntr));
	if (!cntr)
		return -FI_ENOMEM;
	error = uet_wait_init(&cntr->wait, attr->wait_obj, &cntr->guard);
	if (error) {
		free(cntr);
		return error;
	}
	cntr->fid = (struct fid_cntr){{FI_CLASS_CNTR, context, &cntr_fid_ops},
				      &cntr_ops};
	cntr->counts_bytes = bytes;
	uet_guard_init(&cntr->guard, domain);
	cntr->domain = domain;
	domain->users++;
	*fid = &cntr->fid;
	return 0;
}
