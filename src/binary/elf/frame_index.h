/*
 * Finds the entry of a call-frame table that covers an address. The entry gives the extent of a
 * function that has no symbol, and the instructions for leaving its frame.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/gap.h"

enum frame_table {
	FRAME_TABLE_EH,
	FRAME_TABLE_DEBUG,
	FRAME_TABLE_EXIDX,
	FRAME_TABLE_COUNT
};

struct frame_position {
	uint64_t start;
	uint64_t offset;
};

/* A zeroed one is empty. It does not change once open, so threads can share it. */
struct frame_index {
	const struct elf_file *file;
	enum frame_table table;
	/* In this cursor and in those that come from it, cursor_offset() is an address. */
	struct cursor content;

	/* The linker's search table in .eh_frame_hdr, or else one of our own. */
	struct cursor header_table;
	uint64_t header_address;
	size_t header_count;
	VEC(struct frame_position) positions;
};

struct frame_entry {
	/* In .ARM.exidx, neighbours that unwind alike share an entry. */
	uint64_t start, end;
	/* A DWARF program, or the second word of an entry of .ARM.exidx. */
	struct cursor instructions;

	/* The rest is DWARF's, from the common information entry. */
	struct cursor initial_instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_register;
	uint8_t address_encoding;
	bool is_signal_frame;
};

/*
 * A null @file, or one without that table, gives an empty index. If the table is damaged, the error
 * says so and the index holds what could be read. Close it either way.
 */
MUST_CHECK struct sonde_error *frame_index_open(struct frame_index *index, struct elf_file *file,
						enum frame_table table);
void frame_index_close(struct frame_index *index);

/* Code that .ARM.exidx marks as impossible to unwind has no entry. */
bool frame_index_find(const struct frame_index *index, uint64_t address, struct frame_entry *entry);

/* Keeps of @gap the addresses for which that finds the same. */
void frame_index_narrow(const struct frame_index *index, struct gap *gap);

/* Reads an address in a DW_EH_PE_* encoding. An encoding that needs a process fails the cursor. */
uint64_t frame_read_address(const struct elf_file *file, struct cursor *cursor, uint8_t encoding);

/* Reads the 31-bit relative address of ARM's tables. */
uint32_t frame_read_prel31(struct cursor *cursor);
