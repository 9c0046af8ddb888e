#include "record/managed_stacks.h"

#include "base/text.h"

/* Samples are put in order within a few rounds. */
#define HOLD_NS (2 * NS_PER_SECOND)

enum {
	/* What code may use below its stack pointer. */
	RED_ZONE_BYTES = 128
};

struct sample_key {
	uint64_t time_ns;
	int32_t tid;
};

static uint64_t hash_key(struct sample_key key)
{
	return hash_combine(hash_u64(key.time_ns), key.tid);
}

static bool equal_key(struct sample_key a, struct sample_key b)
{
	return a.time_ns == b.time_ns && a.tid == b.tid;
}

DEFINE_MAP(stack_map, struct sample_key, struct managed_stack, hash_key, equal_key)

struct definition {
	struct managed_frame frame;
	bool is_written;
};

struct entry {
	uint64_t word;
	enum {
		ENTRY_NATIVE,
		ENTRY_MACHINERY,
		ENTRY_MANAGED
	} kind;
};

struct managed_stacks {
	VEC(struct definition) definitions;
	struct arena arena;
	struct stack_map held;
	struct managed_stack taken;

	/* The chain that is being woven, from its leaf outwards. */
	VEC(struct entry) entries;
	u64_vec words;
};

struct sonde_error *managed_stacks_new(struct managed_stacks **stacks)
{
	*stacks = calloc(1, sizeof(**stacks));
	return *stacks ? NULL : error_no_memory();
}

void managed_stacks_free(struct managed_stacks *stacks)
{
	if (!stacks)
		return;
	vec_free(&stacks->definitions);
	arena_free(&stacks->arena);
	map_for_each (entry, &stacks->held)
		managed_stack_free(&entry->value);
	stack_map_free(&stacks->held);
	managed_stack_free(&stacks->taken);
	vec_free(&stacks->entries);
	vec_free(&stacks->words);
	free(stacks);
}

static struct sonde_error *add_definition(struct managed_stacks *stacks,
					  const struct record *record)
{
	struct cursor body = record_body(record);
	const void *copy = arena_copy(&stacks->arena, body.next, cursor_left(&body));

	if (!copy)
		return error_no_memory();
	body = cursor_over(copy, cursor_left(&body));

	struct definition definition = { managed_frame_decode(&body) };

	if (stacks->definitions.count == MANAGED_MAX_FRAMES)
		cursor_fail(&body);
	TRY(cursor_check(&body, "a runtime's frame"));
	return vec_push(&stacks->definitions, definition);
}

struct sonde_error *managed_stacks_add(struct managed_stacks *stacks, const struct record *record)
{
	CLEANUP(managed_stack_free) struct managed_stack stack = { 0 };
	struct stack_map_entry *entry;
	bool is_new;

	if (record->type == RECORD_MANAGED_FRAME)
		return add_definition(stacks, record);
	TRY(managed_stack_decode(record, &stack));
	TRY(stack_map_insert(&stacks->held,
			     (struct sample_key){ stack.head.time_ns, stack.head.tid }, &entry,
			     &is_new));
	if (is_new || !(stack.head.flags & MANAGED_IS_STAND_IN)) {
		managed_stack_free(&entry->value);
		entry->value = TAKE(stack);
	}
	return NULL;
}

const struct managed_stack *managed_stacks_take(struct managed_stacks *stacks, int32_t tid,
						uint64_t time_ns)
{
	struct sample_key key = { time_ns, tid };
	const struct managed_stack *held = stack_map_find(&stacks->held, key);

	if (!held)
		return NULL;
	managed_stack_free(&stacks->taken);
	stacks->taken = *held;
	stack_map_remove(&stacks->held, key);
	return &stacks->taken;
}

struct sonde_error *managed_stacks_expire(struct managed_stacks *stacks, uint64_t time_ns)
{
	CLEANUP(vec_free) VEC(struct sample_key) old = { 0 };

	map_for_each (entry, &stacks->held)
		if (entry->key.time_ns + HOLD_NS < time_ns)
			TRY(vec_push(&old, entry->key));
	vec_for_each (key, &old) {
		managed_stack_free(stack_map_find(&stacks->held, *key));
		stack_map_remove(&stacks->held, *key);
	}
	return NULL;
}

void managed_stacks_start_over(struct managed_stacks *stacks)
{
	vec_for_each (definition, &stacks->definitions)
		definition->is_written = false;
}

static struct sonde_error *insert_token(struct managed_stacks *stacks,
					const struct weaving *weaving, size_t index,
					uint32_t number, int kind)
{
	if (number >= stacks->definitions.count)
		return error_new(SONDE_ERROR_FORMAT, "a runtime's stack has an undefined frame");

	struct definition *definition = &stacks->definitions.items[number];

	if (!definition->is_written) {
		const struct managed_head *head = &weaving->stack->head;

		definition->is_written = true;
		definition->frame.author = (struct managed_author){ head->started_ns, head->user };
		build_token_definition(weaving->definitions, number, &definition->frame);
	}
	return vec_splice(&stacks->entries, index, 0,
			  (&(struct entry){ TOKEN_FRAME + number, kind }), 1);
}

/* Puts the frames of @step at *@index, and moves that past them. */
static struct sonde_error *insert_step(struct managed_stacks *stacks, const struct weaving *weaving,
				       const struct managed_step *step, size_t *index)
{
	for (uint32_t i = 0; i < step->frame_count; i++)
		TRY(insert_token(stacks, weaving, (*index)++,
				 weaving->stack->frames.items[step->first_frame + i],
				 ENTRY_MANAGED));
	return NULL;
}

