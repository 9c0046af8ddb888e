#include "binary/dwarf/source.h"

#include <dwarf.h>

#include "base/file.h"
#include "binary/dwarf/source_unit.h"

struct address_range {
	uint64_t start, end;
};

/* A compilation unit. It has no ranges if all its code was discarded or folded. */
struct unit {
	Dwarf_Die die;
	/* Its scopes are in a .dwo file, below @split_die. */
	bool is_split;
	bool split_was_sought, has_listed_calls, has_located_definitions;
	source_definition_vec definitions;
	Dwarf_Die split_die;
	size_t first_range, range_count;
};

struct source {
	const struct file_search *search;
	enum source_detail detail;
	struct source_file debug;
	/* What dwz moved out of @debug. */
	struct source_file shared;

	VEC(struct unit) units;
	VEC(struct address_range) ranges;

	struct arena frames;
	struct intern_table paths, names;
	struct callee_map callees;
	bool warned_of_damage, warned_of_split;
};

/* What is learnt from one unit. */
struct answers {
	source_query_vec queries;
	source_scope_vec scopes;
	struct line_table lines;
	VEC(struct source_frame) chain;
};

static void answers_free(struct answers *answers)
{
	vec_free(&answers->queries);
	vec_free(&answers->scopes);
	line_table_free(&answers->lines);
	vec_free(&answers->chain);
}

static bool is_tolerable(const struct sonde_error *error)
{
	return error && sonde_error_code(error) != SONDE_ERROR_NO_MEMORY;
}

/* Makes a warning of the first damage that is found, and passes on only a lack of memory. */
static struct sonde_error *tolerate_damage(struct source *source, struct sonde_error *error)
{
	if (!is_tolerable(error))
		return error;
	if (!source->warned_of_damage)
		notes_warn(source->search->notes,
			   "the debug info in %s is damaged (%s), so some lines or inlined "
			   "functions are missing",
			   source->debug.file.path, sonde_error_message(error));
	source->warned_of_damage = true;
	sonde_error_free(error);
	return NULL;
}

static struct sonde_error *add_unit(struct source *source, struct unit *unit)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	unit->first_range = source->ranges.count;
	while ((next = dwarf_ranges(&unit->die, next, &base, &start, &end)) > 0)
		if (source_file_has_code_at(&source->debug, start))
			TRY(vec_push(&source->ranges, (struct address_range){ start, end }));
	unit->range_count = source->ranges.count - unit->first_range;
	TRY(vec_push(&source->units, *unit));
	if (next < 0 || dwarf_tag(&unit->die) == DW_TAG_invalid)
		return error_new(SONDE_ERROR_FORMAT, "%s", dwarf_errmsg(-1));
	return NULL;
}

/* Asks the units themselves, because clang writes no .debug_aranges. */
static struct sonde_error *list_units(struct source *source)
{
	Dwarf_CU *handle = NULL;
	struct unit unit = { 0 };
	uint8_t type;
	int status;

	while ((status = dwarf_get_units(source->debug.dwarf, handle, &handle, NULL, &type,
					 &unit.die, NULL)) == 0) {
		unit.is_split = type == DW_UT_skeleton;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			TRY(tolerate_damage(source, add_unit(source, &unit)));
	}
	return status < 0 ? error_new(SONDE_ERROR_FORMAT, "%s", dwarf_errmsg(-1)) : NULL;
}

static struct sonde_error *check_inflated(const struct source_file *file)
{
	if (!file->lost_section)
		return NULL;
	if (file->lost_to_limit)
		return error_new(SONDE_ERROR_LIMIT, "%s inflates to more than %d GiB",
				 file->lost_section, (int)(SOURCE_MAX_SECTION_BYTES >> 30));
	return error_new(SONDE_ERROR_FORMAT, "cannot inflate %s of %s", file->lost_section,
			 path_last_part(file->file.path));
}

