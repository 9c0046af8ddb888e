/* One walk over a stack: what its steps outwards and the verdict on its end have in common. */
#pragma once

#include "binary/binary.h"
#include "unwind/frames.h"

enum {
	KNOWN_MAPPINGS = 8,
	/* A frame pointer further than this from the stack pointer holds something else. */
	FRAME_MAX_BYTES = 8 << 20,
};

struct walk {
	struct frames frames;
	struct rule_cache *rules;
	const struct arch_unwind *unwind;
	/* A stack returns to few mappings many times, so the caller is asked once for each. */
	struct unwind_mapping mappings[KNOWN_MAPPINGS];
	size_t mapping_count;
	/* The first of the managed steps that may still apply. */
	size_t next_step;
	/* The last frame is known to have no return address. */
	bool has_no_return;
	struct sonde_error *error;
};

/* Valid until the next call. */
static inline const struct unwind_mapping *walk_find_mapping(struct walk *walk, uint64_t address)
{
	const struct unwind_sample *sample = walk->frames.sample;
	struct unwind_mapping found = { 0 };

	for (size_t i = 0; i < MIN(walk->mapping_count, KNOWN_MAPPINGS); i++)
		if (likely(address >= walk->mappings[i].start && address < walk->mappings[i].end))
			return &walk->mappings[i];
	if (!sample->find_mapping(sample->context, address, &found))
		return NULL;

	struct unwind_mapping *slot = &walk->mappings[walk->mapping_count++ % KNOWN_MAPPINGS];

	*slot = found;
	return slot;
}

/* Also takes the signature off the frame's PC, if it has one. */
static inline const struct unwind_mapping *walk_find_frame_mapping(struct walk *walk,
								   struct frame *frame)
{
	const uint8_t *bits = walk->unwind->address_bits;

	if (!bits)
		return walk_find_mapping(walk, frame->pc - !frame->is_exact);
	for (; *bits; bits++) {
		uint64_t stripped = frame->pc & ((UINT64_C(1) << *bits) - 1);
		const struct unwind_mapping *mapping =
			walk_find_mapping(walk, stripped - !frame->is_exact);

		if (mapping) {
			frame->pc = stripped;
			return mapping;
		}
	}
	return NULL;
}

/* Gives @frame its rule. False if its PC is not in any code. */
static inline bool walk_identify(struct walk *walk, struct frame *frame)
{
	const struct unwind_mapping *mapping = walk_find_frame_mapping(walk, frame);

	if (unlikely(!mapping || walk->error))
		return false;
	walk->error = rule_cache_get(
		walk->rules, walk->frames.arch, mapping,
		rule_key_at(walk->frames.arch, mapping, frame->pc, frame->is_exact), &frame->rule);
	return !walk->error;
}

/* For an address that was found by other means than an exact table. */
static inline bool walk_identify_return(struct walk *walk, struct frame *frame)
{
	return walk_identify(walk, frame) && frame->rule->is_return_site;
}

/* Whether the runtime alone says how @frame is left. */
static inline bool walk_is_managed(const struct walk *walk, const struct frame *frame)
{
	const struct managed_stack *managed = walk->frames.sample->managed;

	return managed && ((frame->step && frame->step->caller_sp) ||
			   range_holds(managed->head.generated, frame->pc) ||
			   (managed->head.flags & MANAGED_NEEDS_STEPS &&
			    range_holds(managed->head.machinery, frame->pc)));
}

/* The symbol of the code that @frame is in, and that code's address in its binary. May be null. */
static inline const struct symbol *walk_find_symbol(struct walk *walk, const struct frame *frame,
						    uint64_t *address)
{
	uint64_t code = frame->pc - !frame->is_exact;
	const struct unwind_mapping *mapping = walk_find_mapping(walk, code);

	if (!mapping->binary ||
	    !binary_address(mapping->binary, code, mapping->start, mapping->file_offset, address))
		return NULL;
	return binary_find_symbol(mapping->binary, *address, 0);
}

/* Where C enters Go 1.21 and later, a false record with no return address precedes the real one. */
static inline bool walk_has_false_record(struct walk *walk, const struct frame *frame)
{
	uint64_t address;
	const struct symbol *symbol =
		frame->rule->is_go ? walk_find_symbol(walk, frame, &address) : NULL;

	return symbol && !strcmp(symbol->name, "crosscall2");
}

/* Adds callers to the leaf for as long as they can be found, up to @limit frames. */
void walk_outwards(struct walk *walk, size_t limit);

/* Why the walk has ended where it has. It may go on by the kernel's chain first. */
enum truncation walk_conclude(struct walk *walk, struct unwind_chain *chain);
