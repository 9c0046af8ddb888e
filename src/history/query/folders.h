/* The folders of continuous profiles that are read as one. */
#pragma once

#include "base/notes.h"
#include "history/query/wall_range.h"

/* A zeroed one is empty and ready. */
struct folders {
	/* Each has a marker. */
	string_vec paths;
	/* Some other could not be opened. */
	bool is_incomplete;
	struct arena arena;
};

/* Whether @path is such a folder, or has one at most two levels below it. */
bool folders_recognise(const char *path);

/* An error if @path is a day or an hour of such a folder. */
MUST_CHECK struct sonde_error *folders_refuse_part(const char *path);

/* Adds those. One that cannot be opened costs a warning, unless there is no other at @path. */
MUST_CHECK struct sonde_error *folders_add(struct folders *folders, const char *path,
					   struct notes *notes);

/* From the start of the first file to the end of the last one's minute. Empty if there is none. */
MUST_CHECK struct sonde_error *folders_find_extent(const struct folders *folders,
						   struct wall_range *extent);

void folders_free(struct folders *folders);
