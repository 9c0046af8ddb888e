#include "views/diff/diff_names.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"

/* A function of one profile, under the name that it is matched by. */
struct candidate {
	struct profile_function function;
	/* Among those of both sides. */
	uint32_t profile;
	uint32_t index;
};

struct matcher {
	struct diff *diff;
	/* The build IDs of each side's binaries, as text. */
	struct intern_table builds[SIDES];
	VEC(struct candidate) candidates;
	struct buffer name;
};

static void matcher_free(struct matcher *matcher)
{
	for (enum side side = 0; side < SIDES; side++)
		intern_table_free(&matcher->builds[side]);
	vec_free(&matcher->candidates);
	buffer_free(&matcher->name);
}

static struct sonde_error *note_builds(struct intern_table *builds, const struct profile *profile)
{
	char id[BUILD_ID_TEXT_BYTES];
	const char *kept;

	vec_for_each (frame, &profile->frames)
		if (frame->binary && *build_id_format(binary_build_id(frame->binary), id))
			TRY(intern_string(builds, id, &kept));
	return NULL;
}

static bool is_on_both_sides(const struct matcher *matcher, enum side side,
			     const struct binary *binary)
{
	char id[BUILD_ID_TEXT_BYTES];

	build_id_format(binary_build_id(binary), id);
	return slice_map_find(&matcher->builds[side_other(side)].ids, slice_of(id));
}

/* Compilers make copies and pieces of a function, and number them anew in each build. */
static size_t length_without_clones(struct slice plain)
{
	static const char *const markers[] = { ".isra.", ".constprop.", ".part.", ".lto_priv.",
					       ".llvm.", ".__uniq.",    ".cold.", ".specialized." };
	const char *name = plain.bytes, *demangled = strstr(name, " [clone .");
	size_t length = plain.length;

	if (demangled)
		return demangled - name;
	if (length >= strlen(".cold") && text_starts_with(name + length - strlen(".cold"), ".cold"))
		length -= strlen(".cold");
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		const char *found = strstr(name, markers[i]);

		if (found && strspn(found + strlen(markers[i]), "0123456789"))
			length = MIN(length, (size_t)(found - name));
	}
	return length;
}

/* Both may hold spaces: "get size /my files/app.js:3:13". */
static const char *find_v8_place(const char *name)
{
	return strstr(name, " /") ?: strstr(name, " file:") ?: strrchr(name, ' ') ?: strchr(name, 0);
}

/* Its place follows @end, and is kept only for a function with no name, or one like "<lambda>". */
static void append_script_function(struct buffer *text, const char *name, const char *end)
{
	buffer_append(text, name, end - name);
	if (*end && (end == name || end[-1] == '>'))
		buffer_printf(text, "%c%s", *end, path_last_part(end + 1));
}

/* Leaves out each @marker and the run of @digits after it. */
static void append_without_numbers(struct buffer *text, const char *name, size_t length,
				   const char *marker, const char *digits)
{
	const char *end = name + length;

	for (const char *found; (found = memmem(name, end - name, marker, strlen(marker)));) {
		buffer_append(text, name, found - name);
		name = found + strlen(marker);
		name += MIN(strspn(name, digits), (size_t)(end - name));
	}
	buffer_append(text, name, end - name);
}

/*
 * Runtimes name code with what differs from one run or edit to the next: V8 its tier and place, as
 * in "JS:*parse /srv/app.js:3:13", CPython its file, and the JVM the address of a lambda's class.
 */
static void append_jit_name(struct buffer *text, const char *name)
{
	static const char *const v8_prefixes[] = { "JS:", "LazyCompile:", "Function:",
						   "InterpretedFunction:" };

	for (size_t i = 0; i < ARRAY_SIZE(v8_prefixes); i++) {
		if (!text_starts_with(name, v8_prefixes[i]))
			continue;
		name += strlen(v8_prefixes[i]);
		name += strspn(name, "~^+*'");
		buffer_append_string(text, "JS:");
		append_script_function(text, name, find_v8_place(name));
		return;
	}
	if (text_starts_with(name, "py::"))
		append_script_function(text, name, strchrnul(name + strlen("py::"), ':'));
	else
		append_without_numbers(text, name, length_without_clones(slice_of(name)), "/0x",
				       "0123456789abcdef");
}

