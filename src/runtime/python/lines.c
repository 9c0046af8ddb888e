#include "runtime/python/lines.h"

enum {
	/* In 3.10, the change of line of code that has none. */
	NO_LINE = -128,
	/* From 3.11, an entry's first byte alone has this bit, and holds one of these forms. */
	STARTS_ENTRY = 0x80,
	FORM_SAME_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_NO_LINE = 15,
	CODE_UNIT_BYTES = 2,
};

/* Each pair says how far on the next line starts, and by how much it differs. */
static uint32_t find_in_starts(struct cursor table, uint32_t line, uint64_t offset_bytes)
{
	for (uint64_t start = 0; cursor_left(&table);) {
		start += cursor_u8(&table);
		if (start > offset_bytes)
			break;
		line += (int8_t)cursor_u8(&table);
	}
	return line;
}

/* Each pair is the length of some code, and by how much its line differs. */
static uint32_t find_in_lengths(struct cursor table, uint32_t line, uint64_t offset_bytes)
{
	for (uint64_t end = 0; cursor_left(&table) && end <= offset_bytes;) {
		end += cursor_u8(&table);

		int8_t change = (int8_t)cursor_u8(&table);

		line += change == NO_LINE ? 0 : change;
	}
	return line;
}

/* Six bits to a byte, with the sign in the lowest. */
static uint32_t read_signed(struct cursor *table)
{
	uint32_t value = 0, byte = 0x40;

	for (unsigned int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t find_in_locations(struct cursor table, uint32_t line, uint64_t offset_bytes)
{
	for (uint64_t end = 0; cursor_left(&table) && end <= offset_bytes;) {
		uint8_t first = cursor_u8(&table), form = first >> 3 & 0xf;

		if (!(first & STARTS_ENTRY))
			continue;
		end += (uint64_t)((first & 7) + 1) * CODE_UNIT_BYTES;
		if (form >= FORM_NO_COLUMNS && form != FORM_NO_LINE)
			line += read_signed(&table);
		else if (form >= FORM_SAME_LINE && form != FORM_NO_LINE)
			line += form - FORM_SAME_LINE;
	}
	return line;
}

uint32_t python_find_line(unsigned int minor, struct cursor table, uint32_t first_line,
			  uint64_t offset_bytes)
{
	if (minor < 10)
		return find_in_starts(table, first_line, offset_bytes);
	return minor == 10 ? find_in_lengths(table, first_line, offset_bytes)
			   : find_in_locations(table, first_line, offset_bytes);
}
