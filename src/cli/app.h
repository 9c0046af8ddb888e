/* What --app does beyond connecting: finding the app's processes, or leaving it to simpleperf. */
#pragma once

#include "cli/targets.h"
#include "event/scope.h"

/*
 * Adds the processes of the scope's app to its own, as soon as there are any. For a scope that
 * outlasts its tasks, the waiting is left to the agent.
 */
MUST_CHECK struct sonde_error *app_await(struct scope *scope, const struct machine *machine,
					 struct notes *notes);

/* For the devices of a struct record_flags. */
MUST_CHECK profileable_task app_record_by_simpleperf;
