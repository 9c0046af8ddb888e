/* sonde exporter: counters for every job, container and service, served to Prometheus. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/words.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "exporter/exporter.h"

#define DEFAULT_ADDRESS "127.0.0.1:9777"
#define DEFAULT_GRACE_NS (300 * NS_PER_SECOND)

struct options {
	struct exporter_options exporter;
	/* CEEMS's way of choosing managers. */
	bool collectors[MANAGER_NONE];
};

static void options_free(struct options *options)
{
	struct exporter_options *exporter = &options->exporter;

	vec_free(&exporter->events);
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

#define FIELD(name) offsetof(struct options, exporter.name)
#define COLLECTOR(manager) offsetof(struct options, collectors[manager])

static const struct flag counting_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events),
	  "what to count (default: task-clock, cycles, instructions, cache-misses, branch-misses, "
	  "page-faults, context-switches, cpu-migrations)" },
	{ 0, "manager", "NAMES", FLAG_CUSTOM, FIELD(selection.managers),
	  "whose cgroups to count, with commas between (default: all)", manager_names,
	  parse_managers },
	{ 0, "cgroup", "GLOB", FLAG_CUSTOM, FIELD(selection.globs),
	  "also count the cgroups whose paths match, such as '/jobs/*'", .parse = parse_glob },
	{ 0, "exclude", "GLOB", FLAG_CUSTOM, FIELD(selection.excluded_globs),
	  "leave out the cgroups whose paths match", .parse = parse_glob },
	{ 0, "grace", "TIME", FLAG_DURATION, FIELD(grace_ns),
	  "how long a finished job's values stay (default: 5m)" },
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
	  "serve CPU profiles at /debug/pprof/profile" },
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

static struct sonde_error *settle_options(struct options *options)
{
	const struct http_settings *http = &options->exporter.http;
	unsigned int *managers = &options->exporter.selection.managers;

	if (!http->certificate_path != !http->key_path)
		return error_new(SONDE_ERROR_USAGE, "--tls-cert and --tls-key go together");
	for (int manager = 0; manager < MANAGER_NONE; manager++)
		*managers |= options->collectors[manager] << manager;
	if (!*managers)
		*managers = UINT_MAX;
	return NULL;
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
	.summary = "Serve each job's counters to Prometheus",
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
			{ "In place of CEEMS's perf collector", ceems_flags, 0 },
			{ 0 },
		},
	.run = run,
};
