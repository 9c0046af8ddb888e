#include "runtime/hotspot/flow.h"

enum {
	/* Slow paths jump backwards too, so several jumps may be tried as the end of a loop. */
	MAX_LOOP_TRIES = 8,
	MAX_LOOP_BLOCKS = 1024,
	/* The way to a trap only moves values to where the JVM expects them. */
	MAX_BLOCKS_TO_TRAP = 4,
	X86_JUMP_BYTES = 5,
};

struct flow_builder {
	struct flow *flow;
	const struct arch *arch;
	const struct nmethod *nmethod;
	/* For each byte of code: whether something jumps there. */
	VEC(bool) is_label;
};

void flow_free(struct flow *flow)
{
	vec_free(&flow->blocks);
	vec_free(&flow->pending);
}

static bool falls_through(enum control_transfer control)
{
	return control == CONTROL_NEXT || control == CONTROL_CALL || control == CONTROL_BRANCH;
}

static const struct null_check *find_null_check(const struct nmethod *nmethod, uint32_t offset)
{
	const struct null_check *checks = nmethod->null_checks.items;
	size_t count = nmethod->null_checks.count;
	size_t index = PARTITION_POINT(i, count, checks[i].offset < offset);

	return index < count && checks[index].offset == offset ? &checks[index] : NULL;
}

static bool decode(const struct flow_builder *builder, uint32_t offset,
		   struct jit_instruction *instruction)
{
	const struct nmethod *nmethod = builder->nmethod;
	struct cursor code = cursor_at(&nmethod->code, offset);
	const struct null_check *check = find_null_check(nmethod, offset);

	if (!jit_instruction_decode(builder->arch, code, instruction))
		return false;
	if (check && instruction->control == CONTROL_NEXT) {
		instruction->control = CONTROL_BRANCH;
		instruction->distance = (int64_t)check->handler - offset;
	}
	if (offset != nmethod->entry || instruction->control != CONTROL_JUMP)
		return true;

	/* A retired method has a jump over its first instruction, of which two bytes may remain. */
	if (instruction->size_bytes == X86_JUMP_BYTES) {
		cursor_bytes(&code, X86_JUMP_BYTES);

		uint16_t rest = cursor_u16(&code);

		instruction->size_bytes += !rest || rest == UINT16_MAX ? sizeof(rest) : 0;
	}
	instruction->control = CONTROL_NEXT;
	return true;
}

/* The offset that it jumps to, or NO_BLOCK if it does not jump within the method. */
static uint32_t find_target(const struct flow_builder *builder, uint32_t offset,
			    const struct jit_instruction *instruction)
{
	uint64_t target = offset + instruction->distance;
	bool jumps = instruction->control == CONTROL_BRANCH || instruction->control == CONTROL_JUMP;

	return jumps && target < builder->is_label.count ? target : NO_BLOCK;
}

static bool is_entry(const struct nmethod *nmethod, uint32_t offset)
{
	return !offset || offset == nmethod->entry || offset == nmethod->osr_entry;
}

static struct sonde_error *find_labels(struct flow_builder *builder)
{
	struct jit_instruction instruction;

	TRY(vec_resize(&builder->is_label, cursor_left(&builder->nmethod->code)));
	for (uint32_t offset = 0; decode(builder, offset, &instruction);
	     offset += instruction.size_bytes) {
		uint32_t target = find_target(builder, offset, &instruction);

		if (target != NO_BLOCK)
			builder->is_label.items[target] = true;
		if (is_entry(builder->nmethod, offset) ||
		    offset == builder->nmethod->frame_complete)
			builder->is_label.items[offset] = true;
	}
	return NULL;
}

/* A call has its debug point behind it, and any other instruction at its start. */
static uint32_t find_scope(const struct nmethod *nmethod, uint32_t offset,
			   const struct jit_instruction *instruction, bool follows_call)
{
	if (instruction->control == CONTROL_CALL)
		offset += instruction->size_bytes;
	else if (follows_call)
		return 0;

	const struct debug_point *point = nmethod_next_point(nmethod, offset);

	return point && point->offset == offset ? point->scope : 0;
}

/*
 * Until the blocks are linked, a target is an offset, and a height is what the last instruction
 * adds or, where @visit is set, leaves. A last block marks the end of what could be decoded.
 */
static struct sonde_error *list_blocks(struct flow_builder *builder)
{
	const struct flow_block fresh = { .target = NO_BLOCK, .first_source = NO_BLOCK };
	struct flow *flow = builder->flow;
	struct jit_instruction instruction;
	bool has_ended = true, follows_call = false;
	uint32_t offset = 0;

