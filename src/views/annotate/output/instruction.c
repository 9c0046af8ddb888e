/* An instruction's text, as every view shows it. */
#include <inttypes.h>

#include "views/annotate/output/writers.h"

void annotate_append_instruction(const struct annotation *annotation,
				 const struct annotated_instruction *instruction,
				 struct buffer *text)
{
	const struct instruction *code = &instruction->code;
	bool is_local = instruction->target_index != ANNOTATE_NONE;

	buffer_append(text, code->text,
		      is_local || instruction->target_name ? code->target_at : strlen(code->text));
	if (is_local) {
		const struct annotated_instruction *target =
			&annotation->instructions.items[instruction->target_index];

		buffer_printf(text, ".L%" PRIu32, target->label);
		if (code->target != target->code.address)
			buffer_printf(text, "+%" PRIu64, code->target - target->code.address);
	} else if (instruction->target_name) {
		buffer_append_string(text, instruction->target_name);
	}
	if (instruction->reference_name)
		buffer_printf(text, "  # %s", instruction->reference_name);
	if (instruction->is_tail_call)
		buffer_append_string(text, "  # tail call");
}
