/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Samples flows, queues and uplinks during a run, and writes them as CSV. */
#include "series.h"

#include <stdlib.h>

/* More lines than this would be no plot at all. */
#define MAX_FLOWS 64

bool uet_series_open(struct uet_series *series, const char *path,
		     const struct uet_job *job)
{
	FILE *file = fopen(path, "w");

	if (!file)
		return false;
	*series = (struct uet_series){
		.file = file,
		.job = job,
		.flow_bytes = uet_sim_zalloc(MAX_FLOWS * sizeof(uint64_t)),
		.port_bytes =
			uet_sim_zalloc(job->fabric->up_count[UET_TIER_LEAF] *
				       sizeof(uint64_t)),
	};
	fputs("time_us,quantity,of,value\n", file);
	return true;
}

bool uet_series_close(struct uet_series *series)
{
	bool failed = ferror(series->file);

	free(series->flow_bytes);
	free(series->port_bytes);
	return !fclose(series->file) && !failed;
}

static void put(const struct uet_series *series, const char *quantity,
		const char *of, double value)
{
	fprintf(series->file, "%.3f,%s,%s,%.9g\n",
		(double) uet_sim_now_ps(series->job->fabric->sim) / UET_SIM_US,
		quantity, of, value);
}

/* The rate at which a counter has grown, which it then catches up with. */
static double take_gbps(const struct uet_series *series, uint64_t *before,
			uint64_t bytes)
{
	uint64_t span_ps =
		uet_sim_now_ps(series->job->fabric->sim) - series->sampled_ps;
	double bits = 8.0 * (double) (bytes - *before);

	*before = bytes;
	return bits * UET_SIM_NS / (double) UET_MAX(span_ps, 1);
}

static void sample_flow(struct uet_series *series, uint32_t index)
{
	const struct uet_job *job = series->job;
	const struct uet_job_flow *flow = &job->flows[index];
	const struct uet_flow *plan = &job->traffic->flows[index];
	double gbps = take_gbps(series, &series->flow_bytes[index],
				flow->arrived_bytes);
	struct uet_ccc_view view;
	char name[48];

	if (flow->started_ps > series->sampled_ps || flow->done_ps != UET_NEVER)
		return;
	snprintf(name, sizeof(name), "%u: %u->%u", index + 1, plan->from,
		 plan->to);
	put(series, "goodput_gbps", name, gbps);
	if (!uet_job_view(job, plan, &view))
		return;
	if (view.cc & UET_CC_NSCC)
		put(series, "window_bytes", name, (double) view.window_bytes);
	if (view.cc & UET_CC_RCCC)
		put(series, "credit_bytes", name, (double) view.credit_bytes);
}

static void sample_queues(const struct uet_series *series)
{
	const struct uet_fabric *fabric = series->job->fabric;
	uint64_t deepest[2] = {0};

	for (size_t i = 0; i < fabric->port_count; i++) {
		const struct uet_fabric_port *port = &fabric->ports[i];
		uint64_t *most = &deepest[port->to_tier == UET_TIER_HOST];

		if (port->from_tier != UET_TIER_HOST)
			*most = UET_MAX(*most, port->data.bytes);
	}
	put(series, "queue_bytes", "deepest between switches",
	    (double) deepest[0]);
	put(series, "queue_bytes", "deepest to a host", (double) deepest[1]);
}

/* How the leaf of the first flow's sender spreads its load. */
static void sample_paths(struct uet_series *series)
{
	const struct uet_fabric *fabric = series->job->fabric;
	uint32_t ways = fabric->up_count[UET_TIER_LEAF];
	size_t leaf = uet_fabric_host_of(fabric,
					 series->job->traffic->flows[0].from) /
		      fabric->config.hosts_per_leaf;

	for (uint32_t i = 0; i < ways; i++) {
		const struct uet_fabric_port *port =
			&fabric->up[UET_TIER_LEAF][leaf * ways + i];
		char name[48];

		snprintf(name, sizeof(name), "leaf%u:spine%u", port->from,
			 port->to);
		put(series, "path_gbps", name,
		    take_gbps(series, &series->port_bytes[i],
			      port->sent_bytes));
	}
}

void uet_series_sample(struct uet_series *series)
{
	uint32_t flows = UET_MIN(series->job->traffic->count, MAX_FLOWS);

	for (uint32_t i = 0; i < flows; i++)
		sample_flow(series, i);
	sample_queues(series);
	sample_paths(series);
	series->sampled_ps = uet_sim_now_ps(series->job->fabric->sim);
}
