/* The flags of every command that records, and the run that they describe. */
#pragma once

#include "capture/sampling.h"
#include "cli/station.h"

/* Zeroed, these are the defaults. */
struct record_flags {
	struct scope scope;
	struct station_flags station;
	/* The operands, of which there may be none. Ends with null. */
	char **command;
	string_vec events;
	struct sampling_options sampling;
	bool data_addresses;
	bool weights;
	uint64_t ring_bytes;
	uint64_t duration_ns;
	bool no_runtime_support;

	const char *output;
	unsigned int compression_level;
	bool quiet;
};

/* Both fill a struct record_flags, whose scope is for scope_flags. */
extern const struct flag record_sampling_flags[];
extern const struct flag record_output_flags[];

/* For commands that offer only some of those flags. */
MUST_CHECK flag_parser record_parse_call_graph, record_parse_ring_size, record_parse_frequency,
	record_parse_period, record_enable_call_graph;

/* Their rows, for the offset of a struct record_flags. */
#define RECORD_FLAG(offset, letter, name, value_name, member, help, parser)                       \
	{                                                                                         \
		letter, name, value_name, FLAG_CUSTOM,                                            \
			(offset) + offsetof(struct record_flags, member), help, .parse = (parser) \
	}
#define RECORD_FREQUENCY_FLAG(offset)                                                         \
	RECORD_FLAG(offset, 'F', "freq", "HZ", sampling.frequency_hz,                         \
		    "samples per second, or max (default: 999 with stack copies, else 4000)", \
		    record_parse_frequency)
#define RECORD_PERIOD_FLAG(offset)                                                              \
	RECORD_FLAG(offset, 'c', "count", "N", sampling.period, "take a sample every N events", \
		    record_parse_period)
#define RECORD_CALL_GRAPH_FLAG(offset)                                                \
	RECORD_FLAG(offset, 0, "call-graph", "METHOD", sampling.call_graph,           \
		    "auto[,BYTES] (default), fp[,DEPTH], dwarf[,BYTES], lbr or none", \
		    record_parse_call_graph)
#define RECORD_RING_FLAG(offset)                                   \
	RECORD_FLAG(offset, 'm', "mmap-pages", "SIZE", ring_bytes, \
		    "each CPU's ring buffer, in pages or with a unit", record_parse_ring_size)

/* The command line of `sonde record`. */
MUST_CHECK struct sonde_error *record_flags_parse(int argc, char **argv,
						  struct record_flags *flags);

/* Refuses flags that name no command, task or CPU. */
MUST_CHECK struct sonde_error *record_flags_check_subject(const struct record_flags *flags);

void record_flags_free(struct record_flags *flags);

/*
 * Adds the events of -e, or the default one if there is none at all, and finishes the attributes of
 * all @events, which a caller may amend.
 */
MUST_CHECK struct sonde_error *record_flags_events(const struct record_flags *flags,
						   const struct machine *machine,
						   struct notes *notes, struct event_list *events);

struct record_run {
	const struct record_flags *flags;
	const struct station *station;
	struct event_list *events;
	struct notes *notes;

	/* The rest is optional. An addon works only on this machine. */
	struct capture_addon *addon;
	/* Send the command's standard output to standard error. */
	bool diverts_output;
	/* The file is only a step on the way, and gets no mention. */
	bool is_temporary;
};

/*
 * Records into the station's file, prints the closing summary, and yields the command's exit
 * status.
 */
MUST_CHECK struct sonde_error *record_run(const struct record_run *run, int *status);

/* As record_flags_events(), which is one. */
typedef struct sonde_error *record_event_chooser(const struct record_flags *flags,
						 const struct machine *machine, struct notes *notes,
						 struct event_list *events);

/* A record_run() on each station that @flags name. */
MUST_CHECK struct sonde_error *record_on_stations(const struct record_flags *flags,
						  record_event_chooser *choose_events, int *status);

/* The two halves of a record_run() that goes on by itself on a device. */
MUST_CHECK struct sonde_error *record_detach(const struct record_run *run, const char *label);
MUST_CHECK struct sonde_error *record_fetched(struct remote_run *run, const struct station *station,
					      struct notes *notes);
