/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Every call into OpenSSL: key derivation, and sealing and opening with GCM.
 *
 * OpenSSL keeps an error queue for each thread, and the calling thread may be
 * the application's. A stray entry there makes its next SSL_get_error() report
 * a failure. So each function marks the queue and pops back to that mark.
 *
 * On a small packet the calls into EVP cost more than the arithmetic, so there
 * are as few as can be: a context keeps its key.
 */
#include "tss/cipher.h"

#include <openssl/crypto.h>
#include <openssl/err.h>

#include "tss/evp.h"
#include "wire/bytes.h"

#define KDF_BLOCKS 3
/* Up to here, copying a payload behind its head is cheaper than a call. */
#define JOIN_MAX_LEN 1024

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
	bool found;

	*algorithms = (struct uet_tss_algorithms){0};
	/*
	 * A thread of ours may still be sealing while the process exits. This
	 * comes first, as even setting a mark would install the exit handler.
	 */
	if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
		return false;
	ERR_set_mark();
	found = uet_evp_fetch(algorithms);
	ERR_pop_to_mark();
	return found && check_known_answer(algorithms);
}

void uet_tss_algorithms_unload(struct uet_tss_algorithms *algorithms)
{
	ERR_set_mark();
	uet_evp_release(algorithms);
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
	uint8_t bytes[4 + UET_TSS_KDF_MAX_CONTEXT + 2] = {0, 'U', input->label};
	const struct uet_net_piece message = {bytes,
					      4 + input->context_len + 2};
	uint8_t blocks[KDF_BLOCKS][UET_CMAC_LEN];
	bool ok = true;

	memcpy(bytes + 4, input->context, input->context_len);
	uet_put_be16(bytes + message.len - 2, sizeof(*derived) * 8);
	ERR_set_mark();
	/*
	 * Each block has a context of its own. One that was kept would hold the
	 * domain key unconcealed, and OpenSSL before 3.0.3 cannot restart one.
	 */
	for (size_t i = 0; ok && i < KDF_BLOCKS; i++) {
		bytes[0] = i + 1;
		ok = uet_evp_cmac(algorithms, domain_key->bytes, &message,
				  blocks[i]);
	}
	ERR_pop_to_mark();
	if (ok)
		memcpy(derived, blocks, sizeof(*derived));
	uet_tss_wipe(blocks, sizeof(blocks));
	return ok;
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
	    !EVP_EncryptInit_ex(gcm, algorithms->gcm, NULL, NULL, no_iv)) {
		EVP_CIPHER_CTX_free(gcm);
		gcm = NULL;
	} else if (conceal) {
		/* OpenSSL allocates the state that will hold the expanded key.
		 */
		struct uet_net_piece state = uet_evp_state(gcm);

		if (state.base)
			conceal(state.base, state.len);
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
	ok = EVP_EncryptInit_ex(gcm, NULL, NULL, key, NULL);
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
	int written;
	bool ok;

	ERR_set_mark();
	ok = EVP_EncryptInit_ex(gcm, NULL, NULL, NULL, iv) &&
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
	     uet_evp_get_icv(gcm, out + len);
	ERR_pop_to_mark();
	return ok;
}

bool uet_tss_gcm_open(EVP_CIPHER_CTX *gcm, const uint8_t iv[UET_TSS_IV_LEN],
		      const struct uet_net_piece *aad, uint8_t *text,
		      size_t len)
{
	int written;
	bool ok;

	ERR_set_mark();
	ok = EVP_DecryptInit_ex(gcm, NULL, NULL, NULL, iv) &&
	     EVP_DecryptUpdate(gcm, NULL, &written, aad->base,
			       (int) aad->len) &&
	     EVP_DecryptUpdate(gcm, text, &written, text, (int) len) &&
	     uet_evp_set_icv(gcm, text + len) &&
	     EVP_DecryptFinal_ex(gcm, text + len, &written) > 0;
	ERR_pop_to_mark();
	return ok;
}
