/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Walks a capture file: frames to bursts to packets to lines and totals. */
#include <inttypes.h>
#include <pcap/pcap.h>

#include "dump/burst.h"
#include "dump/decrypt.h"
#include "dump/dump.h"
#include "dump/summary.h"
#include "tss/tss.h"
#include "wire/crc32c.h"

#define VERDICTS(X)                                           \
	X(GOOD, "good", "")                                   \
	X(UNCHECKED, "unchecked", "")                         \
	X(ENCRYPTED, "encrypted", "")                         \
	X(TRIMMED, "trimmed", " [trimmed]")                   \
	X(SNAPPED, "captured in part", " [captured in part]") \
	X(BAD_CRC, "with a bad CRC", " [bad CRC]")            \
	X(BAD_ICV, "not authentic", " [not authentic]")       \
	X(MALFORMED, "malformed", "")

/* Those from VERDICT_BAD_CRC on are faults. */
enum verdict {
#define X(name, total, mark) VERDICT_##name,
	VERDICTS(X)
#undef X
	VERDICT_COUNT
};

static const struct {
	const char *total;
	const char *mark;
} verdict_text[] = {
#define X(name, total, mark) {total, mark},
	VERDICTS(X)
#undef X
};

struct capture {
	const struct uet_dump_options *options;
	struct uet_dump_decryptor *decryptor;
	struct uet_dump_summary summary;
	struct uet_dump_frame frame;
	bool is_service[UINT16_MAX + 1]; /* a port header has named the port */
	struct timeval start;
	struct timeval now;
	uint64_t frames;
	uint64_t other_frames;
	uint64_t packets[VERDICT_COUNT];
	size_t last_stride;
};

struct decoded {
	struct uet_dump_packet packet;
	enum verdict verdict;
	const char *fault;
};

static void decode_secure(struct capture *capture, struct decoded *out,
			  const uint8_t *buf, size_t len)
{
	size_t hdr_len = uet_tss_hdr_parse(&out->packet.tss, buf, len);

	out->packet.has_tss = hdr_len;
	out->verdict = VERDICT_ENCRYPTED;
	if (!hdr_len || len < hdr_len + UET_TSS_ICV_LEN) {
		out->fault = "too short for TSS";
		return;
	}
	if (!capture->decryptor)
		return;

	buf = uet_dump_decrypt(capture->decryptor, &capture->frame, buf, len);
	out->verdict = buf ? VERDICT_GOOD : VERDICT_BAD_ICV;
	if (buf)
		out->fault =
			uet_dump_packet_parse(&out->packet, buf + hdr_len,
					      len - hdr_len - UET_TSS_ICV_LEN);
}

static void decode(struct capture *capture, struct decoded *out,
		   const uint8_t *buf, size_t len)
{
	const struct uet_dump_frame *frame = &capture->frame;
	bool whole = !frame->trimmed && !frame->snapped;

	if (uet_tss_hdr_present(buf, len)) {
		decode_secure(capture, out, buf, len);
	} else {
		out->verdict = VERDICT_UNCHECKED;
		if (whole && !capture->options->no_crc) {
			out->verdict = uet_dump_crc_ok(frame, buf, len)
					       ? VERDICT_GOOD
					       : VERDICT_BAD_CRC;
			len -= len < UET_CRC32C_LEN ? len : UET_CRC32C_LEN;
		}
		out->fault = uet_dump_packet_parse(&out->packet, buf, len);
	}

	if (!whole) {
		out->verdict =
			frame->trimmed ? VERDICT_TRIMMED : VERDICT_SNAPPED;
		out->fault = NULL;
	} else if (out->fault && out->verdict != VERDICT_BAD_CRC) {
		out->verdict = VERDICT_MALFORMED;
	}
}

static void print_line(const struct capture *capture,
		       const struct decoded *decoded)
{
	char src[UET_DUMP_HOST_TEXT_SIZE], dst[UET_DUMP_HOST_TEXT_SIZE];
	const struct uet_dump_frame *frame = &capture->frame;
	double seconds = (double) capture->now.tv_sec -
			 (double) capture->start.tv_sec +
			 ((double) capture->now.tv_usec -
			  (double) capture->start.tv_usec) /
				 1e6;

	printf("%" PRIu64 " %.6f %s > %s ", capture->frames, seconds,
	       uet_dump_host_text(src, &frame->src),
	       uet_dump_host_text(dst, &frame->dst));
	if (capture->options->fields)
		uet_dump_print_fields(&decoded->packet);
	else
		uet_dump_print_brief(&decoded->packet);
	if (frame->ecn_marked)
		fputs(" [CE]", stdout);
	if (decoded->fault)
		printf(" [%s]", decoded->fault);
	puts(verdict_text[decoded->verdict].mark);
}

