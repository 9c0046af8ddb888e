/*
 * The shell reads its script from the connection, so the user's login shell, whatever its syntax,
 * only has to run `sh`. A shell may read ahead, so nothing is sent before it has asked for it.
 */
#include "remote/deploy.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/hash.h"
#include "base/text.h"
#include "protocol/protocol.h"
#include "remote/agents.h"

enum {
	MAX_CHATTER_BYTES = 1 << 20,
	MAX_LINE_BYTES = 256,
	MAX_COPIES = 8,
	MAX_PROMPTS = 3,
	SEND_BYTES = 64 << 10,
	/* After this long, the user sees what ssh has said. It may be waiting for a key's touch. */
	HINT_MS = 3000,
	/* Long enough for a password, and for the agent to cross a slow line. */
	PATIENCE_MS = 5 * 60 * 1000,
};

/*
 * Runs an agent that is there already, or else names the architecture. Most connections need no
 * more, so it makes do with the shell's built-ins. A folder that others can write to is safe,
 * because only a folder of the user's own is used within it.
 *
 * sudo reads a password straight from the connection, and its prompt is a line for the host.
 */
static const char finding_script[] =
	"say() { echo; echo \"" PROTOCOL_MARK "$*\"; }\n"
	"is_own() { [ -d \"$folder\" ] && [ -O \"$folder\" ] && [ ! -L \"$folder\" ]; }\n"
	"is_current() { case $checksums in *\"<$(\"$@\" checksum </dev/null)>\"*) ;; *) false;; esac; }\n"
	"through_su() { su -c \"exec '$agent' $*\"; }\n"
	"with_password() {\n"
	"	sudo -k -S -p '\n" PROTOCOL_MARK "password\n' \"$@\" 2>&1 && exit\n"
	"	say refused; exit\n"
	"}\n"
	"launch() {\n"
	"	set -- \"$agent\" serve \"$folder\" $silence\n"
	"	[ $sudo = 0 ] || [ \"${folder##*-}\" = 0 ] && exec \"$@\"\n"
	"	is_current sudo -n \"$agent\" && exec sudo -n \"$@\"\n"
	"	command -v sudo >/dev/null || password=none\n"
	"	[ $password = given ] && with_password \"$@\"\n"
	"	is_current su 0 \"$agent\" 2>/dev/null && exec su 0 \"$@\"\n"
	"	is_current through_su && exec su -c \"exec '$agent' serve '$folder' $silence\"\n"
	"	[ $password = prompt ] && with_password \"$@\"\n"
	"	say no-root; exit\n"
	"}\n"
	"[ $# = 0 ] && set -- /data/local/tmp \"$TMPDIR\" /tmp /var/tmp /dev/shm \"$HOME\"\n"
	"for base; do\n"
	"	[ -n \"$base\" ] && for folder in \"$base\"/.sonde-[0-9]*; do\n"
	"		agent=$folder/sonde-agent\n"
	"		is_own && [ -f \"$agent\" ] && is_current \"$agent\" 2>/dev/null && launch\n"
	"	done\n"
	"done\n"
	"say machine \"$(uname -m)\"\n";

/* It needs id, mkdir, chmod, mv, rm, cat and either head or dd. */
static const char copying_script[] =
	"can_run() { true >\"$new\" && chmod 700 \"$new\" && \"$new\" </dev/null; }\n"
	"receive() {\n"
	"	say send\n"
	"	if head -c 1 </dev/null 2>/dev/null; then head -c $size\n"
	"	else dd bs=1 count=$size 2>/dev/null\n"
	"	fi | { cat >\"$new\" || cat >/dev/null; }\n"
	"}\n"
	"user=$(id -u)\n"
	"for base; do\n"
	"	folder=$base/.sonde-$user agent=$base/.sonde-$user/sonde-agent\n"
	"	new=$agent.$$\n"
	"	[ -d \"$base\" ] || continue\n"
	"	[ -e \"$folder\" ] || mkdir -m 700 \"$folder\"\n"
	"	is_own && chmod 700 \"$folder\" || continue\n"
	"	can_run && receive && is_current \"$new\" && mv -f \"$new\" \"$agent\" && launch\n"
	"	rm -f \"$new\"\n"
	"done\n"
	"say no-folder; exit\n";

