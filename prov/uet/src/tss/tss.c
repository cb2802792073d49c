/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Seals and opens the packets of one member of a secure domain.
 *
 * The member has one packet counter, which starts at random and only rises,
 * even when its keys change. docs/security.md says why that keeps every nonce
 * unique.
 */
#include <errno.h>

#include "tss/cache.h"
#include "wire/bytes.h"
#include "wire/tss_hdr.h"

/* A client and its server share a key, so each counts in its own half. */
#define COUNTER_HALF (UET_TSS_COUNTER_END / 2)
#define IPV4_LEN 4
#define MAX_PACKET_LEN UINT16_MAX

/* The worker's lock guards every field. */
struct uet_tss {
	struct uet_env *env;	      /* the FEP's */
	struct uet_tss_config config; /* with random SSI and epoch filled in */
	uint64_t counter;	      /* of the next packet to be sealed */
	uint64_t counter_end;	      /* nothing is sealed from here on */
	unsigned int rekey_shift;     /* the lowest bit of rekey_mask */
	uint64_t key_changes;
	struct uet_tss_cache cache; /* the packet keys in use */
};

/* What the cipher needs for one packet. */
struct cipher_input {
	struct uet_tss_packet_key *key; /* from the cache */
	uint8_t iv[UET_TSS_IV_LEN];	/* the nonce */
	uint8_t aad_bytes[sizeof((struct uet_net_prefix){0}.bytes) +
			  UET_TSS_HDR_MAX_LEN];
	/* Authenticated, not encrypted; in aad_bytes. */
	struct uet_net_piece aad;
};

static void draw_identity(struct uet_tss *tss)
{
	struct uet_tss_config *config = &tss->config;
	struct uet_env *env = tss->env;
	uint64_t first = config->mode == UET_TSS_SERVER ? COUNTER_HALF : 0;

	if (config->source == UET_TSS_SSI_RANDOM)
		config->ssi = 1 + env->random(env) % UINT32_MAX;
	if (!config->has_epoch)
		config->epoch = env->random(env);
	tss->counter_end = config->mode == UET_TSS_CLIENT ? COUNTER_HALF
							  : UET_TSS_COUNTER_END;
	/*
	 * The start is in the lower half of the range, so at least half
	 * remains.
	 */
	tss->counter =
		config->has_counter
			? UET_MAX(config->counter, first)
			: first + env->random(env) %
					  ((tss->counter_end - first) / 2);
}

int uet_tss_domain_open(struct uet_env *env,
			const struct uet_tss_config *config,
			struct uet_tss **opened)
{
	struct uet_tss *tss;
	int ret;

	if (uet_tss_config_fault(config))
		return -EINVAL;
	tss = uet_zalloc(env, sizeof(*tss));
	if (!tss)
		return -ENOMEM;
	if (config->conceal)
		config->conceal(tss->config.keys, sizeof(tss->config.keys));
	tss->env = env;
	tss->config = *config;
	if (config->mode != UET_TSS_CLUSTER)
		tss->config.rekey_mask = 0;
	if (tss->config.rekey_mask)
		tss->rekey_shift = __builtin_ctzll(tss->config.rekey_mask);
	draw_identity(tss);

	ret = uet_tss_cache_init(&tss->cache, env, &tss->config);
	if (ret) {
		uet_tss_domain_close(tss);
		return ret;
	}
	*opened = tss;
	return 0;
}

const char *uet_tss_open_cause(int error)
{
	if (error == -ELIBBAD)
		return "OpenSSL's AES-256-CMAC fails a known-answer test, so "
		       "no "
		       "other host would derive the same keys; update "
		       "libcrypto, or check the providers in openssl.cnf";
	return strerror(-error);
}

void uet_tss_domain_freeze(struct uet_tss *tss)
{
	tss->cache.frozen = true;
}

void uet_tss_domain_close(struct uet_tss *tss)
{
	struct uet_env *env;

	if (!tss)
		return;
	env = tss->env;
	uet_tss_cache_fini(&tss->cache);
	uet_tss_wipe(tss, sizeof(*tss));
	uet_free(env, tss);
}

void uet_tss_key_install(struct uet_tss *tss, unsigned int key_index,
			 const struct uet_tss_key *key)
{
	tss->key_changes++;
	uet_tss_cache_purge(&tss->cache, key_index);
	tss->config.keys[key_index] = *key;
	tss->config.has_key[key_index] = true;
}

bool uet_tss_key_switch(struct uet_tss *tss, unsigned int key_index)
{
	if (!tss->config.has_key[key_index])
		return false;
	tss->key_changes += tss->config.send_index != key_index;
	tss->config.send_index = key_index;
	return true;
}

bool uet_tss_key_retire(struct uet_tss *tss, unsigned int key_index)
{
	if (key_index == tss->config.send_index)
		return false;
	tss->key_changes++;
	uet_tss_cache_purge(&tss->cache, key_index);
	uet_tss_wipe(&tss->config.keys[key_index],
		     sizeof(tss->config.keys[key_index]));
	tss->config.has_key[key_index] = false;
	return true;
}

uint64_t uet_tss_key_changes(const struct uet_tss *tss)
{
	return tss->key_changes;
}

uint64_t uet_tss_counter(const struct uet_tss *tss)
{
	return tss->counter;
}

size_t uet_tss_cached_keys(const struct uet_tss *tss)
{
	return tss->cache.table.count;
}

static bool has_ssi(const struct uet_tss *tss)
{
	return tss->config.source != UET_TSS_SSI_NONE;
}

