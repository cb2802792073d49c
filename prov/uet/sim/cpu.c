/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives nodes their turns on shared processors, and charges for their work. */
#include <stdlib.h>

#include "sim/internal.h"

void uet_sim_task_spend(struct uet_sim_node *node, uint64_t work_ps)
{
	node->task.used_ps += work_ps;
	node->task.now_ps =
		uet_sim_pauses_finish_ps(&node->task.cpu->config.pauses,
					 uet_sim_node_now_ps(node), work_ps);
}

void uet_sim_task_leave(struct uet_sim_node *node)
{
	struct uet_sim_task *task = &node->task;

	uet_list_remove(&task->link);
	if (task->processor)
		task->processor->node = NULL;
	task->processor = NULL;
}

static void join_queue(struct uet_sim_task *task)
{
	struct uet_sim_cpu *cpu = task->cpu;
	struct uet_list *next = cpu->waiting.next;

	/* A long sleep earns a lead of one slice at most. */
	if (task->used_ps + cpu->config.slice_ps < cpu->front_ps)
		task->used_ps = cpu->front_ps - cpu->config.slice_ps;
	while (next != &cpu->waiting &&
	       uet_container_of(next, struct uet_sim_task, link)->used_ps <=
		       task->used_ps)
		next = next->next;
	uet_list_append(next, &task->link);
}

void uet_sim_task_wake(struct uet_sim_node *node)
{
	struct uet_sim_task *task = &node->task;
	struct uet_sim_cpu *cpu = task->cpu;
	struct uet_sim_processor *idle =
		uet_list_first(&cpu->idle, struct uet_sim_processor, idle_link);

	task->woken = true;
	if (task->processor || uet_list_linked(&task->link))
		return;
	join_queue(task);
	if (idle) {
		uet_list_remove(&idle->idle_link);
		uet_sim_schedule(cpu->clock, &idle->step, 0);
	}
}

/* The node goes to sleep, gives way to another, or keeps its processor. */
static void end_pass(struct uet_sim_processor *processor)
{
	struct uet_sim_cpu *cpu = processor->cpu;
	struct uet_sim_node *node = processor->node;
	uint64_t now_ps = cpu->clock->now_ps;

	if (!node->task.woken && uet_sim_node_due_ps(node) > now_ps) {
		uet_sim_task_leave(node);
		uet_sim_node_poke(node);
	} else if (now_ps >= processor->slice_end_ps &&
		   !uet_list_empty(&cpu->waiting)) {
		uet_sim_task_leave(node);
		join_queue(&node->task);
	}
}

static void take_next(struct uet_sim_processor *processor)
{
	struct uet_sim_cpu *cpu = processor->cpu;
	struct uet_sim_node *node =
		uet_list_first(&cpu->waiting, struct uet_sim_node, task.link);

	if (!node)
		return;
	uet_list_remove(&node->task.link);
	node->task.processor = processor;
	processor->node = node;
	cpu->front_ps = UET_MAX(cpu->front_ps, node->task.used_ps);
	processor->slice_end_ps = cpu->clock->now_ps + cpu->config.slice_ps;
	uet_sim_task_spend(node, cpu->config.costs.wake_ps);
}

static void step(struct uet_sim_event *event)
{
	struct uet_sim_processor *processor =
		uet_container_of(event, struct uet_sim_processor, step);
	struct uet_sim_cpu *cpu = processor->cpu;
	uint64_t now_ps = cpu->clock->now_ps;
	uint64_t resume_ps =
		uet_sim_pauses_resume_ps(&cpu->config.pauses, now_ps);
	struct uet_sim_node *node;

	if (resume_ps > now_ps) {
		uet_sim_schedule(cpu->clock, event, resume_ps);
		return;
	}
	if (processor->node)
		end_pass(processor);
	if (!processor->node)
		take_next(processor);
	node = processor->node;
	if (!node) {
		uet_list_append(&cpu->idle, &processor->idle_link);
		return;
	}
	node->task.woken = false;
	uet_sim_event_cancel(&node->wake);
	uet_sim_node_pass(node);
	uet_sim_schedule(
		cpu->clock, event,
		UET_MAX(node->task.now_ps, now_ps + node->config.poll_ps));
}

void uet_sim_cpu_init(struct uet_sim_cpu *cpu, struct uet_sim_clock *clock,
		      const struct uet_sim_cpu_config *config)
{
	*cpu = (struct uet_sim_cpu){
		.config = *config,
		.clock = clock,
		.processors = uet_sim_zalloc(config->processors *
					     sizeof(*cpu->processors)),
	};
	uet_list_init(&cpu->idle);
	uet_list_init(&cpu->waiting);
	for (uint32_t i = 0; i < config->processors; i++) {
		struct uet_sim_processor *processor = &cpu->processors[i];

		processor->cpu = cpu;
		uet_sim_event_init(&processor->step, step);
		uet_list_append(&cpu->idle, &processor->idle_link);
	}
}

void uet_sim_cpu_fini(struct uet_sim_cpu *cpu)
{
	for (uint32_t i = 0; i < cpu->config.processors; i++)
		uet_sim_event_cancel(&cpu->processors[i].step);
	free(cpu->processors);
}
