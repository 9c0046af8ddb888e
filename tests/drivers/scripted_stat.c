/*
 * usage: scripted_stat ROOT EVENTS thread|all [cpu|pmu|raw]
 * `sonde stat -I 1000 --format json` on the machine whose /sys is below ROOT, with the kernel's
 * answers taken from standard input. Each line has the totals at the end of an interval: count,
 * enabled and running, for each event at each place.
 */
#include <inttypes.h>

#include "count/measure.h"
#include "event/machine_local.h"
#include "event/parse.h"
#include "views/stat/output/writers.h"

static struct machine machine;
static struct places places;
static struct count_layout layout;
static VEC(struct sonde_reading) readings;
static uint64_t now_ns;

static struct sonde_error *script_start(struct count_source *source UNUSED,
					const struct count_request *request,
					const struct count_layout **started)
{
	TRY(scope_expand(request->scope, &machine, 0, THREAD_ON_ANY_CPU, &places));
	layout = (struct count_layout){ request->events, places.list.items, places.list.count };
	TRY(cpu_set_online(&machine, &layout.online_cpus));
	*started = &layout;
	return vec_resize(&readings, count_layout_size(&layout));
}

static struct sonde_error *script_wait(struct count_source *source UNUSED, uint64_t until_ns,
				       bool *over)
{
	vec_for_each (reading, &readings)
		if (scanf("%" SCNu64 " %" SCNu64 " %" SCNu64 " ", &reading->count,
			  &reading->enabled_ns, &reading->running_ns) != 3)
			return error_new(SONDE_ERROR_USAGE, "a line needs %zu readings",
					 readings.count);
	now_ns = until_ns;
	*over = feof(stdin);
	return NULL;
}

static struct sonde_error *script_read(struct count_source *source UNUSED, bool last UNUSED,
				       struct count_snapshot *snapshot)
{
	*snapshot = (struct count_snapshot){ readings.items, now_ns };
	return NULL;
}

static struct sonde_error *script_finish(struct count_source *source UNUSED,
					 struct count_outcome *outcome UNUSED)
{
	return NULL;
}

static struct sonde_error *print_interval(void *context, const struct count_table *interval,
					  uint64_t time_ns)
{
	struct stat_output *output = context;

	stat_json_format.write_interval(output, interval, &time_ns);
	output->intervals++;
	return NULL;
}

static struct sonde_error *run(const char *event_names, bool all_cpus, unsigned int split,
			       bool keeps_raw)
{
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	struct scope scope = { .all_cpus = all_cpus };
	struct count_source source = { script_start, script_wait, script_read, script_finish };
	struct stat_output output = { .stream = stdout, .split = split, .notes = &notes };
	struct measure_options options = {
		.request = { .events = &events, .scope = &scope, .notes = &notes },
		.split = split,
		.runs = 1,
		.interval_ns = NS_PER_SECOND,
		.on_interval = print_interval,
		.context = &output,
		.keeps_raw = keeps_raw,
	};

	TRY(event_list_parse(&events, &machine, event_names));
	TRY(measure(&source, &options, &summary));
	return stat_json_format.write_summary(&output, &summary);
}

int main(int argc, char **argv)
{
	bool keeps_raw = argc > 4 && strcmp(argv[4], "raw") == 0;
	unsigned int split = 0;

	if (argc > 4 && !keeps_raw)
		split = strcmp(argv[4], "cpu") == 0 ? SPLIT_CPU : SPLIT_CORE_TYPE;
	machine = machine_local(argv[1]);

	CLEANUP(sonde_error_freep)
	struct sonde_error *error = run(argv[2], strcmp(argv[3], "all") == 0, split, keeps_raw);
	if (error)
		fprintf(stderr, "%s\n", sonde_error_message(error));
	return error != NULL;
}
