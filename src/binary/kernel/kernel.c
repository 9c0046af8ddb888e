/*
 * Names for the kernel and its modules. KASLR moves the kernel with each boot, so symbols from a
 * file are shifted by where the recording saw one known symbol. The running kernel's own list is
 * used only if it is the recorded build at the recorded place.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/internal.h"
#include "os/boot.h"
#include "perfdata/meta.h"

#define LIVE_KALLSYMS "/proc/kallsyms"

enum {
	MAX_NOTES_BYTES = 1 << 20
};

static struct sonde_error *find_slide(const struct binary *kernel, const struct symbol_table *table,
				      const char *source, uint64_t *slide)
{
	if (!kernel->key.offset)
		return error_new(SONDE_ERROR_PERMISSION,
				 "kernel.kptr_restrict hid its address from the recorder");
	vec_for_each (symbol, &table->symbols) {
		if (strcmp(symbol->name, kernel->reference) == 0) {
			*slide = kernel->key.offset - symbol->start;
			return NULL;
		}
	}
	return error_new(SONDE_ERROR_FORMAT, "%s has no symbol %s", source, kernel->reference);
}

static void drop_kallsyms(struct binary *kernel)
{
	kallsyms_free(&kernel->kallsyms);
	kernel->kallsyms_slide = 0;
}

static struct store_key kallsyms_key(const struct binary *kernel)
{
	return store_key_kernel_symbols(&kernel->key.build_id, kernel->key.offset,
					binary_get_options(kernel)->boot_id);
}

static void collect_kallsyms(const struct binary *kernel, int fd)
{
	struct store_key key = kallsyms_key(kernel);

	file_set_add(binary_get_options(kernel)->files_used, &key, fd);
}

static struct sonde_error *read_kallsyms(struct binary *kernel, int fd, const char *name)
{
	struct sonde_error *error = kallsyms_read(&kernel->kallsyms, fd, name)
					    ?: find_slide(kernel, &kernel->kallsyms.core, name,
							  &kernel->kallsyms_slide);

	if (error)
		drop_kallsyms(kernel);
	/* A list from another boot says nothing of where the modules were in the recorded one. */
	if (kernel->kallsyms_slide)
		kernel->kallsyms.modules.count = 0;
	return error;
}

/* Takes @fd, which is -1 if there is no file. */
static bool try_kallsyms(struct binary *kernel, int fd, const char *name)
{
	bool fits = fd >= 0 && !error_discard(read_kallsyms(kernel, fd, name));

	if (fits)
		collect_kallsyms(kernel, fd);
	closep(&fd);
	return fits;
}

PRINTF_LIKE(2, 3) static bool try_saved_kallsyms(struct binary *kernel, const char *format, ...)
{
	char path[PATH_MAX + 1];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	return try_kallsyms(kernel, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);
}

static bool try_stored_kallsyms(struct binary *kernel)
{
	struct store_key key = kallsyms_key(kernel);

	return try_kallsyms(kernel, store_get(binary_get_options(kernel)->store, &key),
			    "the saved kallsyms");
}

static bool try_perf_cache(struct binary *kernel)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	char id[BUILD_ID_TEXT_BYTES];

	if (!kernel->key.build_id.size || (!folder && !home))
		return false;
	return try_saved_kallsyms(kernel, "%s%s/%s/%s/kallsyms", folder ?: home,
				  folder ? "" : "/.debug", kernel->name,
				  build_id_format(&kernel->key.build_id, id));
}

static bool is_running_build(const struct binary *kernel)
{
	CLEANUP(buffer_free) struct buffer notes = { 0 };

	if (!kernel->key.build_id.size ||
	    error_discard(file_read("/sys/kernel/notes", MAX_NOTES_BYTES, &notes)))
		return recorded_on_this_machine(binary_get_options(kernel));

	struct build_id running = build_id_from_notes(notes.bytes.items, notes.bytes.count, false);

	return build_id_equal(&running, &kernel->key.build_id);
}

static bool recorded_before_boot(const struct binary_options *options)
{
	uint64_t recorded_ns = options->started_realtime_ns ?: options->ended_realtime_ns;

	return recorded_ns &&
	       recorded_ns < clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
}

static struct sonde_error *from_another_boot(void)
{
	return error_new(SONDE_ERROR_NOT_FOUND, "the recording is from another boot");
}

/* The kernel takes long to list its symbols, and the first few tell whether they are of any use. */
static struct sonde_error *check_live_list(struct binary *kernel, int fd)
{
	uint64_t address;

