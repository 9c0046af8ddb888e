#include "unwind/unwind.h"

#include <linux/perf_event.h>

#include "unwind/walk.h"

enum {
	/* Most stacks are about this deep. */
	PREFETCH_BYTES = 3072,
	/* Frames that take no room on the stack: leaves, and those that signals interrupted. */
	SPARE_FRAMES = 16,
};

struct unwinder {
	struct rule_cache rules;
	VEC(struct frame) frames;
	u64_vec addresses;
	VEC(struct unwind_place) places;
};

struct sonde_error *unwinder_new(struct notes *notes, struct unwinder **unwinder)
{
	*unwinder = calloc(1, sizeof(**unwinder));
	if (!*unwinder)
		return error_no_memory();
	(*unwinder)->rules.notes = notes;
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_free(&unwinder->rules);
	vec_free(&unwinder->frames);
	vec_free(&unwinder->addresses);
	vec_free(&unwinder->places);
	free(unwinder);
}

static enum truncation walk_frames(struct walk *walk, size_t limit, struct unwind_chain *chain)
{
	/* In execve, the registers are still the old program's when its mappings have gone. */
	if (!walk_identify(walk, walk->frames.items))
		return TRUNCATION_NO_STACK;
	walk_outwards(walk, limit);
	return walk_conclude(walk, chain);
}

static size_t list_addresses(const struct walk *walk, uint64_t *addresses)
{
	const struct frames *frames = &walk->frames;

	for (size_t i = 0; i < frames->count; i++) {
		const struct frame *frame = &frames->items[i];

		addresses[i] = (frame->pc & ~(uint64_t)walk->unwind->mode_mask) +
			       (i && (frame->is_exact || frame->rule->is_signal_frame ||
				      frame->rule->is_planted));
	}
	return frames->count;
}

/* Each load of a walk waits for the one before, and the copy is seldom in the cache. */
PREFETCHER void prefetch_stack(const struct unwind_sample *sample)
{
	size_t size_bytes = MIN(sample->stack_bytes, PREFETCH_BYTES);

	for (size_t offset = 0; offset < size_bytes; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const uint8_t *)sample->stack + offset);
}

struct sonde_error *unwinder_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
				  struct unwind_chain *chain)
{
	const struct arch *arch = sample->arch;

	*chain = (struct unwind_chain){ 0 };
	if (sample->register_abi == PERF_SAMPLE_REGS_ABI_NONE)
		return NULL;
	chain->truncation = TRUNCATION_UNKNOWN;
	if (arch && arch->word_bytes == 8 && sample->register_abi == PERF_SAMPLE_REGS_ABI_32)
		arch = arch->compat;
	if (!arch || !arch->unwind)
		return NULL;

	size_t limit = (sample->stack_bytes + sample->other_stack.size_bytes) / arch->word_bytes +
		       SPARE_FRAMES;

	TRY(vec_reserve(&unwinder->frames, limit + sample->kernel_chain_count));
	TRY(vec_reserve(&unwinder->addresses, limit + sample->kernel_chain_count));

	struct frame *leaf = unwinder->frames.items;
	struct walk walk = {
		.frames = { .sample = sample, .arch = arch, .items = leaf, .count = 1 },
		.rules = &unwinder->rules,
		.unwind = arch->unwind,
	};

	prefetch_stack(sample);
	*leaf = (struct frame){ .pc = sample->pc, .is_exact = true };
	if (!leaf->pc && !frames_sampled_register(&walk.frames, arch->unwind->pc, &leaf->pc))
		return NULL;
	leaf->has_sp = frames_sampled_register(&walk.frames, arch->unwind->sp, &leaf->sp);
	leaf->has_fp = frames_sampled_register(&walk.frames, arch->unwind->fp, &leaf->fp);
	walk.frames.stack_start = leaf->sp;
	if (leaf->has_sp)
		chain->truncation = walk_frames(&walk, limit, chain);
	chain->addresses = unwinder->addresses.items;
	chain->count = list_addresses(&walk, unwinder->addresses.items);
	if (sample->managed && !walk.error) {
		TRY(vec_resize(&unwinder->places, chain->count));
		for (size_t i = 0; i < chain->count; i++)
			unwinder->places.items[i] =
				(struct unwind_place){ leaf[i].sp, leaf[i].step };
		chain->places = unwinder->places.items;
	}
	return walk.error;
}
