/* The list of commands. Each is defined in the file of its name. */
#include "cli/command.h"

extern const struct command stat_command;
extern const struct command record_command;
extern const struct command report_command, script_command;
extern const struct command top_command;
extern const struct command diff_command;
extern const struct command pack_command;
extern const struct command sched_record_command, sched_timehist_command, sched_latency_command;
extern const struct command c2c_record_command, c2c_report_command;
extern const struct command trace_command, timeline_command;
extern const struct command annotate_command;
extern const struct command share_command;
extern const struct command exporter_command;
extern const struct command remote_start_command, remote_stop_command, remote_status_command,
	remote_fetch_command, remote_remove_command;
extern const struct command list_command, doctor_command;
extern const struct command store_list_command, store_clear_command;
extern const struct command complete_command, manual_command;

const struct command *const commands[] = {
	&stat_command,
	&record_command,
	&report_command,
	&script_command,
	&top_command,
	&annotate_command,
	&diff_command,
	&sched_record_command,
	&sched_timehist_command,
	&sched_latency_command,
	&c2c_record_command,
	&c2c_report_command,
	&pack_command,
	&trace_command,
	&timeline_command,
	&share_command,
	&exporter_command,
	&remote_start_command,
	&remote_stop_command,
	&remote_status_command,
	&remote_fetch_command,
	&remote_remove_command,
	&list_command,
	&doctor_command,
	&store_list_command,
	&store_clear_command,
	&complete_command,
	&manual_command,
	NULL,
};