	if (kallsyms_peek(fd, kernel->reference, &address)) {
		if (!address)
			return kallsyms_hidden(LIVE_KALLSYMS);
		if (kernel->key.offset && address != kernel->key.offset)
			return from_another_boot();
		kernel->is_listing = kernel->key.offset;
	}
	return lseek(fd, 0, SEEK_SET) < 0 ? error_os(errno, "cannot read " LIVE_KALLSYMS) : NULL;
}

static struct sonde_error *read_live_kallsyms(struct binary *kernel)
{
	const struct binary_options *options = binary_get_options(kernel);

	if (options->part.boot && options->boot_id != boot_id_read())
		return from_another_boot();
	if (!is_running_build(kernel))
		return error_new(SONDE_ERROR_NOT_FOUND, "it is not the one that is running here");

	CLEANUP(closep) int fd = open(LIVE_KALLSYMS, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot open " LIVE_KALLSYMS);
	TRY(check_live_list(kernel, fd));
	TRY(read_kallsyms(kernel, fd, LIVE_KALLSYMS));
	if (kernel->kallsyms_slide) {
		drop_kallsyms(kernel);
		return from_another_boot();
	}
	/* With no KASLR the kernel itself never moves, but its modules do. */
	if (recorded_before_boot(options))
		kernel->kallsyms.modules.count = 0;
	collect_kallsyms(kernel, fd);
	return NULL;
}

/* perf saves no boot ID, but each boot puts the kernel at another address. */
struct sonde_error *kernel_check_running(const struct binary *kernel)
{
	const struct binary_options *options = binary_get_options(kernel);
	struct binary running = { kernel->set, kernel->key, .reference = kernel->reference };

	if (options->boot_id ? options->boot_id != boot_id_read()
			     : !recorded_on_this_machine(options) || recorded_before_boot(options))
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "the recording is from another machine or another boot");

	struct sonde_error *error = options->boot_id ? NULL : read_live_kallsyms(&running);

	drop_kallsyms(&running);
	return error;
}

static struct sonde_error *load_kallsyms(struct binary *kernel)
{
	const char *symfs = binary_get_options(kernel)->symfs;
	const struct meta *simpleperf = binary_get_options(kernel)->simpleperf;

	if (simpleperf && simpleperf->kallsyms) {
		struct sonde_error *error =
			simpleperf_names_read_kallsyms(simpleperf, &kernel->kallsyms);

		if (error)
			drop_kallsyms(kernel);
		return error;
	}
	if ((symfs && try_saved_kallsyms(kernel, "%s" LIVE_KALLSYMS, symfs)) ||
	    try_stored_kallsyms(kernel))
		return NULL;

	CLEANUP(sonde_error_freep) struct sonde_error *why_not_live = read_live_kallsyms(kernel);

	return !why_not_live || try_perf_cache(kernel) ? NULL : TAKE(why_not_live);
}

static void drop_file(struct binary *binary)
{
	symbol_table_free(&binary->symbols.table);
	symbol_table_free(&binary->symbols.markers);
	for (size_t i = 0; i < ARRAY_SIZE(binary->frames); i++)
		frame_index_close(&binary->frames[i]);
	binary->frames_once.done = false;
	elf_file_close(TAKE(binary->symbol_file));
	elf_file_close(TAKE(binary->mini_debug_info));
	elf_file_close(TAKE(binary->code));
	found_file_close(&binary->found);
}

static struct sonde_error *load_vmlinux(struct binary *kernel, const char *path, bool offline)
{
	if (!kernel->key.build_id.size)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"the recording has no build ID for the kernel to check it against");
	TRY(locate_build(kernel, path, offline));

	struct sonde_error *error =
		elf_names_load(kernel)
			?: find_slide(kernel, &kernel->symbols.table, path, &kernel->slide);
	if (error)
		drop_file(kernel);
	return error;
}

static bool try_given_vmlinux(struct binary *kernel)
{
	const struct binary_options *options = binary_get_options(kernel);
	struct sonde_error *error =
		options->vmlinux ? load_vmlinux(kernel, options->vmlinux, true) : NULL;

	if (error)
		notes_demote(options->notes, error_wrap(error, "not using %s", options->vmlinux));
	return kernel->code;
}

static bool try_vmlinux(struct binary *kernel, const char *before, const char *after, bool offline)
{
	const char *release = binary_get_options(kernel)->kernel_release ?: "";
	char path[PATH_MAX + 1];

	snprintf(path, sizeof(path), "%s%s%s", before, after ? release : "", after ?: "");
	return !error_discard(load_vmlinux(kernel, path, offline));
}

