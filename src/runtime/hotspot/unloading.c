#include "runtime/hotspot/unloading.h"

#include "base/clock.h"
#include "base/hash.h"
#include "os/memory.h"

enum {
	MAX_COUNTERS = 4096
};

/* The JVM's counters are laid out for jstat, and so alike in all releases. */
struct counters_head {
	uint8_t unused[24];
	uint32_t first_at, count;
};

struct counter_head {
	uint32_t size_bytes, name_at, unused[2], value_at;
};

/* Collector 0 is the young one. The others are full collections, and concurrent ones' pauses. */
static const char counter_names[UNLOADING_COUNTERS][32] = { "sun.gc.collector.1.invocations",
							    "sun.gc.collector.2.invocations" };

/* The list grows while the JVM starts, and its last entry may not be filled in yet. */
static void find_counters(struct unloading_watch *watch, const struct hotspot_layout *layout)
{
	struct memory memory = { layout->pid };
	uint64_t list = memory_word(&memory, layout->fields[PERF_COUNTERS]);
	struct counters_head head;

	memory_read(&memory, list, &head, sizeof(head));
	for (; watch->searched_count + 1 < MIN(head.count, (uint32_t)MAX_COUNTERS);
	     watch->searched_count++) {
		uint64_t entry = list + head.first_at + watch->searched_bytes;
		char name[sizeof(*counter_names)];
		struct counter_head counter;

		memory_read(&memory, entry, &counter, sizeof(counter));
		memory_string(&memory, entry + counter.name_at, name, sizeof(name));
		if (memory.errnum || !counter.size_bytes)
			return;
		for (size_t i = 0; i < UNLOADING_COUNTERS; i++)
			if (equal_string(name, counter_names[i]))
				watch->counters[i] = entry + counter.value_at;
		watch->searched_bytes += counter.size_bytes;
	}
}

static uint64_t count_collections(const struct unloading_watch *watch,
				  const struct hotspot_layout *layout, struct memory *memory)
{
	uint64_t count = 0;
	bool has_counter = false;

	for (size_t i = 0; i < UNLOADING_COUNTERS; i++) {
		if (!watch->counters[i])
			continue;
		count += memory_u64(memory, watch->counters[i]);
		has_counter = true;
	}
	if (has_counter)
		return count;

	/* With -XX:-UsePerfData, young collections cannot be told from the others. */
	uint64_t heap = memory_word(memory, layout->fields[JAVA_HEAP]);

	return heap ? memory_u32(memory, heap + layout->fields[JAVA_HEAP_COLLECTIONS]) : 0;
}

bool unloading_watch_look(struct unloading_watch *watch, const struct hotspot_layout *layout)
{
	struct memory memory = { layout->pid };

	find_counters(watch, layout);

	uint64_t collections = count_collections(watch, layout, &memory);

	if (memory.errnum)
		return false;
	if (collections != watch->collections)
		watch->quiet_since_ns = clock_monotonic_ns();
	watch->collections = collections;
	return true;
}
