/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What happens to the workers when the process forks or exits. */
#ifndef UET_RUNTIME_PROCESS_H
#define UET_RUNTIME_PROCESS_H

/* Under the lock of the list of workers. 0 or a negative errno. */
int uet_process_watch_forks(void);
/* Under the set-up lock, once OpenSSL is in use: it may be torn down first. */
void uet_process_watch_openssl(void);
/* When libfabric ends: drains, and stops the keepers. Frees nothing. */
void uet_process_finish(void);

#endif
