#include "binary/dwarf/source_file.h"

#include <endian.h>
#include <gelf.h>
#include <sys/mman.h>

#include "base/huge_pages.h"
#include "base/mapping_guard.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/elf/inflate.h"

static const char *const section_names[SECTION_COUNT] = {
	[SECTION_INFO] = ".debug_info",         [SECTION_LINE] = ".debug_line",
	[SECTION_STR] = ".debug_str",           [SECTION_RNGLISTS] = ".debug_rnglists",
	[SECTION_RANGES] = ".debug_ranges",     [SECTION_ABBREV] = ".debug_abbrev",
	[SECTION_LINE_STR] = ".debug_line_str", [SECTION_STR_OFFSETS] = ".debug_str_offsets",
	[SECTION_ADDR] = ".debug_addr",         [SECTION_ALTLINK] = ".gnu_debugaltlink",
	[SECTION_SUP] = ".debug_sup",
};

/* One compressed section. libelf is not thread-safe, so this holds all that a thread needs. */
struct inflation {
	enum source_section which;
	uint32_t method;
	struct cursor input;
	uint64_t output_bytes;
	/* Null after a failure. */
	void *output;
};

struct inflations {
	struct inflation items[SECTION_COUNT];
	size_t count;
};

static struct sonde_error *inflate_task(void *context, size_t index, unsigned int worker UNUSED)
{
	struct inflation *inflation = &((struct inflations *)context)->items[index];

	/* The size is the file's claim, so a refusal of it counts as damage. */
	if (inflation->output_bytes <= MIN(SOURCE_MAX_SECTION_BYTES, (uint64_t)PTRDIFF_MAX) &&
	    elf_may_inflate_to(inflation->input, inflation->output_bytes))
		inflation->output = malloc_huge(inflation->output_bytes);
	if (inflation->output && !elf_inflate(inflation->method, inflation->input,
					      inflation->output, inflation->output_bytes))
		free(TAKE(inflation->output));
	return NULL;
}

/* Edits the header in this process's view of the file only. */
static void set_section_type(Elf_Scn *section, GElf_Word type)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return;
	header.sh_type = type;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section, &header);
}

static void hide_section(Elf_Scn *section)
{
	set_section_type(section, SHT_NOBITS);
}

/* Returns SECTION_COUNT for one that is not needed. Old tools compress to ".zdebug_NAME". */
static enum source_section needed_section(const char *name)
{
	const char *stem = name + (text_starts_with(name, ".z") ? 2 : 1);
	enum source_section which = 0;

	while (which < SECTION_COUNT && strcmp(stem, section_names[which] + 1) != 0)
		which++;
	return which;
}

static void find_sections(struct source_file *file, size_t names_index)
{
	file->code_start = UINT64_MAX;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_flags & SHF_EXECINSTR) {
			file->code_start = MIN(file->code_start, header.sh_addr);
			file->code_end = MAX(file->code_end, header.sh_addr + header.sh_size);
		}

		const char *name = elf_strptr(file->elf, names_index, header.sh_name);
		if (!name || name[0] != '.' || header.sh_type == SHT_NOBITS)
			continue;
		enum source_section which = needed_section(name);
		if (which == SECTION_COUNT || file->sections[which].section) {
			if (strstr(name, "debug"))
				hide_section(section);
			continue;
		}
		if (text_starts_with(name, ".z"))
			elf_compress_gnu(section, 0, 0);
		file->sections[which].section = section;
	}
}

static void read_section(struct source_file *file, enum source_section which,
			 struct inflations *inflations)
{
	struct source_section_content *content = &file->sections[which];
	Elf_Data *data = elf_getdata(content->section, NULL);
	size_t header_bytes = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	GElf_Chdr header;

	if (!data)
		return;
	if (!gelf_getchdr(content->section, &header)) {
		content->bytes = data->d_buf;
		content->size_bytes = data->d_size;
		return;
	}
	inflations->items[inflations->count++] = (struct inflation){
		.which = which,
		.method = header.ch_type,
		.input = cursor_over((const uint8_t *)data->d_buf + header_bytes,
				     data->d_size - header_bytes),
		.output_bytes = header.ch_size,
	};
}

static void replace_data(Elf_Data *data, const struct inflation *inflation)
{
	if (!data)
		return;
	data->d_buf = inflation->output;
	data->d_size = inflation->output_bytes;
	data->d_type = ELF_T_BYTE;
}

