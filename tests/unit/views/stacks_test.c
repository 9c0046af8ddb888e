/* Tables of stacks and what is made of them, against plain lists of frames. */
#include "views/profile/pruned_stacks.h"
#include "views/profile/stack_batch.h"

#include "support/unit.h"

enum {
	STACKS = 3000,
	MAX_DEPTH = 12,
	FRAMES = 40,
	/* Two frames share each function, and each task has a label after those. */
	FUNCTIONS = FRAMES / 2,
	TASKS = 3,
	RARE_LABEL = FUNCTIONS + TASKS,
};

/* Innermost first. */
struct plain_stack {
	uint32_t frames[MAX_DEPTH];
	size_t depth;
};

static struct plain_stack plain[STACKS];

/* Low frames are much the commonest, so some stacks are heavy, recur, or end within others. */
static void make_plain_stacks(void)
{
	uint64_t seed = 1;

	for (struct plain_stack *stack = plain; stack < plain + STACKS; stack++) {
		stack->depth = 1 + unit_random(&seed) % MAX_DEPTH;
		for (size_t i = 0; i < stack->depth; i++)
			stack->frames[i] =
				unit_random(&seed) % (unit_random(&seed) % 4 ? 3 : FRAMES);
	}
}

static bool are_alike(const struct plain_stack *a, const struct plain_stack *b)
{
	return a->depth == b->depth &&
	       memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames)) == 0;
}

static struct profile make_profile(void)
{
	struct profile profile = { .jobs = 3 };

	make_plain_stacks();
	assert_ok(vec_resize(&profile.events, 1));
	for (uint32_t i = 0; i < STACKS; i++) {
		/* The last task is too rare to be kept for its weight. */
		struct profile_entry entry = { .task = i ? i % 2 : 2, .weight = { 1, 100 + i } };

		for (size_t level = plain[i].depth; level--;)
			assert_ok(stack_table_descend(&profile.stacks, &entry.node,
						      plain[i].frames[level]));
		weight_add(&profile.events.items->total, entry.weight);
		assert_ok(vec_push(&profile.entries, entry));
	}
	return profile;
}

TEST(a_stack_has_one_node_and_reads_back)
{
	CLEANUP(profile_free) struct profile profile = make_profile();
	const struct profile_entry *entries = profile.entries.items;

	for (size_t i = 0; i < STACKS; i++) {
		CLEANUP(vec_free) u32_vec frames = { 0 };

		assert_ok(stack_table_list(&profile.stacks, entries[i].node, &frames));
		assert_int_equal(frames.count, plain[i].depth);
		assert_memory_equal(frames.items, plain[i].frames, frames.count * sizeof(uint32_t));
		for (size_t other = 0; other < i; other++)
			assert_true((entries[i].node == entries[other].node) ==
				    are_alike(&plain[i], &plain[other]));
	}
}

TEST(frames_that_no_other_stack_has_take_one_word_and_no_slot)
{
	CLEANUP(stack_table_free) struct stack_table table = { 0 };

	for (uint32_t root = 0; root < STACKS; root++) {
		uint32_t frames[MAX_DEPTH] = { [MAX_DEPTH - 1] = root }, node = 0;

		assert_ok(stack_table_add(&table, &node, frames, MAX_DEPTH));
	}
	assert_int_equal(table.words.count, STACKS * (1 + MAX_DEPTH));
	assert_int_equal(table.linked.count, STACKS - 1);
}

/* Stack N has N frames, and turns off the longest halfway. */
TEST(a_group_lists_stacks_of_any_depth)
{
	CLEANUP(stack_table_free) struct stack_table table = { 0 };
	CLEANUP(stack_group_free) struct stack_group group = { 0 };
	uint32_t leaves[10 * STACK_GROUP_SIZE] = { 0 };

	for (uint32_t depth = ARRAY_SIZE(leaves); depth--;)
		for (uint32_t level = 0; level < depth; level++)
			assert_ok(stack_table_descend(&table, &leaves[depth],
						      level < depth / 2 ? level : depth + level));
	for (uint32_t depth = 0; depth < ARRAY_SIZE(leaves); depth++) {
		const u32_vec *frames = &group.frames[depth % STACK_GROUP_SIZE];

		if (frames == group.frames) {
			group.count = STACK_GROUP_SIZE;
			memcpy(group.leaves, &leaves[depth], sizeof(group.leaves));
			assert_ok(stack_table_list_group(&table, &group));
		}
		assert_int_equal(frames->count, depth);
		for (uint32_t level = 0; level < depth; level++)
			assert_int_equal(frames->items[depth - 1 - level],
					 level < depth / 2 ? level : depth + level);
	}
}

static struct sonde_error *spell(const void *context UNUSED, size_t first,
				 struct stack_group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		group->frames[i].count = 0;
		TRY(vec_append(&group->frames[i], plain[first + i].frames, plain[first + i].depth));
	}
	return NULL;
}

