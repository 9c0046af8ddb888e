/*
 * A thread that passes between Go and C has two stacks, and the kernel copies one. The other is at
 * rest meanwhile, but is read some tens of milliseconds later, when another call may be using it.
 * So it counts only if it leads from the sample's own frames to a root, and not where it has lately
 * been seen to lead there through different functions.
 */
#include "record/live_stacks.h"

#include "base/clock.h"
#include "base/hash.h"
#include "binary/binary.h"
#include "os/memory.h"
#include "replay/space.h"

/* How long a stack must stay the same after its first change. Each further one doubles it. */
#define SETTLE_NS (25 * NS_PER_MS)
/*
 * How long a reading stands in for those that fail, as they do once the call has returned. The time
 * for which the readings before it have agreed is added.
 */
#define READING_LIFE_NS NS_PER_SECOND
/* How long a call is waited for to come again, and how many times that must pass in between. */
#define WAIT_NS (2 * NS_PER_MS)
#define WAIT_SPACING 20
/* How far ahead the waits may borrow from that time. */
#define WAIT_CREDIT_NS NS_PER_SECOND

enum {
	READING_BYTES = 16 << 10,
	MAX_DOUBLINGS = 20,
	CROSSING_COUNT = 256
};

struct reading {
	uint64_t time_ns;
	size_t size_bytes;
	uint8_t bytes[READING_BYTES];
};

/* Where a walk leaves the copy for the other stack. */
struct crossing {
	/* Of the process, the address, and the frames that the kernel found from there on. */
	uint64_t hash, address;
	/* The last that led to a root. */
	struct reading *reading;
	unsigned int changes;
	/* Of the first reading since the last change. */
	uint64_t steady_since_ns;
	/* Earlier samples stay truncated. */
	uint64_t trusted_from_ns;
};

struct live_stacks {
	/* Each takes the place of any other with its hash. */
	struct crossing crossings[CROSSING_COUNT];
	/* Once any stack has changed, a new crossing has to settle too. */
	bool has_seen_change;
	/* Waits have used up their share of the time until then. */
	uint64_t waited_until_ns;
	struct reading *spare;
	u64_vec sampled, whole;
	uint8_t discarded[LARGEST_COPY_BYTES];
};

struct sonde_error *live_stacks_new(struct live_stacks **stacks)
{
	*stacks = calloc(1, sizeof(**stacks));
	return *stacks ? NULL : error_no_memory();
}

void live_stacks_free(struct live_stacks *stacks)
{
	if (!stacks)
		return;
	for (size_t i = 0; i < CROSSING_COUNT; i++)
		free(stacks->crossings[i].reading);
	free(stacks->spare);
	vec_free(&stacks->sampled);
	vec_free(&stacks->whole);
	free(stacks);
}

/*
 * The kernel's copy ends at a page that was never touched. Reading that page maps the shared page
 * of zeros there, which costs the process no memory, and later copies then go on past it.
 */
static bool fill_gap(struct live_stacks *stacks, const struct sample *sample,
		     const struct unwind_chain *chain)
{
	struct memory memory = { sample->origin.pid };

	return chain->needed_bytes > sample->user_stack_bytes &&
	       chain->needed_bytes <= sizeof(stacks->discarded) &&
	       memory_read_some(&memory, chain->stack_start, stacks->discarded,
				chain->needed_bytes) == chain->needed_bytes;
}

static struct crossing *find_crossing(struct live_stacks *stacks, uint64_t pid,
				      const struct unwind_chain *chain)
{
	uint64_t hash = hash_combine(hash_u64(pid), chain->other_stack_start);

	for (size_t i = chain->copied_count - 1; i < chain->count; i++)
		hash = hash_combine(hash_u64(hash), chain->addresses[i]);

	struct crossing *crossing = &stacks->crossings[hash_u64(hash) % CROSSING_COUNT];

	if (crossing->hash == hash && crossing->address == chain->other_stack_start)
		return crossing;
	free(crossing->reading);
	*crossing = (struct crossing){ hash, chain->other_stack_start };
	if (stacks->has_seen_change)
		crossing->trusted_from_ns = clock_monotonic_ns() + SETTLE_NS;
	return crossing;
}

static bool starts_with(const struct unwind_chain *chain, const u64_vec *addresses)
{
	return chain->count >= addresses->count &&
	       !memcmp(chain->addresses, addresses->items, addresses->count * sizeof(uint64_t));
}

/* Leaves @chain empty unless @reading leads on from the sampled frames to a root. */
static struct sonde_error *walk_through(const struct live_stacks *stacks, struct stack_copy copy,
					struct unwinder *unwinder, uint64_t address,
					const struct reading *reading, struct unwind_chain *chain)
{
	*chain = (struct unwind_chain){ 0 };
	if (!reading || !reading->size_bytes)
		return NULL;
	copy.other_stack = (struct unwind_memory){ address, reading->bytes, reading->size_bytes };
	TRY(stack_copy_unwind(&copy, unwinder, chain));
	if (chain->truncation || !starts_with(chain, &stacks->sampled))
		chain->count = 0;
	return NULL;
}

static struct sonde_error *keep_chain(u64_vec *addresses, const struct unwind_chain *chain)
{
	return vec_splice(addresses, 0, addresses->count, chain->addresses, chain->count);
}

/* Reads the stack as it is now into @stacks->spare, and walks through that. */
static struct sonde_error *walk_anew(struct live_stacks *stacks, const struct stack_copy *copy,
				     struct unwinder *unwinder, uint64_t address,
				     struct unwind_chain *chain)
{
	struct reading *reading = stacks->spare = stacks->spare ?: malloc(sizeof(*reading));

