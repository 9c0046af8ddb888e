/* What kind of code is at an address of a process that runs V8. */
#pragma once

#include "runtime/v8/layout.h"

enum v8_region_kind {
	V8_NO_CODE,
	V8_NATIVE,
	/* Also the copy that V8 makes within reach of short calls. */
	V8_BUILTINS,
	V8_GENERATED,
};

struct v8_region {
	struct address_range range;
	enum v8_region_kind kind;
};

struct v8_regions {
	const struct runtime_image *image;
	const struct v8_layout *layout;
	/* In the order of their addresses. */
	VEC(struct v8_region) known;
	/* When the mappings were read, and how long that took. */
	uint64_t read_ns, cost_ns;
};

void v8_regions_free(struct v8_regions *regions);

/* Reads the mappings again if that is due, for a sample at @time_ns. It is sooner if @is_missed. */
MUST_CHECK struct sonde_error *v8_regions_refresh(struct v8_regions *regions, uint64_t time_ns,
						  bool is_missed);

enum v8_region_kind v8_regions_find(const struct v8_regions *regions, uint64_t address);
