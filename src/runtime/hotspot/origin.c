#include "runtime/hotspot/origin.h"

#include "runtime/hotspot/bytecode.h"
#include "runtime/hotspot/loops.h"

enum {
	/* With more calls than this in a stretch of bytecode, some are taken to be inlined. */
	MAX_CHECKED_CALLS = 32
};

struct search {
	struct java_methods *methods;
	const struct nmethod *nmethod;
	struct flow *flow;
	struct scope_chain *chain;
};

static struct scope *innermost(struct scope_chain *chain)
{
	return &chain->items[chain->count - 1];
}

/* How many of their outer scopes are the same call of the same method. */
static size_t count_shared(const struct scope_chain *a, const struct scope_chain *b)
{
	size_t count = 1;

	while (count < a->count && count < b->count &&
	       a->items[count - 1].bci == b->items[count - 1].bci &&
	       a->items[count].method == b->items[count].method)
		count++;
	return count;
}

/* The line is that of the first neighbour. */
static void take_common_scopes(struct search *search, const struct neighbours *found)
{
	struct scope_chain *chain = search->chain, other;

	chain->count = 0;
	for (size_t i = 0; i < found->count; i++) {
		uint32_t scope = search->flow->blocks.items[found->blocks[i]].scope;

		if (!nmethod_decode_scopes(search->methods->jvm, search->nmethod, scope, &other))
			continue;
		if (chain->count)
			chain->count = count_shared(chain, &other);
		else
			*chain = other;
	}
	if (!chain->count)
		chain->items[0] = (struct scope){ search->nmethod->method, NO_BCI };
	if (!chain->count || found->is_open)
		chain->count = 1;
}

/*
 * Short of going round a loop, no path leaves an inlined call and comes back to it. So a block that
 * lies between two points of one call is part of it, wherever its other paths lead.
 */
static void take_enclosing_call(struct search *search, uint32_t block,
				const struct neighbours *found)
{
	const struct flow_block *blocks = search->flow->blocks.items;
	const struct jvm *jvm = search->methods->jvm;
	struct scope_chain ahead, behind;

	for (size_t i = 0; i < found->ahead_count; i++) {
		const struct flow_block *next = &blocks[found->blocks[i]];

		if (next->order < blocks[block].order ||
		    !nmethod_decode_scopes(jvm, search->nmethod, next->scope, &ahead))
			continue;
		for (size_t j = found->ahead_count; j < found->count; j++) {
			const struct flow_block *last = &blocks[found->blocks[j]];

			if (last->order >= blocks[block].order ||
			    !nmethod_decode_scopes(jvm, search->nmethod, last->scope, &behind) ||
			    count_shared(&ahead, &behind) <= search->chain->count)
				continue;
			*search->chain = ahead;
			search->chain->count = count_shared(&ahead, &behind);
		}
	}
}

static struct cursor bytecode_of(struct search *search, const struct scope *scope)
{
	const struct java_method *method = java_methods_find(search->methods, scope->method);

	return method ? method->code : cursor_over(NULL, 0);
}

static bool find_source_loop(struct search *search, const struct scope *scope,
			     struct bci_range *loop)
{
	return bytecode_find_loop(bytecode_of(search, scope), scope->bci, loop);
}

/* The way round a loop is the code of the method that has the loop, whatever its body calls. */
static void keep_loop_owner(struct search *search)
{
	for (size_t count = search->chain->count; count; count--) {
		if (find_source_loop(search, &search->chain->items[count - 1],
				     &(struct bci_range){ 0 })) {
			search->chain->count = count;
			return;
		}
	}
}

