#include "replay/labels.h"

#include <inttypes.h>

#include "base/text.h"
#include "perfdata/data_source.h"
#include "replay/data_site.h"
#include "replay/folder_input.h"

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
	if (!sample->origin.time_ns || sample_is_of_whole_run(sample, leaf))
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
