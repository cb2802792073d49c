/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Parses and writes the text of a key file: lines of NAME = VALUE.
 *
 * The parser takes what editors make of such a file, including UTF-16,
 * byte-order marks, CR LF and no-break spaces.
 */
#include "tss/keyfile.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/parse.h"

#define FORMAT_VERSION 1
#define MAX_SETTING_LEN 200

enum setting {
	FORMAT,
	MODE,
	SDI,
	SSI,
	EPOCH,
	REKEY_MASK,
	SEND,
	KEY0,
	KEY1,
	SETTINGS
};

static const char *const names[SETTINGS] = {
	[FORMAT] = "format", [MODE] = "mode",	[SDI] = "sdi",
	[SSI] = "ssi",	     [EPOCH] = "epoch", [REKEY_MASK] = "rekey_mask",
	[SEND] = "send",     [KEY0] = "key0",	[KEY1] = "key1",
};

const char *const uet_keyfile_modes[] = {
	[UET_TSS_CLUSTER] = "cluster",
	[UET_TSS_DIRECT] = "direct",
	[UET_TSS_SERVER] = "server",
	[UET_TSS_CLIENT] = "client",
};

struct parser {
	const uint8_t *at;
	const uint8_t *end;
	unsigned int unit; /* bytes in a code unit: 2 for UTF-16 */
	bool big_endian;
	unsigned int line;
	unsigned int line_of[SETTINGS];
	size_t key_digits[UET_TSS_KEY_COUNT];
	char setting[MAX_SETTING_LEN + 1];
	struct uet_tss_config *config;
	struct uet_keyfile_error *error;
};

__attribute__((format(printf, 2, 3))) static bool fail(struct parser *parser,
						       const char *format, ...)
{
	va_list args;

	parser->error->line = parser->line;
	va_start(args, format);
	vsnprintf(parser->error->cause, sizeof(parser->error->cause), format,
		  args);
	va_end(args);
	return false;
}

static bool skip(struct parser *parser, const char *bytes)
{
	size_t len = strlen(bytes);

	if ((size_t) (parser->end - parser->at) < len ||
	    memcmp(parser->at, bytes, len) != 0)
		return false;
	parser->at += len;
	return true;
}

static void read_byte_order_mark(struct parser *parser)
{
	parser->big_endian = skip(parser, "\xfe\xff");
	parser->unit = parser->big_endian || skip(parser, "\xff\xfe") ? 2 : 1;
}

/*
 * The next code unit, or -1 at the end. Tabs, form feeds, no-break spaces and
 * UTF-8 byte-order marks become spaces.
 */
static int next_char(struct parser *parser)
{
	const uint8_t *at = parser->at;
	int c;

	if (parser->end - at < parser->unit)
		return -1;
	if (parser->unit == 1 &&
	    (skip(parser, "\xef\xbb\xbf") || skip(parser, "\xc2\xa0")))
		return ' ';
	parser->at += parser->unit;
	c = parser->unit == 1
		    ? at[0]
		    : at[parser->big_endian] | at[!parser->big_endian] << 8;
	return c == '\t' || c == '\f' || c == 0xa0 ? ' ' : c;
}

static void skip_line_feed(struct parser *parser)
{
	const uint8_t *at = parser->at;

	if (next_char(parser) != '\n')
		parser->at = at;
}

/* Leaves the line in `setting`, less its comment and with single spaces. */
static bool read_line(struct parser *parser)
{
	bool comment = false;
	size_t len = 0;
	int c;

	parser->line++;
	while ((c = next_char(parser)) >= 0 && c != '\n' && c != '\r') {
		comment = comment || c == '#';
		if (comment ||
		    (c == ' ' && (!len || parser->setting[len - 1] == ' ')))
			continue;
		if (c < ' ' || c > '~')
			return fail(parser,
				    "a character that is not printable ASCII");
		if (len == MAX_SETTING_LEN)
			return fail(parser, "the line is too long");
		parser->setting[len++] = (char) c;
	}
	if (c == '\r')
		skip_line_feed(parser);
	parser->setting[len] = '\0';
	return true;
}