/* Whether @step, of an interpreter that is native code, belongs to the frame at @level. */
static bool is_run_by(const struct weaving *weaving, const struct managed_step *step, size_t level)
{
	const struct unwind_chain *chain = weaving->chain;

	if (step->sp && level + 1 < chain->count && chain->places[level + 1].sp)
		return step->sp + RED_ZONE_BYTES >= chain->places[level].sp &&
		       step->sp < chain->places[level + 1].sp;
	return range_holds(weaving->stack->head.loop, chain->addresses[level]);
}

static bool is_machinery(const struct weaving *weaving, size_t level)
{
	const struct managed_head *head = &weaving->stack->head;
	const uint64_t *addresses = weaving->chain->addresses;

	if (weaving->chain->places[level].step || range_holds(head->machinery, addresses[level]))
		return true;
	/* A trampoline, which would name the function a second time. */
	return level && range_holds(head->loop, addresses[level - 1]) &&
	       !weaving->find_library(weaving->context, addresses[level]);
}

static bool is_c_library(const char *name)
{
	return name && (text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
			text_starts_with(name, "libpthread") || text_starts_with(name, "ld-"));
}

/*
 * An interpreter's own list is whole even where the native stack is not. If nothing but its
 * start-up lies outside of that list, the outermost function is the root, whatever the copy's size.
 */
static void root_at_interpreter(struct managed_stacks *stacks, const struct weaving *weaving,
				size_t outside)
{
	struct entry *first = stacks->entries.items + outside;
	struct entry *past = stacks->entries.items + stacks->entries.count;

	for (const struct entry *entry = first; entry < past; entry++)
		if (entry->kind == ENTRY_NATIVE &&
		    !is_c_library(weaving->find_library(weaving->context, entry->word)))
			return;
	for (struct entry *entry = first; entry < past; entry++)
		entry->kind = ENTRY_MACHINERY;
	weaving->chain->truncation = TRUNCATION_NONE;
}

/* The steps from @next on have not found their native frames. *@outside is past those that have. */
static struct sonde_error *add_rest(struct managed_stacks *stacks, const struct weaving *weaving,
				    size_t next, size_t *outside)
{
	const struct managed_stack *stack = weaving->stack;

	if (weaving->chain->truncation) {
		/* Beside machinery, what is missing is most likely more of that. */
		bool is_notable = !*outside && vec_last(&stacks->entries)->kind == ENTRY_NATIVE;

		TRY(insert_token(stacks, weaving, stacks->entries.count, MANAGED_FRAME_GAP,
				 is_notable ? ENTRY_MANAGED : ENTRY_MACHINERY));
	}
	if (weaving->chain->truncation || !*outside)
		*outside = stacks->entries.count;
	for (; next < stack->steps.count; next++)
		TRY(insert_step(stacks, weaving, &stack->steps.items[next], outside));
	return NULL;
}

static struct sonde_error *list_entries(struct managed_stacks *stacks,
					const struct weaving *weaving)
{
	const struct managed_stack *stack = weaving->stack;
	const struct unwind_chain *chain = weaving->chain;
	bool is_interpreter = stack->steps.count && !stack->steps.items[0].pc;
	size_t next = is_interpreter ? 0 : stack->steps.count, outside = 0;

	stacks->entries.count = 0;
	for (size_t level = 0; level < chain->count; level++) {
		const struct managed_step *step = chain->places[level].step;

		/* The sampled address stays, as readers expect it at the start of a chain. */
		if (!level || !step || !step->frame_count)
			TRY(vec_push(&stacks->entries, (struct entry){ chain->addresses[level],
								       is_machinery(weaving, level)
									       ? ENTRY_MACHINERY
									       : ENTRY_NATIVE }));
		if (next < stack->steps.count &&
		    is_run_by(weaving, &stack->steps.items[next], level))
			step = &stack->steps.items[next++];
		if (!step)
			continue;
		outside = stacks->entries.count;
		TRY(insert_step(stacks, weaving, step, &outside));
	}
	weaving->chain->is_stand_in = stack->head.flags & MANAGED_IS_STAND_IN && outside;
	if (next < stack->steps.count && !(stack->head.flags & MANAGED_IS_STAND_IN))
		TRY(add_rest(stacks, weaving, next, &outside));
	if (is_interpreter && outside)
		root_at_interpreter(stacks, weaving, outside);
	return NULL;
}

/* Machinery that native code has called, and that runs no managed code, is a callee like any. */
static struct sonde_error *list_words(struct managed_stacks *stacks)
{
	const struct entry *entries = stacks->entries.items;
	size_t count = stacks->entries.count, run = 0;

	stacks->words.count = 0;
	for (size_t i = 0; i < count; i++) {
		TRY(vec_push(&stacks->words, entries[i].word));
		run = entries[i].kind == ENTRY_MACHINERY ? run + 1 : 0;
		if (run && ((i + 1 < count && entries[i + 1].kind == ENTRY_MANAGED) ||
			    (i >= run && entries[i - run].kind == ENTRY_MANAGED &&
			     (i + 1 == count || entries[i + 1].kind == ENTRY_NATIVE))))
			TRY(vec_push(&stacks->words, TOKEN_MACHINERY + run));
	}
	return NULL;
}

struct sonde_error *managed_stacks_weave(struct managed_stacks *stacks,
					 const struct weaving *weaving)
{
	struct unwind_chain *chain = weaving->chain;

	if (!chain->places || !chain->count)
		return NULL;
	TRY(list_entries(stacks, weaving));
	TRY(list_words(stacks));
	chain->addresses = stacks->words.items;
	chain->count = stacks->words.count;
	chain->places = NULL;
	return NULL;
}
