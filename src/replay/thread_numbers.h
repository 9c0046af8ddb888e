/* Gives generations to the threads of several machines and boots, whose IDs may be the same. */
#pragma once

#include "base/index.h"
#include "replay/generation.h"

/* A zeroed one is empty and ready. */
struct thread_numbers {
	/* From a boot and a thread's two IDs to its generation. */
	struct quad_map generations;
	/* By TID: how many threads have had it. */
	struct index_map counts;
};

MUST_CHECK struct sonde_error *thread_numbers_find(struct thread_numbers *numbers, uint32_t boot,
						   int32_t pid, int32_t tid,
						   struct generation *generation);
void thread_numbers_free(struct thread_numbers *numbers);
