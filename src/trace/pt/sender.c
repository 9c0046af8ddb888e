#include "trace/pt/sender.h"

enum {
	BUS_CLOCK_MHZ = 100
};

static struct sonde_error *send(struct pt_sender *sender, const struct pt_step *step,
				struct branch *branch)
{
	branch->time = sender->input->has_times ? step->time_ns : sender->sent;
	sender->sent++;
	branch->pid = step->pid;
	branch->tid = step->tid;
	return branch_send(sender->sink, branch);
}

static struct sonde_error *name_place(const struct pt_sender *sender, struct pt_place *place,
				      struct branch_place *named)
{
	if (!place)
		return NULL;
	if (unlikely(!place->place.function)) {
		struct function *function;

		TRY(function_at(sender->sink->functions, &place->site, &function));
		place->place.function = function;
	}
	*named = place->place;
	return NULL;
}

static struct sonde_error *send_transfer(struct pt_sender *sender, const struct pt_step *step)
{
	struct branch branch = { .kind = step->kind,
				 .stops_trace = step->stops_trace,
				 .in_transaction = step->in_transaction };

	TRY(name_place(sender, step->from, &branch.from));
	TRY(name_place(sender, step->to, &branch.to));
	if (step->kind == BRANCH_CALL)
		branch.return_address = branch.from.address + step->from->size_bytes;
	return send(sender, step, &branch);
}

static struct sonde_error *send_frequency(struct pt_sender *sender, const struct pt_cpu_state *cpu,
					  const struct pt_step *step)
{
	uint32_t *shown = index_map_find(&sender->threads, step->tid);

	if (!shown || !cpu->frequency || *shown == (uint32_t)cpu->frequency)
		return NULL;
	*shown = cpu->frequency;
	return send(sender, step,
		    &(struct branch){ .kind = BRANCH_FREQUENCY, .value = *shown * BUS_CLOCK_MHZ });
}

static struct sonde_error *send_start(struct pt_sender *sender, struct pt_cpu_state *cpu,
				      const struct pt_step *step)
{
	struct moment moment = { sender->input->has_times ? step->time_ns : UINT64_MAX,
				 UINT64_MAX };
	const char *name =
		replay_task(sender->input->recording->replay, step->pid, step->tid, moment).comm;
	struct index_map_entry *entry;

	/* One chunk merely follows another. */
	if (cpu->is_tracing && cpu->tid == step->tid)
		return NULL;
	if (cpu->is_tracing)
		TRY(send(sender,
			 &(struct pt_step){ step->time_ns, .pid = cpu->pid, .tid = cpu->tid },
			 &(struct branch){ .kind = BRANCH_STOP }));
	*cpu = (struct pt_cpu_state){ true, step->pid, step->tid, cpu->frequency };
	TRY(index_map_insert(&sender->threads, step->tid, &entry, NULL));
	if (name)
		TRY(send(sender, step, &(struct branch){ .kind = BRANCH_NAME, .text = name }));
	TRY(send_frequency(sender, cpu, step));
	return send_transfer(sender, step);
}

static struct sonde_error *send_gap(struct pt_sender *sender, const struct pt_step *step)
{
	if (step->is_bystander && !index_map_find(&sender->threads, step->tid))
		return NULL;
	buffer_clear(&sender->text);
	if (step->kind == BRANCH_ERROR)
		pt_flow_explain(step, &sender->text);
	TRY(buffer_check(&sender->text));
	return send(sender, step,
		    &(struct branch){ .kind = step->kind, .text = buffer_string(&sender->text) });
}

struct sonde_error *pt_sender_take(struct pt_sender *sender, struct pt_cpu_state *cpu,
				   const struct pt_step *step)
{
	switch (step->kind) {
	case BRANCH_START:
		return send_start(sender, cpu, step);
	case BRANCH_FREQUENCY:
		cpu->frequency = step->value;
		return cpu->is_tracing ? send_frequency(sender, cpu, step) : NULL;
	case BRANCH_ERROR:
	case BRANCH_END:
		cpu->is_tracing = false;
		return send_gap(sender, step);
	default:
		cpu->is_tracing = step->kind != BRANCH_STOP && !step->stops_trace;
		return send_transfer(sender, step);
	}
}

void pt_sender_free(struct pt_sender *sender)
{
	index_map_free(&sender->threads);
	buffer_free(&sender->text);
}