static int hex_value(char c)
{
	int lower = c | ('a' - 'A');

	if (c >= '0' && c <= '9')
		return c - '0';
	return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* The length is checked once the mode is known. */
static bool parse_key(struct parser *parser, unsigned int key_index,
		      const char *value)
{
	uint8_t *bytes = (uint8_t *) &parser->config->keys[key_index];
	size_t digits = 0;

	for (; *value; value++) {
		int digit = hex_value(*value);

		if (*value == ' ')
			continue;
		if (digit < 0)
			return fail(parser,
				    "key%u holds something other than "
				    "hexadecimal digits",
				    key_index);
		if (digits / 2 < sizeof(struct uet_tss_key))
			bytes[digits / 2] |= digits % 2 ? digit : digit << 4;
		digits++;
	}
	parser->key_digits[key_index] = digits;
	parser->config->has_key[key_index] = true;
	return true;
}

static bool parse_number(struct parser *parser, enum setting setting,
			 const char *value, uint64_t min, uint64_t max,
			 uint64_t *number)
{
	if (uet_parse_uint(value, number) && *number >= min && *number <= max)
		return true;
	return fail(parser, "%s must be a number from %" PRIu64 " to %" PRIu64,
		    names[setting], min, max);
}

static bool parse_ssi(struct parser *parser, const char *value)
{
	static const char *const none[] = {"none"};
	uint64_t ssi = 0;
	size_t index;

	if (uet_parse_word(value, none, 1, &index)) {
		parser->config->source = UET_TSS_SSI_NONE;
		return true;
	}
	if (!parse_number(parser, SSI, value, 1, UINT32_MAX, &ssi))
		return false;
	parser->config->source = UET_TSS_SSI_GIVEN;
	parser->config->ssi = ssi;
	return true;
}

static bool parse_value(struct parser *parser, enum setting setting,
			const char *value)
{
	struct uet_tss_config *config = parser->config;
	uint64_t number = 0;
	size_t index = 0;
	bool ok;

	switch (setting) {
	case FORMAT:
		return (uet_parse_uint(value, &number) &&
			number == FORMAT_VERSION) ||
		       fail(parser,
			    "format must be %d, the only one that this version "
			    "of uet reads",
			    FORMAT_VERSION);
	case MODE:
		ok = uet_parse_word(value, uet_keyfile_modes,
				    UET_COUNT_OF(uet_keyfile_modes), &index);
		config->mode = index;
		return ok ||
		       fail(parser,
			    "mode must be cluster, direct, server or client");
	case SDI:
		ok = parse_number(parser, SDI, value, 1, UET_TSS_MAX_SDI,
				  &number);
		config->sdi = number;
		return ok;
	case SSI:
		return parse_ssi(parser, value);
	case EPOCH:
		ok = parse_number(parser, EPOCH, value, 0, UINT16_MAX, &number);
		config->has_epoch = true;
		config->epoch = number;
		return ok;
	case REKEY_MASK:
		return parse_number(parser, REKEY_MASK, value, 0,
				    UET_TSS_COUNTER_END - 1,
				    &config->rekey_mask);
	case SEND:
		ok = parse_number(parser, SEND, value, 0, UET_TSS_KEY_COUNT - 1,
				  &number);
		config->send_index = number;
		return ok;
	default:
		return parse_key(parser, setting - KEY0, value);
	}
}

static const char *unquote(char *value)
{
	char *first = value + (*value == ' ');
	char *last = *first == '"' || *first == '\'' ? strchr(first + 1, *first)
						     : NULL;

	if (!last || last[1 + (last[1] == ' ')])
		return value;
	*last = '\0';
	return first + 1;
}

static bool parse_setting(struct parser *parser)
{
	char *value = strchr(parser->setting, '=');
	size_t setting;

	if (!value)
		return fail(parser,
			    "expected NAME = VALUE, or a comment after #");
	*value++ = '\0';
	if (!uet_parse_word(parser->setting, names, SETTINGS, &setting))
		return fail(parser,
			    "unknown setting; there are format, mode, sdi, "
			    "ssi, epoch, rekey_mask, send, key0 and key1");
	if (parser->line_of[setting])
		return fail(parser, "%s was already set on line %u",
			    names[setting], parser->line_of[setting]);
	parser->line_of[setting] = parser->line;
	return parse_value(parser, setting, unquote(value));
}

static size_t key_len(enum uet_tss_mode mode)
{
	return uet_tss_mode_derives(mode) ? UET_TSS_KEY_LEN
					  : sizeof(struct uet_tss_key);
}

static bool check_key(struct parser *parser, unsigned int key_index)
{
	static const uint8_t zeros[UET_TSS_KEY_LEN];
	const struct uet_tss_config *config = parser->config;

	if (!config->has_key[key_index])
		return true;
	parser->line = parser->line_of[KEY0 + key_index];
	if (parser->key_digits[key_index] != 2 * key_len(config->mode))
		return fail(parser,
			    "key%u has %zu hexadecimal digits, and %s mode "
			    "needs %zu",
			    key_index, parser->key_digits[key_index],
			    uet_keyfile_modes[config->mode],
			    2 * key_len(config->mode));
	if (!memcmp(config->keys[key_index].bytes, zeros, sizeof(zeros)))
		return fail(parser, "key%u is all zeros", key_index);
	return true;
}

static bool check_whole(struct parser *parser)
{
	struct uet_tss_config *config = parser->config;
	const char *fault;

	if (!check_key(parser, 0) || !check_key(parser, 1))
		return false;
	parser->line = parser->line_of[REKEY_MASK];
	if (parser->line && config->mode != UET_TSS_CLUSTER)
		return fail(parser, "rekey_mask is only for cluster mode");

	parser->line = 0;
	if (!parser->line_of[FORMAT])
		return fail(
			parser,
			"no \"format = %d\" line; uet_keygen makes key files",
			FORMAT_VERSION);
	if (!parser->line_of[SDI])
		return fail(parser, "no sdi line");
	if (!config->has_key[0] && !config->has_key[1])
		return fail(parser, "no key0 or key1 line");
	if (!parser->line_of[SEND]) {
		if (config->has_key[0] && config->has_key[1])
			return fail(parser, "two keys, and no send line to "
					    "choose between them");
		config->send_index = config->has_key[1];
	}
	fault = uet_tss_config_fault(config);
	return !fault || fail(parser, "%s", fault);
}

bool uet_keyfile_parse(const char *text, size_t len,
		       struct uet_tss_config *config,
		       struct uet_keyfile_error *error)
{
	struct parser parser = {
		.at = (const uint8_t *) text,
		.end = (const uint8_t *) text + len,
		.config = config,
		.error = error,
	};
	bool ok = len <= UET_KEYFILE_MAX_LEN ||
		  fail(&parser, "longer than %zu bytes, so not a key file",
		       UET_KEYFILE_MAX_LEN);

	uet_tss_config_init(config, 0);
	read_byte_order_mark(&parser);
	while (ok && parser.end - parser.at >= parser.unit)
		ok = read_line(&parser) &&
		     (!parser.setting[0] || parse_setting(&parser));
	ok = ok && check_whole(&parser);
	uet_tss_wipe(parser.setting, sizeof(parser.setting));
	if (!ok)
		uet_tss_wipe(config, sizeof(*config));
	return ok;
}

/* The longest text is far below UET_KEYFILE_TEXT_LEN. */
__attribute__((format(printf, 3, 4))) static void
append(char *text, size_t *len, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	*len += vsnprintf(text + *len, UET_KEYFILE_TEXT_LEN - *len, format,
			  args);
	va_end(args);
}

size_t uet_keyfile_format(const struct uet_tss_config *config,
			  char text[UET_KEYFILE_TEXT_LEN])
{
	size_t len = 0;

	append(text, &len,
	       "# Secret: whoever reads this file can read and forge the job's "
	       "traffic.\n"
	       "# Name it in FI_UET_TSS_KEY_FILE. See uet_keygen(1).\n"
	       "format = %d\nmode = %s\nsdi = %" PRIu32 "\n",
	       FORMAT_VERSION, uet_keyfile_modes[config->mode], config->sdi);
	if (config->source == UET_TSS_SSI_GIVEN)
		append(text, &len, "ssi = %" PRIu32 "\n", config->ssi);
	if (config->source == UET_TSS_SSI_NONE)
		append(text, &len, "ssi = none\n");
	if (config->has_epoch)
		append(text, &len, "epoch = %u\n", config->epoch);
	if (config->mode == UET_TSS_CLUSTER &&
	    config->rekey_mask != UET_TSS_REKEY_MASK)
		append(text, &len, "rekey_mask = %#" PRIx64 "\n",
		       config->rekey_mask);
	append(text, &len,
	       "# The slot whose key seals. Packets are opened with "
	       "either.\nsend = %u\n",
	       config->send_index);
	for (unsigned int key_index = 0; key_index < UET_TSS_KEY_COUNT;
	     key_index++) {
		const uint8_t *bytes =
			(const uint8_t *) &config->keys[key_index];

		if (!config->has_key[key_index])
			continue;
		append(text, &len, "key%u = ", key_index);
		for (size_t i = 0; i < key_len(config->mode); i++)
			append(text, &len, "%02x", bytes[i]);
		append(text, &len, "\n");
	}
	return len;
}
