/* Runs arm64 instructions symbolically, as far as they concern the stack. */
#include "arch/arm64.h"
#include "arch/encoding.h"

/* Register 31 is the stack pointer in an address and in some sums, and elsewhere reads as zero. */
enum {
	ZERO_REGISTER = 31
};

static unsigned int register_at(uint32_t word, unsigned int shift)
{
	return word >> shift & 31;
}

static bool has_bit(uint32_t word, unsigned int bit)
{
	return word >> bit & 1;
}

static struct symbolic_value constant(uint32_t number)
{
	return (struct symbolic_value){ SYMBOLIC_ZERO, 0, { number } };
}

void arm64_state_init(struct arm64_state *state)
{
	*state = (struct arm64_state){ 0 };
	for (size_t number = 0; number < ARRAY_SIZE(state->registers); number++)
		state->registers[number].base = number;
}

static struct symbolic_value get(const struct arm64_state *state, unsigned int number)
{
	return number == ZERO_REGISTER ? constant(0) : state->registers[number];
}

static void set(struct arm64_state *state, unsigned int number, struct symbolic_value value)
{
	if (number != ZERO_REGISTER)
		state->registers[number] = value;
}

static void forget(struct arm64_state *state, unsigned int number)
{
	set(state, number, symbolic_unknown(&state->memory));
}

static struct symbolic_value add(struct arm64_state *state, struct symbolic_value value,
				 struct symbolic_value amount, bool subtracts)
{
	if (amount.base != SYMBOLIC_ZERO || amount.loads)
		return symbolic_unknown(&state->memory);
	return symbolic_plus(value, subtracts ? -amount.offsets[0] : amount.offsets[0]);
}

/* add and sub, in the forms that can have the stack pointer on either side. */
static void run_sum(struct arm64_state *state, uint32_t word, struct symbolic_value amount)
{
	bool is_64_bit = has_bit(word, 31), sets_flags = has_bit(word, 29);
	struct symbolic_value sum = is_64_bit ? add(state, state->registers[register_at(word, 5)],
						    amount, has_bit(word, 30))
					      : symbolic_unknown(&state->memory);

	if (sets_flags)
		set(state, register_at(word, 0), sum);
	else
		state->registers[register_at(word, 0)] = sum;
}

static void run_with_immediate(struct arm64_state *state, uint32_t word)
{
	unsigned int target = register_at(word, 0);

	if ((word & 0x1f800000) == 0x11000000)
		run_sum(state, word, constant((word >> 10 & 0xfff) << (has_bit(word, 22) * 12)));
	else if ((word & 0x7fe00000) == 0x52800000) /* mov, of 16 bits */
		set(state, target, constant(word >> 5 & 0xffff));
	else if ((word & 0x1f800000) == 0x12000000 && (word >> 29 & 3) != 3) /* and, orr, eor */
		state->registers[target] = symbolic_unknown(&state->memory);
	else
		forget(state, target);
}

static void run_with_registers(struct arm64_state *state, uint32_t word)
{
	struct symbolic_value second = get(state, register_at(word, 16));
	bool is_plain = (word & 0x7c00) == 0x6000;

	if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		set(state, register_at(word, 0), second);
	else if ((word & 0x1fe00000) == 0x0b200000)
		run_sum(state, word, is_plain ? second : symbolic_unknown(&state->memory));
	else if ((word & 0x1fe00000) != 0x1a400000) /* All but ccmp and ccmn have a target. */
		forget(state, register_at(word, 0));
}

/* A load or a store of one register or of two. */
struct transfer {
	uint8_t registers[2], count;
	bool is_load;
	/* It moves whole general registers, or none. */
	bool is_word, is_vector;
	/* From the base register to the address, and to what that register has afterwards. */
	uint32_t offset, step;
};

static struct transfer decode_pair(uint32_t word)
{
	unsigned int width = word >> 30, mode = word >> 23 & 3;
	bool is_vector = has_bit(word, 26);
	uint32_t offset = (uint32_t)encoding_signed(word >> 15, 7)
			  << (2 + (is_vector ? width : width >> 1));

