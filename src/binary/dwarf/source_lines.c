/*
 * Runs a unit's line program (DWARF 2 to 5, section 6.2) past a batch of addresses, keeping no
 * rows. libdw's reader stores and sorts every row, which takes longer than all else in a report,
 * and it mixes the rows of discarded functions in among those of real code.
 */
#include <dwarf.h>

#include "base/buffer.h"
#include "binary/dwarf/source_unit.h"

struct program {
	const struct source_file *file;
	uint16_t version;
	/* Of section offsets: 4, or 8 in 64-bit DWARF. */
	size_t offset_bytes;
	uint8_t instruction_bytes;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
	struct cursor code;
};

struct row {
	uint64_t address;
	uint32_t file_number;
	uint32_t line;
};

struct machine {
	const struct program *program;
	source_query_vec *queries;
	struct row row;
	/* The last row of the sequence so far, and the first query that is not below it. */
	bool in_sequence;
	struct row previous;
	size_t next_query;
};

static uint64_t read_sized(struct cursor *cursor, size_t size_bytes)
{
	return size_bytes == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static const char *read_string_at(const struct program *program, struct cursor *header,
				  enum source_section section)
{
	struct cursor strings = source_file_section(program->file, section);
	struct cursor at = cursor_at(&strings, read_sized(header, program->offset_bytes));
	const char *string = cursor_string(&at);

	if (at.failed)
		cursor_fail(header);
	return string;
}

/* Reads one field of a directory or a file, as a string or as a number. */
static const char *read_field(const struct program *program, struct cursor *header, uint64_t form,
			      uint64_t *number)
{
	switch (form) {
	case DW_FORM_string:
		return cursor_string(header);
	case DW_FORM_line_strp:
		return read_string_at(program, header, SECTION_LINE_STR);
	case DW_FORM_strp:
		return read_string_at(program, header, SECTION_STR);
	case DW_FORM_udata:
		*number = cursor_uleb128(header);
		break;
	case DW_FORM_data1:
		*number = cursor_u8(header);
		break;
	case DW_FORM_data2:
		*number = cursor_u16(header);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
		*number = read_sized(header, form == DW_FORM_data8 ? 8 : 4);
		break;
	case DW_FORM_data16:
		cursor_bytes(header, 16);
		break;
	case DW_FORM_block:
		cursor_bytes(header, cursor_uleb128(header));
		break;
	default:
		cursor_fail(header);
	}
	return NULL;
}

/* DWARF 5: a description of the fields, and then the entries. */
static struct sonde_error *read_described_paths(const struct program *program,
						struct cursor *header, line_table_path_vec *paths)
{
	unsigned int field_count = cursor_u8(header);
	const struct cursor description = *header;

	for (unsigned int i = 0; i < 2 * field_count; i++)
		cursor_uleb128(header);

	uint64_t count = cursor_uleb128(header);
	for (cursor_holds(header, count, 1); count && !header->failed; count--) {
		struct cursor fields = description;
		struct line_table_path path = { 0 };

		for (unsigned int i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_uleb128(&fields), number = 0;
			uint64_t form = cursor_uleb128(&fields);
			const uint8_t *bytes = header->next;
			const char *text = read_field(program, header, form, &number);

			if (meaning == DW_LNCT_path)
				path.name = text;
			else if (meaning == DW_LNCT_directory_index)
				path.directory_number = number;
			else if (meaning == DW_LNCT_MD5 && form == DW_FORM_data16)
				path.md5 = bytes;
		}
		if (!header->failed)
			TRY(vec_push(paths, path));
	}
	return NULL;
}

/* Before DWARF 5: two lists that count from 1, as directory 0 is the unit's own. */
static struct sonde_error *read_listed_paths(struct cursor *header, Dwarf_Die *unit,
					     struct line_table *table)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	do {
		TRY(vec_push(&table->directories, (struct line_table_path){ .name = name }));
	} while (*(name = cursor_string(header)));

	TRY(vec_resize(&table->files, 1));
	while (*(name = cursor_string(header))) {
		TRY(vec_push(&table->files,
			     (struct line_table_path){ name, cursor_uleb128(header) }));
		cursor_uleb128(header); /* time of change */
		cursor_uleb128(header); /* size */
	}
	return NULL;
}

static struct sonde_error *read_header(struct program *program, Dwarf_Die *unit, uint64_t offset,
				       struct line_table *table)
{
	struct cursor section = source_file_section(program->file, SECTION_LINE);
	struct cursor rest = cursor_at(&section, offset);
	uint64_t length = cursor_u32(&rest);

	program->offset_bytes = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
	program->code =
		cursor_split(&rest, program->offset_bytes == 8 ? cursor_u64(&rest) : length);
	program->version = cursor_u16(&program->code);
	if (program->version >= 5)
		cursor_bytes(&program->code, 2); /* sizes of an address and of a segment */

	struct cursor header =
		cursor_split(&program->code, read_sized(&program->code, program->offset_bytes));
	program->instruction_bytes = cursor_u8(&header);
	if (program->version >= 4)
		cursor_u8(&header); /* operations in an instruction, 1 but for VLIW */
	cursor_u8(&header);         /* whether rows start as statements */
	program->line_base = (int8_t)cursor_u8(&header);
	program->line_range = cursor_u8(&header);
	program->opcode_base = cursor_u8(&header);
	if (program->version < 2 || program->version > 5 || !program->line_range ||
	    !program->opcode_base)
		cursor_fail(&header);
	program->operand_counts = cursor_bytes(&header, program->opcode_base - 1);

	if (program->version >= 5) {
		TRY(read_described_paths(program, &header, &table->directories));
		TRY(read_described_paths(program, &header, &table->files));
	} else {
		TRY(read_listed_paths(&header, unit, table));
	}
	return cursor_check(&header, "the header of a line table");
}

