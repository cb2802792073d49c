/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The packet delivery sublayer, as SES sees it. SES queues messages on PDCs;
 * PDS cuts them up, and asks for each packet's header and data whenever it
 * sends or resends it. Callbacks may queue and release messages. A PDC is
 * freed only inside uet_pds_progress() and the calls that say so.
 */
#ifndef UET_PDS_PDS_H
#define UET_PDS_PDS_H

#include "base/cause.h"
#include "base/env.h"
#include "base/list.h"
#include "base/timer.h"
#include "net/net.h"
#include "pds/config.h"
#include "wire/ses_hdr.h"

/* Reads of one PDC that may await their data. */
#define UET_PDC_MAX_READS 256

struct uet_pds;
struct uet_pdc;
struct uet_peer;
struct uet_shm;
struct uet_tss;

enum uet_pds_mode {
	UET_MODE_RUD,  /* reliable, unordered */
	UET_MODE_ROD,  /* reliable, ordered */
	UET_MODE_RUDI, /* reliable, unordered, and possibly more than once */
	UET_MODE_UUD,  /* unreliable datagrams */
};

/*
 * Which PDCs may exceed max_pdcs. A send that waits for its receive holds a
 * PDC, and so does a ready-to-restart (RTR). If such PDCs could use up the
 * limit, the requests that end their wait would never get one.
 */
enum uet_pds_reserve {
	UET_RESERVE_NONE,
	UET_RESERVE_RTR,
	UET_RESERVE_DATA, /* reads and restarts, which wait for nothing */
};

/* Messages with the same peer and key share a PDC, and so their order. */
struct uet_pds_lane {
	uint64_t key;
	enum uet_pds_mode mode;
	uint8_t reserve; /* enum uet_pds_reserve */
	uint8_t dscp;
	/*
	 * Another process may succeed the peer at its address, and would run a
	 * resent SYN again. So the PDC opens with a NOOP, and messages wait for
	 * its answer.
	 */
	bool opens_with_noop;
	/* Its address is meant to outlast a process, so a restart is awaited.
	 */
	bool to_service;
	bool plain;    /* one of its ends lacks our extensions */
	bool one_path; /* ROD to a peer that drops what is out of order */
};

/* The part of a message that one packet stands for. */
struct uet_pds_slice {
	uint64_t offset;
	uint32_t len;
	bool last;
};

/* What SES puts in one packet. */
struct uet_pds_content {
	uint8_t next_hdr;
	uint8_t *header; /* given, with room for any SES header */
	size_t header_len;
	struct uet_net_piece data;
	bool data_stays; /* unchanged until this call into PDS returns */
};

struct uet_pds_msg;

struct uet_pds_msg_ops {
	void (*build)(struct uet_pds_msg *msg,
		      const struct uet_pds_slice *slice,
		      struct uet_pds_content *content);
	/* A response other than the default one. May be NULL. */
	void (*response)(struct uet_pds_msg *msg,
			 const struct uet_pds_slice *slice,
			 const struct uet_ses_rsp *rsp,
			 const struct uet_net_piece *data);
	/*
	 * How many bytes from `offset` lie together in host memory, and stay
	 * there until they are answered. A slice may then be that long. May be
	 * NULL.
	 */
	uint64_t (*lend)(struct uet_pds_msg *msg, uint64_t offset);
	/* For a staged message: whether these bytes can be had without a wait.
	 */
	bool (*is_ready)(struct uet_pds_msg *msg, uint64_t offset, size_t len);
	/* Once: every packet answered and no hold left, or the PDC failed. */
	void (*done)(struct uet_pds_msg *msg, enum uet_cause cause);
};

/* A message on its way. SES embeds this in each operation. */
struct uet_pds_msg {
	/* Set by SES. */
	const struct uet_pds_msg_ops *ops;
	uint64_t length;  /* bytes that its packets stand for */
	uint16_t stride;  /* bytes that a full packet stands for */
	bool header_only; /* its packets ask for bytes, and carry none */
	bool is_read;	  /* data comes back under its id */
	bool after_reads; /* it starts once the PDC's reads have their data */
	bool unhurried;	  /* it need not ask for an ACK */
	/* While the peer has a long backlog, it may wait for more like it. */
	bool gathers;
	bool staged; /* its data comes from a device, so is_ready is asked */
	/* Each packet is built once, and resent from a copy. */
	bool built_once;
	/* Stays, with its peer watched, until uet_pds_msg_release(). */
	bool held;
	/* The next packet, empty, is the last. */
	bool cut_short;

