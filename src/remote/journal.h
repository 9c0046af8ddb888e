/* Reads the journal of a measurement, from wherever its bytes come. It trusts none of them. */
#pragma once

#include "protocol/frame.h"
#include "protocol/protocol.h"

/* Set the fields down to @phase and zero the rest. */
struct journal {
	/* Replaces the content of @piece by the next bytes. None means that there are no more. */
	struct sonde_error *(*read)(struct journal *journal, struct buffer *piece);
	/* Optional. Called when the last entry has come, before anyone learns of it. */
	struct sonde_error *(*on_end)(struct journal *journal);
	/* Receives the measurement's warnings. */
	struct notes *notes;
	/* Its notices are still news. */
	bool is_live;
	/* Null, or the only phase whose counts are wanted. */
	const char *phase;

	struct frame_decoder decoder;
	struct link_frame next;
	bool has_next;
	unsigned int remarks;
};

void journal_free(struct journal *journal);

/* The type of the next entry. The end of a measurement that failed is that failure. */
MUST_CHECK struct sonde_error *journal_peek(struct journal *journal, enum entry_type *type);

/* Turns @entry to reading the next entry, which has to be of @type. */
MUST_CHECK struct sonde_error *journal_take(struct journal *journal, enum entry_type type,
					    struct wire *entry);

/* Takes ENTRY_FINISHED, and with it the end of the measurement if that follows. */
MUST_CHECK struct sonde_error *journal_take_outcome(struct journal *journal,
						    struct count_outcome *outcome);
