/* Decoding a function, and putting its samples and branches on its instructions. */
#include "views/annotate/annotator.h"

#include "binary/binary.h"
#include "binary/kernel/memory.h"

static struct sonde_error *explain_missing_code(const struct annotate_function *function)
{
	struct binary *binary = function->binary;
	enum binary_kind kind = binary ? binary_get_kind(binary) : BINARY_OTHER;
	const struct elf_file *file = binary ? binary_code_file(binary) : NULL;
	char id[BUILD_ID_TEXT_BYTES];

	if (function->is_marker)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "it is a marker that sonde adds, and has no code");
	if (kind == BINARY_KERNEL && !file)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "the kernel's code is in its vmlinux (build ID %s), which was not "
				 "found\ninstall the kernel's debug package, or name the file with "
				 "--vmlinux",
				 *build_id_format(binary_build_id(binary), id) ? id : "unknown");
	if (binary && binary_code_failure(binary))
		return error_new(SONDE_ERROR_NOT_FOUND, "%s", binary_code_failure(binary));
	if (!function->symbol)
		return error_new(SONDE_ERROR_NOT_FOUND, "no symbol says where its functions are");
	if (kind == BINARY_JIT)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "a perf map has the names of JIT code, but not its instructions\n"
				 "have the runtime write a jitdump, as with node --perf-prof");
	if (!file)
		return error_new(SONDE_ERROR_NOT_FOUND, "it has names from kallsyms, but no file");
	return error_new(SONDE_ERROR_FORMAT,
			 "%s lacks its code: it is cut short, or holds only debug info",
			 file->path);
}

/* For a function of which no file has the code. */
static struct sonde_error *read_from_kernel(const struct annotator *annotator,
					    const struct annotate_function *function,
					    struct buffer *code)
{
	enum binary_kind kind = function->symbol ? binary_get_kind(function->binary) : BINARY_OTHER;

	if ((kind != BINARY_KERNEL && kind != BINARY_MODULE) ||
	    binary_code_file(function->binary) || annotator->options.no_kernel_memory)
		return explain_missing_code(function);

	CLEANUP(sonde_error_freep)
	struct sonde_error *error = kernel_memory_read(function->binary, function->symbol, code);

	if (!error)
		return NULL;
	return error_advise(explain_missing_code(function),
			    "the kernel's memory does not serve either: %s\n"
			    "as root, 'sonde record --kcore' saves the code from there",
			    sonde_error_message(error));
}

static struct sonde_error *find_arch(const struct annotator *annotator, struct binary *binary,
				     const struct arch **arch)
{
	const struct elf_file *file = binary_code_file(binary);

	if (!file) {
		*arch = annotator->profile->arch;
		return *arch ? NULL
			     : error_new(SONDE_ERROR_UNSUPPORTED,
					 "the recording does not name a supported architecture");
	}

	bool big_endian = file->content.start[EI_DATA] == ELFDATA2MSB;
	*arch = arch_from_elf(file->machine, file->is_64_bit, big_endian);
	if (*arch)
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "%s is for an unsupported architecture (%d-bit %s-endian, ELF machine %u)",
			 file->path, file->is_64_bit ? 64 : 32, big_endian ? "big" : "little",
			 file->machine);
}

static bool read_file(void *file, uint64_t address, uint8_t bytes[4])
{
	struct cursor content = elf_file_at_address(file, address);
	const void *found = cursor_bytes(&content, 4);

	return found && memcpy(bytes, found, 4);
}

/* Where decoding has got to in a function. */
struct sweep {
	struct annotator_binary *home;
	const struct symbol *symbol;
	struct cursor code;
	/* The mode of code that no mapping symbol describes. */
	enum arch_mode_hint mode;
	/* One for each byte: an instruction above loads it as a constant. */
	VEC(bool) is_literal;
};

static void sweep_free(struct sweep *sweep)
{
	vec_free(&sweep->is_literal);
}

static struct instruction decode_next(struct sweep *sweep)
{
	struct disassembler *disassembler = sweep->home->disassembler;
	size_t into = sweep->symbol->size_bytes - cursor_left(&sweep->code);
	uint64_t address = sweep->symbol->start + into, end;
	enum code_state state = binary_code_state(sweep->home->binary, address, &end);
	struct cursor rest = sweep->code;
	struct instruction instruction;

	/* No instruction may run on into constants. */
	size_t room_bytes = MIN(cursor_left(&rest), MAX(end - address, 1));
	if (room_bytes > 2 && !sweep->is_literal.items[into] && sweep->is_literal.items[into + 2])
		room_bytes = 2;
	rest = cursor_split(&rest, room_bytes);

	if (state == CODE_DATA || sweep->is_literal.items[into])
		instruction = disassembler_next_data(disassembler, &rest, address);
	else
		instruction =
			disassembler_next(disassembler, &rest, address,
					  state == CODE_THUMB ? ARCH_MODE_ALTERNATE : sweep->mode);
	cursor_bytes(&sweep->code, instruction.size_bytes);

	/* Stripping takes the mapping symbols, but the loads still show where the constants are. */
	for (size_t i = 0; i < instruction.literal_bytes; i++)
		if (instruction.reference + i - sweep->symbol->start < sweep->is_literal.count)
			sweep->is_literal.items[instruction.reference + i - sweep->symbol->start] =
				true;
	return instruction;
}

static struct sonde_error *decode_function(const struct annotator *annotator,
					   struct annotator_binary *home, struct cursor code,
					   struct annotation *annotation)
{
	const struct symbol *symbol = annotation->function->symbol;
	CLEANUP(sweep_free) struct sweep sweep = { home, symbol, code, ARCH_MODE_NATIVE };
	struct code_memory memory = { read_file, binary_code_file(home->binary) };

