/* What `script` says of each site, which is rendered once however many threads write it. */
#pragma once

#include "base/stages.h"
#include "views/script/output/script.h"

enum site_form {
	/* The lines of its frames. */
	SITE_IN_STACK,
	/* For a sample that is shown on one line: a part of that, and the line that may follow. */
	SITE_IN_LINE,
	SITE_SOURCE_LINE,
	SITE_FORM_COUNT
};

/* By the index of the site. */
typedef VEC(struct slice) site_text_vec;

struct site_text_tables {
	site_text_vec of[LAYOUT_COUNT][SITE_FORM_COUNT];
};

/* Set the first two and leave the rest zeroed. */
struct site_texts {
	const struct script_options *options;
	pthread_mutex_t lock;

	struct site_text_tables rendered;
	struct arena arena;
	struct buffer scratch;
	/* What each worker has fetched from @rendered, and so can use without the lock. */
	struct site_text_tables fetched[STAGES_MAX_JOBS];
};

struct site_request {
	unsigned int worker;
	enum script_layout layout;
	enum site_form form;
	/* One that has the site. */
	const struct task *task;
};

/* What site_texts_find() does the first time. */
MUST_CHECK struct sonde_error *site_texts_fetch(struct site_texts *texts,
						const struct site_request *request,
						const struct named_site *site, struct slice *text);

MUST_CHECK static inline struct sonde_error *site_texts_find(struct site_texts *texts,
							     const struct site_request *request,
							     const struct named_site *site,
							     struct slice *text)
{
	const site_text_vec *known =
		&texts->fetched[request->worker].of[request->layout][request->form];

	if (unlikely(site->index >= known->count || !known->items[site->index].bytes))
		return site_texts_fetch(texts, request, site, text);
	*text = known->items[site->index];
	return NULL;
}

void site_texts_free(struct site_texts *texts);
