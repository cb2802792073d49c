/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Expands the rows of UET_BACKENDS into the arrays that backend.h declares. */
#include "net/backend.h"

#define NAME_OF(constant, name, ops) [constant] = (name),
#define OPS_OF(constant, name, ops) [constant] = &(ops),

const char *const uet_backend_names[] = {UET_BACKENDS(NAME_OF)};
const struct uet_backend_ops *const uet_backends[] = {UET_BACKENDS(OPS_OF)};
