/* Rows and call graphs of profiles whose functions are single letters. */
#include <inttypes.h>

#include "base/buffer.h"
#include "support/unit.h"
#include "views/report/call_graph.h"

static const char *const letters[] = { "a", "b", "c", "d", "e" };
static const char *const comms[] = { "one", "two" };

static struct profile empty_profile(void)
{
	struct profile profile = { 0 };

	for (uint32_t i = 0; i < ARRAY_SIZE(letters); i++) {
		assert_ok(
			vec_push(&profile.functions, (struct profile_function){ letters[i], "x" }));
		assert_ok(vec_push(&profile.frames, (struct profile_frame){ i }));
	}
	for (int i = 0; i < 2; i++)
		assert_ok(vec_push(&profile.tasks, (struct profile_task){ 1, 10 + i, comms[i] }));
	return profile;
}

/* @stack starts at the root. */
static void add(struct profile *profile, uint32_t task, const char *stack, uint64_t period)
{
	struct profile_entry entry = { .task = task, .weight = { 1, period } };

	for (; *stack; stack++)
		assert_ok(stack_table_descend(&profile->stacks, &entry.node, *stack - 'a'));
	assert_ok(vec_push(&profile->entries, entry));
}

static struct profile recursive_profile(void)
{
	struct profile profile = empty_profile();

	add(&profile, 0, "abbbc", 40);
	add(&profile, 0, "abc", 30);
	add(&profile, 1, "adc", 20);
	add(&profile, 1, "ab", 9);
	add(&profile, 1, "e", 1);
	return profile;
}

static struct rows rows_of(const struct profile *profile, const char *keys, bool children)
{
	struct row_options options = { .children = children };
	struct rows rows = { 0 };

	assert_ok(sort_keys_parse(keys, &options.keys));
	assert_ok(rows_build(profile, 0, &options, &rows));
	return rows;
}

static void assert_rows(const struct profile *profile, const char *keys, bool children,
			const char *expected)
{
	CLEANUP(rows_free) struct rows rows = rows_of(profile, keys, children);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	vec_for_each (row, &rows.list) {
		for (size_t i = 0; i < rows.options.keys.count; i++)
			buffer_printf(&text, "%s ",
				      row_text(&rows, row, &rows.options.keys.items[i]));
		buffer_printf(&text, "%" PRIu64 "/%" PRIu64 "; ", row->self.period,
			      row->children.period);
	}
	assert_string_equal(buffer_string(&text), expected);
}

/* In @expected, a step has a dot for each level of depth. */
static void assert_graph(bool children, struct graph_options options, const char *function,
			 const char *expected)
{
	CLEANUP(profile_free) struct profile profile = recursive_profile();
	CLEANUP(rows_free) struct rows rows = rows_of(&profile, "sym", children);
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	/* Every row is filled in, so that one which left something behind is noticed. */
	vec_for_each (row, &rows.list) {
		assert_ok(call_graph_fill(&graph, &rows, row, &options));
		if (strcmp(row_text(&rows, row, &rows.options.keys.items[0]), function) != 0)
			continue;
		vec_for_each (step, &graph.steps)
			buffer_printf(&text, "%.*s%s%" PRIu64 " ", (int)step->depth, "........",
				      letters[step->function], step->weight.period);
	}
	assert_string_equal(buffer_string(&text), expected);
}

TEST(recursion_counts_once_for_each_stack)
{
	CLEANUP(profile_free) struct profile profile = recursive_profile();

	assert_rows(&profile, "sym", false, "c 90/0; b 9/0; e 1/0; ");
	assert_rows(&profile, "sym", true, "a 0/99; c 90/90; b 9/79; d 0/20; e 1/1; ");
	assert_rows(&profile, "dso", true, "x 100/100; ");
	assert_rows(&profile, "comm", true, "one 70/70; two 30/30; ");
	assert_rows(&profile, "comm,sym", false, "one c 70/0; two c 20/0; two b 9/0; two e 1/0; ");
}