static void adopt_inflated(struct source_file *file, const struct inflation *inflation)
{
	struct source_section_content *content = &file->sections[inflation->which];

	if (!inflation->output) {
		file->lost_section = section_names[inflation->which];
		file->lost_to_limit = inflation->output_bytes > SOURCE_MAX_SECTION_BYTES;
		hide_section(content->section);
		return;
	}
	content->bytes = content->inflated = inflation->output;
	content->size_bytes = inflation->output_bytes;
	/* Debian 12's libdw asks for the first, and later releases for the second. */
	replace_data(elf_getdata(content->section, NULL), inflation);
	replace_data(elf_rawdata(content->section, NULL), inflation);
	set_section_type(content->section, SHT_PROGBITS);
}

static struct sonde_error *read_sections(struct source_file *file, unsigned int jobs)
{
	struct inflations inflations = { 0 };

	for (enum source_section which = 0; which < SECTION_COUNT; which++)
		if (file->sections[which].section)
			read_section(file, which, &inflations);

	struct sonde_error *error = parallel_for(inflations.count, jobs, inflate_task, &inflations);
	for (size_t i = 0; i < inflations.count; i++)
		adopt_inflated(file, &inflations.items[i]);
	hide_section(file->sections[SECTION_ALTLINK].section);
	hide_section(file->sections[SECTION_SUP].section);
	return error;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* libelf reads a file's headers before it says where it has mapped them. */
static struct sonde_error *begin_opening(struct source_file *file)
{
	TRY(vec_push(&file->guards, NULL));
	return mapping_guard_new_blind(PROT_READ | PROT_WRITE, vec_last(&file->guards));
}

/* @elf is null after a failure. */
static void end_opening(struct source_file *file, Elf *elf)
{
	size_t size_bytes;
	const char *bytes = elf_rawfile(elf, &size_bytes);

	mapping_guard_aim(*vec_last(&file->guards), bytes, bytes ? size_bytes : 0);
}

struct sonde_error *source_file_open_split(struct source_file *file, Dwarf_Die *skeleton,
					   Dwarf_Die *root)
{
	TRY(begin_opening(file));
	/* libdw opens the .dwo file here, and takes it only if its ID is the unit's. */
	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) != 0)
		*root = (Dwarf_Die){ 0 };
	end_opening(file, root->addr ? dwarf_getelf(dwarf_cu_getdwarf(root->cu)) : NULL);
	return NULL;
}

bool source_file_was_cut(const struct source_file *file)
{
	vec_for_each (guard, &file->guards)
		if (mapping_guard_saw_cut(*guard))
			return true;
	return false;
}

struct sonde_error *source_file_open(struct source_file *file, unsigned int jobs)
{
	static pthread_once_t libelf_once = PTHREAD_ONCE_INIT;
	const char *path = file->file.path;
	size_t names_index;
	GElf_Ehdr header;

	pthread_once(&libelf_once, start_libelf);
	TRY(begin_opening(file));
	file->elf = elf_begin(file->file.fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	end_opening(file, file->elf);
	if (!gelf_getehdr(file->elf, &header) || elf_getshdrstrndx(file->elf, &names_index) < 0)
		return error_new(SONDE_ERROR_FORMAT, "cannot read %s: %s", path, elf_errmsg(-1));
	file->swap = (header.e_ident[EI_DATA] == ELFDATA2LSB) != (BYTE_ORDER == LITTLE_ENDIAN);

	find_sections(file, names_index);
	/* Unrelocated, every name would be the first string. dwz's files are ET_REL but no code. */
	if (header.e_type == ET_REL && file->code_end)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the debug info of %s is not used, as the file is not linked",
				 path);
	TRY(read_sections(file, parallel_jobs(jobs)));

	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return error_new(SONDE_ERROR_FORMAT, "cannot read the debug info in %s: %s", path,
				 dwarf_errmsg(-1));
	return NULL;
}

struct cursor source_file_section(const struct source_file *file, enum source_section section)
{
	const struct source_section_content *content = &file->sections[section];
	struct cursor cursor = cursor_over(content->bytes, content->size_bytes);

	cursor.swap = file->swap;
	return cursor;
}

void source_file_close(struct source_file *file)
{
	vec_for_each (guard, &file->guards)
		mapping_guard_free(*guard);
	vec_free(&file->guards);
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		free(file->sections[i].inflated);
	found_file_close(&file->file);
	*file = (struct source_file){ 0 };
}
