#include "trace/call_timing.h"

#include <inttypes.h>

#include "collect/calls.h"
#include "trace/kernel_functions.h"

enum {
	/* Each takes at least two of the few breakpoints. */
	MAX_FUNCTIONS = 64
};

static struct sonde_error *plan_functions(struct function_finder *finder,
					  const string_vec *binaries, const struct target *target,
					  struct plan *plan)
{
	TRY(kernel_functions_plan_named(finder, plan));
	if (!target->connection && !kernel_functions_are_possible(finder, &target->machine))
		return NULL;

	CLEANUP(sonde_error_freep)
	struct sonde_error *missing = function_finder_plan(finder, target, binaries, plan);

	if (missing &&
	    (sonde_error_code(missing) != SONDE_ERROR_NOT_FOUND || !finder->searched.count))
		return TAKE(missing);
	TRY(kernel_functions_plan_missing(finder, &target->machine, plan));
	if (!missing)
		return NULL;

	struct sonde_error *error = function_finder_explain(finder);

	return error ? error_advise(error, "--binary PATH names another file on the device") : NULL;
}

struct sonde_error *call_timing_prepare(struct function_finder *finder,
					const struct call_timing_options *options,
					struct session_options *session)
{
	const struct target *target = session->target;
	struct machine_identity identity;

	if (options->names.count > MAX_FUNCTIONS)
		return error_new(SONDE_ERROR_USAGE, "at most %d functions can be timed",
				 MAX_FUNCTIONS);
	vec_for_each (name, &options->names)
		for (const char **earlier = options->names.items; earlier <= name; earlier++)
			if (!**name || (earlier < name && equal_string(*earlier, *name)))
				return error_new(SONDE_ERROR_USAGE,
						 "each -f takes the name of another function");
	if (scope_is_system_wide(&session->plan->scope) || session->plan->scope.tids.count)
		return error_new(SONDE_ERROR_USAGE,
				 "calls are timed in a command, or in the processes of -p");
	if (options->binaries.count && !target->connection)
		return error_new(
			SONDE_ERROR_USAGE,
			"--binary goes only with --target: here, every library is looked in");
	TRY(target->machine.identify(&target->machine, &identity));
	TRY(function_finder_init(finder, &options->names, arch_from_name(identity.architecture),
				 session->notes));
	TRY(vec_push(&session->plan->collectors, calls_collector_names[options->method]));
	if (!target->connection)
		session->site_finder = &finder->finder;
	return plan_functions(finder, &options->binaries, target, session->plan);
}

struct sonde_error *call_timing_assess(const struct function_finder *finder,
				       const struct call_summary *summary)
{
	if (summary->watched_ns < summary->whole_ns)
		notes_warn(
			finder->notes,
			"to time every call would slow the program by more than 10%%, so they were timed "
			"in bursts");
	if (summary->lost_hits)
		notes_warn(finder->notes,
			   "%" PRIu64
			   " starts and ends of calls were lost, as the machine was too busy",
			   summary->lost_hits);
	if (summary->late_ns)
		notes_inform(
			finder->notes,
			"some code was watched only from %.1f ms after it was loaded, so its first calls may be missing",
			(double)summary->late_ns / NS_PER_MS);
	return function_finder_explain(finder);
}
