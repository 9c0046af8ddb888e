#include "views/report/rows.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/index.h"
#include "views/profile/reshape.h"

static bool needs_source(const struct sort_keys *keys)
{
	return sort_keys_have(keys, FIELD_SRCFILE) || sort_keys_have(keys, FIELD_SRCLINE);
}

void row_options_require(const struct row_options *options, struct sample_options *needs)
{
	if (needs_source(&options->keys))
		needs->detail = DETAIL_LINES;
	if (options->children)
		needs->leaf_only = false;
	needs->keep_cpus |= sort_keys_have(&options->keys, FIELD_CPU);
	needs->keep_branches |= options->branches;
	needs->time_quantum_ns = options->time_quantum_ns;
	needs->label_count = 0;
	for (size_t i = 0; i < options->keys.count && !options->branches; i++)
		if (options->keys.items[i].field == FIELD_LABEL &&
		    !equal_string(options->keys.items[i].name, LABEL_PARENT))
			needs->labels[needs->label_count++] = options->keys.items[i].name;
}

/* Branches have no labels, and are taken only by a thread that runs. */
static const char *label_text(const struct profile *profile, uint32_t set, const char *name)
{
	static const char running[] = LABEL_RUNNING;
	const string_vec *names = &profile->label_names;

	for (size_t i = 0; i < names->count; i++)
		if (equal_string(names->items[i], name))
			return profile->label_values.items[set * names->count + i];
	return running;
}

/* Java passes such names on to the kernel, and so does Python from 3.14. */
static const char *without_thread_number(const char *comm)
{
	static const char *const patterns[] = { "Thread-*", "asyncio_*" };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		size_t length = strcspn(patterns[i], "*");

		if (strncmp(comm, patterns[i], length) == 0 && isdigit((unsigned char)comm[length]))
			return patterns[i];
	}
	return comm;
}

static const char *comm_text(const struct rows *rows, const struct report_row *row)
{
	const char *comm = rows->profile->tasks.items[row->task].comm;

	return rows->options.keys.joins_numbered_threads ? without_thread_number(comm) : comm;
}

const char *row_text(const struct rows *rows, const struct report_row *row,
		     const struct sort_key *key)
{
	const struct profile *profile = rows->profile;
	uint32_t frame = key->end == END_TO ? row->target_frame : row->frame;

	switch (key->field) {
	case FIELD_COMM:
		return comm_text(rows, row);
	case FIELD_LABEL:
		return label_text(profile, row->labels, key->name);
	case FIELD_SRCFILE:
		return rows->files.items[frame];
	case FIELD_SRCLINE:
		return rows->lines.items[frame];
	case FIELD_DSO:
		return profile->functions.items[profile->frames.items[frame].function].dso;
	default:
		return profile->functions.items[profile->frames.items[frame].function].name;
	}
}

int64_t row_number(const struct rows *rows, const struct report_row *row,
		   const struct sort_key *key)
{
	const struct profile_task *task = &rows->profile->tasks.items[row->task];

	if (key->field == FIELD_CPU)
		return row->cpu == NO_CPU ? -1 : (int64_t)row->cpu;
	return key->field == FIELD_PID ? task->pid : task->tid;
}

/* From the last part of a path to the whole of it, or to null if several paths end that way. */
DEFINE_MAP(path_map, const char *, const char *, hash_string, equal_string)

static struct sonde_error *find_namesakes(const struct profile *profile, struct path_map *paths)
{
	vec_for_each (frame, &profile->frames) {
		struct path_map_entry *entry;
		bool added;

		if (!frame->file)
			continue;
		TRY(path_map_insert(paths, path_last_part(frame->file), &entry, &added));
		if (added)
			entry->value = frame->file;
		else if (entry->value && strcmp(entry->value, frame->file) != 0)
			entry->value = NULL;
	}
	return NULL;
}

static struct sonde_error *push_name(struct rows *rows, string_vec *names, const char *name)
{
	TRY(intern_string(&rows->names, name, &name));
	return vec_push(names, name);
}

