#include "os/kcore.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"

enum {
	MAX_RANGE_BYTES = 256 << 20,
	MAX_RANGES = 4096,
	NAME_BYTES = 64,
	/* How far a module's last function is taken to reach. */
	LAST_FUNCTION_BYTES = 4096,
	CHUNK_BYTES = 1 << 16,
	OWN_BYTE_ORDER = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB,
};

static bool read_at(int fd, void *bytes, size_t size_bytes, uint64_t offset)
{
	return TEMP_FAILURE_RETRY(pread(fd, bytes, size_bytes, offset)) == (ssize_t)size_bytes;
}

struct sonde_error *kcore_open(struct kcore *kcore, int fd)
{
	Elf64_Ehdr header;

	*kcore = (struct kcore){ true, fd };
	if (read_at(fd, &header, sizeof(header), 0) &&
	    memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	    header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == OWN_BYTE_ORDER) {
		TRY(vec_resize(&kcore->segments, header.e_phnum));
		if (header.e_phnum && read_at(fd, kcore->segments.items,
					      header.e_phnum * sizeof(Elf64_Phdr), header.e_phoff))
			return NULL;
	}
	kcore_close(kcore);
	return error_new(SONDE_ERROR_FORMAT, "it is not the memory of a 64-bit kernel");
}

struct sonde_error *kcore_open_running(struct kcore *kcore)
{
	int fd = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_os(errno, "cannot open " KCORE_PATH) : kcore_open(kcore, fd);
}

void kcore_close(struct kcore *kcore)
{
	if (TAKE(kcore->is_open))
		close(kcore->fd);
	vec_free(&kcore->segments);
}

size_t kcore_read(const struct kcore *kcore, uint64_t address, void *bytes, size_t size_bytes)
{
	vec_for_each (segment, &kcore->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
			continue;
		size_bytes = MIN(size_bytes, segment->p_filesz - into);
		return read_at(kcore->fd, bytes, size_bytes, segment->p_offset + into) ? size_bytes
										       : 0;
	}
	return 0;
}

struct range {
	char module[NAME_BYTES];
	uint64_t start, end;
};

typedef VEC(struct range) range_vec;

/* kallsyms has the symbols of each module together. */
static struct sonde_error *add_module_function(range_vec *ranges, const char *module,
					       uint64_t address)
{
	if (strcmp(vec_last(ranges)->module, module) != 0) {
		TRY(vec_push(ranges, (struct range){ .start = address }));
		snprintf(vec_last(ranges)->module, NAME_BYTES, "%s", module);
	}

	struct range *range = vec_last(ranges);

	range->start = MIN(range->start, address);
	range->end = MAX(range->end, address + LAST_FUNCTION_BYTES);
	return NULL;
}

/* The first is the kernel's own. */
static struct sonde_error *find_code(range_vec *ranges)
{
	CLEANUP(fclosep) FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], type;
	uint64_t address;

	if (!symbols)
		return error_os(errno, "cannot open /proc/kallsyms");
	TRY(vec_resize(ranges, 1));
	while (fgets(line, sizeof(line), symbols) && ranges->count < MAX_RANGES) {
		const char *module = strchr(line, '[');

		if (sscanf(line, "%16" SCNx64 " %c", &address, &type) != 2)
			continue;
		if (text_ends_with(line, " _stext\n"))
			ranges->items[0].start = address;
		else if (text_ends_with(line, " _etext\n"))
			ranges->items[0].end = address;
		/* What the kernel has generated lies scattered, and comes and goes. */
		else if (module && (type | 0x20) == 't' && !text_starts_with(module, "[bpf]") &&
			 !text_starts_with(module, "[__builtin"))
			TRY(add_module_function(ranges, module, address));
	}
	if (!ranges->items[0].start)
		return error_new(SONDE_ERROR_PERMISSION,
				 "kernel.kptr_restrict hides its addresses");
	return NULL;
}

/* Copies as much of the segment as can be read, and notes how much that was. */
static struct sonde_error *copy_segment(const struct kcore *kcore, Elf64_Phdr *segment, int fd)
{
	CLEANUP(freep) char *chunk = malloc(CHUNK_BYTES);

	if (!chunk)
		return error_no_memory();
	while (segment->p_filesz < segment->p_memsz) {
		size_t size_bytes =
			MIN(segment->p_memsz - segment->p_filesz, (uint64_t)CHUNK_BYTES);

		if (kcore_read(kcore, segment->p_vaddr + segment->p_filesz, chunk, size_bytes) !=
		    size_bytes)
			break;
		TRY(fd_write_fully(fd, chunk, size_bytes, "the copy"));
		segment->p_filesz += size_bytes;
	}
	return NULL;
}

struct sonde_error *kcore_copy_code(int *result)
{
	CLEANUP(kcore_close) struct kcore kcore = { 0 }, copy = { 0 };
	CLEANUP(vec_free) range_vec ranges = { 0 };
	CLEANUP(closep) int fd = memfd_create("kcore", MFD_CLOEXEC);
	Elf64_Ehdr header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, OWN_BYTE_ORDER,
				EV_CURRENT },
			      ET_CORE,
			      .e_phoff = sizeof(header),
			      .e_phentsize = sizeof(Elf64_Phdr) };

	if (fd < 0)
		return error_os(errno, "cannot make a file in memory");
	TRY(kcore_open_running(&kcore));
	TRY(find_code(&ranges));
	header.e_phnum = ranges.count;
	lseek(fd, sizeof(header) + ranges.count * sizeof(Elf64_Phdr), SEEK_SET);
	vec_for_each (range, &ranges) {
		Elf64_Phdr segment = { PT_LOAD, PF_R | PF_X, lseek(fd, 0, SEEK_CUR), range->start,
				       .p_memsz = range->end - range->start };

		if (segment.p_memsz <= MAX_RANGE_BYTES)
			TRY(copy_segment(&kcore, &segment, fd));
		TRY(vec_push(&copy.segments, segment));
	}
	lseek(fd, 0, SEEK_SET);
	TRY(fd_write_fully(fd, &header, sizeof(header), "the copy"));
	TRY(fd_write_fully(fd, copy.segments.items, ranges.count * sizeof(Elf64_Phdr), "the copy"));
	lseek(fd, 0, SEEK_SET);
	*result = take_fd(&fd);
	return NULL;
}
