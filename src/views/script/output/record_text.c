#include "views/script/output/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/text.h"
#include "perfdata/record_names.h"

enum {
	DUMP_ROW_BYTES = 16
};

/* No view has a use for it, so it is not among what a mapping is decoded to. */
static void write_protection(FILE *stream, const struct record *record, bool is_shared)
{
	struct cursor body = record_body(record);

	/* The two IDs, three numbers for the range, and three for the file's identity. */
	cursor_bytes(&body, 2 * sizeof(uint32_t) + 6 * sizeof(uint64_t));

	uint32_t protection = cursor_u32(&body);

	fprintf(stream, "]: %c%c%c%c ", protection & PROT_READ ? 'r' : '-',
		protection & PROT_WRITE ? 'w' : '-', protection & PROT_EXEC ? 'x' : '-',
		is_shared ? 's' : 'p');
}

static struct sonde_error *write_mapping(FILE *stream, const struct record *record)
{
	struct mmap_record mmap;
	char id[BUILD_ID_TEXT_BYTES];
	bool is_old = record->type == PERF_RECORD_MMAP;

	TRY(record_decode_mmap(record, &mmap));
	fprintf(stream, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, is_old ? "" : "2",
		mmap.pid, mmap.tid, mmap.start, mmap.size_bytes, mmap.file_offset);
	if (is_old)
		fprintf(stream, "]: %c ", mmap.executable ? 'x' : 'r');
	else if (mmap.build_id.size)
		fprintf(stream, " <%s>", build_id_format(&mmap.build_id, id));
	else
		fprintf(stream, " %02x:%02x %" PRIu64 " %" PRIu64, mmap.device_major,
			mmap.device_minor, mmap.inode, mmap.inode_generation);
	if (!is_old)
		write_protection(stream, record, mmap.shared);
	text_write(stream, mmap.path);
	return NULL;
}

static struct sonde_error *write_task(FILE *stream, const struct record *record)
{
	struct comm_record comm;
	struct task_record task;

	if (record->type != PERF_RECORD_COMM) {
		TRY(record_decode_task(record, &task));
		fprintf(stream, "%s(%d:%d):(%d:%d)",
			record->type == PERF_RECORD_FORK ? "FORK" : "EXIT", task.pid, task.tid,
			task.parent_pid, task.parent_tid);
		return NULL;
	}
	TRY(record_decode_comm(record, &comm));
	fputs(comm.exec ? "COMM exec: " : "COMM: ", stream);
	text_write(stream, comm.name);
	fprintf(stream, ":%d/%d", comm.pid, comm.tid);
	return NULL;
}

static struct sonde_error *write_switch(FILE *stream, const struct record *record)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	bool is_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	struct cursor body = record_body(record);

	fprintf(stream, "SWITCH%s %-11s", is_wide ? "_CPU_WIDE" : "",
		!is_out        ? "IN"
		: is_preempted ? "OUT preempt"
			       : "OUT");
	if (is_wide) {
		uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);

		fprintf(stream, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", (int)pid,
			(int)tid);
	}
	return NULL;
}

static struct sonde_error *write_loss(FILE *stream, const struct record *record)
{
	uint64_t count;

	TRY(record_decode_lost(record, &count));
	fprintf(stream, "LOST%s lost %" PRIu64, record->type == PERF_RECORD_LOST ? "" : "_SAMPLES",
		count);
	return NULL;
}

static struct sonde_error *write_details(FILE *stream, const struct record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return write_mapping(stream, record);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return write_task(stream, record);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return write_switch(stream, record);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return write_loss(stream, record);
	default:
		fputs(record_type_name(record->type), stream);
		return NULL;
	}
}

struct sonde_error *record_write_line(FILE *stream, const struct record *record)
{
	fputs("PERF_RECORD_", stream);
	TRY(write_details(stream, record));
	putc('\n', stream);
	return NULL;
}

static void write_bytes(FILE *stream, const struct record *record)
{
	fprintf(stream, ".\n. ... raw event: size %zu bytes\n", record->size_bytes);
	for (size_t start = 0; start < record->size_bytes; start += DUMP_ROW_BYTES) {
		size_t count = MIN(record->size_bytes - start, (size_t)DUMP_ROW_BYTES);
		const uint8_t *row = record->bytes + start;

		fprintf(stream, ".  %04zx: ", start);
		for (size_t i = 0; i < count; i++)
			fprintf(stream, " %02x", row[i]);
		fprintf(stream, "%*s  ", 3 * (int)(DUMP_ROW_BYTES - count), "");
		for (size_t i = 0; i < count; i++)
			putc(row[i] >= ' ' && row[i] <= '~' ? row[i] : '.', stream);
		putc('\n', stream);
	}
}

