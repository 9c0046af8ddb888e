#include "remote/count_session.h"

#include "count/kernel_counts.h"
#include "remote/count_playback.h"
#include "share/source.h"

static struct sonde_error *open_on_device(struct count_session *session,
					  const struct target *target,
					  const struct measure_options *options)
{
	struct command_proxy_options proxy = target_proxy_options(target, options->request.notes);

	session->measurement = measurement_of_counts(options);
	TRY(remote_run_prepare(&session->run, target->connection, &session->measurement, &proxy));
	return count_playback_new(&session->run.journal, options->split, &session->source);
}

struct sonde_error *count_session_open(struct count_session *session, const struct target *target,
				       const struct measure_options *options,
				       const struct count_sharing *sharing)
{
	if (target->connection)
		return open_on_device(session, target, options);
	if (sharing) {
		struct sonde_error *error =
			shared_source_new(&sharing->tracker, &options->request,
					  sharing->takes_all_events, &session->source);

		if (!error || sonde_error_code(error) == SONDE_ERROR_USAGE)
			return error;
		notes_demote(options->request.notes, error);
	}
	return kernel_counts_new(&target->machine, &session->source);
}

void count_session_close(struct count_session *session)
{
	count_source_freep(&session->source);
	remote_run_close(&session->run);
}
