#include "runtime/v8/exits.h"

#include "arch/x86_64_decode.h"

enum {
	/* An exit has four relocations in a row, with consecutive modes in the upper six bits. */
	LONG_RELOCATION_TAG = 3,
	MODE_STEP = 4,
	EXIT_RELOCATIONS_BYTES = 21,
	/* A table of safepoints has the widths of its fields in three bits each, after one flag. */
	WIDTH_BITS = 3,
};

struct decoded_branch {
	uint32_t size_bytes;
	bool has_target;
	/* It is a return or an unconditional jump. */
	bool ends_block;
	int32_t displacement;
};

struct exit_scan {
	const struct v8_exits *exits;
	/* By the number of the exit. */
	v8_position_vec of_exits;
	/* From a return address to the number of its exit. */
	struct index_map calls;
};

static void exit_scan_free(struct exit_scan *scan)
{
	vec_free(&scan->of_exits);
	index_map_free(&scan->calls);
}

/* The four are an offset in the source, an inlining, a reason, and the number of the exit. */
static void read_exit(struct exit_scan *scan, struct cursor bytes)
{
	uint8_t mode = *bytes.next;
	uint32_t values[4];

	for (size_t i = 0; i < ARRAY_SIZE(values); i++, mode += MODE_STEP) {
		/* Only the first has a distance from the relocation before. */
		if (cursor_u8(&bytes) != mode || (cursor_u8(&bytes) && i))
			return;
		values[i] = i == 2 ? cursor_u8(&bytes) : cursor_u32(&bytes);
	}
	if (values[3] < scan->of_exits.count)
		scan->of_exits.items[values[3]] =
			(struct v8_position){ 0, values[0], values[1] + 1 };
}

/* They are written backwards. A search by their shape saves knowing each version's other modes. */
static struct sonde_error *read_relocations(struct exit_scan *scan)
{
	char *bytes = scan->exits->relocations->bytes.items;
	size_t count = scan->exits->relocations->bytes.count;

	TRY(vec_resize(&scan->of_exits, scan->exits->offsets.count));
	vec_for_each (position, &scan->of_exits)
		position->source_offset = V8_NO_OFFSET;
	for (size_t i = 0; i < count / 2; i++) {
		char first = bytes[i];

		bytes[i] = bytes[count - 1 - i];
		bytes[count - 1 - i] = first;
	}
	for (size_t i = 0; i + EXIT_RELOCATIONS_BYTES <= count; i++)
		if ((bytes[i] & LONG_RELOCATION_TAG) == LONG_RELOCATION_TAG)
			read_exit(scan, cursor_over(bytes + i, EXIT_RELOCATIONS_BYTES));
	return NULL;
}

static uint32_t read_number(struct cursor *table, unsigned int width)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < width; i++)
		value |= (uint64_t)cursor_u8(table) << 8 * i;
	return value;
}

static struct sonde_error *read_safepoints(struct exit_scan *scan)
{
	struct cursor table = scan->exits->safepoints;

	cursor_u32(&table);

	uint32_t count = cursor_u32(&table), format = cursor_u32(&table);
	unsigned int mask = (1 << WIDTH_BITS) - 1, registers_width = format >> 1 & mask;
	unsigned int pc_width = format >> (1 + WIDTH_BITS) & mask;
	unsigned int exit_width = format >> (1 + 2 * WIDTH_BITS) & mask;

	cursor_u32(&table);
	for (uint32_t i = 0; format & 1 && i < count && !table.failed; i++) {
		uint32_t offset = read_number(&table, pc_width);
		uint32_t exit = read_number(&table, exit_width) - 1;
		uint32_t exit_offset = read_number(&table, pc_width) - 1;

		cursor_bytes(&table, 1 + registers_width);
		if (exit < scan->of_exits.count && scan->exits->offsets.items[exit] == exit_offset)
			TRY(index_map_set(&scan->calls, offset, exit));
	}
	return NULL;
}

static struct decoded_branch decode_x86(struct cursor code)
{
	struct x86_instruction instruction;

