/* The profile of a past time, from the folder of continuous profiles, as pprof or as the page. */
#pragma once

#include "exporter/http.h"
#include "replay/filter.h"

/* A zeroed one can be freed. */
struct past_request {
	struct sample_filter filter;
	bool wants_page;
	struct arena arena;
};

/* Whether the query asks for the past, and not for a profile to be taken now. */
bool past_request_is_meant(const struct http_request *request);

/* It chooses only the files of @host. @past starts zeroed, and borrows from the other two. */
MUST_CHECK struct sonde_error *
past_request_parse(struct past_request *past, const struct http_request *request, const char *host);
void past_request_free(struct past_request *past);

MUST_CHECK struct sonde_error *past_profile_write(const char *folder,
						  const struct past_request *past, FILE *stream);
