#include "metric/set.h"

#include <strings.h>

#include "base/words.h"
#include "event/suggest.h"

void metric_set_free(struct metric_set *set)
{
	vec_free(&set->chosen);
	vec_free(&set->groups.list);
	named_metrics_free(&set->compiled);
	core_types_free(&set->cores);
}

/* One name of the request, or the top-down tree. */
struct search {
	struct metric_set *set;
	const struct metric_request *request;
	size_t matches;
	/* Why each match that is not chosen cannot be had. */
	VEC(struct sonde_error *) failures;
};

static void search_free(struct search *search)
{
	vec_for_each (failure, &search->failures)
		sonde_error_free(*failure);
	vec_free(&search->failures);
}

static struct sonde_error *refuse_core_wide(void *context UNUSED, const struct core_event *event)
{
	if (!event->is_core_wide)
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "%s counts both threads of a core, so it needs -a and no split",
			 event->name);
}

static struct sonde_error *add_chosen(struct metric_set *set, const struct metric_request *request,
				      struct core_type *core,
				      const struct vendor_metric *definition,
				      const struct topdown_node *node)
{
	const char *label = core_type_label(core);
	struct named_metric *metric;
	struct sonde_error *error = metric_compile(&set->compiled, core, definition, &metric);

	if (!error && !request->covers_cores && core->cpu.has_smt)
		error = metric_for_each_event(metric, refuse_core_wide, NULL);
	TRY_WRAP(error, "cannot work out %s%s%s", definition->name, label ? " on " : "",
		 label ?: "");
	vec_for_each (chosen, &set->chosen)
		if (chosen->metric == metric)
			return NULL;
	return vec_push(&set->chosen, (struct chosen_metric){ metric, node });
}

static struct sonde_error *choose(struct search *search, struct core_type *core,
				  const struct vendor_metric *definition)
{
	TRY(vec_reserve(&search->failures, 1));
	search->matches++;

	struct sonde_error *error =
		add_chosen(search->set, search->request, core, definition, NULL);
	return error ? vec_push(&search->failures, error) : NULL;
}

/* What cannot be had is an error if it is all that matched, and otherwise a warning. */
static struct sonde_error *conclude(struct search *search)
{
	if (search->matches && search->failures.count == search->matches)
		return TAKE(search->failures.items[0]);
	vec_for_each (failure, &search->failures)
		notes_demote(search->request->notes, TAKE(*failure));
	return NULL;
}

static const struct vendor_metric *find_named(const struct vendor_metric *metrics, size_t count,
					      const char *name,
					      int (*compare)(const char *, const char *))
{
	for (size_t i = 0; i < count; i++)
		if (compare(metrics[i].name, name) == 0)
			return &metrics[i];
	return NULL;
}

/* The exact spelling tells Intel's Frontend_Bound from the built-in frontend_bound. */
static struct sonde_error *find_metric(struct core_type *core, const char *name,
				       const struct vendor_metric **found)
{
	const struct vendor_table *table;

	*found = find_named(core->builtins.items, core->builtins.count, name, strcmp);
	if (*found)
		return NULL;
	TRY(core_type_table(core, &table));
	*found = find_named(table->metrics.items, table->metrics.count, name, strcmp)
		?: find_named(core->builtins.items, core->builtins.count, name, strcasecmp)
		?: find_named(table->metrics.items, table->metrics.count, name, strcasecmp);
	return NULL;
}

static bool is_in_group(const struct vendor_metric *metric, const char *group)
{
	for (const char *next = metric->groups; *next;) {
		size_t length = strcspn(next, ";");

		if (length == strlen(group) && strncasecmp(next, group, length) == 0)
			return true;
		next += length + (next[length] == ';');
	}
	return false;
}

/* A vendor's group takes the place of a built-in one of its name. */
static struct sonde_error *choose_group(struct search *search, struct core_type *core,
					const char *group)
{
	const struct vendor_table *table;
	size_t matches = search->matches;

	TRY(core_type_table(core, &table));
	vec_for_each (metric, &table->metrics)
		if (is_in_group(metric, group))
			TRY(choose(search, core, metric));
	if (search->matches > matches)
		return NULL;
	vec_for_each (metric, &core->builtins)
		if (is_in_group(metric, group))
			TRY(choose(search, core, metric));
	return NULL;
}

static struct sonde_error *explain_no_method(const struct core_type *core)
{
	CLEANUP(buffer_free) struct buffer cpu = { 0 };

	if (!core->pmu)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"top-down analysis needs hardware counters, and this machine has none\n"
			"a virtual machine has them only if its host passes the PMU through");
	cpu_model_describe(&core->cpu, &cpu);
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "sonde has no top-down method for the CPU of the PMU %s (%s)\n"
			 "it knows Intel from Skylake, AMD from Zen 4 and Arm Neoverse; for "
			 "others, " VENDOR_TABLES_ADVICE,
			 core->pmu->name, buffer_string(&cpu));
}

