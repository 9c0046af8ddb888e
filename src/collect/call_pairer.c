#include "collect/call_pairer.h"

#include "arch/signature.h"
#include "collect/call_probes.h"

enum {
	/*
	 * Past this many threads, the counts of those that have ended are dropped with all others.
	 */
	MAX_THREADS = 1 << 16,
};

void call_pairer_free(struct call_pairer *pairer)
{
	map_for_each (entry, &pairer->open)
		vec_free(&entry->value);
	open_call_map_free(&pairer->open);
	index_map_free(&pairer->hit_counts);
}

static uint32_t traits_of(const struct probe_hit *hit)
{
	return hit->tag >> TAG_TRAITS_SHIFT & ((1 << (TAG_FUNCTION_SHIFT - TAG_TRAITS_SHIFT)) - 1);
}

static bool pushes_return_address(const struct call_pairer *pairer)
{
	return pairer->arch->unwind->link == ARCH_NO_REGISTER;
}

static uint64_t find_return_address(const struct call_pairer *pairer, const struct probe_hit *hit)
{
	const struct arch_unwind *unwind = pairer->arch->unwind;

	if (hit->tag & 1 << SITE_RETURN_ADDRESS)
		return hit->registers[unwind->pc];
	return pushes_return_address(pairer) ? hit->top
					     : hit->registers[unwind->link] & UNSIGNED_ADDRESS_MASK;
}

static uint64_t stack_pointer(const struct call_pairer *pairer, const struct probe_hit *hit)
{
	return hit->registers[pairer->arch->unwind->sp];
}

static struct call_key key_of(const struct call_pairer *pairer, const struct probe_hit *hit,
			      bool is_go)
{
	bool has_popped = hit->tag & 1 << SITE_RETURN_ADDRESS && pushes_return_address(pairer);
	uint64_t sp = stack_pointer(pairer, hit) - has_popped * sizeof(uint64_t);

	return (struct call_key){ hit->pid, is_go,
				  is_go ? hit->registers[pairer->arch->calling->goroutine] : sp };
}

static void write_unfinished(struct call_pairer *pairer, struct timed_call call)
{
	call.flags |= CALL_IS_UNFINISHED;
	call.end_ns = call.start_ns;
	build_call(pairer->records, &call);
}

/* A goroutine that is preempted at a probe runs into it again when it resumes. */
static bool is_repeated_entry(const struct open_call *last, const struct open_call *next)
{
	return last->call.function == next->call.function && last->entry_sp == next->entry_sp &&
	       last->return_address == next->return_address &&
	       !memcmp(last->call.arguments, next->call.arguments, sizeof(next->call.arguments));
}

/* Without Go, calls share a key only if one has jumped to the next, and then they end together. */
static struct sonde_error *enter(struct call_pairer *pairer, const struct probe_hit *hit,
				 uint32_t hit_count, uint64_t *unwatched)
{
	const struct arch_calling *calling = pairer->arch->calling;
	bool is_go = traits_of(hit) & SITE_IS_GO;
	struct open_call open = { { hit->time_ns, .pid = hit->pid, .tid = hit->tid,
				    .function = hit->tag >> TAG_FUNCTION_SHIFT,
				    .flags = is_go ? CALL_IS_GOROUTINE : 0 },
				  find_return_address(pairer, hit),
				  hit_count,
				  stack_pointer(pairer, hit) };
	struct open_call_map_entry *entry;

	for (size_t i = 0; i < CALL_ARGUMENT_COUNT; i++)
		open.call.arguments[i] =
			hit->registers[is_go ? calling->go_arguments[i] : calling->arguments[i]];
	if (traits_of(hit) & (SITE_HAS_TAIL_CALLS | SITE_HAS_UNWATCHED_RETURNS))
		*unwatched = open.return_address;
	if (traits_of(hit) & (SITE_HAS_TAIL_CALLS | SITE_HAS_COMPUTED_JUMPS | SITE_HAS_OTHER_NAME))
		open.call.flags |= CALL_MAY_LEAVE_STACK;
	TRY(open_call_map_insert(&pairer->open, key_of(pairer, hit, is_go), &entry, NULL));

	open_call_vec *calls = &entry->value;
	bool is_abandoned = false;

	if (traits_of(hit) & SITE_IS_LOOP_HEAD && calls->count &&
	    vec_last(calls)->return_address == open.return_address &&
	    vec_last(calls)->call.function == open.call.function)
		return NULL;
	if (is_go && calls->count) {
		vec_last(calls)->left_sp = 0;
		calls->count -= is_repeated_entry(vec_last(calls), &open);
	}
	vec_for_each (earlier, calls)
		is_abandoned |= !is_go && (earlier->call.function == open.call.function ||
					   earlier->return_address != open.return_address);
	for (; is_abandoned && calls->count; calls->count--) {
		if (traits_of(hit) & SITE_HAS_COMPUTED_JUMPS)
			*unwatched = *unwatched ?: vec_last(calls)->return_address;
		write_unfinished(pairer, vec_last(calls)->call);
	}
	return vec_push(calls, open);
}