	if (!reading)
		return error_no_memory();
	reading->time_ns = clock_monotonic_ns();
	reading->size_bytes = memory_read_some(&(struct memory){ copy->sample->origin.pid },
					       address, reading->bytes, READING_BYTES);
	return walk_through(stacks, *copy, unwinder, address, reading, chain);
}

/* A library that recurses, as qsort() does, calls back from many depths, and soon from this one. */
static struct sonde_error *wait_for_call(struct live_stacks *stacks, const struct stack_copy *copy,
					 struct unwinder *unwinder, uint64_t address,
					 struct unwind_chain *chain)
{
	const struct reading *reading = stacks->spare;
	uint64_t start_ns = reading->time_ns;

	if (stacks->waited_until_ns > start_ns + WAIT_CREDIT_NS)
		return NULL;
	while (!chain->count && reading->size_bytes && reading->time_ns - start_ns < WAIT_NS) {
		/* The process may need this CPU to get there. */
		nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL);
		TRY(walk_anew(stacks, copy, unwinder, address, chain));
	}
	stacks->waited_until_ns = MAX(stacks->waited_until_ns, start_ns) +
				  WAIT_SPACING * (reading->time_ns - start_ns);
	return NULL;
}

static const struct symbol *find_caller(const struct stack_copy *copy, uint64_t return_address)
{
	const struct mapping *mapping = copy->find_mapping(copy->context, return_address - 1);
	uint64_t address;

	if (!mapping || !mapping->binary ||
	    !binary_address(mapping->binary, return_address - 1, mapping->start,
			    mapping->file_offset, &address))
		return NULL;
	return binary_find_symbol(mapping->binary, address, 0);
}

static bool has_same_functions(const struct stack_copy *copy, const struct unwind_chain *chain,
			       const u64_vec *addresses)
{
	if (chain->count != addresses->count)
		return false;
	for (size_t i = 0; i < chain->count; i++) {
		if (chain->addresses[i] == addresses->items[i])
			continue;

		const struct symbol *caller = find_caller(copy, chain->addresses[i]);

		if (!caller || caller != find_caller(copy, addresses->items[i]))
			return false;
	}
	return true;
}

static void note_change(struct live_stacks *stacks, struct crossing *crossing)
{
	stacks->has_seen_change = true;
	crossing->steady_since_ns = stacks->spare->time_ns;
	crossing->trusted_from_ns = clock_monotonic_ns() + (SETTLE_NS << crossing->changes);
	crossing->changes = MIN(crossing->changes + 1, MAX_DOUBLINGS);
}

static uint64_t expiry_ns(const struct crossing *crossing)
{
	uint64_t read_ns = crossing->reading->time_ns;

	return read_ns + READING_LIFE_NS + (read_ns - crossing->steady_since_ns);
}

/* Leaves in @stacks->whole the chain through the other stack, or nothing. */
static struct sonde_error *find_whole(struct live_stacks *stacks, const struct stack_copy *copy,
				      struct unwinder *unwinder, struct crossing *crossing)
{
	struct reading *earlier = crossing->reading;
	struct unwind_chain chain;

	TRY(walk_through(stacks, *copy, unwinder, crossing->address, earlier, &chain));
	TRY(keep_chain(&stacks->whole, &chain));
	TRY(walk_anew(stacks, copy, unwinder, crossing->address, &chain));

	bool has_fresh = stacks->whole.count && copy->sample->origin.time_ns <= expiry_ns(crossing);

	if (!chain.count && !has_fresh)
		TRY(wait_for_call(stacks, copy, unwinder, crossing->address, &chain));
	if (!chain.count)
		return has_fresh ? NULL : keep_chain(&stacks->whole, &chain);
	if (!stacks->whole.count)
		crossing->steady_since_ns = stacks->spare->time_ns;
	else if (!has_same_functions(copy, &chain, &stacks->whole))
		note_change(stacks, crossing);
	crossing->reading = stacks->spare;
	stacks->spare = earlier;
	return keep_chain(&stacks->whole, &chain);
}

static struct sonde_error *cross_stacks(struct live_stacks *stacks, const struct stack_copy *copy,
					struct unwinder *unwinder, struct unwind_chain *chain)
{
	const struct origin *origin = &copy->sample->origin;
	struct crossing *crossing = find_crossing(stacks, origin->pid, chain);

	TRY(keep_chain(&stacks->sampled, chain));
	chain->addresses = stacks->sampled.items;
	TRY(find_whole(stacks, copy, unwinder, crossing));
	if (stacks->whole.count && origin->time_ns >= crossing->trusted_from_ns)
		*chain = (struct unwind_chain){ stacks->whole.items, stacks->whole.count };
	return NULL;
}

struct sonde_error *live_stacks_mend(struct live_stacks *stacks, const struct stack_copy *copy,
				     struct unwinder *unwinder, struct unwind_chain *chain)
{
	if (chain->truncation == TRUNCATION_ABSENT_PAGE && fill_gap(stacks, copy->sample, chain))
		chain->truncation = TRUNCATION_FILLED_PAGE;
	if (chain->other_stack_start && !copy->managed && copy->attr->use_clockid &&
	    copy->attr->clockid == CLOCK_MONOTONIC)
		return cross_stacks(stacks, copy, unwinder, chain);
	return NULL;
}
