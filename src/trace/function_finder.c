#include "trace/function_finder.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/image.h"
#include "os/program.h"
#include "remote/program_file.h"
#include "store/store.h"
#include "trace/function_exits.h"
#include "trace/indirect_function.h"
#include "trace/short_name.h"

/* As in C++, this says that no namespace has been left out. */
#define GLOBAL_PREFIX "::"

enum {
	MAX_SUGGESTIONS = 3,
	MAX_EDITS = 2,
};

static struct sonde_error *open_binary(struct function_finder *finder, int fd, const char *path,
				       struct binary **binary)
{
	struct stat opened, named;
	char link[32];

	if (fstat(fd, &opened) < 0)
		return error_os(errno, "%s", path);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	/* Only its own path leads to a debug file beside it. */
	bool is_here = stat(path, &named) == 0 && named.st_ino == opened.st_ino &&
		       named.st_dev == opened.st_dev;

	return binary_set_get(finder->binaries,
			      &(struct binary_key){ is_here ? path : link, image_build_id(fd),
						    .inode = opened.st_ino },
			      binary);
}

static struct sonde_error *warn_if_inlined(const struct function_finder *finder,
					   const struct function_code *code)
{
	CLEANUP(source_closep) struct source *source = NULL;
	struct source_chain chain = { 0 };
	bool is_inlined = false;

	if (binary_debug_file(code->binary))
		TRY(binary_open_source(code->binary, SOURCE_FUNCTIONS, 0, &source));
	if (source)
		TRY(source_resolve(source, &code->symbol->start, 1, &chain));
	if (chain.count && chain.frames[chain.count - 1].function)
		TRY(source_has_inlined(source, code->symbol->start,
				       chain.frames[chain.count - 1].function, &is_inlined));
	if (is_inlined)
		notes_warn(finder->notes,
			   "%s is also inlined into other code, and those calls are not seen\n"
			   "mark it noinline, or time its caller",
			   finder->names->items[code->function]);
	return NULL;
}

/* A jump leads to a part that was split off, which is no call. The copies of a function are. */
static bool is_entry(const struct symbol *symbol)
{
	return symbol->standing != STANDING_RESOLVER && !(symbol->flags & SYMBOL_PLT) &&
	       !strstr(symbol->name, ".cold") && !strstr(symbol->name, ".part.");
}

static struct sonde_error *refuse_ifunc(const char *name)
{
	return error_new(
		SONDE_ERROR_UNSUPPORTED,
		"%s stands for one of several functions, and which one cannot be read here\n"
		"name that function, as a profile shows it, or its caller",
		name);
}

/* The loader has private copies of some of the C library's functions, which hardly get calls. */
static bool is_loaders_copy(const struct function_code *code, const char *name)
{
	return code->symbol->standing >= STANDING_LOCAL &&
	       text_starts_with(binary_name(code->binary), "ld-linux") && dlsym(RTLD_DEFAULT, name);
}

static struct sonde_error *add_resolver(struct function_finder *finder,
					const struct function_code *code, call_site_vec *sites)
{
	struct function_choice *choice = &finder->choices.items[code->function];
	uint64_t slot;

	choice->is_unknown = !choice->chosen;
	TRY(indirect_find_slot(code->binary, code->symbol->start, &slot));
	if (!slot || finder->is_remote)
		return refuse_ifunc(finder->names->items[code->function]);
	return function_add_site(code, code->symbol->start, SITE_RESOLVER, 0, sites);
}

/* One probe cannot count for two names, and the second would seem to have had no calls. */
static struct sonde_error *claim(struct function_finder *finder, const struct function_code *code)
{
	const char *const *names = finder->names->items;
	struct quad start = { (uintptr_t)code->binary, code->symbol->start };
	struct quad_map_entry *owner;
	bool is_new;

	TRY(quad_map_insert(&finder->owners, start, &owner, &is_new));
	if (!is_new && owner->value != code->function)
		return error_new(SONDE_ERROR_USAGE,
				 "%s and %s are one function here, so time one of them",
				 names[owner->value], names[code->function]);
	owner->value = code->function;
	finder->is_found.items[code->function] = true;
	return NULL;
}

