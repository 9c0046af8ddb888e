/*
 * A recording on this machine, as a stream of records in rounds. The first round describes what was
 * already running, and the last one what was lost and what the workload cost.
 *
 *	capture_open()		any refusal comes here, before the workload runs
 *	capture_start()
 *	capture_next()		until it has ended
 */
#pragma once

#include "base/notes.h"
#include "capture/collector.h"
#include "capture/files.h"
#include "event/event.h"
#include "workload/workload.h"

/* What these point to must outlive the capture. */
struct capture_options {
	/* From sampling_configure(). */
	struct event_list *events;
	const struct scope *scope;
	const struct machine *machine;
	/* Attached, and with its command held. The capture releases and finishes it. */
	struct workload *workload;
	/* A power of two, or 0 to have it chosen. */
	uint64_t ring_bytes;
	/* 0 for no limit. */
	uint64_t duration_ns;
	/* Samples from before this much time has passed are dropped. */
	uint64_t delay_ns;
	/* Drop the part of each stack copy that the kernel did not fill. */
	bool trim_stacks;
	/* The collectors can do with processes that the scope's app gains later. */
	bool admits_latecomers;
	/*
	 * It runs for long at a low rate, so it holds little and wakes seldom. Its rings are small,
	 * so sampling starts only in the first round.
	 */
	bool is_background;
	/*
	 * Optional. Hears of each mapping of user code at once, on the thread that reads the rings.
	 */
	struct sonde_error *(*on_mapping)(void *context, const struct mmap_record *mapping);
	/* Likewise, of each new process. */
	struct sonde_error *(*on_fork)(void *context, uint32_t parent_pid, uint32_t child_pid);
	void *context;
	/* They stay the caller's, who closes them before the capture. */
	collector_vec collectors;
	struct notes *notes;
};

/* Whether no collector refuses the samples of this cgroup. Any thread may ask. */
bool capture_wants_cgroup(const struct capture_options *options, uint64_t cgroup_id);

struct capture;

MUST_CHECK struct sonde_error *capture_open(const struct capture_options *options,
					    struct capture **capture);
void capture_close(struct capture *capture);
DEFINE_CLEANUP(struct capture, capture_close)

/* The events as they were opened, and this machine. It does not change. */
const struct meta *capture_meta(const struct capture *capture);

/* Returns when sampling has begun and the command runs. */
MUST_CHECK struct sonde_error *capture_start(struct capture *capture);

/*
 * Appends one round with its RECORD_FINISHED_ROUND, or nothing if all stays quiet. While sampling
 * goes on, it waits for some milliseconds at most.
 */
MUST_CHECK struct sonde_error *capture_next(struct capture *capture, struct buffer *records,
					    bool *ended);

enum stop_extent {
	/* As if the time were over. */
	STOP_ALL,
	/* A command runs on, and the stream ends with it. */
	STOP_SAMPLING,
};

/* Any thread may call this. */
void capture_stop(struct capture *capture, enum stop_extent extent);

/* See files_fetch(). Any thread may call this. */
MUST_CHECK struct sonde_error *capture_fetch(struct capture *capture,
					     const struct file_request *request, int *fd);

/* See files_are_a_burden(). Any thread may call this. */
bool capture_is_burdened(struct capture *capture);

/* How the command ended, once the stream has. */
const struct child_result *capture_result(const struct capture *capture);
