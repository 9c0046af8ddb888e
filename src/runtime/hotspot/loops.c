#include "runtime/hotspot/loops.h"

#include "runtime/hotspot/callees.h"

enum {
	MAX_LOOPS = 64,
	MAX_LOOP_BLOCKS = 64,
	/* C2's own limits on inlining, by default. */
	MAX_INLINED_BYTES = 325,
	MAX_INLINING_DEPTH = 15,
	MAX_FOLLOWED_CALLS = 64,
	MAX_OPEN_BRANCHES = 16,
};

struct compiled_loop {
	struct block_range blocks;
	/* Of its last block. It may be entered in the middle. */
	uint32_t order;
	uint32_t size_bytes;
};

/* The innermost loops of a method, in the order in which they run. */
struct compiled_loops {
	struct compiled_loop items[MAX_LOOPS];
	size_t count;
};

/* A debug point that bounds the search, or else an end of the method. */
struct bound {
	uint32_t block;
	struct scope_chain chain;
};

struct source_search {
	struct java_methods *methods;
	const struct flow *flow;
	struct bound before, after;
	/* The calls that lead to the bytecode that is being read. */
	struct scope_chain path;
	size_t followed_calls;
	/* The loops found so far, and which of them is to be given to @result. */
	size_t count, wanted;
	struct scope_chain *result;
	/* If not 0, further loops are in the other arm of an "if", which may be compiled first. */
	size_t sure_count;
};

static int compare_loops(const void *a, const void *b)
{
	return COMPARE(((const struct compiled_loop *)a)->order,
		       ((const struct compiled_loop *)b)->order);
}

static bool list_compiled_loops(struct flow *flow, struct compiled_loops *loops)
{
	const struct flow_block *blocks = flow->blocks.items;

	loops->count = 0;
	for (uint32_t last = 0; last + 1 < flow->blocks.count; last++) {
		struct block_range range = { blocks[last].target, last };

		if (range.first > last || last - range.first > MAX_LOOP_BLOCKS ||
		    (loops->count && loops->items[loops->count - 1].blocks.last >= range.first) ||
		    !flow_is_on_cycle(flow, last, &range))
			continue;
		if (loops->count == MAX_LOOPS)
			return false;
		loops->items[loops->count++] =
			(struct compiled_loop){ range, blocks[last].order,
						blocks[last + 1].offset -
							blocks[range.first].offset };
	}
	qsort(loops->items, loops->count, sizeof(*loops->items), compare_loops);
	return true;
}

/* An unrolled loop has small ones before and behind it, for the odd turns. */
static bool is_remainder(const struct compiled_loops *loops, size_t index)
{
	uint64_t size_bytes = loops->items[index].size_bytes * UINT64_C(3) / 2;

	return (index && loops->items[index - 1].size_bytes > size_bytes) ||
	       (index + 1 < loops->count && loops->items[index + 1].size_bytes > size_bytes);
}

/* Of the debug points in @found, the nearest on one side of @order. */
static bool find_bound(const struct source_search *search, const struct nmethod *nmethod,
		       const struct neighbours *found, uint32_t order, int side,
		       struct bound *bound)
{
	const struct flow_block *blocks = search->flow->blocks.items;

	bound->block = NO_BLOCK;
	bound->chain.count = 0;
	for (size_t i = 0; i < found->count; i++) {
		uint32_t own = blocks[found->blocks[i]].order;

		if (own && COMPARE(own, order) == side &&
		    (bound->block == NO_BLOCK || COMPARE(blocks[bound->block].order, own) == side))
			bound->block = found->blocks[i];
	}
	return bound->block == NO_BLOCK ||
	       nmethod_decode_scopes(search->methods->jvm, nmethod, blocks[bound->block].scope,
				     &bound->chain);
}

static bool is_poll(const struct source_search *search, const struct bound *bound)
{
	return bound->block != NO_BLOCK && search->flow->blocks.items[bound->block].is_poll;
}

/* Counts the loops that the searches for the bounds have passed, and notes which is @loop. */
static size_t count_compiled_loops(struct source_search *search, const struct compiled_loops *loops,
				   struct block_range loop, uint32_t first_visit)
{
	const struct flow_block *blocks = search->flow->blocks.items;
	uint32_t before = search->before.block, after = search->after.block;
	size_t count = 0;

	search->wanted = SIZE_MAX;
	for (size_t i = 0; i < loops->count; i++) {
		const struct compiled_loop *next = &loops->items[i];
		bool holds_after = after >= next->blocks.first && after <= next->blocks.last;
		bool is_passed = blocks[next->blocks.last].visit >= first_visit;

		if (!(is_passed || holds_after) ||
		    next->order <= (before == NO_BLOCK ? 0 : blocks[before].order) ||
		    (before >= next->blocks.first && before <= next->blocks.last) ||
		    (holds_after ? !is_poll(search, &search->after)
				 : after != NO_BLOCK && next->order > blocks[after].order) ||
		    is_remainder(loops, i))
			continue;
		if (next->blocks.last == loop.last)
			search->wanted = count;
		count++;
	}
	return count;
}

