/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_keygen: makes, checks and rotates key files. It never prints a key. */
#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/tool.h"
#include "keygen/store.h"
#include "runtime/keys.h"
#include "tss/cipher.h"
#include "tss/keyfile.h"
#include "wire/bytes.h"

/* clang-format off */
static const char help[] =
"Usage: uet_keygen [OPTION]... FILE\n"
"Make a key file; set FI_UET_TSS_KEY_FILE=FILE to encrypt a job's traffic.\n"
"\n"
"  -f, --force        replace FILE if it exists\n"
"  -c, --check        describe FILE, with a fingerprint of each key\n"
"  -r, --rotate STEP  change the key of FILE under a running job;\n"
"                     the steps are add, switch and retire, in that order\n"
"\n"
"For domains whose identities you manage:\n"
"  -m, --mode MODE    cluster (the default), direct or server\n"
"      --sdi N        the domain's number (default: random)\n"
"      --ssi N        this member's number, unique in the domain\n"
"      --epoch N      0 to 65535, new for each run\n"
"      --from OTHER   make another member of the domain of key file OTHER;\n"
"                     from a server's file, a client\n"
"\n"
"  -h, --help         print this text\n"
"  -V, --version      print the version\n";
/* clang-format on */

static const struct uet_tool tool = {"uet_keygen", help};

enum step {
	STEP_ADD,
	STEP_SWITCH,
	STEP_RETIRE
};
enum {
	OPT_SDI = 256,
	OPT_SSI,
	OPT_EPOCH,
	OPT_FROM
};

struct options {
	const char *path;
	const char *from;
	bool force, check, rotate;
	bool has_mode, has_epoch;
	size_t step, mode;
	uint64_t sdi, ssi, epoch; /* the first two are 0 unless given */
};

static uint64_t number_option(const char *name, uint64_t min, uint64_t max)
{
	uint64_t value;

	if (!uet_parse_uint(optarg, &value) || value < min || value > max)
		uet_tool_usage_error(&tool,
				     "--%s takes %" PRIu64 " to %" PRIu64
				     ", not \"%s\"",
				     name, min, max, optarg);
	return value;
}

static void take_option(struct options *options, int option)
{
	static const char *const steps[] = {"add", "switch", "retire"};

	switch (option) {
	case 'f':
		options->force = true;
		break;
	case 'c':
		options->check = true;
		break;
	case 'r':
		options->rotate = true;
		if (!uet_parse_word(optarg, steps, UET_COUNT_OF(steps),
				    &options->step))
			uet_tool_usage_error(&tool,
					     "--rotate takes add, switch or "
					     "retire, not \"%s\"",
					     optarg);
		break;
	case 'm':
		options->has_mode = true;
		if (!uet_parse_word(optarg, uet_keyfile_modes, UET_TSS_CLIENT,
				    &options->mode))
			uet_tool_usage_error(&tool,
					     "--mode takes cluster, direct or "
					     "server, not \"%s\"",
					     optarg);
		break;
	case OPT_SDI:
		options->sdi = number_option("sdi", 1, UET_TSS_MAX_SDI);
		break;
	case OPT_SSI:
		options->ssi = number_option("ssi", 1, UINT32_MAX);
		break;
	case OPT_EPOCH:
		options->has_epoch = true;
		options->epoch = number_option("epoch", 0, UINT16_MAX);
		break;
	default:
		options->from = optarg;
	}
}

static void parse_options(int argc, char **argv, struct options *options)
{
	static const struct option longs[] = {
		{"force", no_argument, NULL, 'f'},
		{"check", no_argument, NULL, 'c'},
		{"rotate", required_argument, NULL, 'r'},
		{"mode", required_argument, NULL, 'm'},
		{"sdi", required_argument, NULL, OPT_SDI},
		{"ssi", required_argument, NULL, OPT_SSI},
		{"epoch", required_argument, NULL, OPT_EPOCH},
		{"from", required_argument, NULL, OPT_FROM},
		UET_TOOL_OPTIONS,
	};
	int option, count = 0;

	for (; (option = uet_tool_getopt(&tool, argc, argv, "fcr:m:", longs)) !=
	       -1;
	     count++)
		take_option(options, option);
	if (optind != argc - 1 || !argv[optind][0])
		uet_tool_usage_error(&tool, "give the name of one key file");
	if ((options->check || options->rotate) && count > 1)
		uet_tool_usage_error(
			&tool, "--check and --rotate take no other option");
	if (options->from && (options->has_mode || options->sdi))
		uet_tool_usage_error(
			&tool, "--from takes the mode and sdi from its file");
	options->path = argv[optind];
}

static bool fail(const char *path, const char *cause)
{
	uet_tool_error(&tool, "%s: %s", path, cause);
	return false;
}

static bool draw(void *bytes, size_t len)
{
	return !getentropy(bytes, len) ||
	       fail("no random numbers", strerror(errno));
}

static bool load(const char *path, struct uet_tss_config *config)
{
	char why[UET_KEYS_WHY_LEN];
	struct uet_keys *keys;

	if (uet_keys_read_file(path, &keys, why)) {
		uet_tool_error(&tool, "%s", why);
		return false;
	}
	*config = *uet_keys_config(keys);
	uet_keys_free(keys);
	return true;
}

static bool store(const char *path, const struct uet_tss_config *config,
		  enum uet_store_how how)
{
	int ret = uet_store_keys(path, config, how);

