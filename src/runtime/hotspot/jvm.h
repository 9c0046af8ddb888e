/*
 * A JVM whose stacks are read: what is fixed once it has started, and a view of its memory.
 *
 * Samples come in rounds, some time after they were taken. What is remembered of a method or a
 * piece of code is checked against a snapshot that is newer than the sample, at most once a round.
 * What is found anew names a sample only if nothing can have been unloaded since that was taken.
 */
#pragma once

#include "os/snapshot.h"
#include "runtime/hotspot/unloading.h"
#include "runtime/runtime.h"

/* A bytecode index that is not known. */
#define NO_BCI UINT32_MAX

struct jvm {
	struct hotspot_layout layout;
	bool has_layout;
	/* 0 until the JVM can run Java code. */
	unsigned int version;
	const struct arch *arch;
	struct address_range code_cache, interpreter, library;
	/* Where Java code that was called from native code returns to. */
	uint64_t call_stub_return;
	/* With -XX:+DebugNonSafepoints, the compilers say where every instruction came from. */
	bool describes_all_code;

	struct frame_table *frames;
	/* The number of a marker. */
	uint32_t unknown;

	struct unloading_watch unloading;
	struct snapshot snapshot;
	/* When the snapshot was begun, which also tells one round from another. */
	uint64_t round_ns;
	uint64_t sample_ns;
	/* The first while a sample is read. What it spoils is treated as unreadable. */
	struct sonde_error *error;
};

/* The times of a method or a piece of code that is remembered by its address. */
struct tenancy {
	/* Before this, its address may have been another's. */
	uint64_t since_ns;
	/* The first and the last round in which it was seen. */
	uint64_t loaded_ns, checked_ns;
};

/* For what has just been read from the process. False if it is not known since when it is there. */
bool tenancy_begin(struct tenancy *tenancy, struct jvm *jvm, bool replaces_another);

/* Whether it has to be looked at again. What has been there for long is looked at less often. */
bool tenancy_is_due(const struct tenancy *tenancy, const struct jvm *jvm);

/* It has been seen in this round. */
void tenancy_renew(struct tenancy *tenancy, const struct jvm *jvm);

/* Whether it was there already when the sample was taken. */
bool tenancy_covers_sample(const struct tenancy *tenancy, const struct jvm *jvm);

void jvm_free(struct jvm *jvm);

/* Whether the tables have all that a walk needs, and sizes that can be true. */
bool jvm_is_walkable(const struct hotspot_layout *layout);

/* Leaves the version 0 if it is too early. An error means that this JVM cannot be read. */
MUST_CHECK struct sonde_error *jvm_learn(struct jvm *jvm, const struct runtime_reader *reader,
					 const struct arch *arch);

void jvm_begin_sample(struct jvm *jvm, const struct sampled_thread *thread);

/* The snapshot, with any earlier failure forgotten. */
struct snapshot *jvm_snapshot(struct jvm *jvm);

/* Takes @error, and is true if that is null. */
bool jvm_succeeds(struct jvm *jvm, struct sonde_error *error);

/* A number as HotSpot compresses them in debug information and line tables. */
uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *stream);
