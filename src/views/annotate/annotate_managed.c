/* The lines of a function of Python, Java or JavaScript, which has no code to show beside them. */
#include "arch/arch.h"
#include "base/path.h"
#include "views/annotate/annotator.h"

/* A process's start is known only roughly, and its script may have been written just before. */
#define START_SLACK_NS (2 * NS_PER_SECOND)

enum {
	CONTEXT_LINES = 3,
	MAX_LINES = 100000,
};

static const struct arch source_text = { .name = "source" };

void annotate_span_line(struct indexed_function *indexed, const struct managed_frame *frame)
{
	struct symbol *lines = &indexed->lines;
	uint64_t first = frame->line - MIN(frame->line - !!frame->line, (uint32_t)CONTEXT_LINES);
	uint64_t past = (uint64_t)frame->line + CONTEXT_LINES + 1;

	if (lines->size_bytes) {
		past = MAX(past, lines->start + lines->size_bytes);
		first = MIN(first, lines->start);
	}
	*lines = (struct symbol){ .name = frame->function,
				  .start = first,
				  .size_bytes = MIN(past - first, (uint64_t)MAX_LINES) };
	indexed->function.symbol = lines;
	indexed->has_estimated_lines |= frame->is_line_estimated;
}

static uint64_t line_key(const struct managed_frame *function, uint32_t number)
{
	return hash_combine(annotate_managed_key(function), number);
}

static struct sonde_error *index_calling_line(struct annotator *annotator,
					      const struct managed_frame *frame, uint32_t *index)
{
	struct index_map_entry *entry;
	struct calling_line line = { 0 };
	bool is_new;

	TRY(index_map_insert(&annotator->calling_line_index, line_key(frame, frame->line), &entry,
			     &is_new));
	if (is_new) {
		entry->value = annotator->calling_lines.count;
		TRY(annotator_new_weights(annotator, &annotator->arena, &line.weights));
		TRY(vec_push(&annotator->calling_lines, line));
	}
	*index = entry->value;
	return NULL;
}

static void count_entry(struct annotator *annotator, const u32_vec *line_of_frame, uint32_t index)
{
	const struct profile_entry *entry = &annotator->profile->entries.items[index];
	const struct stack_table *stacks = &annotator->profile->stacks;

	for (uint32_t node = entry->node; node; node = stack_table_parent(stacks, node)) {
		uint32_t at = line_of_frame->items[stack_table_frame(stacks, node)];

		if (at == ANNOTATE_NONE)
			continue;

		struct calling_line *line = &annotator->calling_lines.items[at];

		if (line->entry <= index)
			weight_add(&line->weights[entry->event], entry->weight);
		line->entry = index + 1;
	}
}

struct sonde_error *annotate_count_calling_lines(struct annotator *annotator)
{
	const struct profile *profile = annotator->profile;
	CLEANUP(vec_free) u32_vec line_of_frame = { 0 };

	vec_for_each (frame, &profile->frames) {
		TRY(vec_push(&line_of_frame, ANNOTATE_NONE));
		if (frame->managed)
			TRY(index_calling_line(annotator, frame->managed,
					       vec_last(&line_of_frame)));
	}
	for (uint32_t i = 0; annotator->calling_lines.count && i < profile->entries.count; i++)
		count_entry(annotator, &line_of_frame, i);
	return NULL;
}

static struct sonde_error *add_line(struct annotator *annotator, struct annotation *annotation,
				    uint32_t number)
{
	const struct managed_frame *function = annotation->function->managed;
	struct source_frame *frame = arena_alloc(&annotation->arena, sizeof(*frame));
	struct annotated_line line = { function->file, number };
	const uint32_t *calling =
		index_map_find(&annotator->calling_line_index, line_key(function, number));

	if (!frame)
		return error_no_memory();
	*frame = (struct source_frame){ .file = function->file, .line = number };
	TRY(annotator_new_weights(annotator, &annotation->arena, &line.weights));
	line.children = calling ? annotator->calling_lines.items[*calling].weights : NULL;
	/* Such as "<string>" are no files. */
	if (!annotator->options.no_source && *line.file && *line.file != '<')
		TRY(source_texts_line(&annotator->texts, line.file, number, annotation->origin,
				      &line.text));
	TRY(vec_push(&annotation->lines, line));
	return vec_push(
		&annotation->instructions,
		(struct annotated_instruction){
			.code = { .address = number, .size_bytes = 1, .text = line.text ?: "" },
			.target_index = ANNOTATE_NONE,
			.line = annotation->lines.count - 1,
			.chain = { frame, 1 },
			.weights = line.weights });
}

struct sonde_error *annotate_managed(struct annotator *annotator,
				     const struct indexed_function *indexed,
				     struct annotation *annotation)
{
	const struct annotate_function *function = &indexed->function;
	const struct managed_author *author = &function->managed->author;
	const struct profile *profile = annotator->profile;

	if (indexed->has_estimated_lines)
		notes_warn(
			annotator->options.notes,
			"in compiled methods, samples lie on the line of the next call or check\n"
			"for exact lines, run Java with -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DebugNonSafepoints");
	annotation->arch = &source_text;
	/* Another user's recording can claim to be of anyone's process. */
	annotation->origin = (struct source_origin){ user_is_other(profile->owner) ? profile->owner
										   : author->user,
						     author->started_ns + START_SLACK_NS };
	TRY(vec_push(&annotation->parts,
		     (struct annotated_part){ function->name, .weights = indexed->weights }));
	for (uint32_t i = 0; i < indexed->lines.size_bytes; i++)
		TRY(add_line(annotator, annotation, indexed->lines.start + i));
	vec_for_each (index, &indexed->entries) {
		const struct profile_entry *entry = &profile->entries.items[*index];
		uint32_t at =
			annotation_find(annotation, entry_frame(profile, *index)->managed->line);

		at = MIN(at, annotation->lines.count - 1);
		weight_add(&annotation->lines.items[at].weights[entry->event], entry->weight);
	}
	return NULL;
}
