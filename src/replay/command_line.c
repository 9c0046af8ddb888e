#include "replay/command_line.h"

#include "base/file.h"
#include "replay/folder_input.h"

enum {
	/* The recorder and its command, as in "perf record". */
	RECORDER_WORDS = 2,
	/* The kernel keeps this much of a program's name. */
	COMM_BYTES = 15
};

/*
 * Where the recorder's flags end cannot be told without knowing each of them, and "--" may be one
 * of the program's arguments. So the program is the word that the first exec is named after.
 */
struct sonde_error *command_line_without_arguments(const struct recording *recording,
						   string_vec *words)
{
	const string_vec *whole = &recording->meta->command_line;
	const char *program = replay_first_program(recording->replay);

	for (size_t i = 0; i < whole->count; i++) {
		const char *name = path_last_part(whole->items[i]);

		if (i < RECORDER_WORDS)
			TRY(vec_push(words, name));
		else if (program && strncmp(name, program, COMM_BYTES) == 0)
			return vec_push(words, name);
	}
	return NULL;
}

struct sonde_error *command_line_describe(const struct recording *recording, bool with_arguments,
					  struct arena *arena, const char **line)
{
	CLEANUP(vec_free) string_vec few = { 0 };
	const string_vec *words = with_arguments ? &recording->meta->command_line : &few;

	TRY(command_line_without_arguments(recording, &few));
	*line = recording->folder
			? arena_strdup(arena, folder_input_summary(recording->folder)->subject)
			: arena_join(arena, words->items, words->count);
	return *line ? NULL : error_no_memory();
}