	if (ret == -EEXIST)
		return fail(path, "exists already; --rotate changes its key "
				  "under a running job, --force replaces it");
	if (ret == -EINVAL)
		return fail(path, "not a regular file");
	return !ret || fail(path, strerror(-ret));
}

static bool derive(const struct uet_tss_key *key,
		   const struct uet_tss_kdf_input *input,
		   struct uet_tss_key *derived)
{
	struct uet_tss_algorithms algorithms = {0};
	bool ok = uet_tss_algorithms_load(&algorithms) &&
		  uet_tss_kdf(&algorithms, key, input, derived);

	uet_tss_algorithms_unload(&algorithms);
	return ok || fail("OpenSSL", "cannot derive a key with AES-256-CMAC");
}

static bool describe(const struct uet_tss_config *config)
{
	/* No packet key has this label. */
	const struct uet_tss_kdf_input fingerprint = {.label = 'F'};
	struct uet_tss_key derived;

	printf("%s mode, sdi %" PRIu32, uet_keyfile_modes[config->mode],
	       config->sdi);
	if (config->source == UET_TSS_SSI_GIVEN)
		printf(", ssi %" PRIu32, config->ssi);
	if (config->source == UET_TSS_SSI_NONE)
		printf(", no ssi");
	if (config->has_epoch)
		printf(", epoch %u", config->epoch);
	printf("\n");
	for (unsigned int index = 0; index < UET_TSS_KEY_COUNT; index++) {
		if (!config->has_key[index])
			continue;
		if (!derive(&config->keys[index], &fingerprint, &derived))
			return false;
		printf("key%u: fingerprint %016" PRIx64 ", %s\n", index,
		       uet_get_be64(derived.bytes),
		       index == config->send_index ? "seals and opens"
						   : "only opens");
	}
	return true;
}

static bool rotate(const char *path, enum step step,
		   struct uet_tss_config *config)
{
	unsigned int other = !config->send_index;

	if (step == STEP_ADD) {
		if (config->mode == UET_TSS_CLIENT)
			return fail(path, "a client's key comes from its "
					  "server's file: use --from");
		if (config->has_key[other])
			return fail(path, "has two keys already; switch and "
					  "retire come before the next add");
		if (!draw(&config->keys[other], sizeof(config->keys[other])))
			return false;
	} else if (!config->has_key[other]) {
		return fail(path, "has only one key; --rotate add comes first");
	}
	if (step == STEP_SWITCH)
		config->send_index = other;
	else
		config->has_key[other] = step == STEP_ADD;
	return store(path, config, UET_STORE_UPDATE) && describe(config);
}

static bool new_domain(const struct options *options,
		       struct uet_tss_config *config)
{
	uint64_t random = 0;

	if (!draw(&random, sizeof(random)))
		return false;
	uet_tss_config_init(config, options->sdi
					    ? options->sdi
					    : 1 + random % UET_TSS_MAX_SDI);
	config->mode = options->mode;
	config->has_key[0] = true;
	return draw(&config->keys[0], sizeof(config->keys[0]));
}

static bool server_to_client(const struct options *options,
			     struct uet_tss_config *config)
{
	struct uet_tss_kdf_input input;
	uint8_t ssi[sizeof(uint32_t)];

	if (options->has_epoch)
		uet_tool_usage_error(&tool, "a client has its server's epoch");
	uet_put_be32(ssi, options->ssi);
	uet_tss_kdf_input_fill(&input, UET_TSS_SERVER, config->epoch, 0, ssi,
			       sizeof(ssi));
	config->mode = UET_TSS_CLIENT;
	for (unsigned int index = 0; index < UET_TSS_KEY_COUNT; index++)
		if (config->has_key[index] &&
		    !derive(&config->keys[index], &input, &config->keys[index]))
			return false;
	return true;
}

static bool join_domain(const struct options *options,
			struct uet_tss_config *config)
{
	if (!options->ssi)
		uet_tool_usage_error(&tool,
				     "--from needs the new member's --ssi");
	if (!load(options->from, config))
		return false;
	if (config->mode == UET_TSS_CLIENT)
		return fail(options->from,
			    "a client's key serves no other member");
	if (config->source == UET_TSS_SSI_NONE)
		return fail(options->from,
			    "the members of this domain have no ssi");
	return config->mode != UET_TSS_SERVER ||
	       server_to_client(options, config);
}

static bool create(const struct options *options, struct uet_tss_config *config)
{
	const char *fault;

	if (!(options->from ? join_domain(options, config)
			    : new_domain(options, config)))
		return false;
	if (options->ssi) {
		config->source = UET_TSS_SSI_GIVEN;
		config->ssi = options->ssi;
	}
	if (options->has_epoch) {
		config->has_epoch = true;
		config->epoch = options->epoch;
	}
	fault = uet_tss_config_fault(config);
	if (fault)
		uet_tool_usage_error(&tool, "%s", fault);
	return store(options->path, config,
		     options->force ? UET_STORE_REPLACE : UET_STORE_NEW);
}

int main(int argc, char **argv)
{
	struct options options = {0};
	struct uet_tss_config config;
	bool ok;

	parse_options(argc, argv, &options);
	prctl(PR_SET_DUMPABLE, 0);
	if (options.check)
		ok = load(options.path, &config) && describe(&config);
	else if (options.rotate)
		ok = load(options.path, &config) &&
		     rotate(options.path, options.step, &config);
	else
		ok = create(&options, &config);
	uet_tss_wipe(&config, sizeof(config));
	return uet_tool_finish(&tool, ok ? UET_EXIT_OK : UET_EXIT_FAILURE);
}
