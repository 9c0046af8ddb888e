/* Reading what describes a recording into its meta, from header sections or from records. */
#pragma once

#include "perfdata/record.h"

/* An attribute of any version. It takes up the size that it states. */
MUST_CHECK struct sonde_error *features_read_event(struct meta *meta, struct cursor *attr);

/* The rest of @ids belongs to the event that was added last. */
MUST_CHECK struct sonde_error *features_read_ids(struct meta *meta, struct cursor ids);

/* Features that sonde has no use for are skipped. */
MUST_CHECK struct sonde_error *features_read(struct meta *meta, uint64_t feature,
					     struct cursor section);

/* Takes what a record says about the recording, if anything. */
MUST_CHECK struct sonde_error *features_read_record(struct meta *meta, const struct record *record);