static struct sonde_error *open_shared(struct source *source, unsigned int jobs)
{
	struct cursor link = source_file_section(&source->debug, SECTION_ALTLINK);

	if (source->debug.sections[SECTION_SUP].size_bytes)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"%s keeps names in a supplementary file (.debug_sup), which is not "
			"read, so some inlined functions are missing",
			source->debug.file.path);
	if (!cursor_left(&link))
		return NULL;

	const char *path = cursor_string(&link);
	struct build_id id = build_id_from_bytes(link.next, cursor_left(&link));
	TRY(debug_file_find_shared(source->search, &source->debug.file, path, &id,
				   &source->shared.file));
	TRY(source_file_open(&source->shared, jobs));
	dwarf_setalt(source->debug.dwarf, source->shared.dwarf);
	return tolerate_damage(source, check_inflated(&source->shared));
}

static struct sonde_error *demote(const struct source *source, struct sonde_error *error)
{
	if (!is_tolerable(error))
		return error;
	notes_demote(source->search->notes, error);
	return NULL;
}

static struct sonde_error *load(struct source *source, int binary_fd, const char *path,
				unsigned int jobs)
{
	TRY(debug_file_find(source->search, binary_fd, path, DEBUG_DWARF, &source->debug.file));

	struct sonde_error *error = source_file_open(&source->debug, jobs);

	/* A lost section may be why libdw has refused the file. */
	TRY(error_first(tolerate_damage(source, check_inflated(&source->debug)), error));
	TRY(demote(source, open_shared(source, jobs)));
	return tolerate_damage(source, list_units(source));
}

struct sonde_error *source_open(const struct file_search *search, int binary_fd, const char *path,
				enum source_detail detail, unsigned int jobs,
				struct source **source)
{
	CLEANUP(source_closep) struct source *opened = calloc(1, sizeof(*opened));

	if (!opened)
		return error_no_memory();
	opened->search = search;
	opened->detail = detail;

	struct sonde_error *error = load(opened, binary_fd, path, jobs);
	enum sonde_error_code code = error ? sonde_error_code(error) : 0;
	/* Most binaries have no debug info to use, which is news only to who asks for lines. */
	if (detail != SOURCE_LINES &&
	    (code == SONDE_ERROR_NOT_FOUND || code == SONDE_ERROR_UNSUPPORTED))
		sonde_error_free(TAKE(error));
	TRY(demote(opened, error));
	*source = TAKE(opened);
	return NULL;
}

static int compare_queries(const void *a, const void *b)
{
	const struct source_query *left = a, *right = b;

	return COMPARE(left->index, right->index);
}

/* Collects the addresses that @unit covers and that no other unit has answered. */
static struct sonde_error *collect_queries(const struct source *source, const struct unit *unit,
					   const uint64_t *addresses, size_t count,
					   const struct source_chain *chains,
					   source_query_vec *queries)
{
	for (size_t r = 0; r < unit->range_count; r++) {
		struct address_range range = source->ranges.items[unit->first_range + r];

		for (size_t i = PARTITION_POINT(at, count, addresses[at] < range.start);
		     i < count && addresses[i] < range.end; i++)
			if (!chains[i].count)
				TRY(vec_push(queries,
					     (struct source_query){ addresses[i], i, NO_SCOPE }));
	}
	vec_sort(queries, compare_queries);
	return NULL;
}

static const char *unit_string(struct unit *unit, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(&unit->die, name, &attribute));
}

static void warn_of_missing_split(struct source *source, struct unit *unit)
{
	const char *name =
		unit_string(unit, DW_AT_dwo_name) ?: unit_string(unit, DW_AT_GNU_dwo_name);

	if (!source->warned_of_split)
		notes_warn(source->search->notes,
			   "inlined functions of %s are missing: found no matching %s beside it or "
			   "in %s (a .dwp package needs elfutils 0.191 or later)",
			   source->debug.file.path, name ?: ".dwo file",
			   unit_string(unit, DW_AT_comp_dir) ?: ".");
	source->warned_of_split = true;
}