struct deployment {
	struct transport *transport;
	const struct deploy_options *options;
	size_t chatter_bytes;
};

static struct sonde_error *await(const struct deployment *deployment, short events)
{
	struct pollfd line = { deployment->transport->fd, events };
	CLEANUP(buffer_free) struct buffer words = { 0 };

	for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += HINT_MS) {
		if (TEMP_FAILURE_RETRY(poll(&line, 1, HINT_MS)))
			return NULL;
		buffer_clear(&words);
		transport_last_words(deployment->transport, &words);
		if (words.bytes.count && isatty(STDERR_FILENO))
			notes_warn(deployment->options->notes, "still connecting; it says:\n%s",
				   buffer_string(&words));
	}
	return error_new(SONDE_ERROR_OTHER, "it does not answer");
}

static struct sonde_error *send_all(const struct deployment *deployment, const void *bytes,
				    size_t size_bytes)
{
	for (size_t done = 0; done < size_bytes;) {
		TRY(await(deployment, POLLOUT));
		ssize_t sent =
			send(deployment->transport->fd, (const char *)bytes + done,
			     MIN(size_bytes - done, SEND_BYTES), MSG_NOSIGNAL | MSG_DONTWAIT);

		/* If the line is closed, reading it says so. */
		if (sent < 0 && errno != EAGAIN)
			return NULL;
		done += MAX(sent, 0);
	}
	return NULL;
}

/* Byte by byte, so as to take nothing of what follows. A long line is cut. */
static struct sonde_error *read_line(struct deployment *deployment, char line[MAX_LINE_BYTES])
{
	size_t length = 0;
	char byte;

	for (;;) {
		if (++deployment->chatter_bytes > MAX_CHATTER_BYTES)
			return error_new(SONDE_ERROR_LIMIT, "logging in prints more than %d MiB",
					 MAX_CHATTER_BYTES >> 20);
		TRY(await(deployment, POLLIN));
		if (read(deployment->transport->fd, &byte, 1) != 1)
			return error_new(SONDE_ERROR_OTHER, "the connection was closed");
		if (byte == '\n')
			break;
		if (length < MAX_LINE_BYTES - 1)
			line[length++] = byte;
	}
	line[length] = '\0';
	return NULL;
}

/* Passes over banners, and whatever else the device's start-up files print. */
static struct sonde_error *read_answer(struct deployment *deployment, char line[MAX_LINE_BYTES],
				       const char **answer)
{
	do
		TRY(read_line(deployment, line));
	while (!text_starts_with(line, PROTOCOL_MARK));
	*answer = line + strlen(PROTOCOL_MARK);
	if (text_ends_with(line, "\r"))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"the connection goes through a terminal, which would change its bytes");
	return NULL;
}

void deploy_append_quoted(struct buffer *text, const char *word)
{
	buffer_append_string(text, "'");
	for (; *word; word++) {
		if (*word == '\'')
			buffer_append_string(text, "'\\''");
		else
			buffer_append(text, word, 1);
	}
	buffer_append_string(text, "'");
}

/* As one command, so that the shell has read all of it before other bytes arrive. */
static struct sonde_error *send_script(const struct deployment *deployment, struct buffer *settings,
				       const char *script)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(buffer_check(settings));
	buffer_printf(&text, "{ %s\n%s}\n", buffer_string(settings), script);
	TRY(buffer_check(&text));
	return send_all(deployment, text.bytes.items, text.bytes.count);
}

static struct sonde_error *ask_to_find(const struct deployment *deployment)
{
	const struct deploy_options *options = deployment->options;
	CLEANUP(buffer_free) struct buffer settings = { 0 };

	buffer_printf(&settings, "sudo=%d password=%s silence=%" PRIu64 " checksums='",
		      options->sudo,
		      options->password ? "given"
		      : options->prompt ? "prompt"
					: "none",
		      options->silence_ns);
	for (const char *const *architecture = agent_architectures; *architecture; architecture++) {
		CLEANUP(buffer_free) struct buffer image = { 0 };

		if (!error_discard(agents_load(*architecture, &image)))
			buffer_printf(&settings, "<%016" PRIx64 ">",
				      hash_bytes(image.bytes.items, image.bytes.count));
	}
	buffer_append_string(&settings, "'; set -- ");
	if (options->folder)
		deploy_append_quoted(&settings, options->folder);
	return send_script(deployment, &settings, finding_script);
}

