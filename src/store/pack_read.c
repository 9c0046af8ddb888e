#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/temporary.h"
#include "store/pack.h"
#include "store/pack_format.h"

struct unpacker {
	struct notes *notes;
	struct mapped_file file;
	ZSTD_DCtx *decoder;
	ZSTD_inBuffer input;
	/* The frame has ended, and its checksum was right. */
	bool ended;
	uint64_t total_bytes;
	void *step;
};

static void unpacker_free(struct unpacker *unpacker)
{
	mapped_file_close(&unpacker->file);
	ZSTD_freeDCtx(unpacker->decoder);
	free(unpacker->step);
}

bool pack_recognise(int fd)
{
	struct pack_header header;

	return pread(fd, header.magic, sizeof(header.magic), 0) == sizeof(header.magic) &&
	       memcmp(header.magic, PACK_MAGIC, sizeof(header.magic)) == 0;
}

static struct sonde_error *damaged(const struct unpacker *unpacker, const char *how)
{
	return error_new(SONDE_ERROR_FORMAT, "the pack is damaged at offset %zu: %s",
			 unpacker->input.pos, how);
}

/* Fills @output, unless the frame ends first. */
static struct sonde_error *inflate(struct unpacker *unpacker, ZSTD_outBuffer *output)
{
	while (output->pos < output->size && !unpacker->ended) {
		size_t left = ZSTD_decompressStream(unpacker->decoder, output, &unpacker->input);

		if (ZSTD_isError(left))
			return damaged(unpacker, ZSTD_getErrorName(left));
		unpacker->ended = left == 0;
		if (left && output->pos < output->size &&
		    unpacker->input.pos == unpacker->input.size)
			return damaged(unpacker, "it is cut short");
	}
	return NULL;
}

/* Leaves the name empty after the last member. */
static struct sonde_error *read_header(struct unpacker *unpacker, struct pack_member *member)
{
	ZSTD_outBuffer output = { member, sizeof(*member) };

	*member = (struct pack_member){ 0 };
	TRY(inflate(unpacker, &output));
	if (!output.pos)
		return NULL;
	if (output.pos < output.size || !member->name[0] || member->name[sizeof(member->name) - 1])
		return damaged(unpacker, "a member has no proper header");
	member->size_bytes = le64toh(member->size_bytes);
	member->modified_ns = le64toh(member->modified_ns);
	if (member->size_bytes > PACK_MAX_BYTES - unpacker->total_bytes)
		return error_new(SONDE_ERROR_LIMIT, "the pack holds more than %" PRIu64 " GiB",
				 PACK_MAX_BYTES >> 30);
	unpacker->total_bytes += member->size_bytes;
	return NULL;
}

static struct sonde_error *read_content(struct unpacker *unpacker, const struct pack_member *member,
					int *fd)
{
	/* Files with no build ID are judged by whether they are newer than the recording. */
	struct timespec time = { member->modified_ns / NS_PER_SECOND,
				 member->modified_ns % NS_PER_SECOND };
	CLEANUP(closep) int copy = -1;

	TRY(temporary_open(&copy));
	for (uint64_t left = member->size_bytes; left;) {
		ZSTD_outBuffer output = { unpacker->step, MIN(left, (uint64_t)PACK_STEP_BYTES) };

		TRY(inflate(unpacker, &output));
		if (output.pos < output.size)
			return damaged(unpacker, "a member is shorter than it says");
		TRY(fd_write_fully(copy, output.dst, output.pos, TEMPORARY_NAME));
		left -= output.pos;
		notes_progress(unpacker->notes, "unpacking", unpacker->input.pos,
			       unpacker->input.size);
	}
	if (futimens(copy, (struct timespec[]){ time, time }) < 0)
		return error_os(errno, "cannot set the time of a temporary file");
	*fd = take_fd(&copy);
	return NULL;
}

static struct sonde_error *read_files(struct unpacker *unpacker, struct file_set *files)
{
	for (size_t count = 0; count < PACK_MAX_MEMBERS; count++) {
		CLEANUP(closep) int fd = -1;
		struct pack_member member;
		struct store_key key;

		TRY(read_header(unpacker, &member));
		if (!member.name[0])
			return TAKE(files->failure);
		TRY(read_content(unpacker, &member, &fd));
		/* Later releases may add kinds of member, which this one has no use for. */
		if (store_key_parse(member.name, &key))
			file_set_add(files, &key, fd);
	}
	return error_new(SONDE_ERROR_LIMIT, "the pack holds more than %d files", PACK_MAX_MEMBERS);
}

static struct sonde_error *unpacker_open(struct unpacker *unpacker, int fd)
{
	struct pack_header header;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_os(errno, "cannot examine it");
	TRY(mapped_file_open(&unpacker->file, fd, status.st_size, "it"));
	unpacker->input = (ZSTD_inBuffer){ unpacker->file.bytes, unpacker->file.size_bytes,
					   MIN(sizeof(header), unpacker->file.size_bytes) };
	if (unpacker->input.pos < sizeof(header))
		return damaged(unpacker, "it is cut short");
	memcpy(&header, unpacker->file.bytes, sizeof(header));
	if (le64toh(header.version) != PACK_VERSION)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "it is a pack of version %" PRIu64
				 ", and this sonde reads version %d\nopen it with a newer sonde",
				 le64toh(header.version), PACK_VERSION);
	unpacker->decoder = ZSTD_createDCtx();
	unpacker->step = malloc(PACK_STEP_BYTES);
	return unpacker->decoder && unpacker->step ? NULL : error_no_memory();
}

struct sonde_error *pack_read(int fd, struct notes *notes, int *recording_fd,
			      struct file_set *files)
{
	CLEANUP(unpacker_free) struct unpacker unpacker = { notes };
	CLEANUP(closep) int recording = -1;
	struct pack_member first;

	TRY(unpacker_open(&unpacker, fd));
	TRY(read_header(&unpacker, &first));
	if (strcmp(first.name, PACK_RECORDING) != 0)
		return damaged(&unpacker, "it does not begin with a recording");
	TRY(read_content(&unpacker, &first, &recording));
	TRY(read_files(&unpacker, files));
	notes_progress(notes, NULL, 0, 0);
	*recording_fd = take_fd(&recording);
	return NULL;
}
