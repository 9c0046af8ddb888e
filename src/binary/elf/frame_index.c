#include "binary/elf/frame_index.h"

#include <dwarf.h>

enum {
	ENCODING_FORMAT_MASK = 0x0f,
	HEADER_ROW_BYTES = 8,
	EXIDX_ROW_BYTES = 8,
	EXIDX_CANNOT_UNWIND = 1
};

static const char *const section_names[FRAME_TABLE_COUNT] = {
	[FRAME_TABLE_EH] = ".eh_frame",
	[FRAME_TABLE_DEBUG] = ".debug_frame",
	[FRAME_TABLE_EXIDX] = ".ARM.exidx",
};

static uint64_t read_number(const struct elf_file *file, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return elf_file_word(file, cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb128(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static uint64_t wrap_address(const struct elf_file *file, uint64_t address)
{
	return file->is_64_bit ? address : (uint32_t)address;
}

uint64_t frame_read_address(const struct elf_file *file, struct cursor *cursor, uint8_t encoding)
{
	unsigned int relation = encoding & ~ENCODING_FORMAT_MASK;
	uint64_t base = relation == DW_EH_PE_pcrel ? cursor_offset(cursor) : 0;

	if (relation != DW_EH_PE_pcrel && relation != DW_EH_PE_absptr)
		cursor_fail(cursor);
	return wrap_address(file, base + read_number(file, cursor, encoding));
}

uint32_t frame_read_prel31(struct cursor *cursor)
{
	uint32_t base = cursor_offset(cursor);

	return base + ((int32_t)(cursor_u32(cursor) << 1) >> 1);
}

/* A common information entry (CIE) or a frame description entry (FDE). */
struct cfi_record {
	struct cursor body;
	bool is_terminator;
	bool is_cie;
	uint64_t cie_offset;
};

static struct cfi_record read_record(const struct frame_index *index, struct cursor *cursor)
{
	uint64_t length = cursor_u32(cursor);
	bool is_long = length == UINT32_MAX;

	if (is_long)
		length = cursor_u64(cursor);

	uint64_t body_offset = cursor->next - index->content.start;
	struct cfi_record record = { .body = cursor_split(cursor, length),
				     .is_terminator = !length };

	if (index->table == FRAME_TABLE_EH) {
		record.cie_offset = body_offset - cursor_u32(&record.body);
		record.is_cie = record.cie_offset == body_offset;
	} else {
		record.cie_offset = is_long ? cursor_u64(&record.body) : cursor_u32(&record.body);
		record.is_cie = record.cie_offset == (is_long ? UINT64_MAX : UINT32_MAX);
	}
	return record;
}

static bool read_augmentation(const struct elf_file *file, const char *letters, struct cursor data,
			      struct frame_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->address_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			entry->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_number(file, &data, cursor_u8(&data));
		/* arm64's second signing key and tagged stacks change nothing here. */
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.failed;
}

static bool read_cie(const struct frame_index *index, uint64_t offset, struct frame_entry *entry,
		     bool *is_augmented)
{
	struct cursor at = cursor_at(&index->content, offset);
	struct cfi_record cie = read_record(index, &at);
	struct cursor *body = &cie.body;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);

	if (!cie.is_cie || version < 1 || version > 4)
		return false;
	if (version == 4)
		cursor_bytes(body, 2); /* the sizes of an address and of a segment */
	entry->code_alignment = cursor_uleb128(body);
	entry->data_alignment = cursor_sleb128(body);
	entry->return_register = version == 1 ? cursor_u8(body) : cursor_uleb128(body);

	*is_augmented = augmentation[0] == 'z';
	struct cursor data = cursor_split(body, *is_augmented ? cursor_uleb128(body) : 0);

	entry->initial_instructions = *body;
	return !body->failed &&
	       read_augmentation(index->file, augmentation + *is_augmented, data, entry);
}

static bool read_fde(const struct frame_index *index, struct cfi_record *fde,
		     struct frame_entry *entry)
{
	struct cursor *body = &fde->body;
	bool is_augmented;

	*entry = (struct frame_entry){ .address_encoding = DW_EH_PE_absptr };
	if (fde->is_cie || !read_cie(index, fde->cie_offset, entry, &is_augmented))
		return false;
	entry->start = frame_read_address(index->file, body, entry->address_encoding);
	entry->end = entry->start + read_number(index->file, body, entry->address_encoding);
	if (is_augmented)
		cursor_bytes(body, cursor_uleb128(body));
	entry->instructions = *body;
	return !body->failed;
}

static int compare_positions(const void *a, const void *b)
{
	const struct frame_position *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static struct sonde_error *list_positions(struct frame_index *index)
{
	struct cursor rest = index->content;
	size_t damaged = 0;

	while (cursor_left(&rest)) {
		uint64_t offset = rest.next - rest.start;
		struct cfi_record record = read_record(index, &rest);
		struct frame_entry entry;

		if (record.is_terminator || (record.is_cie && !rest.failed))
			continue;
		if (!read_fde(index, &record, &entry))
			damaged++;
		/* A function that the linker dropped is left at address 0. */
		else if (entry.start && entry.start < entry.end)
			TRY(vec_push(&index->positions,
				     (struct frame_position){ entry.start, offset }));
	}
	vec_sort(&index->positions, compare_positions);
	if (damaged)
		return error_new(SONDE_ERROR_FORMAT, "%s of %s is damaged",
				 section_names[index->table], index->file->path);
	return NULL;
}

static struct cursor content_at(const struct elf_file *file, uint64_t address, uint64_t limit_bytes)
{
	struct cursor rest = elf_file_at_address(file, address);
	struct cursor content = cursor_split(&rest, MIN(limit_bytes, cursor_left(&rest)));

	content.file_offset = address;
	return content;
}

/* Linkers write the search table in one encoding only. It needs no section headers. */
static bool open_header(struct frame_index *index)
{
	const struct elf_file *file = index->file;
	const struct elf_segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);

	if (!segment)
		return false;

	struct cursor header = content_at(file, segment->address, segment->file_bytes);
	uint8_t version = cursor_u8(&header);
	uint8_t address_encoding = cursor_u8(&header);
	uint8_t count_encoding = cursor_u8(&header);
	uint8_t table_encoding = cursor_u8(&header);
	uint64_t address = frame_read_address(file, &header, address_encoding);
	uint64_t count = frame_read_address(file, &header, count_encoding);

	if (version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !count ||
	    !cursor_holds(&header, count, HEADER_ROW_BYTES))
		return false;
	index->content = content_at(file, address, UINT64_MAX);
	if (index->content.failed)
		return false;
	index->header_table = cursor_split(&header, count * HEADER_ROW_BYTES);
	index->header_address = segment->address;
	index->header_count = count;
	return true;
}

struct sonde_error *frame_index_open(struct frame_index *index, struct elf_file *file,
				     enum frame_table table)
{
	*index = (struct frame_index){ .file = file, .table = table };
	if (!file || (table == FRAME_TABLE_EH && open_header(index)))
		return NULL;

	if (table == FRAME_TABLE_EXIDX) {
		const struct elf_segment *segment = elf_file_segment(file, PT_ARM_EXIDX);

		if (segment && file->machine == EM_ARM)
			index->content = content_at(file, segment->address, segment->file_bytes);
		return NULL;
	}

	const struct elf_section *section = elf_file_section(file, section_names[table]);

	if (!section)
		return NULL;
	TRY(elf_file_read_section(file, section, &index->content));
	index->content.file_offset = section->address;
	return list_positions(index);
}

void frame_index_close(struct frame_index *index)
{
	vec_free(&index->positions);
	*index = (struct frame_index){ 0 };
}

static uint32_t exidx_start(const struct frame_index *index, size_t row)
{
	struct cursor at = cursor_at(&index->content, row * EXIDX_ROW_BYTES);

	return frame_read_prel31(&at) & ~UINT32_C(1);
}

static struct frame_position position_at(const struct frame_index *index, size_t row)
{
	if (!index->header_count)
		return index->positions.items[row];

	struct cursor at = cursor_at(&index->header_table, row * HEADER_ROW_BYTES);
	uint64_t start = index->header_address + (int32_t)cursor_u32(&at);
	uint64_t fde = index->header_address + (int32_t)cursor_u32(&at);

	return (struct frame_position){ wrap_address(index->file, start),
					wrap_address(index->file,
						     fde - index->content.file_offset) };
}

static size_t count_rows(const struct frame_index *index)
{
	if (index->table == FRAME_TABLE_EXIDX)
		return cursor_left(&index->content) / EXIDX_ROW_BYTES;
	return index->header_count ?: index->positions.count;
}

static uint64_t row_start(const struct frame_index *index, size_t row)
{
	return index->table == FRAME_TABLE_EXIDX ? exidx_start(index, row)
						 : position_at(index, row).start;
}

static size_t find_next_row(const struct frame_index *index, uint64_t address)
{
	return PARTITION_POINT(i, count_rows(index), row_start(index, i) <= address);
}

static bool read_exidx_before(const struct frame_index *index, size_t next,
			      struct frame_entry *entry)
{
	*entry = (struct frame_entry){
		.start = exidx_start(index, next - 1),
		.instructions = cursor_at(&index->content, next * EXIDX_ROW_BYTES - 4),
	};
	if (next < count_rows(index)) {
		entry->end = exidx_start(index, next);
	} else {
		struct cursor code = elf_file_at_address(index->file, entry->start);

		entry->end = entry->start + cursor_left(&code);
	}

	struct cursor word = entry->instructions;

	return cursor_u32(&word) != EXIDX_CANNOT_UNWIND;
}

/* The only entry that may cover the addresses just below the start of row @next. */
static bool read_entry_before(const struct frame_index *index, size_t next,
			      struct frame_entry *entry)
{
	if (index->table == FRAME_TABLE_EXIDX)
		return next && read_exidx_before(index, next, entry);

	/* An empty function shares its start with the one after it, in either order. */
	for (size_t tries = 2; next && tries; next--, tries--) {
		struct cursor at = cursor_at(&index->content, position_at(index, next - 1).offset);
		struct cfi_record record = read_record(index, &at);

		if (read_fde(index, &record, entry) && entry->start < entry->end)
			return true;
	}
	return false;
}

bool frame_index_find(const struct frame_index *index, uint64_t address, struct frame_entry *entry)
{
	return read_entry_before(index, find_next_row(index, address), entry) &&
	       entry->start <= address && address < entry->end;
}

void frame_index_narrow(const struct frame_index *index, struct gap *gap)
{
	size_t next = find_next_row(index, gap->address);
	struct frame_entry entry;

	if (next)
		gap_stop_at(gap, row_start(index, next - 1));
	if (next < count_rows(index))
		gap_stop_at(gap, row_start(index, next));
	if (read_entry_before(index, next, &entry)) {
		gap_stop_at(gap, entry.start);
		gap_stop_at(gap, entry.end);
	}
}
