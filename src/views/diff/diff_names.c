#include "views/diff/diff_names.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/binary.h"

/* A function of one side, under the name that it is matched by. */
struct candidate {
	struct profile_function function;
	enum side side;
	uint32_t index;
};

struct matcher {
	struct diff *diff;
	/* The build IDs of each side's binaries, as text. */
	struct intern_table builds[SIDES];
	/* For each function. Null if nothing is mapped there. */
	VEC(const struct binary *) binaries[SIDES];
	VEC(struct candidate) candidates;
	struct buffer name;
};

static void matcher_free(struct matcher *matcher)
{
	for (enum side side = 0; side < SIDES; side++) {
		intern_table_free(&matcher->builds[side]);
		vec_free(&matcher->binaries[side]);
	}
	vec_free(&matcher->candidates);
	buffer_free(&matcher->name);
}

static struct sonde_error *find_binaries(struct matcher *matcher, enum side side)
{
	const struct profile *profile = matcher->diff->inputs[side].profile;
	char id[BUILD_ID_TEXT_BYTES];
	const char *kept;

	TRY(vec_resize(&matcher->binaries[side], profile->functions.count));
	vec_for_each (frame, &profile->frames) {
		matcher->binaries[side].items[frame->function] = frame->binary;
		if (frame->binary && *build_id_format(binary_build_id(frame->binary), id))
			TRY(intern_string(&matcher->builds[side], id, &kept));
	}
	return NULL;
}

static bool is_on_both_sides(const struct matcher *matcher, enum side side,
			     const struct binary *binary)
{
	char id[BUILD_ID_TEXT_BYTES];

	build_id_format(binary_build_id(binary), id);
	return slice_map_find(&matcher->builds[side == BEFORE ? AFTER : BEFORE].ids, slice_of(id));
}

/* Compilers make copies and pieces of a function, and number them anew in each build. */
static size_t length_without_clones(const char *name)
{
	static const char *const markers[] = { ".isra.", ".constprop.", ".part.", ".lto_priv.",
					       ".llvm.", ".__uniq.",    ".cold.", ".specialized." };
	const char *demangled = strstr(name, " [clone .");
	size_t length = strlen(name);

	if (demangled)
		return demangled - name;
	if (text_ends_with(name, ".cold"))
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
		append_without_numbers(text, name, length_without_clones(name), "/0x",
				       "0123456789abcdef");
}

static struct sonde_error *add_candidate(struct matcher *matcher, enum side side, uint32_t index)
{
	struct profile_function function =
		matcher->diff->inputs[side].profile->functions.items[index];
	const struct binary *binary = matcher->binaries[side].items[index];
	struct buffer *name = &matcher->name;

	buffer_clear(name);
	if (function.resolved && binary && binary_get_kind(binary) == BINARY_JIT)
		append_jit_name(name, function.name);
	/* An edit above an inlined lambda changes the line in its name. */
	else if (function.resolved)
		append_without_numbers(name, function.name, length_without_clones(function.name),
				       " at line ", "0123456789");
	else if (!binary || is_on_both_sides(matcher, side, binary))
		buffer_append_string(name, function.name);
	/* Nameless code goes by its address, which in another build is other code. */
	else
		buffer_printf(name, "[nameless code in %s]",
			      binary_get_kind(binary) == BINARY_JIT ? "JIT memory" : function.dso);
	TRY(buffer_check(name));
	TRY(intern_string(&matcher->diff->names, buffer_string(name), &function.name));
	return vec_push(&matcher->candidates, (struct candidate){ function, side, index });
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
		       ?: COMPARE(b->side, a->side) ?: COMPARE(a->index, b->index);
}

struct sonde_error *diff_match_functions(struct diff *diff, u32_vec labels[SIDES])
{
	CLEANUP(matcher_free) struct matcher matcher = { diff };

	for (enum side side = 0; side < SIDES; side++)
		TRY(find_binaries(&matcher, side));
	for (enum side side = 0; side < SIDES; side++) {
		TRY(vec_resize(&labels[side], diff->inputs[side].profile->functions.count));
		for (size_t i = 0; i < labels[side].count; i++)
			TRY(add_candidate(&matcher, side, i));
	}
	vec_sort(&matcher.candidates, compare_candidates);

	vec_for_each (candidate, &matcher.candidates) {
		struct profile_function *last =
			diff->functions.count ? &vec_last(&diff->functions)->function : NULL;

		if (!last || compare_functions(last, &candidate->function) != 0)
			TRY(vec_push(&diff->functions,
				     (struct diff_function){ candidate->function }));
		else if (candidate[-1].side == candidate->side &&
			 candidate[-1].function.dso != candidate->function.dso)
			last->dso = "[several]";
		labels[candidate->side].items[candidate->index] = diff->functions.count - 1;
	}
	return NULL;
}