	if (!home->disassembler)
		TRY(disassembler_new(annotation->arch, &home->disassembler));
	if (annotator->options.intel_syntax)
		TRY(disassembler_use_intel_syntax(home->disassembler));
	if (symbol->flags & (SYMBOL_UNNAMED | SYMBOL_JIT))
		sweep.mode = disassembler_guess_mode(home->disassembler, code);
	TRY(vec_resize(&sweep.is_literal, symbol->size_bytes));
	disassembler_begin(home->disassembler, symbol->start, memory.context ? &memory : NULL);

	while (cursor_left(&sweep.code)) {
		struct annotated_instruction next = { decode_next(&sweep),
						      .target_index = ANNOTATE_NONE,
						      .line = ANNOTATE_NONE };

		next.code.text = arena_strdup(&annotation->arena, next.code.text);
		if (!next.code.text)
			return error_no_memory();
		TRY(annotator_new_weights(annotator, &annotation->arena, &next.weights));
		TRY(vec_push(&annotation->instructions, next));
	}
	return NULL;
}

struct sonde_error *annotate_is_padding(struct annotator *annotator, struct annotator_binary *home,
					const struct symbol *stretch, bool *is_padding)
{
	struct annotate_function function = { .binary = home->binary, .symbol = stretch };
	CLEANUP(annotation_free) struct annotation annotation = { &function };

	TRY(find_arch(annotator, home->binary, &annotation.arch));
	TRY(decode_function(annotator, home, binary_symbol_code(home->binary, stretch),
			    &annotation));
	*is_padding = true;
	vec_for_each (instruction, &annotation.instructions)
		*is_padding &= !instruction_transfers(&instruction->code);
	return NULL;
}

/* A sample may point into an instruction: code can jump past a prefix, and bad bytes mislead. */
static void place_samples(const struct profile *profile, const struct indexed_function *indexed,
			  struct annotation *annotation)
{
	vec_for_each (index, &indexed->entries) {
		const struct profile_entry *entry = &profile->entries.items[*index];
		uint32_t at = annotation_find(annotation, entry_frame(profile, *index)->address);

		at = MIN(at, annotation->instructions.count - 1);
		weight_add(&annotation->instructions.items[at].weights[entry->event],
			   entry->weight);
	}
}

/* A run past a sure transfer did not happen: the CPU left out a branch, or was interrupted. */
static void place_run(struct annotated_instruction *first, struct annotated_instruction *last,
		      uint64_t count)
{
	for (const struct annotated_instruction *passed = first; passed < last; passed++)
		if (instruction_transfers(&passed->code) && !passed->code.is_conditional)
			return;
	for (struct annotated_instruction *reached = first; reached <= last; reached++)
		reached->flow.runs += count;
	last->flow.runs_ended += count;
}

static void place_branches(const struct profile *profile, const struct indexed_function *indexed,
			   struct annotation *annotation)
{
	struct annotated_instruction *instructions = annotation->instructions.items;

	vec_for_each (event, &profile->events)
		annotation->has_flow |= event->has_branches;
	vec_for_each (index, &indexed->branches) {
		const struct profile_branch *branch = &profile->branches.items[*index];
		const struct profile_frame *to = &profile->frames.items[branch->to];
		const struct profile_frame *from = &profile->frames.items[branch->from];
		uint32_t first = annotation_find(annotation, from->address);
		uint32_t last = to->binary == from->binary && to->symbol == from->symbol
					? annotation_find(annotation, to->address)
					: ANNOTATE_NONE;

		if (first == ANNOTATE_NONE)
			continue;
		if (!branch->is_run) {
			instructions[first].flow.taken += branch->count;
			instructions[first].flow.mispredicted += branch->mispredicted;
		} else if (last != ANNOTATE_NONE && first <= last &&
			   profile->events.items[branch->event].has_all_branches) {
			place_run(&instructions[first], &instructions[last], branch->count);
		}
	}
}

static struct sonde_error *annotate(struct annotator *annotator,
				    const struct indexed_function *indexed,
				    struct annotation *annotation)
{
	const struct annotate_function *function = &indexed->function;

	if (function->managed)
		return annotate_managed(annotator, indexed, annotation);

	struct cursor code = function->symbol
				     ? binary_symbol_code(function->binary, function->symbol)
				     : cursor_over(NULL, 0);

	CLEANUP(buffer_free) struct buffer copy = { 0 };

	if (!cursor_left(&code)) {
		TRY(read_from_kernel(annotator, function, &copy));
		code = cursor_over(copy.bytes.items, copy.bytes.count);
	}
	TRY(find_arch(annotator, function->binary, &annotation->arch));
	TRY(decode_function(annotator, indexed->home, code, annotation));
	if (annotator->options.keeps_encodings) {
		annotation->encodings =
			arena_copy(&annotation->arena, code.next, cursor_left(&code));
		if (!annotation->encodings)
			return error_no_memory();
	}
	place_samples(annotator->profile, indexed, annotation);
	place_branches(annotator->profile, indexed, annotation);
	TRY(annotate_names(annotator, indexed->home, annotation));
	return annotate_source(annotator, indexed->home, annotation);
}

struct sonde_error *annotator_annotate(struct annotator *annotator,
				       const struct annotate_function *function,
				       struct annotation *annotation)
{
	annotation->function = function;
	TRY_WRAP(annotate(annotator, container_of(function, struct indexed_function, function),
			  annotation),
		 "cannot annotate %s in %s", function->symbol ? function->name : "the code",
		 function->dso);
	return NULL;
}
