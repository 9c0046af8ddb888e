/* The report for people: a table for each event, with a call graph under each row if asked. */
#include "format/amount.h"
#include "views/report/output/text_graph.h"
#include "views/report/output/text_rows.h"
#include "views/report/output/waits.h"

static struct sonde_error *write_title(struct report_text *text, const struct profile_event *event)
{
	const struct row_options *options = &text->rows.options;
	const char *period = event->is_latency ? "latency" : event->weight_field ?: "period";
	struct buffer *title = &text->scratch;

	buffer_printf(title, "%s: %s samples, total %s %s", event->name,
		      amount_count(event->total.samples).text, period,
		      amount_period(event->total.period, event->is_clock).text);
	if (options->branches)
		buffer_printf(title, ", %s taken branches",
			      amount_count(text->rows.total.samples).text);
	else if (text->rows.total.samples > event->total.samples)
		buffer_printf(
			title, "; shares are of the %s before the filters, %s",
			options->weight == WEIGHT_SAMPLES ? "samples" : period,
			options->weight == WEIGHT_SAMPLES
				? amount_count(text->rows.total.samples).text
				: amount_period(text->rows.total.period, event->is_clock).text);
	else if (event->total.samples)
		buffer_printf(title, "; shares are of the %s",
			      options->weight == WEIGHT_SAMPLES ? "samples" : period);
	return report_text_write_paragraph(text->stream, text->report, STYLE_BOLD, title);
}

static struct sonde_error *write_event(FILE *stream, const struct report *report, uint32_t index)
{
	CLEANUP(report_text_free) struct report_text text = { stream, report };
	const struct profile_event *event = &report->profile->events.items[index];

	TRY(rows_build(report->profile, index, &report->rows, &text.rows));
	TRY(write_title(&text, event));
	if (!report->is_tree)
		return report_text_write_rows(&text);
	return event->total.samples ? graph_text_write_tree(&text) : NULL;
}

static struct sonde_error *write_quality(FILE *stream, const struct report *report)
{
	const struct quality *quality = &report->profile->quality;
	bool stop_short = quality_lacks_frame_pointers(quality);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (report->is_bare)
		return NULL;
	if (quality->cpu_time_ns) {
		buffer_printf(
			&text,
			"CPU time: %s counted by the kernel, of which the samples explain %.1f%%",
			amount_duration(quality->cpu_time_ns).text, quality->explained_percent);
		TRY(report_text_write_paragraph(stream, report, "", &text));
	}
	buffer_printf(&text,
		      "Samples: %s read, %s lost, %s unresolved, %s%s with a stack cut short",
		      amount_count(quality->samples).text, amount_count(quality->lost_samples).text,
		      amount_count(quality->unresolved_samples).text, stop_short ? "at least " : "",
		      amount_count(quality->truncated_stacks +
				   (stop_short ? quality->callerless_stacks : 0))
			      .text);
	TRY(report_text_write_paragraph(stream, report, "", &text));
	if (quality->throttled_cgroup && !quality->throttled_ns) {
		buffer_append_string(&text, "No CPU quota throttled the workload.");
		TRY(report_text_write_paragraph(stream, report, "", &text));
	}
	vec_for_each (warning, &quality->warnings) {
		buffer_printf(&text, "Warning: %s",
			      report->is_verbose ? *warning : notes_brief(*warning).text);
		TRY(report_text_write_paragraph(stream, report, STYLE_YELLOW, &text));
	}
	return NULL;
}

struct sonde_error *report_write_text(FILE *stream, const struct report *report)
{
	if (!report->warnings_last)
		TRY(write_quality(stream, report));
	vec_for_each (event, &report->events) {
		if (!report->warnings_last)
			putc('\n', stream);
		TRY(report->waits ? report_write_waits_text(stream, report)
				  : write_event(stream, report, *event));
		if (report->warnings_last)
			putc('\n', stream);
		/* Those are of all events together. */
		if (report->waits)
			break;
	}
	return report->warnings_last ? write_quality(stream, report) : NULL;
}
