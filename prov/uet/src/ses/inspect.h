/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A look at a FEP's peers, for those who hold only its SES. */
#ifndef UET_SES_INSPECT_H
#define UET_SES_INSPECT_H

#include "pds/inspect.h"
#include "ses/ses.h"

void uet_ses_visit_peers(const struct uet_ses *ses,
			 struct uet_peer_visitor *visitor);
/* The congestion state towards one peer. False if the FEP has none. */
bool uet_ses_view_ccc(const struct uet_ses *ses,
		      const struct uet_net_addr *peer,
		      struct uet_ccc_view *view);

#endif
