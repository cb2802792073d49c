/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every call into OpenSSL: key derivation, and sealing and opening with GCM.
 *
 * OpenSSL keeps an error queue for each thread, and the calling thread may be
 * the application's. A stray entry there makes its next SSL_get_error() report
 * a failure. So each function marks the queue and pops back to that mark.
 *
 * On a small packet the calls into EVP cost more than the arithmetic, so there
 * are as few as can be: a context keeps its key, and the ICV moves as a
 * parameter, which EVP_CIPHER_CTX_ctrl() would only translate it into.
 */
#include "tss/cipher.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "wire/bytes.h"

#define BLOCK_LEN 16
#define KDF_BLOCKS 3
/* Up to here, copying a payload behind its head is cheaper than a call. */
#define JOIN_MAX_LEN 1024
/* OpenSSL 3's GCM state, about 1 KiB, lies within this of its IV. */
#define STATE_BEFORE_IV 256
#define STATE_AFTER_IV 1280

void uet_tss_wipe(void *memory, size_t size)
{
	explicit_bzero(memory, size);
}

/*
 * Derives a key whose value is published. A library that gets it wrong would
 * seal packets that no other host can open.
 */
static bool check_known_answer(struct uet_tss_algorithms *algorithms)
{
	static const struct uet_tss_key domain_key = {
		.bytes = {0x34, 0x44, 0x8a, 0x06, 0x42, 0x92, 0x60, 0x1b,
			  0x11, 0xa0, 0x97, 0x8f, 0x56, 0xa2, 0xd3, 0x4c,
			  0xf3, 0xfc, 0x35, 0xed, 0xe1, 0xa6, 0xbc, 0x04,
			  0xf8, 0xdb, 0x3e, 0x52, 0x43, 0xa2, 0xb0, 0xca},
	};
	static const struct uet_tss_key answer = {
		.bytes = {0x15, 0x1b, 0x4d, 0xdb, 0x30, 0x11, 0x29, 0x71,
			  0xdd, 0xef, 0xf3, 0x21, 0x30, 0x00, 0xee, 0x74,
			  0xd8, 0xf1, 0x8a, 0xac, 0x21, 0x35, 0x60, 0x1f,
			  0x1e, 0x52, 0x15, 0xe5, 0x05, 0xfe, 0xd4, 0x49},
		.iv_mask = {0xa7, 0xc6, 0x99, 0x2c, 0x26, 0xb0, 0xbd, 0x5d,
			    0xd5, 0xc2, 0x0e, 0x0c},
	};
	static const uint8_t source[] = {192, 168, 42, 1};
	const uint16_t epoch = 0x1dc0;
	const uint32_t rekey = 0x74e5;
	struct uet_tss_kdf_input input;
	struct uet_tss_key derived;

	uet_tss_kdf_input_fill(&input, UET_TSS_CLUSTER, epoch, rekey, source,
			       sizeof(source));
	if (!uet_tss_kdf(algorithms, &domain_key, &input, &derived))
		return false;
	algorithms->wrong_answer =
		memcmp(&derived, &answer, sizeof(answer)) != 0;
	return !algorithms->wrong_answer;
}

bool uet_tss_algorithms_load(struct uet_tss_algorithms *algorithms)
{
	*algorithms = (struct uet_tss_algorithms){0};
	/*
	 * A thread of ours may still be sealing while the process exits. This
	 * comes first, as even setting a mark would install the exit handler.
	 */
	if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
		return false;
	ERR_set_mark();
	algorithms->gcm = EVP_CIPHER_fetch(NULL, "AES-256-GCM", NULL);
	algorithms->cmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_CMAC, NULL);
	ERR_pop_to_mark();
	return algorithms->gcm && algorithms->cmac &&
	       check_known_answer(algorithms);
}

void uet_tss_algorithms_unload(struct uet_tss_algorithms *algorithms)
{
	ERR_set_mark();
	EVP_CIPHER_free(algorithms->gcm);
	EVP_MAC_free(algorithms->cmac);
	ERR_pop_to_mark();
}

void uet_tss_kdf_input_fill(struct uet_tss_kdf_input *input,
			    enum uet_tss_mode mode, uint16_t epoch,
			    uint32_t rekey, const uint8_t *source,
			    size_t source_len)
{
	size_t at = source_len > sizeof(uint32_t) ? sizeof(uint32_t) : 0;

	memset(input, 0, sizeof(*input));
	input->label = mode == UET_TSS_CLUSTER ? '1' : '2';
	uet_put_be16(input->context + at, epoch);
	at += sizeof(epoch);
	uet_put_be32(input->context + at, rekey);
	at += sizeof(rekey);
	memcpy(input->context + at, source, source_len);
	input->context_len = at + source_len;
}

/*
 * SP 800-108 in counter mode. TSS counts in one byte and gives the length in
 * two, which OpenSSL 3.0's KBKDF cannot be told to do.
 */
