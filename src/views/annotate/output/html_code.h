/*
 * The annotated code of a page, which web/code/listings.js reads. It has no weights: the page adds
 * up the samples itself, so instructions are numbered, from 1, for the samples to refer to.
 */
#pragma once

#include "base/index.h"
#include "format/html.h"
#include "views/annotate/annotate.h"

/* It starts zeroed, and must not move. */
struct html_code {
	struct html_document document;
	const struct source_paths *paths;

	/* Of every instruction so far, and for each listing the stretch that is its own. */
	u64_vec addresses;
	VEC(struct code_stretch) stretches;
	struct index_map stretch_by_symbol;

	/* The names of functions and files, and the lines that instructions come from. */
	struct intern_table strings;
	VEC(struct code_place) places;
	struct quad_map place_index;
	struct buffer scratch;
};

/* @paths must outlive @code. */
MUST_CHECK struct sonde_error *html_code_begin(struct html_code *code,
					       const struct source_paths *paths);

MUST_CHECK struct sonde_error *html_code_add(struct html_code *code,
					     const struct annotation *annotation);

/* For a function whose code cannot be had. */
void html_code_add_failure(struct html_code *code, const struct annotate_function *function,
			   const struct sonde_error *cause);

void html_code_free(struct html_code *code);

/* Adds @code, and the instruction that each of @profile's entries fell on, and ends @page. */
MUST_CHECK struct sonde_error *html_page_end_with_code(struct html_page *page,
						       const struct profile *profile,
						       struct html_code *code, struct notes *notes);
