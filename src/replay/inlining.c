#include "replay/inlining.h"

#include "base/compare.h"
#include "base/parallel.h"

struct sonde_error *inlining_request(struct inlining *inlining, const struct site *site)
{
	struct index_map_entry *slot;
	bool added;

	if (!site->symbol || !site->address || (site->symbol->flags & (SYMBOL_JIT | SYMBOL_PLT)))
		return NULL;
	TRY(index_map_insert(&inlining->binary_index, binary_index(site->binary), &slot, &added));
	if (added) {
		slot->value = inlining->binaries.count;
		TRY(vec_push(&inlining->binaries, (struct inlining_binary){ site->binary }));
	}
	return vec_push(&inlining->binaries.items[slot->value].addresses, site->address);
}

static struct sonde_error *resolve_binary(void *context, size_t index, unsigned int worker UNUSED)
{
	struct inlining *inlining = context;
	struct inlining_binary *wanted = &inlining->binaries.items[index];

	TRY(binary_open_source(wanted->binary, inlining->detail, inlining->jobs, &wanted->source));
	if (!wanted->source)
		return NULL;
	sort_distinct_u64(&wanted->addresses);
	wanted->chains = calloc(wanted->addresses.count, sizeof(*wanted->chains));
	if (!wanted->chains)
		return error_no_memory();
	return source_resolve(wanted->source, wanted->addresses.items, wanted->addresses.count,
			      wanted->chains);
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
