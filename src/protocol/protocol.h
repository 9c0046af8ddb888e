/*
 * What sonde and its agent say to each other. The host asks and the agent answers, in order within
 * each lane, so that a request which waits holds up no other kind, and nothing comes unasked.
 *
 * Measuring is not steered from afar, where every delay of the network would enter its times.
 * The host sends a measurement, and the agent does it alone and writes down all that its source of
 * readings or records returns. The host reads that journal, at once or days later, and replays it
 * through the code of a local run.
 */
#pragma once

#include "capture/files.h"
#include "collect/plan.h"
#include "count/measure.h"
#include "protocol/steering.h"

/* Each release that changes this file, protocol.c or the frames raises it. */
#define PROTOCOL_VERSION "2"

/* A line that starts so is meant for the host. An agent's is followed by "ready VERSION". */
#define PROTOCOL_MARK "@sonde-agent@ "

enum lane {
	LANE_QUERY,
	LANE_MEASUREMENT,
	LANE_JOURNAL,
	LANE_FILE,
	LANE_OUTPUT,
	LANE_INPUT,
	LANE_COUNT
};

/* Each with its payload, and after an arrow that of its REPLY_DONE. */
enum message_type {
	/* Shows that the sender is there. It is not answered. */
	MESSAGE_HEARTBEAT,
	REPLY_DONE,
	/* error */
	REPLY_FAILED,

	/* As in struct machine. paths, limit -> the content and error of each */
	ASK_READ_PATHS,
	/* path -> names */
	ASK_LIST_PATH,
	/* attribute, CPU -> errno */
	ASK_PROBE,
	/* -> identity */
	ASK_IDENTITY,

	/* measurement. It is answered when the measurement is over. */
	ASK_RUN,
	/* signal, for the measurement and its command */
	ASK_SIGNAL,
	/* whether stdout and stderr still have a reader -> the bytes of each, whether the last */
	ASK_OUTPUT,
	/* bytes, or none for the end */
	ASK_INPUT,
	/* The measurement was seen to its end, so what its command left running may stay. Not
	 * answered. */
	ASK_GOODBYE,

	/* file request. Chooses what ASK_READ reads in this lane. */
	ASK_OPEN_FILE,
	/* -> the next bytes of the lane's file or journal as they are, or none at the end */
	ASK_READ,

	/* label, whether it starts paused, measurement */
	ASK_START_DETACHED,
	/* label */
	ASK_STOP_DETACHED,
	ASK_REMOVE_DETACHED,
	/* label -> why it failed, or "". Its journal and files become the connection's. */
	ASK_OPEN_DETACHED,
	/* 1 or 2. Like ASK_OPEN_FILE, for what that run's command wrote there. */
	ASK_OPEN_DETACHED_OUTPUT,
	/* -> a count, and the label and state of each */
	ASK_LIST_DETACHED,

	/* a command's name or a path -> its device and inode. Otherwise like ASK_OPEN_FILE. */
	ASK_OPEN_PROGRAM,
	/* steering, of any action but STEER_STOP */
	ASK_STEER_DETACHED,
	MESSAGE_TYPE_COUNT
};

enum entry_type {
	/* measurement. A detached run's journal starts with it. */
	ENTRY_MEASUREMENT,
	/* text */
	ENTRY_WARNING,
	ENTRY_NOTICE,
	/* One for each call of struct count_source. layout */
	ENTRY_COUNT_STARTED,
	/* whether the run is over */
	ENTRY_COUNT_WAITED,
	/* elapsed time, and as many readings as the layout has */
	ENTRY_COUNT_READ,
	/* whether the events fit */
	ENTRY_COUNT_FITS,
	/* meta */
	ENTRY_RECORD_STARTED,
	/* Whole records as they are, in little-endian order like every agent. */
	ENTRY_RECORDS,
	/* kind, PID, and the next bytes of a struct jit_file, or none at its end */
	ENTRY_JIT_FILE,
	/* outcome, of either kind of measurement */
	ENTRY_FINISHED,
	/* error, which is null if the measurement succeeded */
	ENTRY_END,
	/*
	 * The window's new state and phase, and then as ENTRY_COUNT_READ. It comes anywhere between
	 * the start and the last reading.
	 */
	ENTRY_COUNT_EDGE,
};

enum measurement_kind {
	MEASUREMENT_STAT,
	MEASUREMENT_RECORD,
};

/* The commands' names. Ends with null. */
extern const char *const measurement_kind_names[];

/* One that is to be sent borrows all that it holds. One that was read is freed with
 * measurement_free(). */
struct measurement {
	enum measurement_kind kind;
	/* To count, only its events, scope and command matter. */
	struct plan plan;
	/* For MEASUREMENT_STAT. Reading points its request at the plan. */
	struct measure_options measure;
	/* Null, or a kind of struct cpu_groups. The device only keeps it, for whoever fetches. */
	const char *cpu_grouping;
};

struct measurement measurement_of_counts(const struct measure_options *options);
void wire_measurement(struct wire *wire, struct measurement *measurement);
void measurement_free(struct measurement *measurement);

/* What a struct count_layout that was read points to. A zeroed one is empty. */
struct layout_copy {
	struct count_layout layout;
	struct event_list events;
	VEC(struct place) places;
	string_vec thread_names;
};

void wire_put_layout(struct wire *wire, const struct count_layout *layout);
void wire_get_layout(struct wire *wire, struct layout_copy *copy);
void layout_copy_free(struct layout_copy *copy);

void wire_readings(struct wire *wire, struct sonde_reading *readings, size_t count);
void wire_outcome(struct wire *wire, struct count_outcome *outcome);
void wire_meta(struct wire *wire, struct meta *meta);
void wire_identity(struct wire *wire, struct machine_identity *identity);
void wire_file_request(struct wire *wire, struct file_request *request);

enum detached_phase {
	DETACHED_RUNNING,
	DETACHED_FINISHED,
	DETACHED_FAILED,
};

struct detached_state {
	const char *label;
	enum measurement_kind kind;
	enum detached_phase phase;
	bool is_paused;
	uint64_t elapsed_ns;
	/* Of a finished run's command. */
	int exit_status;
	/* Why it failed, or "". */
	const char *failure;
};
typedef VEC(struct detached_state) detached_state_vec;

void wire_detached_states(struct wire *wire, detached_state_vec *states);

/* A label names a folder on the device, so both ends check it. */
MUST_CHECK struct sonde_error *detached_check_label(const char *label);
