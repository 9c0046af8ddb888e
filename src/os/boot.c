#include "os/boot.h"

#include "base/file.h"

/* The first 48 bits of the kernel's random ID, which is enough to tell two boots apart. */
uint64_t boot_id_read(void)
{
	CLEANUP(buffer_free) struct buffer id = { 0 };
	char *rest;

	if (error_discard(file_read_attribute(&id, "/proc/sys/kernel/random/boot_id")))
		return 0;
	uint64_t high = strtoull(buffer_string(&id), &rest, 16);
	uint64_t low = *rest == '-' ? strtoull(rest + 1, NULL, 16) : 0;

	return high << 16 | low;
}
