#include "views/machine/output/recording_info.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "binary/binary.h"
#include "perfdata/file/reader.h"
#include "perfdata/record_names.h"

static void write_attributes(FILE *stream, const struct perf_event_attr *attr)
{
	/* In the order of the kernel's bits. */
	static const char *const fields[] = {
		"IP",
		"TID",
		"TIME",
		"ADDR",
		"READ",
		"CALLCHAIN",
		"ID",
		"CPU",
		"PERIOD",
		"STREAM_ID",
		"RAW",
		"BRANCH_STACK",
		"REGS_USER",
		"STACK_USER",
		"WEIGHT",
		"DATA_SRC",
		"IDENTIFIER",
		"TRANSACTION",
		"REGS_INTR",
		"PHYS_ADDR",
		"AUX",
		"CGROUP",
		"DATA_PAGE_SIZE",
		"CODE_PAGE_SIZE",
		"WEIGHT_STRUCT",
	};
	const struct {
		const char *name;
		uint64_t value;
	} settings[] = {
		{ "inherit", attr->inherit },
		{ "exclude_user", attr->exclude_user },
		{ "exclude_kernel", attr->exclude_kernel },
		{ "exclude_hv", attr->exclude_hv },
		{ "freq", attr->freq },
		{ "precise_ip", attr->precise_ip },
		{ "mmap_data", attr->mmap_data },
		{ "context_switch", attr->context_switch },
		{ "use_clockid", attr->use_clockid },
		{ "clockid", attr->clockid },
		{ "sample_stack_user", attr->sample_stack_user },
		{ "sample_max_stack", attr->sample_max_stack },
	};
	const char *separator = ", sample_type: ";

	fprintf(stream, "type: %u, size: %u, config: %#llx, { sample_period, sample_freq }: %llu",
		attr->type, attr->size, (unsigned long long)attr->config,
		(unsigned long long)attr->sample_period);
	for (size_t bit = 0; bit < ARRAY_SIZE(fields); bit++) {
		if (attr->sample_type >> bit & 1) {
			fprintf(stream, "%s%s", separator, fields[bit]);
			separator = "|";
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].value)
			fprintf(stream, ", %s: %" PRIu64, settings[i].name, settings[i].value);
}

void recording_write_events(FILE *stream, const struct meta *meta, enum event_detail detail)
{
	vec_for_each (event, &meta->events) {
		text_write(stream, event->name);
		if (detail == EVENT_RATE) {
			fprintf(stream, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
				(unsigned long long)event->attr.sample_period);
		} else if (detail == EVENT_ATTRIBUTES) {
			fputs(": ", stream);
			write_attributes(stream, &event->attr);
		}
		putc('\n', stream);
	}
}

static void write_fact(FILE *stream, const char *name, const char *value)
{
	if (!value)
		return;
	fprintf(stream, "# %s : ", name);
	text_write(stream, value);
	putc('\n', stream);
}

void recording_write_header(FILE *stream, const struct recording *recording)
{
	const struct meta *meta = recording->meta;
	time_t captured = (time_t)((meta->clock.wall_ns ?: reader_modified_ns(recording->reader)) /
				   NS_PER_SECOND);
	char date[64];
	struct tm local;

	fputs("# ========\n", stream);
	if (captured && localtime_r(&captured, &local) &&
	    strftime(date, sizeof(date), "%a %b %e %T %Y", &local))
		write_fact(stream, "captured on   ", date);
	write_fact(stream, "hostname", meta->hostname);
	write_fact(stream, "os release", meta->os_release);
	write_fact(stream, "perf version", meta->recorder_version);
	write_fact(stream, "arch", meta->arch);
	if (meta->cpus_online)
		fprintf(stream, "# nrcpus online : %u\n# nrcpus avail : %u\n", meta->cpus_online,
			meta->cpus_available);
	write_fact(stream, "cpudesc", meta->cpu_description);
	write_fact(stream, "cpuid", meta->cpuid);
	if (meta->memory_kb)
		fprintf(stream, "# total memory : %" PRIu64 " kB\n", meta->memory_kb);
	vec_for_each (word, &meta->command_line) {
		fputs(word == meta->command_line.items ? "# cmdline : " : "", stream);
		text_write(stream, *word);
		putc(word == vec_last(&meta->command_line) ? '\n' : ' ', stream);
	}
	vec_for_each (event, &meta->events) {
		fputs("# event : name = ", stream);
		text_write(stream, event->name);
		fputs(", ", stream);
		write_attributes(stream, &event->attr);
		putc('\n', stream);
	}
	vec_for_each (node, &meta->nodes) {
		char name[32];

		snprintf(name, sizeof(name), "node%u cpu list", node->number);
		write_fact(stream, name, node->cpus);
	}
	fputs("# ========\n#\n", stream);
}

