#include "exporter/page.h"

#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "metric/value.h"

static void put_header(struct buffer *out, const char *metric, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

/* These are the lines that come by the thousand. @more_labels may be null. */
static void put_sample(struct buffer *out, const char *metric, const char *labels,
		       const char *more_labels, const char *value)
{
	buffer_append_string(out, metric);
	buffer_append_string(out, "{");
	buffer_append_string(out, labels);
	if (more_labels) {
		buffer_append_string(out, ",");
		buffer_append_string(out, more_labels);
	}
	buffer_append_string(out, "} ");
	buffer_append_string(out, value);
	buffer_append_string(out, "\n");
}

/* A total that stood still while its cgroup ran would pass for an idle job's. */
static bool is_counted(const struct series *series)
{
	return series->state < METHOD_COUNT;
}

static void put_totals(struct buffer *out, const char *metric, const struct exported_event *event,
		       size_t index, const struct series_table *table)
{
	char value[24];

	put_header(out, metric, "counter",
		   event->is_clock ? "Nanoseconds on a CPU, in the cgroup and below it."
				   : "Events in the cgroup and below it, scaled for multiplexing.");
	series_for_each (series, table) {
		const struct sonde_reading *total = &series->events[index].total;

		/* An event that has never had a counter is not 0. */
		if (!is_counted(series) || (total->enabled_ns && !total->running_ns))
			continue;
		snprintf(value, sizeof(value), "%" PRIu64, total->count);
		put_sample(out, metric, series->labels, NULL, value);
	}
}

static void put_ratios(struct buffer *out, const char *metric, const struct exported_event *event,
		       size_t index, const struct series_table *table)
{
	CLEANUP(buffer_free) struct buffer label = { 0 };
	char value[24];

	labels_append(&label, "event", event->name);
	out->failed |= label.failed;
	series_for_each (series, table) {
		if (!is_counted(series))
			continue;
		snprintf(value, sizeof(value), "%.4g",
			 series_running_ratio(&series->events[index]));
		put_sample(out, metric, series->labels, buffer_string(&label), value);
	}
}

static void put_counters(const struct page *page, struct buffer *out)
{
	static const char ratio[] = "sonde_perf_running_ratio";
	const struct series_table *own = jobs_series(page->jobs);
	const struct series_table *ceems = jobs_ceems_series(page->jobs);
	const struct exported_event *events = page->events->requests.items;

	for (size_t i = 0; i < own->event_count; i++) {
		if (!events[i].supported || !events[i].metric)
			continue;
		put_totals(out, events[i].metric, &events[i], i, own);
		if (events[i].ceems_metric && ceems->by_labels.count)
			put_totals(out, events[i].ceems_metric, &events[i], i, ceems);
	}
	put_header(
		out, ratio, "gauge",
		"The share of recent time in which the event had a counter. Below 1, its total is "
		"an estimate.");
	for (size_t i = 0; i < own->event_count; i++)
		if (events[i].supported && events[i].metric)
			put_ratios(out, ratio, &events[i], i, own);
}

#define FORMULA_METRIC "sonde_perf_metric"

static void put_formula(struct buffer *out, const struct series *series,
			const struct named_metric *metric, double value)
{
	CLEANUP(buffer_free) struct buffer labels = { 0 };
	char text[32];

	labels_append(&labels, "name", metric->definition.name);
	labels_append(&labels, "pmu", core_type_label(metric->core) ?: "");
	labels_append(&labels, "unit", metric->definition.unit);
	out->failed |= labels.failed;
	snprintf(text, sizeof(text), "%.6g", value);
	put_sample(out, FORMULA_METRIC, series->labels, buffer_string(&labels), text);
}

static void put_formulas(const struct page *page, struct buffer *out)
{
	const struct exported_events *events = page->events;
	CLEANUP(vec_free) metric_count_vec counts = { 0 };
	uint64_t now_ns = clock_monotonic_ns();

	if (error_discard(vec_resize(&counts, events->requests.count))) {
		out->failed = true;
		return;
	}
	put_header(out, FORMULA_METRIC, "gauge", "A metric of -M, over the last minute or two.");
	series_for_each (series, jobs_series(page->jobs)) {
		/* A rate would go on falling after the job had ended. */
		if (!is_counted(series) || !series->users)
			continue;
		for (size_t i = 0; i < counts.count; i++) {
			struct sonde_reading recent = series_recent(&series->events[i]);

			counts.items[i] =
				(struct metric_count){ { .value = recent.count,
							 .enabled_ns = recent.enabled_ns,
							 .running_ns = recent.running_ns },
						       events->requests.items[i].supported };
		}
		vec_for_each (chosen, &events->metrics.chosen) {
			struct metric_value value = metric_evaluate(chosen->metric, counts.items,
								    now_ns - series->older_ns);

			if (value.status == METRIC_COUNTED)
				put_formula(out, series, chosen->metric, value.value);
		}
	}
}

static const char *name_method(const struct page *page, enum method method)
{
	return method == METHOD_SHARED && jobs_hold_second_set(page->jobs) ? "unshared"
									   : method_names[method];
}

static const char *name_state(const struct page *page, const struct series *series)
{
	if (!series->users)
		return "ended";
	if (is_counted(series))
		return name_method(page, series->state);
	if (series->state == STATE_FAILED)
		return "failed";
	return series->state == STATE_OPTED_OUT ? "opted_out" : "lacks_variable";
}

static void put_states(const struct page *page, struct buffer *out)
{
	static const char metric[] = "sonde_cgroup_state";
	char label[32];

	put_header(out, metric, "gauge",
		   "The method by which the cgroup is counted, or why it is not.");
	series_for_each (series, jobs_series(page->jobs)) {
		snprintf(label, sizeof(label), "state=\"%s\"", name_state(page, series));
		put_sample(out, metric, series->labels, label, "1");
	}
}

static void put_labelled(struct buffer *out, const char *metric, const char *name, const char *text,
			 uint64_t value)
{
	CLEANUP(buffer_free) struct buffer label = { 0 };

	labels_append(&label, name, text);
	out->failed |= label.failed;
	buffer_printf(out, "%s{%s} %" PRIu64 "\n", metric, buffer_string(&label), value);
}

static void put_setup(const struct page *page, struct buffer *out)
{
	const char *metric = "sonde_exporter_build_info";

	put_header(out, metric, "gauge", "The version of sonde.");
	put_labelled(out, metric, "version", SONDE_VERSION, 1);

	metric = "sonde_exporter_method";
	put_header(out, metric, "gauge", "The method by which cgroups are counted at present.");
	put_labelled(out, metric, "method", name_method(page, jobs_method(page->jobs)), 1);

	metric = "sonde_exporter_event_supported";
	put_header(out, metric, "gauge", "Whether this machine can count the event.");
	vec_for_each (event, &page->events->requests)
		if (event->metric)
			put_labelled(out, metric, "event", event->name, event->supported);

	metric = "sonde_exporter_errors_total";
	put_header(out, metric, "counter", "Failures that the exporter has outlived.");
	for (int kind = 0; kind < TROUBLE_KINDS; kind++)
		put_labelled(out, metric, "stage", trouble_names[kind],
			     page->troubles->counts[kind]);
}

static void put_single(struct buffer *out, const char *metric, const char *help, double value)
{
	put_header(out, metric, text_ends_with(metric, "_total") ? "counter" : "gauge", help);
	buffer_printf(out, "%s %.15g\n", metric, value);
}

static void put_descriptors(struct buffer *out)
{
	CLEANUP(closedirp) DIR *folder = opendir("/proc/self/fd");
	struct rlimit limit;
	size_t count = 0;

	if (!folder || getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += entry->d_name[0] != '.';
	put_single(out, "process_open_fds", "Open descriptors.", count - 1);
	put_single(out, "process_max_fds", "The limit on those.", limit.rlim_cur);
}

static void put_memory(struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer sizes = { 0 };
	struct mallinfo2 heap = mallinfo2();

	put_single(out, "sonde_exporter_allocated_bytes", "Memory that is allocated and not freed.",
		   (double)(heap.uordblks + heap.hblkhd));
	if (error_discard(file_read_attribute(&sizes, "/proc/self/statm")))
		return;

	double pages = strtod(strchrnul(buffer_string(&sizes), ' '), NULL);
	put_single(out, "process_resident_memory_bytes", "Resident memory.", pages * getpagesize());
}

static double seconds(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_SECOND;
}

static void put_cost(const struct page *page, struct buffer *out)
{
	put_single(out, "sonde_exporter_scrapes_total", "Scrapes before this one.", page->scrapes);
	put_single(out, "sonde_exporter_scrape_seconds_total", "The time that those took.",
		   seconds(page->scrape_ns));
	put_single(out, "process_cpu_seconds_total", "User and system time.",
		   seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)));
	put_single(out, "process_start_time_seconds", "When the exporter started, since the epoch.",
		   seconds(page->start_wall_ns));
	put_memory(out);
	put_descriptors(out);
}

