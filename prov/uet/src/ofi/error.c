/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The table that gives each cause of failure its error code and its advice. */
#include "ofi/error.h"

#include <stdio.h>

#include <rdma/fi_errno.h>

#include "wire/ses_hdr.h"

#define NACK_CODE_MAX 0xff

struct explanation {
	int cause;
	int error;
	const char *advice;
};

#define FATE_UNKNOWN "; an operation under way may have taken effect"

static const char no_endpoint[] =
	"no such endpoint there: it has closed, or the address is from an "
	"earlier run" FATE_UNKNOWN;
static const char no_operation[] =
	"it does not support the operation; check its FI_UET_PROFILE and "
	"endpoint type";

static const struct explanation explanations[] = {
	{UET_CAUSE_NONE, 0, "the provider has no further detail"},
	{UET_CAUSE_PEER_SILENT, FI_ETIMEDOUT,
	 "no answer within FI_UET_PEER_TIMEOUT; check that it runs, that "
	 "firewalls pass UDP 4793-5304 and the ports of services, and that the "
	 "key files "
	 "agree" FATE_UNKNOWN},
	{UET_CAUSE_PATH_DROPS, FI_ETIMEDOUT,
	 "it answers, but some packets never arrive; look for a filter on the "
	 "way, or in strict mode lower FI_UET_MTU" FATE_UNKNOWN},
	{UET_CAUSE_PORT_CLOSED, FI_ECONNREFUSED,
	 "nothing listens on that port; check that the process has started and "
	 "has not exited" FATE_UNKNOWN},
	{UET_CAUSE_PEER_ABORTED, FI_ECONNRESET,
	 "it closed or restarted in mid-operation" FATE_UNKNOWN},
	{UET_CAUSE_NACK + UET_NACK_INV_DPDCID, FI_ECONNRESET,
	 "it has restarted, or has given up on us; see its log" FATE_UNKNOWN},
	{UET_CAUSE_NACK + UET_NACK_CLOSING, FI_EIO,
	 "it is closing, or has given up on us" FATE_UNKNOWN},
	{UET_CAUSE_UNRECEIVED, FI_ECONNRESET,
	 "its endpoint closed before a receive took the message"},
	{UET_CAUSE_SHM_DAMAGED, FI_EIO,
	 "the memory shared with it has been overwritten; look for a stray "
	 "write in either process" FATE_UNKNOWN},
	{UET_CAUSE_TRUNCATED, FI_ETRUNC,
	 "the message is longer than the receive buffer"},
	{UET_CAUSE_CANCELLED, FI_ECANCELED, "the operation was cancelled"},
	{UET_CAUSE_CANCELLED_LATE, FI_ECANCELED,
	 "the operation was cancelled under way, and may have taken effect"},
	{UET_CAUSE_WITHDRAWN, FI_ECONNRESET,
	 "it cancelled the message, closed, or could not read the data"},
	{UET_CAUSE_NO_MEMORY, FI_ENOMEM, "memory ran out"},
	{UET_CAUSE_DEVICE_COPY, FI_EIO,
	 "a copy of device memory failed; check the buffer and its descriptor"},
	{UET_CAUSE_PROTOCOL, FI_EIO,
	 "its answer made no sense; for another implementation set "
	 "FI_UET_STRICT=1"},
	{UET_RC_BAD_MKEY, FI_ENOKEY,
	 "no region has that key; check the key, and that the region is still "
	 "open and enabled"},
	{UET_RC_BAD_ADDR, FI_EACCES,
	 "the range is outside the region; without FI_MR_VIRT_ADDR an address "
	 "is an offset"},
	{UET_RC_PERM_VIOLATION, FI_EACCES,
	 "the region was not registered for that access"},
	{UET_RC_OP_VIOLATION, FI_EACCES,
	 "the region does not allow that operation; check FI_UET_KEY_HINTS"},
	{UET_RC_BAD_JOB_ID, FI_EACCES,
	 "it does not admit our JobID; check auth_key and FI_UET_JOB_ID"},
	{UET_RC_BAD_PID, FI_EHOSTUNREACH, no_endpoint},
	{UET_RC_BAD_INDEX, FI_EHOSTUNREACH, no_endpoint},
	{UET_RC_UNSUPPORTED_OP, FI_EOPNOTSUPP, no_operation},
	{UET_RC_AMO_UNSUPPORTED_OP, FI_EOPNOTSUPP, no_operation},
	{UET_RC_AMO_UNSUPPORTED_DT, FI_EOPNOTSUPP, no_operation},
	{UET_RC_UNSUPPORTED_SIZE, FI_EMSGSIZE, "it takes no message that long"},
	{UET_RC_TOO_LONG, FI_EMSGSIZE, "it takes no message that long"},
	{UET_RC_AMO_UNSUPPORTED_SIZE, FI_EMSGSIZE,
	 "it takes no atomic of that many elements"},
	{UET_RC_AMO_UNALIGNED, FI_EINVAL, "the atomic's target is not aligned"},
	{UET_RC_NO_MATCH, FI_ENORX, "it had no receive for the message"},
	{UET_RC_CANCELLED, FI_ECANCELED, "it cancelled the operation"},
};

static const struct explanation *explain(int cause)
{
	static const struct explanation other = {
		.error = FI_EIO,
		.advice = "it refused the operation; see its log" FATE_UNKNOWN};

	for (size_t i = 0; i < UET_COUNT_OF(explanations); i++) {
		if (explanations[i].cause == cause)
			return &explanations[i];
	}
	return &other;
}

int uet_cause_errno(int cause)
{
	return explain(cause)->error;
}

const char *uet_cause_advice(int cause)
{
	return explain(cause)->advice;
}

/* The protocol's own name for it, or NULL. */
static const char *code_name(int cause)
{
	if (cause > UET_CAUSE_NONE && cause <= UET_CAUSE_SES_MAX)
		return uet_return_code_name(cause);
	if (cause >= UET_CAUSE_NACK && cause <= UET_CAUSE_NACK + NACK_CODE_MAX)
		return uet_nack_code_name(cause - UET_CAUSE_NACK);
	return NULL;
}

const char *uet_cause_text(int cause, const struct uet_net_addr *peer,
			   char *text, size_t size)
{
	char where[UET_NET_ADDR_TEXT_LEN + 8] = "", code[48] = "";
	char addr[UET_NET_ADDR_TEXT_LEN];

	if (peer)
		snprintf(where, sizeof(where),
			 "peer %s: ", uet_net_addr_text(peer, addr));
	if (code_name(cause))
		snprintf(code, sizeof(code), " (%s)", code_name(cause));
	snprintf(text, size, "%s%s%s", where, uet_cause_advice(cause), code);
	return text;
}
