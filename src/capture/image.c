#include "capture/image.h"

#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/file.h"

enum {
	MAX_NOTES_BYTES = 4096,
	MAX_SEGMENTS = 256,
	MAX_TABLE_BYTES = 16 << 20,
};

static bool read_at(int fd, void *bytes, size_t size_bytes, uint64_t offset)
{
	return pread(fd, bytes, size_bytes, offset) == (ssize_t)size_bytes;
}

struct segment_table {
	int fd;
	bool is_64;
	uint64_t offset;
	size_t count;
};

/* It is empty if the file is no ELF file. */
static struct segment_table find_segments(int fd, uint64_t start)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!read_at(fd, &header, sizeof(header), start) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return (struct segment_table){ 0 };

	bool is_64 = header.wide.e_ident[EI_CLASS] == ELFCLASS64;

	return (struct segment_table){
		fd, is_64, start + (is_64 ? header.wide.e_phoff : header.narrow.e_phoff),
		MIN(is_64 ? header.wide.e_phnum : header.narrow.e_phnum, MAX_SEGMENTS)
	};
}

static bool read_segment(const struct segment_table *table, size_t index, Elf64_Phdr *segment)
{
	Elf32_Phdr narrow;

	if (index >= table->count)
		return false;
	if (table->is_64)
		return read_at(table->fd, segment, sizeof(*segment),
			       table->offset + index * sizeof(*segment));
	if (!read_at(table->fd, &narrow, sizeof(narrow), table->offset + index * sizeof(narrow)))
		return false;
	*segment = (Elf64_Phdr){ .p_type = narrow.p_type,
				 .p_flags = narrow.p_flags,
				 .p_offset = narrow.p_offset,
				 .p_vaddr = narrow.p_vaddr,
				 .p_filesz = narrow.p_filesz };
	return true;
}

struct build_id image_build_id(int fd)
{
	return image_build_id_at(fd, 0);
}

struct build_id image_build_id_at(int fd, uint64_t start)
{
	struct segment_table table = find_segments(fd, start);
	struct build_id id = { 0 };
	Elf64_Phdr segment;

	for (size_t i = 0; !id.size && read_segment(&table, i, &segment); i++) {
		uint8_t notes[MAX_NOTES_BYTES];
		size_t size = MIN(segment.p_filesz, sizeof(notes));

		if (segment.p_type == PT_NOTE && read_at(fd, notes, size, start + segment.p_offset))
			id = build_id_from_notes(notes, size, false);
	}
	return id;
}

bool image_find_code(int fd, uint64_t start, uint64_t offset, bool is_code,
		     struct image_code *found)
{
	struct segment_table table = find_segments(fd, 0);
	uint64_t page_mask = ~(uint64_t)(getpagesize() - 1);
	Elf64_Phdr segment, code = { 0 };

	for (size_t i = 0; read_segment(&table, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (segment.p_flags & PF_X)
			code = segment;
		if (!code.p_filesz || is_code != !!(segment.p_flags & PF_X) ||
		    offset < (segment.p_offset & page_mask) ||
		    offset >= segment.p_offset + segment.p_filesz)
			continue;

		uint64_t bias = start - offset + segment.p_offset - segment.p_vaddr;

		*found = (struct image_code){ bias + (code.p_vaddr & page_mask),
					      bias + code.p_vaddr + code.p_filesz,
					      code.p_offset & page_mask };
		return true;
	}
	return false;
}

static bool read_section(int fd, const ElfW(Ehdr) * header, size_t index, ElfW(Shdr) * section)
{
	return index < header->e_shnum &&
	       read_at(fd, section, sizeof(*section), header->e_shoff + index * sizeof(*section));
}

/* Null, or a copy with a terminator behind it. */
static void *load_section(int fd, const ElfW(Shdr) * section)
{
	CLEANUP(freep)
	void *content =
		section->sh_size <= MAX_TABLE_BYTES ? calloc(1, section->sh_size + 1) : NULL;

	return content && read_at(fd, content, section->sh_size, section->sh_offset) ? TAKE(content)
										     : NULL;
}

static bool find_section(int fd, const ElfW(Ehdr) * header, uint32_t type, ElfW(Shdr) * section)
{
	for (size_t i = 0; read_section(fd, header, i, section); i++)
		if (section->sh_type == type)
			return true;
	return false;
}

bool image_symbols_load(int fd, struct image_symbols *symbols)
{
	ElfW(Shdr) table, strings;
	ElfW(Ehdr) header;

	if (!read_at(fd, &header, sizeof(header), 0) || header.e_ehsize != sizeof(header) ||
	    header.e_phnum > MAX_SEGMENTS ||
	    error_discard(vec_resize(&symbols->segments, header.e_phnum)) ||
	    !read_at(fd, symbols->segments.items, header.e_phnum * sizeof(ElfW(Phdr)),
		     header.e_phoff))
		return false;
	if (!find_section(fd, &header, SHT_DYNSYM, &table) &&
	    !find_section(fd, &header, SHT_SYMTAB, &table))
		return false;
	if (!read_section(fd, &header, table.sh_link, &strings) ||
	    !(symbols->items = load_section(fd, &table)) ||
	    !(symbols->names = load_section(fd, &strings)))
		return false;
	symbols->count = table.sh_size / sizeof(*symbols->items);
	symbols->names_bytes = strings.sh_size;
	return true;
}

void image_symbols_free(struct image_symbols *symbols)
{
	free(symbols->items);
	free(symbols->names);
	vec_free(&symbols->segments);
	*symbols = (struct image_symbols){ 0 };
}

const char *image_symbol_name(const struct image_symbols *symbols, const ElfW(Sym) * symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_name < symbols->names_bytes
		       ? symbols->names + symbol->st_name
		       : NULL;
}

const ElfW(Sym) * image_symbols_find(const struct image_symbols *symbols, const char *wanted)
{
	for (size_t i = 0; i < symbols->count; i++) {
		const char *name = image_symbol_name(symbols, &symbols->items[i]);

		if (name && *name == *wanted && strcmp(name, wanted) == 0)
			return &symbols->items[i];
	}
	return NULL;
}

bool image_find_bias(const struct image_symbols *symbols, uint64_t code_start, uint64_t code_offset,
		     uint64_t *bias)
{
	vec_for_each (segment, &symbols->segments) {
		*bias = code_start - code_offset + segment->p_offset - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    code_offset < segment->p_offset + segment->p_filesz)
			return true;
	}
	return false;
}

struct build_id image_build_id_of_notes(const char *path)
{
	CLEANUP(buffer_free) struct buffer notes = { 0 };

	if (error_discard(file_read(path, 1 << 20, &notes)))
		return (struct build_id){ 0 };
	return build_id_from_notes(notes.bytes.items, notes.bytes.count, false);
}

struct sonde_error *image_open_vdso(int *fd)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return error_new(SONDE_ERROR_NOT_FOUND, "this process has no vdso");

	CLEANUP(closep) int copy = memfd_create("vdso", MFD_CLOEXEC);
	if (copy < 0)
		return error_os(errno, "cannot copy the vdso");
	/* The kernel maps the whole file, and the section table is its last part. */
	size_t size_bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	TRY(fd_write_fully(copy, header, size_bytes, "a copy of the vdso"));
	lseek(copy, 0, SEEK_SET);
	*fd = take_fd(&copy);
	return NULL;
}