static struct sonde_error *name_sources(struct rows *rows)
{
	CLEANUP(path_map_free) struct path_map paths = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };

	TRY(find_namesakes(rows->profile, &paths));
	vec_for_each (frame, &rows->profile->frames) {
		const char *file = frame->file ?: "??";

		if (frame->file && !rows->options.full_paths &&
		    *path_map_find(&paths, path_last_part(file)))
			file = path_last_part(file);
		buffer_clear(&line);
		buffer_printf(&line, "%s:%u", file, frame->line);
		TRY(push_name(rows, &rows->files, file));
		TRY(push_name(rows, &rows->lines, buffer_string(&line)));
	}
	return buffer_check(&line);
}

/* Unlike the number that is shown, it tells apart the threads that had one ID in turn. */
static uint64_t row_identity(const struct rows *rows, const struct report_row *row,
			     const struct sort_key *key)
{
	struct generation generation = rows->profile->tasks.items[row->task].generation;

	if (key->field == FIELD_CPU)
		return row->cpu;
	return pair_key(key->field == FIELD_PID ? generation.pid : generation.tid,
			row_number(rows, row, key));
}

enum key_selection {
	SAMPLE_KEYS = 1 << 0,
	FRAME_KEYS = 1 << 1
};

/* Yields a dense number that is the same for examples which agree in the selected keys. */
static struct sonde_error *classify(const struct rows *rows, const struct report_row *example,
				    unsigned int selection, struct intern_table *classes,
				    uint32_t *class)
{
	uint64_t values[MAX_SORT_KEYS] = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < rows->options.keys.count; i++) {
		const struct sort_key *key = &rows->options.keys.items[i];

		if (!(selection & (sort_key_is_of_frame(key) ? FRAME_KEYS : SAMPLE_KEYS)))
			continue;
		values[count++] = sort_key_is_number(key) ? row_identity(rows, example, key)
							  : (uintptr_t)row_text(rows, example, key);
	}
	return intern_bytes(classes, (const char *)values, count * sizeof(*values), class);
}

static struct sonde_error *count_branches(struct rows *rows, uint32_t event)
{
	CLEANUP(intern_table_free) struct intern_table classes = { 0 };

	vec_for_each (branch, &rows->profile->branches) {
		struct report_row example = { branch->task, NO_CPU, branch->from, branch->to };
		struct profile_weight weight = { branch->count, branch->count };
		uint32_t index;

		if (branch->event != event || branch->is_run)
			continue;
		TRY(classify(rows, &example, SAMPLE_KEYS | FRAME_KEYS, &classes, &index));
		if (index == rows->list.count)
			TRY(vec_push(&rows->list, example));
		weight_add(&rows->list.items[index].self, weight);
		weight_add(&rows->total, weight);
		rows->list.items[index].mispredicted += branch->mispredicted;
	}
	return NULL;
}

/* A class of frames, as the walk through one group of stacks has it. */
struct frame_class {
	/* Plus one. It is that of an earlier group until the walk meets the place again. */
	uint32_t row;
	uint32_t times_on_stack;
};

/* A row is a group, which is a class of samples, together with a place. */
struct grouping {
	/* Its heads are the groups. */
	struct stack_source source;
	VEC(struct report_row) group_examples;
	u32_vec place_of_frame;
	VEC(struct frame_class) places;

	const struct report_row *group;
	size_t group_first_row;
};

static void grouping_free(struct grouping *grouping)
{
	stack_source_free(&grouping->source);
	vec_free(&grouping->group_examples);
	vec_free(&grouping->place_of_frame);
	vec_free(&grouping->places);
}

static struct sonde_error *find_groups(const struct rows *rows, struct grouping *grouping)
{
	CLEANUP(intern_table_free) struct intern_table classes = { 0 };

	vec_for_each (entry, &rows->profile->entries) {
		struct report_row example = { entry->task, entry->cpu, .labels = entry->labels,
					      .inlined = true };
		uint32_t group;

		TRY(classify(rows, &example, SAMPLE_KEYS, &classes, &group));
		if (group == grouping->group_examples.count)
			TRY(vec_push(&grouping->group_examples, example));
		TRY(vec_push(&grouping->source.head_of_entry, group));
	}
	return NULL;
}

static struct sonde_error *find_places(const struct rows *rows, struct grouping *grouping)
{
	CLEANUP(intern_table_free) struct intern_table classes = { 0 };

