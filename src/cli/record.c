/* sonde record: samples a command, running tasks or the system into a perf.data file. */
#include "base/clock.h"
#include "base/file.h"
#include "cli/app.h"
#include "cli/flight_flags.h"
#include "cli/record_flags.h"
#include "cli/scope_flags.h"

static struct sonde_error *run_record(int argc, char **argv, int *status);

const struct command record_command = {
	.name = "record",
	.summary = "sample where a program spends its time",
	.operands = "[-- COMMAND...]",
	.runs_workload = true,
	.description =
		"Samples COMMAND with its threads and children, or what -p, -t, -a, -C or -G\n"
		"name, until it ends or Ctrl-C is pressed. Stacks are unwound on the way, so\n"
		"programs need no frame pointers. 'sonde report' shows the result.\n"
		"\n"
		"  sonde record -- make -j8\n"
		"  sonde record -p 1234 --duration 10\n"
		"  sonde record -p 1234 --last 30s\n"
		"  sonde record -a -e page-faults -c 100 -z -o faults.data",
	.groups =
		(const struct flag_group[]){
			{ "What to measure", scope_flags,
			  offsetof(struct record_flags, plan.scope) },
			{ "Sampling", record_sampling_flags, 0 },
			{ "Output", record_output_flags, 0 },
			{ "Long runs", flight_flags, offsetof(struct record_flags, flight) },
			{ "Dumping at slow calls", call_flags,
			  offsetof(struct record_flags, calls) },
			{ "Devices", target_flags, offsetof(struct record_flags, devices) },
			{ 0 },
		},
	.perf_offset = offsetof(struct record_flags, perf),
	.run = run_record,
};

static void honour_perf_options(struct record_flags *flags)
{
	const struct perf_options *perf = &flags->perf;
	struct event_wishes *wishes = &flags->wishes;

	flags->plan.delay_ns = perf->delay_ns;
	wishes->user_only = perf->user_only;
	wishes->kernel_only = perf->kernel_only;
	wishes->strict_frequency = perf->strict_frequency;
	wishes->sampling.extra_fields |= perf->sample_fields;
	wishes->sampling.data_mappings |= perf->data_mappings;
	wishes->sampling.user_chains_only = perf->user_chains_only;
}

/* As perf has it, to the hundredth of a second. The files of a flight have their times anyway. */
static struct sonde_error *stamp_name(struct record_flags *flags)
{
	const char *name = flags->output ?: "perf.data";
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now_ns / NS_PER_SECOND);
	char stamp[32];
	struct tm local;

	if (flight_is_planned(&flags->flight) || path_is_standard_output(name))
		return NULL;
	strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
	flags->output = arena_printf(&flags->plan.events.arena, "%s.%s%02d", name, stamp,
				     (int)(now_ns % NS_PER_SECOND / (10 * NS_PER_MS)));
	return flags->output ? NULL : error_no_memory();
}

struct sonde_error *record_flags_parse(int argc, char **argv, struct record_flags *flags)
{
	TRY(record_command_parse(&record_command, argc, argv, flags, flags));
	flags->wishes.describes_processes = true;
	honour_perf_options(flags);
	if (flags->perf.stamps_name)
		TRY(stamp_name(flags));
	TRY(flight_flags_check(&flags->flight));
	if (flags->perf.max_size_bytes && flight_is_planned(&flags->flight))
		return error_new(
			SONDE_ERROR_USAGE,
			"--max-size is for one file, so it cannot go with --last or --switch-output");
	if (flags->perf.user_chains_only && flags->wishes.sampling.off_cpu)
		return error_new(SONDE_ERROR_USAGE, "--user-callchains cannot go with --off-cpu");
	if ((flags->calls.timing.names.count || flags->calls.slower_than_ns) &&
	    !(flags->calls.timing.names.count && flags->calls.slower_than_ns &&
	      flight_is_planned(&flags->flight)))
		return error_new(
			SONDE_ERROR_USAGE,
			"a slow call makes a dump, so -f, --slower-than and --last go together\n"
			"'sonde calls' times and explains calls");
	/* Stack copies would not fit in memory. */
	if (flags->flight.last_ns && flags->wishes.sampling.call_graph.method == CALL_GRAPH_DWARF)
		flags->plan.flatten_stacks = true;
	if (!flags->plan.command && !flags->perf.is_dry_run)
		scope_default_to_machine(&flags->plan.scope);
	return NULL;
}

static struct sonde_error *run_record(int argc, char **argv, int *status)
{
	CLEANUP(record_flags_free) struct record_flags flags = { 0 };

	TRY(record_flags_parse(argc, argv, &flags));
	flags.devices.for_profileable = app_record_by_simpleperf;
	return record_on_targets(&flags, record_choose_profile, status);
}