static size_t find_stride(struct capture *capture)
{
	const struct uet_dump_frame *frame = &capture->frame;
	size_t stride;

	if (frame->trimmed || frame->snapped || frame->native ||
	    capture->options->no_crc)
		return frame->len;
	stride = uet_dump_burst_stride(frame, capture->last_stride);
	if (stride < frame->len)
		capture->last_stride = stride;
	return stride;
}

/* False if memory ran out. */
static bool dump_frame(struct capture *capture)
{
	const struct uet_dump_frame *frame = &capture->frame;
	size_t stride = find_stride(capture);
	size_t at = 0;

	do {
		size_t len =
			frame->len - at < stride ? frame->len - at : stride;
		struct decoded decoded = {0};

		decode(capture, &decoded, frame->payload + at, len);
		capture->packets[decoded.verdict]++;
		if (!capture->options->summary_only)
			print_line(capture, &decoded);
		if (decoded.verdict < VERDICT_BAD_CRC &&
		    !uet_dump_summary_add(&capture->summary, frame,
					  &decoded.packet))
			return false;
		at += len + frame->gap;
	} while (at < frame->len);
	return true;
}

static bool is_wanted(struct capture *capture)
{
	const struct uet_dump_frame *frame = &capture->frame;
	uint16_t port = capture->options->port;

	if (port)
		return frame->dst.port == port || frame->named_port == port;
	if (frame->named_port)
		capture->is_service[frame->named_port] = true;
	return frame->native || frame->named_port ||
	       uet_dump_frame_in_slots(frame) ||
	       capture->is_service[frame->dst.port];
}

/* Returns NULL at the end of the file, or why it stopped short. */
static const char *dump_frames(struct capture *capture, pcap_t *pcap)
{
	struct pcap_pkthdr *hdr;
	const uint8_t *buf;
	int ret;

	while ((ret = pcap_next_ex(pcap, &hdr, &buf)) == 1) {
		capture->now = hdr->ts;
		if (!capture->frames++)
			capture->start = hdr->ts;
		if (!uet_dump_frame_parse(&capture->frame, pcap_datalink(pcap),
					  capture->options->ip_protocol, buf,
					  hdr->caplen) ||
		    !is_wanted(capture))
			capture->other_frames++;
		else if (!dump_frame(capture))
			return "out of memory";
	}
	return ret == PCAP_ERROR_BREAK ? NULL : pcap_geterr(pcap);
}

/* Returns the exit status that the packets deserve. */
static int print_totals(const struct capture *capture)
{
	uint64_t total = 0, faults = 0;

	for (int i = 0; i < VERDICT_COUNT; i++) {
		total += capture->packets[i];
		faults += i >= VERDICT_BAD_CRC ? capture->packets[i] : 0;
	}
	if (total && !capture->options->summary_only)
		putchar('\n');
	uet_dump_summary_print(&capture->summary);
	printf("%" PRIu64 " UET packets in %" PRIu64 " of %" PRIu64 " frames",
	       total, capture->frames - capture->other_frames, capture->frames);
	for (int i = 0; i < VERDICT_COUNT; i++) {
		if (capture->packets[i])
			printf(", %" PRIu64 " %s", capture->packets[i],
			       verdict_text[i].total);
	}
	putchar('\n');
	if (total && capture->packets[VERDICT_BAD_CRC] == total)
		uet_tool_error(&uet_dump_tool, "no CRC is right: if the fabric "
					       "sends none, give --no-crc");
	return faults ? UET_EXIT_FAILURE : UET_EXIT_OK;
}

static int dump_file(struct capture *capture, FILE *in)
{
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_fopen_offline(in, reason);
	int status = UET_EXIT_FAILURE;
	const char *fault = reason;

	if (pcap && uet_dump_link_supported(pcap_datalink(pcap))) {
		fault = dump_frames(capture, pcap);
		status = print_totals(capture);
	} else if (pcap) {
		snprintf(reason, sizeof(reason), "cannot read link type %s",
			 pcap_datalink_val_to_description_or_dlt(
				 pcap_datalink(pcap)));
	}
	if (fault)
		uet_tool_error(&uet_dump_tool, "%s: %s", capture->options->path,
			       fault);

	uet_dump_summary_release(&capture->summary);
	if (pcap)
		pcap_close(pcap);
	else
		fclose(in);
	return fault ? UET_EXIT_FAILURE : status;
}

int uet_dump_capture(const struct uet_dump_options *options, FILE *in)
{
	struct capture capture = {.options = options};
	int status;

	if (options->key_path) {
		capture.decryptor = uet_dump_decryptor_open(options->key_path);
		if (!capture.decryptor) {
			fclose(in);
			return UET_EXIT_FAILURE;
		}
	}
	status = dump_file(&capture, in);
	uet_dump_decryptor_close(capture.decryptor);
	return status;
}
