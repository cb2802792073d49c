/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ses/inspect.h"

#include "ses/context.h"

void uet_ses_visit_peers(const struct uet_ses *ses,
			 struct uet_peer_visitor *visitor)
{
	uet_pds_visit_peers(ses->pds, visitor);
}
