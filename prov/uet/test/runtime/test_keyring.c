/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Key files on disk, and where their keys end up in memory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/keyring.h"
#include "test/tss/tss_test.h"
#include "tss/cipher.h"
#include "tss/keyfile.h"

#define PATH "job.key"

static char directory[] = "/tmp/uet-keys-XXXXXX";
static char why[UET_KEYS_WHY_LEN];

static void write_text(const char *text, mode_t mode)
{
	int fd = open(PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	assert_int_equal(fchmod(fd, mode), 0);
	close(fd);
}

static void write_keys(const struct uet_tss_config *config, mode_t mode)
{
	char text[UET_KEYFILE_TEXT_LEN];

	uet_keyfile_format(config, text);
	write_text(text, mode);
	uet_tss_wipe(text, sizeof(text));
}

static struct uet_keyring *ring_of_file(void)
{
	struct uet_keyring *ring = NULL;
	struct uet_keys *keys;

	assert_int_equal(uet_keys_read_file(PATH, &keys, why), 0);
	assert_int_equal(uet_keyring_open(&host.env, keys, &ring, why), 0);
	assert_true(uet_keyring_matches(ring, keys));
	uet_keys_free(keys);
	return ring;
}

/* Until a reading that the poll began has been taken. */
static void poll_fully(struct uet_keyring *ring, uint64_t now_ns)
{
	uet_keyring_poll(ring, now_ns);
	for (int waited_ms = 0; uet_keyring_is_reading(ring); waited_ms++) {
		assert_true(waited_ms < 30000);
		usleep(1000);
		uet_keyring_poll(ring, now_ns);
	}
}

static struct uet_keys *keys_of(const struct uet_tss_config *config)
{
	char text[UET_KEYFILE_TEXT_LEN];
	size_t len = uet_keyfile_format(config, text);
	struct uet_keys *keys;

	assert_int_equal(uet_keys_read_text(text, len, &keys, why), 0);
	return keys;
}

static void assert_refused(const char *path, int error, const char *cause)
{
	struct uet_keys *keys;

	assert_int_equal(uet_keys_read_file(path, &keys, why), -error);
	if (!strstr(why, path) || !strstr(why, cause))
		fail_msg("%s", why);
}

static void bad_files_are_named(void **state)
{
	struct uet_tss_config config = cluster_config(1);

	assert_refused("absent", ENOENT, "No such file");
	assert_refused(directory, EINVAL, "not a regular file");
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_refused("fifo", EINVAL, "not a regular file");
	unlink("fifo");
	write_keys(&config, 0644);
	assert_refused(PATH, EACCES, "world-readable (mode 0644)");
	write_keys(&config, 0602);
	assert_refused(PATH, EACCES, "world-writable");
	write_text("format = 1\nsdi = x\n", 0600);
	assert_refused(PATH, EINVAL, "line 2: sdi");
	assert_int_equal(truncate(PATH, 1 << 30), 0);
	assert_refused(PATH, EINVAL, "longer than");
	write_keys(&config, 0640);
	uet_keyring_close(ring_of_file());
}

static void a_changed_file_is_followed(void **state)
{
	struct uet_tss_config old = cluster_config(1), new = cluster_config(2);
	struct uet_tss *old_peer = domain_of(&old), *new_peer = domain_of(&new);
	struct uet_keyring *ring;
	struct uet_tss *tss;

	write_keys(&old, 0600);
	ring = ring_of_file();
	tss = uet_keyring_tss(ring);
	poll_fully(ring, 10 * UET_SEC);

	write_keys(&new, 0600);
	assert_int_equal(chdir("/"), 0);
	poll_fully(ring, 10 * UET_SEC + 500 * UET_MS);
	assert_true(opens(old_peer, sealed_by(tss)));
	poll_fully(ring, 11 * UET_SEC);
	assert_true(opens(new_peer, sealed_by(tss)));
	assert_false(opens(tss, sealed_by(old_peer)));
	assert_int_equal(chdir(directory), 0);

	/* Sooner when authentication fails. */
	write_keys(&old, 0600);
	host.env.stats.drop_auth++;
	poll_fully(ring, 11 * UET_SEC + 100 * UET_MS);
	assert_true(opens(tss, sealed_by(old_peer)));
	assert_int_equal(host.warnings, 0);

	/* A bad file changes nothing, and is reported once. */
	new.sdi++;
	write_keys(&new, 0600);
	poll_fully(ring, 20 * UET_SEC);
	unlink(PATH);
	poll_fully(ring, 30 * UET_SEC);
	assert_int_equal(host.warnings, 1);
	assert_non_null(strstr(host.warning, PATH));
	assert_true(opens(old_peer, sealed_by(tss)));

	uet_keyring_close(ring);
	uet_tss_domain_close(old_peer);
	uet_tss_domain_close(new_peer);
}

static void the_application_rotates(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct uet_tss *peer = domain_of(&config);
	struct uet_keys *keys = keys_of(&config);
	struct uet_keyring *ring;

	assert_int_equal(uet_keyring_open(&host.env, keys, &ring, why), 0);
	config.has_key[1] = true;
	config.keys[1] = key_of(2);
	config.send_index = 1;
	uet_tss_key_install(peer, 1, &config.keys[1]);
	for (int step = 0; step < 2; step++) {
		uet_keys_free(keys);
		config.has_key[0] = !step;
		keys = keys_of(&config);
		assert_false(uet_keyring_matches(ring, keys));
		assert_int_equal(uet_keyring_update(ring, keys, why), 0);
		assert_true(uet_keyring_matches(ring, keys));
		assert_true(header_of(sealed_by(uet_keyring_tss(ring))).an);
		assert_true(opens(peer, sealed_by(uet_keyring_tss(ring))));
		assert_int_equal(opens(uet_keyring_tss(ring), sealed_by(peer)),
				 !step);
	}
	uet_keys_free(keys);
	uet_keyring_close(ring);
	uet_tss_domain_close(peer);
}

static void a_fixed_identity_has_one_counter(void **state)
{
	struct uet_tss_config config = cluster_config(1);
	struct uet_keyring *ring, *second;
	struct uet_keys *keys;
	uint64_t counter;

	config.mode = UET_TSS_DIRECT;
	config.source = UET_TSS_SSI_GIVEN;
	config.ssi = 5;
	config.has_epoch = true;
	keys = keys_of(&config);
	assert_int_equal(uet_keyring_open(&host.env, keys, &ring, why), 0);
	assert_int_equal(uet_keyring_open(&host.env, keys, &second, why),
			 -EBUSY);
	counter = header_of(sealed_by(uet_keyring_tss(ring))).counter;
	uet_keyring_close(ring);
	assert_int_equal(uet_keyring_open(&host.env, keys, &ring, why), 0);
	assert_int_equal(header_of(sealed_by(uet_keyring_tss(ring))).counter,
			 counter + 1);
	uet_keyring_close(ring);
	uet_keys_free(keys);
}

/* Held inverted, so that the search does not find itself. */
#define NEEDLE_LEN 16

static size_t count_in(const uint8_t *at, const uint8_t *end,
		       const uint8_t needle[NEEDLE_LEN])
{
	size_t count = 0;

	for (; at + NEEDLE_LEN <= end; at++) {
		size_t i = 0;

		while (i < NEEDLE_LEN && (at[i] ^ needle[i]) == 0xff)
			i++;
		count += i == NEEDLE_LEN;
	}
	return count;
}

/* In this process's writable memory: what a core dump omits, or the rest. */
static size_t copies(const uint8_t needle[NEEDLE_LEN], bool concealed)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	uintptr_t start = 0, end = 0;
	char line[512], *rest;
	size_t count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps)) {
		uintptr_t first = strtoull(line, &rest, 16);

		if (*rest == '-') {
			start = first;
			end = strtoull(rest + 1, NULL, 16);
		} else if (start && strstr(line, "VmFlags: rd wr") &&
			   !!strstr(line, " dd") == concealed) {
			count += count_in((uint8_t *) start, (uint8_t *) end,
					  needle);
		}
	}
	fclose(maps);
	return count;
}

