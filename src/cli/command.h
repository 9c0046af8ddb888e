/*
 * A command and its flags, as data. Parsing, help, the manual pages and completion all come from
 * this one definition, so they cannot disagree.
 */
#pragma once

#include "base/vec.h"

enum exit_status {
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3
};

/* What a flag's value is, and so the type of the field that receives it. */
enum flag_kind {
	FLAG_ON,       /* bool; takes no value */
	FLAG_OFF,      /* bool, set to false; takes no value */
	FLAG_STRING,   /* const char * */
	FLAG_PATH,     /* const char *, or whatever any @parse makes of it */
	FLAG_STRINGS,  /* string_vec, an item each time the flag is given; the command frees it */
	FLAG_UINT,     /* unsigned int */
	FLAG_U64,      /* uint64_t */
	FLAG_DOUBLE,   /* double */
	FLAG_SIZE,     /* uint64_t, in bytes */
	FLAG_DURATION, /* uint64_t, in nanoseconds; a bare number is seconds */
	FLAG_CHOICE,   /* an int or enum: the index in @choices */
	FLAG_CUSTOM,   /* whatever @parse makes of it */
};

typedef struct sonde_error *flag_parser(const char *value, void *field);

struct flag {
	/* Either may be absent. */
	char letter;
	const char *name;
	/* The value's name in help. Null for a flag that takes none. */
	const char *value_name;
	enum flag_kind kind;
	/* Of the field, within the group's options. */
	size_t offset;
	const char *help;
	/* Shown in help and completion. Ends with null. An empty string is a gap in the indexes. */
	const char *const *choices;
	flag_parser *parse;
};

/* Flags under one heading. Commands share a group by embedding the struct that it fills. */
struct flag_group {
	const char *title;
	/* Ends with a zeroed flag. */
	const struct flag *flags;
	/* Of that struct, within the command's options. */
	size_t offset;
};

struct command {
	/* One word, or two for a subcommand: "sched record". */
	const char *name;
	const char *summary;
	/* What follows the flags in the usage line. Null if the command takes no operands. */
	const char *operands;
	/* The operands are another command line, so flags end at the first of them. */
	bool runs_workload;
	/* For the build, the shells and perf's habits: left out of the overview, the manual and
	 * completion. */
	bool unlisted;
	/* Paragraphs and examples for help, already wrapped at 80 columns. */
	const char *description;
	/* Ends with a zeroed group. May be null. */
	const struct flag_group *groups;
	/* Of the struct perf_options among its options, if it honours flags of cli/perf_flags.h. */
	size_t perf_offset;
	/* argv[0] is the command's last word. @status starts as 0, and an error overrides it. */
	struct sonde_error *(*run)(int argc, char **argv, int *status);
};

/* -q and -v, which every command takes. */
extern const struct flag verbosity_flags[];

/* Every command, in the order of the overview. Ends with null. */
extern const struct command *const commands[];

/* How many of @words, which end with null, spell @name: 1 or 2, or else 0. */
int command_words_matching(const char *name, char **words);

/* The command that the first one or two of @words, which end with null, name; or null. */
const struct command *command_find(char **words, int *word_count);

/* Parses @value, which is null if the flag takes none, into the flag's @field. */
MUST_CHECK struct sonde_error *flag_store(const struct flag *flag, void *field, const char *value);

/*
 * Fills @options, which already holds the defaults, and yields the null-terminated operands unless
 * @operands is null. For -h and --help it prints the help and exits.
 */
MUST_CHECK struct sonde_error *command_parse(const struct command *command, int argc, char **argv,
					     void *options, char ***operands);

/* Finds @value in @choices, ignoring case. The error lists them. */
MUST_CHECK struct sonde_error *choice_parse(const char *value, const char *const *choices,
					    int *index);

/* A default that percent_parse() never yields. */
#define NO_LIMIT_GIVEN (-1.0)

/* For FLAG_CUSTOM: "2.5" or "2.5%", from 0 to 100, into a double. */
MUST_CHECK struct sonde_error *percent_parse(const char *value, void *field);