	for (; decode(builder, offset, &instruction); offset += instruction.size_bytes) {
		if (has_ended || builder->is_label.items[offset]) {
			TRY(vec_push(&flow->blocks, fresh));
			vec_last(&flow->blocks)->offset = offset;
		}

		struct flow_block *block = vec_last(&flow->blocks);

		block->control = instruction.control;
		block->target = find_target(builder, offset, &instruction);
		block->scope = find_scope(builder->nmethod, offset, &instruction, follows_call);
		block->is_poll = block->scope && instruction.control == CONTROL_NEXT;
		block->height_bytes = instruction.growth_bytes;
		block->visit = instruction.sets_height;
		follows_call = instruction.control == CONTROL_CALL;
		has_ended = block->control != CONTROL_NEXT || block->scope || block->height_bytes;
	}
	TRY(vec_push(&flow->blocks, fresh));
	vec_last(&flow->blocks)->offset = offset;
	vec_last(&flow->blocks)->control = CONTROL_UNKNOWN;
	return NULL;
}

uint32_t flow_find_block(const struct flow *flow, uint32_t offset)
{
	size_t next =
		PARTITION_POINT(i, flow->blocks.count, flow->blocks.items[i].offset <= offset);

	return next && next < flow->blocks.count ? next - 1 : NO_BLOCK;
}

/*
 * Also works out the heights, in one pass: what is reached only from further on has a whole frame.
 */
static struct sonde_error *link_blocks(const struct flow_builder *builder)
{
	const struct nmethod *nmethod = builder->nmethod;
	struct flow *flow = builder->flow;
	uint32_t entry_bytes =
		builder->arch->unwind->link == ARCH_NO_REGISTER ? sizeof(uint64_t) : 0;
	uint32_t height_bytes = entry_bytes;
	CLEANUP(vec_free) u32_vec by_jump = { 0 };

	TRY(vec_resize(&by_jump, flow->blocks.count));
	for (uint32_t i = 0; i < flow->blocks.count; i++) {
		struct flow_block *block = &flow->blocks.items[i];
		uint32_t change = block->height_bytes;
		bool completes_frame = block->offset == nmethod->frame_complete;

		if (is_entry(nmethod, block->offset))
			height_bytes = entry_bytes;
		else if (block->first_source != NO_BLOCK && !completes_frame)
			height_bytes = by_jump.items[i];
		else if (completes_frame || !falls_through(block[-1].control))
			height_bytes = nmethod->frame_bytes;
		block->height_bytes = height_bytes;
		height_bytes = TAKE(block->visit) ? change : height_bytes + change;
		block->target = flow_find_block(flow, block->target);
		if (block->target == NO_BLOCK)
			continue;
		by_jump.items[block->target] = height_bytes;
		block->next_source = flow->blocks.items[block->target].first_source;
		flow->blocks.items[block->target].first_source = i;
	}
	return NULL;
}

/* The scope of the call that the code from @index on runs straight into, or 0. */
static uint32_t find_trap_scope(const struct flow *flow, uint32_t index)
{
	for (size_t i = 0; i < MAX_BLOCKS_TO_TRAP && index < flow->blocks.count; i++) {
		const struct flow_block *block = &flow->blocks.items[index];

		if (block->control == CONTROL_CALL)
			return block->scope;
		if (block->control != CONTROL_NEXT && block->control != CONTROL_JUMP)
			break;
		index = block->control == CONTROL_JUMP ? block->target : index + 1;
	}
	return 0;
}

/*
 * A check for a null pointer, a bound or a type branches to a call of the JVM, which lies out of
 * the way behind the last return. Its debug point tells where the check came from.
 */
static void find_guards(struct flow *flow)
{
	uint32_t last_return = 0;

	for (uint32_t i = 0; i < flow->blocks.count; i++)
		if (flow->blocks.items[i].control == CONTROL_RETURN)
			last_return = i;
	for (uint32_t i = 0; i < flow->blocks.count; i++) {
		struct flow_block *block = &flow->blocks.items[i];

		if (block->control == CONTROL_BRANCH && !block->scope &&
		    block->target > MAX(i, last_return))
			block->scope = find_trap_scope(flow, block->target);
	}
}

static void begin_search(struct flow *flow)
{
	flow->visit++;
	flow->pending.count = 0;
}

static void visit(struct flow *flow, uint32_t index, const struct block_range *range)
{
	if (index >= flow->blocks.count ||
	    (range && (index < range->first || index > range->last)) ||
	    flow->blocks.items[index].visit == flow->visit)
		return;
	flow->blocks.items[index].visit = flow->visit;
	flow->pending.items[flow->pending.count++] = index;
}