	/* PDS's own. SES may read `id` and `pdc`, which is NULL when done. */
	bool all_sent;		/* its last packet has been made */
	bool never_lent;	/* its target wants its data in packets */
	bool lent_to_nic;	/* see loan.c */
	uint16_t id;		/* message_id, from its first packet on */
	uint32_t unanswered;	/* its packets that await their answer */
	uint64_t next_offset;	/* of the first byte that is in no packet yet */
	uint64_t first_sent_ns; /* UET_NEVER until its first packet leaves */
	struct uet_pdc *pdc;
	struct uet_list link;	   /* in its PDC's `queue` or `sent` */
	struct uet_list read_link; /* in its PDC's `reads` */
};

/* A packet as SES gets it. It lasts for the callback. */
struct uet_pds_arrival {
	enum uet_pds_mode mode;
	struct uet_pdc *pdc; /* NULL for RUDI and UUD */
	const struct uet_net_addr *from;
	uint32_t psn;
	bool in_order; /* every earlier packet of the PDC has been taken */
	bool delayed;  /* it was resent, or has waited for one that was */
	uint8_t next_hdr;
	union {
		struct uet_ses_req req;
		struct uet_ses_rsp rsp; /* read data */
	};
	struct uet_net_piece data;
};

/* SES's answer to a request. */
struct uet_pds_reply {
	uint8_t next_hdr;
	bool guaranteed; /* it must reach the sender, so it has its own ACK */
	struct uet_ses_rsp rsp;
	/*
	 * Of a read, max_ack_data bytes at most, except on RUDI. Of a fetch,
	 * UET_ACK_DATA_FETCHED.
	 */
	struct uet_net_piece data;
};

/* SES embeds this. */
struct uet_pds_upper {
	/* 0 and a reply; or, having changed nothing, a NACK code. */
	uint8_t (*request)(struct uet_pds_upper *upper,
			   const struct uet_pds_arrival *arrival,
			   struct uet_pds_reply *reply);
	void (*read_data)(struct uet_pds_upper *upper,
			  const struct uet_pds_arrival *arrival);
	/*
	 * Where this packet's data would go, if that is one piece of host
	 * memory; or NULL. Only the data's length is set, and nothing changes.
	 * PDS may then fill that memory itself, and give it as the packet's
	 * data.
	 */
	uint8_t *(*find_place)(struct uet_pds_upper *upper,
			       const struct uet_pds_arrival *arrival);
	/* Whether this request, which came as a SYN, may open a PDC. */
	bool (*accepts_syn)(struct uet_pds_upper *upper,
			    const struct uet_net_addr *from,
			    const struct uet_ses_req *req);
	/* Whether this stands for one of our endpoints: see uet_peer_introduce.
	 */
	bool (*knows_token)(struct uet_pds_upper *upper, uint64_t token);
	/* For a target PDC that was held: nothing more will come on it. */
	void (*pdc_ended)(struct uet_pds_upper *upper, struct uet_pdc *pdc,
			  enum uet_cause cause);
	/* Of SES's own zeroed state in each peer and each PDC. */
	size_t peer_state_size;
	size_t pdc_state_size;
};

int uet_pds_open(const struct uet_pds_config *config, struct uet_env *env,
		 struct uet_net *net, struct uet_tss *tss,
		 struct uet_pds_upper *upper, struct uet_pds **pds);
