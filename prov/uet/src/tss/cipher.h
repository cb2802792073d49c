/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two algorithms of TSS, from OpenSSL: AES-256-GCM and a CMAC KDF. */
#ifndef UET_TSS_CIPHER_H
#define UET_TSS_CIPHER_H

#include <openssl/evp.h>

#include "tss/domain.h"

#define UET_TSS_KDF_MAX_CONTEXT 26

/* All that a derived key depends on, besides the domain key. */
struct uet_tss_kdf_input {
	uint8_t label; /* '1' in cluster mode, '2' in client-server mode */
	uint8_t context_len; /* bytes of `context` in use */
	/* Epoch, rekey bits and source. */
	uint8_t context[UET_TSS_KDF_MAX_CONTEXT];
};

/* OpenSSL's implementations. Read-only once loaded. */
struct uet_tss_algorithms {
	EVP_CIPHER *gcm; /* seals and opens packets */
#if OPENSSL_VERSION_NUMBER >= 0x30000000
	EVP_MAC *cmac; /* derives keys */
#endif
	bool wrong_answer; /* the library failed the check of its derivation */
};

/*
 * Fetches both, and checks key derivation against a known answer. Unload them
 * whatever it returns.
 */
bool uet_tss_algorithms_load(struct uet_tss_algorithms *algorithms);
void uet_tss_algorithms_unload(struct uet_tss_algorithms *algorithms);

/* `source` is an SSI or an IPv4 address (4 bytes), or an IPv6 address. */
void uet_tss_kdf_input_fill(struct uet_tss_kdf_input *input,
			    enum uet_tss_mode mode, uint16_t epoch,
			    uint32_t rekey, const uint8_t *source,
			    size_t source_len);
bool uet_tss_kdf(const struct uet_tss_algorithms *algorithms,
		 const struct uet_tss_key *domain_key,
		 const struct uet_tss_kdf_input *input,
		 struct uet_tss_key *derived);

/* A context with no key yet, or NULL. `conceal` may be NULL. */
EVP_CIPHER_CTX *uet_tss_gcm_alloc(const struct uet_tss_algorithms *algorithms,
				  void (*conceal)(const void *memory,
						  size_t size));
/* Wipes its key. */
void uet_tss_gcm_free(EVP_CIPHER_CTX *gcm);
bool uet_tss_gcm_set_key(EVP_CIPHER_CTX *gcm,
			 const uint8_t key[UET_TSS_KEY_LEN]);

/* Writes `head` and `payload` encrypted, then the ICV. */
bool uet_tss_gcm_seal(EVP_CIPHER_CTX *gcm, const uint8_t iv[UET_TSS_IV_LEN],
		      const struct uet_net_piece *aad,
		      const struct uet_net_piece *head,
		      const struct uet_net_piece *payload, uint8_t *out);
/* Decrypts `len` bytes in place; the ICV follows them. */
bool uet_tss_gcm_open(EVP_CIPHER_CTX *gcm, const uint8_t iv[UET_TSS_IV_LEN],
		      const struct uet_net_piece *aad, uint8_t *text,
		      size_t len);

#endif
