#include "runtime/v8/regions.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/running.h"
#include "os/mapping_path.h"

enum {
	/*
	 * A large heap has thousands of mappings, so the pause is a multiple of the reading's cost.
	 */
	PAUSE_AFTER_MISS = 10,
	PAUSE = 2000,
	/* Padding and rounding to pages, by which a copy may differ from what it is taken for. */
	COPY_SLACK_BYTES = 192 << 10,
};

void v8_regions_free(struct v8_regions *regions)
{
	vec_free(&regions->known);
}

static enum v8_region_kind classify(const struct v8_regions *regions,
				    const struct mmap_record *mapping, bool is_writable)
{
	struct address_range builtins = regions->layout->builtins;
	bool is_anonymous = binary_path_is_anonymous(mapping->path);

	/* Node.js can move its code to huge pages, which are anonymous. */
	if (range_holds(runtime_image_code(regions->image), mapping->start))
		return V8_NATIVE;
	if (!is_writable &&
	    (is_anonymous || text_starts_with(mapping->path, regions->image->path)) &&
	    mapping->size_bytes + COPY_SLACK_BYTES - (builtins.end - builtins.start) <
		    UINT64_C(2) * COPY_SLACK_BYTES)
		return V8_BUILTINS;
	return is_anonymous ? V8_GENERATED : V8_NATIVE;
}

/* A process that has exited has no mappings, and then the old ones stay. */
static struct sonde_error *read_mappings(struct v8_regions *regions)
{
	CLEANUP(freep) char *line = NULL;
	size_t capacity = 0, old_count = regions->known.count;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", regions->image->pid);
	CLEANUP(fclosep) FILE *maps = fopen(path, "re");
	while (maps && getline(&line, &capacity, maps) > 0) {
		struct mmap_record mapping = { 0 };
		bool is_writable = strstr(line, " rwx");

		if ((!is_writable && !strstr(line, " r-x")) ||
		    !running_parse_mapping(line, &mapping) || !mapping.executable)
			continue;
		TRY(vec_push(
			&regions->known,
			(struct v8_region){ { mapping.start, mapping.start + mapping.size_bytes },
					    classify(regions, &mapping, is_writable) }));
	}
	if (regions->known.count == old_count)
		return NULL;
	return vec_splice(&regions->known, 0, old_count, NULL, 0);
}

struct sonde_error *v8_regions_refresh(struct v8_regions *regions, uint64_t time_ns, bool is_missed)
{
	if (time_ns < regions->read_ns + regions->cost_ns * (is_missed ? PAUSE_AFTER_MISS : PAUSE))
		return NULL;

	uint64_t now_ns = clock_monotonic_ns(), used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	TRY(read_mappings(regions));
	regions->read_ns = now_ns;
	regions->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
	return NULL;
}

enum v8_region_kind v8_regions_find(const struct v8_regions *regions, uint64_t address)
{
	const struct v8_region *known = regions->known.items;

	if (range_holds(regions->layout->builtins, address))
		return V8_BUILTINS;

	size_t index = PARTITION_POINT(i, regions->known.count, known[i].range.end <= address);

	return index < regions->known.count && range_holds(known[index].range, address)
		       ? known[index].kind
		       : V8_NO_CODE;
}
