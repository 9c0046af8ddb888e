#include "binary/missing.h"

#include <inttypes.h>

#include "binary/internal.h"
#include "perfdata/meta.h"

enum {
	EXPLAINED_BINARIES = 3,
	NAMED_BINARIES = 5,
};

struct absentee {
	struct binary *binary;
	uint64_t samples;
};

void missing_hold(struct binary_set *set)
{
	set->missing.is_held = true;
}

static bool defer(struct binary *binary)
{
	struct missing_binaries *missing = &binary->set->missing;

	/* There is one kernel, and its warning comes with a remedy. */
	if (!missing->is_held || binary->kind == BINARY_KERNEL || binary->kind == BINARY_JIT)
		return false;

	LOCK_SCOPE(&missing->lock);

	return !error_discard(vec_push(&missing->binaries, binary));
}

static void warn(struct binary *binary)
{
	bool has_names = binary->kind != BINARY_JIT && recorded_names_exist(binary);

	notes_warn(binary_get_options(binary)->notes, "%s%s", binary->code_failure,
		   has_names ? "\n" MISSING_DETAIL : "");
}

void missing_note(struct binary *binary)
{
	/* The recording has all that the kernel's own list would have given. */
	if (binary->key.in_kernel && binary_get_options(binary)->names)
		return;
	/* A phone's files are seldom at hand, and simpleperf has named all that it could. */
	if (binary->listed && binary->listed->symbol_count)
		notes_detail(binary_get_options(binary)->notes, "%s\n" MISSING_DETAIL,
			     binary->code_failure);
	else if (!defer(binary))
		warn(binary);
}

struct sonde_error *missing_count(u64_vec *samples, const struct binary *binary, uint64_t count)
{
	if (!binary)
		return NULL;
	if (binary->index >= samples->count)
		TRY(vec_resize(samples, binary->index + 1));
	samples->items[binary->index] += count;
	return NULL;
}

static int compare_absentees(const void *a, const void *b)
{
	const struct absentee *left = a, *right = b;

	return COMPARE(right->samples, left->samples)
		       ?: COMPARE(left->binary->index, right->binary->index);
}

static struct sonde_error *sum_up(const struct absentee *rest, size_t count, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };
	uint64_t samples = 0;

	for (size_t i = 0; i < count; i++) {
		samples += rest[i].samples;
		if (i <= NAMED_BINARIES)
			buffer_printf(&names, "%s%s", i ? ", " : "",
				      i < NAMED_BINARIES ? rest[i].binary->name : "...");
	}
	TRY(buffer_check(&names));
	notes_warn(notes,
		   "no %s for %zu more binaries, with %" PRIu64 " samples in all: %s\n"
		   "pass their files with --symfs; 'sonde report --dsos NAME' says why for one",
		   binary_get_options(rest->binary)->names ? "lines or inlined functions" : "names",
		   count, samples, buffer_string(&names));
	return NULL;
}

struct sonde_error *missing_report(struct binary_set *set, const u64_vec *samples)
{
	struct missing_binaries *missing = &set->missing;
	CLEANUP(vec_free) VEC(struct absentee) ranked = { 0 };

	if (!missing->is_held)
		return NULL;
	missing->is_held = false;
	vec_for_each (binary, &missing->binaries) {
		uint32_t index = (*binary)->index;
		uint64_t count = index < samples->count ? samples->items[index] : 0;

		TRY(vec_push(&ranked, (struct absentee){ *binary, count }));
	}
	missing->binaries.count = 0;
	vec_sort(&ranked, compare_absentees);
	for (size_t i = 0; i < ranked.count; i++) {
		struct binary *binary = ranked.items[i].binary;
		struct notes *notes = binary_get_options(binary)->notes;

		/* A summary of one would be no shorter. */
		if (i == EXPLAINED_BINARIES && ranked.count > i + 1)
			return sum_up(&ranked.items[i], ranked.count - i, notes);
		warn(binary);
	}
	return NULL;
}
