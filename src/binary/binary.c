#include "base/clock.h"
#include "base/text.h"
#include "binary/internal.h"

void binary_load_once(struct binary *binary, struct once *once, part_loader *load)
{
	if (likely(atomic_load_explicit(&once->done, memory_order_acquire)))
		return;

	LOCK_SCOPE(&once->lock);

	if (once->done)
		return;
	notes_demote(binary_get_options(binary)->notes, load(binary));
	atomic_store_explicit(&once->done, true, memory_order_release);
}

void binary_release(struct binary *binary)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary->frames); i++)
		frame_index_close(&binary->frames[i]);
	if (binary->debug != binary->code)
		elf_file_close(binary->debug);
	elf_file_close(binary->code);
	free(binary->code_failure);
	elf_file_close(binary->symbol_file);
	elf_file_close(binary->mini_debug_info);
	found_file_close(&binary->found);
	symbol_table_free(&binary->symbols.table);
	symbol_table_free(&binary->symbols.markers);
	symbol_table_free(&binary->listed_symbols);
	overloads_free(&binary->overloads);
	namesakes_free(&binary->namesakes);
	twins_free(&binary->folding);
	kallsyms_free(&binary->kallsyms);
	kcore_close(&binary->memory.image);
	free(binary->memory.failure);
	jit_table_free(&binary->jit.table);
	mapped_file_close(&binary->jit.dump);
	symbol_map_free(&binary->unnamed);
	vec_free(&binary->recorded.functions);
	vec_free(&binary->recorded.segments);
	arena_free(&binary->arena);
}

enum binary_kind binary_get_kind(const struct binary *binary)
{
	return binary->kind;
}

uint32_t binary_index(const struct binary *binary)
{
	return binary->index;
}

const char *binary_path(const struct binary *binary)
{
	return binary->key.path;
}

const char *binary_name(const struct binary *binary)
{
	return binary->name;
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->key.build_id;
}

uint32_t binary_jit_pid(const struct binary *binary)
{
	return binary->key.pid;
}

struct binary *binary_jit_parent(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);
	return binary->jit.parent;
}

static struct sonde_error *find_code(struct binary *binary)
{
	switch (binary->kind) {
	case BINARY_ELF:
		return locate_file(binary);
	case BINARY_VDSO:
		return locate_vdso(binary);
	case BINARY_KERNEL:
		return kernel_load(binary);
	case BINARY_MODULE:
		return kernel_load_module(binary);
	case BINARY_JIT:
		return jit_load(binary);
	case BINARY_ART:
	case BINARY_OTHER:
		break;
	}
	return NULL;
}

static struct sonde_error *locate_code(struct binary *binary)
{
	struct store_key key = locate_store_key(binary);

	TRY(find_code(binary));
	if (binary->found.path)
		file_set_add(binary_get_options(binary)->files_used, &key, binary->found.fd);
	return NULL;
}

static struct sonde_error *load_code(struct binary *binary)
{
	struct sonde_error *error = locate_code(binary);

	if (!error)
		return NULL;
	binary->code_failure = strdup(sonde_error_message(error));
	if (!binary->code_failure)
		return error;
	sonde_error_free(error);
	missing_note(binary);
	return NULL;
}

struct elf_file *binary_code_file(struct binary *binary)
{
	binary_load_once(binary, &binary->code_once, load_code);
	return binary->code;
}

const char *binary_code_failure(struct binary *binary)
{
	return binary_code_file(binary) ? NULL : binary->code_failure;
}

/* A copy has the time at which it was made or last used, which says little. */
uint64_t binary_built_realtime_ns(struct binary *binary)
{
	if (!binary_code_file(binary))
		return 0;

	uint64_t written_ns = clock_timespec_ns(binary->code->status.st_mtim);
	uint64_t recorded_ns = recorded_names_built_realtime_ns(binary)
				       ?: binary_get_options(binary)->ended_realtime_ns;

	return locate_is_original(binary) || !recorded_ns ? written_ns
							  : MIN(written_ns, recorded_ns);
}

bool binary_is_stripped(struct binary *binary)
{
	binary_load_symbols(binary);

	LOCK_SCOPE(&binary->lock);

	return binary->kind == BINARY_JIT ? !binary->jit.table.codes.count
					  : !binary->symbols.has_locals;
}

/* A module's debug info holds no addresses until its relocations are applied. */
static bool may_have_debug_info(struct binary *binary)
{
	return binary_code_file(binary) && binary->found.path && binary->kind != BINARY_MODULE;
}

static struct sonde_error *load_debug(struct binary *binary)
{
	CLEANUP(found_file_close) struct found_file found = { 0 };

	if (elf_file_section(binary->code, ".debug_info")) {
		binary->debug = binary->code;
		return NULL;
	}
	if (error_discard(debug_file_find(binary_file_search(binary), binary->found.fd,
					  binary->key.path, DEBUG_DWARF, &found)))
		return NULL;
	return elf_file_from_fd(found.fd, found.path, &binary->debug);
}

