#include "perfdata/build.h"

#include <inttypes.h>
#include <sys/mman.h>

size_t build_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t begin = out->bytes.count;

	buffer_append(out, &header, sizeof(header));
	return begin;
}

void build_end(struct buffer *out, size_t begin)
{
	static const uint64_t zeros;

	buffer_append(out, &zeros, -(out->bytes.count - begin) % sizeof(zeros));
	uint16_t size = out->bytes.count - begin;
	if (!out->failed)
		memcpy(out->bytes.items + begin + offsetof(struct perf_event_header, size), &size,
		       sizeof(size));
}

static void build_string(struct buffer *out, const char *string)
{
	buffer_append(out, string, strlen(string) + 1);
}

void build_end_with_origin(const struct builder *builder, size_t begin, int32_t pid, int32_t tid)
{
	uint64_t fields = builder->attr->sample_id_all ? builder->attr->sample_type : 0;
	struct buffer *out = builder->out;

	buffer_align(out, sizeof(uint64_t));
	if (fields & PERF_SAMPLE_TID) {
		build_u32(out, pid);
		build_u32(out, tid);
	}
	if (fields & PERF_SAMPLE_TIME)
		build_u64(out, builder->time_ns);
	if (fields & PERF_SAMPLE_ID)
		build_u64(out, builder->id);
	if (fields & PERF_SAMPLE_STREAM_ID)
		build_u64(out, builder->id);
	if (fields & PERF_SAMPLE_CPU) {
		build_u32(out, builder->cpu);
		build_u32(out, 0);
	}
	if (fields & PERF_SAMPLE_IDENTIFIER)
		build_u64(out, builder->id);
	build_end(out, begin);
}

void build_comm(const struct builder *builder, const struct comm_record *comm)
{
	struct buffer *out = builder->out;
	size_t begin =
		build_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	build_u32(out, comm->pid);
	build_u32(out, comm->tid);
	build_string(out, comm->name);
	build_end_with_origin(builder, begin, comm->pid, comm->tid);
}

void build_fork(const struct builder *builder, const struct task_record *task)
{
	struct buffer *out = builder->out;
	size_t begin = build_begin(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);

	build_u32(out, task->pid);
	build_u32(out, task->parent_pid);
	build_u32(out, task->tid);
	build_u32(out, task->parent_tid);
	build_u64(out, task->time_ns);
	build_end_with_origin(builder, begin, task->pid, task->tid);
}

