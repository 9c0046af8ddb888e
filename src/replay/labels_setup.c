/* Setting up a labeller: which keys it has, and whether the recording can supply them. */
#include "base/text.h"
#include "perfdata/file/reader.h"
#include "replay/labels.h"

enum {
	/* As in perf. */
	DEFAULT_QUANTUM_NS = 100 * NS_PER_MS
};

static bool is_about_data(const struct label_key *key)
{
	return key->source == LABEL_FROM_DATA_SYMBOL || key->source == LABEL_FROM_DATA_DSO;
}

static bool is_about_process(const struct label_key *key)
{
	return key->source == LABEL_FROM_COMMAND_LINE || key->source == LABEL_FROM_CGROUP;
}

static uint64_t sample_type_needed(const struct label_key *key)
{
	return is_about_data(key)                      ? PERF_SAMPLE_ADDR
	       : key->source == LABEL_FROM_DATA_SOURCE ? PERF_SAMPLE_DATA_SRC
						       : 0;
}

static bool some_event_has(const struct meta *meta, uint64_t sample_type)
{
	vec_for_each (event, &meta->events)
		if ((event->attr.sample_type & sample_type) == sample_type)
			return true;
	return false;
}

static bool has_core_types(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->core_type)
			return true;
	return false;
}

static size_t place_of(const struct labeller *labeller, const char *name)
{
	size_t place = 0;

	while (place < labeller->keys.count &&
	       !equal_string(labeller->keys.items[place].name, name))
		place++;
	return place;
}

static struct sonde_error *add_key(struct labeller *labeller, struct label_key key)
{
	labeller->needs_data |= is_about_data(&key);
	return place_of(labeller, key.name) < labeller->keys.count ? NULL
								   : vec_push(&labeller->keys, key);
}

static struct sonde_error *check_process_key(const struct recording *recording,
					     enum label_source source)
{
	bool is_cgroup = source == LABEL_FROM_CGROUP;

	if (recording->folder || meta_describes_processes(recording->meta) ||
	    (is_cgroup && some_event_has(recording->meta, PERF_SAMPLE_CGROUP)))
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED, "%s has no %s\nrecord them with 'sonde record'%s",
			 reader_name(recording->reader), is_cgroup ? "cgroups" : "command lines",
			 is_cgroup ? " or 'perf record --all-cgroups'" : "");
}

static struct sonde_error *add_named_key(struct labeller *labeller, const char *name)
{
	struct label_key key;

	if (!label_key_find(name, &key))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a label", name);
	if (is_about_process(&key))
		TRY(check_process_key(labeller->recording, key.source));
	if (key.source == LABEL_FROM_PAYLOAD &&
	    (labeller->waits.has_causes ||
	     !some_event_has(labeller->recording->meta, PERF_SAMPLE_RAW)))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"%s has no tracepoints\nrecord some, as with 'sonde record -e sched:sched_switch'",
			reader_name(labeller->recording->reader));
	if (key.source == LABEL_FROM_WAIT)
		TRY(wait_labeller_check(&labeller->waits, key.aspect));
	if (!some_event_has(labeller->recording->meta, sample_type_needed(&key)))
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"%s has no data %s\nrecord them with 'sonde c2c record' or 'sonde record -d -W'",
			reader_name(labeller->recording->reader),
			is_about_data(&key) ? "addresses" : "sources");
	return add_key(labeller, key);
}

static bool is_label(const struct trace_field *field)
{
	return field->type != TRACE_ARRAY;
}

static bool is_recorded(const struct labeller *labeller, const struct label_key *key)
{
	if (key->source == LABEL_FROM_WAIT)
		return *key->heading &&
		       !error_discard(wait_labeller_check(&labeller->waits, key->aspect));
	if (key->source == LABEL_FROM_PHASE)
		return meta_fact(labeller->recording->meta, FACT_PHASE);
	if (key->source == LABEL_FROM_CORE_TYPE)
		return has_core_types(labeller->recording->meta);
	if (key->source == LABEL_FROM_JOB || key->source == LABEL_FROM_CGROUP)
		return labeller->recording->folder;
	return !is_about_process(key) && key->source != LABEL_FROM_PAYLOAD &&
	       key->source != LABEL_FROM_TIME &&
	       some_event_has(labeller->recording->meta, sample_type_needed(key));
}

static struct sonde_error *add_recorded_keys(struct labeller *labeller)
{
	const struct meta *meta = labeller->recording->meta;
	struct trace_format format;
	struct trace_field field;

	for (const struct label_key *key = label_fixed_keys;
	     key < label_fixed_keys + label_fixed_key_count; key++)
		if (is_recorded(labeller, key))
			TRY(add_key(labeller, *key));
	vec_for_each (event, &meta->events) {
		if (!trace_format_of_event(meta, event, &format))
			continue;
		while (trace_format_next_field(&format.text, &field))
			if (is_label(&field) && !text_starts_with(field.name, "common_"))
				TRY(add_key(labeller, label_key_of_field(field.name)));
	}
	return NULL;
}

static struct sonde_error *bind_field(struct labeller *labeller, size_t place)
{
	const struct meta *meta = labeller->recording->meta;
	const char *name = labeller->keys.items[place].heading;
	struct trace_format format;
	bool is_anywhere = false;

	for (size_t event = 0; event < meta->events.count; event++) {
		struct bound_field *bound =
			&labeller->fields.items[event * labeller->keys.count + place];

		bound->is_present =
			trace_format_of_event(meta, &meta->events.items[event], &format) &&
			trace_format_field(&format, name, &bound->field) && is_label(&bound->field);
		is_anywhere |= bound->is_present;
	}
	return is_anywhere
		       ? NULL
		       : payload_explain_missing(labeller->recording, "a number or a string", name);
}

struct sonde_error *labeller_init(struct labeller *labeller, const struct recording *recording,
				  const struct sample_options *options)
{
	labeller->recording = recording;
	labeller->filter = &options->filter;
	labeller->time_quantum_ns = options->time_quantum_ns ?: DEFAULT_QUANTUM_NS;
	labeller->payloads.meta = recording->meta;
	labeller->processes = (struct process_labels){ recording->meta, recording->replay,
						       recording->meta->hostname };
	if (options->filter.jobs.cgroups.count)
		TRY(check_process_key(recording, LABEL_FROM_CGROUP));
	TRY(wait_labeller_init(&labeller->waits, recording));
	for (size_t i = 0; i < options->label_count; i++)
		TRY(add_named_key(labeller, options->labels[i]));
	if (options->all_labels)
		TRY(add_recorded_keys(labeller));
	labeller->kept_count = labeller->keys.count;
	vec_for_each (match, &options->filter.labels)
		TRY(add_named_key(labeller, match->name));

	TRY(vec_resize(&labeller->origin, labeller->keys.count));
	TRY(vec_resize(&labeller->fields, recording->meta->events.count * labeller->keys.count));
	for (size_t i = 0; i < labeller->keys.count; i++)
		if (labeller->keys.items[i].source == LABEL_FROM_FIELD)
			TRY(bind_field(labeller, i));
	return NULL;
}

void labeller_free(struct labeller *labeller)
{
	vec_free(&labeller->keys);
	vec_free(&labeller->sets);
	wait_labeller_free(&labeller->waits);
	vec_free(&labeller->fields);
	process_labels_free(&labeller->processes);
	phase_index_free(&labeller->phases);
	intern_table_free(&labeller->origins);
	vec_free(&labeller->origin);
	intern_table_free(&labeller->texts);
	payload_texts_free(&labeller->payloads);
	buffer_free(&labeller->text);
}
