/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A key file is refused with a reason, or is usable and survives rewriting. */
#include "test/fuzz/fuzz.h"
#include "tss/keyfile.h"

_Static_assert(UET_KEYFILE_TEXT_LEN <= FUZZ_MAX_LEN, "room for the example");

static bool run(const uint8_t *data, size_t len)
{
	char first[UET_KEYFILE_TEXT_LEN], second[UET_KEYFILE_TEXT_LEN];
	struct uet_keyfile_error error = {0};
	struct uet_tss_config config;

	if (!uet_keyfile_parse((const char *) data, len, &config, &error)) {
		fuzz_check(error.cause[0] && error.line <= len + 1);
		return false;
	}
	fuzz_check(!uet_tss_config_fault(&config));
	len = uet_keyfile_format(&config, first);
	fuzz_check(uet_keyfile_parse(first, len, &config, &error));
	fuzz_check(uet_keyfile_format(&config, second) == len);
	fuzz_check(!strcmp(first, second));
	return true;
}

static size_t example(uint8_t data[FUZZ_MAX_LEN])
{
	struct uet_tss_config config;

	uet_tss_config_init(&config, 9);
	config.source = UET_TSS_SSI_GIVEN;
	config.ssi = 1234;
	config.has_epoch = true;
	for (size_t index = 0; index < UET_TSS_KEY_COUNT; index++) {
		config.has_key[index] = true;
		for (size_t i = 0; i < UET_TSS_KEY_LEN; i++)
			config.keys[index].bytes[i] = uet_mix(index << 8 | i);
	}
	return uet_keyfile_format(&config, (char *) data);
}

const struct fuzz_target fuzz_target = {run, example, 20000};
