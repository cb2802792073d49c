/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* cmocka, after the headers that it needs. */
#ifndef UET_TEST_BASE_UNIT_H
#define UET_TEST_BASE_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#endif