	TRY(vec_resize(&grouping->place_of_frame, rows->profile->frames.count));
	for (uint32_t i = 0; i < rows->profile->frames.count; i++) {
		TRY(classify(rows, &(struct report_row){ .frame = i }, FRAME_KEYS, &classes,
			     &grouping->place_of_frame.items[i]));
		TRY(vec_push(&grouping->source.label_of_frame, i));
	}
	return vec_resize(&grouping->places, classes.strings.count);
}

/* A marker has an address of the kernel's, wherever the time that it stands for was spent. */
static void add_self(struct report_row *row, const struct profile_function *leaf,
		     struct profile_weight weight)
{
	weight_add(&row->self, weight);
	if (!frame_is_measured(leaf->type))
		weight_add(leaf->in_kernel && leaf->type.kind == FRAME_NATIVE ? &row->system
									      : &row->user,
			   weight);
	else if (equal_string(leaf->name, unsampled_frames[UNSAMPLED_KERNEL].name))
		weight_add(&row->system, weight);
}

static struct frame_class *place_at(const struct rows *rows, const struct grouping *grouping,
				    uint32_t node)
{
	uint32_t frame = stack_table_frame(&rows->stacks.table, node);

	return &grouping->places.items[grouping->place_of_frame.items[frame]];
}

static struct sonde_error *count_node(struct rows *rows, struct grouping *grouping, uint32_t node,
				      struct profile_weight self, struct profile_weight total)
{
	struct frame_class *place = place_at(rows, grouping, node);
	uint32_t label = stack_table_frame(&rows->stacks.table, node);
	bool is_outermost = rows->options.children && place->times_on_stack++ == 0;

	if (place->row <= grouping->group_first_row) {
		TRY(vec_push(&rows->list, *grouping->group));
		vec_last(&rows->list)->frame = label;
		place->row = rows->list.count;
	}

	struct report_row *row = &rows->list.items[place->row - 1];
	const struct profile_frame *frame = &rows->profile->frames.items[label];

	row->inlined &= frame->inlined;
	if (self.samples)
		add_self(row, &rows->profile->functions.items[frame->function], self);
	if (is_outermost)
		weight_add(&row->children, total);
	if (rows->sites_are_leaves ? self.samples > 0 : is_outermost) {
		rows->next_site.items[node] = row->first_site;
		row->first_site = node;
	}
	return NULL;
}

static struct sonde_error *enter_segment(struct rows *rows, struct grouping *grouping,
					 uint32_t index)
{
	const struct segment *segment = &rows->stacks.list.items[index];
	const struct tree_node *weights = &rows->tree.nodes.items[index];

	if (!rows->options.children && !weights->self.samples)
		return NULL;
	for (uint32_t node = segment->first; rows->options.children && node < segment->last; node++)
		TRY(count_node(rows, grouping, node, (struct profile_weight){ 0 }, weights->total));
	return count_node(rows, grouping, segment->last, weights->self, weights->total);
}

static void leave_segment(const struct rows *rows, const struct grouping *grouping, uint32_t index)
{
	const struct segment *segment = &rows->stacks.list.items[index];

	for (uint32_t node = segment->first; rows->options.children && node <= segment->last;
	     node++)
		place_at(rows, grouping, node)->times_on_stack--;
}

struct profile_weight rows_self_at(const struct rows *rows, uint32_t node)
{
	uint32_t segment = segments_find(&rows->stacks, node);

	if (node != rows->stacks.list.items[segment].last)
		return (struct profile_weight){ 0 };
	return rows->tree.nodes.items[segment].self;
}

struct profile_weight rows_site_weight(const struct rows *rows, uint32_t site)
{
	const struct tree_node *weights =
		&rows->tree.nodes.items[segments_find(&rows->stacks, site)];

	return rows->sites_are_leaves ? weights->self : weights->total;
}

DEFINE_MAP(host_map, uint64_t, uint64_t, hash_u64, equal_u64)

/* Stacks are kept whole at least as far up as the function that their leaf is in. */
static uint32_t host_of(const struct rows *rows, uint32_t node)
{
	const struct profile_frame *frames = rows->profile->frames.items;
	const struct stack_table *table = &rows->stacks.table;

	while (frames[stack_table_frame(table, node)].inlined)
		node = stack_table_parent(table, node);
	return frames[stack_table_frame(table, node)].function;
}

/* A name such as _S_right says nothing without the function that it is in. */
static struct sonde_error *find_hosts(const struct rows *rows, struct report_row *row)
{
	CLEANUP(host_map_free) struct host_map weights = { 0 };
	uint64_t heaviest = 0;

