# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A UET endpoint that behaves as the consortium's uet-ref-prov does, oddities included.

It shares no code with the provider or with the reference. Where the reference
would fail an operation or a PDC, or would wait for ever, it raises Refusal.
"""
