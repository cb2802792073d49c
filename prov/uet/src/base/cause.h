/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Why an operation failed. Applications see these values as `prov_errno`, so
 * they must not change.
 */
#ifndef UET_BASE_CAUSE_H
#define UET_BASE_CAUSE_H

enum uet_cause {
	UET_CAUSE_NONE = 0,
	/* 2 to 63: the SES return code that the target sent. */
	UET_CAUSE_SES_MAX = 63,
	/* Plus the code of the fatal NACK. */
	UET_CAUSE_NACK = 0x100,
	UET_CAUSE_PEER_SILENT = 0x200,
	/* The peer answers, yet some packet never gets there: the MTU. */
	UET_CAUSE_PATH_DROPS,
	UET_CAUSE_PORT_CLOSED,
	UET_CAUSE_PEER_ABORTED, /* it closed its end in mid-operation */
	UET_CAUSE_TRUNCATED,
	UET_CAUSE_CANCELLED,
	UET_CAUSE_NO_MEMORY,
	UET_CAUSE_DEVICE_COPY,
	UET_CAUSE_PROTOCOL, /* the peer's answer made no sense */
	/* The peer has lost the PDC, and provably saw none of the message. */
	UET_CAUSE_UNSEEN,
	/* Its target closed before a receive took the message. */
	UET_CAUSE_UNRECEIVED,
	UET_CAUSE_SHM_DAMAGED, /* the memory shared with the peer made no sense
				*/
	UET_CAUSE_CANCELLED_LATE, /* after some of its packets had left */
	UET_CAUSE_WITHDRAWN, /* its sender cancelled the message, or could not
				read it */
};

#endif
