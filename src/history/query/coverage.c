#include "history/query/coverage.h"

/* A file's name has its start only to the second. */
#define SLACK_NS NS_PER_SECOND

enum {
	LISTED_GAPS = 3,
	LISTED_HOSTS = 3,
};

struct host_coverage {
	uint64_t reached_ns, missing_ns;
	struct wall_range gaps[LISTED_GAPS];
	size_t gap_count;
	bool has_job, is_writing;
};

static void reach(struct host_coverage *host, uint64_t time_ns)
{
	if (time_ns <= host->reached_ns + SLACK_NS)
		return;
	if (host->gap_count < LISTED_GAPS)
		host->gaps[host->gap_count] = (struct wall_range){ host->reached_ns, time_ns };
	host->gap_count++;
	host->missing_ns += time_ns - host->reached_ns;
	host->reached_ns = time_ns;
}

static struct wall_range close_ends(const struct inventory *inventory)
{
	struct wall_range range = inventory->range;

	range.start_ns = range.start_ns ?: inventory->files.items[0].held.start_ns;
	if (range.end_ns == UINT64_MAX) {
		range.end_ns = 0;
		vec_for_each (file, &inventory->files)
			range.end_ns = MAX(range.end_ns, file->held.end_ns);
	}
	range.end_ns = MAX(range.end_ns, range.start_ns);
	return range;
}

static struct sonde_error *warn_of_gaps(const char *name, const struct host_coverage *host,
					struct wall_range range, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer gaps = { 0 };

	for (size_t i = 0; i < MIN(host->gap_count, (size_t)LISTED_GAPS); i++)
		buffer_printf(&gaps, "\nnone from %s", wall_range_describe(host->gaps[i]).text);
	if (host->gap_count > LISTED_GAPS)
		buffer_printf(&gaps, "\nand %zu more gaps", host->gap_count - LISTED_GAPS);
	notes_warn(notes, "%s has no profiles for %.0f of these %.0f s, so totals may be too low%s",
		   name, (double)host->missing_ns / NS_PER_SECOND,
		   (double)(range.end_ns - range.start_ns) / NS_PER_SECOND, buffer_string(&gaps));
	return buffer_check(&gaps);
}

/* Those that have the chosen jobs come first. */
static struct sonde_error *warn_of_hosts(const struct inventory *inventory,
					 const struct host_coverage *hosts, struct wall_range range,
					 struct notes *notes)
{
	size_t count = inventory->hosts.strings.count, with_gaps = 0;

	for (size_t turn = 0; turn < 2 * count; turn++) {
		const struct host_coverage *host = &hosts[turn % count];

		if (host->gap_count && host->has_job == (turn < count) &&
		    with_gaps++ < LISTED_HOSTS)
			TRY(warn_of_gaps(inventory->hosts.strings.items[turn % count], host, range,
					 notes));
	}
	if (with_gaps > LISTED_HOSTS)
		notes_warn(notes,
			   "%zu of the %zu hosts have gaps in this time\n"
			   "--label host=NAME shows those of one",
			   with_gaps, count);
	if (inventory->silent_folders.count == 1)
		notes_warn(notes, "%s has no profiles of this time, so totals may be too low",
			   inventory->silent_folders.items[0]);
	else if (inventory->silent_folders.count)
		notes_warn(
			notes,
			"%s and %zu more folders have no profiles of this time, so totals may be too low",
			inventory->silent_folders.items[0], inventory->silent_folders.count - 1);
	return NULL;
}

struct sonde_error *coverage_assess(const struct inventory *inventory, struct notes *notes,
				    struct coverage *coverage)
{
	CLEANUP(vec_free) VEC(struct host_coverage) hosts = { 0 };
	struct wall_range range = close_ends(inventory);
	double covered_ns = 0, with_job = 0;

	*coverage = (struct coverage){ range };
	TRY(vec_resize(&hosts, inventory->hosts.strings.count));
	vec_for_each (host, &hosts)
		host->reached_ns = range.start_ns;
	vec_for_each (file, &inventory->files) {
		struct host_coverage *host = &hosts.items[file->host];

		reach(host, MIN(file->idle_since_ns, range.end_ns));
		host->reached_ns = MAX(host->reached_ns, file->held.end_ns);
		host->has_job |= file->is_wanted;
		host->is_writing = file->is_growing;
	}
	vec_for_each (host, &hosts) {
		/* Where no end was asked for, a writer that lags behind another has no gap. */
		if (!host->is_writing || inventory->range.end_ns != UINT64_MAX)
			reach(host, range.end_ns);
		if (!host->has_job)
			continue;
		covered_ns += (double)(range.end_ns - range.start_ns - host->missing_ns);
		with_job++;
		coverage->has_gaps |= host->gap_count > 0;
	}
	coverage->covered_ns = (uint64_t)(covered_ns / MAX(with_job, 1.0));
	return warn_of_hosts(inventory, hosts.items, range, notes);
}
