/* The flags of every command that records, and the run that they describe. */
#pragma once

#include "cli/call_flags.h"
#include "cli/perf_flags.h"
#include "cli/targets.h"
#include "collect/policy.h"
#include "record/flight.h"

/* Zeroed, these are the defaults. */
struct record_flags {
	/* The flags fill in most of it, and the policy the rest, once the machine is known. */
	struct plan plan;
	struct event_wishes wishes;
	struct target_flags devices;
	const char *output;
	struct flight_plan flight;
	struct call_flags calls;
	struct perf_options perf;
};

/* Both fill a struct record_flags, whose plan has the scope for scope_flags. */
extern const struct flag record_sampling_flags[];
extern const struct flag record_output_flags[];

/* For commands that offer only some of those flags. */
MUST_CHECK flag_parser record_parse_call_graph, record_parse_ring_size, record_parse_frequency,
	record_parse_period, record_enable_call_graph, record_parse_filter;

/* Their rows, for the offset of a struct record_flags. */
#define RECORD_FLAG(offset, letter, name, value_name, member, help, parser)                       \
	{                                                                                         \
		letter, name, value_name, FLAG_CUSTOM,                                            \
			(offset) + offsetof(struct record_flags, member), help, .parse = (parser) \
	}
#define RECORD_FREQUENCY_FLAG(offset)                                                         \
	RECORD_FLAG(offset, 'F', "freq", "HZ", wishes.sampling.frequency_hz,                  \
		    "samples per second, or max (default: 991 with stack copies, else 3989)", \
		    record_parse_frequency)
#define RECORD_PERIOD_FLAG(offset)                                     \
	RECORD_FLAG(offset, 'c', "count", "N", wishes.sampling.period, \
		    "take a sample every N events", record_parse_period)
#define RECORD_CALL_GRAPH_FLAG(offset)                                                \
	RECORD_FLAG(offset, 0, "call-graph", "METHOD", wishes.sampling.call_graph,    \
		    "auto[,BYTES] (default), fp[,DEPTH], dwarf[,BYTES], lbr or none", \
		    record_parse_call_graph)
#define RECORD_FILTER_FLAG(offset)                                                                 \
	RECORD_FLAG(offset, 0, "filter", "EXPR", wishes,                                           \
		    "have the kernel filter the tracepoints of the last -e, as in 'count > 4096'", \
		    record_parse_filter)
#define RECORD_RING_FLAG(offset)                                        \
	RECORD_FLAG(offset, 'm', "mmap-pages", "SIZE", plan.ring_bytes, \
		    "each CPU's ring buffer, in pages or with a unit", record_parse_ring_size)

/* The command line of `sonde record`. */
MUST_CHECK struct sonde_error *record_flags_parse(int argc, char **argv,
						  struct record_flags *flags);

/* That of `sonde sched record`. */
MUST_CHECK struct sonde_error *sched_record_flags_parse(int argc, char **argv,
							struct record_flags *flags);

/* Refuses flags that name no command, task or CPU. */
MUST_CHECK struct sonde_error *record_flags_check_subject(const struct record_flags *flags);

void record_flags_free(struct record_flags *flags);

/* As command_parse(), for @options that hold @flags. The operands are the plan's command. */
MUST_CHECK struct sonde_error *record_command_parse(const struct command *command, int argc,
						    char **argv, void *options,
						    struct record_flags *flags);

/* Completes the plan of @flags by one of the policies. */
typedef struct sonde_error *record_event_chooser(struct record_flags *flags,
						 const struct machine *machine,
						 struct notes *notes);
MUST_CHECK record_event_chooser record_choose_profile, record_choose_scheduler;

/* Records on each target that @flags name, and yields the command's exit status. */
MUST_CHECK struct sonde_error *record_on_targets(struct record_flags *flags,
						 record_event_chooser *choose_events, int *status);
