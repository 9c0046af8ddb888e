#include "binary/elf/elf_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/parallel.h"
#include "base/text.h"
#include "binary/elf/inflate.h"

enum {
	MAX_INFLATED_BYTES = INT32_MAX,
};

struct header_table {
	uint64_t offset, count;
	uint16_t entry_bytes;
};

static struct cursor content_between(const struct elf_file *file, uint64_t offset,
				     uint64_t size_bytes)
{
	struct cursor rest = cursor_at(&file->content, offset);

	return cursor_split(&rest, size_bytes);
}

static struct elf_section read_section_header(const struct elf_file *file, struct cursor entry)
{
	struct elf_section section = { .name = "" };

	cursor_u32(&entry);
	section.type = cursor_u32(&entry);
	section.flags = elf_file_word(file, &entry);
	section.address = elf_file_word(file, &entry);
	section.offset = elf_file_word(file, &entry);
	section.size_bytes = elf_file_word(file, &entry);
	section.link = cursor_u32(&entry);
	section.info = cursor_u32(&entry);
	elf_file_word(file, &entry);
	section.entry_bytes = elf_file_word(file, &entry);
	if (file->type == ET_REL)
		section.address = section.offset;
	return section;
}

static void name_sections(struct elf_file *file, struct cursor headers, size_t entry_bytes,
			  const struct elf_section *names)
{
	struct cursor strings = content_between(file, names->offset, names->size_bytes);

	vec_for_each (section, &file->sections) {
		struct cursor entry = cursor_split(&headers, entry_bytes);
		struct cursor name = cursor_at(&strings, cursor_u32(&entry));

		section->name = cursor_string(&name);
	}
}

/* A program runs without its section headers, so damaged ones are treated as absent. */
static struct sonde_error *read_sections(struct elf_file *file, struct header_table table,
					 uint32_t names_index)
{
	struct cursor headers = cursor_at(&file->content, table.offset);

	if (!table.offset ||
	    table.entry_bytes < (file->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)))
		return NULL;

	/* Numbers that are too large for the file header are kept in the first section. */
	struct elf_section first = read_section_header(file, headers);

	if (!table.count)
		table.count = first.size_bytes;
	if (names_index == SHN_XINDEX)
		names_index = first.link;
	if (!cursor_holds(&headers, table.count, table.entry_bytes))
		return NULL;

	struct cursor rest = headers;

	TRY(vec_resize(&file->sections, table.count));
	vec_for_each (section, &file->sections)
		*section = read_section_header(file, cursor_split(&rest, table.entry_bytes));
	if (names_index < table.count)
		name_sections(file, headers, table.entry_bytes, &file->sections.items[names_index]);
	return NULL;
}

static struct sonde_error *read_segments(struct elf_file *file, struct header_table table)
{
	struct cursor headers = cursor_at(&file->content, table.offset);

	if (table.count == PN_XNUM && file->sections.count)
		table.count = file->sections.items[0].info;
	for (uint64_t i = 0; i < table.count; i++) {
		struct cursor entry = cursor_split(&headers, table.entry_bytes);
		struct elf_segment segment = { .type = cursor_u32(&entry) };

		if (file->is_64_bit)
			segment.flags = cursor_u32(&entry);
		segment.offset = elf_file_word(file, &entry);
		segment.address = elf_file_word(file, &entry);
		elf_file_word(file, &entry);
		segment.file_bytes = elf_file_word(file, &entry);
		segment.memory_bytes = elf_file_word(file, &entry);
		if (!file->is_64_bit)
			segment.flags = cursor_u32(&entry);
		TRY(cursor_check(&entry, "a program header"));
		TRY(vec_push(&file->segments, segment));
	}
	return NULL;
}

static void look_for_build_id(struct elf_file *file, uint64_t offset, uint64_t size_bytes)
{
	struct cursor notes = content_between(file, offset, size_bytes);

	if (!file->build_id.size)
		file->build_id = build_id_from_notes(notes.next, cursor_left(&notes), notes.swap);
}

static struct sonde_error *read_headers(struct elf_file *file)
{
	struct cursor header = file->content;
	const uint8_t *ident = cursor_bytes(&header, EI_NIDENT);
	struct header_table segments, sections;

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return error_new(SONDE_ERROR_FORMAT, "not an ELF file");
	file->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
	header.swap = file->content.swap =
		(ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	file->type = cursor_u16(&header);
	file->machine = cursor_u16(&header);
	cursor_u32(&header);
	file->entry = elf_file_word(file, &header);
	segments.offset = elf_file_word(file, &header);
	sections.offset = elf_file_word(file, &header);
	cursor_bytes(&header, sizeof(Elf32_Word) + sizeof(Elf32_Half)); /* Flags and own size. */
	segments.entry_bytes = cursor_u16(&header);
	segments.count = cursor_u16(&header);
	sections.entry_bytes = cursor_u16(&header);
	sections.count = cursor_u16(&header);
	uint16_t names_index = cursor_u16(&header);

	TRY(cursor_check(&header, "the ELF header"));
	TRY(read_sections(file, sections, names_index));
	TRY(read_segments(file, segments));

	/* Sections first, since a debug file's segments describe bytes that it does not have. */
	vec_for_each (section, &file->sections)
		if (section->type == SHT_NOTE)
			look_for_build_id(file, section->offset, section->size_bytes);
	vec_for_each (segment, &file->segments)
		if (segment->type == PT_NOTE)
			look_for_build_id(file, segment->offset, segment->file_bytes);
	return NULL;
}

static struct elf_file *elf_file_new(const char *name)
{
	struct elf_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	pthread_mutex_init(&file->inflate_lock, NULL);
	file->path = strdup(name);
	if (file->path)
		return file;
	elf_file_close(file);
	return NULL;
}

struct sonde_error *elf_file_from_fd(int fd, const char *name, struct elf_file **result)
{
	CLEANUP(elf_file_closep) struct elf_file *file = elf_file_new(name);

