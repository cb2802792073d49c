/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks a packet's CRC or TSS tag, and takes the packets that manage paths. */
#include "pds/peer.h"

#include "wire/crc32c.h"
#include "wire/tss_hdr.h"

static void note_bad_packet(struct uet_pds *pds, const struct uet_pds_input *in,
			    enum uet_alert alert)
{
	if (!uet_input_is_stranger(in))
		uet_pds_note_bad_packet(pds, &in->from, alert);
}

static bool unseal(struct uet_pds *pds, struct uet_pds_input *in,
		   const struct uet_net_prefix *prefix, uint8_t *packet)
{
	struct uet_tss *tss = pds->output.tss;

	if (!uet_tss_hdr_present(packet, in->wire_len)) {
		pds->env->stats.drop_clear++;
		note_bad_packet(pds, in, UET_ALERT_PEER_HAS_NO_KEY);
		return false;
	}
	if (in->wire_len <= pds->output.overhead ||
	    !uet_tss_open(tss, prefix, packet, in->wire_len,
			  &in->tss_peer_id)) {
		pds->env->stats.drop_auth++;
		note_bad_packet(pds, in, UET_ALERT_OTHER_KEY);
		return false;
	}
	in->body.base = packet + uet_tss_header_len(tss);
	return true;
}

static bool check_clear(struct uet_pds *pds, struct uet_pds_input *in,
			const uint8_t *packet)
{
	size_t covered = in->wire_len - pds->output.overhead;

	if (uet_tss_hdr_present(packet, in->wire_len)) {
		pds->env->stats.drop_sealed++;
		note_bad_packet(pds, in, UET_ALERT_WE_HAVE_NO_KEY);
		return false;
	}
	if (in->wire_len <= pds->output.overhead) {
		pds->env->stats.drop_malformed++;
		return false;
	}
	in->body.base = packet;
	if (!pds->output.crc)
		return true;
	if (~uet_crc32c(in->prefix_crc, packet, covered) ==
	    uet_get_be32(packet + covered))
		return true;
	pds->env->stats.drop_crc++;
	note_bad_packet(pds, in, UET_ALERT_OTHER_CRC);
	return false;
}

/* False if the packet needs nothing more: a probe, or a piece but the last. */
static bool take_path_packet(struct uet_pds *pds, struct uet_pds_input *in)
{
	if (in->body.base[1] != UET_PATH_PIECE) {
		uet_pds_on_probe(pds, in);
		return false;
	}
	return uet_input_is_stranger(in) || uet_pds_join_piece(pds, in);
}

bool uet_pds_unwrap(struct uet_pds *pds, struct uet_pds_input *in,
		    const struct uet_net_prefix *prefix, uint8_t *packet)
{
	if (pds->output.tss ? !unseal(pds, in, prefix, packet)
			    : !check_clear(pds, in, packet))
		return false;
	if (uet_unlikely(uet_is_path_packet(in->body.base, in->body.len)) &&
	    !take_path_packet(pds, in))
		return false;
	if (uet_unlikely(uet_input_is_stranger(in))) {
		pds->env->stats.drop_stranger++;
		return false;
	}
	return true;
}