/* Leaves the device's last answer in @line. */
static struct sonde_error *copy_agent(struct deployment *deployment, const char *machine,
				      char line[MAX_LINE_BYTES], const char **answer)
{
	CLEANUP(buffer_free) struct buffer settings = { 0 };
	CLEANUP(buffer_free) struct buffer image = { 0 };
	const char *architecture;

	TRY(agents_choose(machine, &architecture));
	TRY(agents_load(architecture, &image));
	buffer_printf(&settings, "size=%zu", image.bytes.count);
	TRY(send_script(deployment, &settings, copying_script));
	for (int copies = 0;; copies++) {
		TRY(read_answer(deployment, line, answer));
		if (strcmp(*answer, "send") != 0 || copies == MAX_COPIES)
			return NULL;
		TRY(send_all(deployment, image.bytes.items, image.bytes.count));
	}
}

static struct sonde_error *send_password(const struct deployment *deployment, int attempt)
{
	const struct deploy_options *options = deployment->options;
	CLEANUP(buffer_free) struct buffer line = { 0 };

	if (attempt == (options->password ? 1 : MAX_PROMPTS))
		return error_new(SONDE_ERROR_PERMISSION, "sudo does not accept the password");
	if (options->password)
		buffer_append_string(&line, options->password);
	else
		TRY(options->prompt(options->url, attempt > 0, &line));
	buffer_append_string(&line, "\n");
	TRY(buffer_check(&line));
	return send_all(deployment, line.bytes.items, line.bytes.count);
}

static struct sonde_error *judge(const char *answer, const struct deploy_options *options)
{
	if (strcmp(answer, "ready " PROTOCOL_VERSION) == 0)
		return NULL;
	if (text_starts_with(answer, "ready "))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"the agent speaks version %s of the protocol, and this sonde version " PROTOCOL_VERSION
			"\nuse the agents that were built with it",
			answer + strlen("ready "));
	if (strcmp(answer, "no-root") == 0)
		return error_new(
			SONDE_ERROR_PERMISSION,
			"neither sudo nor su makes this user root without a password\n"
			"type it at a terminal, give --sudo-password-fd, or log in as root");
	if (strcmp(answer, "refused") == 0)
		return error_new(
			SONDE_ERROR_PERMISSION,
			"sudo does not accept the password, or does not let this user be root");
	if (strcmp(answer, "no-folder") == 0)
		return error_new(
			SONDE_ERROR_PERMISSION,
			"the agent cannot be stored and run in %s\n"
			"set SONDE_REMOTE_DIR to a folder that exists, has room and allows programs",
			options->folder
				?: "/data/local/tmp, $TMPDIR, /tmp, /var/tmp, /dev/shm or $HOME");
	return error_new(SONDE_ERROR_FORMAT, "the answer '%s' makes no sense", answer);
}

struct sonde_error *deploy(struct transport *transport, const struct deploy_options *options)
{
	struct deployment deployment = { transport, options };
	char line[MAX_LINE_BYTES];
	const char *answer;

	TRY(ask_to_find(&deployment));
	TRY(read_answer(&deployment, line, &answer));
	if (text_starts_with(answer, "machine "))
		TRY(copy_agent(&deployment, answer + strlen("machine "), line, &answer));
	for (int attempt = 0;
	     (options->password || options->prompt) && strcmp(answer, "password") == 0; attempt++) {
		TRY(send_password(&deployment, attempt));
		TRY(read_answer(&deployment, line, &answer));
	}
	return judge(answer, options);
}

struct sonde_error *deploy_ask(struct transport *transport, const struct deploy_options *options,
			       struct buffer *script, struct buffer *answer)
{
	struct deployment deployment = { transport, options };
	char line[MAX_LINE_BYTES];
	const char *rest;

	if (script)
		TRY(send_script(&deployment, script, ""));
	TRY(read_answer(&deployment, line, &rest));
	buffer_append_string(answer, rest);
	return buffer_check(answer);
}