/* Yields the entry that the unit's functions are below, or null if its .dwo file is missing. */
static struct sonde_error *find_root(struct source *source, struct unit *unit, Dwarf_Die **root)
{
	Dwarf_Die *die = unit->is_split ? &unit->split_die : &unit->die;

	*root = NULL;
	if (unit->is_split && !unit->split_was_sought) {
		TRY(source_file_open_split(&source->debug, &unit->die, die));
		unit->split_was_sought = true;
	}
	*root = die->addr ? die : NULL;
	return NULL;
}

static struct sonde_error *find_scopes(struct source *source, struct unit *unit,
				       struct answers *answers)
{
	Dwarf_Die *root;

	TRY(find_root(source, unit, &root));
	if (!root) {
		warn_of_missing_split(source, unit);
		return NULL;
	}
	TRY(source_scopes_find(&source->debug, root, &answers->queries, &answers->scopes));
	return source_names_qualify(root, &answers->scopes, &source->names);
}

static struct sonde_error *add_frame(struct source *source, struct answers *answers,
				     struct source_scope *scope, uint32_t file_number,
				     uint32_t line)
{
	struct source_frame frame = { .function = scope ? scope->function : NULL };
	int start_line;

	if (scope)
		TRY(line_table_path(&answers->lines, scope->private_file_number, &source->paths,
				    &frame.private_file));
	if (source->detail != SOURCE_FUNCTIONS)
		TRY(line_table_path(&answers->lines, file_number, &source->paths, &frame.file));
	if (frame.file) {
		frame.line = line;
		frame.md5 = answers->lines.files.items[file_number].md5;
		if (scope && dwarf_decl_line(&scope->die, &start_line) == 0)
			frame.start_line = MAX(start_line, 0);
	}
	return vec_push(&answers->chain, frame);
}

static struct sonde_error *list_frames(struct source *source, struct answers *answers,
				       const struct source_query *query)
{
	uint32_t file_number = query->has_row ? query->file_number : UINT32_MAX;
	uint32_t line = query->line;

	if (query->scope == NO_SCOPE && query->has_row)
		return add_frame(source, answers, NULL, file_number, line);
	for (uint32_t index = query->scope; index != NO_SCOPE;) {
		struct source_scope *scope = &answers->scopes.items[index];

		index = scope->caller;
		/* An inlined function whose name is lost counts as part of its caller. */
		if (!scope->function && index != NO_SCOPE)
			continue;
		TRY(add_frame(source, answers, scope, file_number, line));
		file_number = scope->call_file_number;
		line = scope->call_line;
	}
	return NULL;
}

static struct sonde_error *answer_queries(struct source *source, struct unit *unit,
					  struct answers *answers, struct source_chain *chains)
{
	TRY(tolerate_damage(source, find_scopes(source, unit, answers)));
	TRY(tolerate_damage(
		source,
		line_table_read(&answers->lines, &source->debug, &unit->die,
				source->detail == SOURCE_FUNCTIONS ? NULL : &answers->queries)));

	vec_for_each (query, &answers->queries) {
		answers->chain.count = 0;
		TRY(list_frames(source, answers, query));
		if (!answers->chain.count)
			continue;

		const struct source_frame *frames =
			arena_copy(&source->frames, answers->chain.items,
				   answers->chain.count * sizeof(*frames));
		if (!frames)
			return error_no_memory();
		chains[query->index] = (struct source_chain){ frames, answers->chain.count };
	}
	return NULL;
}

struct sonde_error *source_resolve(struct source *source, const uint64_t *addresses, size_t count,
				   struct source_chain *chains)
{
	for (size_t i = 0; i < count; i++)
		chains[i] = (struct source_chain){ 0 };

