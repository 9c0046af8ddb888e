/* sonde exporter: counters for every job, container and service, served to Prometheus. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/parse.h"
#include "base/words.h"
#include "cli/console.h"
#include "cli/push_flags.h"
#include "cli/scope_flags.h"
#include "exporter/exporter.h"
#include "exporter/push/pusher.h"

#define DEFAULT_ADDRESS "127.0.0.1:9777"
#define DEFAULT_STATE_FOLDER "/var/lib/sonde-exporter"
#define DEFAULT_GRACE_NS (300 * NS_PER_SECOND)
#define DEFAULT_RETENTION_NS (NS_PER_SECOND * 7 * 24 * 3600)
#define SHORTEST_RETENTION_NS (NS_PER_SECOND * LAYOUT_FILE_SECONDS)
#define DEFAULT_MAX_SIZE_BYTES (UINT64_C(4) << 30)

enum {
	/* A prime, so that it keeps step with no timer of a job's. */
	DEFAULT_FREQUENCY_HZ = 19,
	HIGHEST_FREQUENCY_HZ = 1000,
	LEAST_MAX_SIZE_BYTES = 1 << 20,
};

struct options {
	struct exporter_options exporter;
	/* CEEMS's way of choosing managers. */
	bool collectors[MANAGER_NONE];
	struct buffer default_folder;
};

static void options_free(struct options *options)
{
	struct exporter_options *exporter = &options->exporter;

	vec_free(&exporter->events);
	vec_free(&exporter->metrics);
	vec_free(&exporter->push.labels);
	buffer_free(&options->default_folder);
	vec_free(&exporter->selection.globs);
	vec_free(&exporter->selection.excluded_globs);
	vec_free(&exporter->selection.required_variables);
	for (int family = 0; family < CEEMS_FAMILIES; family++)
		vec_free(&exporter->ceems[family].profilers);
}

static struct sonde_error *parse_managers(const char *value, void *field)
{
	CLEANUP(freep) char *copy = strdup(value);
	unsigned int *managers = field;
	int manager;

	if (!copy)
		return error_no_memory();
	for (char *rest = copy, *name; (name = words_next(&rest, ","));) {
		TRY(choice_parse(name, manager_names, &manager));
		*managers |= 1U << manager;
	}
	return NULL;
}

/* An empty one would mean the root, and is more likely a variable that was not set. */
static struct sonde_error *parse_glob(const char *value, void *field)
{
	if (!*value)
		return error_new(SONDE_ERROR_USAGE, "the pattern is empty; the root cgroup is /");
	return vec_push((string_vec *)field, value);
}

static struct sonde_error *parse_retention(const char *value, void *field)
{
	uint64_t *retention_ns = field;

	if (!parse_duration(value, NS_PER_SECOND, retention_ns) ||
	    *retention_ns < SHORTEST_RETENTION_NS)
		return error_new(SONDE_ERROR_USAGE,
				 "give a time of at least 1m, such as 12h or 7d");
	return NULL;
}

static struct sonde_error *parse_max_size(const char *value, void *field)
{
	uint64_t *size_bytes = field;

	if (!parse_size(value, size_bytes) || *size_bytes < LEAST_MAX_SIZE_BYTES)
		return error_new(SONDE_ERROR_USAGE,
				 "give a size of at least 1M, such as 500M or 4G");
	return NULL;
}

static struct sonde_error *parse_frequency(const char *value, void *field)
{
	uint64_t *frequency_hz = field;

	if (!parse_u64(value, frequency_hz) || !*frequency_hz ||
	    *frequency_hz > HIGHEST_FREQUENCY_HZ)
		return error_new(SONDE_ERROR_USAGE, "give a number from 1 to %d",
				 HIGHEST_FREQUENCY_HZ);
	return NULL;
}

#define FIELD(name) offsetof(struct options, exporter.name)
#define COLLECTOR(manager) offsetof(struct options, collectors[manager])

