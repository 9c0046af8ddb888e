#include "disasm/disassembler.h"

#include <inttypes.h>

#include "base/hash.h"
#include "disasm/llvm.h"

enum {
	MAX_INSTRUCTION_BYTES = 15,
	/* More than the four that a Thumb IT block makes conditional. */
	FLUSHING_INSTRUCTIONS = 8,
	LANDING_SLOTS = 128,
};

/* What was known at a jump forwards, for code that nothing runs into from above. */
struct landing {
	uint64_t address;
	uint64_t generation;
	struct known_registers known;
};

struct disassembler {
	const struct arch *arch;
	const struct instruction_set *set;
	/* By mode. */
	struct llvm_decoder *decoders[2];
	/* Null, or what words an instruction once it has been understood in AT&T's syntax. */
	struct llvm_decoder *intel;
	struct decoding decoding;
	char llvm_text[DECODING_TEXT_BYTES];
	char text[UINT8_MAX + 1];

	bool fell_through;
	/* Counts the functions begun, so that the landings need no clearing. */
	uint64_t generation;
	/* A collision costs only the name of a reference. */
	struct landing landings[LANDING_SLOTS];
};

static const struct instruction_set *instruction_set_of(const struct arch *arch)
{
	static const struct {
		const struct arch *arch;
		const struct instruction_set *set;
	} ports[] = {
		{ &arch_x86_64, &x86_64_instructions },   { &arch_i386, &i386_instructions },
		{ &arch_arm64, &arm64_instructions },     { &arch_arm, &arm_instructions },
		{ &arch_riscv64, &riscv64_instructions }, { &arch_ppc64le, &ppc64le_instructions },
		{ &arch_s390x, &s390x_instructions },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if (ports[i].arch == arch)
			return ports[i].set;
	return NULL;
}

struct sonde_error *disassembler_new(const struct arch *arch, struct disassembler **result)
{
	CLEANUP(disassembler_freep)
	struct disassembler *disassembler = calloc(1, sizeof(*disassembler));
	const struct instruction_set *set = instruction_set_of(arch);

	if (!disassembler)
		return error_no_memory();
	if (!set)
		return error_new(SONDE_ERROR_UNSUPPORTED, "%s code cannot be disassembled",
				 arch->name);
	disassembler->arch = arch;
	disassembler->set = set;
	disassembler->decoding.address_mask = arch->word_bytes == 8 ? UINT64_MAX : UINT32_MAX;
	for (size_t mode = 0; mode < ARRAY_SIZE(set->llvm_triples); mode++)
		if (set->llvm_triples[mode])
			TRY(llvm_decoder_new(set, set->llvm_triples[mode],
					     &disassembler->decoders[mode]));
	*result = TAKE(disassembler);
	return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	for (size_t mode = 0; mode < ARRAY_SIZE(disassembler->decoders); mode++)
		llvm_decoder_free(disassembler->decoders[mode]);
	llvm_decoder_free(disassembler->intel);
	free(disassembler);
}

struct sonde_error *disassembler_use_intel_syntax(struct disassembler *disassembler)
{
	const struct instruction_set *set = disassembler->set;

	if (disassembler->intel || (set != &x86_64_instructions && set != &i386_instructions))
		return NULL;
	TRY(llvm_decoder_new(set, set->llvm_triples[ARCH_MODE_NATIVE], &disassembler->intel));
	llvm_use_other_syntax(disassembler->intel);
	return NULL;
}

void disassembler_begin(struct disassembler *disassembler, uint64_t address,
			const struct code_memory *memory)
{
	static const uint8_t zeros[4];
	struct llvm_decoder *alternate = disassembler->decoders[ARCH_MODE_ALTERNATE];

	/* LLVM remembers an unfinished IT block, and has no call that resets it. */
	for (int i = 0; alternate && i < FLUSHING_INSTRUCTIONS; i++)
		llvm_decode(alternate, zeros, sizeof(zeros), 0, disassembler->llvm_text);
	disassembler->decoding.function_start = address;
	disassembler->decoding.memory = memory ? *memory : (struct code_memory){ 0 };
	disassembler->decoding.known.mask = 0;
	disassembler->generation++;
}

/* Adds to a string as much of @text as there is room for, and returns its new length. */
static size_t append(char *string, size_t room_bytes, const char *text)
{
	size_t length = strlen(string), added = strnlen(text, room_bytes - 1 - length);

	*(char *)mempcpy(string + length, text, added) = '\0';
	return length + added;
}

#define APPEND(array, text) append(array, sizeof(array), text)

static void split_operands(struct decoding *decoding, char *text)
{
	int depth = 0;

	for (size_t i = 0; i < DECODING_MAX_OPERANDS; i++)
		decoding->operands[i] = "";
	text += strspn(text, " \t");
	decoding->operands[0] = text;
	decoding->operand_count = *text != '\0';
	for (; *text; text++) {
		if (*text == '\t' || *text == '\n')
			*text = ' ';
		depth += (*text == '(' || *text == '[' || *text == '{') -
			 (*text == ')' || *text == ']' || *text == '}');
		if (*text == ',' && !depth && decoding->operand_count < DECODING_MAX_OPERANDS) {
			*text = '\0';
			decoding->operands[decoding->operand_count++] = text + 1 + (text[1] == ' ');
		}
	}
}

/* Takes LLVM's text apart. False if it held nothing but prefixes. */
static bool split_text(struct disassembler *disassembler)
{
	struct decoding *decoding = &disassembler->decoding;
	char *rest = disassembler->llvm_text;

	for (const char *word; (word = strtok_r(rest, " \t\n", &rest));) {
		if (!words_contain(disassembler->set->prefixes, word)) {
			APPEND(decoding->mnemonic, word);
			split_operands(decoding, rest);
			return true;
		}
		APPEND(decoding->prefixes, word);
		APPEND(decoding->prefixes, " ");
	}
	return false;
}

/* LLVM yields some prefixes as instructions of their own. Returns the size with them, or 0. */
static size_t decode_whole(struct disassembler *disassembler, struct llvm_decoder *decoder,
			   size_t left_bytes)
{
	struct decoding *decoding = &disassembler->decoding;
	size_t size_bytes = 0;

	decoding->prefixes[0] = decoding->mnemonic[0] = '\0';
	do {
		size_t piece_bytes = llvm_decode(
			decoder, decoding->bytes + size_bytes, left_bytes - size_bytes,
			decoding->instruction.address + size_bytes, disassembler->llvm_text);

		if (!piece_bytes)
			return 0;
		size_bytes += piece_bytes;
	} while (!split_text(disassembler));
	return size_bytes;
}

static void join_text(struct disassembler *disassembler)
{
	struct decoding *decoding = &disassembler->decoding;
	struct instruction *instruction = &decoding->instruction;

	APPEND(disassembler->text, decoding->prefixes);
	instruction->operands_at = APPEND(disassembler->text, decoding->mnemonic);
	for (size_t i = 0; i < decoding->operand_count; i++) {
		size_t start = APPEND(disassembler->text, i ? ", " : " ");

		if (i == 0)
			instruction->operands_at = start;
		if (instruction->has_target)
			instruction->target_at = start;
		APPEND(disassembler->text, decoding->operands[i]);
	}
}

static void join_intel_text(struct disassembler *disassembler)
{
	struct decoding *decoding = &disassembler->decoding;
	char target[sizeof("0x") + 16];

	decode_whole(disassembler, disassembler->intel, decoding->instruction.size_bytes);
	if (decoding->instruction.has_target) {
		snprintf(target, sizeof(target), "0x%" PRIx64, decoding->instruction.target);
		decoding->operands[0] = target;
	}
	join_text(disassembler);
	decoding->operands[0] = "";
}

static enum instruction_kind look_up_kind(const struct instruction_set *set, const char *mnemonic)
{
	const char *const lists[] = {
		[INSTRUCTION_CALL] = set->mnemonics.calls,
		[INSTRUCTION_JUMP] = set->mnemonics.jumps,
		[INSTRUCTION_BRANCH] = set->mnemonics.branches,
		[INSTRUCTION_RETURN] = set->mnemonics.returns,
		[INSTRUCTION_ATOMIC] = set->mnemonics.atomics,
		[INSTRUCTION_MOVE] = set->mnemonics.moves,
		[INSTRUCTION_NOP] = set->mnemonics.nops,
	};

	for (size_t kind = 0; kind < ARRAY_SIZE(lists); kind++)
		if (words_contain(lists[kind], mnemonic))
			return kind;
	return INSTRUCTION_OTHER;
}

static struct landing *landing_for(struct disassembler *disassembler, uint64_t address)
{
	return &disassembler->landings[hash_u64(address) % LANDING_SLOTS];
}

/* What is known of the registers always holds on one real path to the next instruction. */
static void follow_control(struct disassembler *disassembler)
{
	const struct instruction *instruction = &disassembler->decoding.instruction;
	struct known_registers *known = &disassembler->decoding.known;

	disassembler->fell_through = true;
	if (instruction->kind == INSTRUCTION_CALL) {
		known->mask &= disassembler->set->preserved_registers;
		return;
	}
	if (known->mask && instruction->has_target && instruction->target > instruction->address)
		*landing_for(disassembler, instruction->target) =
			(struct landing){ instruction->target, disassembler->generation, *known };
	if (instruction->kind >= INSTRUCTION_DATA ||
	    (instruction_transfers(instruction) && !instruction->is_conditional)) {
		known->mask &= disassembler->set->constant_registers;
		disassembler->fell_through = false;
	}
}

static void start_instruction(struct disassembler *disassembler, const struct cursor *code,
			      uint64_t address)
{
	const struct landing *landing = landing_for(disassembler, address);
	struct decoding *decoding = &disassembler->decoding;

	if (landing->address == address && landing->generation == disassembler->generation &&
	    (!disassembler->fell_through || !decoding->known.mask))
		decoding->known = landing->known;
	decoding->instruction =
		(struct instruction){ .address = address, .text = disassembler->text };
	decoding->bytes = code->next;
	disassembler->text[0] = '\0';
}

static struct instruction finish_instruction(struct disassembler *disassembler, struct cursor *code)
{
	follow_control(disassembler);
	cursor_bytes(code, disassembler->decoding.instruction.size_bytes);
	return disassembler->decoding.instruction;
}

static void describe_invalid(struct disassembler *disassembler, size_t left_bytes)
{
	struct decoding *decoding = &disassembler->decoding;
	struct instruction *instruction = &decoding->instruction;
	size_t size_bytes =
		left_bytes < 2 ? 1
			       : disassembler->set->invalid_bytes(decoding->bytes, decoding->mode);

	instruction->kind = INSTRUCTION_INVALID;
	instruction->size_bytes = MIN(size_bytes, left_bytes);
	instruction->operands_at = APPEND(disassembler->text, "(invalid)") + 1;
	for (size_t i = 0; i < instruction->size_bytes; i++) {
		char byte[sizeof(" ff")];

		snprintf(byte, sizeof(byte), " %02x", decoding->bytes[i]);
		APPEND(disassembler->text, byte);
	}
}

struct instruction disassembler_next(struct disassembler *disassembler, struct cursor *code,
				     uint64_t address, enum arch_mode_hint mode)
{
	struct decoding *decoding = &disassembler->decoding;
	struct instruction *instruction = &decoding->instruction;
	size_t left_bytes = MIN(cursor_left(code), MAX_INSTRUCTION_BYTES);

	start_instruction(disassembler, code, address);
	decoding->mode = mode == ARCH_MODE_ALTERNATE && disassembler->decoders[mode]
				 ? ARCH_MODE_ALTERNATE
				 : ARCH_MODE_NATIVE;
	instruction->size_bytes =
		decode_whole(disassembler, disassembler->decoders[decoding->mode], left_bytes);
	if (!instruction->size_bytes) {
		describe_invalid(disassembler, left_bytes);
		return finish_instruction(disassembler, code);
	}

	instruction->kind = look_up_kind(disassembler->set, decoding->mnemonic);
	disassembler->set->refine(decoding);
	if (instruction->kind == INSTRUCTION_JUMP && instruction->is_conditional)
		instruction->kind = INSTRUCTION_BRANCH;
	instruction->is_conditional |= instruction->kind == INSTRUCTION_BRANCH;
	if (disassembler->intel)
		join_intel_text(disassembler);
	else
		join_text(disassembler);
	return finish_instruction(disassembler, code);
}

struct instruction disassembler_next_data(struct disassembler *disassembler, struct cursor *code,
					  uint64_t address)
{
	static const char *const directives[] = { [1] = ".byte", [2] = ".short", [4] = ".word" };
	struct instruction *instruction = &disassembler->decoding.instruction;
	int size_bytes = 4;
	uint32_t value = 0;

	start_instruction(disassembler, code, address);
	while (address % size_bytes || (size_t)size_bytes > cursor_left(code))
		size_bytes /= 2;
	for (int i = 0; i < size_bytes; i++)
		value = value << 8 |
			code->next[disassembler->arch->big_endian ? i : size_bytes - 1 - i];
	snprintf(disassembler->text, sizeof(disassembler->text), "%s 0x%0*" PRIx32,
		 directives[size_bytes], 2 * size_bytes, value);
	instruction->kind = INSTRUCTION_DATA;
	instruction->size_bytes = size_bytes;
	instruction->operands_at = strlen(directives[size_bytes]) + 1;
	return finish_instruction(disassembler, code);
}

enum arch_mode_hint disassembler_guess_mode(const struct disassembler *disassembler,
					    struct cursor code)
{
	const struct instruction_set *set = disassembler->set;

	return set->guess_mode ? set->guess_mode(code.next, cursor_left(&code)) : ARCH_MODE_NATIVE;
}