static void put_continuous(const struct continuous *continuous, struct buffer *out)
{
	static const char lost[] = "sonde_profile_lost_samples_total";
	const struct continuous_health *health = continuous_health(continuous);

	put_single(out, "sonde_profile_up", "Whether the jobs are being sampled.",
		   continuous_is_up(continuous));
	put_single(out, "sonde_profile_starts_total", "Sampling processes that have been started.",
		   continuous_starts(continuous));
	put_single(out, "sonde_profile_written_samples_total", "Samples that are in files.",
		   health->written_samples);
	put_header(out, lost, "counter", "Samples that did not fit in the rings, or on the disk.");
	put_labelled(out, lost, "reason", "rings", health->lost_records);
	put_labelled(out, lost, "reason", "disk", health->unwritten_samples);
	put_single(out, "sonde_profile_written_bytes_total", "What was written to files.",
		   health->written_bytes);
	put_single(out, "sonde_profile_disk_bytes", "What this node's files take.",
		   health->room_bytes);
	put_single(out, "sonde_profile_removed_files_total", "Files removed for their age or size.",
		   health->removed_files);
	put_single(out, "sonde_profile_removed_unpushed_files_total",
		   "Those among them that had yet to be pushed.", health->unpushed_files);
	put_single(out, "sonde_profile_last_success_timestamp_seconds",
		   "When all samples so far had last been written, since the epoch.",
		   seconds(health->success_wall_ns));
}