static struct sonde_error *find_function(struct function_finder *finder, struct function_code code,
					 call_site_vec *sites)
{
	const char *name = finder->full_names.items[code.function];
	CLEANUP(vec_free) symbol_vec symbols = { 0 }, cold_parts = { 0 };

	TRY(binary_list_functions(code.binary, name, &symbols));
	if (finder->is_kernels.items[code.function] && symbols.count) {
		notes_warn(finder->notes,
			   "the kernel's %s is timed, but a later program or library has one too\n"
			   "to time that, attach to its process with -p",
			   name);
		return NULL;
	}
	vec_for_each (symbol, &symbols) {
		code.symbol = *symbol;
		/* Whatever else has that name here is a version for old programs. */
		if ((*symbol)->standing == STANDING_RESOLVER && !is_loaders_copy(&code, name))
			return add_resolver(finder, &code, sites);
		if (strstr((*symbol)->name, ".cold"))
			TRY(vec_push(&cold_parts, *symbol));
	}
	code.cold_parts = &cold_parts;
	vec_for_each (symbol, &symbols) {
		code.symbol = *symbol;
		if (!is_entry(*symbol) || is_loaders_copy(&code, name))
			continue;
		TRY(claim(finder, &code));
		if ((*symbol)->flags & SYMBOL_FOLDED)
			notes_warn(finder->notes,
				   "%s shares its code, so calls of %s are counted together", name,
				   (*symbol)->name);
		TRY(function_find_sites(&code, sites));
		TRY(warn_if_inlined(finder, &code));
	}
	return NULL;
}

/* A later library is not to change what a name means, but the user may have meant that one. */
static struct sonde_error *warn_if_shadowed(const struct function_finder *finder,
					    const struct function_code *code)
{
	const char *name = finder->names->items[code->function];
	const char *full_name = finder->full_names.items[code->function];
	CLEANUP(vec_free) symbol_vec symbols = { 0 };

	if (short_name_fits(name, full_name))
		TRY(binary_list_functions(code->binary, name, &symbols));
	if (symbols.count)
		notes_warn(finder->notes,
			   "%s is timed, but %s has a plain %s\nto time that, name " GLOBAL_PREFIX
			   "%s",
			   full_name, binary_name(code->binary), name, name);
	return NULL;
}

/* The user may well have meant the program's own, and nothing else would show the difference. */
static void warn_if_passed_over(struct function_finder *finder, const struct function_code *code)
{
	const char **own_name = &finder->passed_over.items[code->function];

	if (*own_name && (finder->is_found.items[code->function] ||
			  finder->choices.items[code->function].is_unknown))
		notes_warn(finder->notes,
			   "%s of %s is timed, but the program has %s\n"
			   "to time that, give its full name",
			   finder->names->items[code->function], binary_name(code->binary),
			   TAKE(*own_name));
}

static struct sonde_error *find_by_short_name(struct function_finder *finder,
					      struct function_code code, int fd,
					      call_site_vec *sites)
{
	const char *name = finder->names->items[code.function], *kept;
	CLEANUP(intern_table_free) struct intern_table fitting = { 0 };

	if (finder->is_found.items[code.function] ||
	    finder->choices.items[code.function].is_unknown ||
	    code.binary != finder->searched.items[0] || text_starts_with(name, GLOBAL_PREFIX))
		return NULL;
	TRY(short_name_list(code.binary, name, &fitting));
	if (!fitting.strings.count)
		return NULL;
	if (!(kept = arena_strdup(&finder->arena, fitting.strings.items[0])))
		return error_no_memory();
	if (fitting.strings.count > 1 || short_name_is_taken(fd, name)) {
		finder->passed_over.items[code.function] = kept;
		return NULL;
	}
	finder->full_names.items[code.function] = kept;
	return find_function(finder, code, sites);
}

static struct sonde_error *find_sites(struct site_finder *base, int fd, const char *path,
				      call_site_vec *sites)
{
	struct function_finder *finder = container_of(base, struct function_finder, finder);
	struct function_code code = { 0 };

	TRY(open_binary(finder, fd, path, &code.binary));

	const struct elf_file *file = binary_code_file(code.binary);

	if (file)
		TRY(vec_push(&finder->searched, code.binary));
	code.arch = file ? arch_from_elf(file->machine, file->is_64_bit, false) : NULL;
	for (; code.arch && code.arch->calling && code.function < finder->names->count;
	     code.function++) {
		TRY(find_function(finder, code, sites));
		TRY(find_by_short_name(finder, code, fd, sites));
		TRY(warn_if_shadowed(finder, &code));
		warn_if_passed_over(finder, &code);
	}
	return NULL;
}

