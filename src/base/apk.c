#include "base/apk.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"

enum {
	LOCAL_SIGNATURE = 0x04034b50,
	ENTRY_SIGNATURE = 0x02014b50,
	END_SIGNATURE = 0x06054b50,
	LOCAL_BYTES = 30,
	END_BYTES = 22,
	METHOD_STORED = 0,
	MAX_DIRECTORY_BYTES = 64 << 20,
};

/* What the central directory says of a member. */
struct entry {
	bool is_stored;
	uint32_t header_offset, size_bytes;
	const char *name;
	uint16_t name_bytes;
};

/* An archive may not fit in a 32-bit address space, so it is not mapped. Fails unless it is whole.
 */
static struct cursor read_part(int fd, uint64_t offset, size_t size_bytes, struct buffer *storage)
{
	buffer_clear(storage);

	bool is_whole = !error_discard(vec_reserve(&storage->bytes, size_bytes)) &&
			pread(fd, storage->bytes.items, size_bytes, offset) == (ssize_t)size_bytes;
	struct cursor part = cursor_over(storage->bytes.items, is_whole ? size_bytes : 0);

	part.swap = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
	part.failed = !is_whole;
	return part;
}

/* The record that leads to it ends the file, but for a comment. Empty if there is none. */
static struct cursor read_directory(int fd, struct buffer *storage)
{
	struct cursor start = read_part(fd, 0, sizeof(uint32_t), storage);
	struct stat status;

	if (cursor_u32(&start) != LOCAL_SIGNATURE || fstat(fd, &status) < 0)
		return cursor_over(NULL, 0);

	size_t tail_bytes = MIN(status.st_size, END_BYTES + UINT16_MAX);
	struct cursor tail = read_part(fd, status.st_size - tail_bytes, tail_bytes, storage);

	for (size_t back = END_BYTES; back <= cursor_left(&tail); back++) {
		struct cursor end = cursor_at(&tail, tail_bytes - back);

		if (cursor_u32(&end) != END_SIGNATURE)
			continue;
		/* The numbers of disks and of entries. */
		cursor_array(&end, 4, sizeof(uint16_t));
		uint32_t size_bytes = cursor_u32(&end);
		uint32_t offset = cursor_u32(&end);

		if (cursor_u16(&end) == back - END_BYTES && size_bytes <= MAX_DIRECTORY_BYTES &&
		    (int64_t)offset + size_bytes <= status.st_size)
			return read_part(fd, offset, size_bytes, storage);
	}
	return cursor_over(NULL, 0);
}

static bool next_entry(struct cursor *directory, struct entry *entry)
{
	if (cursor_u32(directory) != ENTRY_SIGNATURE)
		return false;
	/* Two versions and the flags. */
	cursor_array(directory, 3, sizeof(uint16_t));
	entry->is_stored = cursor_u16(directory) == METHOD_STORED;
	/* The time, the checksum and the compressed size. */
	cursor_array(directory, 3, sizeof(uint32_t));
	entry->size_bytes = cursor_u32(directory);
	entry->name_bytes = cursor_u16(directory);
	uint32_t extra_bytes = cursor_u16(directory);
	uint32_t comment_bytes = cursor_u16(directory);
	/* The disk and the attributes. */
	cursor_array(directory, 2, sizeof(uint32_t));
	entry->header_offset = cursor_u32(directory);
	entry->name = cursor_bytes(directory, entry->name_bytes);
	cursor_bytes(directory, extra_bytes + comment_bytes);
	return !directory->failed;
}

/* The padding that aligns a member is only in its own header, and not in the directory. */
static bool place_library(int fd, const struct entry *entry, struct apk_library *library)
{
	CLEANUP(buffer_free) struct buffer storage = { 0 };
	struct cursor header = read_part(fd, entry->header_offset, LOCAL_BYTES, &storage);

	if (!entry->is_stored || entry->name_bytes > NAME_MAX ||
	    cursor_u32(&header) != LOCAL_SIGNATURE)
		return false;
	header = cursor_at(&header, LOCAL_BYTES - 2 * sizeof(uint16_t));
	*library = (struct apk_library){ (uint64_t)entry->header_offset + LOCAL_BYTES,
					 entry->size_bytes };
	library->offset += cursor_u16(&header);
	library->offset += cursor_u16(&header);
	memcpy(library->name, entry->name, entry->name_bytes);

	struct cursor magic = read_part(fd, library->offset, SELFMAG, &storage);

	return !magic.failed && memcmp(magic.next, ELFMAG, SELFMAG) == 0;
}

bool apk_find_at(int fd, uint64_t offset, struct apk_library *library)
{
	CLEANUP(buffer_free) struct buffer storage = { 0 };
	struct entry entry, nearest = { 0 };

	for (struct cursor rest = read_directory(fd, &storage); next_entry(&rest, &entry);)
		if (entry.header_offset <= offset && entry.header_offset >= nearest.header_offset)
			nearest = entry;
	return nearest.name && place_library(fd, &nearest, library) &&
	       offset - library->offset < library->size_bytes;
}

static bool find_named(int fd, const char *name, struct apk_library *library)
{
	CLEANUP(buffer_free) struct buffer storage = { 0 };
	struct entry entry;

	for (struct cursor rest = read_directory(fd, &storage); next_entry(&rest, &entry);)
		if (entry.name_bytes == strlen(name) &&
		    memcmp(entry.name, name, entry.name_bytes) == 0)
			return place_library(fd, &entry, library);
	return false;
}

int apk_open(const struct path_request *request, struct stat *status, struct apk_library *library)
{
	/* A folder's name may end in an exclamation mark too. */
	for (const char *cut = request->path; (cut = strstr(cut, APK_SEPARATOR)); cut++) {
		CLEANUP(freep) char *path = strndup(request->path, cut - request->path);
		CLEANUP(closep) int fd = -1;
		struct path_request archive = *request;

		archive.path = path;
		if (path && !error_discard(path_open_regular(&archive, &fd, status)) &&
		    find_named(fd, cut + strlen(APK_SEPARATOR), library))
			return take_fd(&fd);
	}
	return -1;
}

struct sonde_error *apk_extract(int fd, const struct apk_library *library, int *result)
{
	CLEANUP(closep) int copy = memfd_create("library", MFD_CLOEXEC);
	char chunk[1 << 15];
	struct stat status;

	if (copy < 0 || fstat(fd, &status) < 0)
		return error_os(errno, "cannot copy %s", library->name);
	for (uint64_t done = 0; done < library->size_bytes;) {
		ssize_t got = pread(fd, chunk, MIN(sizeof(chunk), library->size_bytes - done),
				    library->offset + done);

		if (got <= 0)
			return error_new(SONDE_ERROR_FORMAT, "its archive ends inside %s",
					 library->name);
		TRY(fd_write_fully(copy, chunk, got, library->name));
		done += got;
	}
	/* Only root can give the file away, and only root has rights that it must not lend. */
	if (!geteuid() && fchown(copy, status.st_uid, -1) < 0)
		return error_os(errno, "cannot copy %s", library->name);
	futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim });
	lseek(copy, 0, SEEK_SET);
	*result = take_fd(&copy);
	return NULL;
}
