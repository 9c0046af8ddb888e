/*
 * The flags of perf that sonde's commands lack as their own, in one table. Each is honoured, stands
 * for one of sonde's, has nothing to do, or is refused with sonde's way. Those that are refused are
 * listed too, so that none is ever read as short for another flag.
 */
#pragma once

#include "cli/command.h"

enum perf_treatment {
	/* It fills its field of a struct perf_options. */
	PERF_FLAG_HONOURED,
	PERF_FLAG_ALIAS,
	/* It asks for what sonde does anyway, or tunes a mechanism that sonde lacks. */
	PERF_FLAG_NEEDLESS,
	PERF_FLAG_REFUSED,
};

struct perf_flag {
	/* The names of the commands, with commas between. */
	const char *commands;
	enum perf_treatment treatment;
	/*
	 * A value name in brackets means that a value is optional, and follows an equals sign. The
	 * help of an alias is the name of sonde's flag, and that of a refusal is sonde's way.
	 */
	struct flag flag;
	/* In place of the user's value. */
	const char *value;
	/*
	 * Null, or wildcard patterns with spaces between. The row then applies only if the next
	 * word matches one, and it outranks sonde's own flag. The end of the line counts as "-".
	 */
	const char *only_before;
};

/* Ends with a zeroed row. Of several rows for one flag, the first that applies counts. */
extern const struct perf_flag perf_flags[];

bool perf_flag_is_for(const struct perf_flag *row, const struct command *command);

/* What the honoured flags ask for. A command reads only its own. Zeroed, they ask for nothing. */
struct perf_options {
	/* Measuring. */
	uint64_t delay_ns;
	bool user_only, kernel_only;

	/* stat */
	bool counts_nothing;
	const char *before_run, *after_run;
	bool syncs;
	/* "core", "socket" and so on. */
	const char *cpu_grouping;
	bool appends;
	unsigned int log_fd;
	bool lists_runs, plain_numbers, metrics_only, sums_up, clears_screen, keeps_raw;

	/* record */
	/* PERF_SAMPLE_* bits. */
	uint64_t sample_fields;
	bool data_mappings, spares_store, stamps_name, strict_frequency, is_dry_run;
	bool user_chains_only;
	uint64_t max_size_bytes;

	/* Reading a recording. */
	bool shows_header, header_only, counts_records, dumps_records;
	unsigned int max_stack;
	bool intel_syntax, keeps_mangled;
	/* "always", "never" or "auto". */
	const char *colour;

	/* report and top */
	const char *parent, *symbol_filter, *fields, *separator;
	bool only_with_parent, hides_unresolved, shows_samples, shows_period, is_hierarchy,
		is_grouped;
	bool is_inverted, zeroes, absolute_shares, shows_utilization;
	unsigned int max_rows;
	uint64_t time_quantum_ns;

	/* script */
	bool shows_mappings, shows_tasks, shows_switches, shows_losses;
	bool times_from_start, times_from_previous;

	/* annotate */
	bool shows_encodings;
	/* "global-period" or "global-hits". */
	const char *global_shares;

	/* diff */
	bool baseline_only;
	const char *diff_key, *computation;
};

/* Whether to write in colour, given whether it @suits the stream. */
bool perf_options_colour(const struct perf_options *options, bool suits);