TEST(batches_number_nodes_as_single_stacks_do)
{
	static const size_t bounds[] = { 0, 1, 700, STACKS };
	CLEANUP(profile_free) struct profile profile = make_profile();
	CLEANUP(stack_table_free) struct stack_table table = { 0 };
	CLEANUP(stack_batch_free) struct stack_batch batch = { &table, 3, spell };

	for (size_t part = 0; part + 1 < ARRAY_SIZE(bounds); part++) {
		assert_ok(
			stack_batch_prepare(&batch, bounds[part], bounds[part + 1] - bounds[part]));
		for (size_t i = bounds[part]; i < bounds[part + 1]; i++) {
			uint32_t leaf;

			assert_ok(stack_batch_add(&batch, i, &leaf));
			assert_int_equal(leaf, profile.entries.items[i].node);
		}
	}
}

/* Yields the labels from the leaf up, and returns how many there are. */
static size_t read_pruned(const struct pruned_stacks *stacks, size_t entry, uint32_t *labels)
{
	size_t count = 0;

	for (uint32_t node = stacks->leaves.items->items[entry]; node;
	     node = stacks->nodes.items[node].parent) {
		assert_true(count <= MAX_DEPTH);
		labels[count++] = stacks->nodes.items[node].label;
	}
	return count;
}

/* Returns the labels that it shows, as bits. */
static uint32_t check_stack(const struct pruned_stacks *stacks, size_t entry, uint32_t task)
{
	const struct plain_stack *whole = &plain[entry];
	uint32_t labels[MAX_DEPTH + 1] = { 0 }, shown = 0;
	size_t count = read_pruned(stacks, entry, labels);
	bool is_shortened = labels[1] == RARE_LABEL;

	assert_in_range(count, is_shortened ? 3 : whole->depth + 1, whole->depth + 1);
	assert_int_equal(labels[0], whole->frames[0] / 2);
	assert_int_equal(labels[count - 1], FUNCTIONS + task);
	for (size_t i = 1 + is_shortened; i + 1 < count; i++)
		assert_int_equal(labels[i], whole->frames[i + whole->depth + 1 - count] / 2);
	for (size_t i = 0; i < count; i++)
		shown |= 1U << labels[i];
	return shown;
}

static void check_pruning(size_t max_nodes, bool is_pruned)
{
	CLEANUP(profile_free) struct profile profile = make_profile();
	CLEANUP(stack_source_free) struct stack_source source = { &profile };
	CLEANUP(pruned_stacks_free) struct pruned_stacks stacks = { RARE_LABEL, max_nodes };
	CLEANUP(vec_free) omitted_cost_vec omitted = { 0 };
	uint64_t lacking[FUNCTIONS] = { 0 };
	size_t inner_nodes = 0;

	for (uint32_t i = 0; i < FRAMES; i++)
		assert_ok(vec_push(&source.label_of_frame, i / 2));
	vec_for_each (entry, &profile.entries)
		assert_ok(vec_push(&source.head_of_entry, FUNCTIONS + entry->task));
	assert_ok(pruned_stacks_build(&stacks, &source, 1));
	assert_ok(pruned_stacks_sum_omitted(&stacks, &source, stacks.leaves.items, NULL, &omitted));
	assert_int_equal(stacks.least_share > 0, is_pruned);

	for (size_t i = 0; i < STACKS; i++) {
		const struct profile_entry *entry = &profile.entries.items[i];
		uint32_t seen = check_stack(&stacks, i, entry->task);

		for (size_t level = 0; level < plain[i].depth; level++) {
			uint32_t function = plain[i].frames[level] / 2;

			lacking[function] += seen >> function & 1 ? 0 : entry->weight.period;
			seen |= 1U << function;
		}
	}
	for (size_t i = 0; i < FUNCTIONS; i++)
		assert_int_equal(omitted.items[i].weight.period, lacking[i]);

	CLEANUP(index_map_free) struct index_map siblings = { 0 }, parents = { 0 };
	for (size_t i = 1; i < stacks.nodes.count; i++) {
		struct pruned_node node = stacks.nodes.items[i];

		assert_ok(index_map_set(&siblings, pair_key(node.parent, node.label), 0));
		assert_ok(index_map_set(&parents, node.parent, 0));
	}
	map_for_each (parent, &parents)
		inner_nodes += parent->key && stacks.nodes.items[parent->key].label != RARE_LABEL;
	assert_int_equal(siblings.count, stacks.nodes.count - 1);
	assert_in_range(inner_nodes, TASKS, MAX(max_nodes, (size_t)TASKS));
}

TEST(stacks_that_fit_are_whole)
{
	check_pruning((size_t)STACKS * MAX_DEPTH, false);
}

TEST(pruning_keeps_roots_and_leaves_and_accounts_for_the_rest)
{
	check_pruning(2000, true);
	check_pruning(50, true);
	check_pruning(1, true);
}

RUN_TESTS(cmocka_unit_test(a_stack_has_one_node_and_reads_back),
	  cmocka_unit_test(frames_that_no_other_stack_has_take_one_word_and_no_slot),
	  cmocka_unit_test(a_group_lists_stacks_of_any_depth),
	  cmocka_unit_test(batches_number_nodes_as_single_stacks_do),
	  cmocka_unit_test(stacks_that_fit_are_whole),
	  cmocka_unit_test(pruning_keeps_roots_and_leaves_and_accounts_for_the_rest))
