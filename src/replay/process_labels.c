#include "replay/process_labels.h"

static struct sonde_error *index_fact(struct process_labels *labels, const struct meta_fact *fact)
{
	struct described_process described = { 0 };
	struct process_fact process;
	uint32_t id;

	if (!process_fact_parse(fact, &process))
		return NULL;
	if (*process.command_line)
		described.command_line = process.command_line;
	if (process.cgroup.length) {
		TRY(intern_bytes(&labels->cgroups, process.cgroup.bytes, process.cgroup.length,
				 &id));
		described.cgroup = labels->cgroups.strings.items[id];
	}
	return described_process_map_set(&labels->index, process.run, described);
}

struct sonde_error *process_labels_find(struct process_labels *labels, const struct sample *sample,
					struct described_process *found)
{
	const struct meta *meta = labels->meta;
	struct moment moment = { sample->origin.time_ns, UINT64_MAX };

	for (; labels->next_fact < meta->facts.count; labels->next_fact++)
		TRY(index_fact(labels, &meta->facts.items[labels->next_fact]));
	TRY(job_facts_read(&labels->jobs, meta));

	const struct described_process *known = described_process_map_find(
		&labels->index, replay_program(labels->replay, sample->origin.pid, moment));

	*found = known ? *known : (struct described_process){ 0 };
	/* The kernel's word holds even for a process that has been moved. */
	if (sample->cgroup_id)
		found->cgroup = replay_cgroup(labels->replay, sample->cgroup_id);
	return NULL;
}

void process_labels_free(struct process_labels *labels)
{
	described_process_map_free(&labels->index);
	intern_table_free(&labels->cgroups);
	job_facts_free(&labels->jobs);
}
