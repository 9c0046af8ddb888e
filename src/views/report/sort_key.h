/* The properties of a sample by which a report's rows are told apart. */
#pragma once

#include "replay/labels.h"
#include "views/profile/profile.h"

enum sort_field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_LABEL,
	/* From here on they belong to a frame, and those before to the whole sample. */
	FIELD_DSO,
	FIELD_SYM,
	FIELD_SRCFILE,
	FIELD_SRCLINE,
};

enum branch_end {
	END_NONE,
	END_FROM,
	END_TO
};

struct sort_key {
	/* In flags and machine formats. */
	char name[LABEL_NAME_BYTES];
	const char *perf_name;
	char heading[LABEL_NAME_BYTES];
	enum sort_field field;
	enum branch_end end;
};

enum {
	MAX_SORT_KEYS = MAX_NAMED_LABELS
};

/* No key is in it twice. */
struct sort_keys {
	struct sort_key items[MAX_SORT_KEYS];
	size_t count;
	/* Bits of enum report_figure, which perf names among the keys. */
	unsigned int figures;
	/* Threads that a runtime has numbered, for want of a name, count as one command. */
	bool joins_numbered_threads;
};

/* Adds the keys in @list, which commas or spaces separate. */
MUST_CHECK struct sonde_error *sort_keys_parse(const char *list, struct sort_keys *keys);

MUST_CHECK struct sonde_error *sort_keys_default(bool is_wall_clock, struct sort_keys *keys);

bool sort_keys_have(const struct sort_keys *keys, enum sort_field field);

/* Null, or the name of a label other than the state. */
const char *sort_keys_find_extra_label(const struct sort_keys *keys);

static inline bool sort_key_is_of_frame(const struct sort_key *key)
{
	return key->field >= FIELD_DSO;
}

static inline bool sort_key_is_number(const struct sort_key *key)
{
	return key->field == FIELD_PID || key->field == FIELD_TID || key->field == FIELD_CPU;
}
