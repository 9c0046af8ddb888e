/* sonde share: keeps one set of counters open for any number of readers. */
#include <grp.h>
#include <sys/resource.h>

#include "base/outfile.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/scope_flags.h"
#include "event/parse.h"
#include "share/leader.h"
#include "workload/workload.h"

extern const struct command share_command;

struct options {
	string_vec events;
	const char *name;
	gid_t group;
	bool status;
};

static void options_free(struct options *options)
{
	vec_free(&options->events);
}

static struct sonde_error *parse_group(const char *value, void *field)
{
	const struct group *group = getgrnam(value);
	uint64_t id = group ? group->gr_gid : 0;

	if (!group && (!parse_u64(value, &id) || id >= SHARE_NO_GROUP))
		return error_new(SONDE_ERROR_USAGE, "there is no group called '%s'", value);
	*(gid_t *)field = id;
	return NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events),
	  "up to 32 events to share (default: those of sonde exporter, with cycles and "
	  "instructions)" },
	{ 0, "name", "NAME", FLAG_STRING, FIELD(name),
	  "a name that tells this leader from others" },
	{ 0, "group", "GROUP", FLAG_CUSTOM, FIELD(group), "let the members of GROUP read too",
	  .parse = parse_group },
	{ 0, "status", NULL, FLAG_ON, FIELD(status), "describe the running leader, and exit" },
	{ 0 },
};

static struct sonde_error *print_status(const char *name)
{
	CLEANUP(share_client_freep) struct share_client *client = NULL;
	CLEANUP(buffer_free) struct buffer events = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	struct share_reply reply;
	const struct share_status *status = &reply.status;

	TRY(share_client_connect(name, &client));
	TRY(share_client_ask(client, (struct share_request){ .kind = SHARE_STATUS }, &reply));
	share_board_list(client->board, &events);
	TRY(buffer_check(&events));
	TRY(outfile_open(&file, NULL));
	fprintf(file.stream, "pid       %u\nevents    ", status->pid);
	text_write(file.stream, buffer_string(&events));
	fprintf(file.stream, "\nclients   %u\ncgroups   %u of %d\ntrees     %u of %d\n",
		status->clients, status->cgroups, SHARE_CGROUP_LIMIT, status->trees,
		SHARE_TREE_LIMIT);
	fprintf(file.stream, "threads   %u of %d\n", status->threads, SHARE_THREAD_LIMIT);
	return outfile_commit(&file);
}

static struct sonde_error *choose_events(const struct options *options,
					 const struct machine *machine, struct event_list *list)
{
	vec_for_each (text, &options->events)
		TRY(event_list_parse(list, machine, *text));
	return options->events.count ? NULL : event_list_parse(list, machine, SHARE_DEFAULT_EVENTS);
}

/* Each process that reads takes a descriptor. */
static void allow_many_clients(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static struct sonde_error *announce(struct share_leader *leader, const char *name)
{
	CLEANUP(share_client_freep) struct share_client *client = NULL;
	CLEANUP(buffer_free) struct buffer events = { 0 };

	TRY(share_leader_connect(leader, &client));
	share_board_list(client->board, &events);
	console_notice("sharing %s as '%s', until Ctrl-C", buffer_string(&events), name);
	return NULL;
}

static struct sonde_error *lead(const struct options *options)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	CLEANUP(workload_freep) struct workload *lifetime = NULL;
	struct machine machine = scope_flags_machine();
	struct share_leader_options leader_options = {
		.events = &events,
		.machine = &machine,
		.when_unsupported =
			options->events.count ? UNSUPPORTED_FAILS : UNSUPPORTED_IS_SKIPPED,
		.name = options->name ? options->name : SHARE_DEFAULT_NAME,
		.group = options->group,
		.notes = &notes,
	};
	CLEANUP(share_leader_stopp) struct share_leader *leader = NULL;
	bool over;

	TRY(choose_events(options, &machine, &events));
	TRY(workload_new(&lifetime));
	allow_many_clients();
	TRY(share_leader_start(&leader_options, &leader));
	TRY(announce(leader, leader_options.name));
	return workload_wait(lifetime, NO_DEADLINE, &over);
}

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free) struct options options = { .group = SHARE_NO_GROUP };

	TRY(command_parse(&share_command, argc, argv, &options, NULL));
	if (options.status && (options.events.count || options.group != SHARE_NO_GROUP))
		return error_new(SONDE_ERROR_USAGE, "--status goes only with --name");
	return options.status ? print_status(options.name) : lead(&options);
}

const struct command share_command = {
	.name = "share",
	.summary = "share one set of hardware counters among any number of readers",
	.description =
		"Opens the events once on each CPU, and credits them to threads, processes and\n"
		"cgroups at every context switch, so that readers do not push each other off the\n"
		"hardware. It runs until stopped, and needs root or CAP_BPF and CAP_PERFMON.\n"
		"\n"
		"  sudo sonde share --group perf\n"
		"  sonde stat --shared -- make",
	.groups = (const struct flag_group[]){ { "Sharing", flags }, { 0 } },
	.run = run,
};
