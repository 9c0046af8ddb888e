/* Writing annotated functions, one at a time. */
#pragma once

#include "format/json.h"
#include "views/annotate/annotate.h"
#include "views/profile/tree.h"

struct annotate_view {
	/* Zeroed for a binary with no recording. */
	const struct profile *profile;
	/* A column for each. The first orders the functions and lines. */
	u32_vec events;
	enum weight_kind weight;

	/* The rest is for text. An instruction with a smaller share of its function is cold. */
	double min_percent;
	/* Fold no cold stretches. */
	bool full;
	/* Shares are of all samples, and not of the function's. */
	bool global_shares;
	bool colour;
};

/* Appends the text of @instruction with labels and names in place of addresses. */
void annotate_append_instruction(const struct annotation *annotation,
				 const struct annotated_instruction *instruction,
				 struct buffer *text);

/* A table of functions, with the addresses that tell namesakes apart. */
MUST_CHECK struct sonde_error *annotate_write_list(FILE *stream, const struct annotate_view *view,
						   const annotate_function_vec *functions);

MUST_CHECK struct sonde_error *annotate_write_text(FILE *stream, const struct annotate_view *view,
						   const struct annotation *annotation);

/* One element of the array "functions". */
MUST_CHECK struct sonde_error *annotate_write_json(struct json *json,
						   const struct annotate_view *view,
						   const struct annotation *annotation);

struct html_code;

/*
 * The page of a report that opens on @code. The profile needs its stacks and samples. With no
 * @meta, @path is a binary and the page has the code alone.
 */
MUST_CHECK struct sonde_error *annotate_write_html(FILE *stream, const struct annotate_view *view,
						   const char *path, const struct meta *meta,
						   const char *command, struct html_code *code);
