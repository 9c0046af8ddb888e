/*
 * usage: modelled_stat FLAGS... -- COMMAND
 * `sonde stat` on the machine below $SONDE_MACHINE_ROOT, with the caller as its kernel. Each run
 * prints a line of JSON with the events and the CPUs. It then reads, for each reading, whether that
 * is the last, and the totals: count, enabled and running, for each event at each place.
 */
#include <inttypes.h>

#include "cli/console.h"
#include "cli/stat.h"

static const struct machine *machine;
static struct places places;
static struct count_layout layout;
static VEC(struct sonde_reading) readings;
static uint64_t now_ns;

static void describe_layout(void)
{
	struct json json = { .stream = stdout, .compact = true };

	json_begin_object(&json, NULL);
	json_begin_array(&json, "cpus");
	vec_for_each (place, &places.list)
		json_i64(&json, NULL, place->cpu);
	json_end_array(&json);
	json_begin_array(&json, "events");
	vec_for_each (event, &layout.events->events) {
		json_begin_object(&json, NULL);
		json_string(&json, "name", event->name);
		json_string(&json, "pmu", event->pmu);
		json_u64(&json, "leader", event->leader);
		json_u64(&json, "type", event->attr.type);
		json_u64(&json, "config", event->attr.config);
		json_u64(&json, "config1", event->attr.config1);
		json_bool(&json, "exclude_user", event->attr.exclude_user);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
	fflush(stdout);
}

static struct sonde_error *model_start(struct count_source *source UNUSED,
				       const struct count_request *request,
				       const struct count_layout **started)
{
	places_free(&places);
	TRY(scope_expand(request->scope, machine, 0, THREAD_ON_ANY_CPU, &places));
	layout = (struct count_layout){ request->events, places.list.items, places.list.count };
	TRY(cpu_set_online(machine, &layout.online_cpus));
	describe_layout();
	*started = &layout;
	now_ns = 0;
	return vec_resize(&readings, count_layout_size(&layout));
}

static struct sonde_error *model_wait(struct count_source *source UNUSED, uint64_t until_ns UNUSED,
				      bool *over)
{
	int is_last = 0;
	bool is_whole = scanf("%d", &is_last) == 1;

	vec_for_each (reading, &readings)
		is_whole &= scanf("%" SCNu64 " %" SCNu64 " %" SCNu64, &reading->count,
				  &reading->enabled_ns, &reading->running_ns) == 3;
	now_ns += NS_PER_SECOND;
	*over = is_last;
	return is_whole ? NULL : error_new(SONDE_ERROR_USAGE, "a reading is missing");
}

static struct sonde_error *model_read(struct count_source *source UNUSED, bool last UNUSED,
				      struct count_snapshot *snapshot)
{
	*snapshot = (struct count_snapshot){ readings.items, now_ns };
	return NULL;
}

static struct sonde_error *model_finish(struct count_source *source UNUSED,
					struct count_outcome *outcome UNUSED)
{
	return NULL;
}

static struct sonde_error *count(const struct target_turn *turn, void *context, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(metric_set_free) struct metric_set metrics = { 0 };
	struct count_source source = { model_start, model_wait, model_read, model_finish };
	struct stat_flags *flags = context;

	machine = &turn->target.machine;
	flags->measure.request.notes = &notes;
	TRY(stat_flags_choose(flags, machine, &events, &metrics));
	return stat_count_and_print(&source, flags, &metrics, turn, status);
}

int main(int argc, char **argv)
{
	CLEANUP(stat_flags_free) struct stat_flags flags = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = stat_flags_parse(&stat_command, argc, argv, &flags);
	int status = 0;

	if (!error)
		error = targets_run(&flags.devices, flags.output_path, count, &flags, &status);
	if (error)
		fprintf(stderr, "%s\n", sonde_error_message(error));
	return error ? 1 : status;
}
