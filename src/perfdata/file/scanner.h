/*
 * One pass over the records of an input, as they were written. A scanner cuts the bytes into
 * records, opens the compressed ones, and gives back the pages that it has passed. Where the
 * records end early or are damaged, it yields all before that point and gives a warning with the
 * offset.
 *
 * A stream can have one scanner. Mapped files can have any number.
 */
#pragma once

#include "perfdata/file/inflater.h"
#include "perfdata/file/input.h"

#define SCANNER_RELEASE_STEP_BYTES (8 << 20)

struct scanner {
	const struct perfdata_input *input;
	struct notes *notes;
	/* The caller may set this, to pass over what compressed records hold. */
	bool skips_compressed;

	/* What is left of the current file. */
	struct cursor unread;
	size_t next_file;
	/* The pages before this have been given back. */
	const uint8_t *released;
	uint64_t released_bytes;

	struct stream_window stream;
	struct inflater inflater;
	bool is_inflating;
	bool has_ended;

	/* What was met so far. A rewind keeps these. */
	bool met_compressed;
	bool met_damage;
};

/* @input is open, and outlives the scanner. */
struct scanner scanner_over(const struct perfdata_input *input, struct notes *notes);
void scanner_free(struct scanner *scanner);

/* The record is valid until the next call. At the end, record->bytes is null. */
MUST_CHECK struct sonde_error *scanner_next(struct scanner *scanner, struct record *record);

/* Whether scanner_next() would find no byte of a stream to go on with, and so would wait. */
bool scanner_is_starved(const struct scanner *scanner);

/* Not for a stream. */
void scanner_rewind(struct scanner *scanner);

/* Gives back the current file's pages before @end. */
void scanner_release(struct scanner *scanner, const uint8_t *end);

/* The same, but only once they are worth a system call. */
static inline void scanner_release_in_steps(struct scanner *scanner, const uint8_t *end)
{
	if (unlikely(end - scanner->released > SCANNER_RELEASE_STEP_BYTES))
		scanner_release(scanner, end);
}

/* Nearly all records are plain: they are not compressed, and add nothing to the meta. */
static inline bool record_is_plain(const struct record *record)
{
	return record->type < RECORD_FIRST_USER_TYPE || record->type == RECORD_FINISHED_ROUND;
}

/* Whether the next record is to be found in @unread, if anywhere in the current file. */
static inline bool scanner_is_in_file(const struct scanner *scanner)
{
	return scanner->next_file && !scanner->is_inflating && !scanner->has_ended;
}

/* The fast way to the next record. False unless that is plain, and whole in a mapped file. */
static inline bool scanner_next_plain(struct scanner *scanner, struct record *record)
{
	struct cursor unread = scanner->unread;

	if (!scanner_is_in_file(scanner) || framing_next(&unread, record) != FRAMING_WHOLE ||
	    !record_is_plain(record))
		return false;
	scanner->unread.next = unread.next;
	scanner_release_in_steps(scanner, unread.next);
	return true;
}

/*
 * Takes up to @most such records at once, and returns false if no more follow. Their pages are the
 * caller's to release.
 */
bool scanner_take_plain(struct scanner *scanner, size_t most, struct cursor *records);
