/* What the addresses in a function's instructions stand for. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/binary.h"
#include "views/annotate/annotator.h"

enum {
	/* Shorter runs of letters are as likely to be part of a number. */
	MIN_STRING_BYTES = 3,
	MAX_STRING_BYTES = 40,
	MAX_STUB_INSTRUCTIONS = 6,
};

struct target_namer {
	struct annotator *annotator;
	struct annotator_binary *home;
	/* Null for JIT code. */
	struct elf_file *file;
	struct annotation *annotation;
	struct buffer *name;
};

static const struct relocated_slot *find_slot(const struct target_namer *namer, uint64_t address,
					      size_t size_bytes)
{
	struct annotator_binary *home = namer->home;

	if (!home->has_slots && namer->file)
		notes_demote(namer->annotator->options.notes,
			     relocated_slots_read(namer->file, &home->slots));
	home->has_slots = true;
	return relocated_slots_find(&home->slots, address, size_bytes);
}

static const struct symbol *find_symbol(const struct target_namer *namer, uint64_t address)
{
	struct binary *binary = namer->home->binary;

	/* Which of the codes at one address was meant is not known. */
	if (binary_changes_over_time(binary, address))
		return NULL;
	return binary_find_symbol(binary, address, UINT64_MAX);
}

static const struct elf_section *find_section(const struct target_namer *namer, uint64_t address)
{
	if (namer->file)
		vec_for_each (section, &namer->file->sections)
			if ((section->flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
			    address - section->address < section->size_bytes)
				return section;
	return NULL;
}

static void append_offset(struct buffer *name, uint64_t offset)
{
	if (offset)
		buffer_printf(name, "+0x%" PRIx64, offset);
}

static bool append_symbol(const struct target_namer *namer, uint64_t address)
{
	const struct symbol *symbol = find_symbol(namer, address);

	if (!symbol)
		return false;
	symbol_demangle(symbol, DEMANGLE_NAME, namer->name);
	/* An ARM stub has a second entry for Thumb callers. */
	if (!(symbol->flags & SYMBOL_PLT))
		append_offset(namer->name, address - symbol->start);
	return true;
}

/* The function or variable whose address the loader puts at @address. */
static bool append_slot(const struct target_namer *namer, uint64_t address, const char *suffix)
{
	const struct relocated_slot *slot = find_slot(namer, address, 1);

	if (slot && slot->name)
		demangle(slot->name, DEMANGLE_NAME, namer->name);
	else if (!slot || !slot->value || !append_symbol(namer, slot->value))
		return false;
	buffer_append_string(namer->name, suffix);
	return true;
}

static bool append_string(const struct target_namer *namer, uint64_t address)
{
	static const char special[] = "\n\t\"\\", escapes[] = "nt\"\\";
	struct cursor content = elf_file_at_address(namer->file, address);
	const char *string = cursor_string(&content);
	size_t length = strnlen(string, MAX_STRING_BYTES);

	for (size_t i = 0; i < length; i++)
		if (!isprint((unsigned char)string[i]) && !strchr(special, string[i]))
			return false;
	if (length < MIN_STRING_BYTES)
		return false;
	buffer_append_string(namer->name, "\"");
	for (size_t i = 0; i < length; i++) {
		const char *escaped = strchr(special, string[i]);

		buffer_printf(namer->name, "%s%c", escaped ? "\\" : "",
			      escaped ? escapes[escaped - special] : string[i]);
	}
	buffer_append_string(namer->name, string[length] ? "\"..." : "\"");
	return true;
}

static bool append_data(const struct target_namer *namer, uint64_t address)
{
	if (append_symbol(namer, address))
		return true;

	const struct elf_section *section = find_section(namer, address);
	if (!section)
		return false;
	if (!text_starts_with(section->name, ".data") && section->flags & SHF_WRITE &&
	    append_slot(namer, address, "@got"))
		return true;
	if (text_starts_with(section->name, ".rodata") && append_string(namer, address))
		return true;
	buffer_append_string(namer->name, section->name);
	append_offset(namer->name, address - section->address);
	return true;
}

/*
 * Some linkers scatter stubs among the code, where they have no symbol, or one of the linker's own.
 * A stub loads one slot and jumps through it. It is decoded with the registers of its caller.
 */
static bool append_stub(const struct target_namer *namer, uint64_t address)
{
	const struct symbol *symbol = find_symbol(namer, address);
	uint64_t slot = 0;

	if (!namer->file ||
	    (symbol && !(symbol->flags & SYMBOL_UNNAMED) && symbol->standing != STANDING_LABEL))
		return false;

	struct cursor code = elf_file_at_address(namer->file, address);
	for (int i = 0; i < MAX_STUB_INSTRUCTIONS && cursor_left(&code); i++) {
		struct instruction next = disassembler_next(namer->home->disassembler, &code,
							    address, ARCH_MODE_NATIVE);

		if (next.has_reference)
			slot = next.reference;
		if (instruction_transfers(&next))
			return next.kind == INSTRUCTION_JUMP && !next.has_target && slot &&
			       append_slot(namer, slot, "@plt");
		address += next.size_bytes;
	}
	return false;
}

/* Compilers move a function's unlikely code to "NAME.cold". Jumps between the two are no calls. */
static bool is_other_half(const struct symbol *own, const struct symbol *other)
{
	const char *own_cold = strstr(own->name, ".cold"),
		   *other_cold = strstr(other->name, ".cold");
	size_t length = own_cold ? (size_t)(own_cold - own->name) : strlen(own->name);

	return (own_cold || other_cold) && strncmp(own->name, other->name, length) == 0 &&
	       (!other->name[length] || other->name + length == other_cold);
}

static struct sonde_error *name_target(const struct target_namer *namer,
				       struct annotated_instruction *instruction)
{
	struct annotation *annotation = namer->annotation;
	uint64_t target = instruction->code.target;

	if (instruction->code.kind != INSTRUCTION_CALL) {
		instruction->target_index = annotation_find(annotation, target);
		if (instruction->target_index != ANNOTATE_NONE) {
			annotation->instructions.items[instruction->target_index].label = 1;
			return NULL;
		}

		const struct symbol *other = find_symbol(namer, target);
		instruction->is_tail_call =
			!other || !is_other_half(annotation->function->symbol, other);
	}
	if (!append_stub(namer, target) && !append_symbol(namer, target))
		return NULL;
	return annotator_keep_name(namer->annotator, &instruction->target_name);
}

/* In an object file, an operand that the linker has yet to fill in holds no address. */
static struct sonde_error *name_unlinked(const struct target_namer *namer,
					 struct annotated_instruction *instruction)
{
	struct instruction *code = &instruction->code;
	const struct relocated_slot *slot = find_slot(namer, code->address, code->size_bytes);

	if (!slot || !slot->name || text_starts_with(slot->name, ".L"))
		return code->has_target ? name_target(namer, instruction) : NULL;

	bool is_target = TAKE(code->has_target);
	instruction->is_tail_call =
		is_target && code->kind != INSTRUCTION_CALL && slot->name[0] != '.';
	demangle(slot->name, DEMANGLE_NAME, namer->name);
	return annotator_keep_name(namer->annotator, is_target ? &instruction->target_name
							       : &instruction->reference_name);
}

static struct sonde_error *name_instruction(const struct target_namer *namer,
					    struct annotated_instruction *instruction)
{
	struct instruction *code = &instruction->code;

	if (namer->file && namer->file->type == ET_REL) {
		code->has_reference = false;
		return name_unlinked(namer, instruction);
	}
	if (code->has_target)
		return name_target(namer, instruction);
	if (code->has_reference && append_data(namer, code->reference))
		return annotator_keep_name(namer->annotator, &instruction->reference_name);
	return NULL;
}

struct sonde_error *annotate_names(struct annotator *annotator, struct annotator_binary *home,
				   struct annotation *annotation)
{
	struct target_namer namer = { annotator, home, binary_code_file(home->binary), annotation,
				      &annotator->scratch };
	uint32_t labels = 0;

	vec_for_each (instruction, &annotation->instructions)
		TRY(name_instruction(&namer, instruction));
	vec_for_each (instruction, &annotation->instructions)
		if (instruction->label)
			instruction->label = ++labels;
	return NULL;
}
