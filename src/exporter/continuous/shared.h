/* What the exporter and its sampling processes know in common. */
#pragma once

#include <stdatomic.h>

#include "exporter/selection.h"
#include "exporter/trouble.h"
#include "history/layout.h"

/* The user's. */
struct continuous_settings {
	/* Null if no profiles are kept. */
	const char *folder;
	uint64_t retention_ns, max_size_bytes, frequency_hz;
	/* Files do not expire before they have been pushed. */
	bool awaits_pushing;
};

/* All that this points to must outlive its users. */
struct continuous_options {
	struct continuous_settings settings;
	struct layout_host host;
	const struct hierarchies *hierarchies;
	const struct selection *selection;
	const struct machine *machine;
	struct troubles *troubles;
};

/* Since the exporter started. */
struct continuous_health {
	_Atomic uint64_t written_samples, written_bytes, lost_records, unwritten_samples;
	_Atomic uint64_t removed_files, unpushed_files;
	/* What this host's files take now. */
	_Atomic uint64_t room_bytes;
	/* When all that had been sampled was last on the disk, or 0. */
	_Atomic uint64_t success_wall_ns;
};

#define TURN_ENDLESS UINT64_MAX

/* One process's turn at sampling. Times are on CLOCK_MONOTONIC. */
struct sampling_turn {
	/* It keeps no sample from this time on, and then exits. Its successor starts here. */
	_Atomic uint64_t until_ns;
	/* When it last got through its work, or 0. */
	_Atomic uint64_t beat_ns;
	_Atomic bool wants_successor;
};

enum {
	SAMPLING_TURNS = 2
};

/* In memory that the processes share, and that outlasts each of them. */
struct continuous_shared {
	struct continuous_health health;
	struct sampling_turn turns[SAMPLING_TURNS];
	/* A struct prune_window, which the exporter keeps up to date. */
	_Atomic uint64_t keep_from_s, keep_until_s;
	/* When the files were last measured, or 0. Since then, @health.room_bytes is a running sum.
	 */
	_Atomic uint64_t measured_ns;
};

/* What a sampling process writes to its pipe, which takes this much in one piece. */
struct sampling_message {
	/* TROUBLE_KINDS for a warning, which is not counted. */
	enum trouble_kind kind;
	char text[1020];
};
