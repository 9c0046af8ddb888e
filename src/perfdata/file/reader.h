/*
 * Reads the records of any perf.data in the order they were written: file or pipe mode, either byte
 * order, compressed or not. Where the records end early or are damaged, it yields all before that
 * point, gives a warning with the offset, and calls the recording partial. Deferred call chains
 * come joined to their samples.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"

struct reader;

/*
 * @fd is a file, a pipe, or a folder from `perf record --threads`. Takes it over, even on failure.
 * @name is for messages.
 */
MUST_CHECK struct sonde_error *reader_open_fd(int fd, const char *name, struct notes *notes,
					      struct reader **reader);

/* One with no records, for those that come from elsewhere. The caller fills in its @meta. */
MUST_CHECK struct sonde_error *reader_open_empty(const char *name, struct reader **reader,
						 struct meta **meta);
void reader_close(struct reader *reader);
DEFINE_CLEANUP(struct reader, reader_close)

/* In pipe mode, this fills up as records are read. */
const struct meta *reader_meta(const struct reader *reader);
const char *reader_name(const struct reader *reader);

/* When the input was last written, since the epoch. */
uint64_t reader_modified_ns(const struct reader *reader);

/* The record is valid until the next call. At the end, record->bytes is null. */
MUST_CHECK struct sonde_error *reader_next(struct reader *reader, struct record *record);

/*
 * As reader_next() if the next record is plain: whole in a mapped file, and no part of the meta.
 * Otherwise it returns false. It gives no warning, so another thread may use the meta meanwhile.
 */
bool reader_next_plain(struct reader *reader, struct record *record);

/*
 * Takes up to @most plain records at once, and returns false if no more follow. They stay in memory
 * until reader_release_taken(), which one other thread may call meanwhile.
 */
bool reader_take_plain(struct reader *reader, size_t most, struct cursor *records);
void reader_release_taken(struct reader *reader, const struct cursor *records);

/* What is left of a mapped file, or nothing. The caller may pass over plain records at its start.
 */
struct cursor reader_peek(const struct reader *reader);
void reader_pass(struct reader *reader, size_t size_bytes);

/* As meta_join_siblings(), once the events have been described. */
MUST_CHECK struct sonde_error *reader_join_siblings(struct reader *reader);

/* If the input is one file, gives the meta all its facts now. */
void reader_read_facts_ahead(struct reader *reader);

/* Gives @facts those of a file that are neither compressed nor names. Reading stays where it is. */
MUST_CHECK struct sonde_error *reader_peek_facts(const struct reader *reader, struct meta *facts);

/* Whether reader_next() would find no byte of a stream to go on with, and so would wait. */
bool reader_is_starved(const struct reader *reader);

/* The descriptor of a recording that is one regular file, or else -1. It stays the reader's. */
int reader_file(const struct reader *reader);

bool reader_is_partial(const struct reader *reader);
void reader_mark_partial(struct reader *reader);

/* Whether the input is a file, which can be read again. */
bool reader_can_rewind(const struct reader *reader);
void reader_rewind(struct reader *reader);

/* Yields a second reader of an input that can be read again, which gives no warnings. */
MUST_CHECK struct sonde_error *reader_open_again(const struct reader *reader,
						 struct reader **again);

/* Whether every record so far lies in a mapped file, and so stays valid until the reader closes. */
bool reader_is_in_place(const struct reader *reader);

/* Says that these bytes of a mapped file are not needed soon, so that they take no memory. */
void reader_release(const struct reader *reader, const void *bytes, size_t size_bytes);