	return (struct transfer){ { register_at(word, 0), register_at(word, 10) },
				  2,
				  .is_load = has_bit(word, 22),
				  .is_word = width == 2,
				  .is_vector = is_vector,
				  .offset = mode == 1 ? 0 : offset,
				  .step = mode & 1 ? offset : 0 };
}

static struct transfer decode_single(uint32_t word)
{
	unsigned int width = word >> 30, operation = word >> 22 & 3, mode = word >> 10 & 3;
	uint32_t offset = (uint32_t)encoding_signed(word >> 12, 9);
	bool is_prefetch = width == 3 && operation == 2;
	struct transfer transfer = { { register_at(word, 0) },
				     !is_prefetch,
				     .is_load = operation,
				     .is_word = width == 3,
				     .is_vector = has_bit(word, 26) };

	if (has_bit(word, 24)) {
		transfer.offset = (word >> 10 & 0xfff) << width;
	} else if (has_bit(word, 21)) {
		/* It has an index, or else is atomic and so also loads. */
		transfer.is_word = false;
		transfer.is_load |= mode != 2;
	} else {
		transfer.offset = mode == 1 ? 0 : offset;
		transfer.step = mode & 1 ? offset : 0;
	}
	return transfer;
}

static void run_transfer(struct arm64_state *state, uint32_t word, struct transfer transfer)
{
	struct symbolic_value *base = &state->registers[register_at(word, 5)];
	struct symbolic_value address = symbolic_plus(*base, transfer.offset);

	*base = symbolic_plus(*base, transfer.step);
	for (size_t i = 0; i < transfer.count && !transfer.is_vector; i++) {
		unsigned int number = transfer.registers[i];

		if (transfer.is_load && transfer.is_word)
			set(state, number, symbolic_load(&state->memory, address));
		else if (transfer.is_load)
			forget(state, number);
		else if (transfer.is_word)
			symbolic_store(&state->memory, address, get(state, number));
		address = symbolic_plus(address, sizeof(uint64_t));
	}
}

/* ld1 to ld4 and st1 to st4, which then move their base by a register or by what they took. */
static void run_stepping_vectors(struct arm64_state *state, uint32_t word)
{
	static const uint8_t counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	struct symbolic_value *base = &state->registers[register_at(word, 5)];
	bool takes_whole_vectors = !has_bit(word, 24);

	if (takes_whole_vectors && register_at(word, 16) == ZERO_REGISTER)
		*base = symbolic_plus(*base,
				      counts[word >> 12 & 15] * (has_bit(word, 30) ? 16 : 8));
	else
		*base = symbolic_unknown(&state->memory);
}

static void run_memory_access(struct arm64_state *state, uint32_t word)
{
	if ((word & 0x38000000) == 0x28000000)
		run_transfer(state, word, decode_pair(word));
	else if ((word & 0x38000000) == 0x38000000)
		run_transfer(state, word, decode_single(word));
	else if ((word & 0xbe800000) == 0x0c800000)
		run_stepping_vectors(state, word);
	/* Loads of a literal, and those that are exclusive or ordered. */
	else if ((word & 0x3f000000) == 0x18000000 || (word & 0x3f400000) == 0x08400000)
		forget(state, register_at(word, 0));
}

/*
 * mrs; fmov, umov and smov. Others that write a general register are taken to leave it alone: no
 * code that works keeps its frame or its return address in one that they change.
 */
static bool moves_to_general_register(uint32_t word)
{
	return (word & 0xfff00000) == 0xd5300000 || (word & 0x7f27fc00) == 0x1e260000 ||
	       (word & 0xbfe0ec00) == 0x0e002c00;
}

bool arm64_state_run(struct arm64_state *state, uint32_t word)
{
	if ((word & 0x1c000000) == 0x10000000)
		run_with_immediate(state, word);
	else if ((word & 0x0e000000) == 0x0a000000)
		run_with_registers(state, word);
	else if ((word & 0x0a000000) == 0x08000000)
		run_memory_access(state, word);
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
		state->registers[register_at(word, 0)] = symbolic_unknown(&state->memory);
	else if (moves_to_general_register(word))
		forget(state, register_at(word, 0));
	/* udf, brk, hlt */
	return word >> 16 && word >> 21 != 0x6a1 && word >> 21 != 0x6a2;
}