TEST(graphs_go_up_and_down)
{
	struct graph_options down = { GRAPH_CALLER }, up = { GRAPH_CALLEE };

	assert_graph(true, down, "b", "b79 .b40 ..b40 ...c40 .c30 ");
	assert_graph(true, up, "b", "b79 .a79 ");
	assert_graph(false, down, "c", "a90 .b70 ..b40 ...b40 ....c40 ..c30 .d20 ..c20 ");
	assert_graph(false, down, "b", "a9 .b9 ");
	assert_graph(false, up, "c", "c90 .b70 ..b40 ...b40 ....a40 ..a30 .d20 ..a20 ");
	up.min_percent = 40;
	assert_graph(false, up, "c", "c90 .b70 ..b40 ...b40 ....a40 ");
	assert_graph(false, up, "b", "");
}

TEST(files_with_one_name_stay_apart)
{
	CLEANUP(profile_free) struct profile profile = empty_profile();
	const char *files[] = { "/net/mod.rs", "/disk/mod.rs", "/src/main.rs", "/src/main.rs" };

	for (size_t i = 0; i < ARRAY_SIZE(letters); i++) {
		if (i < ARRAY_SIZE(files))
			profile.frames.items[i] =
				(struct profile_frame){ i, .file = files[i], .line = 1 + i };
		add(&profile, 0, letters[i], 10 - i);
	}
	assert_rows(&profile, "srcfile", false,
		    "main.rs 15/0; /net/mod.rs 10/0; /disk/mod.rs 9/0; ?? 6/0; ");
	assert_rows(
		&profile, "srcline", false,
		"/net/mod.rs:1 10/0; /disk/mod.rs:2 9/0; main.rs:3 8/0; main.rs:4 7/0; ??:0 6/0; ");
}

TEST(children_agree_with_a_count_stack_by_stack)
{
	CLEANUP(profile_free) struct profile profile = empty_profile();
	uint64_t expected[ARRAY_SIZE(comms)][ARRAY_SIZE(letters)] = { 0 }, seed = 1;

	for (int i = 0; i < 500; i++) {
		uint32_t task = unit_random(&seed) % 2, period = unit_random(&seed) % 1000;
		char stack[9] = { 0 };

		for (size_t depth = 1 + unit_random(&seed) % 8; depth--;)
			stack[depth] = 'a' + unit_random(&seed) % ARRAY_SIZE(letters);
		add(&profile, task, stack, period);
		for (size_t letter = 0; letter < ARRAY_SIZE(letters); letter++)
			expected[task][letter] += strstr(stack, letters[letter]) ? period : 0;
	}

	CLEANUP(rows_free) struct rows rows = rows_of(&profile, "tid,sym", true);
	assert_int_equal(rows.list.count, ARRAY_SIZE(comms) * ARRAY_SIZE(letters));
	vec_for_each (row, &rows.list)
		assert_int_equal(row->children.period, expected[row->task][row->frame]);
}

TEST(a_very_deep_stack_needs_no_deep_recursion)
{
	enum {
		DEPTH = 200000
	};
	CLEANUP(profile_free) struct profile profile = empty_profile();
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };
	static char stack[DEPTH + 1];

	add(&profile, 0, memset(stack, 'a', DEPTH), 1);

	CLEANUP(rows_free) struct rows rows = rows_of(&profile, "sym", true);
	assert_ok(call_graph_fill(&graph, &rows, rows.list.items,
				  &(struct graph_options){ GRAPH_CALLER }));
	assert_int_equal(graph.steps.count, DEPTH);
}

RUN_TESTS(cmocka_unit_test(recursion_counts_once_for_each_stack),
	  cmocka_unit_test(graphs_go_up_and_down), cmocka_unit_test(files_with_one_name_stay_apart),
	  cmocka_unit_test(children_agree_with_a_count_stack_by_stack),
	  cmocka_unit_test(a_very_deep_stack_needs_no_deep_recursion))