static struct sonde_error *note_choice(struct function_finder *finder,
				       const struct function_code *code)
{
	const char *const *names = finder->names->items;
	struct function_choice *choice = &finder->choices.items[code->function];

	TRY(claim(finder, code));
	if (choice->chosen != code->symbol)
		notes_inform(finder->notes, "%s is %s here, and every call of that counts",
			     names[code->function], code->symbol->name);
	*choice = (struct function_choice){ .chosen = code->symbol };
	return NULL;
}

static struct sonde_error *find_chosen(struct site_finder *base, int fd,
				       const struct mmap_record *mapping,
				       const struct call_site *resolver, call_site_vec *sites)
{
	struct function_finder *finder = container_of(base, struct function_finder, finder);
	struct function_code code = { .cold_parts = &(symbol_vec){ 0 },
				      .function = resolver->function };
	uint64_t ip = mapping->start + resolver->offset - mapping->file_offset, address, slot;

	TRY(open_binary(finder, fd, mapping->path, &code.binary));
	if (!binary_code_file(code.binary) ||
	    !binary_address(code.binary, ip, mapping->start, mapping->file_offset, &address))
		return NULL;
	code.arch = arch_host();
	TRY(indirect_find_slot(code.binary, address, &slot));
	TRY_WRAP(indirect_read_choice(code.binary, mapping->pid, ip - address, slot, &code.symbol),
		 "cannot tell which function %s stands for", finder->names->items[code.function]);
	if (!code.symbol)
		return NULL;
	TRY(note_choice(finder, &code));
	TRY(function_find_sites(&code, sites));
	/* Its frames have another name than the one that was asked for. */
	vec_for_each (site, sites)
		if (site->function == code.function && site->role == SITE_ENTRY)
			site->traits |= SITE_HAS_OTHER_NAME;
	return NULL;
}

static bool is_like(const char *wanted, const char *name)
{
	size_t wanted_length = strlen(wanted), length = strlen(name);

	if (short_name_fits(wanted, name))
		return true;
	if (length > wanted_length && text_ends_with(name, wanted))
		return false;
	return MAX(length, wanted_length) - MIN(length, wanted_length) <= MAX_EDITS &&
	       text_distance(wanted, name) <= MIN((size_t)MAX_EDITS, wanted_length / 3);
}

static struct sonde_error *suggest(struct binary *binary, const char *wanted,
				   struct intern_table *similar)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *kept;

	TRY(binary_list_functions(binary, NULL, &symbols));
	vec_for_each (symbol, &symbols) {
		buffer_clear(&name);
		symbol_demangle(*symbol, DEMANGLE_NAME, &name);
		if (similar->strings.count < MAX_SUGGESTIONS && is_entry(*symbol) &&
		    is_like(wanted, buffer_string(&name)))
			TRY(intern_string(similar, buffer_string(&name), &kept));
	}
	return NULL;
}

/* @suggestions says how many names of the first @binary_count binaries are like a missing one. */
static struct sonde_error *explain(const struct function_finder *finder, size_t binary_count,
				   size_t *suggestions)
{
	CLEANUP(intern_table_free) struct intern_table similar = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	for (size_t function = 0; function < finder->names->count; function++) {
		const char *name = finder->names->items[function];

		if (finder->is_found.items[function] || finder->choices.items[function].is_unknown)
			continue;
		for (size_t i = 0; i < MIN(binary_count, finder->searched.count); i++)
			TRY(suggest(finder->searched.items[i], name, &similar));
		vec_for_each (other, &similar.strings)
			buffer_printf(&text, "\ndid you mean '%s'?", *other);
		*suggestions = similar.strings.count;
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "neither the program nor its libraries have a function '%s'%s\n"
				 "a function is not found if it is inlined everywhere, stripped, "
				 "or in Python, Java or JavaScript",
				 name, buffer_string(&text));
	}
	return NULL;
}

static struct sonde_error *check_choices(const struct function_finder *finder)
{
	for (size_t function = 0; function < finder->choices.count; function++)
		if (finder->choices.items[function].is_unknown)
			return refuse_ifunc(finder->names->items[function]);
	return NULL;
}

struct sonde_error *function_finder_explain(const struct function_finder *finder)
{
	return check_choices(finder) ?: explain(finder, SIZE_MAX, &(size_t){ 0 });
}

/* A library may bring the function later, but a name that the program nearly has is a slip. */
static struct sonde_error *check_found(struct site_finder *base)
{
	struct function_finder *finder = container_of(base, struct function_finder, finder);
	size_t suggestions = 0;
	CLEANUP(sonde_error_freep) struct sonde_error *error = explain(finder, 1, &suggestions);

