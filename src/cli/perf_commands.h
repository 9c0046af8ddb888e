/* The commands of perf that sonde has under another name, or not at all. */
#pragma once

struct perf_command {
	/* One word, or two for a subcommand. */
	const char *name;
	/* What to do with sonde. */
	const char *way;
};

/* Ends with a zeroed one.  */
extern const struct perf_command perf_commands[];