/* Whether the innermost method has a call in @range that is no call in the compiled code. */
static bool has_inlined_call(struct search *search, struct bci_range range)
{
	const struct scope_chain *chain = search->chain;
	struct cursor code = bytecode_of(search, innermost(search->chain));
	uint32_t calls[MAX_CHECKED_CALLS];
	struct scope_chain other;
	size_t count = 0;

	for (struct bytecode next; bytecode_next(&code, &next) && next.bci <= range.last;) {
		if (!next.call || next.bci < range.first)
			continue;
		if (count == MAX_CHECKED_CALLS)
			return true;
		calls[count++] = next.bci;
	}
	vec_for_each (point, &search->nmethod->points) {
		if (!count)
			break;
		if (!nmethod_decode_scopes(search->methods->jvm, search->nmethod, point->scope,
					   &other) ||
		    other.count != chain->count || count_shared(chain, &other) != chain->count)
			continue;
		for (size_t i = 0; i < count; i++)
			if (calls[i] == innermost(&other)->bci)
				calls[i] = calls[--count];
	}
	return count;
}

/*
 * C2 takes the safepoint out of a counted loop, and puts it behind, in an outer loop that runs once
 * in a thousand turns. One that lies in a loop of its own is that loop's.
 */
static bool find_own_poll(struct flow *flow, uint32_t block, struct neighbours *found)
{
	struct block_range outer;

	*found = (struct neighbours){ 0 };
	flow_search_ahead(flow, block, NULL, found);
	if (found->count != 1 || found->is_open || !flow->blocks.items[found->blocks[0]].is_poll)
		return false;
	return !flow_find_loop(flow, found->blocks[0], &outer) ||
	       (block >= outer.first && block <= outer.last);
}

static bool has_only_polls(const struct flow *flow, const struct neighbours *found)
{
	for (size_t i = 0; i < found->count; i++)
		if (!flow->blocks.items[found->blocks[i]].is_poll)
			return false;
	return true;
}

static void search_around(struct flow *flow, uint32_t block, const struct block_range *loop,
			  struct neighbours *found)
{
	*found = (struct neighbours){ 0 };
	flow_search_ahead(flow, block, loop, found);
	found->ahead_count = found->count;
	flow_search_behind(flow, block, loop, found);
}

/* For a block that is in no loop, or in one that could not be placed. */
static bool place_between(struct search *search, uint32_t block, bool is_in_loop)
{
	struct neighbours found;

	search_around(search->flow, block, NULL, &found);
	take_common_scopes(search, &found);
	take_enclosing_call(search, block, &found);

	bool may_be_inlined = (is_in_loop || has_only_polls(search->flow, &found)) &&
			      has_inlined_call(search, (struct bci_range){ 0, NO_BCI });

	if (may_be_inlined || is_in_loop)
		innermost(search->chain)->bci = NO_BCI;
	return may_be_inlined;
}

/* Leaves in @found the neighbours that it went by. */
static bool place_in_loop(struct search *search, uint32_t block, struct block_range loop,
			  struct neighbours *found)
{
	search_around(search->flow, block, &loop, found);
	if (!found->count &&
	    loops_match(search->methods, search->nmethod, search->flow, loop, search->chain))
		return true;
	if (!found->count && !find_own_poll(search->flow, block, found))
		return false;
	take_common_scopes(search, found);
	if (found->goes_round)
		keep_loop_owner(search);
	take_enclosing_call(search, block, found);
	return true;
}

void origin_of_block(struct java_methods *methods, const struct nmethod *nmethod, struct flow *flow,
		     uint32_t block, struct origin_of_code *origin)
{
	struct search search = { methods, nmethod, flow, &origin->chain };
	struct neighbours found;
	struct block_range loop;
	struct bci_range body;
	bool is_in_loop = flow_find_loop(flow, block, &loop);

	if (!is_in_loop || !place_in_loop(&search, block, loop, &found)) {
		origin->may_be_inlined = place_between(&search, block, is_in_loop);
		return;
	}
	origin->may_be_inlined = has_only_polls(flow, &found) &&
				 find_source_loop(&search, innermost(&origin->chain), &body) &&
				 has_inlined_call(&search, body);
}
