/* sonde sched record: the scheduler's tracepoints, on whole CPUs. */
#include "cli/record_flags.h"
#include "cli/scope_flags.h"

struct sonde_error *record_choose_scheduler(struct record_flags *flags,
					    const struct machine *machine, struct notes *notes)
{
	return policy_for_scheduler(&flags->plan, &flags->wishes, machine, notes);
}

extern const struct command sched_record_command;

struct sonde_error *sched_record_flags_parse(int argc, char **argv, struct record_flags *flags)
{
	flags->wishes.sampling.call_graph.method = CALL_GRAPH_NONE;
	return record_command_parse(&sched_record_command, argc, argv, flags, flags);
}

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(record_flags_free) struct record_flags flags = { 0 };

	TRY(sched_record_flags_parse(argc, argv, &flags));
	return record_on_targets(&flags, record_choose_scheduler, status);
}

static struct sonde_error *enable_call_graph(const char *value UNUSED, void *field)
{
	struct call_graph_choice *choice = field;

	if (choice->method == CALL_GRAPH_NONE)
		choice->method = CALL_GRAPH_FP;
	return NULL;
}

#define FIELD(member) offsetof(struct record_flags, member)

static const struct flag recording_flags[] = {
	{ 'a', "all-cpus", NULL, FLAG_ON, FIELD(plan.scope.all_cpus),
	  "every CPU, as is the default" },
	{ 'C', "cpu", "CPUS", FLAG_CUSTOM, FIELD(plan.scope.cpus), "only these CPUs, such as 0,2-3",
	  .parse = scope_parse_cpus },
	{ 'g', NULL, NULL, FLAG_CUSTOM, FIELD(wishes.sampling.call_graph),
	  "record where each task stops, by frame pointers", .parse = enable_call_graph },
	{ 0, "call-graph", "METHOD", FLAG_CUSTOM, FIELD(wishes.sampling.call_graph),
	  "none (default), fp[,DEPTH], or auto[,BYTES], which needs no frame pointers but makes "
	  "each switch dearer",
	  .parse = record_parse_call_graph },
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(wishes.names), "also record these events" },
	RECORD_FILTER_FLAG(0),
	RECORD_RING_FLAG(0),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(plan.duration_ns),
	  "stop after this long, and end the command" },
	{ 0 },
};

const struct command sched_record_command = {
	.name = "sched record",
	.summary = "record every task switch, wakeup and migration",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Records the scheduler of the whole machine until COMMAND ends or Ctrl-C is\n"
		"pressed. That takes root, or CAP_PERFMON and a readable tracefs. The result is\n"
		"for 'sonde sched timehist', 'latency' and 'map', and for 'sonde timeline'.\n"
		"\n"
		"  sonde sched record -- make -j8\n"
		"  sonde sched record -g --duration 5",
	.groups =
		(const struct flag_group[]){
			{ "Recording", recording_flags, 0 },
			{ "Output", record_output_flags, 0 },
			{ "Devices", target_flags, FIELD(devices) },
			{ 0 },
		},
	.run = run,
};