static void put_pushing(const struct push_progress *progress, struct buffer *out)
{
	static const char refused[] = "sonde_push_refused_profiles_total";
	static const char *const reasons[REFUSALS] = { [REFUSAL_INVALID] = "invalid",
						       [REFUSAL_TOO_LARGE] = "too_large",
						       [REFUSAL_TOO_OLD] = "too_old",
						       [REFUSAL_BEFORE_PUSH] = "before_push" };
	uint64_t oldest_s = progress->oldest_waiting_s;
	uint64_t now_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;

	put_single(out, "sonde_push_sent_profiles_total", "Profiles that the server has accepted.",
		   progress->sent);
	put_header(out, refused, "counter", "Profiles that the server has refused for good.");
	for (int refusal = 0; refusal < REFUSALS; refusal++)
		put_labelled(out, refused, "reason", reasons[refusal], progress->refused[refusal]);
	put_single(out, "sonde_push_damaged_files_total", "Files that could not be read.",
		   progress->damaged_files);
	put_single(out, "sonde_push_failures_total", "Failures that are followed by another try.",
		   progress->failures);
	put_single(out, "sonde_push_waiting_files", "Finished files that wait to be pushed.",
		   progress->waiting_files);
	put_single(out, "sonde_push_oldest_waiting_seconds",
		   "The time since the oldest of those began, or 0.",
		   oldest_s ? now_s - MIN(now_s, oldest_s) : 0);
}

void page_write(const struct page *page, struct buffer *out)
{
	put_counters(page, out);
	if (page->events->metrics.chosen.count)
		put_formulas(page, out);
	put_states(page, out);
	put_single(out, "sonde_exporter_cgroups_awaiting_names",
		   "Cgroups that are counted, and get their series once their names are known.",
		   jobs_awaiting_names(page->jobs));
	put_setup(page, out);
	if (page->continuous)
		put_continuous(page->continuous, out);
	if (page->pushing)
		put_pushing(page->pushing, out);
	put_cost(page, out);
}
