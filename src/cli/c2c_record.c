/* sonde c2c record: samples of loads and stores, by whichever events the CPU has for that. */
#include "cli/record_flags.h"
#include "cli/scope_flags.h"

enum {
	/* A hit in a core's own caches is faster than this, and a transfer from another slower. */
	DEFAULT_MIN_LOAD_CYCLES = 30
};

struct options {
	struct record_flags record;
	unsigned int min_load_cycles;
	bool user_only;
	bool kernel_only;
};

static void options_free(struct options *options)
{
	record_flags_free(&options->record);
}

static struct sonde_error *choose_events(struct record_flags *flags, const struct machine *machine,
					 struct notes *notes)
{
	const struct options *options = container_of(flags, struct options, record);
	struct memory_event_options wanted = { options->min_load_cycles, "" };

	if (options->user_only || options->kernel_only)
		wanted.levels = options->user_only ? "u" : "k";
	return policy_for_memory(&flags->plan, &flags->wishes, &wanted, machine, notes);
}

extern const struct command c2c_record_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(options_free)
	struct options options = {
		.record.wishes = { .sampling.call_graph.method = CALL_GRAPH_NONE,
				   .data_addresses = true,
				   .weights = true },
		.min_load_cycles = DEFAULT_MIN_LOAD_CYCLES,
	};

	TRY(record_command_parse(&c2c_record_command, argc, argv, &options, &options.record));
	TRY(record_flags_check_subject(&options.record));
	if (options.user_only && options.kernel_only)
		return error_new(SONDE_ERROR_USAGE, "-u and -k leave nothing to sample");
	if (options.record.wishes.names.count &&
	    (options.user_only || options.kernel_only ||
	     options.min_load_cycles != DEFAULT_MIN_LOAD_CYCLES))
		return error_new(
			SONDE_ERROR_USAGE,
			"-u, -k and -l apply only to the events that sonde picks\n"
			"with -e, write them in the event, as in cpu/mem-loads,ldlat=50/Pu or, where "
			"the PMU has that helper, {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=50/}:Pu");
	return record_on_targets(&options.record, choose_events, status);
}

#define FIELD(member) offsetof(struct options, member)

static const struct flag sampling_flags[] = {
	{ 'l', "ldlat", "CYCLES", FLAG_UINT, FIELD(min_load_cycles),
	  "on Intel, only loads that take at least this long (default: 30)" },
	{ 'u', "all-user", NULL, FLAG_ON, FIELD(user_only), "only user space" },
	{ 'k', "all-kernel", NULL, FLAG_ON, FIELD(kernel_only), "only the kernel" },
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(record.wishes.names),
	  "sample these in place of the CPU's usual memory events" },
	RECORD_FREQUENCY_FLAG(FIELD(record)),
	RECORD_PERIOD_FLAG(FIELD(record)),
	{ 'g', NULL, NULL, FLAG_CUSTOM, FIELD(record.wishes.sampling.call_graph),
	  "also record stacks, for 'sonde report --mem-mode -g'",
	  .parse = record_enable_call_graph },
	RECORD_RING_FLAG(FIELD(record)),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.plan.duration_ns),
	  "stop after this long, and end the command" },
	{ 0 },
};

const struct command c2c_record_command = {
	.name = "c2c record",
	.summary = "sample loads and stores, with their data and latency",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Samples the memory accesses of COMMAND, or of what -p, -t, -a, -C or -G name,\n"
		"with Intel PEBS or AMD IBS. The result is for 'sonde c2c report' and\n"
		"'sonde report --mem-mode'.\n"
		"\n"
		"  sonde c2c record -- ./server\n"
		"  sonde c2c record -a -u -l 50 --duration 5",
	.groups =
		(const struct flag_group[]){
			{ "What to measure", scope_flags, FIELD(record.plan.scope) },
			{ "Sampling", sampling_flags, 0 },
			{ "Output", record_output_flags, FIELD(record) },
			{ "Devices", target_flags, FIELD(record.devices) },
			{ 0 },
		},
	.run = run,
};
