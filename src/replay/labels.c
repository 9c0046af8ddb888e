#include "replay/labels.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "perfdata/data_source.h"
#include "perfdata/file/reader.h"
#include "perfdata/trace_format.h"
#include "replay/data_site.h"
#include "replay/folder_input.h"

enum {
	/* As in perf. */
	DEFAULT_QUANTUM_NS = 100 * NS_PER_MS
};

struct bound_field {
	bool is_present;
	struct trace_field field;
};

/* Equal origins make equal text. */
struct label_origin {
	/* As wide as the number on any machine, so that the two are compared with no padding. */
	union {
		const void *object;
		uint64_t word;
	};
	uint64_t number;
};

static const struct label_key fixed_keys[] = {
	{ LABEL_STATE, "State", LABEL_FROM_MARKER },
	{ "core_type", "Core type", LABEL_FROM_CORE_TYPE, .alias = "pmu" },
	{ "cmdline", "Command line", LABEL_FROM_COMMAND_LINE },
	{ "cgroup", "Cgroup", LABEL_FROM_CGROUP },
	{ JOB_LABEL_HOST, "Host", LABEL_FROM_JOB },
	{ "manager", "Manager", LABEL_FROM_JOB },
	{ "kind", "Kind", LABEL_FROM_JOB },
	{ JOB_LABEL_ID, "Job", LABEL_FROM_JOB, .alias = "job" },
	{ "user", "User", LABEL_FROM_JOB },
	{ "account", "Account", LABEL_FROM_JOB },
	{ "step", "Step", LABEL_FROM_JOB },
	{ JOB_LABEL_NAMESPACE, "Namespace", LABEL_FROM_JOB },
	{ JOB_LABEL_POD, "Pod", LABEL_FROM_JOB },
	{ JOB_LABEL_POD_UID, "Pod UID", LABEL_FROM_JOB },
	{ "container", "Container", LABEL_FROM_JOB },
	{ "guest", "Guest", LABEL_FROM_JOB },
	{ LABEL_PHASE, "Phase", LABEL_FROM_PHASE },
	{ "time", "Time", LABEL_FROM_TIME },
	{ "mem", "Memory level", LABEL_FROM_DATA_SOURCE, ASPECT_LEVEL },
	{ "snoop", "Snoop", LABEL_FROM_DATA_SOURCE, ASPECT_SNOOP },
	{ "tlb", "TLB", LABEL_FROM_DATA_SOURCE, ASPECT_TLB },
	{ "locked", "Locked", LABEL_FROM_DATA_SOURCE, ASPECT_LOCKED },
	{ "symbol_daddr", "Data", LABEL_FROM_DATA_SYMBOL, .alias = "sym_daddr" },
	{ "dso_daddr", "Data object", LABEL_FROM_DATA_DSO },
	{ LABEL_TRACE, "Trace output", LABEL_FROM_PAYLOAD },
	{ LABEL_SYSCALL, "System call", LABEL_FROM_WAIT, WAIT_SYSCALL },
	{ LABEL_LOCK, "Lock", LABEL_FROM_WAIT, WAIT_LOCK },
	{ LABEL_FILE, "File or socket", LABEL_FROM_WAIT, WAIT_FILE },
	{ LABEL_WAKER, "", LABEL_FROM_WAIT, WAIT_WAKER },
	{ LABEL_BORROWED, "", LABEL_FROM_WAIT, WAIT_BORROWED },
};

static struct label_key field_key(const char *field)
{
	struct label_key key = { .source = LABEL_FROM_FIELD };

	snprintf(key.name, sizeof(key.name), LABEL_FIELD_PREFIX "%s", field);
	snprintf(key.heading, sizeof(key.heading), "%s", field);
	return key;
}

