/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The fi_eq calls, on a list of events. */
#include "ofi/eq.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "ofi/unsupported.h"

struct event {
	struct uet_list link;
	uint32_t type;
	int error;
	size_t len;
	uint8_t bytes[];
};

static struct uet_eq *eq_of(const void *fid)
{
	return uet_container_of(fid, struct uet_eq, fid);
}

static struct event *first_event(const struct uet_eq *eq)
{
	return uet_list_first(&eq->events, struct event, link);
}

static void drop_event(struct event *event)
{
	uet_list_remove(&event->link);
	free(event);
}

static int push(struct uet_eq *eq, uint32_t type, const void *bytes, size_t len,
		int error)
{
	struct event *event =
		len > SSIZE_MAX ? NULL : malloc(sizeof(*event) + len);

	if (!event)
		return -FI_ENOMEM;
	event->type = type;
	event->error = error;
	event->len = len;
	if (len)
		memcpy(event->bytes, bytes, len);
	uet_guard_lock(&eq->guard);
	uet_list_append(&eq->events, &event->link);
	uet_wait_wake(&eq->wait);
	uet_guard_unlock(&eq->guard);
	return 0;
}

int uet_eq_report(struct uet_eq *eq, uint32_t event,
		  const struct fi_eq_entry *entry, int error)
{
	return push(eq, event, entry, sizeof(*entry), error);
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buf,
			size_t len, uint64_t flags)
{
	int error = push(eq_of(fid), type, buf, len, 0);

	return error ? error : (ssize_t) len;
}

static ssize_t pop(struct uet_eq *eq, uint32_t *type, void *buf, size_t len,
		   uint64_t flags)
{
	struct event *event = first_event(eq);

	if (!event)
		return -FI_EAGAIN;
	if (event->error)
		return -FI_EAVAIL;
	if (len < event->len)
		return -FI_ETOOSMALL;
	if (type)
		*type = event->type;
	uet_copy_out(buf, &len, event->bytes, event->len);
	if (!(flags & FI_PEEK))
		drop_event(event);
	return len;
}

static bool has_event(const void *eq)
{
	return first_event(eq);
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buf,
			size_t len, int timeout, uint64_t flags)
{
	struct uet_eq *eq = eq_of(fid);
	ssize_t result;

	uet_guard_lock(&eq->guard);
	uet_wait_until(&eq->wait, has_event, eq, timeout);
	result = pop(eq, type, buf, len, flags);
	uet_guard_unlock(&eq->guard);
	return result;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buf,
		       size_t len, uint64_t flags)
{
	return eq_sread(fid, type, buf, len, 0, flags);
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *buf,
			  uint64_t flags)
{
	struct uet_eq *eq = eq_of(fid);
	ssize_t result = -FI_EAGAIN;
	struct fi_eq_entry entry;
	struct event *event;

	uet_guard_lock(&eq->guard);
	event = first_event(eq);
	if (event && event->error) {
		memcpy(&entry, event->bytes, sizeof(entry));
		buf->fid = entry.fid;
		buf->context = entry.context;
		buf->data = entry.data;
		buf->err = event->error;
		buf->prov_errno = event->error;
		if (eq->fabric->fid.api_version < FI_VERSION(1, 5) ||
		    !buf->err_data_size)
			buf->err_data = NULL;
		else
			buf->err_data_size = 0;
		if (!(flags & FI_PEEK))
			drop_event(event);
		result = sizeof(*buf);
	}
	uet_guard_unlock(&eq->guard);
	return result;
}

static const char *eq_strerror(struct fid_eq *fid, int prov_errno,
			       const void *err_data, char *buf, size_t len)
{
	if (!buf || !len)
		return fi_strerror(prov_errno);
	snprintf(buf, len, "%s", fi_strerror(prov_errno));
	return buf;
}

int uet_eq_trywait(struct fid *fid)
{
	struct uet_eq *eq = eq_of(fid);
	int result;

	uet_guard_lock(&eq->guard);
	result = has_event(eq) ? -FI_EAGAIN : uet_wait_arm(&eq->wait);
	uet_guard_unlock(&eq->guard);
	return result;
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	return uet_wait_control(&eq_of(fid)->wait, command, arg);
}

static int eq_close(struct fid *fid)
{
	struct uet_eq *eq = eq_of(fid);

	if (eq->users)
		return -FI_EBUSY;
	uet_list_for_each_safe(at, &eq->events)
		free(uet_container_of(at, struct event, link));
	uet_wait_fini(&eq->wait);
	uet_guard_fini(&eq->guard);
	eq->fabric->users--;
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = eq_close,
	.bind = uet_no_bind,
	.control = eq_control,
	.ops_open = uet_no_ops_open,
	.tostr = uet_no_tostr,
	.ops_set = uet_no_ops_set,
};

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

int uet_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr,
		struct fid_eq **fid, void *context)
{
	struct uet_eq *eq;
	int error;

	if (!attr)
		return -FI_EINVAL;
	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return -FI_EBADFLAGS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	error = uet_wait_init(&eq->wait, attr->wait_obj, &eq->guard);
	if (error) {
		free(eq);
		return error;
	}
	eq->fid = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	eq->fabric = uet_container_of(fabric, struct uet_fabric, fid);
	eq->fabric->users++;
	uet_guard_init(&eq->guard, NULL);
	uet_list_init(&eq->events);
	*fid = &eq->fid;
	return 0;
}

int uet_eq_bind(struct uet_eq **bound, struct fid *fid)
{
	if (!fid || fid->ops != &eq_fid_ops || *bound)
		return -FI_EINVAL;
	*bound = eq_of(fid);
	(*bound)->users++;
	return 0;
}

void uet_eq_unbind(struct uet_eq *eq)
{
	if (eq)
		eq->users--;
}
