#include "remote/journal.h"

enum {
	MAX_REMARKS = 1000,
	MAX_REMARK_LENGTH = 16 << 10
};

void journal_free(struct journal *journal)
{
	frame_decoder_free(&journal->decoder);
	frame_free(&journal->next);
}

static struct sonde_error *read_frame(struct journal *journal)
{
	CLEANUP(buffer_free) struct buffer piece = { 0 };
	bool is_whole;

	for (;;) {
		TRY_WRAP(frame_decoder_next(&journal->decoder, &journal->next, &is_whole),
			 "the run's data are damaged");
		if (is_whole)
			return NULL;
		TRY(journal->read(journal, &piece));
		if (!piece.bytes.count)
			return error_new(SONDE_ERROR_FORMAT, "the run's data end early");
		TRY(frame_decoder_feed(&journal->decoder, piece.bytes.items, piece.bytes.count));
	}
}

static void take_remark(struct journal *journal)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	const char *message;

	wire_begin_reading(&entry, &journal->next.payload);
	wire_string(&entry, &message);
	if (!*message || strlen(message) > MAX_REMARK_LENGTH || journal->remarks == MAX_REMARKS)
		return;
	journal->remarks++;
	if (journal->next.label.type == ENTRY_WARNING)
		notes_warn(journal->notes, "%s", message);
	else if (journal->is_live)
		notes_inform(journal->notes, "%s", message);
}

static struct sonde_error *take_end(struct journal *journal)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	struct sonde_error *failure = NULL;

	wire_begin_reading(&entry, &journal->next.payload);
	wire_error(&entry, &failure);
	TRY(error_first(wire_check(&entry), failure));
	return journal->on_end ? journal->on_end(journal) : NULL;
}

struct sonde_error *journal_peek(struct journal *journal, enum entry_type *type)
{
	while (!journal->has_next) {
		TRY(read_frame(journal));
		journal->has_next = journal->next.label.type != ENTRY_WARNING &&
				    journal->next.label.type != ENTRY_NOTICE;
		if (!journal->has_next)
			take_remark(journal);
		else if (journal->next.label.type == ENTRY_END)
			TRY(take_end(journal));
	}
	*type = journal->next.label.type;
	return NULL;
}

struct sonde_error *journal_take(struct journal *journal, enum entry_type type, struct wire *entry)
{
	enum entry_type found;

	TRY(journal_peek(journal, &found));
	if (found != type)
		return error_new(
			SONDE_ERROR_FORMAT,
			"the run's data are damaged: an entry of type %d is where %d should be",
			found, type);
	journal->has_next = false;
	wire_begin_reading(entry, &journal->next.payload);
	return NULL;
}

struct sonde_error *journal_take_outcome(struct journal *journal, struct count_outcome *outcome)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	enum entry_type following;

	TRY(journal_take(journal, ENTRY_FINISHED, &entry));
	wire_outcome(&entry, outcome);
	TRY(wire_check(&entry));
	return journal_peek(journal, &following);
}
