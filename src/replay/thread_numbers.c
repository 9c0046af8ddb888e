#include "replay/thread_numbers.h"

static struct sonde_error *number_thread(struct thread_numbers *numbers, struct quad key,
					 int32_t tid, uint16_t *generation)
{
	struct quad_map_entry *thread;
	struct index_map_entry *count;
	bool is_new;

	TRY(quad_map_insert(&numbers->generations, key, &thread, &is_new));
	if (is_new) {
		TRY(index_map_insert(&numbers->counts, (uint32_t)tid, &count, NULL));
		thread->value = count->value++;
	}
	*generation = thread->value;
	return NULL;
}

/* A process goes by the generation of its first thread. */
struct sonde_error *thread_numbers_find(struct thread_numbers *numbers, uint32_t boot, int32_t pid,
					int32_t tid, struct generation *generation)
{
	TRY(number_thread(numbers, (struct quad){ boot, pair_key(pid, pid) }, pid,
			  &generation->pid));
	return number_thread(numbers, (struct quad){ boot, pair_key(pid, tid) }, tid,
			     &generation->tid);
}

void thread_numbers_free(struct thread_numbers *numbers)
{
	quad_map_free(&numbers->generations);
	index_map_free(&numbers->counts);
}
