#include "binary/kernel/memory.h"

#include <inttypes.h>

#include "base/file.h"
#include "binary/internal.h"
#include "store/store.h"

enum {
	MAX_FUNCTION_BYTES = 1 << 20,
	MAX_MODULE_LIST_BYTES = 16 << 20,
};

static struct sonde_error *open_memory(struct binary *kernel)
{
	const struct binary_options *options = binary_get_options(kernel);
	struct store_key key = store_key_kernel_code(options->recording_id);
	int fd = options->recording_id ? store_get(options->store, &key) : -1;

	if (fd >= 0)
		return kcore_open(&kernel->memory.image, fd);
	kernel->memory.is_live = true;
	TRY(kernel_check_running(kernel));
	return kcore_open_running(&kernel->memory.image);
}

/* Only whoever asks for code is to hear of a failure. */
static struct sonde_error *load_memory(struct binary *kernel)
{
	CLEANUP(sonde_error_freep) struct sonde_error *error = open_memory(kernel);

	if (error)
		kernel->memory.failure = strdup(sonde_error_message(error));
	return NULL;
}

/* A line is "NAME SIZE USES USERS STATE ADDRESS", and the binary's name is in brackets. */
static bool is_still_loaded(const struct binary *module)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	char name[64], bracketed[sizeof(name) + 2];
	uint64_t address;

	error_discard(file_read("/proc/modules", MAX_MODULE_LIST_BYTES, &list));
	for (char *rest = list.bytes.count ? list.bytes.items : NULL; rest;) {
		if (sscanf(strsep(&rest, "\n"), "%63s %*s %*s %*s %*s %18" SCNx64, name,
			   &address) != 2)
			continue;
		snprintf(bracketed, sizeof(bracketed), "[%s]", name);
		if (strcmp(bracketed, module->name) == 0)
			return address == module->key.start;
	}
	return false;
}

struct sonde_error *kernel_memory_read(struct binary *binary, const struct symbol *symbol,
				       struct buffer *code)
{
	struct binary *kernel = binary_get_kernel(binary);

	if (!kernel)
		return error_new(SONDE_ERROR_NOT_FOUND, "the recording does not place the kernel");
	binary_load_once(kernel, &kernel->memory.once, load_memory);
	if (kernel->memory.failure)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s", kernel->memory.failure);
	if (binary != kernel && kernel->memory.is_live && !is_still_loaded(binary))
		return error_new(SONDE_ERROR_NOT_FOUND, "it is no longer loaded where it ran");
	TRY(vec_resize(&code->bytes, MIN(symbol->size_bytes, (uint32_t)MAX_FUNCTION_BYTES)));
	if (code->bytes.count != symbol->size_bytes ||
	    kcore_read(&kernel->memory.image, symbol->start + binary->slide, code->bytes.items,
		       code->bytes.count) != symbol->size_bytes)
		return error_new(SONDE_ERROR_NOT_FOUND, "the function is not in it");
	return NULL;
}
