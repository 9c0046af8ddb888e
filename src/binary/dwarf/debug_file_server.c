#include "binary/dwarf/debug_file_server.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/dynlib.h"
#include "base/parse.h"

#define CLIENT_FUNCTIONS(X)           \
	X(debuginfod_begin)           \
	X(debuginfod_end)             \
	X(debuginfod_find_debuginfo)  \
	X(debuginfod_find_executable) \
	X(debuginfod_get_url)         \
	X(debuginfod_get_user_data)   \
	X(debuginfod_set_progressfn)  \
	X(debuginfod_set_user_data)
DEFINE_DYNLIB(debuginfod, CLIENT_FUNCTIONS, "libdebuginfod.so.1", "libdebuginfod1",
	      "downloading debug info")

/* The library's own default is 90 seconds for each file. */
#define DEFAULT_PATIENCE_NS (5 * NS_PER_SECOND)
#define PAUSE_NS (300 * NS_PER_SECOND)

/* Servers that fell silent are left alone until then, or every library would wait its turn. */
static _Atomic uint64_t paused_until_ns;

struct download {
	struct notes *notes;
	char stage[128];
	/* 0 to wait without end. */
	uint64_t patience_ns;
	uint64_t last_heard_ns;
	long received_bytes;
	bool timed_out;
};

bool debug_server_is_set(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " \t\r\n")];
}

static uint64_t patience_ns(void)
{
	const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
	uint64_t duration_ns;

	return text && parse_duration(text, NS_PER_SECOND, &duration_ns) ? duration_ns
									 : DEFAULT_PATIENCE_NS;
}

/* Called about once a second, or more often as data comes. Returning non-zero gives up. */
static int on_progress(debuginfod_client *client, long done, long total)
{
	struct download *download = debuginfod.debuginfod_get_user_data(client);
	uint64_t now_ns = clock_monotonic_ns();

	/* Until a server answers, @done counts the library's rounds of waiting, and not bytes. */
	if (debuginfod.debuginfod_get_url(client) && done != download->received_bytes) {
		download->received_bytes = done;
		download->last_heard_ns = now_ns;
	}
	notes_progress(download->notes, download->stage, download->received_bytes, MAX(total, 0));
	download->timed_out =
		download->patience_ns && now_ns - download->last_heard_ns > download->patience_ns;
	return download->timed_out;
}

static struct sonde_error *silence(void)
{
	return error_new(
		SONDE_ERROR_OTHER,
		"no answer from the debuginfod servers (%s), so nothing more is downloaded\n"
		"set DEBUGINFOD_TIMEOUT to wait longer, or unset DEBUGINFOD_URLS",
		getenv(DEBUGINFOD_URLS_ENV_VAR));
}

struct sonde_error *debug_server_fetch(enum server_file kind, const char *id, const char *name,
				       struct notes *notes, struct found_file *file)
{
	struct download download = { .notes = notes, .patience_ns = patience_ns() };

	if (clock_monotonic_ns() < paused_until_ns)
		return silence();
	TRY(debuginfod_load());

	debuginfod_client *client = debuginfod.debuginfod_begin();
	if (!client)
		return error_no_memory();
	snprintf(download.stage, sizeof(download.stage), "downloading %s%s",
		 kind == SERVER_BINARY ? "" : "debug info for ", name);
	download.last_heard_ns = clock_monotonic_ns();
	debuginfod.debuginfod_set_user_data(client, &download);
	debuginfod.debuginfod_set_progressfn(client, on_progress);

	__auto_type find = kind == SERVER_BINARY ? debuginfod.debuginfod_find_executable
						 : debuginfod.debuginfod_find_debuginfo;
	char *path = NULL;
	int result = find(client, (const unsigned char *)id, 0, &path);
	debuginfod.debuginfod_end(client);
	notes_progress(notes, NULL, 0, 0);

	if (result >= 0) {
		*file = (struct found_file){ result, path };
		return NULL;
	}
	if (download.timed_out || result == -ETIME) {
		paused_until_ns = clock_monotonic_ns() + PAUSE_NS;
		return silence();
	}
	return result == -ENOENT
		       ? NULL
		       : error_os(-result, "cannot download from the debuginfod servers (%s)",
				  getenv(DEBUGINFOD_URLS_ENV_VAR));
}
