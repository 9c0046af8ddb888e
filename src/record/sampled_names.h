/* Finds the function at each sampled address, for the recording to carry its name. */
#pragma once

#include "record/jit_names.h"
#include "replay/space.h"

struct sampled_names;

/* @jit must outlive @names. */
MUST_CHECK struct sonde_error *sampled_names_new(struct jit_names *jit,
						 struct sampled_names **names);
void sampled_names_free(struct sampled_names *names);

/* @mapping holds @address, and its binary has been saved. A failure shows at the next build. */
void sampled_names_add(struct sampled_names *names, const struct mapping *mapping,
		       uint64_t address);

/* Call it when binaries have been forgotten, as others will take their addresses. */
void sampled_names_forget_recent(struct sampled_names *names);

/* After a build: starts on another file, which gets only the names of its own samples. */
void sampled_names_start_over(struct sampled_names *names);

/* Appends facts for the names that are new, but for those of JIT code. */
MUST_CHECK struct sonde_error *sampled_names_build(struct sampled_names *names,
						   struct buffer *records);
