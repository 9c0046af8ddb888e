#include "arch/x86_state.h"

static struct symbolic_value unknown(struct x86_state *state)
{
	return symbolic_unknown(&state->memory);
}

void x86_state_init(struct x86_state *state, uint8_t word_bytes)
{
	*state = (struct x86_state){ .word_bytes = word_bytes };
	for (size_t number = 0; number < X86_REGISTER_COUNT; number++)
		state->registers[number].base = number;
}

static void set(struct x86_state *state, unsigned int number, struct symbolic_value value)
{
	state->registers[number] = value;
	state->is_in_epilogue &= number != X86_SP;
}

static void push(struct x86_state *state, struct symbolic_value value)
{
	set(state, X86_SP, symbolic_plus(state->registers[X86_SP], -state->word_bytes));
	symbolic_store(&state->memory, state->registers[X86_SP], value);
}

static struct symbolic_value pop(struct x86_state *state)
{
	struct symbolic_value top = state->registers[X86_SP],
			      value = symbolic_load(&state->memory, top);

	symbolic_forget(&state->memory, top);
	set(state, X86_SP, symbolic_plus(top, state->word_bytes));
	return value;
}

static void pop_register(struct x86_state *state, unsigned int number)
{
	set(state, number, pop(state));
	state->is_in_epilogue = x86_is_callee_saved(state, number);
}

static struct symbolic_value address_of(struct x86_state *state,
					const struct x86_instruction *instruction)
{
	if (instruction->rm >= X86_REGISTER_COUNT)
		return unknown(state);
	return symbolic_plus(state->registers[instruction->rm], instruction->displacement);
}

static struct symbolic_value read_operand(struct x86_state *state,
					  const struct x86_instruction *instruction)
{
	return instruction->is_memory
		       ? symbolic_load(&state->memory, address_of(state, instruction))
		       : state->registers[instruction->rm];
}

static void write_operand(struct x86_state *state, const struct x86_instruction *instruction,
			  struct symbolic_value value)
{
	if (!instruction->is_memory)
		set(state, instruction->rm, value);
	else if (instruction->rm < X86_REGISTER_COUNT)
		symbolic_store(&state->memory, address_of(state, instruction), value);
}

/* The instructions that move or offset whole words. False for any other. */
static bool run_word_move(struct x86_state *state, const struct x86_instruction *instruction)
{
	struct symbolic_value in_register = state->registers[instruction->reg];
	uint32_t amount = instruction->immediate;

	switch (instruction->opcode) {
	case 0x05: /* add $n, %rax */
	case 0x2d: /* sub $n, %rax */
		set(state, X86_AX,
		    symbolic_plus(state->registers[X86_AX],
				  instruction->opcode == 0x05 ? amount : -amount));
		return true;
	case 0x81:
	case 0x83: /* Extension 0 adds, and 5 subtracts. */
		if (instruction->is_memory || (instruction->reg != 0 && instruction->reg != 5))
			return false;
		set(state, instruction->rm,
		    symbolic_plus(state->registers[instruction->rm],
				  instruction->reg ? -amount : amount));
		return true;
	case 0x87: /* xchg */
		set(state, instruction->reg, read_operand(state, instruction));
		write_operand(state, instruction, in_register);
		return true;
	case 0x89: /* mov */
		write_operand(state, instruction, in_register);
		return true;
	case 0x8b: /* mov */
		set(state, instruction->reg, read_operand(state, instruction));
		return true;
	case 0x8d: /* lea */
		set(state, instruction->reg, address_of(state, instruction));
		return true;
	default:
		return false;
	}
}

enum {
	WRITES_REG = 1,
	WRITES_RM = 2,
	WRITES_BYTE = 4
};

/*
 * Which operands the common integer instructions overwrite. The rest are taken to leave the
 * registers alone: no code that works keeps the address of its frame in one that they change.
 */
static unsigned int find_writes(const struct x86_instruction *instruction)
{
	unsigned int opcode = instruction->opcode, extension = instruction->reg & 7;
	unsigned int width = opcode & 1 ? 0 : WRITES_BYTE;

	switch (opcode) {
	case 0x00 ... 0x37: /* Arithmetic, short of cmp. */
		return opcode & 4 ? 0 : (opcode & 2 ? WRITES_REG : WRITES_RM) | width;
	case 0x80 ... 0x83:
		return extension == 7 ? 0 : WRITES_RM | width;
	case 0x86 ... 0x87: /* xchg */
		return WRITES_REG | WRITES_RM | width;
	case 0x88 ... 0x89: /* mov */
	case 0xc6 ... 0xc7:
	case 0xc0 ... 0xc1: /* Shifts. */
	case 0xd0 ... 0xd3:
		return WRITES_RM | width;
	case 0x8a ... 0x8b: /* mov */
		return WRITES_REG | width;
	case 0xf6 ... 0xf7: /* not, neg */
		return extension == 2 || extension == 3 ? WRITES_RM | width : 0;
	case 0xfe ... 0xff: /* inc, dec */
		return extension < 2 ? WRITES_RM | width : 0;
	case 0x40 ... 0x4f: /* inc, dec */
	case 0x63:          /* movslq */
	case 0x69:          /* imul */
	case 0x6b:
	case 0x1af:
	case 0x8d:            /* lea */
	case 0xb8 ... 0xbf:   /* mov $n */
	case 0x140 ... 0x14f: /* cmov */
	case 0x1b6 ... 0x1b8: /* movz, popcnt */
	case 0x1bc ... 0x1bf: /* bsf, bsr, movs */
		return WRITES_REG;
	default:
		return 0;
	}
}