struct elf_file *binary_debug_file(struct binary *binary)
{
	if (may_have_debug_info(binary))
		binary_load_once(binary, &binary->debug_once, load_debug);
	return binary->debug;
}

struct sonde_error *binary_read_source(struct binary *binary, enum source_detail detail,
				       unsigned int jobs, struct source **source)
{
	*source = NULL;
	if (binary->kind == BINARY_JIT || !may_have_debug_info(binary))
		return NULL;
	return source_open(binary_file_search(binary), binary->found.fd, binary->key.path, detail,
			   jobs, source);
}

/* Waits for the source that is being opened ahead. False if there is none. */
static bool take_source_ahead(struct binary *binary, struct source_ahead *taken)
{
	struct source_ahead *ahead = &binary->source_ahead;

	pthread_mutex_lock(&binary->lock);
	bool is_started = TAKE(ahead->is_started);
	pthread_mutex_unlock(&binary->lock);

	if (!is_started)
		return false;
	pthread_join(ahead->thread, NULL);
	*taken = (struct source_ahead){ .detail = ahead->detail,
					.source = TAKE(ahead->source),
					.error = TAKE(ahead->error) };
	return true;
}

void binary_drop_source_ahead(struct binary *binary)
{
	struct source_ahead taken;

	if (!take_source_ahead(binary, &taken))
		return;
	source_close(taken.source);
	sonde_error_free(taken.error);
}

struct sonde_error *binary_open_source(struct binary *binary, enum source_detail detail,
				       unsigned int jobs, struct source **source)
{
	struct source_ahead ahead;

	if (take_source_ahead(binary, &ahead)) {
		*source = ahead.source;
		if (ahead.error || ahead.detail == detail)
			return ahead.error;
		source_close(ahead.source);
	}
	return binary_read_source(binary, detail, jobs, source);
}

void binary_load_symbols(struct binary *binary)
{
	if (binary_code_file(binary) && !binary->key.in_kernel)
		binary_load_once(binary, &binary->symbols_once, elf_names_load);
}

bool binary_address(struct binary *binary, uint64_t ip, uint64_t map_start, uint64_t map_offset,
		    uint64_t *address)
{
	if (binary->kind == BINARY_JIT) {
		*address = ip;
		return true;
	}

	struct elf_file *code = binary_code_file(binary);

	if (binary->key.in_kernel) {
		*address = ip - binary->slide;
		return true;
	}
	if (binary->listed && !code) {
		*address = simpleperf_names_address(binary->listed, ip, map_start, map_offset);
		return true;
	}
	/* Old kernels report the vdso's address as its offset. */
	*address = ip - map_start + (binary->kind == BINARY_VDSO ? 0 : map_offset);
	return code ? elf_file_address_of_offset(code, *address, address)
		    : recorded_names_address(binary, *address, address);
}

static bool is_named(const struct symbol *symbol)
{
	return symbol && !(symbol->flags & SYMBOL_UNNAMED);
}

/* The recorder may have had a debug file where this machine has only the stripped binary. */
static const struct symbol *prefer_recorded(struct binary *binary, uint64_t address,
					    const struct symbol *found)
{
	const struct symbol *recorded = binary->slide ? NULL : recorded_names_find(binary, address);

	if (found && !is_named(recorded))
		return found;
	if (is_named(recorded) && binary->code && !binary->key.in_kernel &&
	    !binary->has_unfit_debug_file)
		notes_warn(
			binary_get_options(binary)->notes,
			"cannot find the debug info that %s had when it was recorded\n" MISSING_DETAIL,
			binary->key.path);
	return recorded;
}

const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address, uint64_t time_ns)
{
	binary_load_symbols(binary);
	if (binary->kind == BINARY_JIT)
		return jit_find(binary, address,
				time_ns - binary_get_options(binary)->part.clock_offset_ns);

	const struct symbol *found = binary->code && binary->kind != BINARY_MODULE
					     ? elf_names_find(binary, address)
					     : symbol_table_find(&binary->symbols.table, address);

	if (!is_named(found) && binary_get_options(binary)->simpleperf && !binary->slide)
		return symbol_table_find(simpleperf_names(binary), address) ?: found;
	if (is_named(found) || !binary_get_options(binary)->names)
		return found;
	return prefer_recorded(binary, address, found);
}

static struct sonde_error *load_overloads(struct binary *binary)
{
	binary_load_symbols(binary);
	return overloads_index(&binary->overloads, &binary->symbols.table);
}

bool binary_seeks_overload(const struct symbol *symbol)
{
	return !(symbol->flags & (SYMBOL_OVERLOADED | SYMBOL_JIT | SYMBOL_SHOWN)) &&
	       text_starts_with(symbol->name, "_Z");
}

void binary_index_overloads(struct binary *binary)
{
	binary_load_once(binary, &binary->overloads_once, load_overloads);
}

bool binary_has_overload(struct binary *binary, const struct symbol *symbol)
{
	if (!binary_seeks_overload(symbol))
		return symbol->flags & SYMBOL_OVERLOADED;
	binary_index_overloads(binary);

	LOCK_SCOPE(&binary->lock);
	bool found;

	notes_demote(binary_get_options(binary)->notes,
		     overloads_check(&binary->overloads, symbol->name, &found));
	return found;
}

