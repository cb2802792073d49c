/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* FI_AV_AUTH_KEY: `b` admits the jobs whose keys its address vector holds. */
#include "harness/suite.h"
#include "ofi/compat.h"

/* What the headers may not have yet. */
#define AV_CALL(av, call) \
	(*(struct uet_ops_av *) (av)->ops) UET_OPS_AV_1_20(call)

#define KEY 7
#define FIRST_JOB 0x010203
#define SECOND_JOB 5
#define OTHER_JOB 9

static fi_addr_t first_key, second_key;

static void ask_for_av_keys(struct fi_info *hints)
{
	hints->domain_attr->auth_key_size = UET_FI_AV_AUTH_KEY;
}

static fi_addr_t insert_key(struct fid_av *av, uint32_t job_id)
{
	const uint8_t key[] = {job_id >> 16, job_id >> 8, job_id};
	fi_addr_t handle;

	MUST(AV_CALL(av, insert_auth_key)(av, key, sizeof(key), &handle, 0));
	return handle;
}

/* The JobID behind a handle of `b`, or an error. */
static int job_of(fi_addr_t handle)
{
	uint8_t key[FI_UET_AUTH_KEY_SIZE];
	size_t size = sizeof(key);
	int error = AV_CALL(b->av, lookup_auth_key)(b->av, handle, key, &size);

	return error ? error : key[0] << 16 | key[1] << 8 | key[2];
}

static void insert_two_keys(struct node *node)
{
	first_key = insert_key(node->av, FIRST_JOB);
	second_key = insert_key(node->av, SECOND_JOB);
}

static void open_server(int mr_mode)
{
	if (!uet_library_has(1, 20))
		skip_because("FI_AV_AUTH_KEY came with libfabric 1.20");
	b = node_open_apart(
		&(struct node_options){.version = FI_VERSION(1, 20),
				       .mr_mode = mr_mode,
				       .insist_on_mr_mode = true,
				       .edit_hints = ask_for_av_keys,
				       .before_enable = insert_two_keys});
}

static void open_client(uint32_t job_id)
{
	note_case("job %u", job_id);
	a = NODE(.job_id = job_id);
	a->peer = node_insert(a, &b->name);
}

static struct fid_mr *expose(uint64_t *word, struct fid_av *av,
			     fi_addr_t source, uint64_t flags, uint64_t key)
{
	struct uet_mr_auth_key auth_key = {av, source};
	struct fi_mr_attr attr = {.mr_iov =
					  &(struct iovec){word, sizeof(*word)},
				  .iov_count = 1,
				  .access = ACCESS_REMOTE,
				  .requested_key = key,
				  .auth_key_size = sizeof(auth_key),
				  .auth_key = (uint8_t *) &auth_key};
	struct fid_mr *mr;

	MUST(fi_mr_regattr(b->domain, &attr, flags, &mr));
	node_own(b, &mr->fid);
	return mr;
}

static void expect_access(uint64_t *word, uint64_t key, bool admitted)
{
	int error = admitted ? 0 : FI_EACCES;
	uint64_t one = 1, old = 0, seen = 0;

	*word = 0;
	CHECK_EQ(op_wait(post_write(a, &one, sizeof(one), 0, key)), error);
	CHECK_EQ(op_wait(post_fetch_add(a, 1, &old, 0, key)), error);
	CHECK_EQ(op_wait(post_read(a, &seen, sizeof(seen), 0, key)), error);
	CHECK_EQ(*word, admitted ? 2 : 0);
	CHECK_EQ(seen, *word);
}

static void expect_messages(bool admitted)
{
	if (admitted) {
		exchange(a, b, 100);
		exchange(a, b, LARGE_LEN);
		return;
	}
	CHECK_EQ(op_wait(post_send(a, "x", 1)), FI_EACCES);
	CHECK_EQ(op_wait(post_tsend(a, scratch(LARGE_LEN), LARGE_LEN, 1)),
		 FI_EACCES);
}

static void only_inserted_jobs_are_admitted(void **state)
{
	/* 0 is the default JobID, and so the server's own. */
	static const uint32_t jobs[] = {FIRST_JOB, SECOND_JOB, OTHER_JOB, 0};
	uint64_t *word = scratch(sizeof(*word));

	open_server(0);
	expose(word, b->av, FI_ADDR_UNSPEC, 0, KEY);
	node_expose(b, word, sizeof(*word), ACCESS_REMOTE, KEY + 1);
	/* Too late for an endpoint that is enabled. */
	insert_key(b->av, OTHER_JOB);
	for (size_t i = 0; i < UET_COUNT_OF(jobs); i++) {
		open_client(jobs[i]);
		expect_messages(i < 2);
		expect_access(word, KEY, i < 2);
		expect_access(word, KEY + 1, i < 2);
	}
}

