/* The list of commands. Each is defined in the file of its name. */
#include "cli/command.h"

extern const struct command stat_command;
extern const struct command record_command;
extern const struct command report_command, script_command;
extern const struct command top_command;
extern const struct command diff_command, compare_command;
extern const struct command pack_command, archive_command;
extern const struct command sched_record_command, sched_timehist_command, sched_latency_command,
	sched_map_command;
extern const struct command c2c_record_command, c2c_report_command;
extern const struct command calls_command, syscalls_command, trace_command, timeline_command;
extern const struct command annotate_command;
extern const struct command share_command;
extern const struct command exporter_command, push_command;
extern const struct command remote_start_command, remote_stop_command, remote_status_command,
	remote_fetch_command, remote_remove_command;
extern const struct command remote_pause_command, remote_resume_command, remote_mark_command,
	remote_session_command;
extern const struct command list_command, doctor_command;
extern const struct command store_list_command, store_clear_command;
extern const struct command complete_command, manual_command;
extern const struct command evlist_command, buildid_list_command;

const struct command *const commands[] = {
	&stat_command,
	&record_command,
	&report_command,
	&script_command,
	&top_command,
	&annotate_command,
	&diff_command,
	&compare_command,
	&sched_record_command,
	&sched_timehist_command,
	&sched_latency_command,
	&sched_map_command,
	&c2c_record_command,
	&c2c_report_command,
	&pack_command,
	&calls_command,
	&syscalls_command,
	&trace_command,
	&timeline_command,
	&share_command,
	&exporter_command,
	&push_command,
	&remote_start_command,
	&remote_stop_command,
	&remote_pause_command,
	&remote_resume_command,
	&remote_mark_command,
	&remote_status_command,
	&remote_fetch_command,
	&remote_remove_command,
	&remote_session_command,
	&list_command,
	&doctor_command,
	&store_list_command,
	&store_clear_command,
	&complete_command,
	&manual_command,
	&evlist_command,
	&buildid_list_command,
	&archive_command,
	NULL,
};