static void forget_written(struct x86_state *state, const struct x86_instruction *instruction)
{
	unsigned int writes = find_writes(instruction);
	/* Without REX, bytes 4 to 7 are the second ones of the first four registers. */
	unsigned int mask = writes & WRITES_BYTE && !instruction->has_rex ? 3 : 15;

	if (writes & WRITES_REG)
		set(state, instruction->reg & mask, unknown(state));
	if (writes & WRITES_RM && !instruction->is_memory)
		set(state, instruction->rm & mask, unknown(state));
}

static enum x86_flow run_call(struct x86_state *state)
{
	for (size_t number = 0; number < X86_REGISTER_COUNT; number++)
		if (number != X86_SP && !x86_is_callee_saved(state, number))
			set(state, number, unknown(state));
	state->is_in_epilogue = false;
	return X86_FLOW_CALL;
}

/* A switch looks like a tail call, but for what comes before it and where its target is kept. */
static enum x86_flow run_indirect_jump(struct x86_state *state,
				       const struct x86_instruction *instruction)
{
	struct symbolic_value popped = symbolic_plus(state->registers[X86_SP], -state->word_bytes),
			      source;

	if (symbolic_source(read_operand(state, instruction), &source) &&
	    symbolic_are_equal(source, popped)) {
		set(state, X86_SP, popped);
		return X86_FLOW_RETURN;
	}
	return state->is_in_epilogue || instruction->rm == X86_IP ? X86_FLOW_RETURN
								  : X86_FLOW_INDIRECT_JUMP;
}

static enum x86_flow run_group_5(struct x86_state *state, const struct x86_instruction *instruction)
{
	switch (instruction->reg & 7) {
	case 2:
		return run_call(state);
	case 4:
		return run_indirect_jump(state, instruction);
	case 6:
		push(state, read_operand(state, instruction));
		return X86_FLOW_NEXT;
	case 0:
	case 1:
		forget_written(state, instruction);
		return X86_FLOW_NEXT;
	default:
		return X86_FLOW_TRAP;
	}
}

/* pusha and popa. The latter passes over the stack pointer. */
static void transfer_all(struct x86_state *state, bool pops)
{
	for (unsigned int i = 0; i <= X86_DI; i++) {
		if (!pops)
			push(state, state->registers[i]);
		else if (X86_DI - i == X86_SP)
			pop(state);
		else
			pop_register(state, X86_DI - i);
	}
}

enum x86_flow x86_state_run(struct x86_state *state, const struct x86_instruction *instruction)
{
	if (instruction->is_vector || (instruction->is_word && run_word_move(state, instruction)))
		return X86_FLOW_NEXT;

	switch (instruction->opcode) {
	case 0x50 ... 0x57:
		push(state, state->registers[instruction->reg]);
		return X86_FLOW_NEXT;
	case 0x58 ... 0x5f:
		pop_register(state, instruction->reg);
		return X86_FLOW_NEXT;
	case 0x60 ... 0x61:
		transfer_all(state, instruction->opcode & 1);
		return X86_FLOW_NEXT;
	case 0x68: /* push $n */
	case 0x6a:
	case 0x9c: /* pushf */
		push(state, unknown(state));
		return X86_FLOW_NEXT;
	case 0x8f:
		write_operand(state, instruction, pop(state));
		return X86_FLOW_NEXT;
	case 0x9d: /* popf */
		pop(state);
		return X86_FLOW_NEXT;
	case 0xc8: /* enter */
		push(state, state->registers[X86_BP]);
		set(state, X86_BP, state->registers[X86_SP]);
		set(state, X86_SP, unknown(state));
		return X86_FLOW_NEXT;
	case 0xc9: /* leave */
		set(state, X86_SP, state->registers[X86_BP]);
		pop_register(state, X86_BP);
		return X86_FLOW_NEXT;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return X86_FLOW_BRANCH;
	case 0xe9:
	case 0xeb:
		return X86_FLOW_JUMP;
	case 0xe8:
		if (instruction->immediate || state->word_bytes == 8)
			return run_call(state);
		/* That is how i386 code learns its own address. */
		push(state, unknown(state));
		return X86_FLOW_NEXT;
	case 0xc2:
	case 0xc3:
		return X86_FLOW_RETURN;
	case 0xff:
		return run_group_5(state, instruction);
	case 0xf4:  /* hlt */
	case 0x10b: /* ud2 */
		return X86_FLOW_HALT;
	case 0xca ... 0xcc: /* Far returns, and int3. */
	case 0xcf:          /* iret */
	case 0x1b9:         /* ud1, ud0 */
	case 0x1ff:
		return X86_FLOW_TRAP;
	default:
		forget_written(state, instruction);
		return X86_FLOW_NEXT;
	}
}
