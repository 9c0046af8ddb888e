#include "trace/short_name.h"

#include <dlfcn.h>

#include "base/text.h"
#include "capture/image.h"

bool short_name_fits(const char *short_name, const char *full_name)
{
	size_t short_length = strlen(short_name), length = strlen(full_name);

	return length > short_length && text_ends_with(full_name, short_name) &&
	       strchr(":.", full_name[length - short_length - 1]);
}

static bool is_imported(int fd, const char *name)
{
	CLEANUP(image_symbols_free) struct image_symbols symbols = { 0 };

	if (!image_symbols_load(fd, &symbols))
		return false;
	for (size_t i = 0; i < symbols.count; i++)
		if (symbols.items[i].st_name < symbols.names_bytes &&
		    equal_string(symbols.names + symbols.items[i].st_name, name))
			return true;
	return false;
}

struct sonde_error *short_name_complete(struct binary *program, int fd, const char *short_name,
					struct buffer *full_name)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	if (dlsym(RTLD_DEFAULT, short_name) || is_imported(fd, short_name))
		return NULL;
	TRY(binary_list_functions(program, NULL, &symbols));
	vec_for_each (symbol, &symbols) {
		buffer_clear(&name);
		symbol_demangle(*symbol, DEMANGLE_NAME, &name);
		if (!short_name_fits(short_name, buffer_string(&name)))
			continue;
		if (!full_name->bytes.count) {
			buffer_append_string(full_name, buffer_string(&name));
		} else if (!equal_string(buffer_string(full_name), buffer_string(&name))) {
			buffer_clear(full_name);
			break;
		}
	}
	return buffer_check(&name) ?: buffer_check(full_name);
}
