#include "binary/probe_sites.h"

#include <fnmatch.h>

#include "arch/arch.h"
#include "binary/binary.h"
#include "event/probe.h"
#include "os/program.h"

enum {
	NOTE_USDT = 3
};

/* 0 if the file has nothing at @address. */
static uint64_t offset_of_address(const struct elf_file *file, uint64_t address)
{
	struct cursor place = elf_file_at_address(file, address);

	return place.failed || !cursor_left(&place) ? 0 : place.next - file->content.start;
}

static struct sonde_error *add_site(struct probe_search *search, struct probe_site site)
{
	site.name = arena_strdup(search->arena, site.name);
	site.operands = arena_strdup(search->arena, site.operands ?: "");
	if (!site.name || !site.operands)
		return error_no_memory();
	return site.offset ? vec_push(&search->sites, site) : NULL;
}

static struct sonde_error *add_marker(const struct elf_file *file, struct cursor note,
				      struct probe_search *search)
{
	const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
	CLEANUP(buffer_free) struct buffer full_name = { 0 };
	uint64_t address = elf_file_word(file, &note), linked_base = elf_file_word(file, &note);
	uint64_t semaphore = elf_file_word(file, &note);
	const char *provider = cursor_string(&note), *name = cursor_string(&note);
	const char *operands = cursor_string(&note);
	/* Prelinking moves the code, and leaves the notes as they were. */
	uint64_t shift = base && linked_base ? base->address - linked_base : 0;

	TRY(cursor_check(&note, "a USDT marker"));
	buffer_printf(&full_name, "%s:%s", provider, name);
	TRY(buffer_check(&full_name));
	if (fnmatch(search->pattern,
		    strchr(search->pattern, ':') ? buffer_string(&full_name) : name, 0) != 0)
		return NULL;
	return add_site(search,
			(struct probe_site){
				buffer_string(&full_name), offset_of_address(file, address + shift),
				semaphore ? offset_of_address(file, semaphore + shift) : 0,
				operands,
				file->machine == EM_ARM
					? "it may be in Thumb code, which the kernel cannot probe"
					: NULL });
}

static struct sonde_error *find_markers(struct elf_file *file, struct probe_search *search)
{
	const struct elf_section *section = elf_file_section(file, ".note.stapsdt");
	struct cursor notes;

	if (!section)
		return NULL;
	TRY(elf_file_read_section(file, section, &notes));
	while (cursor_left(&notes)) {
		uint64_t owner_bytes = cursor_u32(&notes), content_bytes = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);

		cursor_bytes(&notes, ALIGN_UP(owner_bytes, 4));

		struct cursor note = cursor_split(&notes, ALIGN_UP(content_bytes, 4));

		if (type == NOTE_USDT)
			TRY(add_marker(file, note, search));
	}
	return cursor_check(&notes, "the list of USDT markers");
}

/* A part that was split off is reached by a jump, or from the function itself. */
static bool is_entry(const struct symbol *symbol)
{
	return !(symbol->flags & (SYMBOL_PLT | SYMBOL_UNNAMED)) && !strstr(symbol->name, ".cold") &&
	       !strstr(symbol->name, ".part.");
}

static const char *find_defect(const struct symbol *symbol)
{
	if (symbol->standing == STANDING_RESOLVER)
		return "it stands for one of several functions, depending on the CPU\n"
		       "name that function, as a profile shows it";
	return symbol->flags & SYMBOL_THUMB ? "it is Thumb code, which the kernel cannot probe"
					    : NULL;
}

/* As views show it, unless an event's name cannot be spelt so. */
static const char *name_function(const struct symbol *symbol, struct buffer *shown)
{
	buffer_clear(shown);
	symbol_demangle(symbol, DEMANGLE_NAME, shown);
	return strpbrk(buffer_string(shown), "/,{}()[*? ") ? symbol->name : buffer_string(shown);
}

static struct sonde_error *find_functions(int fd, const struct elf_file *file,
					  struct probe_search *search)
{
	CLEANUP(binary_set_freep) struct binary_set *binaries = NULL;
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	CLEANUP(buffer_free) struct buffer shown = { 0 };
	bool is_pattern = probe_has_wildcards(search->pattern);
	struct binary *binary;
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	/* Only its own path leads to a debug file beside it. */
	CLEANUP(freep) char *path = realpath(link, NULL);

	TRY(binary_set_new(&(struct binary_options){ .live = true, .offline = true }, &binaries));
	TRY(binary_set_get(
		binaries,
		&(struct binary_key){ path ?: link, file->build_id, .inode = file->status.st_ino },
		&binary));
	TRY(binary_list_functions(binary, is_pattern ? NULL : search->pattern, &symbols));
	vec_for_each (symbol, &symbols) {
		const char *name = is_pattern ? name_function(*symbol, &shown) : search->pattern;

		if (is_entry(*symbol) && (!is_pattern || fnmatch(search->pattern, name, 0) == 0))
			TRY(add_site(search,
				     (struct probe_site){ name,
							  offset_of_address(file, (*symbol)->start),
							  .defect = find_defect(*symbol) }));
	}
	return buffer_check(&shown);
}

struct sonde_error *probe_sites_find(int fd, struct probe_search *search)
{
	CLEANUP(elf_file_closep) struct elf_file *file = NULL;

	TRY(elf_file_from_fd(fd, search->path, &file));
	/* Callers within a file skip the first instructions there, and so would not be seen. */
	if (file->machine == EM_PPC64 && search->kind == EVENT_UPROBE)
		return error_new(SONDE_ERROR_UNSUPPORTED, "functions are not probed on POWER");
	search->arch = arch_from_elf(file->machine, file->is_64_bit,
				     file->content.start[EI_DATA] == ELFDATA2MSB);
	search->is_go = elf_file_section(file, ".go.buildinfo");
	return search->kind == EVENT_USDT ? find_markers(file, search)
					  : find_functions(fd, file, search);
}

struct sonde_error *probe_sites_find_here(const struct machine *machine UNUSED,
					  struct probe_search *search)
{
	CLEANUP(closep) int fd = program_open(search->path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_new(SONDE_ERROR_OTHER,
				 "cannot read '%s'\ngive a path, or the name of a program on PATH",
				 search->path);
	search->inode = status.st_ino;
	return probe_sites_find(fd, search);
}
