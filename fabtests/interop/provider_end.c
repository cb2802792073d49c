/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The provider's end of interop_test.py:
 *
 *   provider_end unordered|ordered|datagram OWN PEER FILE KEY
 *
 * The addresses are in hexadecimal. FILE is mapped, and is both the region with
 * that KEY and every local buffer, so the test fills and checks them itself.
 * Each line of input is "VERB ID OFFSET LENGTH REMOTE DATA", where REMOTE is a
 * tag or an offset in the peer's region, and DATA, unless 0, is remote CQ data.
 * It prints "name ADDRESS", and then "posted ID" and "done ID LENGTH TAG DATA".
 * Any error ends it.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext_uet.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

struct end {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_mr *mr;
	fi_addr_t peer;
	uint64_t key;
	char *memory;
	size_t size;
};

struct command {
	char verb[16];
	uint64_t id, offset, length, remote, data;
};

static void check(ssize_t status, const char *what)
{
	if (status >= 0)
		return;
	fprintf(stderr, "provider_end: %s: %s\n", what,
		fi_strerror((int) -status));
	exit(1);
}

#define CHECK(call) check(call, #call)

static void require(bool holds, const char *what)
{
	check(holds ? 0 : -FI_EINVAL, what);
}

static uint8_t *parse_address(const char *text)
{
	uint8_t *address = malloc(FI_UET_ADDR_STANDARD_SIZE);

	require(address && strlen(text) / 2 == FI_UET_ADDR_STANDARD_SIZE, text);
	for (size_t i = 0; i < FI_UET_ADDR_STANDARD_SIZE; i++) {
		char digits[] = {text[2 * i], text[2 * i + 1], 0};

		address[i] = (uint8_t) strtoul(digits, NULL, 16);
	}
	return address;
}

static void map_file(struct end *end, const char *path)
{
	int fd = open(path, O_RDWR);
	struct stat status;

	require(fd >= 0 && !fstat(fd, &status), path);
	end->size = status.st_size;
	end->memory = mmap(NULL, end->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			   fd, 0);
	require(end->memory != MAP_FAILED, path);
	close(fd);
}

static void get_info(struct end *end, const char *kind, const char *own)
{
	struct fi_info *hints = fi_allocinfo();

	require(hints, "fi_allocinfo");
	hints->fabric_attr->prov_name = strdup("uet");
	hints->addr_format = FI_UET_ADDR_STANDARD;
	hints->src_addr = parse_address(own);
	hints->src_addrlen = FI_UET_ADDR_STANDARD_SIZE;
	if (!strcmp(kind, "datagram")) {
		hints->ep_attr->type = FI_EP_DGRAM;
		hints->caps = FI_MSG;
	} else {
		hints->ep_attr->type = FI_EP_RDM;
		hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC;
	}
	if (!strcmp(kind, "ordered")) {
		hints->tx_attr->msg_order = FI_ORDER_SAS;
		hints->rx_attr->msg_order = FI_ORDER_SAS;
	}
	CHECK(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &end->info));
	fi_freeinfo(hints);
}

static void open_end(struct end *end, const char *peer)
{
	struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED,
				     .wait_obj = FI_WAIT_FD};
	uint8_t *address = parse_address(peer);
	size_t size = FI_UET_ADDR_STANDARD_SIZE;

	CHECK(fi_fabric(end->info->fabric_attr, &end->fabric, NULL));
	CHECK(fi_domain(end->fabric, end->info, &end->domain, NULL));
	CHECK(fi_av_open(end->domain, &av_attr, &end->av, NULL));
	CHECK(fi_cq_open(end->domain, &cq_attr, &end->cq, NULL));
	CHECK(fi_endpoint(end->domain, end->info, &end->ep, NULL));
	CHECK(fi_ep_bind(end->ep, &end->av->fid, 0));
	CHECK(fi_ep_bind(end->ep, &end->cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(end->ep));
	CHECK(fi_mr_reg(end->domain, end->memory, end->size,
			FI_REMOTE_READ | FI_REMOTE_WRITE, 0, end->key, 0,
			&end->mr, NULL));
	require(fi_av_insert(end->av, address, 1, &end->peer, 0, NULL) == 1,
		"fi_av_insert");

	CHECK(fi_getname(&end->ep->fid, address, &size));
	printf("name ");
	for (size_t i = 0; i < size; i++)
		printf("%02x", address[i]);
	printf("\n");
	free(address);
}

static void close_end(struct end *end)
{
	CHECK(fi_close(&end->ep->fid));
	CHECK(fi_close(&end->mr->fid));
	CHECK(fi_close(&end->cq->fid));
	CHECK(fi_close(&end->av->fid));
	CHECK(fi_close(&end->domain->fid));
	CHECK(fi_close(&end->fabric->fid));
	fi_freeinfo(end->info);
	munmap(end->memory, end->size);
}