static const struct flag counting_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events),
	  "what to count (default: task-clock, cycles, instructions, cache-misses, branch-misses, "
	  "page-faults, context-switches, cpu-migrations)" },
	{ 'M', "metrics", "METRICS", FLAG_STRINGS, FIELD(metrics),
	  "also serve these metrics or groups of them, such as ipc or TopdownL1" },
	{ 0, "manager", "NAMES", FLAG_CUSTOM, FIELD(selection.managers),
	  "whose cgroups to count, with commas between (default: all)", manager_names,
	  parse_managers },
	{ 0, "cgroup", "GLOB", FLAG_CUSTOM, FIELD(selection.globs),
	  "also count the cgroups whose paths match, such as '/jobs/*'", .parse = parse_glob },
	{ 0, "exclude", "GLOB", FLAG_CUSTOM, FIELD(selection.excluded_globs),
	  "leave out the cgroups whose paths match", .parse = parse_glob },
	{ 0, "grace", "TIME", FLAG_DURATION, FIELD(grace_ns),
	  "how long a finished job's values stay (default: 5m)" },
	{ 0, "hostname", "NAME", FLAG_STRING, FIELD(hostname),
	  "the node's name in labels and files, where the exporter is in a container" },
	{ 0, "method", "METHOD", FLAG_CHOICE, FIELD(method),
	  "how to count (default: the first that works)", method_names },
	{ 0 },
};

static const struct flag serving_flags[] = {
	{ 0, "listen", "ADDRESS:PORT", FLAG_STRING, FIELD(http.address),
	  "where to serve; :PORT is every address (default: " DEFAULT_ADDRESS ")" },
	{ 0, "tls-cert", "FILE", FLAG_PATH, FIELD(http.certificate_path),
	  "serve HTTPS with this certificate chain, in PEM" },
	{ 0, "tls-key", "FILE", FLAG_PATH, FIELD(http.key_path), "and with this key" },
	{ 0, "basic-auth", "FILE", FLAG_PATH, FIELD(http.users_path),
	  "admit only the users in this file, which has lines of NAME:PASSWORD" },
	{ 0, "pprof", NULL, FLAG_ON, FIELD(serves_profiles),
	  "serve CPU profiles at /debug/pprof/profile; with --profile-dir, past ones too" },
	{ 0 },
};

static const struct flag continuous_flags[] = {
	{ 0, "profile-dir", "DIR", FLAG_PATH, FIELD(continuous.folder),
	  "sample the jobs all the time, into this folder" },
	{ 0, "retention", "TIME", FLAG_CUSTOM, FIELD(continuous.retention_ns),
	  "how long the profiles are kept (default: 7d)", .parse = parse_retention },
	{ 0, "max-size", "SIZE", FLAG_CUSTOM, FIELD(continuous.max_size_bytes),
	  "the most that this node's may take; the oldest go first (default: 4G)",
	  .parse = parse_max_size },
	{ 'F', "freq", "HZ", FLAG_CUSTOM, FIELD(continuous.frequency_hz),
	  "samples a second on each busy CPU (default: 19)", .parse = parse_frequency },
	{ 0, "push", "URL", FLAG_STRING, FIELD(push.url),
	  "send them to this Pyroscope (default folder: " DEFAULT_STATE_FOLDER "/profiles)" },
	{ 0 },
};

static const struct flag ceems_flags[] = {
	{ 0, "ceems-names", NULL, FLAG_ON, FIELD(ceems_names),
	  "also serve CEEMS's metric names and labels" },
	{ 0, "collector.slurm", NULL, FLAG_ON, COLLECTOR(MANAGER_SLURM), "as --manager slurm" },
	{ 0, "collector.libvirt", NULL, FLAG_ON, COLLECTOR(MANAGER_LIBVIRT),
	  "as --manager libvirt" },
	{ 0, "collector.k8s", NULL, FLAG_ON, COLLECTOR(MANAGER_K8S), "as --manager k8s" },
	{ 0, "collector.perf.hardware-events", NULL, FLAG_ON, FIELD(ceems[CEEMS_HARDWARE].enabled),
	  "count CEEMS's hardware events" },
	{ 0, "collector.perf.software-events", NULL, FLAG_ON, FIELD(ceems[CEEMS_SOFTWARE].enabled),
	  "count its software events" },
	{ 0, "collector.perf.hardware-cache-events", NULL, FLAG_ON,
	  FIELD(ceems[CEEMS_CACHE].enabled), "count its cache events" },
	{ 0, "collector.perf.hardware-profilers", "NAMES", FLAG_STRINGS,
	  FIELD(ceems[CEEMS_HARDWARE].profilers), "only these hardware events, such as CpuCycles" },
	{ 0, "collector.perf.software-profilers", "NAMES", FLAG_STRINGS,
	  FIELD(ceems[CEEMS_SOFTWARE].profilers), "only these software events, such as PageFault" },
	{ 0, "collector.perf.cache-profilers", "NAMES", FLAG_STRINGS,
	  FIELD(ceems[CEEMS_CACHE].profilers), "only these cache events, such as LLReadMiss" },
	{ 0, "collector.perf.env-var", "NAME", FLAG_STRINGS, FIELD(selection.required_variables),
	  "count only the jobs that have this variable set" },
	{ 0 },
};