static void write_finished(struct call_pairer *pairer, const struct open_call *open,
			   const struct probe_hit *hit, uint32_t hit_count)
{
	/* The hits at its two ends each have a part of their cost inside, which makes one. */
	uint64_t hits = hit->tid == open->call.tid && hit_count > open->hit_count
				? hit_count - open->hit_count
				: 1;
	uint64_t length_ns = hit->time_ns - open->call.start_ns;
	struct timed_call call = open->call;

	call.end_ns = hit->time_ns;
	call.duration_ns = length_ns - MIN(length_ns, hits * pairer->probe_cost_ns);
	build_call(pairer->records, &call);
}

static void leave(struct call_pairer *pairer, const struct probe_hit *hit, uint32_t hit_count,
		  bool is_go)
{
	struct call_key key = key_of(pairer, hit, is_go);
	open_call_vec *calls = open_call_map_find(&pairer->open, key);
	uint64_t return_address = find_return_address(pairer, hit);
	size_t past = calls ? calls->count : 0;

	if (past && vec_last(calls)->left_sp == stack_pointer(pairer, hit))
		return;
	while (past && calls->items[past - 1].return_address != return_address)
		past--;
	if (!past)
		return;
	/* A panic has passed through these. */
	for (; calls->count > past; calls->count--)
		write_unfinished(pairer, vec_last(calls)->call);
	do
		write_finished(pairer, &calls->items[--calls->count], hit, hit_count);
	while (!is_go && calls->count);
	if (calls->count) {
		vec_last(calls)->left_sp = stack_pointer(pairer, hit);
		return;
	}
	vec_free(calls);
	open_call_map_remove(&pairer->open, key);
}

struct sonde_error *call_pairer_add(struct call_pairer *pairer, const struct probe_hit *hit,
				    uint64_t *unwatched)
{
	struct index_map_entry *count;

	*unwatched = 0;
	if (pairer->hit_counts.count == MAX_THREADS)
		index_map_free(&pairer->hit_counts);
	TRY(index_map_insert(&pairer->hit_counts, hit->tid, &count, NULL));
	if (hit->tag & TAG_ENTRIES)
		return enter(pairer, hit, ++count->value, unwatched);
	leave(pairer, hit, ++count->value, false);
	leave(pairer, hit, count->value, true);
	return NULL;
}

struct sonde_error *call_pairer_give_up(struct call_pairer *pairer, int32_t pid)
{
	CLEANUP(vec_free) VEC(struct call_key) keys = { 0 };

	map_for_each (entry, &pairer->open)
		if (pid == NO_PID || entry->key.pid == pid)
			TRY(vec_push(&keys, entry->key));
	vec_for_each (key, &keys) {
		open_call_vec *calls = open_call_map_find(&pairer->open, *key);

		vec_for_each (open, calls)
			write_unfinished(pairer, open->call);
		vec_free(calls);
		open_call_map_remove(&pairer->open, *key);
	}
	return NULL;
}
