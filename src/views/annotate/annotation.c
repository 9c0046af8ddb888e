/* What the parts of annotating all build on. */
#include "views/annotate/annotator.h"

struct sonde_error *annotator_keep_name(struct annotator *annotator, const char **name)
{
	TRY(buffer_check(&annotator->scratch));
	TRY(intern_string(&annotator->names, buffer_string(&annotator->scratch), name));
	buffer_clear(&annotator->scratch);
	return NULL;
}

struct sonde_error *annotator_new_weights(const struct annotator *annotator, struct arena *arena,
					  struct profile_weight **weights)
{
	/* With no recording there are no events, but event 0 can still be asked for. */
	*weights = arena_alloc(arena, MAX(annotator->profile->events.count, 1) * sizeof(**weights));
	return *weights ? NULL : error_no_memory();
}

uint32_t annotation_find(const struct annotation *annotation, uint64_t address)
{
	const struct annotated_instruction *instructions = annotation->instructions.items;
	const struct symbol *symbol = annotation->function->symbol;
	uint64_t into = address - symbol->start;

	if (into >= symbol->size_bytes)
		return ANNOTATE_NONE;
	return PARTITION_POINT(i, annotation->instructions.count,
			       instructions[i].code.address - symbol->start <= into) -
	       1;
}

struct source_origin annotation_origin_at(const struct annotation *annotation,
					  const struct source_frame *frame)
{
	struct source_origin origin = annotation->origin;

	if (frame->md5)
		memcpy(origin.md5, frame->md5, sizeof(origin.md5));
	vec_for_each (file, &annotation->misfits)
		origin.is_misfit |= *file == frame->file;
	return origin;
}

void annotation_free(struct annotation *annotation)
{
	vec_free(&annotation->instructions);
	vec_free(&annotation->lines);
	vec_free(&annotation->parts);
	vec_free(&annotation->misfits);
	arena_free(&annotation->arena);
	*annotation = (struct annotation){ 0 };
}