void build_mmap(const struct builder *builder, const struct mmap_record *mmap)
{
	struct buffer *out = builder->out;
	uint16_t misc = (mmap->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
			(mmap->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
			(mmap->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
	size_t begin = build_begin(out, PERF_RECORD_MMAP2, misc);

	build_u32(out, mmap->pid);
	build_u32(out, mmap->tid);
	build_u64(out, mmap->start);
	build_u64(out, mmap->size_bytes);
	build_u64(out, mmap->file_offset);
	if (mmap->build_id.size) {
		buffer_append(out, (uint8_t[4]){ mmap->build_id.size }, 4);
		buffer_append(out, mmap->build_id.bytes, sizeof(mmap->build_id.bytes));
	} else {
		build_u32(out, mmap->device_major);
		build_u32(out, mmap->device_minor);
		build_u64(out, mmap->inode);
		build_u64(out, mmap->inode_generation);
	}
	build_u32(out, PROT_READ | (mmap->executable ? PROT_EXEC : 0));
	build_u32(out, mmap->shared ? MAP_SHARED : MAP_PRIVATE);
	build_string(out, mmap->path);
	build_end_with_origin(builder, begin, mmap->pid, mmap->tid);
}

void build_moved_mmap(struct buffer *out, const struct record *mmap2,
		      const struct mmap_record *mmap)
{
	enum {
		/* The IDs, the start and the size. */
		BEFORE_OFFSET_BYTES = 24,
		/* The file's identity, the protection and the flags. */
		BEFORE_PATH_BYTES = 32,
	};
	struct cursor body = record_body(mmap2);
	size_t begin = build_begin(out, mmap2->type, mmap2->misc);

	buffer_append(out, cursor_bytes(&body, BEFORE_OFFSET_BYTES), BEFORE_OFFSET_BYTES);
	cursor_u64(&body);
	build_u64(out, mmap->file_offset);
	buffer_append(out, cursor_bytes(&body, BEFORE_PATH_BYTES), BEFORE_PATH_BYTES);
	cursor_bytes(&body, ALIGN_UP(strlen((const char *)body.next) + 1, sizeof(uint64_t)));
	buffer_append(out, mmap->path, strlen(mmap->path) + 1);
	buffer_align(out, sizeof(uint64_t));
	buffer_append(out, body.next, cursor_left(&body));
	build_end(out, begin);
}

void build_set_identity(void *mmap2_record, const struct mmap_record *mmap)
{
	const struct build_id *id = &mmap->build_id;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size_bytes, file_offset;
		union {
			struct {
				uint64_t device, inode, inode_generation;
			};
			struct {
				uint8_t id_size, reserved[3], id[BUILD_ID_MAX_BYTES];
			};
		};
	} *record = mmap2_record;

	if (!id->size) {
		record->inode_generation = mmap->inode_generation;
		return;
	}
	record->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	record->id_size = id->size;
	memset(record->reserved, 0, sizeof(record->reserved));
	memcpy(record->id, id->bytes, sizeof(record->id));
}

void build_cgroup(const struct builder *builder, uint64_t id, const char *path)
{
	size_t begin = build_begin(builder->out, PERF_RECORD_CGROUP, 0);

	build_u64(builder->out, id);
	build_string(builder->out, path);
	build_end_with_origin(builder, begin, 0, 0);
}

void build_lost(const struct builder *builder, uint64_t count)
{
	size_t begin = build_begin(builder->out, PERF_RECORD_LOST, 0);

	build_u64(builder->out, builder->id);
	build_u64(builder->out, count);
	build_end_with_origin(builder, begin, NO_PID, NO_PID);
}

void build_switch_in(const struct builder *builder, int32_t pid, int32_t tid)
{
	build_end_with_origin(builder, build_begin(builder->out, PERF_RECORD_SWITCH, 0), pid, tid);
}

void build_kernel_symbol(const struct builder *builder, const struct kernel_symbol *symbol)
{
	const uint16_t type_and_flags[] = { symbol->type, symbol->flags };
	size_t begin = build_begin(builder->out, PERF_RECORD_KSYMBOL, 0);

	build_u64(builder->out, symbol->start);
	build_u32(builder->out, symbol->size_bytes);
	buffer_append(builder->out, type_and_flags, sizeof(type_and_flags));
	build_string(builder->out, symbol->name);
	build_end_with_origin(builder, begin, NO_PID, NO_PID);
}

void build_frame_definition(const struct builder *builder, const struct frame_definition *frame)
{
	build_kernel_symbol(builder,
			    &(struct kernel_symbol){ frame->token, 1, PERF_RECORD_KSYMBOL_TYPE_OOL,
						     frame_type_encode(frame->type), frame->name });
}

static void build_counted_words(struct buffer *out, uint64_t first, const struct words *words)
{
	build_u64(out, first);
	buffer_append(out, words->bytes, words->count * sizeof(uint64_t));
}

/* With its size, it fills whole words. */
static void build_raw(struct buffer *out, const struct cursor *raw)
{
	static const uint64_t zeros;
	size_t size_bytes = raw->start ? cursor_left(raw) : 0;
	size_t padding_bytes = -(sizeof(uint32_t) + size_bytes) % sizeof(zeros);

	build_u32(out, size_bytes + padding_bytes);
	if (size_bytes)
		buffer_append(out, raw->next, size_bytes);
	buffer_append(out, &zeros, padding_bytes);
}

static void build_stack_copy(struct buffer *out, const struct sample *sample)
{
	size_t size_bytes = sample->user_stack_bytes - sample->user_stack_bytes % sizeof(uint64_t);

	build_u64(out, size_bytes);
	if (!size_bytes)
		return;
	buffer_append(out, sample->user_stack, size_bytes);
	build_u64(out, size_bytes);
}

void build_sample(const struct builder *builder, const struct sample *sample)
{
	uint64_t fields = builder->attr->sample_type;
	struct buffer *out = builder->out;
	size_t begin = build_begin(out, PERF_RECORD_SAMPLE, sample->cpu_mode);

	if (fields & PERF_SAMPLE_IDENTIFIER)
		build_u64(out, builder->id);
	if (fields & PERF_SAMPLE_IP)
		build_u64(out, sample->ip);
	if (fields & PERF_SAMPLE_TID) {
		build_u32(out, sample->origin.pid);
		build_u32(out, sample->origin.tid);
	}
	if (fields & PERF_SAMPLE_TIME)
		build_u64(out, builder->time_ns);
	if (fields & PERF_SAMPLE_CPU) {
		build_u32(out, sample->origin.cpu);
		build_u32(out, 0);
	}
	if (fields & PERF_SAMPLE_PERIOD)
		build_u64(out, sample->period);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		build_counted_words(out, sample->call_chain.count, &sample->call_chain);
	if (fields & PERF_SAMPLE_RAW)
		build_raw(out, &sample->raw);
	if (fields & PERF_SAMPLE_REGS_USER)
		build_counted_words(out, sample->user_registers.abi,
				    &sample->user_registers.values);
	if (fields & PERF_SAMPLE_STACK_USER)
		build_stack_copy(out, sample);
	if (fields & PERF_SAMPLE_CGROUP)
		build_u64(out, sample->cgroup_id);
	build_end(out, begin);
}

void build_round_end(struct buffer *out)
{
	build_end(out, build_begin(out, RECORD_FINISHED_ROUND, 0));
}

void build_fact(struct buffer *out, const char *key, const char *value)
{
	size_t begin = build_begin(out, RECORD_EVENT_TYPE, 0);

	build_u64(out, FACT_MAGIC);
	build_string(out, key);
	build_string(out, value);
	while (out->bytes.count - begin < FACT_LEAST_BYTES && !out->failed)
		build_string(out, "");
	build_end(out, begin);
}

void build_number_fact(struct buffer *out, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	build_fact(out, key, text);
}