/* A function shows its parameters only in a build that has an overload of it. */
static void match_overload(struct matcher *matcher, enum side side,
			   struct profile_function *function)
{
	if (!function->symbol || !text_starts_with(function->symbol->name, "_Z"))
		return;
	buffer_clear(&matcher->name);
	symbol_demangle(function->symbol, DEMANGLE_OVERLOAD, &matcher->name);
	vec_for_each (input, &matcher->diff->inputs[side_other(side)]) {
		const struct intern_table *others = &input->profile->names;
		const uint32_t *id =
			slice_map_find(&others->ids, slice_of(buffer_string(&matcher->name)));

		if (id)
			function->name = others->strings.items[*id];
	}
}

static bool other_side_has(const struct matcher *matcher, enum side side, struct slice name)
{
	vec_for_each (input, &matcher->diff->inputs[side_other(side)])
		if (slice_map_find(&input->profile->names.ids, name))
			return true;
	return false;
}

static void append_native_name(struct matcher *matcher, enum side side, const char *shown)
{
	struct slice plain = { shown, binary_length_without_file(shown) };

	/* An edit above an inlined lambda changes the line in its name. */
	append_without_numbers(&matcher->name, shown, length_without_clones(plain), " at line ",
			       "0123456789");
	/* A function shows its file only in a build that has a namesake of it. */
	if (shown[plain.length] && (other_side_has(matcher, side, slice_of(shown)) ||
				    !other_side_has(matcher, side, plain)))
		buffer_append_string(&matcher->name, shown + plain.length);
}

/* @binary is null if nothing is mapped there. */
static struct sonde_error *add_candidate(struct matcher *matcher, enum side side,
					 const struct binary *binary, struct candidate candidate)
{
	struct profile_function function = candidate.function;
	struct buffer *name = &matcher->name;

	match_overload(matcher, side, &function);
	buffer_clear(name);
	if (function.resolved && binary && binary_get_kind(binary) == BINARY_JIT)
		append_jit_name(name, function.name);
	else if (function.resolved)
		append_native_name(matcher, side, function.name);
	else if (!binary || is_on_both_sides(matcher, side, binary))
		buffer_append_string(name, function.name);
	/* Nameless code goes by its address, which in another build is other code. */
	else
		buffer_printf(name, "[nameless code in %s]",
			      binary_get_kind(binary) == BINARY_JIT ? "JIT memory" : function.dso);
	TRY(buffer_check(name));
	TRY(intern_string(&matcher->diff->names, buffer_string(name), &function.name));
	return vec_push(&matcher->candidates,
			(struct candidate){ function, candidate.profile, candidate.index });
}

static struct sonde_error *add_candidates(struct matcher *matcher, enum side side,
					  const struct profile *profile, diff_labels_vec *labels)
{
	CLEANUP(vec_free) VEC(const struct binary *) binaries = { 0 };
	uint32_t number = labels->count;

	TRY(vec_resize(labels, number + 1));
	TRY(vec_resize(vec_last(labels), profile->functions.count));
	TRY(vec_resize(&binaries, profile->functions.count));
	vec_for_each (frame, &profile->frames)
		binaries.items[frame->function] = frame->binary;
	for (uint32_t i = 0; i < profile->functions.count; i++)
		TRY(add_candidate(matcher, side, binaries.items[i],
				  (struct candidate){ profile->functions.items[i], number, i }));
	return NULL;
}

/* The kernel has a memcpy() of its own. */
static int compare_functions(const struct profile_function *a, const struct profile_function *b)
{
	return strcmp(a->name, b->name) ?: COMPARE(a->in_kernel, b->in_kernel);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare_functions(&a->function, &b->function)
		       ?: COMPARE(b->profile, a->profile) ?: COMPARE(a->index, b->index);
}

struct sonde_error *diff_match_functions(struct diff *diff, diff_labels_vec *labels)
{
	CLEANUP(matcher_free) struct matcher matcher = { diff };

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			TRY(note_builds(&matcher.builds[side], input->profile));
	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			TRY(add_candidates(&matcher, side, input->profile, labels));
	vec_sort(&matcher.candidates, compare_candidates);

	vec_for_each (candidate, &matcher.candidates) {
		struct profile_function *last =
			diff->functions.count ? &vec_last(&diff->functions)->function : NULL;

		if (!last || compare_functions(last, &candidate->function) != 0)
			TRY(vec_push(&diff->functions,
				     (struct diff_function){ candidate->function }));
		else if (candidate[-1].profile == candidate->profile &&
			 candidate[-1].function.dso != candidate->function.dso)
			last->dso = "[several]";
		labels->items[candidate->profile].items[candidate->index] =
			diff->functions.count - 1;
	}
	return NULL;
}
