#include "replay/payloads.h"

#include "base/text.h"
#include "perfdata/file/reader.h"
#include "perfdata/trace/evaluate.h"
#include "perfdata/trace/print.h"
#include "replay/site.h"

enum {
	MAX_LISTED_FIELDS = 40
};

struct event_printer {
	bool is_tried, has_format;
	struct trace_printer printer;
};

static const char *find_kernel_symbol(const void *task, uint64_t address, uint64_t *offset)
{
	struct site site = site_locate(task, &(struct stack_address){ address, true }, 0);

	if (!site_is_resolved(&site) || !site.symbol)
		return NULL;
	*offset = site.address - site.symbol->start;
	return site.symbol->name;
}

struct sonde_error *payload_texts_append(struct payload_texts *texts, const struct origin *origin,
					 const struct task *task, struct cursor raw,
					 struct buffer *text)
{
	if (origin->event >= texts->printers.count)
		TRY(vec_resize(&texts->printers, origin->event + 1));

	struct event_printer *known = &texts->printers.items[origin->event];
	struct trace_format format;

	if (!known->is_tried &&
	    trace_format_of_event(texts->meta, &texts->meta->events.items[origin->event],
				  &format)) {
		TRY(trace_printer_init(&known->printer, &format));
		known->has_format = true;
	}
	known->is_tried = true;
	if (known->has_format)
		trace_printer_print(&known->printer, raw,
				    &(struct trace_symbols){ find_kernel_symbol, task }, text);
	return buffer_check(text);
}

void payload_texts_free(struct payload_texts *texts)
{
	vec_for_each (known, &texts->printers)
		trace_printer_free(&known->printer);
	vec_free(&texts->printers);
}

static struct sonde_error *list_fields(const struct meta *meta, struct buffer *list)
{
	CLEANUP(intern_table_free) struct intern_table names = { 0 };
	struct trace_format format;
	struct trace_field field;
	const char *name;

	vec_for_each (event, &meta->events)
		if (trace_format_of_event(meta, event, &format))
			while (trace_format_next_field(&format.text, &field))
				if (field.type != TRACE_ARRAY &&
				    !text_starts_with(field.name, "common_"))
					TRY(intern_string(&names, field.name, &name));
	for (size_t i = 0; i < MIN(names.strings.count, (size_t)MAX_LISTED_FIELDS); i++)
		buffer_printf(list, "%s%s", i ? ", " : "\nthe fields are ", names.strings.items[i]);
	buffer_append_string(list, names.strings.count > MAX_LISTED_FIELDS ? " and more" : "");
	return NULL;
}

struct sonde_error *payload_explain_missing(const struct recording *recording, const char *kind,
					    const char *name)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };

	return list_fields(recording->meta, &list)
		       ?: error_new(SONDE_ERROR_NOT_FOUND, "no tracepoint in %s has %s called %s%s",
				    reader_name(recording->reader), kind, name,
				    buffer_string(&list));
}

static size_t fields_per_event(const struct payload_rules *rules)
{
	return rules->filter.fields.count + rules->weighs;
}

static struct sonde_error *bind_field(struct payload_rules *rules,
				      const struct recording *recording, size_t place,
				      const char *name)
{
	const struct meta *meta = recording->meta;
	bool is_weight = place == rules->filter.fields.count, is_anywhere = false;
	struct trace_format format;
	struct trace_field field;

	for (size_t event = 0; event < meta->events.count; event++) {
		if (!trace_format_of_event(meta, &meta->events.items[event], &format) ||
		    !trace_format_field(&format, name, &field) ||
		    !(trace_field_is_number(&field) || (field.type == TRACE_TEXT && !is_weight)))
			continue;
		if (!is_weight)
			TRY_WRAP(trace_filter_check(&rules->filter, place, &field), "--filter");
		rules->fields.items[event * fields_per_event(rules) + place] = field;
		is_anywhere = true;
	}
	return is_anywhere
		       ? NULL
		       : payload_explain_missing(
				 recording, is_weight ? "a number" : "a number or a string", name);
}

struct sonde_error *payload_rules_init(struct payload_rules *rules,
				       const struct recording *recording,
				       const struct sample_options *options)
{
	const string_vec *names = &rules->filter.fields;

	rules->weighs = options->weight_field;
	rules->is_active = rules->weighs || options->filter.payload;
	if (options->filter.payload)
		TRY(trace_filter_parse(&rules->filter, options->filter.payload));
	TRY(vec_resize(&rules->fields, recording->meta->events.count * fields_per_event(rules)));
	for (size_t place = 0; place < fields_per_event(rules); place++)
		TRY(bind_field(rules, recording, place,
			       place < names->count ? names->items[place] : options->weight_field));
	return NULL;
}

void payload_rules_free(struct payload_rules *rules)
{
	trace_filter_free(&rules->filter);
	vec_free(&rules->fields);
}

/* A probe's return value may have no sign, and then the kernel's codes are its highest values. */
static bool is_error_code(struct trace_value value)
{
	const int64_t max_errno = 4095;
	int64_t number = trace_number(value.number, value.size_bytes, true).number;

	return number < 0 &&
	       (value.is_signed || (value.size_bytes >= sizeof(int) && number >= -max_errno));
}

bool payload_rules_apply(const struct payload_rules *rules, const struct meta *meta,
			 const struct sample *sample, uint64_t *period)
{
	const struct perf_event_attr *attr = &meta->events.items[sample->origin.event].attr;
	size_t first = sample->origin.event * fields_per_event(rules);
	struct cursor raw = sample->raw;

	if (first >= rules->fields.count ||
	    !trace_filter_accepts(&rules->filter, &rules->fields.items[first], raw))
		return false;
	if (!rules->weighs)
		return true;

	const struct trace_field *field = &rules->fields.items[first + rules->filter.fields.count];

	if (!*field->name)
		return false;

	struct trace_value value = trace_field_value(field, &raw);

	*period = is_error_code(value) ? 0 : value.number;
	/* Where not each event was sampled, a sample stands for those that were not. */
	if (attr->freq || attr->sample_period > 1)
		*period *= sample->period;
	return !raw.failed;
}
