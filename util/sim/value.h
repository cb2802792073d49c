/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The values of uet_sim's options. Each call ends the process with a usage
 * error if the text does not suit it, and returns `otherwise` if there is no
 * text.
 */
#ifndef UET_SIM_VALUE_H
#define UET_SIM_VALUE_H

#include "base/util.h"

#define UET_VALUE_MAX_FIELDS 5

/* An option's value, or one of its comma-separated fields. */
struct uet_value {
	const char *option;
	const char *text; /* NULL if it was not given */
};

struct uet_value_fields {
	char text[128];
	struct uet_value at[UET_VALUE_MAX_FIELDS];
};

_Noreturn void uet_value_refuse(struct uet_value value, const char *accepts);
uint64_t uet_value_number(struct uet_value value, uint64_t least, uint64_t most,
			  uint64_t otherwise);
double uet_value_real(struct uet_value value, double least, double most,
		      const char *unit);
uint64_t uet_value_bits_per_s(struct uet_value value);
uint64_t uet_value_ps(struct uet_value value, uint64_t otherwise);
uint64_t uet_value_bytes(struct uet_value value, uint64_t otherwise);
size_t uet_value_word(struct uet_value value, const char *const *words,
		      size_t count, size_t otherwise);
void uet_value_split(struct uet_value_fields *fields, struct uet_value value,
		     size_t least, size_t most, const char *accepts);

#endif
