#include "cli/record_flags.h"

#include <strings.h>

#include "base/file.h"
#include "base/parse.h"
#include "cli/app.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "perfdata/truncation.h"
#include "record/dump_signal.h"
#include "record/session.h"

enum {
	MAX_COMPRESSION_LEVEL = 22,
	MAX_RING_BYTES = 1 << 30,
	MAX_COMMAND_LINE_BYTES = 16 << 20,
};

struct sonde_error *record_parse_frequency(const char *value, void *field)
{
	uint64_t *frequency_hz = field;

	if (strcasecmp(value, "max") == 0)
		*frequency_hz = SAMPLING_HIGHEST_HZ;
	else if (!parse_u64(value, frequency_hz) || !*frequency_hz)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a number above 0, or max", value);
	return NULL;
}

struct sonde_error *record_parse_period(const char *value, void *field)
{
	uint64_t *period = field;

	if (!parse_u64(value, period) || !*period || *period > INT64_MAX)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a number from 1 to 2^63 - 1",
				 value);
	return NULL;
}

struct sonde_error *record_parse_filter(const char *value, void *field)
{
	struct event_wishes *wishes = field;

	return event_filters_add(&wishes->filters, &wishes->names, value);
}

static struct sonde_error *parse_call_graph_limit(const char *text,
						  struct call_graph_choice *choice)
{
	uint64_t number;

	if (choice->method == CALL_GRAPH_FP) {
		if (!parse_u64(text, &number) || !number || number >= UINT16_MAX)
			return error_new(SONDE_ERROR_USAGE, "'%s' is not a depth from 1 to %d",
					 text, UINT16_MAX - 1);
		choice->depth = number;
		return NULL;
	}
	if (choice->method != CALL_GRAPH_AUTO && choice->method != CALL_GRAPH_DWARF)
		return error_new(SONDE_ERROR_USAGE, "only auto, dwarf and fp take a limit");
	if (!parse_size(text, &number) || !number || number > LARGEST_COPY_BYTES)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a size from 1 to %d bytes", text,
				 LARGEST_COPY_BYTES);
	choice->stack_bytes = ALIGN_UP(number, sizeof(uint64_t));
	return NULL;
}

struct sonde_error *record_parse_call_graph(const char *value, void *field)
{
	static const char *const methods[] = {
		[CALL_GRAPH_AUTO] = "auto",   [CALL_GRAPH_FP] = "fp",
		[CALL_GRAPH_DWARF] = "dwarf", [CALL_GRAPH_LBR] = "lbr",
		[CALL_GRAPH_NONE] = "none",   NULL
	};
	size_t length = strcspn(value, ",");
	CLEANUP(freep) char *name = strndup(value, length);
	struct call_graph_choice *choice = field;
	int method;

	if (!name)
		return error_no_memory();
	TRY(choice_parse(name, methods, &method));
	*choice = (struct call_graph_choice){ .method = method };
	return value[length] ? parse_call_graph_limit(value + length + 1, choice) : NULL;
}

/* Where stacks are the default, this only takes back an earlier "none". */
struct sonde_error *record_enable_call_graph(const char *value UNUSED, void *field)
{
	struct call_graph_choice *choice = field;

	if (choice->method == CALL_GRAPH_NONE)
		choice->method = CALL_GRAPH_AUTO;
	return NULL;
}

static struct sonde_error *parse_branch_filter(const char *value, void *field)
{
	/* In the order of the kernel's bits. */
	static const char *const kinds[] = { "u",         "k",       "hv",       "any",
					     "any_call",  "any_ret", "ind_call", "abort_tx",
					     "in_tx",     "no_tx",   "cond",     "stack",
					     "ind_jmp",   "call",    "no_flags", "no_cycles",
					     "save_type", NULL };
	CLEANUP(freep) char *copy = strdup(value ? value : "any");
	uint64_t *filter = field;
	int bit;

	if (!copy)
		return error_no_memory();
	for (char *rest = copy; rest;) {
		TRY(choice_parse(strsep(&rest, ","), kinds, &bit));
		*filter |= UINT64_C(1) << bit;
	}
	if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*filter |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

/* A bare number counts pages, as in perf. */
struct sonde_error *record_parse_ring_size(const char *value, void *field)
{
	uint64_t page_bytes = sysconf(_SC_PAGESIZE), *ring_bytes = field, asked;
	bool in_pages = parse_u64(value, &asked);

	if (!(in_pages || parse_size(value, &asked)) || !asked ||
	    asked > MAX_RING_BYTES / (in_pages ? page_bytes : 1))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not a number of pages or a size, of at most 1 GiB",
				 value);
	if (in_pages)
		asked *= page_bytes;
	for (*ring_bytes = page_bytes; *ring_bytes < asked;)
		*ring_bytes *= 2;
	return NULL;
}

static struct sonde_error *parse_compression(const char *value, void *field)
{
	uint64_t level = 1;

	if (value && (!parse_u64(value, &level) || level > MAX_COMPRESSION_LEVEL))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a level from 0 to %d", value,
				 MAX_COMPRESSION_LEVEL);
	*(unsigned int *)field = level;
	return NULL;
}

#define FIELD(member) offsetof(struct record_flags, member)

