/* The time that threads were blocked in each call, which any user can measure. */
#include "views/syscalls/sources.h"
#include "views/waits/wait_site.h"
#include "views/waits/whole_waits.h"

static struct sonde_error *add_stack(struct syscall_rows *rows, struct site_chooser *chooser,
				     const struct profile_entry *entry, const char *name,
				     const struct syscall_totals *totals)
{
	const struct profile *profile = chooser->profile;
	CLEANUP(vec_free) string_vec functions = { 0 };
	struct wait_site site;
	uint32_t row, place;

	TRY(wait_site_find(chooser, entry->node, false, &site));
	TRY(wait_site_list(profile, site, &functions));
	TRY(vec_push(&functions, profile->tasks.items[entry->task].comm));
	vec_for_each (function, &functions)
		TRY(intern_string(&rows->report->names, *function, function));
	TRY(syscall_rows_find(rows, name, &row));

	struct weighed_stacks *stacks = &rows->report->rows.items[row].stacks;

	TRY(weighed_stacks_find(stacks, &functions, &place));
	stacks->list.items[place].count += totals->calls;
	stacks->list.items[place].total_ns += totals->total_ns;
	stacks->list.items[place].is_estimate |= wait_label(profile, entry, LABEL_BORROWED) != NULL;
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct whole_wait *a = left, *b = right;

	return COMPARE(a->entry, b->entry);
}

/* Takes the waits from @first on that have its entry, and yields how many those are. */
static struct sonde_error *add_entry(struct syscall_rows *rows, struct site_chooser *chooser,
				     const struct whole_wait *first, size_t left, size_t *count)
{
	const struct profile *profile = chooser->profile;
	const struct profile_task *task = &profile->tasks.items[first->entry->task];
	const char *name = wait_label(profile, first->entry, LABEL_SYSCALL);
	CLEANUP(syscall_tally_free) struct syscall_tally tally = { 0 };

	for (*count = 0; *count < left && first[*count].entry == first->entry; ++*count)
		TRY(syscall_tally_add(
			&tally, &(struct syscall){ .time.length_ns = first[*count].length_ns }));
	if (!name)
		return NULL;
	if (equal_string(name, UNKNOWN_NAME)) {
		rows->report->unknown_waits += tally.totals.calls;
		rows->report->unknown_ns += tally.totals.total_ns;
		return NULL;
	}
	/* Tasks are numbered as they appear, so the process gets its main thread's latest name. */
	tally.totals.last_ns = task->tid == task->pid ? first->entry->task + 1 : 0;
	TRY(syscall_rows_add(rows, name, &tally, task->pid, task->generation.pid, task->comm));
	return add_stack(rows, chooser, first->entry, name, &tally.totals);
}

struct sonde_error *syscalls_read_waits(struct syscall_rows *rows, struct recording *recording)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(site_chooser_free) struct site_chooser chooser = { &profile };
	CLEANUP(vec_free) whole_wait_vec waits = { 0 };
	struct sample_options options = { .inline_frames = true };
	struct syscall_report *report = rows->report;

	whole_waits_require(recording->meta, &options);
	TRY(profile_build(recording, &options, &profile));
	TRY(whole_waits_list(&profile, &waits));
	vec_sort(&waits, compare_entries);
	for (size_t i = 0, count; i < waits.count; i += count)
		TRY(add_entry(rows, &chooser, &waits.items[i], waits.count - i, &count));
	report->quality = TAKE(profile.quality);
	report->lost_records = report->quality.lost_samples;
	report->is_incomplete = report->lost_records || report->quality.partial_file;
	return NULL;
}