bool uet_tss_kdf(const struct uet_tss_algorithms *algorithms,
		 const struct uet_tss_key *domain_key,
		 const struct uet_tss_kdf_input *input,
		 struct uet_tss_key *derived)
{
	char cipher[] = "AES-256-CBC";
	const OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher,
				       sizeof(cipher) - 1),
		OSSL_PARAM_END,
	};
	uint8_t message[4 + UET_TSS_KDF_MAX_CONTEXT + 2] = {0, 'U',
							    input->label};
	size_t len = 4 + input->context_len + 2, got;
	uint8_t blocks[KDF_BLOCKS][BLOCK_LEN];
	EVP_MAC_CTX *mac;
	bool ok;

	ERR_set_mark();
	/* Not kept: it holds the domain key where we cannot conceal it. */
	mac = EVP_MAC_CTX_new(algorithms->cmac);
	ok = mac && EVP_MAC_CTX_set_params(mac, params);
	memcpy(message + 4, input->context, input->context_len);
	uet_put_be16(message + len - 2, sizeof(*derived) * 8);
	for (size_t i = 0; ok && i < KDF_BLOCKS; i++) {
		message[0] = i + 1;
		/* Without a key, OpenSSL before 3.0.3 does not start afresh. */
		ok = EVP_MAC_init(mac, domain_key->bytes, UET_TSS_KEY_LEN,
				  NULL) &&
		     EVP_MAC_update(mac, message, len) &&
		     EVP_MAC_final(mac, blocks[i], &got, BLOCK_LEN);
	}
	if (ok)
		memcpy(derived, blocks, sizeof(*derived));
	uet_tss_wipe(blocks, sizeof(blocks));
	EVP_MAC_CTX_free(mac);
	ERR_pop_to_mark();
	return ok;
}

/*
 * OpenSSL allocates the state that will hold the expanded key. It has no call
 * that says where, but it does say where in that state the IV is.
 */
static void conceal_state(EVP_CIPHER_CTX *gcm,
			  void (*conceal)(const void *memory, size_t size))
{
	void *iv = NULL;
	OSSL_PARAM params[] = {
		OSSL_PARAM_octet_ptr(OSSL_CIPHER_PARAM_IV, &iv, UET_TSS_IV_LEN),
		OSSL_PARAM_END,
	};

	if (EVP_CIPHER_CTX_get_params(gcm, params) && iv)
		conceal((void *) ((uintptr_t) iv - STATE_BEFORE_IV),
			STATE_BEFORE_IV + STATE_AFTER_IV);
}

EVP_CIPHER_CTX *uet_tss_gcm_alloc(const struct uet_tss_algorithms *algorithms,
				  void (*conceal)(const void *memory,
						  size_t size))
{
	static const uint8_t no_iv[UET_TSS_IV_LEN];
	EVP_CIPHER_CTX *gcm;

	ERR_set_mark();
	gcm = EVP_CIPHER_CTX_new();
	if (!gcm ||
	    !EVP_EncryptInit_ex2(gcm, algorithms->gcm, NULL, no_iv, NULL)) {
		EVP_CIPHER_CTX_free(gcm);
		gcm = NULL;
	} else if (conceal) {
		conceal_state(gcm, conceal);
	}
	ERR_pop_to_mark();
	return gcm;
}

void uet_tss_gcm_free(EVP_CIPHER_CTX *gcm)
{
	ERR_set_mark();
	EVP_CIPHER_CTX_free(gcm);
	ERR_pop_to_mark();
}

bool uet_tss_gcm_set_key(EVP_CIPHER_CTX *gcm,
			 const uint8_t key[UET_TSS_KEY_LEN])
{
	bool ok;

	ERR_set_mark();
	ok = EVP_EncryptInit_ex2(gcm, NULL, key, NULL, NULL);
	ERR_pop_to_mark();
	return ok;
}

/* With no `out`, the bytes are only authenticated. */
static bool encrypt_piece(EVP_CIPHER_CTX *gcm, uint8_t *out, const uint8_t *in,
			  size_t len)
{
	int written;

	return !len || EVP_EncryptUpdate(gcm, out, &written, in, (int) len);
}

bool uet_tss_gcm_seal(EVP_CIPHER_CTX *gcm, const uint8_t iv[UET_TSS_IV_LEN],
		      const struct uet_net_piece *aad,
		      const struct uet_net_piece *head,
		      const struct uet_net_piece *payload, uint8_t *out)
{
	size_t len = head->len + payload->len;
	OSSL_PARAM icv[] = {
		OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, out + len,
					UET_TSS_ICV_LEN),
		OSSL_PARAM_END,
	};
	int written;
	bool ok;

	ERR_set_mark();
	ok = EVP_EncryptInit_ex2(gcm, NULL, NULL, iv, NULL) &&
	     encrypt_piece(gcm, NULL, aad->base, aad->len);

	if (head->len && payload->len && payload->len <= JOIN_MAX_LEN) {
		memcpy(out, head->base, head->len);
		memcpy(out + head->len, payload->base, payload->len);
		ok = ok && encrypt_piece(gcm, out, out, len);
	} else {
		ok = ok && encrypt_piece(gcm, out, head->base, head->len) &&
		     encrypt_piece(gcm, out + head->len, payload->base,
				   payload->len);
	}
	ok = ok && EVP_EncryptFinal_ex(gcm, out + len, &written) &&
	     EVP_CIPHER_CTX_get_params(gcm, icv);
	ERR_pop_to_mark();
	return ok;
}

bool uet_tss_gcm_open(EVP_CIPHER_CTX *gcm, const uint8_t iv[UET_TSS_IV_LEN],
		      const struct uet_net_piece *aad, uint8_t *text,
		      size_t len)
{
	const OSSL_PARAM icv[] = {
		OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + len,
					UET_TSS_ICV_LEN),
		OSSL_PARAM_END,
	};
	int written;
	bool ok;

	ERR_set_mark();
	ok = EVP_DecryptInit_ex2(gcm, NULL, NULL, iv, NULL) &&
	     EVP_DecryptUpdate(gcm, NULL, &written, aad->base,
			       (int) aad->len) &&
	     EVP_DecryptUpdate(gcm, text, &written, text, (int) len) &&
	     EVP_CIPHER_CTX_set_params(gcm, icv) &&
	     EVP_DecryptFinal_ex(gcm, text + len, &written) > 0;
	ERR_pop_to_mark();
	return ok;
}