	for (uint32_t site = row->first_site; site; site = rows->next_site.items[site]) {
		struct host_map_entry *host;

		TRY(host_map_insert(&weights, host_of(rows, site), &host, NULL));
		host->value += weight_of(rows_site_weight(rows, site), rows->options.weight);
		if (host->value >= heaviest) {
			heaviest = host->value;
			row->host = host->key;
		}
	}
	row->host_count = weights.count;
	return NULL;
}

void row_describe_host(const struct rows *rows, const struct report_row *row, struct buffer *text)
{
	if (row->host_count)
		buffer_printf(text, " in %s", rows->profile->functions.items[row->host].name);
	if (row->host_count > 1)
		buffer_printf(text, " and %u more", row->host_count - 1);
}

static bool has_frame_key(const struct sort_keys *keys)
{
	return sort_keys_have(keys, FIELD_DSO) || sort_keys_have(keys, FIELD_SYM) ||
	       needs_source(keys);
}

static struct sonde_error *count_stacks(struct rows *rows, uint32_t event)
{
	CLEANUP(grouping_free) struct grouping grouping = { { rows->profile, event } };

	TRY(find_groups(rows, &grouping));
	TRY(find_places(rows, &grouping));
	TRY(tree_of_segments(&grouping.source,
			     MAX(grouping.group_examples.count, rows->profile->frames.count),
			     &rows->stacks, &rows->tree));
	TRY(vec_resize(&rows->next_site, stack_table_limit(&rows->stacks.table)));
	rows->total = rows->options.absolute_shares ? rows->profile->events.items[event].unfiltered
						    : rows->tree.nodes.items[0].total;
	rows->sites_are_leaves = !rows->options.children || !has_frame_key(&rows->options.keys);

	for (struct tree_walk walk = { 0 }; tree_walk_next(&rows->tree, &walk);) {
		if (walk.depth == 1) {
			uint32_t group = rows->tree.nodes.items[walk.node].label;

			grouping.group = &grouping.group_examples.items[group];
			grouping.group_first_row = rows->list.count;
		} else if (walk.leaving) {
			leave_segment(rows, &grouping, walk.node);
		} else {
			TRY(enter_segment(rows, &grouping, walk.node));
		}
	}
	vec_for_each (row, &rows->list)
		if (row->inlined && sort_keys_have(&rows->options.keys, FIELD_SYM))
			TRY(find_hosts(rows, row));
	return NULL;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report_row *a = left, *b = right;
	const struct rows *rows = context;
	enum weight_kind kind = rows->options.weight;
	int order = COMPARE(weight_of(b->children, kind), weight_of(a->children, kind));

	if (!order)
		order = COMPARE(weight_of(b->self, kind), weight_of(a->self, kind));
	for (size_t i = 0; !order && i < rows->options.keys.count; i++) {
		const struct sort_key *key = &rows->options.keys.items[i];

		if (sort_key_is_number(key))
			order = COMPARE(row_number(rows, a, key), row_number(rows, b, key))
					?: COMPARE(row_identity(rows, a, key),
						   row_identity(rows, b, key));
		else
			order = strcmp(row_text(rows, a, key), row_text(rows, b, key));
	}
	return order;
}

struct sonde_error *rows_build(const struct profile *profile, uint32_t event,
			       const struct row_options *options, struct rows *rows)
{
	rows->profile = profile;
	rows->options = *options;
	if (needs_source(&options->keys))
		TRY(name_sources(rows));
	TRY(options->branches ? count_branches(rows, event) : count_stacks(rows, event));
	if (rows->list.count)
		qsort_r(rows->list.items, rows->list.count, sizeof(struct report_row), compare_rows,
			rows);
	return NULL;
}

size_t rows_count_reaching(const struct rows *rows, double percent)
{
	return PARTITION_POINT(i, rows->list.count,
			       weight_percent(row_weight(rows, &rows->list.items[i]), rows->total,
					      rows->options.weight) >= percent);
}

void rows_free(struct rows *rows)
{
	vec_free(&rows->list);
	segments_free(&rows->stacks);
	tree_free(&rows->tree);
	vec_free(&rows->next_site);
	vec_free(&rows->files);
	vec_free(&rows->lines);
	intern_table_free(&rows->names);
}