static struct sonde_error *count_sample(const struct meta *meta, const struct record *record,
					u64_vec *samples)
{
	struct origin origin;

	TRY(record_decode_origin(meta, record, &origin));
	TRY(vec_resize(samples, meta->events.count));
	if (origin.event != NO_EVENT)
		samples->items[origin.event]++;
	return NULL;
}

struct sonde_error *recording_write_record_counts(FILE *stream, struct recording *recording)
{
	/* The first stands for all that have no name. */
	uint64_t counts[NAMED_RECORD_TYPES] = { 0 }, total = 0;
	CLEANUP(vec_free) u64_vec samples = { 0 };

	for (struct record record;; total++) {
		TRY(recording_next(recording, &record));
		if (!record.bytes)
			break;
		counts[record.type < ARRAY_SIZE(counts) ? record.type : 0]++;
		if (record.type == PERF_RECORD_SAMPLE)
			TRY(count_sample(recording->meta, &record, &samples));
	}
	fprintf(stream, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", total);
	for (size_t i = 1; i <= ARRAY_SIZE(counts); i++) {
		size_t type = i % ARRAY_SIZE(counts);

		if (counts[type])
			fprintf(stream, "%20s events: %10" PRIu64 "  (%4.1f%%)\n",
				record_type_name(type), counts[type],
				100.0 * (double)counts[type] / (double)total);
	}
	for (size_t i = 0; i < samples.count; i++) {
		if (!samples.items[i])
			continue;
		text_write(stream, recording->meta->events.items[i].name);
		fprintf(stream, " stats:\n%20s events: %10" PRIu64 "\n", "SAMPLE",
			samples.items[i]);
	}
	return NULL;
}

static struct sonde_error *note_binary(struct intern_table *lines, struct meta_binary binary,
				       bool kernel_only)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };
	bool is_kernel = text_starts_with(binary.path, "[kernel.kallsyms]");
	char id[BUILD_ID_TEXT_BYTES];
	const char *copy;

	if (!binary.build_id.size || (kernel_only && !is_kernel))
		return NULL;
	buffer_append_string(&line, build_id_format(&binary.build_id, id));
	if (!kernel_only)
		buffer_printf(&line, " %s", is_kernel ? "[kernel.kallsyms]" : binary.path);
	return buffer_check(&line) ?: intern_string(lines, buffer_string(&line), &copy);
}

static struct sonde_error *note_hit(struct intern_table *hits, const struct task *task,
				    uint64_t address)
{
	const struct mapping *mapping =
		space_find(task->user_space, address) ?: space_find(task->kernel_space, address);
	char id[BUILD_ID_TEXT_BYTES];
	const char *copy;

	if (!mapping || !mapping->binary)
		return NULL;
	return intern_string(hits, build_id_format(binary_build_id(mapping->binary), id), &copy);
}

/* @hits are build IDs, as text. */
static struct sonde_error *note_hits(struct intern_table *hits, const struct recording *recording,
				     const struct record *record)
{
	struct sample sample;

	TRY(record_decode_sample(recording->meta, record, &sample));

	struct task task =
		replay_task(recording->replay, sample.origin.pid, sample.origin.tid, MOMENT_LATEST);

	for (size_t i = 0; i < sample.call_chain.count; i++)
		if (words_at(&sample.call_chain, i) < PERF_CONTEXT_MAX)
			TRY(note_hit(hits, &task, words_at(&sample.call_chain, i)));
	return note_hit(hits, &task, sample.ip);
}

struct sonde_error *recording_write_build_ids(FILE *stream, struct recording *recording,
					      struct build_id_choice choice)
{
	CLEANUP(intern_table_free) struct intern_table lines = { 0 }, hits = { 0 };

	for (struct record record;;) {
		struct mmap_record mapping;

		TRY(recording_next(recording, &record));
		if (!record.bytes)
			break;
		if (record.type == PERF_RECORD_SAMPLE && choice.with_hits)
			TRY(note_hits(&hits, recording, &record));
		if (record.type != PERF_RECORD_MMAP2)
			continue;
		TRY(record_decode_mmap(&record, &mapping));
		TRY(note_binary(&lines, (struct meta_binary){ mapping.path, mapping.build_id },
				choice.kernel_only));
	}
	vec_for_each (binary, &recording->meta->binaries)
		TRY(note_binary(&lines, *binary, choice.kernel_only));
	vec_for_each (line, &lines.strings) {
		if (choice.with_hits &&
		    !slice_map_find(&hits.ids, (struct slice){ *line, strcspn(*line, " ") }))
			continue;
		text_write(stream, *line);
		putc('\n', stream);
	}
	return NULL;
}
