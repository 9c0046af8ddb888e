/* sonde sched record: the scheduler's tracepoints, on whole CPUs. */
#include "cli/record_flags.h"
#include "cli/scope_flags.h"

/* sonde has no use for the last, but `perf sched latency` takes its run times from it. */
static const char *const tracepoints[] = {
	"sched:sched_switch",       "sched:sched_waking",       "sched:sched_wakeup_new",
	"sched:sched_migrate_task", "sched:sched_stat_runtime",
};

/* Only a switch's stack is shown. The others keep a short chain, or perf would show none at all. */
static void spare_stacks(struct event_list *events)
{
	for (size_t i = 1; i < ARRAY_SIZE(tracepoints); i++) {
		struct perf_event_attr *attr = &events->events.items[i].attr;

		if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
			continue;
		attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
		attr->sample_regs_user = attr->sample_stack_user = 0;
		attr->exclude_callchain_user = 1;
		attr->sample_max_stack = 1;
	}
}

static struct sonde_error *choose_events(const struct record_flags *flags,
					 const struct machine *machine, struct notes *notes,
					 struct event_list *events)
{
	TRY(record_flags_events(flags, machine, notes, events));
	spare_stacks(events);
	return NULL;
}

extern const struct command sched_record_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(record_flags_free)
	struct record_flags flags = { .sampling.call_graph.method = CALL_GRAPH_NONE };

	TRY(vec_append(&flags.events, tracepoints, ARRAY_SIZE(tracepoints)));
	TRY(command_parse(&sched_record_command, argc, argv, &flags, &flags.command));
	flags.scope.all_cpus = !cpu_set_count(&flags.scope.cpus);
	flags.no_runtime_support = flags.sampling.call_graph.method == CALL_GRAPH_NONE;
	return record_on_stations(&flags, choose_events, status);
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
	{ 'a', "all-cpus", NULL, FLAG_ON, FIELD(scope.all_cpus), "every CPU, as is the default" },
	{ 'C', "cpu", "CPUS", FLAG_CUSTOM, FIELD(scope.cpus), "only these CPUs, such as 0,2-3",
	  .parse = scope_parse_cpus },
	{ 'g', NULL, NULL, FLAG_CUSTOM, FIELD(sampling.call_graph),
	  "record where each task stops, by frame pointers", .parse = enable_call_graph },
	{ 0, "call-graph", "METHOD", FLAG_CUSTOM, FIELD(sampling.call_graph),
	  "none (default), fp[,DEPTH], or auto[,BYTES], which needs no frame pointers but makes "
	  "each switch dearer",
	  .parse = record_parse_call_graph },
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events), "also record these events" },
	RECORD_RING_FLAG(0),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(duration_ns),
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
		"for 'sonde sched timehist', 'sonde sched latency' and 'sonde timeline'.\n"
		"\n"
		"  sonde sched record -- make -j8\n"
		"  sonde sched record -g --duration 5",
	.groups =
		(const struct flag_group[]){
			{ "Recording", recording_flags, 0 },
			{ "Output", record_output_flags, 0 },
			{ "Devices", station_flags, FIELD(station) },
			{ 0 },
		},
	.run = run,
};
