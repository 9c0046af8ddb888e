/*
 * The hits of uprobes, as a small BPF program writes them. That costs a thread far less than the
 * kernel's making a sample of each, which it then leaves undone.
 */
#pragma once

#include "capture/probe_hit.h"

struct hit_queue;

/* Hits will have @registers, as for sample_regs_user. It fails where BPF is not to be had. */
MUST_CHECK struct sonde_error *hit_queue_new(const struct arch *arch, uint64_t registers,
					     struct hit_queue **queue);
void hit_queue_free(struct hit_queue *queue);
DEFINE_CLEANUP(struct hit_queue, hit_queue_free)

/*
 * Takes over the hits of the uprobe @tracepoint, in every process that has an event of
 * it, whether that is enabled or not.
 */
MUST_CHECK struct sonde_error *hit_queue_attach(struct hit_queue *queue, uint64_t tracepoint,
						uint32_t tag);

/* As probes_read(). */
MUST_CHECK struct sonde_error *hit_queue_read(struct hit_queue *queue, probe_hit_vec *hits,
					      uint64_t *lost);
