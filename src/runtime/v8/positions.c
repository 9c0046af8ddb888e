#include "runtime/v8/positions.h"

enum {
	/* A SourcePosition has these fields, from its lowest bit. Both numbers count from 1. */
	EXTERNAL_BITS = 1,
	OFFSET_BITS = 30,
	INLINING_BITS = 16,
	/* The first opcodes are prefixes: wide and extra wide, and the same for the debugger. */
	PREFIX_COUNT = 4,
};

struct v8_position v8_position_unpack(uint64_t packed)
{
	uint32_t offset = packed >> EXTERNAL_BITS & ((1U << OFFSET_BITS) - 1);

	return (struct v8_position){
		.source_offset = packed & 1 ? V8_NO_OFFSET : offset - 1,
		.inlining = packed >> (EXTERNAL_BITS + OFFSET_BITS) & ((1U << INLINING_BITS) - 1),
	};
}

static uint64_t read_zigzag(struct cursor *table)
{
	uint64_t value = cursor_uleb128(table);

	return value >> 1 ^ -(value & 1);
}

struct sonde_error *v8_positions_decode(const struct v8_layout *layout, struct cursor table,
					v8_position_vec *positions)
{
	/* Below the distance from the last entry are flags, such as for a statement. */
	unsigned int flag_bits = layout->version < 140 ? 1 : 2;
	/* The entry to a function counts as the offset before its first bytecode. */
	uint64_t code_offset = -1, packed = 0;

	while (cursor_left(&table)) {
		code_offset += cursor_uleb128(&table) >> flag_bits;
		packed += read_zigzag(&table);

		struct v8_position position = v8_position_unpack(packed);

		position.code_offset = MAX((int64_t)code_offset, 0);
		if (!table.failed)
			TRY(vec_push(positions, position));
	}
	return NULL;
}

static void skip_bytecode(const struct v8_layout *layout, struct cursor *bytecode)
{
	uint8_t opcode = cursor_u8(bytecode), scale = 0;

	if (opcode < PREFIX_COUNT) {
		scale = 1 + opcode % 2;
		opcode = cursor_u8(bytecode);
	}
	/* A size that is not known fails the cursor. */
	cursor_bytes(bytecode, layout->bytecode_sizes[scale][opcode] - UINT64_C(1));
}

struct sonde_error *v8_positions_of_baseline(const struct v8_layout *layout, struct cursor table,
					     struct cursor bytecode,
					     const v8_position_vec *of_bytecode,
					     v8_position_vec *positions)
{
	/* The first length is that of the prologue. */
	uint32_t code_offset = cursor_uleb128(&table);
	size_t first = positions->count;

	while (cursor_left(&table) && cursor_left(&bytecode)) {
		uint32_t source_offset =
			v8_positions_find(of_bytecode, cursor_offset(&bytecode))->source_offset;

		if (positions->count == first ||
		    source_offset != vec_last(positions)->source_offset)
			TRY(vec_push(positions,
				     (struct v8_position){ code_offset, source_offset }));
		code_offset += cursor_uleb128(&table);
		skip_bytecode(layout, &bytecode);
	}
	if (!bytecode.failed && !cursor_left(&table) && !cursor_left(&bytecode))
		return NULL;
	/* The two did not end together, so none of the lines can be believed. */
	positions->count = first;
	return vec_push(positions, (struct v8_position){ 0, V8_NO_OFFSET });
}

struct v8_position *v8_positions_find(const v8_position_vec *positions, uint32_t code_offset)
{
	struct v8_position *later = positions->items + 1;

	return &positions->items[PARTITION_POINT(i, positions->count - 1,
						 later[i].code_offset <= code_offset)];
}
