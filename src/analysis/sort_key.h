/* The properties of a sample by which a report's rows are told apart. */
#pragma once

#include "analysis/profile.h"

enum sort_field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_STATE,
	FIELD_SOURCE,
	FIELD_DATA_SYM,
	FIELD_DATA_DSO,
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
	const char *name;
	const char *perf_name;
	const char *heading;
	enum sort_field field;
	enum branch_end end;
	/* For FIELD_SOURCE. */
	enum source_aspect aspect;
};

enum {
	SORT_KEY_COUNT = 21
};

/* No key is in it twice. */
struct sort_keys {
	const struct sort_key *items[SORT_KEY_COUNT];
	size_t count;
};

/* Adds the keys in @list, which commas or spaces separate. */
MUST_CHECK struct sonde_error *sort_keys_parse(const char *list, struct sort_keys *keys);

MUST_CHECK struct sonde_error *sort_keys_default(bool is_wall_clock, struct sort_keys *keys);

bool sort_keys_have(const struct sort_keys *keys, enum sort_field field);

static inline bool sort_keys_have_data(const struct sort_keys *keys)
{
	return sort_keys_have(keys, FIELD_DATA_SYM) || sort_keys_have(keys, FIELD_DATA_DSO);
}

static inline bool sort_keys_have_memory(const struct sort_keys *keys)
{
	return sort_keys_have(keys, FIELD_SOURCE) || sort_keys_have_data(keys);
}

static inline bool sort_key_is_of_frame(const struct sort_key *key)
{
	return key->field >= FIELD_DSO;
}

static inline bool sort_key_is_number(const struct sort_key *key)
{
	return key->field == FIELD_PID || key->field == FIELD_TID || key->field == FIELD_CPU;
}
