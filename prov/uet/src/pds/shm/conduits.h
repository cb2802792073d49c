/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A FEP's conduits, as the rest of PDS sees them. conduit.h introduces them.
 * Private to PDS. The lock of the FEP's owner guards all of it.
 */
#ifndef UET_PDS_SHM_CONDUITS_H
#define UET_PDS_SHM_CONDUITS_H

#include "base/hash.h"
#include "base/pool.h"
#include "net/shm.h"
#include "pds/pds.h"

struct uet_channel;

struct uet_conduits {
	struct uet_shm *shm; /* NULL if the FEP keeps to the network */
	struct uet_list all;
	/* Those that peers opened, and those of ours that are watched. */
	struct uet_list polled;
	struct uet_list ready; /* have something to write, and room for it */
	struct uet_list
		watched; /* lately written to, or awaited: see watch.c */
	struct uet_list
		departed; /* peers whose conduit has ended, oldest first */
	struct uet_timer timer;	  /* for those last two lists */
	struct uet_hash channels; /* by conduit and id */
	struct uet_pool sent;	  /* of struct uet_shm_sent */
	bool more;		  /* the last pass has left work behind */

	uint32_t sent_since_poll; /* express packets */
	uint32_t skims_left; /* until the next whole pass; see uet_ses_skim() */
	uint64_t skimmed_from_ns; /* the time of the pass that could allow them
				   */
	uint64_t events_ns; /* when the backend was last polled; 0: poll next */
	uint64_t busy_ns;   /* when a conduit last brought something; or 0 */
	uint32_t throng;    /* for uet_ses_shm_throng() */
	uint64_t throng_ns; /* when it was counted */
	uint64_t datagram_ns; /* when a datagram last tried to connect */

	struct uet_list redials; /* peers to connect to again, in turn */
	struct uet_timer redial_timer;
	uint64_t redial_pause_ns;
};

/* A peer's part. */
struct uet_peer_conduits {
	struct uet_conduit *outbound; /* the one that we opened; or NULL */
	uint32_t count;		      /* that one, and those that it opened */
	uint64_t barred_until_ns;     /* we open none before this */
	uint64_t departed_ns;	      /* when it last hung up; or 0 */
	uint64_t remembered_ns;	      /* when it joined the list below */
	/* In conduits->departed, which holds a reference. */
	struct uet_list departed_link;
	struct uet_list redial_link; /* in conduits->redials; likewise */
};

/* conduit.c */

void uet_conduits_init(struct uet_pds *pds);
/* After the last PDC has ended. */
void uet_conduits_fini(struct uet_pds *pds);
/* Our conduit to that peer, opened now if need be; NULL if none can be had. */
struct uet_conduit *uet_conduit_to(struct uet_peer *peer);
/* Its process was on this host and has hung up, and nothing came since. */
bool uet_peer_has_departed(const struct uet_peer *peer);

/* poll.c */

/* One bounded pass. True if a packet or an answer came. */
bool uet_conduits_poll(struct uet_pds *pds);
/* At the start of a pass. The rails need no reading for `rest_ns`. */
void uet_conduits_allow_skims(struct uet_pds *pds, uint64_t rest_ns);
/* Has the peers wake us. False if a pass must come first. */
bool uet_conduits_arm(struct uet_pds *pds);

/* send.c */

/* Writes what the ready conduits have. It completes nothing. */
void uet_conduits_transmit(struct uet_pds *pds);
/* Ends the loans of this message. */
void uet_channel_revoke(struct uet_channel *channel,
			const struct uet_pds_msg *msg);
/* Their part of uet_pds_revoke_read_data(). */
void uet_conduits_revoke_read_data(struct uet_pds *pds,
				   const struct uet_net_addr *peer);
/* As uet_pds_send_datagram(). False if it must take the network. */
bool uet_conduits_send_datagram(struct uet_pds *pds,
				const struct uet_net_addr *addr,
				const struct uet_ses_req *req,
				const struct uet_net_piece *data);

/* channel.c: the hooks of a PDC that runs on a conduit */

/* Puts a new initiator on a conduit. False if it must take the network. */
bool uet_channel_open(struct uet_pdc *pdc);
/* Gives it a turn to write. */
void uet_channel_wake(struct uet_channel *channel);
/* Forgets its packets, as its messages are about to be dropped. */
void uet_channel_drop_packets(struct uet_channel *channel);
/* Its PDC is being freed: the peer is told. */
void uet_channel_close(struct uet_channel *channel);
/* For a target. */
void uet_channel_ask_to_close(struct uet_channel *channel);

#endif
