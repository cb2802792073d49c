/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One UDP payload a line in, one line of fields out. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "dump/dump.h"
#include "dump/packet.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"

/* Turns the line into bytes, in place. Returns NULL, or what is wrong. */
static const char *unhex(uint8_t *line, size_t *len)
{
	size_t digits = 0;
	size_t i = 0;

	while (i < *len && isspace(line[i]))
		i++;
	if (i + 1 < *len && line[i] == '0' && tolower(line[i + 1]) == 'x')
		i += 2;
	for (; i < *len && line[i] != '#'; i++) {
		int c = tolower(line[i]);
		int value = isdigit(c) ? c - '0' : c - 'a' + 10;

		if (isspace(c) || c == ':')
			continue;
		if (!isxdigit(c))
			return "not hexadecimal";
		line[digits / 2] =
			digits % 2 ? line[digits / 2] | value : value << 4;
		digits++;
	}
	*len = digits / 2;
	return digits % 2 ? "odd number of digits" : NULL;
}

static const char *print_payload(const uint8_t *buf, size_t len, bool has_crc)
{
	struct uet_dump_packet packet = {0};
	const char *fault;

	if (uet_tss_hdr_present(buf, len)) {
		size_t hdr_len = uet_tss_hdr_parse(&packet.tss, buf, len);

		if (!hdr_len)
			return "TSS header cut short";
		packet.has_tss = true;
		packet.data = buf + hdr_len;
		packet.data_len = len - hdr_len;
		has_crc = false;
	} else {
		if (has_crc && len <= UET_CRC32C_LEN)
			return "too short for a CRC";
		len -= has_crc ? UET_CRC32C_LEN : 0;
		fault = uet_dump_packet_parse(&packet, buf, len);
		if (fault)
			return fault;
	}
	uet_dump_print_fields(&packet);
	/* The CRC covers the addresses, so it can only be shown. */
	if (has_crc)
		printf(" crc=0x%" PRIx32, uet_get_be32(buf + len));
	putchar('\n');
	return NULL;
}

int uet_dump_hex(const struct uet_dump_options *options, FILE *in)
{
	int status = UET_EXIT_OK;
	size_t size = 0, number = 0;
	char *line = NULL;
	ssize_t got;

	while ((got = getline(&line, &size, in)) >= 0) {
		size_t len = (size_t) got;
		const char *fault = unhex((uint8_t *) line, &len);

		number++;
		if (!fault && len)
			fault = print_payload((uint8_t *) line, len,
					      !options->no_crc);
		if (fault) {
			printf("error: line %zu: %s\n", number, fault);
			status = UET_EXIT_FAILURE;
		}
	}
	if (!feof(in)) {
		uet_tool_error(&uet_dump_tool, "%s: %s", options->path,
			       strerror(errno));
		status = UET_EXIT_FAILURE;
	}
	free(line);
	fclose(in);
	return status;
}
