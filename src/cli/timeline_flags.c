#include "cli/timeline_flags.h"

#include "cli/console.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "views/timeline/output/writers.h"

static const char *const format_names[] = { "text", "perfetto", "chrome", "json", "html", NULL };
static timeline_writer *const writers[] = {
	timeline_write_text, timeline_write_perfetto, timeline_write_chrome,
	timeline_write_json, timeline_write_html,
};

#define FIELD(name) offsetof(struct timeline_options, name)

const struct flag timeline_output_flags[] = {
	FORMAT_FLAG(FIELD(format_name), format_names),
	OUTPUT_FLAG(FIELD(path)),
	BROWSER_FLAG(FIELD(browser)),
	COMMAND_LINE_FLAG(FIELD(shows_arguments)),
	{ 0 },
};

const struct flag timeline_filter_flags[] = {
	FILTER_PIDS_FLAG(0),
	FILTER_TIME_FLAG,
	FILTER_TIDS_FLAG(0),
	FILTER_COMMS_FLAG('c'),
	{ 'S', "symbols", "NAMES", FLAG_CUSTOM, 0,
	  "only the calls of these functions, with all that they call",
	  .parse = filter_parse_symbols },
	{ 0 },
};

struct sonde_error *timeline_output_open(struct timeline_options *options)
{
	TRY(browser_prepare(&options->browser, &options->format_name, &options->path));
	TRY(format_choose(format_names, options->format_name, options->path, &options->format));
	TRY(outfile_open(&options->file, options->path));
	if (writers[options->format] == timeline_write_perfetto &&
	    isatty(fileno(options->file.stream)))
		return error_new(SONDE_ERROR_USAGE, "a Perfetto trace is not text for a terminal\n"
						    "name a file, as in -o trace.pftrace");
	return NULL;
}

static bool shows_a_span(const struct timeline *timeline)
{
	vec_for_each (track, &timeline->tracks) {
		CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, *track };
		struct timeline_span span;

		if (track_next_span(&cursor, &span))
			return true;
	}
	return false;
}

struct sonde_error *timeline_output_write(struct timeline_options *options,
					  struct timeline *timeline, struct notes *notes)
{
	TRY(filter_place_time(&options->filter.filter, &options->clock, timeline->start,
			      timeline->end));
	TRY(timeline_finish(timeline, &options->filter.filter));
	notes_progress(notes, NULL, 0, 0);
	if (!shows_a_span(timeline))
		notes_warn(notes, options->filter.active ? "no span passes the filters"
							 : "the timeline has no spans");
	TRY(notes_list(notes, &timeline->warnings));
	TRY(writers[options->format](timeline, options->file.stream));
	TRY(outfile_commit(&options->file));
	if (!notes->on_warning)
		console_print_warnings(notes);
	return browser_open(&options->browser);
}

void timeline_options_free(struct timeline_options *options)
{
	filter_options_free(&options->filter);
	outfile_close(&options->file);
	browser_free(&options->browser);
}
