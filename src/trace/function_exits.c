#include "trace/function_exits.h"

#include "base/text.h"

enum {
	/* With more returns than this, a CPU may have no breakpoint for each. */
	FEW_RETURNS = 1,
	MAX_CALLERS = 32,
	/* Go's check for room on the stack is no longer. */
	STACK_CHECK_INSTRUCTIONS = 7,
	X86_CALL_OPCODE = 0xe8,
	X86_CALL_BYTES = 5,
};

struct placed_flow {
	uint64_t address, target;
	struct arch_flow flow;
};

typedef VEC(struct placed_flow) instruction_vec;

/* It stops at bytes that are no code, since what follows those may be out of step. */
static struct sonde_error *decode(const struct function_code *code, const struct symbol *symbol,
				  instruction_vec *instructions)
{
	struct cursor bytes = binary_symbol_code(code->binary, symbol);

	for (uint64_t address = symbol->start; cursor_left(&bytes);) {
		struct arch_flow flow =
			code->arch->calling->decode_flow(bytes.next, cursor_left(&bytes));

		TRY(vec_push(instructions,
			     (struct placed_flow){ address, address + flow.displacement, flow }));
		if (flow.kind == FLOW_INVALID)
			break;
		cursor_bytes(&bytes, flow.size_bytes);
		address += flow.size_bytes;
	}
	return NULL;
}

struct sonde_error *function_add_site(const struct function_code *code, uint64_t address,
				      enum site_role role, uint8_t traits, call_site_vec *sites)
{
	const struct elf_file *file = binary_code_file(code->binary);
	struct cursor bytes = elf_file_at_address(file, address);

	if (!cursor_left(&bytes))
		return NULL;
	return vec_push(sites, (struct call_site){ bytes.next - file->content.start, code->function,
						   role, traits });
}

static bool holds(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->start < symbol->size_bytes;
}

static bool is_own(const struct function_code *code, uint64_t address)
{
	vec_for_each (part, code->cold_parts)
		if (holds(*part, address))
			return true;
	return holds(code->symbol, address);
}

/*
 * A goroutine that needs a larger stack starts the function again, so its entry is past that check.
 */
static uint64_t find_go_entry(const struct function_code *code, const instruction_vec *instructions)
{
	uint64_t entry = code->symbol->start, growth = 0;
	bool grows = false;

	vec_for_each (instruction, instructions) {
		const struct symbol *callee =
			instruction->flow.kind == FLOW_CALL && instruction->flow.is_direct
				? binary_find_symbol(code->binary, instruction->target, 0)
				: NULL;

		grows |= callee && text_starts_with(callee->name, "runtime.morestack");
	}
	for (size_t i = 0; grows && i < MIN(instructions->count, (size_t)STACK_CHECK_INSTRUCTIONS);
	     i++) {
		const struct placed_flow *instruction = &instructions->items[i];

		if (instruction->flow.kind != FLOW_BRANCH ||
		    instruction->target != (growth ?: instruction->target))
			continue;
		growth = instruction->target;
		entry = instruction->address + instruction->flow.size_bytes;
	}
	return entry;
}

static uint8_t judge_jump(const struct function_code *code, const struct placed_flow *jump,
			  uint64_t entry)
{
	if (!jump->flow.is_direct)
		return jump->flow.is_through_slot ? SITE_HAS_TAIL_CALLS | SITE_HAS_COMPUTED_JUMPS
						  : SITE_HAS_COMPUTED_JUMPS;
	if (jump->target == entry)
		return SITE_IS_LOOP_HEAD;
	return is_own(code, jump->target) ? 0 : SITE_HAS_TAIL_CALLS;
}

/* Bytes that only look like a call would have a probe put in the middle of an instruction. */
static struct sonde_error *add_caller(const struct function_code *code, uint64_t return_address,
				      call_site_vec *sites)
{
	const struct symbol *caller = binary_find_symbol(code->binary, return_address - 1, 0);
	CLEANUP(vec_free) instruction_vec instructions = { 0 };

	if (caller && holds(caller, return_address))
		TRY(decode(code, caller, &instructions));
	vec_for_each (instruction, &instructions)
		if (instruction->flow.kind == FLOW_CALL &&
		    instruction->address + instruction->flow.size_bytes == return_address)
			return function_add_site(code, return_address, SITE_RETURN_ADDRESS, 0,
						 sites);
	return NULL;
}

static struct sonde_error *find_callers(const struct function_code *code,
					const struct elf_segment *segment, call_site_vec *sites)
{
	const struct arch_unwind *unwind = code->arch->unwind;
	struct cursor content =
		elf_file_at_address(binary_code_file(code->binary), segment->address);
	size_t size_bytes = MIN(cursor_left(&content), segment->file_bytes);
	bool is_x86 = unwind->link == ARCH_NO_REGISTER;
	struct arch_call call;

	for (size_t end = 8; end < size_bytes; end += is_x86 ? 1 : 4)
		if ((!is_x86 || content.next[end - X86_CALL_BYTES] == X86_CALL_OPCODE) &&
		    unwind->decode_call(content.next + end - 8, 0, &call) && call.is_direct &&
		    segment->address + end + call.displacement == code->symbol->start)
			TRY(add_caller(code, segment->address + end, sites));
	return NULL;
}

static struct sonde_error *add_callers(const struct function_code *code, call_site_vec *sites)
{
	size_t earlier_count = sites->count;

	vec_for_each (segment, &binary_code_file(code->binary)->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			TRY(find_callers(code, segment, sites));
	if (sites->count - earlier_count > MAX_CALLERS)
		sites->count = earlier_count;
	return NULL;
}

struct sonde_error *function_find_sites(const struct function_code *code, call_site_vec *sites)
{
	bool is_go = elf_file_section(binary_code_file(code->binary), ".go.buildinfo") &&
		     strchr(code->symbol->name, '.');
	CLEANUP(vec_free) instruction_vec instructions = { 0 };
	size_t earlier_count = sites->count;
	uint8_t traits = is_go ? SITE_IS_GO : 0;

	TRY(decode(code, code->symbol, &instructions));

	uint64_t entry = is_go ? find_go_entry(code, &instructions) : code->symbol->start;

	vec_for_each (part, code->cold_parts)
		TRY(decode(code, *part, &instructions));
	vec_for_each (instruction, &instructions) {
		if (instruction->flow.kind == FLOW_RETURN && instruction->address != entry)
			TRY(function_add_site(code, instruction->address, SITE_RETURN, 0, sites));
		else if (instruction->flow.kind == FLOW_RETURN ||
			 instruction->flow.kind == FLOW_INVALID)
			traits |= SITE_HAS_TAIL_CALLS;
		else if (instruction->flow.kind == FLOW_JUMP ||
			 instruction->flow.kind == FLOW_BRANCH)
			traits |= judge_jump(code, instruction, entry);
	}
	if (traits & SITE_HAS_TAIL_CALLS || sites->count - earlier_count > FEW_RETURNS)
		TRY(add_callers(code, sites));
	return function_add_site(code, entry, SITE_ENTRY, traits, sites);
}
