/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Every counter of a FEP, declared once. The names are a public interface. */
#ifndef UET_BASE_STATS_H
#define UET_BASE_STATS_H

#include <stdint.h>

#define UET_STATS(X)                                                           \
	X(tx_packets, "packets sent, of every kind")                           \
	X(tx_bytes, "bytes sent, UET headers included")                        \
	X(tx_bursts, "bursts handed to the backend")                           \
	X(tx_spliced_bytes, "of tx_bytes, those spliced into a socket")        \
	X(tx_zerocopy_bytes, "of tx_bytes, those sent with MSG_ZEROCOPY")      \
	X(tx_acks, "ACKs sent")                                                \
	X(tx_nacks, "NACKs sent")                                              \
	X(tx_errors, "packets that the host refused to send")                  \
	X(tx_delayed, "bursts that waited for room in a send queue")           \
	X(tx_work_requests, "verbs: sends posted to the NIC")                  \
	X(tx_copied_bytes, "verbs: bytes copied into packet buffers")          \
	X(tx_gathered_bytes, "verbs: bytes that the NIC read from messages")   \
	X(tx_doorbells, "verbs: calls that posted sends")                      \
	X(qp_restarts, "verbs: queue pairs restarted after an error")          \
	X(rx_packets, "packets received, of every kind")                       \
	X(rx_bytes, "bytes received, UET headers included")                    \
	X(rx_acks, "ACKs received")                                            \
	X(rx_nacks, "NACKs received")                                          \
	X(rx_duplicates, "requests received more than once")                   \
	X(rx_out_of_order, "requests that overtook an earlier one")            \
	X(rx_ecn_marked, "requests that arrived with an ECN mark")             \
	X(rx_trimmed, "requests that a switch trimmed")                        \
	X(rx_refused_port, "reports that a peer's port is closed")             \
	X(resent_packets, "packets resent, for any cause")                     \
	X(resent_loss, "packets resent because later ones arrived")            \
	X(resent_timeout, "packets resent to probe a silent peer")             \
	X(resent_trim, "packets resent after a switch trimmed them")           \
	X(resent_nack, "packets resent after another NACK")                    \
	X(resent_spurious, "packets taken for lost that were only late")       \
	X(resent_early,                                                        \
	  "probes that were needless, as the peer was only late")              \
	X(probes_withheld, "probes left out, as too many had been needless")   \
	X(resent_path, "packets resent because their path or its MTU changed") \
	X(resent_in_pieces,                                                    \
	  "packets sent in pieces, as their path's MTU fell")                  \
	X(path_challenges, "challenges sent to test a path")                   \
	X(path_failovers, "times that a path in use went down")                \
	X(path_mtu_drops, "times that a path's MTU was lowered")               \
	X(ecn_echoes, "ACKs that reported an ECN mark")                        \
	X(ecn_doubts,                                                          \
	  "times that marks were ignored, as no queue explained them")         \
	X(credit_stalls, "times a sender had data but no credit")              \
	X(drop_malformed, "packets dropped: headers short or unknown")         \
	X(drop_crc, "packets dropped: wrong CRC")                              \
	X(drop_no_pdc, "packets dropped: for no known PDC")                    \
	X(drop_stale, "packets dropped: outside their PDC's window")           \
	X(drop_no_room, "packets refused to stay within a memory limit")       \
	X(drop_socket_full, "datagrams dropped: socket buffer full")           \
	X(drop_datagram, "datagrams dropped: no receive or no endpoint")       \
	X(drop_auth, "packets dropped: authentication failed")                 \
	X(drop_clear, "packets dropped: clear text on a secure FEP")           \
	X(drop_sealed, "packets dropped: sealed, and this FEP has no key")     \
	X(drop_stranger,                                                       \
	  "packets dropped: from an address that has not proved itself")       \
	X(secure_challenges, "secure SYNs answered with a new start PSN")      \
	X(pdc_opened, "PDCs opened, at either end")                            \
	X(pdc_closed, "PDCs ended, in order or not")                           \
	X(pdc_failed, "PDCs ended by a time-out or a fatal NACK")              \
	X(msg_unexpected, "messages that came before their receive")           \
	X(msg_rendezvous, "messages sent by rendezvous")                       \
	X(msg_deferred, "sends whose data the target left with the sender")    \
	X(msg_retried, "messages sent again after the target refused them")    \
	X(msg_rejected, "requests answered with an error")                     \
	X(shm_tx_packets, "of tx_packets, those through shared memory")        \
	X(shm_tx_bytes, "of tx_bytes, those through shared memory")            \
	X(shm_rx_packets, "of rx_packets, those through shared memory")        \
	X(shm_rx_bytes, "of rx_bytes, those through shared memory")            \
	X(shm_single_copy_bytes,                                               \
	  "of shm_rx_bytes, those copied straight from the sender")            \
	X(shm_refused, "times that packets in shared memory had to go again")  \
	X(shm_conduits, "pieces of memory shared with a peer, by either end")  \
	X(shm_fallbacks, "times that one failed, and the network took over")

/* NACK codes from this one up share the last counter. */
#define UET_STATS_NACK_CODES 32

struct uet_stats {
#define UET_STATS_FIELD(name, help) uint64_t name;
	UET_STATS(UET_STATS_FIELD)
#undef UET_STATS_FIELD
	uint64_t rx_nack_code[UET_STATS_NACK_CODES];
};

#endif
