#include "cli/app.h"

#include <inttypes.h>

#include "cli/record_flags.h"
#include "os/search/apps.h"
#include "os/search/process_list.h"
#include "record/sink.h"
#include "remote/simpleperf.h"

enum {
	LOOK_INTERVAL_US = 10000,
	/* simpleperf's own 4000 is more than a phone can unwind. */
	SIMPLEPERF_HZ = 1000,
};

static struct sonde_error *add_processes(struct scope *scope, const struct machine *machine)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	CLEANUP(buffer_free) struct buffer words = { 0 };

	TRY(process_list_read(&list, machine));
	/* The kernel's own name for a process has room only for the end of a package's. */
	TRY(process_list_expect(&list, "cmdline"));
	vec_for_each (process, &list.items)
		if (!error_discard(machine_read(machine, &words, "/proc/%d/cmdline", process->pid)))
			process->is_chosen = apps_includes(machine, scope->app, process->pid,
							   buffer_string(&words));
	process_list_choose_descendants(&list);
	vec_for_each (process, &list.items)
		if (process->is_chosen)
			TRY(vec_push(&scope->pids, process->pid));
	return NULL;
}

struct sonde_error *app_await(struct scope *scope, const struct machine *machine,
			      struct notes *notes)
{
	scope->pids_were_found = true;
	TRY(add_processes(scope, machine));
	if (!scope->pids.count)
		notes_inform(notes, "waiting for %s to start", scope->app);
	while (!scope->pids.count && !scope->outlasts_tasks) {
		usleep(LOOK_INTERVAL_US);
		TRY(add_processes(scope, machine));
	}
	return NULL;
}

static bool suits_simpleperf(const struct record_flags *flags)
{
	static const struct perf_options no_perf_options;
	const struct event_wishes *wishes = &flags->wishes;
	const struct sampling_options *sampling = &wishes->sampling;
	struct scope others = flags->plan.scope;

	others.app = NULL;
	return !flags->plan.command && !scope_is_attached(&others) &&
	       !scope_is_system_wide(&others) && !flags->plan.ring_bytes &&
	       !flags->plan.compression_level && !flight_is_planned(&flags->flight) &&
	       !wishes->filters.count && !wishes->data_addresses && !wishes->weights &&
	       !sampling->branch_filter && !sampling->switch_records && !sampling->off_cpu &&
	       sampling->frequency_hz != SAMPLING_HIGHEST_HZ &&
	       sampling->call_graph.method != CALL_GRAPH_LBR && !sampling->call_graph.depth &&
	       memcmp((const void *)&flags->perf, (const void *)&no_perf_options,
		      sizeof(no_perf_options)) == 0;
}

static struct sonde_error *add_option(string_vec *words, const char *name, const char *value)
{
	return value ? vec_append(words, ((const char *[]){ name, value }), 2) : error_no_memory();
}

/* Uses only what simpleperf_app_runner has let through since Android 10. */
static struct sonde_error *spell_arguments(const struct record_flags *flags, struct arena *arena,
					   string_vec *words)
{
	const struct sampling_options *sampling = &flags->wishes.sampling;
	uint32_t stack_bytes = sampling->call_graph.stack_bytes;
	uint64_t duration_ns = flags->plan.duration_ns;

	/* A rate applies to the events that follow it. */
	TRY(add_option(words, sampling->period ? "-c" : "-f",
		       arena_printf(arena, "%" PRIu64, sampling->period ?: sampling->frequency_hz ?: SIMPLEPERF_HZ)));
	vec_for_each (name, &flags->wishes.names)
		TRY(add_option(words, "-e", *name));
	if (!flags->wishes.names.count)
		TRY(add_option(words, "-e", "cpu-clock:u"));
	if (sampling->call_graph.method == CALL_GRAPH_FP)
		TRY(add_option(words, "--call-graph", "fp"));
	else if (sampling->call_graph.method != CALL_GRAPH_NONE)
		TRY(add_option(words, "--call-graph",
			       stack_bytes ? arena_printf(arena, "dwarf,%" PRIu32, stack_bytes)
					   : "dwarf"));
	if (duration_ns)
		TRY(add_option(words, "--duration",
			       arena_printf(arena, "%.9g", (double)duration_ns / NS_PER_SECOND)));
	return sampling->no_inherit ? vec_push(words, "--no-inherit") : NULL;
}

struct sonde_error *app_record_by_simpleperf(const struct target_flags *devices,
					     const struct target_address *address,
					     const struct deploy_options *options,
					     const char *output_path)
{
	const struct record_flags *flags = container_of(devices, struct record_flags, devices);
	CLEANUP(sink_close) struct sink sink = { -1 };
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec words = { 0 };
	uint64_t size_bytes;

	if (!suits_simpleperf(flags))
		return error_new(
			SONDE_ERROR_USAGE,
			"%s is not debuggable, so only the device's simpleperf can record it\n"
			"that takes -e, -F, -c, --call-graph, --duration, -i and -o, and no command",
			devices->app);
	TRY(spell_arguments(flags, &arena, &words));
	TRY(sink_open(&sink, &(struct sink_options){ output_path }));
	TRY(simpleperf_record(
		&(struct simpleperf_run){ address, options, words, sink.fd, sink.name },
		&size_bytes));
	TRY(sink_install(&sink));
	sink_confirm(&sink);
	notes_inform(options->notes, "wrote its recording to %s (%.1f MB)", sink.name,
		     size_bytes / 1e6);
	return NULL;
}
