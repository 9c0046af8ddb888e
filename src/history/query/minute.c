#include "history/query/minute.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "history/layout.h"

/* Why its samples cannot stand among those of other files, or null. */
static const char *find_objection(const struct meta *meta)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	const uint64_t refused = PERF_SAMPLE_READ | PERF_SAMPLE_STACK_USER;
	bool has_samples = false;

	vec_for_each (event, &meta->events) {
		if (meta_event_is_dummy(event))
			continue;
		if ((event->attr.sample_type & (needed | refused)) != needed)
			return "its samples are not like those that the exporter takes";
		has_samples = true;
	}
	if (!has_samples)
		return "it describes no event";
	return meta->clock.wall_ns ? NULL : "it does not say what time of day it was made at";
}

struct sonde_error *minute_open(struct minute *minute, const char *path)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	*minute = (struct minute){ .notes = NOTES_INIT };
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_os(errno, "cannot open %s", path);
	minute->owner = status.st_uid;
	minute->is_growing = layout_file_is_growing(fd);
	minute->is_finished = layout_file_is_finished(fd);
	TRY(reader_open_fd(take_fd(&fd), path, &minute->notes, &minute->reader));
	minute->meta = reader_meta(minute->reader);

	const char *objection = find_objection(minute->meta);

	if (objection)
		return error_new(SONDE_ERROR_FORMAT, "%s: %s", path, objection);
	minute->clock_offset_ns = minute->meta->clock.wall_ns - minute->meta->clock.clock_ns;
	TRY(reader_join_siblings(minute->reader));
	TRY(reader_peek_facts(minute->reader, &minute->outline));
	return job_facts_read(&minute->jobs, &minute->outline);
}

void minute_close(struct minute *minute)
{
	reader_close(TAKE(minute->reader));
	meta_free(&minute->outline);
	job_facts_free(&minute->jobs);
	notes_free(&minute->notes);
}

const char *minute_damage(const struct minute *minute)
{
	const string_vec *warnings = &minute->notes.warnings.strings;

	return minute->is_finished && reader_is_partial(minute->reader) && warnings->count
		       ? *vec_last(warnings)
		       : NULL;
}
