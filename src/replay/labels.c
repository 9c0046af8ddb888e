#include "replay/labels.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "perfdata/data_source.h"
#include "perfdata/file/reader.h"
#include "perfdata/trace_format.h"
#include "replay/data_site.h"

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
	{ "mem", "Memory level", LABEL_FROM_DATA_SOURCE, ASPECT_LEVEL },
	{ "snoop", "Snoop", LABEL_FROM_DATA_SOURCE, ASPECT_SNOOP },
	{ "tlb", "TLB", LABEL_FROM_DATA_SOURCE, ASPECT_TLB },
	{ "locked", "Locked", LABEL_FROM_DATA_SOURCE, ASPECT_LOCKED },
	{ "symbol_daddr", "Data", LABEL_FROM_DATA_SYMBOL, .alias = "sym_daddr" },
	{ "dso_daddr", "Data object", LABEL_FROM_DATA_DSO },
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
		buffer_printf(names, ", %s", fixed_keys[i].name);
	buffer_append_string(names, ", " LABEL_FIELD_PREFIX "NAME");
}

static bool is_about_data(const struct label_key *key)
{
	return key->source == LABEL_FROM_DATA_SYMBOL || key->source == LABEL_FROM_DATA_DSO;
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

static struct sonde_error *add_named_key(struct labeller *labeller, const char *name)
{
	struct label_key key;

	if (!label_key_find(name, &key))
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a label", name);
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

static struct sonde_error *add_recorded_keys(struct labeller *labeller)
{
	const struct meta *meta = labeller->recording->meta;
	struct trace_format format;
	struct trace_field field;

	for (const struct label_key *key = fixed_keys; key < fixed_keys + ARRAY_SIZE(fixed_keys);
	     key++)
		if (some_event_has(meta, sample_type_needed(key)))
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
	return is_anywhere ? NULL
			   : error_new(SONDE_ERROR_NOT_FOUND,
				       "no tracepoint in %s has a number or a string called %s",
				       reader_name(labeller->recording->reader), name);
}

struct sonde_error *labeller_init(struct labeller *labeller, const struct recording *recording,
				  const struct sample_options *options)
{
	labeller->recording = recording;
	labeller->filter = &options->filter;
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
	vec_free(&labeller->fields);
	intern_table_free(&labeller->origins);
	vec_free(&labeller->origin);
	intern_table_free(&labeller->texts);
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

static struct sonde_error *find_origins(struct labeller *labeller, const struct sample *sample,
					const struct task *task, const struct site *leaf)
{
	struct data_site data = { 0 };

	if (labeller->needs_data && sample->address)
		data = data_site_locate(labeller->recording->replay, task, sample->address);
	for (size_t i = 0; i < labeller->keys.count; i++) {
		struct label_origin *origin = &labeller->origin.items[i];

		switch (labeller->keys.items[i].source) {
		case LABEL_FROM_MARKER:
			origin->number = leaf->type.marker;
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
		case LABEL_FROM_FIELD:
			TRY(read_field(labeller, sample, i, origin));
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