static void start_sequence(struct machine *machine)
{
	machine->row = (struct row){ .file_number = 1, .line = 1 };
	machine->in_sequence = false;
}

/* A row ends the one before it, which then answers the queries between the two. */
static void emit_row(struct machine *machine)
{
	source_query_vec *queries = machine->queries;
	uint64_t address = machine->row.address;

	if (!machine->in_sequence) {
		machine->in_sequence = true;
		machine->next_query = source_file_has_code_at(machine->program->file, address)
					      ? source_query_first_from(queries, address)
					      : queries->count;
	}
	for (; machine->next_query < queries->count; machine->next_query++) {
		struct source_query *query = &queries->items[machine->next_query];

		if (query->address >= address)
			break;
		if (!query->has_row) {
			query->has_row = true;
			query->file_number = machine->previous.file_number;
			query->line = machine->previous.line;
		}
	}
	machine->previous = machine->row;
}

static void run_extended(struct machine *machine, struct cursor *code)
{
	struct cursor operands = cursor_split(code, cursor_uleb128(code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_end_sequence) {
		emit_row(machine);
		start_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address = read_sized(&operands, cursor_left(&operands));
	}
}

static uint64_t special_advance(const struct program *program, uint8_t opcode)
{
	return (opcode - program->opcode_base) / program->line_range * program->instruction_bytes;
}

static void run_standard(struct machine *machine, struct cursor *code, uint8_t opcode)
{
	const struct program *program = machine->program;

	switch (opcode) {
	case DW_LNS_copy:
		emit_row(machine);
		break;
	case DW_LNS_advance_pc:
		machine->row.address += cursor_uleb128(code) * program->instruction_bytes;
		break;
	case DW_LNS_advance_line:
		machine->row.line += (uint32_t)cursor_sleb128(code);
		break;
	case DW_LNS_set_file:
		machine->row.file_number = cursor_uleb128(code);
		break;
	case DW_LNS_const_add_pc:
		machine->row.address += special_advance(program, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->row.address += cursor_u16(code);
		break;
	default:
		for (unsigned int i = 0; i < program->operand_counts[opcode - 1]; i++)
			cursor_uleb128(code);
	}
}

static struct sonde_error *run_program(const struct program *program, source_query_vec *queries)
{
	struct machine machine = { .program = program, .queries = queries };
	struct cursor code = program->code;

	start_sequence(&machine);
	while (cursor_left(&code)) {
		uint8_t opcode = cursor_u8(&code);

		if (opcode >= program->opcode_base) {
			machine.row.address += special_advance(program, opcode);
			machine.row.line += program->line_base +
					    (opcode - program->opcode_base) % program->line_range;
			emit_row(&machine);
		} else if (opcode) {
			run_standard(&machine, &code, opcode);
		} else {
			run_extended(&machine, &code);
		}
	}
	if (machine.in_sequence)
		cursor_fail(&code);
	return cursor_check(&code, "a line table");
}

struct sonde_error *line_table_read(struct line_table *table, const struct source_file *file,
				    Dwarf_Die *unit, source_query_vec *queries)
{
	struct program program = { .file = file };
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
		return NULL;
	if (dwarf_formudata(&attribute, &offset) != 0)
		return error_new(SONDE_ERROR_FORMAT, "%s", dwarf_errmsg(-1));
	TRY(read_header(&program, unit, offset, table));
	return queries ? run_program(&program, queries) : NULL;
}

/* Takes off the last part of @path, if it has one that ".." cancels. */
static bool step_up(struct buffer *path)
{
	const char *text = buffer_string(path);
	const char *slash = memrchr(text, '/', path->bytes.count);
	const char *last = slash ? slash + 1 : text;
	size_t length = text + path->bytes.count - last;

	if (length == 0 || (length == 2 && memcmp(last, "..", 2) == 0))
		return false;
	path->bytes.count = slash == text ? 1 : (size_t)((slash ? slash : text) - text);
	return true;
}

/* Resolves "." and "..", so that a header has one name in all the units that include it. */
static void append_path(struct buffer *path, const char *more)
{
	if (!more)
		return;
	if (more[0] == '/') {
		buffer_clear(path);
		buffer_append_string(path, "/");
	}
	for (size_t length; *more; more += length + (more[length] == '/')) {
		length = strcspn(more, "/");
		if (length == 0 || (length == 1 && more[0] == '.'))
			continue;
		if (length == 2 && memcmp(more, "..", 2) == 0 && step_up(path))
			continue;
		if (path->bytes.count && *vec_last(&path->bytes) != '/')
			buffer_append_string(path, "/");
		buffer_append(path, more, length);
	}
}

static struct sonde_error *join_path(const struct line_table *table, struct line_table_path *file,
				     struct intern_table *paths)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };
	uint32_t id;

	if (file->directory_number < table->directories.count) {
		append_path(&path, table->directories.items[0].name);
		if (file->directory_number)
			append_path(&path, table->directories.items[file->directory_number].name);
	}
	append_path(&path, file->name);
	TRY(buffer_check(&path));
	TRY(intern_bytes(paths, buffer_string(&path), path.bytes.count, &id));
	file->joined = paths->strings.items[id];
	return NULL;
}

struct sonde_error *line_table_path(struct line_table *table, uint32_t file_number,
				    struct intern_table *paths, const char **path)
{
	*path = NULL;
	if (file_number >= table->files.count)
		return NULL;

	struct line_table_path *file = &table->files.items[file_number];
	if (file->name && !file->joined)
		TRY(join_path(table, file, paths));
	*path = file->joined;
	return NULL;
}

void line_table_free(struct line_table *table)
{
	vec_free(&table->directories);
	vec_free(&table->files);
}
