/*
 * Threads that take turns at emptying the rings. The scheduler shares a CPU out by thread, so among
 * thousands of busy ones a single reader gets too little of it, and only root may ask for more.
 *
 * A thread that loses its CPU in the middle of a turn may not get it back for a second. So none of
 * them holds a lock or a claim, and the next one simply copies the same record again. Nor do they
 * allocate, as malloc() takes locks of its own and of the kernel's.
 */
#pragma once

#include "base/buffer.h"
#include "capture/sampler.h"
#include "perfdata/record.h"

struct relay;

/*
 * Appends the record, or a shorter form of it. Several threads call this at once, and the bytes may
 * change meanwhile, in which case the outcome is thrown away.
 */
typedef struct sonde_error *relay_copier(void *context, const struct record *record,
					 struct buffer *copy);

typedef struct sonde_error *relay_taker(void *context, struct cpu_ring *cpu,
					const struct record *record, struct buffer *out);

/* Until it is freed, nothing else may read the sampler's rings. */
MUST_CHECK struct sonde_error *relay_start(struct sampler *sampler, relay_copier *copy,
					   void *context, struct relay **relay);

/*
 * Hands over each ring's records in order: at least those that it had when the call began. After an
 * error the relay can only be freed.
 */
MUST_CHECK struct sonde_error *relay_take(struct relay *relay, relay_taker *take,
					  struct buffer *out);

/* Ends the threads. What they have copied can still be taken. */
void relay_stop(struct relay *relay);

void relay_free(struct relay *relay);
DEFINE_CLEANUP(struct relay, relay_free)