static bool is_topdown_name(const char *name)
{
	for (size_t i = 0; i < TOPDOWN_NODES; i++)
		if (strcasecmp(topdown_nodes[i].name, name) == 0)
			return true;
	return strcasecmp(name, "TopdownL1") == 0 || strcasecmp(name, "TopdownL2") == 0;
}

static struct sonde_error *explain_unknown(struct metric_set *set, const char *name)
{
	struct suggestions nearest = { .typed = name };
	const struct vendor_table *table;

	if (is_topdown_name(name) && !set->cores.list.items->method)
		return explain_no_method(set->cores.list.items);
	vec_for_each (core, &set->cores.list) {
		TRY(core_type_table(core, &table));
		vec_for_each (metric, &core->builtins)
			suggest_consider(&nearest, metric->name);
		vec_for_each (metric, &table->metrics)
			suggest_consider(&nearest, metric->name);
	}
	return error_advise(
		suggest_error(&nearest, "metric"),
		"`sonde list metric` shows those of this machine; " VENDOR_TABLES_ADVICE);
}

static struct sonde_error *choose_named(struct metric_set *set,
					const struct metric_request *request, const char *name)
{
	CLEANUP(search_free) struct search search = { set, request };

	vec_for_each (core, &set->cores.list) {
		const struct vendor_metric *metric;

		TRY(find_metric(core, name, &metric));
		/* perf puts this before Intel's names. */
		if (!metric && text_starts_with(name, "tma_"))
			TRY(find_metric(core, name + strlen("tma_"), &metric));
		TRY(metric ? choose(&search, core, metric) : choose_group(&search, core, name));
	}
	return search.matches ? conclude(&search) : explain_unknown(set, name);
}

static struct sonde_error *choose_list(struct metric_set *set, const struct metric_request *request,
				       const char *list)
{
	CLEANUP(freep) char *copy = strdup(list);

	if (!copy)
		return error_no_memory();
	for (char *rest = copy, *name; (name = words_next(&rest, ","));) {
		if (!*name)
			return error_new(SONDE_ERROR_USAGE, "a metric's name is missing in '%s'",
					 list);
		TRY(choose_named(set, request, name));
	}
	return NULL;
}

/* Where no method is built in, the vendor's table may have the same names. */
static struct sonde_error *choose_tree(struct metric_set *set, const struct metric_request *request,
				       struct core_type *core)
{
	size_t count = set->chosen.count;

	for (const struct topdown_node *node = topdown_nodes; node < topdown_nodes + TOPDOWN_NODES;
	     node++) {
		const struct vendor_metric *metric;

		if ((node->parent && request->topdown_levels < 2) ||
		    (core->method && !core_type_formula(core, node->name)))
			continue;
		TRY(find_metric(core, node->name, &metric));

		struct sonde_error *error =
			metric ? add_chosen(set, request, core, metric, node) : NULL;
		/* Level 1 is of no use in part. */
		if (error && !node->parent)
			return error;
		notes_demote(request->notes, error);
	}
	return set->chosen.count > count ? NULL : explain_no_method(core);
}

/* One core type that cannot be analysed does not stand in the way of the others. */
static struct sonde_error *choose_topdown(struct metric_set *set,
					  const struct metric_request *request)
{
	CLEANUP(search_free) struct search search = { set, request };

	TRY(vec_reserve(&search.failures, set->cores.list.count));
	vec_for_each (core, &set->cores.list) {
		if (!core->pmu && set->cores.pmus.core_count)
			continue;

		size_t count = set->chosen.count;
		struct sonde_error *error = choose_tree(set, request, core);
		search.matches++;
		if (error) {
			set->chosen.count = count;
			TRY(vec_push(&search.failures, error));
		}
	}
	set->has_topdown = true;
	return conclude(&search);
}

/* Level 1 goes first, so that its shares come from one group wherever the counters allow. */
static struct sonde_error *place_chosen(struct metric_set *set, struct notes *notes)
{
	vec_for_each (chosen, &set->chosen)
		if (chosen->node && !chosen->node->parent)
			TRY(event_groups_place(&set->groups, chosen->metric, notes));
	vec_for_each (chosen, &set->chosen)
		TRY(event_groups_place(&set->groups, chosen->metric, notes));
	return NULL;
}

struct sonde_error *metric_set_open(struct metric_set *set, const struct machine *machine,
				    const struct metric_request *request, struct event_list *events)
{
	set->first_request = events->request_count;
	if (metric_request_is_empty(request))
		return NULL;
	set->cores.pmus.machine = machine;
	TRY(core_types_load(&set->cores));
	if (request->topdown_levels)
		TRY(choose_topdown(set, request));
	vec_for_each (list, &request->names)
		TRY(choose_list(set, request, *list));

	set->groups.has_watchdog = machine_kernel_setting(machine, "nmi_watchdog", 0);
	/* The verdict is about the core type that has the most cycles. */
	set->groups.needs_cycles = set->has_topdown && metric_set_is_hybrid(set);
	TRY(place_chosen(set, request->notes));
	return event_groups_emit(&set->groups, machine, &set->compiled, events);
}
