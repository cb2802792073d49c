/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Tells the user, while the job still waits, what is wrong with a peer and how
 * to cure it. These lines show with no log level set, so they are few, and a
 * stray or damaged packet never causes one.
 */
#include "pds/alert.h"

#include "pds/peer.h"

/* This many lines may come at once, and then one in each gap. */
#define LINES_AT_ONCE 8
#define LINE_GAP_NS (30 * UET_SEC)
/* Bad packets count when this many come over this long, with no good one. */
#define PERSISTENT_FAILURES 4
#define PERSISTENT_NS (2 * UET_SEC)
/* A sender resends at least once a second, so after this it has stopped. */
#define SUSPECT_EXPIRY_NS (5 * UET_SEC)

static const char *const texts[] = {
	[UET_ALERT_NEVER_ANSWERED] =
		"it has never answered; check that it runs, that there is a "
		"route both ways with no NAT on it, that firewalls pass UDP "
		"4793-5304 and the ports of services, and that both ends have "
		"the same key file and FI_UET_CRC",
	[UET_ALERT_PORT_CLOSED] =
		"nothing listens on that port; check that the process has "
		"started, and that no firewall rejects UDP 4793-5304 or the "
		"port of a service",
	[UET_ALERT_WENT_SILENT] =
		"it has stopped answering; check that its process and host run "
		"and can be reached. Its operations fail after "
		"FI_UET_PEER_TIMEOUT",
	[UET_ALERT_PATH_DROPS] =
		"it answers short packets, yet a long one never arrives; look "
		"for a "
		"filter on the way; with plain UET, which cannot follow a "
		"hop's smaller MTU, lower FI_UET_MTU",
	[UET_ALERT_NO_ROOM] =
		"its messages that no receive has taken fill the memory for "
		"them, so its later ones cannot arrive; post those receives, "
		"or raise FI_UET_UNEXPECTED_LIMIT",
	[UET_ALERT_OTHER_RELEASE] =
		"it runs another release of the provider; install the same one "
		"for every rank",
	[UET_ALERT_PEER_HAS_NO_KEY] =
		"authentication failed: it sends clear text and this rank has "
		"a key; set FI_UET_TSS_KEY_FILE for every rank",
	[UET_ALERT_WE_HAVE_NO_KEY] =
		"authentication failed: it encrypts and this rank has no key; "
		"set FI_UET_TSS_KEY_FILE for every rank",
	[UET_ALERT_OTHER_KEY] =
		"authentication failed for all of its packets; give every rank "
		"the same key file, and let no NAT rewrite them",
	[UET_ALERT_OTHER_CRC] =
		"we do not agree on the CRC of packets; give "
		"every rank the same FI_UET_CRC, and let no NAT rewrite them",
};

/* Takes one line from the allowance. False if too much has been said of late.
 */
static bool may_print(struct uet_pds *pds)
{
	uint64_t *spent_ns = &pds->alerts.spent_until_ns;

	*spent_ns = UET_MAX(*spent_ns, pds->now_ns);
	if (*spent_ns - pds->now_ns > (LINES_AT_ONCE - 1) * LINE_GAP_NS)
		return false;
	*spent_ns += LINE_GAP_NS;
	return true;
}

static bool print(struct uet_pds *pds, const struct uet_net_addr *peer,
		  enum uet_alert alert)
{
	char name[UET_NET_ADDR_TEXT_LEN];

	if (!may_print(pds))
		return false;
	uet_log(pds->env, UET_LOG_ALERT, "peer %s: %s",
		uet_net_addr_text(peer, name), texts[alert]);
	return true;
}

bool uet_pds_alert_path_down(struct uet_pds *pds,
			     const struct uet_net_addr *peer,
			     const struct uet_net_addr *local,
			     const struct uet_net_addr *remote)
{
	char names[3][UET_NET_ADDR_TEXT_LEN];

	if (!may_print(pds))
		return false;
	uet_log(pds->env, UET_LOG_ALERT,
		"peer %s: the path from %s to %s is down, so traffic has "
		"failed over to another; check both NICs and their links",
		uet_net_addr_text(peer, names[0]),
		uet_net_addr_text(local, names[1]),
		uet_net_addr_text(remote, names[2]));
	return true;
}

void uet_peer_alert(struct uet_peer *peer, enum uet_alert alert)
{
	uint16_t bit = 1 << alert;

	if (!(peer->alerted & bit) && print(peer->pds, &peer->addr, alert))
		peer->alerted |= bit;
}

/* The address's entry, or NULL while another address needs its place. */
static struct uet_suspect *track(struct uet_pds *pds,
				 const struct uet_net_addr *addr,
				 enum uet_alert alert)
{
	struct uet_suspect *suspect =
		&pds->alerts.suspects[uet_net_addr_hash(addr, pds->hash_salt) %
				      UET_SUSPECTS];

	if (!suspect->first_ns ||
	    pds->now_ns - suspect->last_ns > SUSPECT_EXPIRY_NS)
		*suspect = (struct uet_suspect){
			.addr = *addr, .alert = alert, .first_ns = pds->now_ns};
	if (suspect->alert != alert ||
	    !uet_net_addr_equal(&suspect->addr, addr))
		return NULL;
	suspect->last_ns = pds->now_ns;
	return suspect;
}

void uet_pds_alert(struct uet_pds *pds, const struct uet_net_addr *peer,
		   enum uet_alert alert)
{
	struct uet_suspect *suspect;

	uet_pds_read_clock(pds);
	suspect = track(pds, peer, alert);
	if (!suspect)
		print(pds, peer, alert);
	else if (!suspect->reported)
		suspect->reported = print(pds, peer, alert);
}

void uet_pds_note_bad_packet(struct uet_pds *pds,
			     const struct uet_net_addr *from,
			     enum uet_alert alert)
{
	struct uet_suspect *suspect = track(pds, from, alert);
	const struct uet_peer *peer = uet_peer_find(pds, from);

	if (!suspect || suspect->reported)
		return;
	if (peer && peer->heard_ns >= suspect->first_ns) {
		suspect->first_ns = pds->now_ns;
		suspect->failures = 0;
	}
	if (++suspect->failures >= PERSISTENT_FAILURES &&
	    pds->now_ns - suspect->first_ns >=
		    UET_MIN(PERSISTENT_NS, pds->config.peer_timeout_ns / 4))
		suspect->reported = print(pds, from, alert);
}
