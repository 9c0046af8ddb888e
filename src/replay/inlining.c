#include "replay/inlining.h"

#include "base/compare.h"
#include "base/index.h"
#include "base/parallel.h"

bool inlining_detail_needed(const struct sample_options *options, enum source_detail *detail)
{
	*detail = options->detail >= DETAIL_LINES                   ? SOURCE_LINES
		  : stack_filter_is_active(&options->filter.stacks) ? SOURCE_LINES_IF_ANY
								    : SOURCE_FUNCTIONS;
	return *detail != SOURCE_FUNCTIONS || options->inline_frames;
}

static struct sonde_error *find_binary(struct inlining *inlining, struct binary *binary,
				       struct inlining_binary **found)
{
	uint32_t index;

	TRY_INDEX(index_map, &inlining->binary_index, binary_index(binary), &inlining->binaries,
		  &index, (struct inlining_binary){ binary });
	*found = &inlining->binaries.items[index];
	return NULL;
}

struct sonde_error *inlining_request(struct inlining *inlining, const struct site *site)
{
	struct inlining_binary *wanted;

	if (!inlining_covers(site))
		return NULL;
	TRY(find_binary(inlining, site->binary, &wanted));
	return vec_push(&wanted->addresses, site->address);
}

struct sonde_error *inlining_take_sources(struct inlining *inlining, struct inlining *earlier)
{
	struct inlining_binary *heir;

	vec_for_each (known, &earlier->binaries) {
		TRY(find_binary(inlining, known->binary, &heir));
		heir->source = TAKE(known->source);
	}
	return NULL;
}

static struct sonde_error *note_chain(struct binary *binary, uint64_t address,
				      struct source_chain chain, struct index_map *noted)
{
	for (size_t level = 0; level < chain.count; level++) {
		const struct source_frame *frame = &chain.frames[level];
		const struct symbol *symbol =
			level + 1 < chain.count ? NULL : binary_find_symbol(binary, address, 0);
		const void *function = symbol ?: (const void *)frame->function;
		struct index_map_entry *slot;
		bool is_new;

		TRY(index_map_insert(
			noted,
			hash_combine((uintptr_t)function, hash_u64((uintptr_t)frame->private_file)),
			&slot, &is_new));
		if (is_new && frame->function)
			binary_note_source(binary, symbol, frame);
	}
	return NULL;
}

static struct sonde_error *note_functions(const struct inlining_binary *known)
{
	CLEANUP(index_map_free) struct index_map noted = { 0 };

	for (size_t i = 0; i < known->addresses.count; i++)
		TRY(note_chain(known->binary, known->addresses.items[i], known->chains[i], &noted));
	return NULL;
}

static struct sonde_error *resolve_binary(void *context, size_t index, unsigned int worker UNUSED)
{
	struct inlining *inlining = context;
	struct inlining_binary *wanted = &inlining->binaries.items[index];

	if (!wanted->addresses.count)
		return NULL;
	if (!wanted->source)
		TRY(binary_open_source(wanted->binary, inlining->detail, inlining->jobs,
				       &wanted->source));
	if (!wanted->source)
		return NULL;
	sort_distinct_u64(&wanted->addresses);
	wanted->chains = calloc(wanted->addresses.count, sizeof(*wanted->chains));
	if (!wanted->chains)
		return error_no_memory();
	TRY(source_resolve(wanted->source, wanted->addresses.items, wanted->addresses.count,
			   wanted->chains));
	return note_functions(wanted);
}

struct sonde_error *inlining_resolve(struct inlining *inlining, enum source_detail detail,
				     unsigned int jobs)
{
	inlining->detail = detail;
	inlining->jobs = jobs;
	return parallel_for(inlining->binaries.count, jobs, resolve_binary, inlining);
}

struct source_chain inlining_find(const struct inlining *inlining, const struct site *site)
{
	const uint32_t *index =
		site->symbol ? index_map_find(&inlining->binary_index, binary_index(site->binary))
			     : NULL;
	const struct inlining_binary *known = index ? &inlining->binaries.items[*index] : NULL;

	if (!known || !known->chains)
		return (struct source_chain){ 0 };

	const u64_vec *addresses = &known->addresses;
	size_t at = PARTITION_POINT(i, addresses->count, addresses->items[i] < site->address);
	bool found = at < addresses->count && addresses->items[at] == site->address;
	return found ? known->chains[at] : (struct source_chain){ 0 };
}

void inlining_free(struct inlining *inlining)
{
	vec_for_each (known, &inlining->binaries) {
		vec_free(&known->addresses);
		free(known->chains);
		source_closep(&known->source);
	}
	vec_free(&inlining->binaries);
	index_map_free(&inlining->binary_index);
}