bool label_key_find(const char *word, struct label_key *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixed_keys); i++) {
		*key = fixed_keys[i];
		if (strcasecmp(word, key->name) == 0 ||
		    (key->alias && strcasecmp(word, key->alias) == 0))
			return true;
	}
	if (strncasecmp(word, LABEL_FIELD_PREFIX, strlen(LABEL_FIELD_PREFIX)) != 0)
		return false;
	word += strlen(LABEL_FIELD_PREFIX);
	*key = field_key(word);
	return *word && strlen(word) < TRACE_NAME_BYTES;
}

void label_keys_describe(struct buffer *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixed_keys); i++)
		if (*fixed_keys[i].heading)
			buffer_printf(names, ", %s", fixed_keys[i].name);
	buffer_append_string(names, ", " LABEL_FIELD_PREFIX "NAME");
}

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

	for (const struct label_key *key = fixed_keys; key < fixed_keys + ARRAY_SIZE(fixed_keys);
	     key++)
		if (is_recorded(labeller, key))
			TRY(add_key(labeller, *key));
	vec_for_each (event, &meta->events) {
		if (!trace_format_of_event(meta, event, &format))
			continue;
		while (trace_format_next_field(&format.text, &field))
			if (is_label(&field) && !text_starts_with(field.name, "common_"))
				TRY(add_key(labeller, field_key(field.name)));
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

/* The object is the field, if the sample has it. Text goes by its number among the texts. */
static struct sonde_error *read_field(struct labeller *labeller, const struct sample *sample,
				      size_t place, struct label_origin *origin)
{
	size_t index = sample->origin.event * labeller->keys.count + place;
	struct cursor raw = sample->raw;
	uint32_t id;

	origin->object = NULL;
	origin->number = 0;
	if (index >= labeller->fields.count || !labeller->fields.items[index].is_present)
		return NULL;

	const struct trace_field *field = &labeller->fields.items[index].field;

	if (field->type == TRACE_TEXT) {
		struct slice text = trace_field_text(field, &raw);

		TRY(intern_bytes(&labeller->texts, text.bytes, text.length, &id));
		origin->number = id;
	} else {
		origin->number = trace_field_number(field, &raw);
	}
	origin->object = raw.failed ? NULL : field;
	return NULL;
}

/* The object is the text. For a command line that is not known, it is the thread's name. */
static struct sonde_error *read_process(struct labeller *labeller, const struct sample *sample,
					const struct task *task, const struct label_key *key,
					struct label_origin *origin)
{
	const struct folder_input *folder = labeller->recording->folder;
	struct process_labels *labels =
		folder ? folder_input_source(folder).processes : &labeller->processes;
	struct described_process process;

	TRY(process_labels_find(labels, sample, &process));

	struct job_place place = process_labels_place(labels, &process);
	const char *text = key->source == LABEL_FROM_JOB      ? job_place_label(&place, key->name)
			   : key->source == LABEL_FROM_CGROUP ? process.cgroup
							      : process.command_line;

	/* The texts of a file go with it, and those of the next may get their addresses. */
	if (folder && text)
		TRY(intern_string(&labeller->texts, text, &text));
	origin->number = key->source == LABEL_FROM_COMMAND_LINE && !text;
	origin->object = origin->number ? task->comm : text;
	return NULL;
}

struct sonde_error *labeller_choose(struct labeller *labeller, const struct sample *sample,
				    bool *is_chosen)
{
	struct described_process process;

	/* A folder yields no others. */
	*is_chosen = true;
	if (labeller->recording->folder)
		return NULL;
	TRY(process_labels_find(&labeller->processes, sample, &process));

	struct job_place place = process_labels_place(&labeller->processes, &process);

	*is_chosen = job_choice_accepts(&labeller->filter->jobs, &place);
	return NULL;
}

/* The object is the text itself, if there is any. */
static struct sonde_error *read_payload(struct labeller *labeller, const struct sample *sample,
					const struct task *task, struct label_origin *origin)
{
	const char *text = NULL;

	buffer_clear(&labeller->text);
	TRY(payload_texts_append(&labeller->payloads, &sample->origin, task, sample->raw,
				 &labeller->text));
	if (labeller->text.bytes.count)
		TRY(intern_string(&labeller->texts, buffer_string(&labeller->text), &text));
	origin->object = text;
	return NULL;
}

/* The object is the name. What was not sampled is known only for the whole recording. */
static struct sonde_error *read_phase(struct labeller *labeller, const struct sample *sample,
				      const struct site *leaf, struct label_origin *origin)
{
	const char *name;

	TRY(phase_index_find(&labeller->phases, labeller->recording->meta, sample->origin.time_ns,
			     &name));
	origin->object = leaf->type.marker == MARKER_NOT_SAMPLED ? NULL : name;
	return NULL;
}

/* The number is that of the slice, counted from 1, and 0 for what has no time. */
static uint64_t find_slice(const struct labeller *labeller, const struct sample *sample,
			   const struct site *leaf)
{
	if (!sample->origin.time_ns || leaf->type.marker == MARKER_NOT_SAMPLED)
		return 0;
	return sample->origin.time_ns / labeller->time_quantum_ns + 1;
}

static struct sonde_error *find_origins(struct labeller *labeller, const struct sample *sample,
					const struct task *task, const struct site *leaf)
{
	const struct meta_event *event =
		&labeller->recording->meta->events.items[sample->origin.event];
	struct data_site data = { 0 };
	const char *text;

	if (labeller->needs_data && sample->address)
		data = data_site_locate(labeller->recording->replay, task, sample->address);
	for (size_t i = 0; i < labeller->keys.count; i++) {
		struct label_origin *origin = &labeller->origin.items[i];

		switch (labeller->keys.items[i].source) {
		case LABEL_FROM_MARKER:
			origin->number = leaf->type.marker;
			break;
		case LABEL_FROM_CORE_TYPE:
			origin->object = leaf->type.marker ? NULL : event->core_type;
			break;
		case LABEL_FROM_COMMAND_LINE:
		case LABEL_FROM_CGROUP:
		case LABEL_FROM_JOB:
			TRY(read_process(labeller, sample, task, &labeller->keys.items[i], origin));
			break;
		case LABEL_FROM_PHASE:
			TRY(read_phase(labeller, sample, leaf, origin));
			break;
		case LABEL_FROM_TIME:
			origin->number = find_slice(labeller, sample, leaf);
			break;
		case LABEL_FROM_DATA_SOURCE:
			origin->number = sample->data_source;
			break;
		case LABEL_FROM_DATA_SYMBOL:
			origin->object = data.symbol;
			origin->number = data.symbol ? 0 : sample->address;
			break;
		case LABEL_FROM_DATA_DSO:
			origin->object = data.dso;
			break;
		case LABEL_FROM_WAIT:
			TRY(wait_labeller_label(&labeller->waits, labeller->keys.items[i].aspect,
						sample, task, leaf, &text));
			origin->object = text;
			break;
		case LABEL_FROM_FIELD:
			TRY(read_field(labeller, sample, i, origin));
			break;
		case LABEL_FROM_PAYLOAD:
			TRY(read_payload(labeller, sample, task, origin));
			break;
		}
	}
	return NULL;
}

static void append_field(struct labeller *labeller, const struct trace_field *field,
			 uint64_t number)
{
	if (field->type == TRACE_TEXT) {
		buffer_append_string(&labeller->text, labeller->texts.strings.items[number]);
	} else if (field->type == TRACE_SIGNED) {
		unsigned int spare_bits = 64 - 8 * field->size_bytes;

		buffer_printf(&labeller->text, "%" PRId64,
			      (int64_t)(number << spare_bits) >> spare_bits);
	} else {
		buffer_printf(&labeller->text,
			      field->type == TRACE_POINTER ? "0x%" PRIx64 : "%" PRIu64, number);
	}
}

static void append_slice(struct buffer *text, uint64_t slice, uint64_t quantum_ns)
{
	uint64_t start_ns = (slice - 1) * quantum_ns;
	bool is_fine = quantum_ns % NS_PER_US;

	buffer_printf(text, "%" PRIu64 ".%0*" PRIu64, start_ns / NS_PER_SECOND, is_fine ? 9 : 6,
		      start_ns % NS_PER_SECOND / (is_fine ? 1 : NS_PER_US));
}

static struct sonde_error *make_text(struct labeller *labeller, const struct label_key *key,
				     struct label_origin origin, const char **value)
{
	struct buffer *text = &labeller->text;

	buffer_clear(text);
	switch (key->source) {
	case LABEL_FROM_MARKER:
		buffer_append_string(text, origin.number == MARKER_BLOCKED     ? "blocked"
					   : origin.number == MARKER_PREEMPTED ? "preempted"
									       : LABEL_RUNNING);
		break;
	case LABEL_FROM_CORE_TYPE:
	case LABEL_FROM_JOB:
	case LABEL_FROM_WAIT:
	case LABEL_FROM_PHASE:
		if (!origin.object)
			return NULL;
		buffer_append_string(text, origin.object);
		break;
	case LABEL_FROM_COMMAND_LINE:
	case LABEL_FROM_CGROUP:
		if (!origin.object)
			return NULL;
		buffer_printf(text, "%s%s", (const char *)origin.object,
			      origin.number ? " [arguments unknown]" : "");
		break;
	case LABEL_FROM_TIME:
		if (!origin.number)
			return NULL;
		append_slice(text, origin.number, labeller->time_quantum_ns);
		break;
	case LABEL_FROM_DATA_SOURCE:
		buffer_append_string(text, data_source_describe(origin.number, key->aspect).text);
		break;
	case LABEL_FROM_DATA_SYMBOL:
		if (origin.object)
			symbol_demangle(origin.object, DEMANGLE_NAME, text);
		else if (origin.number)
			buffer_printf(text, "0x%" PRIx64, origin.number);
		else
			buffer_append_string(text, UNKNOWN_NAME);
		break;
	case LABEL_FROM_DATA_DSO:
		buffer_append_string(text, origin.object ?: UNKNOWN_NAME);
		break;
	case LABEL_FROM_FIELD:
		if (!origin.object)
			return NULL;
		append_field(labeller, origin.object, origin.number);
		break;
	case LABEL_FROM_PAYLOAD:
		*value = origin.object;
		return NULL;
	}
	TRY(buffer_check(text));
	return intern_string(&labeller->texts, buffer_string(text), value);
}

static bool accepts_value(const struct sample_filter *filter, const char *name, const char *value)
{
	bool is_named = false;

	vec_for_each (match, &filter->labels) {
		if (!equal_string(match->name, name))
			continue;
		if (equal_string(match->value, value ?: LABEL_ABSENT))
			return true;
		is_named = true;
	}
	return !is_named;
}

static struct sonde_error *add_set(struct labeller *labeller)
{
	const char **values =
		arena_alloc(&labeller->texts.arena, labeller->keys.count * sizeof(*values));
	bool is_wanted = true;

	if (!values)
		return error_no_memory();
	for (size_t i = 0; i < labeller->keys.count; i++) {
		const struct label_key *key = &labeller->keys.items[i];

		TRY(make_text(labeller, key, labeller->origin.items[i], &values[i]));
		is_wanted &= accepts_value(labeller->filter, key->name, values[i]);
	}
	return vec_push(&labeller->sets, (struct label_set){ values, is_wanted });
}

struct sonde_error *labeller_label(struct labeller *labeller, const struct sample *sample,
				   const struct task *task, const struct site *leaf, uint32_t *set)
{
	TRY(find_origins(labeller, sample, task, leaf));
	TRY(intern_bytes(&labeller->origins, (const char *)labeller->origin.items,
			 labeller->origin.count * sizeof(struct label_origin), set));
	return *set == labeller->sets.count ? add_set(labeller) : NULL;
}
