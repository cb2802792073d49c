/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The calls that differ between OpenSSL 3 and OpenSSL 1.1.1, which RHEL 8 has.
 * Private to cipher.c.
 */
#ifndef UET_TSS_EVP_H
#define UET_TSS_EVP_H

#include "tss/cipher.h"

#define UET_CMAC_LEN 16

#if OPENSSL_VERSION_NUMBER >= 0x30000000
#include <openssl/core_names.h>

/* OpenSSL 3's GCM state, about 1 KiB, lies within this of its IV. */
#define STATE_BEFORE_IV 256
#define STATE_AFTER_IV 1280

static inline bool uet_evp_fetch(struct uet_tss_algorithms *algorithms)
{
	algorithms->gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
	algorithms->cmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_CMAC, NULL);
	return algorithms->gcm && algorithms->cmac;
}

static inline void uet_evp_release(struct uet_tss_algorithms *algorithms)
{
	EVP_CIPHER_free(algorithms->gcm);
	EVP_MAC_free(algorithms->cmac);
}

static inline bool uet_evp_cmac(const struct uet_tss_algorithms *algorithms,
				const uint8_t key[UET_TSS_KEY_LEN],
				const struct uet_net_piece *message,
				uint8_t mac[UET_CMAC_LEN])
{
	char cipher[] = "AES-256-CBC";
	const OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher,
				       sizeof(cipher) - 1),
		OSSL_PARAM_END,
	};
	EVP_MAC_CTX *context = EVP_MAC_CTX_new(algorithms->cmac);
	size_t len;
	bool ok = context &&
		  EVP_MAC_init(context, key, UET_TSS_KEY_LEN, params) &&
		  EVP_MAC_update(context, message->base, message->len) &&
		  EVP_MAC_final(context, mac, &len, UET_CMAC_LEN);

	EVP_MAC_CTX_free(context);
	return ok;
}

/* No call says where the state is, but one says where in it the IV is. */
static inline struct uet_net_piece uet_evp_state(EVP_CIPHER_CTX *gcm)
{
	void *iv = NULL;
	OSSL_PARAM params[] = {
		OSSL_PARAM_octet_ptr(OSSL_CIPHER_PARAM_IV, &iv, UET_TSS_IV_LEN),
		OSSL_PARAM_END,
	};

	if (!EVP_CIPHER_CTX_get_params(gcm, params) || !iv)
		return (struct uet_net_piece){0};
	return (struct uet_net_piece){
		(const uint8_t *) ((uintptr_t) iv - STATE_BEFORE_IV),
		STATE_BEFORE_IV + STATE_AFTER_IV};
}

/* EVP_CIPHER_CTX_ctrl() would only translate the ICV into this parameter. */
#define ICV_PARAMS(icv)                                                     \
	((OSSL_PARAM[]){OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, \
						icv, UET_TSS_ICV_LEN),      \
			OSSL_PARAM_END})

static inline bool uet_evp_get_icv(EVP_CIPHER_CTX *gcm, uint8_t *icv)
{
	return EVP_CIPHER_CTX_get_params(gcm, ICV_PARAMS(icv));
}

static inline bool uet_evp_set_icv(EVP_CIPHER_CTX *gcm, uint8_t *icv)
{
	return EVP_CIPHER_CTX_set_params(gcm, ICV_PARAMS(icv));
}

#else
#include <openssl/cmac.h>

static inline bool uet_evp_fetch(struct uet_tss_algorithms *algorithms)
{
	algorithms->gcm = (EVP_CIPHER *) EVP_aes_256_gcm();
	return algorithms->gcm;
}

static inline void uet_evp_release(struct uet_tss_algorithms *algorithms)
{
}

static inline bool uet_evp_cmac(const struct uet_tss_algorithms *algorithms,
				const uint8_t key[UET_TSS_KEY_LEN],
				const struct uet_net_piece *message,
				uint8_t mac[UET_CMAC_LEN])
{
	CMAC_CTX *context = CMAC_CTX_new();
	size_t len;
	bool ok = context &&
		  CMAC_Init(context, key, UET_TSS_KEY_LEN, EVP_aes_256_cbc(),
			    NULL) &&
		  CMAC_Update(context, message->base, message->len) &&
		  CMAC_Final(context, mac, &len);

	CMAC_CTX_free(context);
	return ok;
}

static inline struct uet_net_piece uet_evp_state(EVP_CIPHER_CTX *gcm)
{
	return (struct uet_net_piece){
		EVP_CIPHER_CTX_get_cipher_data(gcm),
		EVP_CIPHER_impl_ctx_size(EVP_CIPHER_CTX_cipher(gcm))};
}

static inline bool uet_evp_get_icv(EVP_CIPHER_CTX *gcm, uint8_t *icv)
{
	return EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, UET_TSS_ICV_LEN,
				   icv);
}

static inline bool uet_evp_set_icv(EVP_CIPHER_CTX *gcm, uint8_t *icv)
{
	return EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, UET_TSS_ICV_LEN,
				   icv);
}
#endif

#endif
