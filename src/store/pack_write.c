#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "binary/elf/symbol_list.h"
#include "store/pack.h"
#include "store/pack_format.h"

struct packer {
	FILE *stream;
	struct notes *notes;
	ZSTD_CCtx *encoder;
	uint64_t total_bytes;
	void *plain, *packed;
};

static void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->encoder);
	free(packer->plain);
	free(packer->packed);
}

static struct sonde_error *deflate(struct packer *packer, const void *bytes, size_t size_bytes,
				   ZSTD_EndDirective then)
{
	ZSTD_inBuffer input = { bytes, size_bytes };
	size_t left;

	do {
		ZSTD_outBuffer output = { packer->packed, PACK_STEP_BYTES };

		left = ZSTD_compressStream2(packer->encoder, &output, &input, then);
		if (ZSTD_isError(left))
			return error_new(SONDE_ERROR_OTHER, "cannot compress: %s",
					 ZSTD_getErrorName(left));
		if (fwrite(output.dst, 1, output.pos, packer->stream) < output.pos)
			return error_os(errno, "cannot write the pack");
	} while (then == ZSTD_e_end ? left : input.pos < input.size);
	return NULL;
}

static struct sonde_error *write_header(struct packer *packer, const char *name,
					const struct stat *status)
{
	struct pack_member member = {
		.size_bytes = htole64(status->st_size),
		.modified_ns = htole64(clock_timespec_ns(status->st_mtim)),
	};

	packer->total_bytes += status->st_size;
	if (packer->total_bytes > PACK_MAX_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "a pack holds at most %" PRIu64 " GiB",
				 PACK_MAX_BYTES >> 30);
	snprintf(member.name, sizeof(member.name), "%s", name);
	return deflate(packer, &member, sizeof(member), ZSTD_e_continue);
}

/* /proc/kallsyms has no size until it has been read. */
static struct sonde_error *write_unsized(struct packer *packer, const char *name, int fd,
					 struct stat *status)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(symbol_list_read(fd, name, &text));
	status->st_size = text.bytes.count;
	TRY(write_header(packer, name, status));
	return deflate(packer, text.bytes.items, text.bytes.count, ZSTD_e_continue);
}

static struct sonde_error *write_member(struct packer *packer, const char *name, int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_os(errno, "cannot read %s", name);
	if (!status.st_size)
		return write_unsized(packer, name, fd, &status);
	TRY(write_header(packer, name, &status));
	for (uint64_t left = status.st_size; left;) {
		size_t wanted = MIN(left, (uint64_t)PACK_STEP_BYTES), got;

		TRY(fd_read_fully(fd, packer->plain, wanted, &got, name));
		if (got < wanted)
			return error_new(SONDE_ERROR_OTHER, "%s shrank while it was being packed",
					 name);
		TRY(deflate(packer, packer->plain, got, ZSTD_e_continue));
		left -= got;
		notes_progress(packer->notes, "packing", packer->total_bytes - left, 0);
	}
	return NULL;
}

static int compare_keys(const void *a, const void *b)
{
	const struct store_key *left = &((const struct keyed_file *)a)->key;
	const struct store_key *right = &((const struct keyed_file *)b)->key;

	return COMPARE(left->kind, right->kind) ?: strcmp(left->name, right->name);
}

struct sonde_error *pack_write(FILE *stream, int recording_fd, struct file_set *files,
			       struct notes *notes)
{
	struct pack_header header = { PACK_MAGIC, htole64(PACK_VERSION) };
	CLEANUP(packer_free)
	struct packer packer = { stream, notes, ZSTD_createCCtx(), .plain = malloc(PACK_STEP_BYTES),
				 .packed = malloc(PACK_STEP_BYTES) };

	if (!packer.encoder || !packer.plain || !packer.packed)
		return error_no_memory();
	TRY(TAKE(files->failure));
	if (files->files.count >= PACK_MAX_MEMBERS)
		return error_new(SONDE_ERROR_LIMIT, "a pack holds at most %d files",
				 PACK_MAX_MEMBERS);
	ZSTD_CCtx_setParameter(packer.encoder, ZSTD_c_checksumFlag, 1);
	/* A library built without threads refuses this, and goes on with one. */
	ZSTD_CCtx_setParameter(packer.encoder, ZSTD_c_nbWorkers, parallel_jobs(0));

	fwrite(&header, sizeof(header), 1, stream);
	TRY(write_member(&packer, PACK_RECORDING, recording_fd));
	/* They were found in whatever order the threads ran. */
	vec_sort(&files->files, compare_keys);
	vec_for_each (file, &files->files) {
		char name[STORE_KEY_TEXT_BYTES];

		TRY(write_member(&packer, store_key_format(&file->key, name), file->fd));
	}
	notes_progress(notes, NULL, 0, 0);
	return deflate(&packer, NULL, 0, ZSTD_e_end);
}
