#include "replay/met_names.h"

#include "base/near_names.h"

static const struct {
	const char *flag, *noun;
	bool (*accepts)(const string_vec *wanted, const char *name);
} kinds[] = {
	[NAME_OF_COMMAND] = { "--comms", "command", filter_accepts_name },
	[NAME_OF_LIBRARY] = { "--dsos", "library", filter_accepts_name },
	[NAME_OF_FUNCTION] = { "--symbols", "function", filter_accepts_function },
};

static const string_vec *wanted_names(const struct sample_filter *filter, enum name_kind kind)
{
	return kind == NAME_OF_COMMAND   ? &filter->comms
	       : kind == NAME_OF_LIBRARY ? &filter->dsos
					 : &filter->symbols;
}

struct sonde_error *met_names_add(struct met_names *met, const struct sample_filter *filter,
				  enum name_kind kind, const char *name)
{
	return wanted_names(filter, kind)->count ? intern_string(&met->of_kind[kind], name, &name)
						 : NULL;
}

static bool matches_any(const string_vec *names, enum name_kind kind, const char *wanted)
{
	vec_for_each (name, names)
		if (kinds[kind].accepts(&(string_vec){ &wanted, 1 }, *name))
			return true;
	return false;
}

static bool is_part_of(const char *part, const char *whole)
{
	return strchr(whole, ',') && !equal_string(part, whole) && strstr(whole, part);
}

/* A name may hold commas, so @list has a value that was split at them as a whole too. */
static bool is_mistaken(const string_vec *names, enum name_kind kind, const string_vec *list,
			const char *wanted)
{
	vec_for_each (other, list)
		if (is_part_of(*other, wanted) ||
		    (is_part_of(wanted, *other) && matches_any(names, kind, *other)))
			return false;
	return !matches_any(names, kind, wanted);
}

static struct sonde_error *warn_of_name(const string_vec *names, enum name_kind kind,
					const char *wanted, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer advice = { 0 };
	struct near_names near = near_names_start(wanted);

	vec_for_each (name, names)
		near_names_offer(&near, *name);
	near_names_append(&near, &advice);
	notes_warn(notes, "%s '%s' matches no sampled %s%s", kinds[kind].flag, wanted,
		   kinds[kind].noun, buffer_string(&advice));
	return buffer_check(&advice);
}

struct sonde_error *met_names_assess(const struct met_names *met,
				     const struct sample_filter *filter, struct notes *notes)
{
	for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++) {
		const string_vec *names = &met->of_kind[kind].strings,
				 *list = wanted_names(filter, kind);

		/* With no sample at all, the filter is not to blame. */
		if (!names->count)
			continue;
		vec_for_each (wanted, list)
			if (is_mistaken(names, kind, list, *wanted))
				TRY(warn_of_name(names, kind, *wanted, notes));
	}
	return NULL;
}

void met_names_free(struct met_names *met)
{
	for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
		intern_table_free(&met->of_kind[kind]);
}