/* As uet_ses_add_rail(), uet_ses_add_shm() and uet_ses_arm(). */
int uet_pds_add_rail(struct uet_pds *pds, struct uet_net *net, bool listed);
int uet_pds_add_shm(struct uet_pds *pds, struct uet_shm *shm);
/* Whether it shares memory with any peer now. */
bool uet_pds_shares_memory(const struct uet_pds *pds);
bool uet_pds_arm(struct uet_pds *pds);
bool uet_pds_arm_shm(struct uet_pds *pds);
uint32_t uet_pds_shm_throng(const struct uet_pds *pds);
/* The address of a rail, of which the home is 0; NULL if there is no such. */
const struct uet_net_addr *uet_pds_rail_addr(const struct uet_pds *pds,
					     size_t rail);
void uet_pds_shutdown(struct uet_pds *pds);
bool uet_pds_quiet(const struct uet_pds *pds);
/* Ends every PDC, with callbacks and without a packet. */
void uet_pds_close(struct uet_pds *pds);

bool uet_pds_progress(struct uet_pds *pds);
bool uet_pds_skim(struct uet_pds *pds, bool *came);
void uet_pds_flush(struct uet_pds *pds);
uint64_t uet_pds_deadline(const struct uet_pds *pds);
struct uet_timers *uet_pds_timers(struct uet_pds *pds);
/* The most data that a packet with a standard header can carry. */
uint32_t uet_pds_payload_mtu(const struct uet_pds *pds);
enum uet_protection uet_pds_protection(const struct uet_pds *pds);
/* Bytes of full packets that can arrive at once without a drop. */
uint32_t uet_pds_rx_capacity(const struct uet_pds *pds);
bool uet_pds_takes_knocks(const struct uet_pds *pds);
/* What SES refused on ROD may be taken now. */
void uet_pds_resume(struct uet_pds *pds);

/* The lane's PDC, if it has one. */
struct uet_pdc *uet_pds_find_lane(struct uet_pds *pds,
				  const struct uet_net_addr *peer,
				  uint64_t key);
/* Opens one. -EAGAIN: too many, until idle ones have closed. -ENOMEM. */
int uet_pds_open_lane(struct uet_pds *pds, const struct uet_net_addr *peer,
		      const struct uet_pds_lane *lane, struct uet_pdc **pdc);
/* Closes the PDCs of these lanes; busy ones at once, failing their messages. */
void uet_pds_close_lanes(struct uet_pds *pds, uint64_t key, uint64_t key_mask);

/* Sent by the next flush. On a target PDC, this is read data. */
void uet_pdc_queue(struct uet_pdc *pdc, struct uet_pds_msg *msg);
/*
 * Express: a message of one packet leaves first, and is recorded after that.
 * Only shared memory is so quick that the order matters. If the first call
 * gives room for the packet's `len` bytes, the other two must follow. The last
 * is in place of uet_pdc_queue(), and `msg` builds the packet if it has to go
 * again.
 */
uint8_t *uet_pdc_begin_express(struct uet_pdc *pdc, size_t len,
			       uint32_t max_depth);
void uet_pdc_send_express(struct uet_pdc *pdc, uint8_t next_hdr, size_t len);
void uet_pdc_record_express(struct uet_pdc *pdc, struct uet_pds_msg *msg);
/* Ends the hold; `done` may follow before this returns. */
void uet_pds_msg_release(struct uet_pds_msg *msg);
/* Takes back a message of which no packet is out, with no `done`; or false. */
bool uet_pds_msg_withdraw(struct uet_pds_msg *msg);
/* Ends every loan of its data. Only `build` reaches that data afterwards. */
void uet_pds_msg_reclaim(struct uet_pds_msg *msg);
/* Memory that was lent to this peer as read data is about to go. */
void uet_pds_revoke_read_data(struct uet_pds *pds,
			      const struct uet_net_addr *addr);
/* Messages that have packets still to send or to be answered. */
uint32_t uet_pdc_depth(const struct uet_pdc *pdc);
struct uet_pds_msg *uet_pdc_find_read(struct uet_pdc *pdc, uint16_t id);
/* While a target PDC is held, its peer must show that it lives. */
void uet_pdc_hold(struct uet_pdc *pdc);
void uet_pdc_release(struct uet_pdc *pdc);
uint16_t uet_pdc_id(const struct uet_pdc *pdc);
/* No other PDC of this FEP ever has the same. */
uint64_t uet_pdc_serial(const struct uet_pdc *pdc);
/* Whether it is known to go without our extensions. */
bool uet_pdc_is_plain(const struct uet_pdc *pdc);
/* Ends that target PDC, if it exists, in the next pass. Its initiator fails. */
void uet_pds_reset_target(struct uet_pds *pds, const struct uet_net_addr *peer,
			  uint16_t id);