static void append_name(struct binary *binary, const struct symbol *symbol, const char *file,
			struct buffer *shown)
{
	symbol_demangle(symbol,
			binary_has_overload(binary, symbol) ? DEMANGLE_OVERLOAD : DEMANGLE_NAME,
			shown);
	if (file)
		buffer_printf(shown, " [%s]", file);
}

void binary_name_symbol(struct binary *binary, const struct symbol *symbol, struct buffer *shown)
{
	append_name(binary, symbol, namesakes_find_file(binary, symbol), shown);
}

void binary_name_inlined(struct binary *binary, const struct source_frame *frame,
			 struct buffer *shown)
{
	append_name(binary, &(struct symbol){ .name = frame->function ?: "" },
		    namesakes_find_inlined_file(binary, frame), shown);
}

void binary_note_source(struct binary *binary, const struct symbol *symbol,
			const struct source_frame *frame)
{
	if (!symbol)
		binary_has_overload(binary, &(struct symbol){ .name = frame->function });
	namesakes_note(binary, symbol, frame);
}

/* A file has an extension, as the bound of an array or an ABI's tag has not. */
size_t binary_length_without_file(const char *shown)
{
	const char *bracket = strrchr(shown, '[');
	bool has_file = bracket && bracket > shown && bracket[-1] == ' ' && strchr(bracket, '.') &&
			text_ends_with(bracket, "]") && !text_starts_with(bracket, "[clone ");

	return has_file ? (size_t)(bracket - 1 - shown) : strlen(shown);
}

bool binary_changes_over_time(struct binary *binary, uint64_t ip)
{
	if (binary->kind != BINARY_JIT || binary_get_options(binary)->live)
		return false;
	binary_load_symbols(binary);

	LOCK_SCOPE(&binary->lock);

	return jit_table_changes_at(&binary->jit.table, ip);
}

static struct sonde_error *list_functions(struct binary *binary, const char *name,
					  symbol_vec *functions)
{
	binary_load_symbols(binary);
	if (binary->kind == BINARY_JIT)
		return jit_list(binary, name, functions);
	if (!binary->symbols.table.symbols.count && binary->listed)
		return symbol_table_list(simpleperf_names(binary), name, functions);
	if (!binary->symbols.table.symbols.count)
		return recorded_names_list(binary, name, functions);

	/* Folded code is found by the first of its names. */
	const char *separator = name ? strstr(name, TWIN_SEPARATOR) : NULL;
	CLEANUP(freep) char *twin = separator ? strndup(name, separator - name) : NULL;
	size_t first = functions->count;

	TRY(symbol_table_list(&binary->symbols.table, twin ?: name, functions));
	for (size_t i = first; i < functions->count; i++)
		functions->items[i] = twins_join(binary, functions->items[i]);
	return NULL;
}

struct sonde_error *binary_list_functions(struct binary *binary, const char *name,
					  symbol_vec *functions)
{
	size_t kept = functions->count, length = name ? binary_length_without_file(name) : 0;

	TRY(list_functions(binary, name, functions));
	if (!name || !name[length] || functions->count > kept)
		return NULL;

	CLEANUP(freep) char *plain = strndup(name, length);
	CLEANUP(buffer_free) struct buffer shown = { 0 };

	TRY(plain ? list_functions(binary, plain, functions) : error_no_memory());
	for (size_t i = kept; i < functions->count; i++) {
		buffer_clear(&shown);
		binary_name_symbol(binary, functions->items[i], &shown);
		if (text_ends_with(buffer_string(&shown), name + length))
			functions->items[kept++] = functions->items[i];
	}
	functions->count = kept;
	return buffer_check(&shown);
}

struct cursor binary_symbol_code(struct binary *binary, const struct symbol *symbol)
{
	struct cursor code = cursor_over(NULL, 0);

	if (symbol->flags & SYMBOL_JIT) {
		const struct jit_code *jit = container_of(symbol, struct jit_code, symbol);

		if (jit->instructions)
			code = cursor_over(jit->instructions, symbol->size_bytes);
	} else if (binary_code_file(binary)) {
		code = elf_file_at_address(binary->code, symbol->start);
	}
	return cursor_split(&code, symbol->size_bytes);
}

enum code_state binary_code_state(struct binary *binary, uint64_t address, uint64_t *end)
{
	binary_load_symbols(binary);

	const struct symbol *marker = symbol_table_find(&binary->symbols.markers, address);
	const struct symbol *holder = marker ?: symbol_table_find(&binary->symbols.table, address);

	*end = holder ? holder->start + holder->size_bytes : UINT64_MAX;
	if (!marker)
		return holder && holder->flags & SYMBOL_THUMB ? CODE_THUMB : CODE_NATIVE;
	if (marker->name[1] == 't')
		return CODE_THUMB;
	return marker->name[1] == 'd' ? CODE_DATA : CODE_NATIVE;
}