static void write_registers(FILE *stream, const char *kind, uint64_t mask,
			    const struct sample_registers *registers)
{
	if (!registers->abi)
		return;
	fprintf(stream, "... %s regs: mask %#" PRIx64 " ABI %s\n", kind, mask,
		registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (size_t i = 0; mask && i < registers->values.count; i++, mask &= mask - 1)
		fprintf(stream, ".... %-5d 0x%016" PRIx64 "\n", __builtin_ctzll(mask),
			words_at(&registers->values, i));
}

static void write_lists(FILE *stream, const struct perf_event_attr *attr,
			const struct sample *sample)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		fprintf(stream, "... FP chain: nr:%zu\n", sample->call_chain.count);
	for (size_t i = 0; i < sample->call_chain.count; i++)
		fprintf(stream, "..... %2zu: %016" PRIx64 "\n", i,
			words_at(&sample->call_chain, i));

	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		fprintf(stream, "... branch stack: nr:%zu\n", sample_branch_count(sample));
	for (size_t i = 0; i < sample_branch_count(sample); i++) {
		struct sample_branch branch = sample_branch(sample, i);

		fprintf(stream, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 "%s\n", i, branch.from,
			branch.to, branch.mispredicted ? " M" : "");
	}

	if (attr->sample_type & PERF_SAMPLE_READ)
		fputs("... sample_read:\n", stream);
	for (size_t i = 0;
	     sample->counters.count && i < sample_counter_count(sample, attr->read_format); i++) {
		struct sample_counter counter = sample_counter(sample, attr->read_format, i);

		fprintf(stream, "..... id %016" PRIx64 ", value %016" PRIx64 "\n", counter.id,
			counter.value);
	}
}

static void write_sample_fields(FILE *stream, const struct perf_event_attr *attr,
				const struct sample *sample)
{
	write_lists(stream, attr, sample);
	write_registers(stream, "user", attr->sample_regs_user, &sample->user_registers);
	write_registers(stream, "intr", attr->sample_regs_intr, &sample->interrupt_registers);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		fprintf(stream, "... ustack: size %zu\n", sample->user_stack_bytes);
	if (attr->sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		fprintf(stream, "... weight: %" PRIu64 "\n", sample->weight);
	if (attr->sample_type & PERF_SAMPLE_DATA_SRC)
		fprintf(stream, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
	if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		fprintf(stream, " .. phys_addr: 0x%" PRIx64 "\n", sample->physical_address);
}

static struct sonde_error *write_sample(FILE *stream, const struct recording *recording,
					const struct record *record)
{
	struct sample sample;

	TRY(record_decode_sample(recording->meta, record, &sample));
	if (sample.origin.event == NO_EVENT)
		return record_write_line(stream, record);

	struct task task =
		replay_task(recording->replay, sample.origin.pid, sample.origin.tid, MOMENT_LATEST);
	const struct mapping *mapping = space_find(
		sample.cpu_mode == PERF_RECORD_MISC_KERNEL ? task.kernel_space : task.user_space,
		sample.ip);

	fprintf(stream,
		"PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
		" addr: %#" PRIx64 "\n",
		record->misc, sample.origin.pid, sample.origin.tid, sample.ip, sample.period,
		sample.address);
	write_sample_fields(stream, &recording->meta->events.items[sample.origin.event].attr,
			    &sample);
	fputs(" ... thread: ", stream);
	text_write(stream, task.comm ?: "");
	fprintf(stream, ":%d\n ...... dso: ", sample.origin.tid);
	text_write(stream, mapping ? mapping->path : "<not found>");
	putc('\n', stream);
	return NULL;
}

struct sonde_error *record_write_dump(FILE *stream, const struct recording *recording,
				      const struct record *record)
{
	struct origin origin;

	TRY(record_decode_origin(recording->meta, record, &origin));
	fprintf(stream, "\n%#" PRIx64 " [%#zx]: event: %" PRIu32 "\n", record->offset,
		record->size_bytes, record->type);
	write_bytes(stream, record);
	putc('\n', stream);
	if (origin.cpu != NO_CPU)
		fprintf(stream, "%" PRIu32 " ", origin.cpu);
	fprintf(stream, "%" PRIu64 " %#" PRIx64 " [%#zx]: ", origin.time_ns, record->offset,
		record->size_bytes);
	return record->type == PERF_RECORD_SAMPLE ? write_sample(stream, recording, record)
						  : record_write_line(stream, record);
}
