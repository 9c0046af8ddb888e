/* sonde remote session: the other calls of `sonde remote`, over one connection. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#include "cli/remote.h"
#include "format/json.h"

enum {
	ANSWER_VERSION = 1
};

/* Moves the word at @rest to its own start, without its quotes, as a shell reads them. */
static struct sonde_error *unquote_word(char **rest)
{
	char *from = *rest, *to = from, quote = '\0';

	for (; *from && (quote || !isspace((unsigned char)*from)); from++) {
		if (*from == quote)
			quote = '\0';
		else if (!quote && strchr("'\"", *from))
			quote = *from;
		else if (*from == '\\' && from[1] &&
			 (!quote || (quote == '"' && strchr("\"\\$`", from[1]))))
			*to++ = *++from;
		else
			*to++ = *from;
	}
	*rest = *from ? from + 1 : from;
	*to = '\0';
	return quote ? error_new(SONDE_ERROR_USAGE, "a quote is not closed") : NULL;
}

static struct sonde_error *split_line(char *line, string_vec *words)
{
	for (;;) {
		while (isspace((unsigned char)*line))
			line++;
		if (!*line)
			return NULL;
		TRY(vec_push(words, line));
		TRY(unquote_word(&line));
	}
}

static struct sonde_error *perform(char *line, const struct target_turn *session, int *status)
{
	static const struct command *const managing[] = { &remote_start_command,
							  &remote_status_command,
							  &remote_fetch_command,
							  &remote_remove_command };
	CLEANUP(vec_free) string_vec words = { 0 };
	int used;

	TRY(vec_push(&words, "remote"));
	TRY(split_line(line, &words));
	int argc = (int)words.count - 1;

	TRY(vec_push(&words, NULL));
	char **argv = (char **)words.items + 1;
	const struct command *command = command_find(argv - 1, &used);

	if (!command || command == &remote_session_command)
		return error_new(
			SONDE_ERROR_USAGE,
			"a line starts with start, stop, pause, resume, mark, status, fetch or remove");
	for (size_t i = 0; i < ARRAY_SIZE(managing); i++)
		if (command == managing[i])
			return remote_manage(command, argc, argv, session, status);
	return remote_steer(command, argc, argv, session, status);
}

static const char *kind_of(const struct sonde_error *error)
{
	switch (sonde_error_code(error)) {
	case SONDE_ERROR_USAGE:
		return "usage";
	case SONDE_ERROR_NOT_FOUND:
		return "not_found";
	case SONDE_ERROR_PERMISSION:
		return "permission";
	case SONDE_ERROR_UNSUPPORTED:
		return "unsupported";
	default:
		return "other";
	}
}

/* Consumes @error. */
static void write_answer(FILE *stream, struct sonde_error *error)
{
	struct json json = { stream, .compact = true };

	fflush(stdout);
	json_begin_object(&json, NULL);
	json_u64(&json, "version", ANSWER_VERSION);
	json_string(&json, "error", error ? sonde_error_message(error) : NULL);
	if (error)
		json_string(&json, "kind", kind_of(error));
	json_end_object(&json);
	fflush(stream);
	sonde_error_free(error);
}

static struct sonde_error *serve(const struct target_turn *turn, void *answers, int *status)
{
	CLEANUP(freep) char *line = NULL;
	size_t capacity_bytes = 0;

	write_answer(answers, NULL);
	while (getline(&line, &capacity_bytes, stdin) >= 0) {
		struct target_turn own = { .turn_fd = -1 };

		target_borrow(&own.target, &turn->target);
		struct sonde_error *error = perform(line, &own, status);
		struct sonde_error *loss = connection_check(turn->target.connection);

		target_return(&own.target);
		if (loss)
			return error_first(loss, error);
		write_answer(answers, error);
	}
	return NULL;
}

static struct sonde_error *run_session(int argc, char **argv, int *status)
{
	CLEANUP(target_flags_free) struct target_flags devices = { 0 };

	TRY(command_parse(&remote_session_command, argc, argv, &devices, NULL));
	TRY(remote_check_targets(&remote_session_command, &devices, NULL));
	if (devices.targets.count > 1)
		return error_new(SONDE_ERROR_USAGE, "a session has one --target");

	/* Whatever else a call prints would get between the answers. */
	FILE *answers = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");

	if (!answers)
		return error_os(errno, "cannot write standard output");
	dup2(STDERR_FILENO, STDOUT_FILENO);

	struct sonde_error *error = targets_run(&devices, NULL, serve, answers, status);

	fclose(answers);
	return error;
}

const struct command remote_session_command = {
	.name = "remote session",
	.summary = "take calls of 'sonde remote' from standard input, over one connection",
	.description =
		"Each line is a call without 'sonde remote' and --target, quoted as for a shell.\n"
		"Each is answered by a line of JSON with its 'error' or null, as is the\n"
		"login before them. All else goes to standard error. It ends with its input or\n"
		"its connection, and the runs go on.",
	.groups = (const struct flag_group[]){ { "Devices", target_flags }, { 0 } },
	.run = run_session,
};
