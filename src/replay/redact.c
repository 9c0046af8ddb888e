#include "replay/redact.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/temporary.h"
#include "perfdata/build.h"
#include "perfdata/file/reader.h"
#include "perfdata/file/writer.h"
#include "perfdata/flatten.h"
#include "replay/command_line.h"
#include "replay/stack.h"

enum {
	/* A reader holds two rounds at a time. */
	ROUND_RECORDS = 4096
};

struct rewriter {
	struct recording *recording;
	struct stack_walker *walker;
	struct meta meta;
	struct writer *writer;
	struct buffer record;
	u64_vec chain;
};

static void rewriter_free(struct rewriter *rewriter)
{
	stack_walker_free(rewriter->walker);
	writer_free(rewriter->writer);
	meta_free(&rewriter->meta);
	buffer_free(&rewriter->record);
	vec_free(&rewriter->chain);
}

static bool has_stack_memory(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

static struct sonde_error *cannot_flatten(const char *why)
{
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "cannot take the copies of stacks out of a recording %s\n"
			 "--stack-memory packs it with them",
			 why);
}

static struct sonde_error *describe_copy(struct meta *to, const struct meta *from)
{
	TRY(meta_borrow(to, from));
	vec_for_each (event, &to->events) {
		if (flatten_applies(&event->attr))
			flatten_attr(&event->attr);
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return cannot_flatten("that has no call chains beside them");
	}
	return NULL;
}

static struct sonde_error *cut_command_lines(struct meta *meta)
{
	struct process_fact process;

	vec_for_each (fact, &meta->facts) {
		if (process_fact_parse(fact, &process))
			fact->value = arena_strndup(&meta->arena, fact->value,
						    process.command_line - fact->value);
		if (!fact->value)
			return error_no_memory();
	}
	return NULL;
}

static struct sonde_error *write_sample(struct rewriter *rewriter, const struct record *record)
{
	const struct recording *recording = rewriter->recording;
	const struct stack *stack;
	struct sample sample;

	TRY(record_decode_sample(recording->meta, record, &sample));
	/* Nothing says what a stray sample holds. */
	if (sample.origin.event == NO_EVENT)
		return NULL;

	const struct perf_event_attr *attr =
		&recording->meta->events.items[sample.origin.event].attr;
	struct task task =
		replay_task(recording->replay, sample.origin.pid, sample.origin.tid, MOMENT_LATEST);

	if (!flatten_applies(attr))
		return writer_add(rewriter->writer, record->bytes, record->size_bytes);
	TRY(stack_walk(rewriter->walker, &sample, &task, STACK_WHOLE, &stack));
	rewriter->chain.count = 0;
	vec_for_each (frame, &stack->addresses)
		if (!frame->in_kernel)
			TRY(vec_push(&rewriter->chain, frame->address));
	buffer_clear(&rewriter->record);
	flatten_sample(&rewriter->record, record, &sample, attr,
		       &(struct user_chain){ rewriter->chain.items, rewriter->chain.count,
					     stack->truncation });
	TRY(buffer_check(&rewriter->record));
	return writer_add(rewriter->writer, rewriter->record.bytes.items,
			  rewriter->record.bytes.count);
}

/* The new file's header says all that these do. */
static bool describes_recording(const struct record *record)
{
	return record->type == RECORD_ATTR || record->type == RECORD_EVENT_TYPE ||
	       record->type == RECORD_TRACING_DATA || record->type == RECORD_BUILD_ID ||
	       record->type == RECORD_EVENT_UPDATE || record->type == RECORD_FEATURE;
}

static struct sonde_error *write_records(struct rewriter *rewriter)
{
	struct record record;

	for (uint64_t count = 1;; count++) {
		TRY(recording_next(rewriter->recording, &record));
		if (!record.bytes)
			return NULL;
		if (record.swap)
			return cannot_flatten("in the other byte order");
		if (record.type == PERF_RECORD_SAMPLE)
			TRY(write_sample(rewriter, &record));
		else if (!describes_recording(&record))
			TRY(writer_add(rewriter->writer, record.bytes, record.size_bytes));
		if (count % ROUND_RECORDS == 0)
			TRY(writer_end_round(rewriter->writer));
	}
}

static struct sonde_error *rewrite(struct recording *recording, bool keeps_arguments, int fd)
{
	CLEANUP(rewriter_free) struct rewriter rewriter = { recording };
	const struct meta *original = recording->meta;
	struct meta *meta = &rewriter.meta;