	vec_for_each (unit, &source->units) {
		CLEANUP(answers_free) struct answers answers = { 0 };

		TRY(collect_queries(source, unit, addresses, count, chains, &answers.queries));
		if (answers.queries.count)
			TRY(answer_queries(source, unit, &answers, chains));
	}
	if (!source_file_was_cut(&source->debug) && !source_file_was_cut(&source->shared))
		return NULL;
	/* Zeros stood in for what was lost, so any of the answers may be wrong. */
	for (size_t i = 0; i < count; i++)
		chains[i] = (struct source_chain){ 0 };
	notes_warn(source->search->notes,
		   "the debug info in %s was truncated while it was being read, so lines and "
		   "inlined functions are missing",
		   source->debug.file.path);
	return NULL;
}

static bool unit_covers(const struct source *source, const struct unit *unit, uint64_t address)
{
	const struct address_range *ranges = source->ranges.items;

	for (size_t i = unit->first_range; i < unit->first_range + unit->range_count; i++)
		if (address >= ranges[i].start && address < ranges[i].end)
			return true;
	return false;
}

struct sonde_error *source_find_callee(struct source *source, uint64_t return_address,
				       const char **callee)
{
	struct callee_map_entry *entry = NULL;
	bool is_new;

	TRY(callee_map_insert(&source->callees, return_address, &entry, &is_new));
	*callee = entry->value;
	if (!is_new)
		return NULL;
	vec_for_each (unit, &source->units) {
		Dwarf_Die *root;

		if (unit->has_listed_calls || !unit_covers(source, unit, return_address - 1))
			continue;
		unit->has_listed_calls = true;
		TRY(tolerate_damage(source, find_root(source, unit, &root)));
		if (root)
			TRY(source_calls_find(root, &source->callees));
	}
	*callee = *callee_map_find(&source->callees, return_address);
	return NULL;
}

struct sonde_error *source_has_inlined(struct source *source, uint64_t address,
				       const char *function, bool *is_inlined)
{
	vec_for_each (unit, &source->units) {
		Dwarf_Die *root;

		if (!unit_covers(source, unit, address))
			continue;
		TRY(tolerate_damage(source, find_root(source, unit, &root)));
		*is_inlined |= root && source_inlined_find(root, 0, function);
	}
	return NULL;
}

struct sonde_error *source_list_definitions(struct source *source, struct intern_table *names)
{
	vec_for_each (unit, &source->units) {
		Dwarf_Die *root;

		TRY(tolerate_damage(source, find_root(source, unit, &root)));
		if (root)
			TRY(source_definitions_find(root, names));
	}
	return NULL;
}

static struct sonde_error *locate_definitions(struct source *source, struct unit *unit,
					      uint64_t address)
{
	CLEANUP(answers_free) struct answers answers = { 0 };
	Dwarf_Die *root;

	TRY(find_root(source, unit, &root));
	if (!root)
		return NULL;
	TRY(vec_push(&answers.queries, (struct source_query){ address, 0, NO_SCOPE }));
	TRY(line_table_read(&answers.lines, &source->debug, &unit->die, &answers.queries));
	return source_definitions_locate(root, &answers.lines, &source->paths, &unit->definitions);
}

struct sonde_error *source_locate_definitions(struct source *source, uint64_t address,
					      const source_definition_vec **definitions)
{
	*definitions = NULL;
	vec_for_each (unit, &source->units) {
		if (!unit_covers(source, unit, address))
			continue;
		if (!unit->has_located_definitions)
			TRY(tolerate_damage(source, locate_definitions(source, unit, address)));
		unit->has_located_definitions = true;
		*definitions = &unit->definitions;
		break;
	}
	return NULL;
}

void source_close(struct source *source)
{
	if (!source)
		return;
	source_file_close(&source->debug);
	source_file_close(&source->shared);
	vec_for_each (unit, &source->units)
		vec_free(&unit->definitions);
	vec_free(&source->units);
	vec_free(&source->ranges);
	arena_free(&source->frames);
	intern_table_free(&source->paths);
	intern_table_free(&source->names);
	callee_map_free(&source->callees);
	free(source);
}
