#include "history/query/extract.h"

#include "perfdata/managed.h"
#include "perfdata/order.h"

struct extractor {
	struct extract *extract;
	const struct job_choice *jobs;
	const char *host;
	struct wall_range range;
	struct order_clock clock;
	/* By ID, for the cgroups that have been named: whether they are chosen. */
	struct index_map verdicts;
	uint64_t samples_in_range;
};

static void extractor_free(struct extractor *extractor)
{
	order_clock_free(&extractor->clock);
	index_map_free(&extractor->verdicts);
}

static bool accepts_cgroup(const struct extractor *extractor, const char *path)
{
	return job_choice_accepts(
		extractor->jobs,
		&(struct job_place){ extractor->host, path, &extractor->extract->minute.jobs });
}

static bool is_in_range(const struct extractor *extractor, uint64_t time_ns)
{
	return time_ns && wall_range_holds(extractor->range,
					   time_ns + extractor->extract->minute.clock_offset_ns);
}

static struct extract_entry copy_record(struct extract *extract, const struct record *record,
					uint64_t time_ns, uint64_t cgroup_id)
{
	struct extract_entry entry = { time_ns, extract->bytes.bytes.count, cgroup_id };

	buffer_append(&extract->bytes, record->bytes, record->size_bytes);
	buffer_align(&extract->bytes, sizeof(uint64_t));
	return entry;
}

/* A cgroup may be named after its first samples, so those are judged at the end. */
static struct sonde_error *take_sample(struct extractor *extractor, const struct record *record,
				       uint64_t time_ns)
{
	struct extract *extract = extractor->extract;
	const struct meta *meta = extract->minute.meta;
	struct sample sample;

	if (!is_in_range(extractor, time_ns))
		return NULL;
	TRY(record_decode_sample(meta, record, &sample));
	if (sample.origin.event == NO_EVENT ||
	    meta_event_is_dummy(&meta->events.items[sample.origin.event]))
		return NULL;
	extractor->samples_in_range++;

	const uint32_t *is_chosen = index_map_find(&extractor->verdicts, sample.cgroup_id);

	if (is_chosen && !*is_chosen)
		return NULL;
	return vec_push(&extract->entries, copy_record(extract, record, time_ns, sample.cgroup_id));
}

static struct sonde_error *take_cgroup(struct extractor *extractor, const struct record *record)
{
	struct extract *extract = extractor->extract;
	struct cgroup_record cgroup;

	TRY(record_decode_cgroup(record, &cgroup));
	TRY(index_map_set(&extractor->verdicts, cgroup.id, accepts_cgroup(extractor, cgroup.path)));
	return vec_push(&extract->entries, copy_record(extract, record, 0, cgroup.id));
}

static bool defines_token(const struct record *record)
{
	struct cursor body = record_body(record);

	return record->type == PERF_RECORD_KSYMBOL && is_token(cursor_u64(&body));
}

static struct sonde_error *take_record(struct extractor *extractor, const struct record *record)
{
	struct extract *extract = extractor->extract;
	uint64_t time_ns;

	if (record->swap)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it has another byte order, and so can only be read by itself");
	TRY(order_clock_read(&extractor->clock, extract->minute.meta, record, &time_ns));
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(extractor, record, time_ns);
	case PERF_RECORD_CGROUP:
		return take_cgroup(extractor, record);
	case PERF_RECORD_LOST:
	case PERF_RECORD_THROTTLE:
		if (!is_in_range(extractor, time_ns))
			return NULL;
		break;
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		break;
	default:
		return NULL;
	}

	struct extract_entry entry = copy_record(extract, record, time_ns, 0);

	return defines_token(record) ? vec_push(&extract->definitions, entry)
				     : vec_push(&extract->entries, entry);
}

static struct sonde_error *take_records(struct extractor *extractor, const char *path)
{
	struct minute *minute = &extractor->extract->minute;
	struct record record;

	TRY(minute_open(minute, path));
	for (;;) {
		TRY(reader_next(minute->reader, &record));
		if (!record.bytes)
			break;
		TRY_WRAP(take_record(extractor, &record), "%s", path);
	}

	const char *damage = minute_damage(minute);

	return damage ? error_new(SONDE_ERROR_FORMAT, "%s", damage) : NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct extract_entry *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->offset, b->offset);
}

static bool is_chosen(const struct extractor *extractor, uint64_t cgroup_id)
{
	const uint32_t *verdict = index_map_find(&extractor->verdicts, cgroup_id);

	return verdict ? *verdict : accepts_cgroup(extractor, NULL);
}

/* A process has mappings and a name from its parent. From the end, a child comes before that. */
static struct sonde_error *find_processes(struct extractor *extractor)
{
	struct extract *extract = extractor->extract;
	uint64_t chosen = 0;

	for (size_t i = extract->entries.count; i--;) {
		const struct extract_entry *entry = &extract->entries.items[i];
		struct record record = extract_record(extract, entry);
		struct task_record fork;
		struct origin origin;

		if (record.type == PERF_RECORD_SAMPLE && is_chosen(extractor, entry->cgroup_id)) {
			TRY(record_decode_origin(extract->minute.meta, &record, &origin));
			TRY(index_map_set(&extract->processes, (uint32_t)origin.pid, true));
			chosen++;
		} else if (record.type == PERF_RECORD_FORK &&
			   !error_discard(record_decode_task(&record, &fork)) &&
			   index_map_find(&extract->processes, (uint32_t)fork.pid)) {
			TRY(index_map_set(&extract->processes, (uint32_t)fork.parent_pid, true));
		}
	}
	extract->share = chosen == extractor->samples_in_range
				 ? 1
				 : (double)chosen / (double)extractor->samples_in_range;
	return NULL;
}

static bool is_needed(const struct extractor *extractor, const struct extract_entry *entry)
{
	struct record record = extract_record(extractor->extract, entry);
	struct cursor body = record_body(&record);

	switch (record.type) {
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_CGROUP:
		return is_chosen(extractor, entry->cgroup_id);
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_LOST:
	case PERF_RECORD_THROTTLE:
		return true;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
			return true;
		break;
	default:
		break;
	}
	return index_map_find(&extractor->extract->processes, cursor_u32(&body));
}

struct sonde_error *extract_read(struct extract *extract, const struct inventory *inventory,
				 const struct inventory_file *file, const struct job_choice *jobs)
{
	CLEANUP(extractor_free)
	struct extractor extractor = { extract, jobs, inventory_host(inventory, file),
				       inventory->range };
	size_t kept = 0;

	/* What it has gained since would lie in a gap that has been warned of. */
	if (file->is_growing)
		extractor.range.end_ns = MIN(extractor.range.end_ns, file->held.end_ns);
	extract->damage = take_records(&extractor, file->path);
	if (extract->damage && sonde_error_code(extract->damage) == SONDE_ERROR_NO_MEMORY)
		return TAKE(extract->damage);
	TRY(buffer_check(&extract->bytes));
	vec_sort(&extract->entries, compare_entries);
	TRY(find_processes(&extractor));
	vec_for_each (entry, &extract->entries)
		if (is_needed(&extractor, entry))
			extract->entries.items[kept++] = *entry;
	extract->entries.count = kept;
	return NULL;
}

void extract_free(struct extract *extract)
{
	minute_close(&extract->minute);
	vec_free(&extract->entries);
	vec_free(&extract->definitions);
	index_map_free(&extract->processes);
	sonde_error_free(extract->damage);
	buffer_free(&extract->bytes);
}