static void report_completions(struct end *end)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry error = {0};
	ssize_t count;

	while ((count = fi_cq_read(end->cq, &entry, 1)) > 0)
		printf("done %td %zu %" PRIu64 " %" PRIu64 "\n",
		       entry.op_context
			       ? (char *) entry.op_context - end->memory
			       : 0,
		       entry.len, entry.flags & FI_TAGGED ? entry.tag : 0,
		       entry.flags & FI_REMOTE_CQ_DATA ? entry.data : 0);
	if (count == -FI_EAGAIN)
		return;
	CHECK(fi_cq_readerr(end->cq, &error, 0));
	check(-error.err, fi_cq_strerror(end->cq, error.prov_errno,
					 error.err_data, NULL, 0));
}

/* An atomic's buffer holds the operand, the value to compare, and the result.
 */
static ssize_t post(struct end *end, const struct command *c)
{
	struct fid_ep *ep = end->ep;
	char *buffer = end->memory + c->offset;
	void *context = end->memory + c->id;

	if (!strcmp(c->verb, "recv"))
		return fi_recv(ep, buffer, c->length, NULL, FI_ADDR_UNSPEC,
			       context);
	if (!strcmp(c->verb, "trecv"))
		return fi_trecv(ep, buffer, c->length, NULL, FI_ADDR_UNSPEC,
				c->remote, 0, context);
	if (!strcmp(c->verb, "send") && c->data)
		return fi_senddata(ep, buffer, c->length, NULL, c->data,
				   end->peer, context);
	if (!strcmp(c->verb, "send"))
		return fi_send(ep, buffer, c->length, NULL, end->peer, context);
	if (!strcmp(c->verb, "tsend"))
		return fi_tsend(ep, buffer, c->length, NULL, end->peer,
				c->remote, context);
	if (!strcmp(c->verb, "write") && c->data)
		return fi_writedata(ep, buffer, c->length, NULL, c->data,
				    end->peer, c->remote, end->key, context);
	if (!strcmp(c->verb, "write"))
		return fi_write(ep, buffer, c->length, NULL, end->peer,
				c->remote, end->key, context);
	if (!strcmp(c->verb, "read"))
		return fi_read(ep, buffer, c->length, NULL, end->peer,
			       c->remote, end->key, context);
	if (!strcmp(c->verb, "add"))
		return fi_atomic(ep, buffer, 1, NULL, end->peer, c->remote,
				 end->key, FI_UINT64, FI_SUM, context);
	if (!strcmp(c->verb, "fetch_add"))
		return fi_fetch_atomic(ep, buffer, 1, NULL, buffer + 16, NULL,
				       end->peer, c->remote, end->key,
				       FI_UINT64, FI_SUM, context);
	if (!strcmp(c->verb, "swap"))
		return fi_compare_atomic(ep, buffer, 1, NULL, buffer + 8, NULL,
					 buffer + 16, NULL, end->peer,
					 c->remote, end->key, FI_UINT64,
					 FI_CSWAP, context);
	return -FI_ENOSYS;
}

/* Returns false at the end of the input. */
static bool obey(struct end *end)
{
	struct command c = {0};
	uint64_t *numbers[] = {&c.id, &c.offset, &c.length, &c.remote, &c.data};
	char line[160], *rest;
	ssize_t status;

	if (!fgets(line, sizeof(line), stdin))
		return false;
	require(sscanf(line, "%15s", c.verb) == 1, line);
	rest = line + strlen(c.verb);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		*numbers[i] = strtoull(rest, &rest, 10);
	require(c.id < end->size && c.offset + c.length <= end->size, line);
	while ((status = post(end, &c)) == -FI_EAGAIN)
		report_completions(end);
	check(status, line);
	printf("posted %" PRIu64 "\n", c.id);
	return true;
}

int main(int argc, char **argv)
{
	struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
			       {.events = POLLIN}};
	struct end end = {0};

	require(argc == 6, "arguments");
	/* poll() would not see lines that stdio had read ahead. */
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	end.key = strtoull(argv[5], NULL, 0);
	map_file(&end, argv[4]);
	get_info(&end, argv[1], argv[2]);
	open_end(&end, argv[3]);
	CHECK(fi_control(&end.cq->fid, FI_GETWAIT, &fds[1].fd));

	do {
		struct fid *cq = &end.cq->fid;

		report_completions(&end);
		fds[0].revents = 0;
		poll(fds, 2, fi_trywait(end.fabric, &cq, 1) ? 0 : -1);
	} while (!fds[0].revents || obey(&end));
	close_end(&end);
	return 0;
}