/* Reverse postorder, from the entry. */
static void put_in_order(struct flow *flow, const struct nmethod *nmethod)
{
	uint32_t next_order = flow->blocks.count;

	begin_search(flow);
	visit(flow,
	      flow_find_block(flow,
			      nmethod->osr_bci == NO_BCI ? nmethod->entry : nmethod->osr_entry),
	      NULL);
	while (flow->pending.count) {
		size_t depth = flow->pending.count;
		uint32_t index = *vec_last(&flow->pending);
		struct flow_block *block = &flow->blocks.items[index];

		visit(flow, block->target, NULL);
		if (flow->pending.count == depth && falls_through(block->control))
			visit(flow, index + 1, NULL);
		if (flow->pending.count == depth) {
			block->order = next_order--;
			flow->pending.count--;
		}
	}
}

struct sonde_error *flow_build(struct flow *flow, const struct arch *arch,
			       const struct nmethod *nmethod)
{
	struct flow_builder builder = { flow, arch, nmethod };
	struct sonde_error *error = find_labels(&builder) ?: list_blocks(&builder)
					    ?: link_blocks(&builder)
					    ?: vec_reserve(&flow->pending, flow->blocks.count);

	vec_free(&builder.is_label);
	if (error)
		flow_free(flow);
	find_guards(flow);
	put_in_order(flow, nmethod);
	return error;
}

static void visit_successors(struct flow *flow, uint32_t index, const struct block_range *range)
{
	if (falls_through(flow->blocks.items[index].control))
		visit(flow, index + 1, range);
	visit(flow, flow->blocks.items[index].target, range);
}

bool flow_is_on_cycle(struct flow *flow, uint32_t block, const struct block_range *range)
{
	begin_search(flow);
	visit_successors(flow, block, range);
	for (size_t i = 0; i < flow->pending.count; i++) {
		if (flow->pending.items[i] == block)
			return true;
		visit_successors(flow, flow->pending.items[i], range);
	}
	return false;
}

bool flow_find_loop(struct flow *flow, uint32_t block, struct block_range *loop)
{
	size_t end = MIN(flow->blocks.count, (size_t)block + MAX_LOOP_BLOCKS), tries = 0;

	for (uint32_t i = block; i < end && tries < MAX_LOOP_TRIES; i++) {
		*loop = (struct block_range){ flow->blocks.items[i].target, i };
		if (loop->first > block)
			continue;
		if (flow_is_on_cycle(flow, block, loop))
			return true;
		tries++;
	}
	return false;
}

/* False if the block has no scope, so that the search goes on. */
static bool take(const struct flow *flow, uint32_t index, struct neighbours *found)
{
	if (!flow->blocks.items[index].scope)
		return false;
	if (found->count < MAX_NEIGHBOURS)
		found->blocks[found->count++] = index;
	else
		found->is_open = true;
	return true;
}

void flow_search_ahead(struct flow *flow, uint32_t block, const struct block_range *loop,
		       struct neighbours *found)
{
	begin_search(flow);
	visit(flow, block, loop);
	for (size_t i = 0; i < flow->pending.count; i++) {
		uint32_t index = flow->pending.items[i];
		const struct flow_block *next = &flow->blocks.items[index];

		if (take(flow, index, found))
			continue;
		found->is_open |= !loop && !falls_through(next->control) &&
				  next->control != CONTROL_HALT && next->target == NO_BLOCK;
		found->goes_round |= loop && index == loop->last;
		visit_successors(flow, index, loop);
	}
}

static void visit_predecessors(struct flow *flow, uint32_t index, const struct block_range *loop,
			       struct neighbours *found)
{
	const struct flow_block *blocks = flow->blocks.items;
	bool is_fallen_into = index && falls_through(blocks[index - 1].control);

	found->is_open |= !is_fallen_into && blocks[index].first_source == NO_BLOCK;
	found->goes_round |= loop && index == loop->first;
	if (is_fallen_into)
		visit(flow, index - 1, loop);
	for (uint32_t i = blocks[index].first_source; i != NO_BLOCK; i = blocks[i].next_source)
		visit(flow, i, loop);
}

void flow_search_behind(struct flow *flow, uint32_t block, const struct block_range *loop,
			struct neighbours *found)
{
	begin_search(flow);
	visit_predecessors(flow, block, loop, found);
	for (size_t i = 0; i < flow->pending.count; i++)
		if (!take(flow, flow->pending.items[i], found))
			visit_predecessors(flow, flow->pending.items[i], loop, found);
}