/* Writes a key file; gives the start of its key and of the packet key. */
static void make_needles(uint8_t needles[2][NEEDLE_LEN])
{
	struct uet_tss_config config = cluster_config(0);
	const uint8_t ssi[] = {0, 0, 0, 9};
	struct uet_tss_algorithms algorithms;
	struct uet_tss_kdf_input input;
	unsigned short seed[3] = {9};

	config.source = UET_TSS_SSI_GIVEN;
	config.ssi = 9;
	config.has_epoch = true;
	config.rekey_mask = 0;
	fill_random(config.keys[0].bytes, UET_TSS_KEY_LEN, seed);
	write_keys(&config, 0600);
	uet_tss_kdf_input_fill(&input, config.mode, 0, 0, ssi, sizeof(ssi));
	assert_true(uet_tss_algorithms_load(&algorithms));
	assert_true(uet_tss_kdf(&algorithms, &config.keys[0], &input,
				&config.keys[1]));
	uet_tss_algorithms_unload(&algorithms);
	for (size_t i = 0; i < 2 * NEEDLE_LEN; i++)
		needles[i % 2][i / 2] = ~config.keys[i % 2].bytes[i / 2];
	uet_tss_wipe(&config, sizeof(config));
}

static void keys_stay_out_of_core_dumps(void **state)
{
	uint8_t needles[2][NEEDLE_LEN];
	struct uet_keyring *ring;

#if defined(HAVE_ASAN) || defined(HAVE_TSAN)
	print_message("a sanitizer's address space is too large to search\n");
	skip();
#endif
	make_needles(needles);
	ring = ring_of_file();
	assert_true(
		opens(uet_keyring_tss(ring), sealed_by(uet_keyring_tss(ring))));
	poll_fully(ring, UET_SEC);
	assert_int_not_equal(copies(needles[0], true), 0);
#ifdef __x86_64__
	/* AES-NI's expanded key begins with the key. */
	if (__builtin_cpu_supports("aes"))
		assert_int_not_equal(copies(needles[1], true), 0);
#endif
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(copies(needles[i], false), 0);
	uet_keyring_close(ring);
	for (size_t i = 0; i < 2; i++)
		assert_int_equal(copies(needles[i], false) +
					 copies(needles[i], true),
				 0);
}

static int enter_directory(void **state)
{
	return !mkdtemp(directory) || chdir(directory);
}

static int remove_directory(void **state)
{
	unlink(PATH);
	return rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keys_stay_out_of_core_dumps),
		TEST(bad_files_are_named),
		TEST(a_changed_file_is_followed),
		TEST(the_application_rotates),
		TEST(a_fixed_identity_has_one_counter),
	};

	return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