	if (!file)
		return error_no_memory();
	if (fstat(fd, &file->status) != 0)
		return error_os(errno, "cannot read %s", name);
	if (!S_ISREG(file->status.st_mode))
		return error_new(SONDE_ERROR_FORMAT, "%s is not a regular file", name);
	TRY(mapped_file_open(&file->mapping, fd, file->status.st_size, name));
	file->content = cursor_over(file->mapping.bytes, file->mapping.size_bytes);
	TRY_WRAP(read_headers(file), "%s", name);
	*result = TAKE(file);
	return NULL;
}

struct sonde_error *elf_file_open(const char *path, struct elf_file **file)
{
	CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return error_os(errno, "cannot open %s", path);
	return elf_file_from_fd(fd, path, file);
}

struct sonde_error *elf_file_from_memory(const char *name, struct buffer *image,
					 struct elf_file **result)
{
	CLEANUP(buffer_free) struct buffer memory = TAKE(*image);
	CLEANUP(elf_file_closep) struct elf_file *file = elf_file_new(name);

	if (!file || memory.failed)
		return error_no_memory();
	file->memory = TAKE(memory);
	file->content = cursor_over(file->memory.bytes.items, file->memory.bytes.count);
	TRY_WRAP(read_headers(file), "%s", name);
	*result = TAKE(file);
	return NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	vec_for_each (section, &file->sections)
		buffer_free(&section->inflated);
	vec_free(&file->sections);
	vec_free(&file->segments);
	mapped_file_close(&file->mapping);
	buffer_free(&file->memory);
	pthread_mutex_destroy(&file->inflate_lock);
	free(file->path);
	free(file);
}

/* Before SHF_COMPRESSED, a compressed ".debug_info" was marked by the name ".zdebug_info". */
static bool is_compressed_by_name(const struct elf_section *section)
{
	return text_starts_with(section->name, ".zdebug");
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	if (!file)
		return NULL;
	vec_for_each (section, &file->sections) {
		if (section->type == SHT_NOBITS)
			continue;
		if (strcmp(section->name, name) == 0 ||
		    (is_compressed_by_name(section) && name[0] == '.' &&
		     strcmp(section->name + 2, name + 1) == 0))
			return section;
	}
	return NULL;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	if (!file)
		return NULL;
	vec_for_each (section, &file->sections)
		if (section->type == type)
			return section;
	return NULL;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	if (!file)
		return NULL;
	vec_for_each (segment, &file->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

static struct sonde_error *inflate_section(const struct elf_file *file, struct elf_section *section,
					   struct cursor packed)
{
	CLEANUP(buffer_free) struct buffer inflated = { 0 };
	uint32_t method = ELFCOMPRESS_ZLIB;
	uint64_t size_bytes;

	if (section->flags & SHF_COMPRESSED) {
		method = cursor_u32(&packed);
		if (file->is_64_bit)
			cursor_u32(&packed);
		size_bytes = elf_file_word(file, &packed);
		elf_file_word(file, &packed);
	} else {
		cursor_bytes(&packed, strlen("ZLIB"));
		packed.swap = false;
		size_bytes = be64toh(cursor_u64(&packed));
	}
	if (size_bytes > MAX_INFLATED_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "it inflates to more than 2 GiB");
	if (!elf_may_inflate_to(packed, size_bytes))
		return error_new(SONDE_ERROR_FORMAT, "it claims more bytes than it can hold");
	TRY(vec_reserve(&inflated.bytes, size_bytes + 1));
	if (!elf_inflate(method, packed, inflated.bytes.items, size_bytes))
		return error_new(SONDE_ERROR_FORMAT, "its compressed content is damaged");
	inflated.bytes.count = size_bytes;
	section->inflated = TAKE(inflated);
	return NULL;
}

struct sonde_error *elf_file_read_section(struct elf_file *file, const struct elf_section *section,
					  struct cursor *content)
{
	*content = content_between(file, section->offset, section->size_bytes);
	if (content->failed || section->type == SHT_NOBITS)
		return error_new(SONDE_ERROR_FORMAT, "section %s of %s lies outside the file",
				 section->name, file->path);
	if (!(section->flags & SHF_COMPRESSED) && !is_compressed_by_name(section))
		return NULL;

	LOCK_SCOPE(&file->inflate_lock);
	struct elf_section *own = &file->sections.items[section - file->sections.items];

	if (!own->inflated.bytes.items)
		TRY_WRAP(inflate_section(file, own, *content), "cannot read section %s of %s",
			 section->name, file->path);
	*content = cursor_over(own->inflated.bytes.items, own->inflated.bytes.count);
	content->swap = file->content.swap;
	return NULL;
}

struct cursor elf_file_at_address(const struct elf_file *file, uint64_t address)
{
	if (file->type == ET_REL)
		return cursor_at(&file->content, address);
	vec_for_each (segment, &file->segments) {
		uint64_t into = address - segment->address;

		if (segment->type == PT_LOAD && into < segment->file_bytes)
			return content_between(file, segment->offset + into,
					       segment->file_bytes - into);
	}
	return cursor_at(&file->content, UINT64_MAX);
}

bool elf_file_address_of_offset(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	const struct elf_segment *found = NULL;

	/* Two segments may load the same bytes, and samples come from the one that can run. */
	vec_for_each (segment, &file->segments)
		if (segment->type == PT_LOAD && offset - segment->offset < segment->file_bytes &&
		    (!found || segment->flags & PF_X))
			found = segment;
	if (found)
		*address = offset - found->offset + found->address;
	return found;
}