	if (!x86_64_decode(code, &instruction))
		return (struct decoded_branch){ 1 };

	uint16_t opcode = instruction.is_vector ? 0 : instruction.opcode;
	bool is_jump = opcode == 0xe9 || opcode == 0xeb,
	     is_return = opcode == 0xc2 || opcode == 0xc3;
	bool is_conditional = opcode >> 4 == 0x7 || opcode >> 4 == 0x18;

	return (struct decoded_branch){
		instruction.size_bytes, is_jump || is_conditional, is_jump || is_return,
		(int32_t)((uint32_t)instruction.immediate + instruction.size_bytes)
	};
}

/* The signed field of @bits at @shift, which counts instructions. */
static int32_t arm64_displacement(uint32_t instruction, unsigned int shift, unsigned int bits)
{
	return ((int32_t)(instruction << (32 - shift - bits)) >> (32 - bits)) * 4;
}

static struct decoded_branch decode_arm64(struct cursor code)
{
	uint32_t instruction = cursor_u32(&code);

	/* b; b.cond, cbz and cbnz; tbz and tbnz; ret. */
	if (instruction >> 26 == 0x05)
		return (struct decoded_branch){ 4, true, true,
						arm64_displacement(instruction, 0, 26) };
	if (instruction >> 24 == 0x54 || (instruction >> 25 & 0x3f) == 0x1a)
		return (struct decoded_branch){ 4, true, false,
						arm64_displacement(instruction, 5, 19) };
	if ((instruction >> 25 & 0x3f) == 0x1b)
		return (struct decoded_branch){ 4, true, false,
						arm64_displacement(instruction, 5, 14) };
	return (struct decoded_branch){ 4, .ends_block = instruction == 0xd65f03c0 };
}

/* Null unless the instruction at @offset is a check or a call that has an exit. */
static const struct v8_position *find_exit(const struct exit_scan *scan, uint32_t offset,
					   struct decoded_branch branch)
{
	const u32_vec *offsets = &scan->exits->offsets;
	const uint32_t *call = index_map_find(&scan->calls, offset + branch.size_bytes);
	uint32_t target = offset + branch.displacement;

	if (call || !branch.has_target)
		return call ? &scan->of_exits.items[*call] : NULL;

	size_t index = PARTITION_POINT(i, offsets->count, offsets->items[i] < target);

	return index < offsets->count && offsets->items[index] == target
		       ? &scan->of_exits.items[index]
		       : NULL;
}

/*
 * Instructions lead up to a check or a call, and take its position. Those that end a block go with
 * the last one in that block or, if there is none, with the code that the block jumps back to.
 */
struct sonde_error *v8_positions_of_exits(const struct arch *arch, const struct v8_exits *exits,
					  v8_position_vec *positions)
{
	CLEANUP(exit_scan_free) struct exit_scan scan = { exits };
	uint32_t end = exits->offsets.count ? exits->offsets.items[0] : 0, placed = 0;
	bool is_block_placed = false;

	TRY(read_relocations(&scan));
	TRY(read_safepoints(&scan));
	for (uint32_t offset = 0; offset < MIN(end, cursor_left(&exits->code));) {
		struct cursor code = cursor_at(&exits->code, offset);
		struct decoded_branch branch =
			arch == &arch_arm64 ? decode_arm64(code) : decode_x86(code);
		const struct v8_position *found = find_exit(&scan, offset, branch);
		uint32_t target = offset + branch.displacement;

		if (!found && branch.ends_block && is_block_placed)
			found = vec_last(positions);
		else if (!found && branch.ends_block && branch.has_target && target < placed)
			found = v8_positions_find(positions, target);
		offset += branch.size_bytes;
		is_block_placed = (found || is_block_placed) && !branch.ends_block;
		if (!found)
			continue;
		TRY(vec_push(positions, (struct v8_position){ placed, found->source_offset,
							      found->inlining }));
		placed = offset;
	}
	return vec_push(positions, (struct v8_position){ placed, V8_NO_OFFSET });
}
