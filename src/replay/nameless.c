#include "replay/nameless.h"

struct nameless_code {
	struct binary *binary;
	uint64_t samples;
	/* Its functions' bounds are known, so the file was read, now or when recording. */
	bool was_read;
};

enum nameless_cause {
	/* Nothing is known that would help. */
	CAUSE_OTHER,
	CAUSE_UNMAPPED,
	CAUSE_NO_FILE,
	CAUSE_STRIPPED,
	CAUSE_NO_JIT_NAMES,
	CAUSE_SOME_JIT_NAMES,
	CAUSE_COUNT
};

struct sonde_error *nameless_count(struct nameless *nameless, const struct site *leaf,
				   uint64_t samples)
{
	size_t index = leaf->binary ? binary_index(leaf->binary) + 1 : 0;

	if (index >= nameless->places.count)
		TRY(vec_resize(&nameless->places, index + 1));

	struct nameless_code *place = &nameless->places.items[index];

	place->binary = leaf->binary;
	place->samples += samples;
	place->was_read |= leaf->symbol != NULL;
	return NULL;
}

/* The kernel's names have warnings of their own. */
static enum nameless_cause find_cause(const struct nameless_code *place)
{
	struct binary *binary = place->binary;

	if (!binary)
		return CAUSE_UNMAPPED;
	if (binary_get_kind(binary) == BINARY_JIT)
		return binary_is_stripped(binary) ? CAUSE_NO_JIT_NAMES : CAUSE_SOME_JIT_NAMES;
	if (binary_get_kind(binary) != BINARY_ELF)
		return CAUSE_OTHER;
	if (!place->was_read && !binary_code_file(binary))
		return CAUSE_NO_FILE;
	return binary_is_stripped(binary) ? CAUSE_STRIPPED : CAUSE_OTHER;
}

/* Only a build ID ties a recording to another file than the one that ran. */
static const char *advise_on_stripped(struct binary *binary)
{
	const struct elf_file *file = binary_code_file(binary);

	if (!(file ? &file->build_id : binary_build_id(binary))->size)
		return "record a build that is not";
	if (binary_path_is_from_package(binary_path(binary)))
		return "install its debug package, or set DEBUGINFOD_URLS";
	return "give --symfs a folder with the unstripped file, or record that";
}

static void explain(enum nameless_cause cause, struct binary *binary, struct buffer *text)
{
	switch (cause) {
	case CAUSE_UNMAPPED:
		buffer_append_string(text, "the recording does not say what was mapped there");
		break;
	case CAUSE_NO_FILE:
		buffer_printf(text, "%s is missing: give --symfs a folder with that build",
			      binary_name(binary));
		break;
	case CAUSE_STRIPPED:
		buffer_printf(text, "%s is stripped: %s", binary_name(binary),
			      advise_on_stripped(binary));
		break;
	case CAUSE_NO_JIT_NAMES:
		buffer_printf(
			text,
			"it was made at run time: have the runtime write a perf map (%s) or a jitdump",
			binary_path(binary));
		break;
	case CAUSE_SOME_JIT_NAMES:
		buffer_append_string(
			text, "it was made at run time, and the runtime named only other code");
		break;
	default:
		break;
	}
}

void nameless_explain(const struct nameless *nameless, uint64_t total, struct buffer *text)
{
	struct nameless_code largest[CAUSE_COUNT] = { 0 };
	uint64_t samples[CAUSE_COUNT] = { 0 };
	enum nameless_cause commonest = CAUSE_OTHER;
	uint64_t counted = 0;

	vec_for_each (place, &nameless->places) {
		if (!place->samples)
			continue;

		enum nameless_cause cause = find_cause(place);

		samples[cause] += place->samples;
		counted += place->samples;
		if (place->samples > largest[cause].samples)
			largest[cause] = *place;
	}
	for (enum nameless_cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (samples[cause] > samples[commonest])
			commonest = cause;
	if (commonest != CAUSE_OTHER)
		buffer_append_string(text, counted < total ? "\namong those shown, " : "\n");
	explain(commonest, largest[commonest].binary, text);
}

void nameless_free(struct nameless *nameless)
{
	vec_free(&nameless->places);
}