struct uet_peer *uet_pdc_peer(const struct uet_pdc *pdc);
void *uet_pdc_upper_state(struct uet_pdc *pdc);

/* False while the backend's queue is full. */
bool uet_pds_can_send_datagram(const struct uet_pds *pds);
/* Sent by the next flush, whatever the window. The data is copied. */
void uet_pds_send_datagram(struct uet_pds *pds, const struct uet_net_addr *peer,
			   uint8_t dscp, const struct uet_ses_req *req,
			   const struct uet_net_piece *data);

/* The rules of batch.c that SES takes part in. */

struct uet_post_facts {
	const struct uet_net_addr *peer;
	size_t data_bytes;
	bool more;	/* the application has said that another follows */
	bool streaming; /* it is long, and uet_peer_is_streaming() */
};

/* Ends a post: sends it now, unless it is better sent with the next ones. */
void uet_pds_end_post(struct uet_pds *pds, const struct uet_post_facts *post);
/* Several bursts for it are under way or queued, so a long post may wait. */
bool uet_peer_is_streaming(const struct uet_peer *peer);
/* The stride, up to `most`, that cuts a message into packets of one size. */
uint16_t uet_pds_even_stride(size_t len, uint16_t most);
/*
 * The value for msg->unhurried. `unwatched`: nobody waits for its completion.
 * `max_depth`: posts are refused beyond this uet_pdc_depth().
 */
bool uet_pdc_can_skip_ack_request(const struct uet_pdc *pdc,
				  const struct uet_pds_msg *msg, bool unwatched,
				  uint32_t max_depth);
/*
 * The application has been given `len` bytes, and is likely to send next. This
 * pass's output goes after that.
 */
void uet_pds_expect_reply(struct uet_pds *pds, uint64_t len);

/* What a user must be told about a peer, each with its likely cure. */
enum uet_alert {
	UET_ALERT_NEVER_ANSWERED,
	UET_ALERT_PORT_CLOSED,
	UET_ALERT_WENT_SILENT,
	UET_ALERT_PATH_DROPS,
	UET_ALERT_NO_ROOM,
	UET_ALERT_OTHER_RELEASE,
	UET_ALERT_PEER_HAS_NO_KEY,
	UET_ALERT_WE_HAVE_NO_KEY,
	UET_ALERT_OTHER_KEY,
	UET_ALERT_OTHER_CRC,
};

/* Logs one line, unless that was said of late or too much else was. */
void uet_pds_alert(struct uet_pds *pds, const struct uet_net_addr *peer,
		   enum uet_alert alert);
/* The same, at most once while the peer has state. */
void uet_peer_alert(struct uet_peer *peer, enum uet_alert alert);

/* A peer lives while it has a PDC or a reference. */
void uet_peer_ref(struct uet_peer *peer);
void uet_peer_unref(struct uet_peer *peer);
void uet_peer_set_limits(struct uet_peer *peer, uint32_t payload_mtu,
			 uint32_t rx_capacity);
/*
 * The peer has our extensions, so its paths can be probed. `fallback` is one of
 * its aliases, or NULL. `token` proves that we know one of its endpoints, or is
 * 0. With these, it can be reached even if its home never answers.
 */
void uet_peer_introduce(struct uet_peer *peer,
			const struct uet_net_addr *fallback, uint64_t token);
/* Our job has so many members, which may all send to it at once. */
void uet_peer_expect_senders(struct uet_peer *peer, size_t count);
/* Whether its address says that it takes knocks: see uet_net_ops.knock. */
void uet_peer_allow_knocks(struct uet_peer *peer, bool allowed);
/* It may have restarted: a PDC that it no longer knows will end. */
void uet_peer_check_pdcs(struct uet_peer *peer);
void *uet_peer_upper_state(struct uet_peer *peer);

#endif
