/* Packs. Input that does not start like one is taken as a pack's members, and is compressed. */
#include <endian.h>
#include <zstd.h>

#include "fuzz.h"
#include "store/pack_format.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	struct pack_header header = { PACK_MAGIC, htole64(PACK_VERSION) };

	if (size_bytes >= sizeof(header.magic) &&
	    !memcmp(bytes, PACK_MAGIC, sizeof(header.magic))) {
		fuzz_command("report", fuzz_file(bytes, size_bytes));
		return NULL;
	}

	size_t room = ZSTD_compressBound(size_bytes);
	CLEANUP(freep) char *pack = malloc(sizeof(header) + room);

	if (!pack)
		return error_no_memory();
	memcpy(pack, &header, sizeof(header));
	room = ZSTD_compress(pack + sizeof(header), room, bytes, size_bytes, 1);
	fuzz_command("report", fuzz_file(pack, sizeof(header) + room));
	return NULL;
}
