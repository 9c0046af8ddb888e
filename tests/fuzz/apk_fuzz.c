/* Zip archives: finding a library by its offset, and again by its name. */
#include "base/apk.h"
#include "base/buffer.h"
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	const char *archive = fuzz_file(bytes, size_bytes);
	CLEANUP(closep) int fd = open(archive, O_RDONLY | O_CLOEXEC);
	struct apk_library library;
	struct stat status;

	for (size_t offset = 0; offset < size_bytes; offset += size_bytes / 8 + 1) {
		CLEANUP(buffer_free) struct buffer path = { 0 };
		CLEANUP(closep) int copy = -1;

		if (!apk_find_at(fd, offset, &library))
			continue;
		TRY(apk_extract(fd, &library, &copy));
		buffer_printf(&path, "%s" APK_SEPARATOR "%s", archive, library.name);
		closep(&(int){ apk_open(&(struct path_request){ buffer_string(&path) }, &status,
					&library) });
	}
	return NULL;
}