static void a_region_can_admit_fewer(void **state)
{
	uint64_t *word = scratch(sizeof(*word));
	struct fid_av *av;

	open_server(0);
	MUST(fi_av_open(b->domain, &(struct fi_av_attr){0}, &av, NULL));
	insert_key(av, SECOND_JOB);
	expose(word, av, FI_ADDR_UNSPEC, 0, KEY);
	MUST(fi_close(&av->fid));
	expose(word, b->av, first_key, UET_FI_AUTH_KEY, KEY + 1);
	open_client(FIRST_JOB);
	expect_access(word, KEY, false);
	expect_access(word, KEY + 1, true);
	open_client(SECOND_JOB);
	expect_access(word, KEY, true);
	expect_access(word, KEY + 1, false);
}

static void a_region_takes_its_keys_when_it_is_enabled(void **state)
{
	uint64_t *word = scratch(sizeof(*word));
	struct fid_av *av;
	struct fid_mr *mr;

	open_server(FI_MR_ENDPOINT);
	MUST(fi_av_open(b->domain, &(struct fi_av_attr){0}, &av, NULL));
	node_own(b, &av->fid);
	mr = expose(word, av, FI_ADDR_UNSPEC, 0, KEY);
	MUST(fi_mr_bind(mr, &b->ep->fid, 0));
	insert_key(av, FIRST_JOB);
	MUST(fi_mr_enable(mr));
	insert_key(av, SECOND_JOB);
	open_client(FIRST_JOB);
	expect_access(word, KEY, true);
	open_client(SECOND_JOB);
	expect_access(word, KEY, false);
}

static void insert_client(fi_addr_t key)
{
	b->peer = key;
	CHECK_EQ(fi_av_insert(b->av, &a->name, 1, &b->peer, UET_FI_AUTH_KEY,
			      NULL),
		 1);
}

static void each_address_carries_its_job(void **state)
{
	open_server(0);
	open_client(FIRST_JOB);
	insert_client(second_key);
	CHECK_EQ(job_of(b->peer), SECOND_JOB);
	CHECK_EQ(op_wait(post_send(b, "x", 1)), FI_EACCES);
	insert_client(first_key);
	CHECK_EQ(job_of(b->peer), FIRST_JOB);
	exchange(b, a, LARGE_LEN);
}

static struct op *receive_from(fi_addr_t source, uint64_t flags, char *in)
{
	const struct fi_msg msg = {.msg_iov = &(struct iovec){in, 1},
				   .iov_count = 1,
				   .addr = source,
				   .context = OP()};

	POST(fi_recvmsg(b->ep, &msg, flags | FI_COMPLETION));
	return msg.context;
}

static void a_receive_can_select_a_job(void **state)
{
	char *in = scratch(3);
	struct op *astray, *of_second;

	open_server(0);
	of_second = receive_from(second_key, UET_FI_AUTH_KEY, in);
	open_client(FIRST_JOB);
	op_ok(post_send(a, "1", 1));
	CHECK(!of_second->done);
	/* The right address, but in the wrong job. */
	insert_client(second_key);
	astray = receive_from(b->peer, 0, in + 2);
	op_ok(receive_from(first_key, UET_FI_AUTH_KEY, in + 1));
	CHECK(!astray->done);
	open_client(SECOND_JOB);
	op_ok(post_send(a, "2", 1));
	op_ok(of_second);
	CHECK_TEXT(in, "21");
}

static void a_key_is_removed_once_no_endpoint_has_it(void **state)
{
	fi_addr_t late;

	open_server(0);
	late = insert_key(b->av, 0);
	CHECK_EQ(job_of(late), 0);
	CHECK_EQ(job_of(first_key), FIRST_JOB);
	MUST(fi_av_remove(b->av, &late, 1, UET_FI_AUTH_KEY));
	CHECK_EQ(fi_av_remove(b->av, &late, 1, UET_FI_AUTH_KEY), -FI_EINVAL);
	CHECK_EQ(fi_av_remove(b->av, &second_key, 1, UET_FI_AUTH_KEY),
		 -FI_EBUSY);
	MUST(fi_close(&b->ep->fid));
	b->ep = NULL;
	MUST(fi_av_remove(b->av, &second_key, 1, UET_FI_AUTH_KEY));
	CHECK_EQ(job_of(second_key), -FI_EINVAL);
	CHECK_EQ(job_of(first_key), FIRST_JOB);
	CHECK_EQ(fi_av_insert(b->av, &b->name, 1, &second_key, UET_FI_AUTH_KEY,
			      NULL),
		 0);
}

SUITE(auth_keys, SUITE_OTHER, TEST(only_inserted_jobs_are_admitted),
      TEST(a_region_can_admit_fewer),
      TEST(a_region_takes_its_keys_when_it_is_enabled),
      TEST(each_address_carries_its_job), TEST(a_receive_can_select_a_job),
      TEST(a_key_is_removed_once_no_endpoint_has_it))
