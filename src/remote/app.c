#include "remote/app.h"

#include <ctype.h>

#include "base/text.h"
#include "protocol/protocol.h"

static const char examining_script[] =
	"if [ \"$(id -u)\" = 0 ]; then answer=root\n"
	"elif ! command -v run-as >/dev/null; then answer=no-run-as\n"
	"elif refusal=$(run-as $app true 2>&1 </dev/null); then answer=debuggable\n"
	"else answer=\"refused $refusal\"\n"
	"fi\n"
	"echo; echo \"" PROTOCOL_MARK "$answer\"\n";

/* Android leaves code_cache out of backups, and empties it when the app is updated. */
static const char entering_script[] = "exec run-as $app sh -c '[ -d code_cache ] && cd code_cache\n"
				      "	echo; echo \"" PROTOCOL_MARK "$PWD\"; exec sh'\n";

struct sonde_error *app_check_package(const char *package)
{
	bool is_valid = isalpha((unsigned char)*package);

	for (const char *next = package; *next; next++)
		is_valid &= isalnum((unsigned char)*next) || strchr("._", *next);
	return is_valid ? NULL
			: error_new(SONDE_ERROR_USAGE,
				    "'%s' is not the name of a package, such as com.example.game",
				    package);
}

static struct sonde_error *ask(struct transport *transport, const struct deploy_options *options,
			       const char *script, struct buffer *answer)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_printf(&text, "app=%s\n%s", options->app, script);
	return deploy_ask(transport, options, &text, answer);
}

static struct sonde_error *judge(const char *answer, const char *package, enum app_access *access)
{
	if (equal_string(answer, "no-run-as"))
		return error_new(SONDE_ERROR_UNSUPPORTED, "it has no run-as, so it is not Android\n"
							  "choose processes with --name or -p");
	/* run-as has worded this in two ways. */
	if (strstr(answer, "unknown package") || strstr(answer, "is unknown"))
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "%s is not installed\n'adb shell pm list packages' lists what is",
				 package);
	*access = equal_string(answer, "root")         ? APP_AS_ROOT
		  : equal_string(answer, "debuggable") ? APP_BY_RUN_AS
						       : APP_BY_SIMPLEPERF;
	return NULL;
}

struct sonde_error *app_examine(const struct target_address *address,
				const struct deploy_options *options, enum app_access *access)
{
	CLEANUP(transport_close) struct transport transport = { 0 };
	CLEANUP(buffer_free) struct buffer answer = { 0 };

	TRY(transport_open(&transport, address));

	struct sonde_error *error = ask(&transport, options, examining_script, &answer);

	if (error)
		return transport_explain(&transport,
					 error_wrap(error, "cannot use %s", address->url));
	TRY_WRAP(judge(buffer_string(&answer), options->app, access), "cannot use %s",
		 address->url);
	return NULL;
}

struct sonde_error *app_deploy(struct transport *transport, const struct deploy_options *options)
{
	CLEANUP(buffer_free) struct buffer folder = { 0 };
	struct deploy_options inside = *options;

	TRY(ask(transport, options, entering_script, &folder));
	inside.folder = buffer_string(&folder);
	return deploy(transport, &inside);
}