size_t uet_tss_header_len(const struct uet_tss *tss)
{
	return has_ssi(tss) ? UET_TSS_HDR_SSI_LEN : UET_TSS_HDR_LEN;
}

/* Without an SSI, `owner` is the address of the member whose key it is. */
static struct uet_tss_packet_key *find_key(struct uet_tss *tss,
					   const struct uet_tss_hdr *hdr,
					   const uint8_t *owner,
					   size_t owner_len)
{
	const struct uet_tss_config *config = &tss->config;
	struct uet_tss_key_name name = {.key_index = hdr->an};

	if (uet_tss_mode_derives(config->mode)) {
		name.rekey =
			(hdr->counter & config->rekey_mask) >> tss->rekey_shift;
		name.epoch = hdr->epoch;
		name.source_len = hdr->sp ? sizeof(hdr->ssi) : owner_len;
		/*
		 * Stored as a whole word, because the hash loads it as one, and
		 * a narrower store would stall that load.
		 */
		if (uet_likely(hdr->sp))
			name.source[0] = htobe64((uint64_t) hdr->ssi << 32);
		else
			memcpy(name.source, owner, owner_len);
	} else if (config->mode == UET_TSS_DIRECT && !hdr->sp &&
		   owner_len != IPV4_LEN) {
		/*
		 * An IPv6 address does not fit in the nonce, so without an SSI
		 * two members could use the same nonce.
		 */
		return NULL;
	}
	return uet_tss_cache_get(&tss->cache, &name);
}

static bool prepare(struct uet_tss *tss, const struct uet_net_prefix *prefix,
		    const struct uet_tss_hdr *hdr, const uint8_t *hdr_bytes,
		    bool to_client, struct cipher_input *in)
{
	size_t hdr_len = uet_tss_header_len(tss);
	size_t addr_len = uet_net_prefix_ip_len(prefix);
	uint32_t source_id = hdr->sp ? hdr->ssi
			     : addr_len == IPV4_LEN
				     ? uet_get_be32(prefix->bytes)
				     : hdr->sdi;

	in->key = find_key(tss, hdr, prefix->bytes + (to_client ? addr_len : 0),
			   addr_len);
	if (uet_unlikely(!in->key))
		return false;

	/* The last 8 bytes of the header are its epoch and counter. */
	uet_put_be32(in->iv, source_id ^ uet_get_be32(in->key->iv_mask));
	uet_put_be64(
		in->iv + sizeof(source_id),
		uet_get_be64(hdr_bytes + hdr_len - sizeof(uint64_t)) ^
			uet_get_be64(in->key->iv_mask + sizeof(source_id)));

	memcpy(in->aad_bytes, prefix->bytes, sizeof(prefix->bytes));
	memcpy(in->aad_bytes + prefix->len, hdr_bytes, hdr_len);
	in->aad = (struct uet_net_piece){in->aad_bytes, prefix->len + hdr_len};
	return true;
}

bool uet_tss_seal(struct uet_tss *tss, const struct uet_net_prefix *prefix,
		  uint32_t peer_id, const struct uet_net_piece *head,
		  const struct uet_net_piece *payload, uint8_t *out)
{
	const struct uet_tss_config *config = &tss->config;
	bool server = config->mode == UET_TSS_SERVER;
	struct uet_tss_hdr hdr = {
		.sp = has_ssi(tss),
		.an = config->send_index,
		.sdi = config->sdi,
		.ssi = server ? peer_id : config->ssi,
		.epoch = config->epoch,
		.counter = tss->counter,
	};
	struct cipher_input in;
	size_t hdr_len;

	/* A server has no key for a client that it has not heard from. */
	if (uet_unlikely(tss->counter >= tss->counter_end ||
			 (hdr.sp && !hdr.ssi)))
		return false;
	tss->counter++;
	hdr_len = uet_tss_hdr_build(out, &hdr);
	if (!prepare(tss, prefix, &hdr, out, server, &in) ||
	    !uet_tss_gcm_seal(in.key->gcm, in.iv, &in.aad, head, payload,
			      out + hdr_len))
		return false;
	uet_tss_cache_keep(&tss->cache, in.key);
	return true;
}

static bool is_for_domain(const struct uet_tss *tss,
			  const struct uet_tss_hdr *hdr)
{
	const struct uet_tss_config *config = &tss->config;

	/* A new epoch is how a server locks out the clients of the old one. */
	return hdr->sdi == config->sdi && hdr->sp == has_ssi(tss) &&
	       (config->mode != UET_TSS_SERVER || hdr->epoch == config->epoch);
}

bool uet_tss_open(struct uet_tss *tss, const struct uet_net_prefix *prefix,
		  uint8_t *packet, size_t len, uint32_t *peer_id)
{
	struct uet_tss_hdr hdr;
	size_t hdr_len = uet_tss_hdr_parse(&hdr, packet, len);
	struct cipher_input in;

	if (!hdr_len || len < hdr_len + UET_TSS_ICV_LEN ||
	    len > MAX_PACKET_LEN || !is_for_domain(tss, &hdr) ||
	    !prepare(tss, prefix, &hdr, packet, false, &in) ||
	    !uet_tss_gcm_open(in.key->gcm, in.iv, &in.aad, packet + hdr_len,
			      len - hdr_len - UET_TSS_ICV_LEN))
		return false;
	uet_tss_cache_keep(&tss->cache, in.key);
	*peer_id = hdr.ssi;
	return true;
}