	reader_read_facts_ahead(recording->reader);
	TRY(describe_copy(meta, original));
	if (!keeps_arguments)
		TRY(cut_command_lines(meta));
	TRY(stack_walker_new(original, recording->notes, &rewriter.walker));
	TRY(writer_new(&(struct writer_options){ fd, TEMPORARY_NAME }, meta, &rewriter.writer));
	TRY(write_records(&rewriter));
	/* In pipe mode, build IDs keep coming until the end. */
	TRY(vec_splice(&meta->binaries, 0, meta->binaries.count, original->binaries.items,
		       original->binaries.count));
	TRY(keeps_arguments ? vec_append(&meta->command_line, original->command_line.items,
					 original->command_line.count)
			    : command_line_without_arguments(recording, &meta->command_line));
	return reader_is_partial(recording->reader) ? writer_flush(rewriter.writer)
						    : writer_finish(rewriter.writer);
}

static struct sonde_error *find_first_program(struct recording *recording)
{
	struct record record;

	do
		TRY(recording_next(recording, &record));
	while (record.bytes && !replay_first_program(recording->replay));
	return NULL;
}

static void append_u32(struct buffer *out, uint32_t value, bool swap)
{
	build_u32(out, swap ? bswap_32(value) : value);
}

static struct sonde_error *overwrite(int fd, uint64_t offset, const struct buffer *bytes)
{
	if (lseek(fd, offset, SEEK_SET) < 0)
		return error_os(errno, "cannot write " TEMPORARY_NAME);
	return fd_write_fully(fd, bytes->bytes.items, bytes->bytes.count, TEMPORARY_NAME);
}

/* Facts are never compressed, so those of processes can be wiped where they are in the copy. */
static struct sonde_error *wipe_command_lines(const struct recording *recording, int fd)
{
	CLEANUP(reader_closep) struct reader *reader = NULL;
	CLEANUP(buffer_free) struct buffer zeros = { 0 };
	struct process_fact process;
	struct meta_fact fact;

	TRY(reader_open_again(recording->reader, &reader));
	for (struct record record;;) {
		TRY(reader_next(reader, &record));
		if (!record.bytes)
			return NULL;
		if (!record_decode_fact(&record, &fact) || !process_fact_parse(&fact, &process))
			continue;
		TRY(vec_resize(&zeros.bytes, strlen(process.command_line)));
		TRY(overwrite(fd,
			      record.offset + (process.command_line - (const char *)record.bytes),
			      &zeros));
	}
}

/* The shorter line takes the place of the old, so all else that the file has stays as it is. */
static struct sonde_error *copy_without_arguments(struct recording *recording, int fd)
{
	const struct meta_place *place = &recording->meta->command_line_place;
	CLEANUP(vec_free) string_vec words = { 0 };
	CLEANUP(buffer_free) struct buffer section = { 0 };

	TRY(find_first_program(recording));
	TRY(command_line_without_arguments(recording, &words));
	append_u32(&section, words.count, place->swap);
	vec_for_each (word, &words) {
		append_u32(&section, strlen(*word) + 1, place->swap);
		buffer_append(&section, *word, strlen(*word) + 1);
	}
	TRY(buffer_check(&section));
	TRY(vec_resize(&section.bytes, place->size_bytes));
	TRY(fd_copy(reader_file(recording->reader), fd));
	TRY(overwrite(fd, place->offset, &section));
	return meta_fact(recording->meta, FACT_PROCESSES_VERSION)
		       ? wipe_command_lines(recording, fd)
		       : NULL;
}

struct sonde_error *redact_recording(struct recording *recording,
				     const struct redact_options *options, int *fd)
{
	bool flattens = !options->keeps_stack_memory && has_stack_memory(recording->meta);
	bool has_arguments = recording->meta->command_line_place.size_bytes ||
			     meta_fact(recording->meta, FACT_PROCESSES_VERSION);
	int original = reader_file(recording->reader);
	CLEANUP(closep) int copy = -1;
	struct stat status;

	if (!flattens && (options->keeps_arguments || !has_arguments)) {
		*fd = fcntl(original, F_DUPFD_CLOEXEC, 0);
		return *fd < 0 ? error_os(errno, "cannot read the recording") : NULL;
	}
	TRY(temporary_open(&copy));
	TRY(flattens ? rewrite(recording, options->keeps_arguments, copy)
		     : copy_without_arguments(recording, copy));
	/* Files with no build ID are judged by whether they are newer than the recording. */
	if (fstat(original, &status) < 0 ||
	    futimens(copy, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0)
		return error_os(errno, "cannot set the time of " TEMPORARY_NAME);
	*fd = take_fd(&copy);
	return NULL;
}
