#include "capture/image.h"

#include <elf.h>
#include <errno.h>
#include <link.h>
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

static bool read_segment(int fd, bool is_64, uint64_t table_offset, size_t index,
			 Elf64_Phdr *segment)
{
	Elf32_Phdr narrow;

	if (is_64)
		return read_at(fd, segment, sizeof(*segment),
			       table_offset + index * sizeof(*segment));
	if (!read_at(fd, &narrow, sizeof(narrow), table_offset + index * sizeof(narrow)))
		return false;
	*segment = (Elf64_Phdr){ .p_type = narrow.p_type,
				 .p_offset = narrow.p_offset,
				 .p_filesz = narrow.p_filesz };
	return true;
}

struct build_id image_build_id(int fd)
{
	struct build_id id = { 0 };
	Elf64_Phdr segment;
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!read_at(fd, &header, sizeof(header), 0) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return id;

	bool is_64 = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	uint64_t table_offset = is_64 ? header.wide.e_phoff : header.narrow.e_phoff;
	size_t count = MIN(is_64 ? header.wide.e_phnum : header.narrow.e_phnum, MAX_SEGMENTS);

	for (size_t i = 0; !id.size && i < count; i++) {
		uint8_t notes[MAX_NOTES_BYTES];

		if (!read_segment(fd, is_64, table_offset, i, &segment))
			break;
		size_t size = MIN(segment.p_filesz, sizeof(notes));
		if (segment.p_type == PT_NOTE && read_at(fd, notes, size, segment.p_offset))
			id = build_id_from_notes(notes, size, false);
	}
	return id;
}

/* What to add to one of the file's addresses to get the process's. */
static bool find_bias(int fd, const ElfW(Ehdr) * header, uint64_t code_start, uint64_t code_offset,
		      uint64_t *bias)
{
	ElfW(Phdr) segment;

	for (size_t i = 0; i < header->e_phnum && read_at(fd, &segment, sizeof(segment),
							  header->e_phoff + i * sizeof(segment));
	     i++) {
		*bias = code_start - code_offset + segment.p_offset - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    code_offset < segment.p_offset + segment.p_filesz)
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

bool image_find_exports(int fd, uint64_t code_start, uint64_t code_offset, const char *const *names,
			size_t count, uint64_t *addresses)
{
	ElfW(Shdr) table = { 0 }, strings;
	ElfW(Ehdr) header;
	size_t found = 0;
	uint64_t bias;

	if (!read_at(fd, &header, sizeof(header), 0) || header.e_ehsize != sizeof(header) ||
	    !find_bias(fd, &header, code_start, code_offset, &bias))
		return false;
	for (size_t i = 0; table.sh_type != SHT_DYNSYM; i++)
		if (!read_section(fd, &header, i, &table))
			return false;
	if (!read_section(fd, &header, table.sh_link, &strings))
		return false;

	CLEANUP(freep) ElfW(Sym) *symbols = load_section(fd, &table);
	CLEANUP(freep) char *text = load_section(fd, &strings);

	for (size_t i = 0; symbols && text && i < table.sh_size / sizeof(*symbols); i++) {
		for (size_t name = 0; name < count && symbols[i].st_name < strings.sh_size;
		     name++) {
			if (strcmp(text + symbols[i].st_name, names[name]) == 0) {
				addresses[name] = symbols[i].st_value + bias;
				found++;
			}
		}
	}
	return found == count;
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
