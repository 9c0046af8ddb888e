#include "perfdata/syscall_tally.h"

#include "perfdata/build.h"

enum {
	/* Any more go into a further record. */
	COUNTS_PER_RECORD = 2048
};

static struct sonde_error *add_count(struct syscall_tally *tally, uint64_t key, uint64_t count)
{
	struct count_map_entry *entry;

	TRY(count_map_insert(&tally->counts, key, &entry, NULL));
	entry->value += count;
	return NULL;
}

struct sonde_error *syscall_tally_add(struct syscall_tally *tally, const struct syscall *call)
{
	struct syscall_totals *totals = &tally->totals;
	uint64_t length_ns = call->time.length_ns;

	totals->last_ns = interval_end_ns(call->time);
	if (call->outcome == SYSCALL_UNFINISHED) {
		totals->unfinished++;
		totals->unfinished_ns += length_ns;
		return NULL;
	}
	totals->calls++;
	if (syscall_error(call)) {
		totals->errors++;
		TRY(add_count(tally, LATENCY_BIN_COUNT + syscall_error(call), 1));
	}
	if (call->outcome == SYSCALL_UNTIMED) {
		totals->untimed++;
		return NULL;
	}
	totals->total_ns += length_ns;
	totals->max_ns = MAX(totals->max_ns, length_ns);
	return add_count(tally, latency_bin_of(length_ns), 1);
}

void syscall_totals_add(struct syscall_totals *sum, const struct syscall_totals *part)
{
	sum->calls += part->calls;
	sum->errors += part->errors;
	sum->untimed += part->untimed;
	sum->total_ns += part->total_ns;
	sum->max_ns = MAX(sum->max_ns, part->max_ns);
	sum->unfinished += part->unfinished;
	sum->unfinished_ns += part->unfinished_ns;
	sum->last_ns = MAX(sum->last_ns, part->last_ns);
}

struct sonde_error *syscall_tally_merge(struct syscall_tally *sum, const struct syscall_tally *part)
{
	syscall_totals_add(&sum->totals, &part->totals);
	map_for_each (entry, &part->counts)
		TRY(add_count(sum, entry->key, entry->value));
	return NULL;
}

uint64_t syscall_tally_p99_ns(const struct syscall_tally *tally)
{
	const struct syscall_totals *totals = &tally->totals;
	uint64_t may_be_longer = (totals->calls - totals->untimed) / 100, longer = 0;

	for (size_t bin = latency_bin_of(totals->max_ns); may_be_longer && bin; bin--) {
		const uint64_t *count = count_map_find(&tally->counts, bin);

		longer += count ? *count : 0;
		if (longer > may_be_longer)
			return MIN(latency_bin_middle(bin), totals->max_ns);
	}
	return may_be_longer ? 0 : totals->max_ns;
}

struct sonde_error *syscall_tallies_add(struct syscall_tally_map *tallies,
					const struct syscall *call)
{
	struct syscall_tally_map_entry *entry;

	if (call->outcome == SYSCALL_LAST)
		return NULL;
	TRY(syscall_tally_map_insert(tallies, call->key, &entry, NULL));
	return syscall_tally_add(&entry->value, call);
}

void syscall_tallies_free(struct syscall_tally_map *tallies)
{
	map_for_each (entry, tallies)
		syscall_tally_free(&entry->value);
	syscall_tally_map_free(tallies);
}

static size_t begin_tally(struct buffer *out, const struct syscall_key *key,
			  const struct syscall_totals *totals)
{
	size_t begin = build_begin(out, RECORD_SYSCALL_TALLY, 0);

	buffer_append(out, key, sizeof(*key));
	buffer_append(out, totals, sizeof(*totals));
	return begin;
}

void build_syscall_tallies(struct buffer *out, const struct syscall_tally_map *tallies)
{
	map_for_each (tally, tallies) {
		size_t begin = begin_tally(out, &tally->key, &tally->value.totals), written = 0;

		map_for_each (count, &tally->value.counts) {
			if (++written % COUNTS_PER_RECORD == 0) {
				build_end(out, begin);
				begin = begin_tally(out, &tally->key,
						    &(struct syscall_totals){ 0 });
			}
			build_u64(out, count->key);
			build_u64(out, count->value);
		}
		build_end(out, begin);
	}
}

struct sonde_error *syscall_tallies_read(struct syscall_tally_map *tallies,
					 const struct record *record)
{
	struct cursor body = record_body(record);
	struct syscall_tally_map_entry *entry;
	struct syscall_totals totals;
	struct syscall_key key;
	const void *key_bytes = cursor_bytes(&body, sizeof(key));
	const void *totals_bytes = cursor_bytes(&body, sizeof(totals));

	TRY(cursor_check(&body, "a tally of system calls"));
	memcpy(&key, key_bytes, sizeof(key));
	memcpy(&totals, totals_bytes, sizeof(totals));
	TRY(syscall_tally_map_insert(tallies, key, &entry, NULL));
	syscall_totals_add(&entry->value.totals, &totals);
	while (cursor_left(&body)) {
		uint64_t counted = cursor_u64(&body);

		TRY(add_count(&entry->value, counted, cursor_u64(&body)));
	}
	return cursor_check(&body, "a tally of system calls");
}

void build_syscall_window(struct buffer *out, struct syscall_window window, uint64_t calls)
{
	size_t begin = build_begin(out, RECORD_SYSCALL_WINDOW, 0);

	build_u64(out, window.index);
	build_u32(out, window.pid);
	build_u32(out, window.number);
	build_u64(out, calls);
	build_end(out, begin);
}

struct sonde_error *syscall_window_decode(const struct record *record,
					  struct syscall_window *window, uint64_t *calls)
{
	struct cursor body = record_body(record);

	window->index = cursor_u64(&body);
	window->pid = (int32_t)cursor_u32(&body);
	window->number = (int32_t)cursor_u32(&body);
	*calls = cursor_u64(&body);
	return cursor_check(&body, "a count of system calls");
}
