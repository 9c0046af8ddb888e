#include "views/report/output/chains.h"

#include <inttypes.h>

#define NO_STEP UINT32_MAX

/* One for each step: the stacks that end there. */
struct chain {
	uint32_t step;
	struct profile_weight weight;
};

struct chains {
	const struct rows *rows;
	const struct call_graph *graph;
	VEC(struct chain) list;
	/* By step. */
	u32_vec parents;
	u32_vec path;
	struct buffer name;
};

static void chains_free(struct chains *chains)
{
	vec_free(&chains->list);
	vec_free(&chains->parents);
	vec_free(&chains->path);
	buffer_free(&chains->name);
}

static struct sonde_error *find_chains(struct chains *chains)
{
	vec_for_each (step, &chains->graph->steps) {
		uint32_t index = chains->list.count;
		uint32_t parent = step->depth ? chains->path.items[step->depth - 1] : NO_STEP;

		chains->path.count = step->depth;
		TRY(vec_push(&chains->path, index));
		TRY(vec_push(&chains->parents, parent));
		TRY(vec_push(&chains->list, (struct chain){ index, step->weight }));
		if (parent == NO_STEP)
			continue;
		chains->list.items[parent].weight.samples -= step->weight.samples;
		chains->list.items[parent].weight.period -= step->weight.period;
	}
	return NULL;
}

static int compare_chains(const void *left, const void *right, void *context)
{
	const struct chain *a = left, *b = right;
	enum weight_kind kind = ((const struct rows *)context)->options.weight;

	return COMPARE(weight_of(b->weight, kind), weight_of(a->weight, kind))
		       ?: COMPARE(a->step, b->step);
}

static const char *replace_separator(char character)
{
	return character == ';' ? ":" : NULL;
}

static struct sonde_error *write_chain(FILE *stream, struct chains *chains,
				       const struct chain *chain,
				       const struct graph_options *options)
{
	const struct rows *rows = chains->rows;
	bool is_folded = options->style == GRAPH_STYLE_FOLDED;

	chains->path.count = 0;
	for (uint32_t step = chain->step; step != NO_STEP; step = chains->parents.items[step])
		TRY(vec_push(&chains->path, step));
	fputs(is_folded ? "" : "           ", stream);
	if (options->figure == CHAIN_PERCENT)
		fprintf(stream, "%.2f%%",
			weight_percent(chain->weight, rows->total, rows->options.weight));
	else
		fprintf(stream, "%" PRIu64,
			options->figure == CHAIN_PERIOD ? chain->weight.period
							: chain->weight.samples);
	for (const char *joint = " "; chains->path.count; joint = ";") {
		const struct graph_step *step =
			&chains->graph->steps.items[chains->path.items[--chains->path.count]];

		fputs(is_folded ? joint : "\n                ", stream);
		text_write_replacing(
			stream, graph_step_name(step, rows->profile, options->key, &chains->name),
			is_folded ? replace_separator : NULL);
	}
	fputs(is_folded ? "\n" : "\n\n", stream);
	return buffer_check(&chains->name);
}

struct sonde_error *chains_write(FILE *stream, struct call_graph *graph, const struct rows *rows,
				 const struct report_row *row, const struct graph_options *options)
{
	CLEANUP(chains_free) struct chains chains = { rows, graph };

	if (weight_percent(row_weight(rows, row), rows->total, rows->options.weight) <
	    options->min_percent)
		return NULL;
	/* A branch that was left out would count as ending where it forks off. */
	TRY(call_graph_fill(graph, rows, row,
			    &(struct graph_options){ options->order, .key = options->key }));
	TRY(find_chains(&chains));
	if (chains.list.count)
		qsort_r(chains.list.items, chains.list.count, sizeof(struct chain), compare_chains,
			(void *)rows);
	for (size_t i = 0; i < MIN(chains.list.count, options->limit ?: SIZE_MAX); i++) {
		const struct chain *chain = &chains.list.items[i];

		if (chain->weight.samples &&
		    weight_percent(chain->weight, rows->total, rows->options.weight) >=
			    options->min_percent)
			TRY(write_chain(stream, &chains, chain, options));
	}
	return NULL;
}