static struct sonde_error *settle_pushing(struct options *options)
{
	const struct push_settings *push = &options->exporter.push;
	struct continuous_settings *continuous = &options->exporter.continuous;
	/* systemd's, with colons between several. */
	const char *state = secure_getenv("STATE_DIRECTORY");

	if (!push->url && push_flags_are_given(push))
		return error_new(SONDE_ERROR_USAGE,
				 "the flags that start with --push- need --push");
	if (!push->url)
		return NULL;
	if (!state || *state != '/')
		state = DEFAULT_STATE_FOLDER;
	buffer_printf(&options->default_folder, "%.*s/profiles", (int)strcspn(state, ":"), state);
	TRY(buffer_check(&options->default_folder));
	continuous->folder = continuous->folder ?: buffer_string(&options->default_folder);
	continuous->awaits_pushing = true;
	return pusher_check(push);
}

static struct sonde_error *settle_continuous(struct continuous_settings *settings)
{
	if (!settings->folder &&
	    (settings->retention_ns || settings->max_size_bytes || settings->frequency_hz))
		return error_new(SONDE_ERROR_USAGE,
				 "--retention, --max-size and -F need --profile-dir");
	if (settings->folder && !*settings->folder)
		return error_new(SONDE_ERROR_USAGE, "the name for --profile-dir is empty");
	settings->retention_ns = settings->retention_ns ?: DEFAULT_RETENTION_NS;
	settings->max_size_bytes = settings->max_size_bytes ?: DEFAULT_MAX_SIZE_BYTES;
	settings->frequency_hz = settings->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	return NULL;
}

static struct sonde_error *settle_options(struct options *options)
{
	const struct http_settings *http = &options->exporter.http;
	unsigned int *managers = &options->exporter.selection.managers;

	if (!http->certificate_path != !http->key_path)
		return error_new(SONDE_ERROR_USAGE, "--tls-cert and --tls-key go together");
	if (options->exporter.hostname && !*options->exporter.hostname)
		return error_new(SONDE_ERROR_USAGE, "the name for --hostname is empty");
	if (options->exporter.metrics.count && options->exporter.method == METHOD_SHARED)
		return error_new(SONDE_ERROR_USAGE,
				 "-M chooses its own groups, so it cannot go with --method shared");
	for (int manager = 0; manager < MANAGER_NONE; manager++)
		*managers |= options->collectors[manager] << manager;
	if (!*managers)
		*managers = UINT_MAX;
	TRY(settle_pushing(options));
	return settle_continuous(&options->exporter.continuous);
}

extern const struct command exporter_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	struct machine machine = scope_flags_machine();
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(options_free)
	struct options options = { .exporter = { .http.address = DEFAULT_ADDRESS,
						 .method = METHOD_COUNT,
						 .grace_ns = DEFAULT_GRACE_NS,
						 .machine = &machine,
						 .notes = &notes } };
	CLEANUP(exporter_closep) struct exporter *exporter = NULL;

	TRY(command_parse(&exporter_command, argc, argv, &options, NULL));
	TRY(settle_options(&options));
	/* A log that has gone away is no reason to stop. */
	signal(SIGPIPE, SIG_IGN);
	/* Huge pages would keep the memory of finished jobs resident. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	TRY(exporter_open(&options.exporter, &exporter));
	console_notice("serving %s/metrics", exporter_url(exporter));
	return exporter_run(exporter);
}

const struct command exporter_command = {
	.name = "exporter",
	.summary = "serve each job's counters to Prometheus",
	.description =
		"Counts Slurm jobs, Kubernetes pods and containers, libvirt guests, Docker and\n"
		"Podman containers and systemd services, each by its cgroup, until it is stopped.\n"
		"It needs root, or CAP_PERFMON and CAP_BPF. A job opts out by having\n"
		"SONDE_EXPORTER=off in its environment.\n"
		"\n"
		"  sonde exporter                                  for this machine only\n"
		"  sonde exporter --listen :9777 --manager slurm   for the network\n"
		"  sonde exporter -e cycles --cgroup '/jobs/*'     cgroups of your own",
	.groups =
		(const struct flag_group[]){
			{ "Counting", counting_flags, 0 },
			{ "Serving", serving_flags, 0 },
			{ "Continuous profiles", continuous_flags, 0 },
			{ "Pushing", push_flags, FIELD(push) },
			{ "In place of CEEMS's perf collector", ceems_flags, 0 },
			{ 0 },
		},
	.run = run,
};