const struct flag record_sampling_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(wishes.names),
	  "what to sample (default: cycles, or cpu-clock where there is no PMU)" },
	RECORD_FILTER_FLAG(0),
	RECORD_FREQUENCY_FLAG(0),
	RECORD_PERIOD_FLAG(0),
	{ 'g', NULL, NULL, FLAG_CUSTOM, FIELD(wishes.sampling.call_graph),
	  "record stacks, as is the default", .parse = record_enable_call_graph },
	RECORD_CALL_GRAPH_FLAG(0),
	{ 'b', "branch-any", NULL, FLAG_CUSTOM, FIELD(wishes.sampling.branch_filter),
	  "record the CPU's latest branches with each sample", .parse = parse_branch_filter },
	{ 'j', "branch-filter", "KINDS", FLAG_CUSTOM, FIELD(wishes.sampling.branch_filter),
	  "like -b, for some kinds only, such as any_call,u", .parse = parse_branch_filter },
	{ 'd', "data", NULL, FLAG_ON, FIELD(wishes.data_addresses),
	  "record the data's address with each sample" },
	{ 'W', "weight", NULL, FLAG_ON, FIELD(wishes.weights),
	  "record each sample's cost, where the event has one" },
	{ 0, "off-cpu", NULL, FLAG_ON, FIELD(wishes.sampling.off_cpu),
	  "also sample where threads wait, for a profile of wall-clock time" },
	{ 0, "switch-events", NULL, FLAG_ON, FIELD(wishes.sampling.switch_records),
	  "record context switches" },
	{ 'i', "no-inherit", NULL, FLAG_ON, FIELD(wishes.sampling.no_inherit),
	  "do not follow new threads and children" },
	RECORD_RING_FLAG(0),
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(plan.duration_ns),
	  "stop after this long, and end the command" },
	{ 0, "no-runtime-support", NULL, FLAG_ON, FIELD(plan.no_runtime_support),
	  "do not read the frames of Python, Java and JavaScript" },
	{ 0 },
};

const struct flag record_output_flags[] = {
	{ 'o', "output", "FILE", FLAG_PATH, FIELD(output),
	  "where to write (default: perf.data); - is standard output" },
	{ 'z', NULL, NULL, FLAG_CUSTOM, FIELD(plan.compression_level), "compress with zstd",
	  .parse = parse_compression },
	{ 0, "compression-level", "N", FLAG_CUSTOM, FIELD(plan.compression_level),
	  "like -z, at a level from 1 to 22", .parse = parse_compression },
	{ 0, "kcore", NULL, FLAG_ON, FIELD(plan.saves_kernel_code),
	  "save the kernel's code, to annotate it with no vmlinux after a reboot or from a device" },
	{ 0 },
};

struct sonde_error *record_flags_check_subject(const struct record_flags *flags)
{
	if (flags->plan.command || scope_is_attached(&flags->plan.scope) ||
	    scope_is_system_wide(&flags->plan.scope))
		return NULL;
	return error_new(SONDE_ERROR_USAGE,
			 "there is nothing to record\n"
			 "give a command after --, or one of -p, -t, -a, -C and -G");
}

void record_flags_free(struct record_flags *flags)
{
	call_timing_options_free(&flags->calls.timing);
	plan_free(&flags->plan);
	vec_free(&flags->wishes.names);
	vec_free(&flags->wishes.filters);
	target_flags_free(&flags->devices);
}

static struct sonde_error *note_own_command_line(struct plan *plan)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(file_read("/proc/self/cmdline", MAX_COMMAND_LINE_BYTES, &text));

	const char *copy =
		arena_copy(&plan->events.arena, buffer_string(&text), text.bytes.count + 1);

	if (!copy)
		return error_no_memory();
	for (size_t at = 0; at < text.bytes.count; at += strlen(copy + at) + 1)
		TRY(vec_push(&plan->command_line, copy + at));
	return NULL;
}

struct sonde_error *record_command_parse(const struct command *command, int argc, char **argv,
					 void *options, struct record_flags *flags)
{
	char **operands;

	TRY(command_parse(command, argc, argv, options, &operands));
	if (flags->devices.app)
		flags->plan.scope.app = flags->devices.app;
	flags->plan.command = *operands ? operands : NULL;
	return note_own_command_line(&flags->plan);
}

struct sonde_error *record_choose_profile(struct record_flags *flags, const struct machine *machine,
					  struct notes *notes)
{
	return policy_for_profile(&flags->plan, &flags->wishes, machine, notes);
}

struct chosen_recording {
	struct record_flags *flags;
	record_event_chooser *choose_events;
};

static struct sonde_error *record_on_target(const struct target_turn *turn, void *context,
					    int *status)
{
	const struct chosen_recording *command = context;
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	const struct call_flags *calls = &command->flags->calls;
	struct call_sink sink = { .slow_ns = calls->slower_than_ns };
	struct session_options options = { &command->flags->plan,
					   &turn->target,
					   { turn->output_path },
					   &notes,
					   .calls = &sink,
					   .flight = command->flags->flight,
					   .spares_store = command->flags->perf.spares_store,
					   .max_size_bytes = command->flags->perf.max_size_bytes };
	CLEANUP(function_finder_free) struct function_finder finder = { 0 };
	CLEANUP(session_close) struct session session = { 0 };

	TRY(scope_find_processes(&command->flags->plan.scope, &turn->target.machine, &notes));
	TRY(command->choose_events(command->flags, &turn->target.machine, &notes));
	if (command->flags->perf.is_dry_run)
		return NULL;
	if (calls->timing.names.count)
		TRY(call_timing_prepare(&finder, &calls->timing, &options));
	TRY(session_open(&session, &options));
	TRY(session_run(&session));
	*status = session.source->exit_status;
	return calls->timing.names.count ? call_timing_assess(&finder, &sink.summary) : NULL;
}

struct sonde_error *record_on_targets(struct record_flags *flags,
				      record_event_chooser *choose_events, int *status)
{
	if (flight_is_planned(&flags->flight))
		dump_signal_survive();
	return targets_run(&flags->devices, flags->output ?: "perf.data", record_on_target,
			   &(struct chosen_recording){ flags, choose_events }, status);
}
