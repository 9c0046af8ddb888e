/* A profile's part of a page. It holds every sample, so that it can filter by time and thread. */
#pragma once

#include "format/html.h"
#include "views/profile/tree.h"

struct profile_page {
	const struct profile *profile;
	/* As in struct report. */
	const char *path;
	const struct meta *meta;
	const char *command;
	u32_vec events;
	enum weight_kind weight;
};

/* As html_page_begin(), and adds @content. */
MUST_CHECK struct sonde_error *html_page_begin_profile(struct html_page *page, FILE *stream,
						       const char *kind,
						       const struct profile_page *content);
