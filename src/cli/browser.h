/* --open: showing a command's output in the user's browser. */
#pragma once

#include "cli/command.h"

/* A zeroed one does nothing. */
struct browser {
	bool wanted;
	const char *path;
	/* A file that was made for want of -o. It is removed unless it gets its content. */
	char *temporary_path;
};

/* For the offset of a struct browser. */
#define BROWSER_FLAG(offset)                                                                    \
	{                                                                                       \
		0, "open", NULL, FLAG_ON, (offset) + offsetof(struct browser, wanted),          \
			"show the result in a browser; without -o, as html in a temporary file" \
	}

/* Before the format is chosen: with --open and no -o, fills in @format and @path. */
MUST_CHECK struct sonde_error *browser_prepare(struct browser *browser, const char **format,
					       const char **path);

/* Once the output is complete: runs $BROWSER, or else xdg-open, and waits for it. */
MUST_CHECK struct sonde_error *browser_open(struct browser *browser);

void browser_free(struct browser *browser);
