#include "perfdata/phase_fact.h"

#include <inttypes.h>

#include "base/intern.h"
#include "perfdata/build.h"

void phase_fact_build(struct buffer *out, const struct phase_fact *phase)
{
	CLEANUP(buffer_free) struct buffer value = { 0 };

	buffer_printf(&value, "%" PRIu64 " %s", phase->start_ns, phase->name);
	out->failed |= value.failed;
	build_fact(out, FACT_PHASE, buffer_string(&value));
}

/* False for any other fact. @phase points into @fact's value. */
static bool phase_fact_parse(const struct meta_fact *fact, struct phase_fact *phase)
{
	char *rest;

	if (!equal_string(fact->key, FACT_PHASE))
		return false;
	phase->start_ns = strtoull(fact->value, &rest, 10);
	phase->name = rest + 1;
	return *rest == ' ';
}

struct sonde_error *phase_index_find(struct phase_index *index, const struct meta *meta,
				     uint64_t time_ns, const char **name)
{
	struct phase_fact phase;

	for (; index->next_fact < meta->facts.count; index->next_fact++)
		if (phase_fact_parse(&meta->facts.items[index->next_fact], &phase))
			TRY(vec_push(&index->phases, phase));

	const struct phase_fact *phases = index->phases.items;
	size_t begun = PARTITION_POINT(i, index->phases.count, phases[i].start_ns <= time_ns);

	*name = begun ? phases[begun - 1].name : NULL;
	return NULL;
}
