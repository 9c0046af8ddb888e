/* sonde record: samples a command, running tasks or the system into a perf.data file. */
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
		"  sonde record -a -e page-faults -c 100 -z -o faults.data",
	.groups =
		(const struct flag_group[]){
			{ "What to measure", scope_flags,
			  offsetof(struct record_flags, plan.scope) },
			{ "Sampling", record_sampling_flags, 0 },
			{ "Output", record_output_flags, 0 },
			{ "Devices", target_flags, offsetof(struct record_flags, devices) },
			{ 0 },
		},
	.run = run_record,
};

struct sonde_error *record_flags_parse(int argc, char **argv, struct record_flags *flags)
{
	TRY(record_command_parse(&record_command, argc, argv, flags, flags));
	return record_flags_check_subject(flags);
}

static struct sonde_error *run_record(int argc, char **argv, int *status)
{
	CLEANUP(record_flags_free) struct record_flags flags = { 0 };

	TRY(record_flags_parse(argc, argv, &flags));
	return record_on_targets(&flags, record_choose_profile, status);
}
