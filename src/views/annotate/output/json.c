/* An annotated function for programs. Nothing is folded. */
#include "arch/arch.h"
#include "binary/binary.h"
#include "views/annotate/output/writers.h"
#include "views/profile/output/weight_json.h"

static void write_weights(struct json *json, const struct annotate_view *view,
			  const struct profile_weight *weights)
{
	weight_write_json(json, weights[view->events.count ? view->events.items[0] : 0]);
	if (view->events.count < 2)
		return;
	json_begin_array(json, "events");
	vec_for_each (event, &view->events) {
		json_begin_object(json, NULL);
		weight_write_json(json, weights[*event]);
		json_end_object(json);
	}
	json_end_array(json);
}

static struct sonde_error *write_inlined(struct json *json, struct source_chain chain)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	json_begin_array(json, "inlined");
	for (const struct source_frame *frame = chain.frames;
	     frame < chain.frames + chain.count - 1; frame++) {
		buffer_clear(&name);
		demangle(frame->function ?: "", DEMANGLE_NAME, &name);
		json_begin_object(json, NULL);
		json_string(json, "name", buffer_string(&name));
		json_string(json, "call_file", frame[1].file ?: "");
		json_u64(json, "call_line", frame[1].line);
		json_end_object(json);
	}
	json_end_array(json);
	return buffer_check(&name);
}

static void write_addresses(struct json *json, const struct annotated_instruction *instruction)
{
	if (instruction->code.has_target)
		json_address(json, "target", instruction->code.target);
	if (instruction->target_name)
		json_string(json, "target_name", instruction->target_name);
	if (instruction->is_tail_call)
		json_bool(json, "tail_call", true);
	if (instruction->code.has_reference)
		json_address(json, "reference", instruction->code.reference);
	if (instruction->reference_name)
		json_string(json, "reference_name", instruction->reference_name);
	if (instruction->label)
		json_u64(json, "label", instruction->label);
}

static void write_flow(struct json *json, const struct annotated_flow *flow)
{
	if (!flow->taken && !flow->runs)
		return;
	json_u64(json, "taken", flow->taken);
	json_u64(json, "mispredicted", flow->mispredicted);
	if (flow->runs)
		json_double(json, "taken_rate", (double)flow->runs_ended / (double)flow->runs);
	if (flow->taken)
		json_double(json, "mispredicted_rate",
			    (double)flow->mispredicted / (double)flow->taken);
}

static struct sonde_error *write_instruction(struct json *json, const struct annotate_view *view,
					     const struct annotation *annotation,
					     const struct annotated_instruction *instruction,
					     struct buffer *text)
{
	const struct annotated_line *line = instruction->line == ANNOTATE_NONE
						    ? NULL
						    : &annotation->lines.items[instruction->line];

	buffer_clear(text);
	annotate_append_instruction(annotation, instruction, text);
	json_begin_object(json, NULL);
	json_address(json, "address", instruction->code.address);
	json_u64(json, "size", instruction->code.size_bytes);
	json_string(json, "text", buffer_string(text));
	json_string(json, "kind", instruction_kind_name(instruction->code.kind));
	write_addresses(json, instruction);
	write_weights(json, view, instruction->weights);
	if (instruction_transfers(&instruction->code))
		write_flow(json, &instruction->flow);
	json_string(json, "file", line ? line->file : "");
	json_u64(json, "line", line ? line->number : 0);
	if (instruction->chain.count > 1)
		TRY(write_inlined(json, instruction->chain));
	json_end_object(json);
	return buffer_check(text);
}

static void write_sources(struct json *json, const struct annotate_view *view,
			  const struct annotation *annotation)
{
	json_begin_array(json, "parts");
	vec_for_each (part, &annotation->parts) {
		json_begin_object(json, NULL);
		json_string(json, "name", part->name);
		json_bool(json, "inlined", part->inlined);
		write_weights(json, view, part->weights);
		json_end_object(json);
	}
	json_end_array(json);

	json_begin_array(json, "lines");
	vec_for_each (line, &annotation->lines) {
		json_begin_object(json, NULL);
		json_string(json, "file", line->file);
		json_u64(json, "line", line->number);
		json_string(json, "function", annotation->parts.items[line->part].name);
		json_string(json, "text", line->text);
		write_weights(json, view, line->weights);
		if (line->children) {
			json_begin_object(json, "children");
			write_weights(json, view, line->children);
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

struct sonde_error *annotate_write_json(struct json *json, const struct annotate_view *view,
					const struct annotation *annotation)
{
	const struct annotate_function *function = annotation->function;
	CLEANUP(buffer_free) struct buffer text = { 0 };

	json_begin_object(json, NULL);
	json_string(json, "name", function->name);
	json_string(json, "dso", function->dso);
	json_string(json, "arch", annotation->arch->name);
	json_address(json, "address", function->symbol->start);
	json_u64(json, "size", function->symbol->size_bytes);
	write_weights(json, view, function->weights);
	write_sources(json, view, annotation);
	json_begin_array(json, "instructions");
	if (!function->managed)
		vec_for_each (instruction, &annotation->instructions)
			TRY(write_instruction(json, view, annotation, instruction, &text));
	json_end_array(json);
	json_end_object(json);
	return NULL;
}