static bool try_local_vmlinux(struct binary *kernel)
{
	return try_vmlinux(kernel, "/usr/lib/debug/boot/vmlinux-", "", true) ||
	       try_vmlinux(kernel, "/usr/lib/debug/lib/modules/", "/vmlinux", true) ||
	       try_vmlinux(kernel, "/lib/modules/", "/build/vmlinux", true) ||
	       try_vmlinux(kernel, "/boot/vmlinux-", "", true) ||
	       try_vmlinux(kernel, "vmlinux", NULL, true);
}

struct sonde_error *kernel_load(struct binary *kernel)
{
	char id[BUILD_ID_TEXT_BYTES];

	/* vmlinux has sizes, code and lines, but is too large to download for names alone. */
	if (try_given_vmlinux(kernel) || try_local_vmlinux(kernel))
		return NULL;

	CLEANUP(sonde_error_freep) struct sonde_error *error = load_kallsyms(kernel);

	kernel->symbols.table = TAKE(kernel->kallsyms.core);
	kernel->slide = kernel->kallsyms_slide;
	if (!error || try_vmlinux(kernel, "vmlinux", NULL, false))
		return NULL;
	return error_advise(error_wrap(TAKE(error), "no names for the kernel (%s%s)",
				       kernel->key.build_id.size ? "build ID " : "no build ID",
				       build_id_format(&kernel->key.build_id, id)),
			    "Give its vmlinux or its proc/kallsyms with --symfs DIR.");
}

/* A kernel that took its names from vmlinux has not yet read those of its modules. */
static struct sonde_error *load_module_list(struct binary *kernel)
{
	if (kernel->code)
		error_discard(load_kallsyms(kernel));
	return NULL;
}

/* Only the first code section has a known place: the loader puts it at the module's start. */
static struct sonde_error *load_module_file(struct binary *module)
{
	struct symbol_table *table = &module->symbols.table;
	const struct elf_section *text = NULL;
	struct elf_symbols symbols;
	size_t kept = 0;

	TRY(locate_build(module, module->key.path, false));
	vec_for_each (section, &module->code->sections)
		if (!text && section->flags & SHF_EXECINSTR && section->size_bytes &&
		    !text_starts_with(section->name, ".init"))
			text = section;
	if (!text)
		return NULL;
	module->slide = module->key.start - text->address;
	TRY(elf_symbols_open(module->code, SHT_SYMTAB, &symbols));
	TRY(elf_symbols_harvest(&symbols, module->code, &module->symbols));
	vec_for_each (symbol, &table->symbols)
		if (symbol->start - text->address < text->size_bytes)
			table->symbols.items[kept++] = *symbol;
	table->symbols.count = kept;
	TRY(symbol_table_seal(&module->symbols.markers));
	return symbol_table_seal(table);
}

bool kernel_is_outside_modules(const struct binary *binary)
{
	return binary->name[0] != '[' && !binary_get_options(binary)->simpleperf;
}

struct sonde_error *kernel_name_whole_mapping(struct binary *binary)
{
	TRY(vec_push(&binary->symbols.table.symbols,
		     (struct symbol){ binary->key.start, binary->name,
				      MIN(binary->key.size_bytes, UINT32_MAX) }));
	return symbol_table_seal(&binary->symbols.table);
}

static struct sonde_error *find_in_kallsyms(struct binary *module, struct binary *kernel)
{
	struct symbol_table *table = &module->symbols.table;

	binary_load_once(kernel, &kernel->symbols_once, load_module_list);
	TRY(kallsyms_get_module(&kernel->kallsyms, module->name, module->key.start, table));
	if (table->symbols.count || !binary_get_options(module)->recording_id)
		return NULL;

	/* The saved list may be from before this module was loaded. */
	struct binary running = { kernel->set, kernel->key, .reference = kernel->reference };

	error_discard(read_live_kallsyms(&running));
	module->kallsyms = running.kallsyms;
	return kallsyms_get_module(&module->kallsyms, module->name, module->key.start, table);
}

struct sonde_error *kernel_load_module(struct binary *module, struct binary *kernel)
{
	if (kernel)
		TRY(find_in_kallsyms(module, kernel));
	if (module->symbols.table.symbols.count ||
	    (binary_get_options(module)->simpleperf && simpleperf_names(module)->symbols.count))
		return NULL;
	if (module->key.build_id.size)
		return load_module_file(module);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "no names for the kernel module %s: it has no build ID, and no kallsyms "
			 "has it at the recorded address",
			 module->name);
}
