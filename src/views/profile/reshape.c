#include "views/profile/reshape.h"

#include <regex.h>

#define DROPPED UINT32_MAX

static const char no_parent[] = "[other]";

static struct sonde_error *cut_stacks(struct profile *profile, unsigned int max_calls)
{
	CLEANUP(stack_table_free) struct stack_table old = TAKE(profile->stacks);
	CLEANUP(vec_free) u32_vec frames = { 0 };

	vec_for_each (entry, &profile->entries) {
		unsigned int calls = 0;

		for (uint32_t node = TAKE(entry->node); node && calls < max_calls;
		     node = stack_table_parent(&old, node)) {
			TRY(vec_push(&frames, stack_table_frame(&old, node)));
			calls += !profile->frames.items[*vec_last(&frames)].inlined;
		}
		TRY(stack_table_add(&profile->stacks, &entry->node, frames.items,
				    TAKE(frames.count)));
	}
	stack_table_seal(&profile->stacks);
	return NULL;
}

typedef VEC(bool) bool_vec;

static struct sonde_error *match_functions(const struct profile *profile, const char *pattern,
					   bool_vec *matches)
{
	regex_t regex;

	TRY(vec_resize(matches, profile->functions.count));
	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return error_new(SONDE_ERROR_USAGE, "--parent: '%s' is not a regular expression",
				 pattern);
	for (size_t i = 0; i < matches->count; i++)
		matches->items[i] =
			regexec(&regex, profile->functions.items[i].name, 0, NULL, 0) == 0;
	regfree(&regex);
	return NULL;
}

static const char *find_parent(const struct profile *profile, const bool_vec *matches,
			       uint32_t leaf)
{
	for (uint32_t node = leaf; node; node = profile_caller(profile, node))
		if (matches->items[profile_frame_at(profile, node)->function])
			return profile_function_at(profile, node)->name;
	return no_parent;
}

/* Gives each entry a set of labels of its own, which ends in its parent. */
static struct sonde_error *label_parents(struct profile *profile, const char *pattern)
{
	CLEANUP(vec_free) bool_vec matches = { 0 };
	CLEANUP(vec_free) string_vec old_values = TAKE(profile->label_values);
	size_t old_count = profile->label_names.count;

	TRY(match_functions(profile, pattern, &matches));
	TRY(vec_push(&profile->label_names, LABEL_PARENT));
	vec_for_each (entry, &profile->entries) {
		if (old_count)
			TRY(vec_append(&profile->label_values,
				       &old_values.items[entry->labels * old_count], old_count));
		TRY(vec_push(&profile->label_values, find_parent(profile, &matches, entry->node)));
		entry->labels = entry - profile->entries.items;
	}
	return NULL;
}

static bool keeps(const struct profile *profile, const struct reshaping *reshaping,
		  const struct profile_entry *entry)
{
	const struct profile_function *leaf = profile_function_at(profile, entry->node);
	size_t label_count = profile->label_names.count;

	if (reshaping->parent && reshaping->only_with_parent &&
	    profile->label_values.items[(entry->labels + 1) * label_count - 1] == no_parent)
		return false;
	return (leaf->resolved || !reshaping->only_resolved) &&
	       strstr(leaf->name, reshaping->name_part ?: "");
}

static struct sonde_error *drop_entries(struct profile *profile, const struct reshaping *reshaping)
{
	CLEANUP(vec_free) u32_vec new_index = { 0 };
	size_t entries = 0, samples = 0;

	TRY(vec_resize(&new_index, profile->entries.count));
	for (size_t i = 0; i < new_index.count; i++) {
		struct profile_entry entry = profile->entries.items[i];
		struct profile_weight *total = &profile->events.items[entry.event].total;

		if (keeps(profile, reshaping, &entry)) {
			new_index.items[i] = entries;
			profile->entries.items[entries++] = entry;
		} else {
			new_index.items[i] = DROPPED;
			total->samples -= entry.weight.samples;
			total->period -= entry.weight.period;
		}
	}
	vec_for_each (sample, &profile->samples) {
		sample->entry = new_index.items[sample->entry];
		if (sample->entry != DROPPED)
			profile->samples.items[samples++] = *sample;
	}
	profile->entries.count = entries;
	profile->samples.count = samples;
	return NULL;
}

struct sonde_error *profile_reshape(struct profile *profile, const struct reshaping *reshaping)
{
	if (reshaping->max_calls)
		TRY(cut_stacks(profile, reshaping->max_calls));
	if (reshaping->parent)
		TRY(label_parents(profile, reshaping->parent));
	if (reshaping->only_with_parent || reshaping->only_resolved || reshaping->name_part)
		TRY(drop_entries(profile, reshaping));
	return NULL;
}
