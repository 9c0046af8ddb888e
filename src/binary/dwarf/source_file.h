/*
 * Opening an ELF file's DWARF. Left alone, libdw inflates every debug section, one after another
 * with zlib, and only its newer versions know zstd. So the sections that are needed are inflated
 * here, and the rest are hidden from it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "binary/dwarf/source.h"

#define SOURCE_MAX_SECTION_BYTES (UINT64_C(8) << 30)

enum source_section {
	/* The largest come first, so that threads which take them in order finish together. */
	SECTION_INFO,
	SECTION_LINE,
	SECTION_STR,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_ABBREV,
	SECTION_LINE_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	/* Links to a shared file, which libdw would follow without checking what it finds. */
	SECTION_ALTLINK,
	SECTION_SUP,
	SECTION_COUNT
};

/* A zeroed one is closed. */
struct source_file {
	struct found_file file;
	Elf *elf;
	Dwarf *dwarf;
	/* The span of the executable sections. */
	uint64_t code_start, code_end;
	bool swap;
	/* The name of a section that could not be inflated, or null; and whether for its size. */
	const char *lost_section;
	bool lost_to_limit;
	/* For what libelf has mapped: this file, and the .dwo files of its units. */
	VEC(struct mapping_guard *) guards;

	struct source_section_content {
		Elf_Scn *section;
		const void *bytes;
		size_t size_bytes;
		void *inflated;
	} sections[SECTION_COUNT];
};

/* Opens @file->file. A section that cannot be inflated is left out. */
MUST_CHECK struct sonde_error *source_file_open(struct source_file *file, unsigned int jobs);

/* Yields the root of a unit's part in its .dwo file. Without that file, root->addr is null. */
MUST_CHECK struct sonde_error *source_file_open_split(struct source_file *file, Dwarf_Die *skeleton,
						      Dwarf_Die *root);

/* Whether some read has met a page that a guarded file no longer has. */
bool source_file_was_cut(const struct source_file *file);

/* Empty if the section is absent. */
struct cursor source_file_section(const struct source_file *file, enum source_section section);

/*
 * Linkers leave the debug info of code that they discard, at address 0 or -1, from where a long
 * function would reach over real code. Such a range or sequence starts outside the code.
 */
static inline bool source_file_has_code_at(const struct source_file *file, uint64_t address)
{
	return address >= file->code_start && address < file->code_end;
}

void source_file_close(struct source_file *file);
