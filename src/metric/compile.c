#include "metric/compile.h"

#include "base/parse.h"

struct binding {
	named_metric_vec *compiled;
	struct named_metric *metric;
};

static void named_metric_free(struct named_metric *metric)
{
	vec_free(&metric->inputs);
	free(metric);
}
DEFINE_CLEANUP(struct named_metric, named_metric_free)

void named_metrics_free(named_metric_vec *compiled)
{
	vec_for_each (metric, compiled)
		named_metric_free(*metric);
	vec_free(compiled);
}

static bool find_constant(const struct core_type *core, const char *name, double *value)
{
	if (strcmp(name, "HYPERTHREADING_ON") == 0)
		*value = core->cpu.has_smt;
	else if (strcmp(name, "THREADS_PER_CORE") == 0)
		*value = core->cpu.has_smt ? 2 : 1;
	else if (strcmp(name, "WIDTH") == 0 && core->method && core->method->width)
		*value = core->method->width;
	else
		/* Some of Intel's constants are named by their value. */
		return *name >= '0' && *name <= '9' && parse_double(name, value);
	return true;
}

static struct sonde_error *find_input(const struct binding *binding, const char *name,
				      struct metric_input *input)
{
	struct core_type *core = binding->metric->core;
	const char *part = core_type_formula(core, name);

	if (strcmp(name, "DURATIONTIMEINSECONDS") == 0)
		input->unit_ns = NS_PER_SECOND;
	else if (strcmp(name, "DURATIONTIMEINMILLISECONDS") == 0)
		input->unit_ns = NS_PER_MS;
	else if (part)
		return metric_compile(binding->compiled, core,
				      &(struct vendor_metric){ name, part }, &input->metric);
	else
		return core_type_event(core, name, &input->event);
	return NULL;
}

static struct sonde_error *bind_name(void *context, const char *name,
				     struct formula_meaning *meaning)
{
	const struct binding *binding = context;
	struct named_metric *metric = binding->metric;
	struct metric_input input = { 0 };

	for (size_t i = 0; i < metric->definition.alias_count; i++) {
		if (strcmp(metric->definition.aliases[i].alias, name) == 0) {
			name = metric->definition.aliases[i].name;
			break;
		}
	}
	meaning->is_constant = find_constant(metric->core, name, &meaning->constant);
	if (meaning->is_constant)
		return NULL;
	TRY(find_input(binding, name, &input));
	vec_for_each (known, &metric->inputs) {
		if (known->event == input.event && known->metric == input.metric &&
		    known->unit_ns == input.unit_ns) {
			meaning->variable = known - metric->inputs.items;
			return NULL;
		}
	}
	if (metric->inputs.count == METRIC_INPUT_LIMIT)
		return error_new(SONDE_ERROR_LIMIT, "it has more than %d events",
				 METRIC_INPUT_LIMIT);
	meaning->variable = metric->inputs.count;
	return vec_push(&metric->inputs, input);
}

/* Only built-in formulas can be named by others, and those never go in a circle. */
struct sonde_error *metric_compile(named_metric_vec *compiled, struct core_type *core,
				   const struct vendor_metric *definition,
				   struct named_metric **metric)
{
	vec_for_each (known, compiled) {
		struct vendor_metric *earlier = &(*known)->definition;

		if ((*known)->core != core || earlier->formula != definition->formula ||
		    strcmp(earlier->name, definition->name) != 0)
			continue;
		/* As a part of another, it was known by its formula alone. */
		if (definition->unit)
			*earlier = *definition;
		*metric = *known;
		return NULL;
	}

	CLEANUP(named_metric_freep) struct named_metric *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct named_metric){ core, *definition };
	TRY(formula_compile(definition->formula, bind_name, &(struct binding){ compiled, made },
			    &core->all->pmus.arena, &made->formula));
	TRY(vec_push(compiled, made));
	*metric = TAKE(made);
	return NULL;
}

struct sonde_error *metric_for_each_event(const struct named_metric *metric,
					  metric_event_visitor *visit, void *context)
{
	vec_for_each (input, &metric->inputs) {
		if (input->event)
			TRY(visit(context, input->event));
		else if (input->metric)
			TRY(metric_for_each_event(input->metric, visit, context));
	}
	return NULL;
}
