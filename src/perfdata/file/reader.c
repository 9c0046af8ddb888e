#include "perfdata/file/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"
#include "perfdata/deferred.h"
#include "perfdata/file/features.h"
#include "perfdata/file/scanner.h"
#include "perfdata/file/writer.h"
#include "perfdata/siblings.h"

struct reader {
	struct notes *notes;
	struct meta meta;
	struct perfdata_input input;
	struct scanner scanner;

	/* Some event defers its call chains. The joiner is made when it is first needed. */
	bool joins_chains;
	struct chain_joiner *joiner;

	/*
	 * Each record that is not plain goes into the meta once, however often it is read. They are
	 * counted, since those inside compressed records have no offsets of their own.
	 */
	uint64_t read_count;
	uint64_t absorbed_count;
	uint64_t absorbed_fact_count;
	bool has_all_facts;
};

/* Takes over @fd, even on failure. */
static struct sonde_error *reader_new(int fd, const char *name, struct notes *notes,
				      struct reader **result)
{
	CLEANUP(reader_closep) struct reader *reader = calloc_apart(sizeof(*reader));

	if (!reader) {
		closep(&fd);
		return error_no_memory();
	}
	reader->notes = notes;
	reader->input.fd = fd;
	reader->input.name = arena_strdup(&reader->meta.arena, name);
	if (!reader->input.name)
		return error_no_memory();
	*result = TAKE(reader);
	return NULL;
}

struct sonde_error *reader_open_fd(int fd, const char *name, struct notes *notes,
				   struct reader **result)
{
	CLEANUP(reader_closep) struct reader *reader = NULL;

	TRY(reader_new(fd, name, notes, &reader));
	TRY_WRAP(perfdata_input_open(&reader->input, &reader->meta, notes), "%s", name);
	reader->scanner = scanner_over(&reader->input, notes);
	vec_for_each (event, &reader->meta.events)
		reader->joins_chains |= attr_defers_chains(&event->attr);
	*result = TAKE(reader);
	return NULL;
}

struct sonde_error *reader_open_empty(const char *name, struct reader **result, struct meta **meta)
{
	struct reader *reader;

	TRY(reader_new(-1, name, NULL, &reader));
	reader->scanner = scanner_over(&reader->input, NULL);
	reader->scanner.has_ended = true;
	*meta = &reader->meta;
	*result = reader;
	return NULL;
}

struct sonde_error *reader_open_again(const struct reader *reader, struct reader **again)
{
	int fd = fcntl(reader->input.fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? error_os(errno, "cannot read %s again", reader_name(reader))
		      : reader_open_fd(fd, reader_name(reader), NULL, again);
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	scanner_free(&reader->scanner);
	perfdata_input_close(&reader->input);
	chain_joiner_freep(&reader->joiner);
	meta_free(&reader->meta);
	free(reader);
}

/* Facts are written as records of the type that old perf had for the names of tracepoints. */
static bool may_be_fact(const struct record *record)
{
	return record->type == RECORD_EVENT_TYPE;
}

static struct sonde_error *absorb(struct reader *reader, const struct record *record)
{
	reader->absorbed_count++;
	if (may_be_fact(record)) {
		if (reader->has_all_facts)
			return NULL;
		reader->absorbed_fact_count++;
	}

	struct sonde_error *error = features_read_record(&reader->meta, record);