/* Where the branches lead that have been read, so that code which none leads to is passed over. */
struct open_branches {
	uint32_t targets[MAX_OPEN_BRANCHES];
	size_t count;
	bool is_cut_off;
	/* A switch, or more branches than fit: any code may be reached. */
	bool is_all_open;
};

static bool is_reached(struct open_branches *open, uint32_t bci)
{
	for (size_t i = open->count; i--;) {
		if (open->targets[i] == bci) {
			open->targets[i] = open->targets[--open->count];
			open->is_cut_off = false;
		}
	}
	return !open->is_cut_off || open->is_all_open;
}

static void note_branch(struct source_search *search, struct open_branches *open,
			const struct bytecode *next)
{
	/* The branch that leaves a loop may lie before the first bound. */
	open->is_cut_off = next->is_end && next->distance >= 0;
	open->is_all_open |= next->is_switch || open->count == MAX_OPEN_BRANCHES;
	if (open->is_cut_off && (open->count || open->is_all_open) && !search->sure_count)
		search->sure_count = search->count;
	if (next->distance > 0 && !open->is_all_open)
		open->targets[open->count++] = next->bci + next->distance;
}

static bool search_method(struct source_search *search, uint64_t address, bool has_before,
			  bool has_after);

/* The flags say that a bound is at this very call, or within it. */
static bool search_call(struct source_search *search, const struct java_method *caller,
			const struct bytecode *call, bool has_before, bool has_after)
{
	size_t depth = search->path.count;
	bool holds_before = has_before && search->before.chain.count > depth;
	bool holds_after = has_after && search->after.chain.count > depth;
	uint64_t callee;

	if (holds_before || holds_after) {
		callee = (holds_before ? &search->before : &search->after)
				 ->chain.items[depth]
				 .method;
		return search_method(search, callee, holds_before, holds_after);
	}
	/* The call itself is a bound, unless that is only a check of its receiver. */
	if (has_after || (has_before && search->before.block != NO_BLOCK &&
			  search->flow->blocks.items[search->before.block].control == CONTROL_CALL))
		return true;
	if (++search->followed_calls > MAX_FOLLOWED_CALLS ||
	    !callee_find(search->methods->jvm, caller, call, &callee))
		return false;

	const struct java_method *method = java_methods_find(search->methods, callee);

	if (!callee || (method && cursor_left(&method->code) > MAX_INLINED_BYTES))
		return true;
	return search_method(search, callee, false, false);
}

/* Counts the innermost loops in a method and in what it calls, as far as the bounds allow. */
static bool search_method(struct source_search *search, uint64_t address, bool has_before,
			  bool has_after)
{
	const struct java_method *method = java_methods_find(search->methods, address);
	size_t level = search->path.count;

	if (!method || level > MAX_INLINING_DEPTH)
		return false;

	uint32_t first = has_before ? search->before.chain.items[level].bci : 0;
	uint32_t last = has_after ? search->after.chain.items[level].bci : NO_BCI;
	/* A loop that starts before this holds another, or the first bound. */
	uint32_t fresh = first;
	struct cursor code = method->code;
	struct open_branches open = { 0 };

	for (struct bytecode next; bytecode_next(&code, &next) && next.bci <= last;) {
		size_t earlier_count = search->count;

		if (next.bci < first || !is_reached(&open, next.bci))
			continue;
		note_branch(search, &open, &next);
		search->path.count = level + 1;
		search->path.items[level] = (struct scope){ address, next.bci };
		if (next.call && !search_call(search, method, &next,
					      has_before && next.bci == first, next.bci == last))
			return false;
		if (next.distance < 0 && next.bci + next.distance >= fresh &&
		    (next.bci < last || is_poll(search, &search->after)) &&
		    search->count++ == search->wanted)
			*search->result = search->path;
		if (search->count > earlier_count)
			fresh = next.bci + 1;
	}
	return true;
}

bool loops_match(struct java_methods *methods, const struct nmethod *nmethod, struct flow *flow,
		 struct block_range loop, struct scope_chain *chain)
{
	struct source_search search = { methods, flow, .result = chain };
	struct neighbours behind = { 0 }, ahead = { 0 };
	uint32_t order = flow->blocks.items[loop.last].order;
	struct compiled_loops loops;

	if (!list_compiled_loops(flow, &loops))
		return false;

	uint32_t first_visit = flow->visit + 1;

	flow_search_behind(flow, loop.first, NULL, &behind);
	flow_search_ahead(flow, loop.last, NULL, &ahead);
	if (!find_bound(&search, nmethod, &behind, order, -1, &search.before) ||
	    !find_bound(&search, nmethod, &ahead, order, 1, &search.after))
		return false;
	if (!search.before.chain.count && nmethod->osr_bci != NO_BCI)
		search.before.chain =
			(struct scope_chain){ 1, { { nmethod->method, nmethod->osr_bci } } };

	size_t count = count_compiled_loops(&search, &loops, loop, first_visit);

	return search.wanted != SIZE_MAX &&
	       search_method(&search, nmethod->method, search.before.chain.count,
			     search.after.chain.count) &&
	       search.count == count && (!search.sure_count || search.sure_count == count);
}
