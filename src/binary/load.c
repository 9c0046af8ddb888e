/* Loading a binary's parts on first use: its code file, its debug info and its symbols. */
#include "base/clock.h"
#include "binary/internal.h"

/* A module's names are first looked for in the kernel's list, so the kernel is loaded before it. */
static struct sonde_error *load_module(struct binary *module)
{
	struct binary *kernel = binary_get_kernel(module);

	if (kernel_is_outside_modules(module))
		return kernel_name_whole_mapping(module);
	if (kernel)
		binary_code_file(kernel);
	return kernel_load_module(module, kernel);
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
		return load_module(binary);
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

bool binary_is_stripped(struct binary *binary)
{
	binary_load_symbols(binary);

	LOCK_SCOPE(&binary->lock);

	return binary->kind == BINARY_JIT ? !binary->jit.table.codes.count
					  : !binary->symbols.has_locals;
}