	if (error && record->type == RECORD_ATTR)
		return error_wrap(error, "%s", reader_name(reader));
	if (record->type == RECORD_ATTR)
		reader->joins_chains |= attr_defers_chains(&vec_last(&reader->meta.events)->attr);
	notes_demote(reader->notes, error);
	return NULL;
}

static struct sonde_error *next_as_written(struct reader *reader, struct record *record)
{
	if (likely(scanner_next_plain(&reader->scanner, record)))
		return NULL;
	TRY(scanner_next(&reader->scanner, record));
	if (!record->bytes || record_is_plain(record))
		return NULL;
	return ++reader->read_count > reader->absorbed_count ? absorb(reader, record) : NULL;
}

static struct sonde_error *next_joined(struct reader *reader, struct record *record)
{
	if (!reader->joiner)
		TRY(chain_joiner_new(&reader->joiner));
	for (;;) {
		bool has_ended = reader->scanner.has_ended;

		TRY(chain_joiner_pop(reader->joiner, &reader->meta, has_ended, record));
		if (record->bytes || has_ended)
			return NULL;
		TRY(next_as_written(reader, record));
		if (record->bytes)
			TRY_WRAP(chain_joiner_push(reader->joiner, record), "%s",
				 reader_name(reader));
	}
}

struct sonde_error *reader_next(struct reader *reader, struct record *record)
{
	return unlikely(reader->joins_chains) ? next_joined(reader, record)
					      : next_as_written(reader, record);
}

bool reader_next_plain(struct reader *reader, struct record *record)
{
	return !reader->joins_chains && scanner_next_plain(&reader->scanner, record);
}

bool reader_take_plain(struct reader *reader, size_t most, struct cursor *records)
{
	if (!reader->joins_chains)
		return scanner_take_plain(&reader->scanner, most, records);
	*records = cursor_over(NULL, 0);
	return false;
}

void reader_release_taken(struct reader *reader, const struct cursor *records)
{
	if (cursor_left(records))
		scanner_release_in_steps(&reader->scanner, records->end);
}

struct cursor reader_peek(const struct reader *reader)
{
	return !reader->joins_chains && scanner_is_in_file(&reader->scanner)
		       ? reader->scanner.unread
		       : cursor_over(NULL, 0);
}

void reader_pass(struct reader *reader, size_t size_bytes)
{
	cursor_bytes(&reader->scanner.unread, size_bytes);
}

void reader_release(const struct reader *reader, const void *bytes, size_t size_bytes)
{
	perfdata_input_release(&reader->input, bytes, size_bytes);
}

void reader_rewind(struct reader *reader)
{
	scanner_rewind(&reader->scanner);
	if (reader->joiner)
		chain_joiner_free(TAKE(reader->joiner));
	reader->read_count = 0;
}

/* Facts are read ahead with a second scanner, so that the first stays where it is. */
static struct sonde_error *next_fact(struct scanner *ahead, struct record *record)
{
	do {
		if (!scanner_next_plain(ahead, record))
			TRY(scanner_next(ahead, record));
	} while (record->bytes && !may_be_fact(record));
	return NULL;
}

static struct sonde_error *absorb_facts_ahead(struct reader *reader)
{
	CLEANUP(scanner_free) struct scanner ahead = scanner_over(&reader->input, NULL);
	struct record record;

	ahead.skips_compressed = !meta_fact(&reader->meta, FACT_COMPRESSED_FACTS);
	for (uint64_t index = 0;; index++) {
		TRY(next_fact(&ahead, &record));
		if (!record.bytes)
			return NULL;
		if (index >= reader->absorbed_fact_count)
			notes_demote(reader->notes, features_read_record(&reader->meta, &record));
	}
}

void reader_read_facts_ahead(struct reader *reader)
{
	if (reader->input.files.count != 1 || reader->has_all_facts)
		return;
	reader->has_all_facts = true;
	notes_demote(reader->notes, absorb_facts_ahead(reader));
}

struct sonde_error *reader_peek_facts(const struct reader *reader, struct meta *facts)
{
	CLEANUP(scanner_free) struct scanner ahead = scanner_over(&reader->input, NULL);
	struct meta_fact fact;
	struct record record;

	if (!reader_can_rewind(reader))
		return NULL;
	ahead.skips_compressed = true;
	for (;;) {
		TRY(next_fact(&ahead, &record));
		if (!record.bytes)
			return NULL;
		if (record_decode_fact(&record, &fact) && !equal_string(fact.key, FACT_NAMES))
			TRY(meta_add_fact(facts, fact.key, fact.value));
	}
}

struct sonde_error *reader_join_siblings(struct reader *reader)
{
	return meta_join_siblings(&reader->meta);
}

const struct meta *reader_meta(const struct reader *reader)
{
	return &reader->meta;
}

const char *reader_name(const struct reader *reader)
{
	return reader->input.name;
}

uint64_t reader_modified_ns(const struct reader *reader)
{
	return reader->input.modified_ns;
}

int reader_file(const struct reader *reader)
{
	struct stat status;

	return fstat(reader->input.fd, &status) == 0 && S_ISREG(status.st_mode) ? reader->input.fd
										: -1;
}

bool reader_is_starved(const struct reader *reader)
{
	return scanner_is_starved(&reader->scanner);
}

bool reader_is_partial(const struct reader *reader)
{
	if (perfdata_input_was_cut(&reader->input)) {
		perfdata_input_warn_partial(&reader->input, reader->notes,
					    "it shrank while it was being read");
		return true;
	}
	return reader->input.is_partial || reader->scanner.met_damage;
}

void reader_mark_partial(struct reader *reader)
{
	reader->input.is_partial = true;
}

bool reader_can_rewind(const struct reader *reader)
{
	return !perfdata_input_is_stream(&reader->input);
}

bool reader_is_in_place(const struct reader *reader)
{
	return reader_can_rewind(reader) && !reader->scanner.met_compressed &&
	       !reader->joins_chains;
}