	TRY(check_choices(finder));
	if (suggestions)
		return TAKE(error);
	if (error)
		notes_inform(finder->notes, "%s\nwaiting for a library that has it",
			     sonde_error_message(error));
	return NULL;
}

struct sonde_error *function_finder_init(struct function_finder *finder, const string_vec *names,
					 const struct arch *arch, struct notes *notes)
{
	*finder =
		(struct function_finder){ { find_sites, check_found, find_chosen }, names, notes };
	if (!arch || !arch->calling)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "calls are timed only on x86-64 and arm64");
	notes_demote(notes, store_open(NULL, 0, &finder->store));
	vec_for_each (name, names)
		TRY(vec_push(&finder->full_names,
			     *name + (text_starts_with(*name, GLOBAL_PREFIX) ? strlen(GLOBAL_PREFIX)
									     : 0)));
	TRY(vec_resize(&finder->passed_over, names->count));
	TRY(vec_resize(&finder->is_found, names->count));
	TRY(vec_resize(&finder->choices, names->count));
	TRY(vec_resize(&finder->is_kernels, names->count));
	return binary_set_new(&(struct binary_options){ .store = finder->store, .live = true },
			      &finder->binaries);
}

void function_finder_free(struct function_finder *finder)
{
	binary_set_freep(&finder->binaries);
	store_closep(&finder->store);
	vec_free(&finder->full_names);
	vec_free(&finder->passed_over);
	vec_free(&finder->searched);
	vec_free(&finder->is_found);
	vec_free(&finder->choices);
	vec_free(&finder->is_kernels);
	quad_map_free(&finder->owners);
	arena_free(&finder->arena);
}

static bool has_found_all(const struct function_finder *finder)
{
	return !memchr(finder->is_found.items, false, finder->is_found.count);
}

static struct sonde_error *plan_file(struct function_finder *finder, const struct target *target,
				     const char *name, struct plan *plan)
{
	CLEANUP(vec_free) call_site_vec sites = { 0 };
	CLEANUP(closep) int fd = -1;
	uint64_t device, inode;

	if (!target->connection) {
		fd = program_open(name);
		return fd < 0 ? NULL : find_sites(&finder->finder, fd, name, &sites);
	}
	TRY(program_file_fetch(target->connection, name, &device, &inode, &fd));
	TRY(find_sites(&finder->finder, fd, "", &sites));
	vec_for_each (site, &sites) {
		const char *text = planned_site_format(&finder->arena, device, inode, site);

		TRY(text ? vec_push(&plan->collectors, text) : error_no_memory());
	}
	return NULL;
}

/* A line of the map is "RANGE rwxp OFFSET DEVICE INODE PATH". */
static struct sonde_error *plan_process(struct function_finder *finder, const struct target *target,
					pid_t pid, struct plan *plan)
{
	CLEANUP(buffer_free) struct buffer maps = { 0 };

	TRY(machine_read(&target->machine, &maps, "/proc/%d/maps", pid));
	for (char *rest = maps.bytes.items, *line;
	     !has_found_all(finder) && (line = strsep(&rest, "\n"));) {
		if (!strstr(line, " r-xp ") || !strchr(line, '/'))
			continue;

		const char *path =
			arena_printf(&finder->arena, "/proc/%d/root%s", pid, strchr(line, '/'));

		if (!path)
			return error_no_memory();
		notes_demote(finder->notes, plan_file(finder, target, path, plan));
	}
	return NULL;
}

struct sonde_error *function_finder_plan(struct function_finder *finder,
					 const struct target *target, const string_vec *other_paths,
					 struct plan *plan)
{
	finder->is_remote = target->connection;
	vec_for_each (path, other_paths)
		TRY(plan_file(finder, target, *path, plan));
	vec_for_each (pid, &plan->scope.pids)
		TRY(plan_process(finder, target, *pid, plan));
	if (!scope_is_attached(&plan->scope) && !has_found_all(finder))
		TRY(plan_file(finder, target, plan->command[0], plan));
	/* Here, what is missing may yet come with a library. */
	if (!finder->is_remote)
		return NULL;
	TRY(check_choices(finder));

	struct sonde_error *error = function_finder_explain(finder);

	return error ? error_advise(error, "--binary PATH names another file on the device") : NULL;
}
