#include "replay/folder_range.h"

#define DAY_NS (24 * 3600 * NS_PER_SECOND)

/* The latest first. */
typedef VEC(struct wall_range) range_vec;

static struct sonde_error *add_ranges_by_start(const struct sample_filter *filter, uint64_t day_ns,
					       int days, range_vec *ranges)
{
	uint64_t starts_ns[TIME_OF_DAY_INSTANTS];
	size_t count = time_of_day_instants(&filter->start_of_day, day_ns, days, starts_ns);

	for (size_t i = 0; i < count; i++) {
		uint64_t end_ns = filter->end_of_day.is_given
					  ? time_of_day_after(&filter->end_of_day, starts_ns[i])
					  : UINT64_MAX;

		if (end_ns > starts_ns[i])
			TRY(vec_push(ranges, (struct wall_range){ starts_ns[i], end_ns }));
	}
	return NULL;
}

static struct sonde_error *list_dated(const struct sample_filter *filter, range_vec *ranges)
{
	const struct time_of_day *start = &filter->start_of_day;
	uint64_t instants_ns[TIME_OF_DAY_INSTANTS];

	if (!time_of_day_instants(start, 0, 0, instants_ns))
		return error_new(SONDE_ERROR_USAGE,
				 "--time starts at a time that the clocks skipped on that day");
	TRY(add_ranges_by_start(filter, 0, 0, ranges));
	return ranges->count ? NULL : error_new(SONDE_ERROR_USAGE, "--time ends before it starts");
}

/* Those of every day from that of @last_ns back to the one before that of @first_ns. */
static struct sonde_error *list_daily(const struct sample_filter *filter, uint64_t first_ns,
				      uint64_t last_ns, range_vec *ranges)
{
	int day_count = (int)((last_ns - first_ns) / DAY_NS) + 3;

	for (int days = 0; days < day_count; days++)
		TRY(add_ranges_by_start(filter, last_ns, -days, ranges));
	return NULL;
}

static struct sonde_error *list_times_of_day(const struct sample_filter *filter,
					     struct wall_range extent, range_vec *ranges)
{
	const struct time_of_day *start = &filter->start_of_day, *end = &filter->end_of_day;

	if (start->has_date)
		return list_dated(filter, ranges);
	if (start->is_given && !end->has_date)
		return list_daily(filter, extent.start_ns, extent.end_ns - 1, ranges);

	/* A lone end may be after the last file as well as before it. */
	uint64_t end_ns = time_of_day_after(end, extent.end_ns - DAY_NS / 2);

	if (!start->is_given)
		return vec_push(ranges, (struct wall_range){ 0, end_ns });
	TRY(list_daily(filter, end_ns, end_ns, ranges));
	ranges->count = MIN(ranges->count, 1U);
	return NULL;
}

static uint64_t percent_of(struct wall_range extent, double percent)
{
	return extent.start_ns +
	       (uint64_t)((double)(extent.end_ns - extent.start_ns) * percent / 100);
}

static struct sonde_error *list_ranges(const struct sample_filter *filter, struct wall_range extent,
				       range_vec *ranges)
{
	uint64_t base_ns = filter->relative_time ? extent.start_ns : 0;
	struct wall_range range = { base_ns + filter->start_ns, UINT64_MAX };

	if (filter_has_time_of_day(filter))
		return list_times_of_day(filter, extent, ranges);
	if (filter_has_percentages(filter))
		range = (struct wall_range){ percent_of(extent, filter->start_percent),
					     percent_of(extent, filter->end_percent) };
	else if (filter->end_ns)
		range.end_ns = base_ns + filter->end_ns;
	return vec_push(ranges, range);
}

static void warn_of_unreadable(const struct inventory *inventory, struct notes *notes)
{
	if (inventory->unreadable_count == 1)
		notes_warn(notes, "leaving out a file: %s",
			   sonde_error_message(inventory->unreadable));
	else if (inventory->unreadable_count)
		notes_warn(notes, "leaving out %zu files, such as this: %s",
			   inventory->unreadable_count, sonde_error_message(inventory->unreadable));
}

static bool has_data(const struct inventory *inventory)
{
	vec_for_each (file, &inventory->files)
		if (file->is_wanted && file->held.start_ns < inventory->range.end_ns &&
		    file->held.end_ns > inventory->range.start_ns)
			return true;
	return false;
}

/* @nearest is the latest that has any file, or is empty. */
static struct sonde_error *explain_lack(const struct inventory_query *query, const char *name,
					struct inventory *nearest, struct wall_range extent)
{
	CLEANUP(buffer_free) struct buffer input = { 0 };

	if (!nearest->files.count && nearest->unreadable)
		return TAKE(nearest->unreadable);
	vec_for_each (label, &query->jobs->labels)
		if (!nearest->files.count && label->value &&
		    equal_string(label->name, JOB_LABEL_HOST))
			return error_new(SONDE_ERROR_NOT_FOUND,
					 "%s has no profiles of that time from the host %s\n"
					 "its files are from %s, and are named for their hosts",
					 name, label->value, wall_range_describe(extent).text);
	if (!nearest->files.count || nearest->wanted_count)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "%s has no profiles of that time\nits files are from %s", name,
				 wall_range_describe(extent).text);
	buffer_append_string(&input, name);
	if (nearest->range.start_ns || nearest->range.end_ns != UINT64_MAX)
		buffer_printf(&input, ", from %s,", wall_range_describe(nearest->range).text);
	return buffer_check(&input)
		       ?: job_choice_refuse(query->jobs, buffer_string(&input), &nearest->jobs);
}

struct sonde_error *folder_range_find(const struct inventory_query *query,
				      const struct sample_filter *filter, const char *name,
				      struct inventory *inventory)
{
	CLEANUP(vec_free) range_vec ranges = { 0 };
	CLEANUP(inventory_free) struct inventory nearest = { 0 };
	struct inventory_query attempt = *query;
	struct wall_range extent;

	TRY(folders_find_extent(query->folders, &extent));
	if (!extent.end_ns)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s has no profiles yet", name);
	TRY(list_ranges(filter, extent, &ranges));
	vec_for_each (range, &ranges) {
		attempt.range = *range;
		TRY(inventory_read(inventory, &attempt));
		warn_of_unreadable(inventory, query->notes);
		if (has_data(inventory))
			return NULL;
		if (!nearest.files.count && (inventory->files.count || inventory->unreadable)) {
			inventory_free(&nearest);
			nearest = TAKE(*inventory);
		}
		inventory_free(inventory);
	}
	return explain_lack(query, name, &nearest, extent);
}
