#include "perfdata/record.h"

#include <sys/mman.h>

#include "perfdata/framing.h"

/* Newer than the oldest kernel headers that sonde builds with. */
enum {
	FORMAT_LOST = 1 << 4,
	BRANCH_COUNTERS = 1 << 19
};

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t count_bits(uint64_t bits)
{
	return __builtin_popcountll(bits);
}

static inline uint64_t word_if(struct cursor *body, uint64_t present)
{
	return present ? cursor_u64(body) : 0;
}

static inline struct words read_words(struct cursor *body, uint64_t count, size_t words_each)
{
	const void *bytes = cursor_array(body, count, words_each * sizeof(uint64_t));

	return (struct words){ bytes, bytes ? count * words_each : 0, body->swap };
}

/*
 * The layout of a record depends on its event, and the event on an id inside the record. Recorders
 * break that circle by putting the id at the same place for all events.
 */
static uint32_t find_event_by_id(const struct meta *meta, const struct record *record)
{
	uint64_t fields = meta->events.items[0].attr.sample_type;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct cursor body = record_body(record);
	struct words words = read_words(&body, cursor_left(&body) / sizeof(uint64_t), 1);
	uint64_t between =
		is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
			  : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	size_t position = fields & PERF_SAMPLE_IDENTIFIER ? 0 : count_bits(fields & between);

	if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) || position >= words.count)
		return 0;

	uint64_t id = words_at(&words, is_sample ? position : words.count - 1 - position);
	const uint32_t *event = index_map_find(&meta->event_of_id, id);
	if (event)
		return *event;
	/* Records that the recorder made up have no real id, and follow the first event. */
	return is_sample && id ? NO_EVENT : 0;
}

static inline uint32_t find_event(const struct meta *meta, const struct record *record)
{
	if (meta->events.count > 1)
		return find_event_by_id(meta, record);
	return meta->events.count ? 0 : NO_EVENT;
}

static inline void read_task(struct cursor *body, uint64_t fields, struct origin *origin)
{
	if (fields & PERF_SAMPLE_TID) {
		origin->pid = (int32_t)cursor_u32(body);
		origin->tid = (int32_t)cursor_u32(body);
	}
	origin->time_ns = word_if(body, fields & PERF_SAMPLE_TIME);
}

static inline void read_place(struct cursor *body, uint64_t fields, struct origin *origin)
{
	if (fields & PERF_SAMPLE_ID)
		origin->id = cursor_u64(body);
	word_if(body, fields & PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU) {
		origin->cpu = cursor_u32(body);
		cursor_u32(body);
	}
}

static inline void read_sample_head(struct cursor *body, uint64_t fields, struct origin *origin,
				    uint64_t *ip, uint64_t *address)
{
	origin->id = word_if(body, fields & PERF_SAMPLE_IDENTIFIER);
	*ip = word_if(body, fields & PERF_SAMPLE_IP);
	read_task(body, fields, origin);
	*address = word_if(body, fields & PERF_SAMPLE_ADDR);
	read_place(body, fields, origin);
}

static inline void read_trailer(struct cursor *body, uint64_t fields, struct origin *origin)
{
	size_t trailer_bytes = count_bits(fields & TRAILER_FIELDS) * sizeof(uint64_t);

	if (!cursor_holds(body, trailer_bytes, 1))
		return;
	cursor_bytes(body, cursor_left(body) - trailer_bytes);
	read_task(body, fields, origin);
	read_place(body, fields, origin);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		origin->id = cursor_u64(body);
}

FLATTEN struct sonde_error *record_decode_origin(const struct meta *meta,
						 const struct record *record, struct origin *origin)
{
	bool from_kernel = record->type < RECORD_FIRST_USER_TYPE;
	struct cursor body = record_body(record);
	uint64_t ip, address;

	*origin = (struct origin){ from_kernel ? find_event(meta, record) : NO_EVENT, NO_CPU,
				   NO_PID, NO_PID };
	if (origin->event == NO_EVENT)
		return NULL;

	const struct perf_event_attr *attr = &meta->events.items[origin->event].attr;
	if (record->type == PERF_RECORD_SAMPLE)
		read_sample_head(&body, attr->sample_type, origin, &ip, &address);
	else if (attr->sample_id_all)
		read_trailer(&body, attr->sample_type, origin);
	return cursor_check(&body, "a record");
}

static size_t time_words(uint64_t read_format)
{
	return count_bits(read_format &
			  (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static size_t words_per_counter(uint64_t read_format)
{
	return 1 + count_bits(read_format & (PERF_FORMAT_ID | FORMAT_LOST));
}

static inline struct words read_counters(struct cursor *body, uint64_t read_format)
{
	if (!(read_format & PERF_FORMAT_GROUP))
		return read_words(body, 1,
				  time_words(read_format) + words_per_counter(read_format));

	uint64_t count = cursor_u64(body);
	read_words(body, time_words(read_format), 1);
	return read_words(body, count, words_per_counter(read_format));
}

size_t sample_counter_count(const struct sample *sample, uint64_t read_format)
{
	if (read_format & PERF_FORMAT_GROUP)
		return sample->counters.count / words_per_counter(read_format);
	return sample->counters.count > 0;
}

struct sample_counter sample_counter(const struct sample *sample, uint64_t read_format,
				     size_t index)
{
	size_t value = index * words_per_counter(read_format);
	/* A lone counter has its times between the value and the id. */
	size_t id = value + 1 + (read_format & PERF_FORMAT_GROUP ? 0 : time_words(read_format));

	return (struct sample_counter){
		read_format & PERF_FORMAT_ID ? words_at(&sample->counters, id) : sample->origin.id,
		words_at(&sample->counters, value),
	};
}

static struct words read_branches(struct cursor *body, uint64_t branch_fields)
{
	uint64_t count = cursor_u64(body);

	word_if(body, branch_fields & PERF_SAMPLE_BRANCH_HW_INDEX);
	struct words branches = read_words(body, count, 3);
	if (branch_fields & BRANCH_COUNTERS)
		read_words(body, count, 1);
	return branches;
}

struct sample_branch sample_branch(const struct sample *sample, size_t index)
{
	const struct words *words = &sample->branches;
	/* The flags are bit fields, which big-endian compilers fill from the top of each byte. */
	bool big_endian = (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) != words->swap;
	uint8_t flags = words->bytes[(3 * index + 2) * sizeof(uint64_t)];

	return (struct sample_branch){ words_at(words, 3 * index), words_at(words, 3 * index + 1),
				       flags & (big_endian ? 0x80 : 0x01) };
}

static struct sample_registers read_registers(struct cursor *body, uint64_t mask)
{
	uint64_t abi = cursor_u64(body);

	return (struct sample_registers){ abi, read_words(body, abi ? count_bits(mask) : 0, 1) };
}

static void read_user_stack(struct cursor *body, struct sample *sample)
{
	uint64_t room_bytes = cursor_u64(body);

	/* A kernel thread has no copy, nor the word that would follow one. */
	if (!room_bytes)
		return;
	sample->user_stack = cursor_bytes(body, room_bytes);
	uint64_t filled_bytes = cursor_u64(body);
	if (filled_bytes > room_bytes)
		cursor_fail(body);
	sample->user_stack_bytes = filled_bytes;
}

/* The fields after the call chain, which most recordings lack. */
static void read_sample_tail(struct cursor *body, const struct perf_event_attr *attr,
			     struct sample *sample)
{
	uint64_t fields = attr->sample_type;

	if (fields & PERF_SAMPLE_RAW)
		sample->raw = cursor_split(body, cursor_u32(body));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = read_branches(body, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		sample->user_registers = read_registers(body, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		read_user_stack(body, sample);
	sample->weight = word_if(body, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
		sample->weight &= UINT32_MAX;
	sample->data_source = word_if(body, fields & PERF_SAMPLE_DATA_SRC);
	word_if(body, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		sample->interrupt_registers = read_registers(body, attr->sample_regs_intr);
	sample->physical_address = word_if(body, fields & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup_id = word_if(body, fields & PERF_SAMPLE_CGROUP);
	/* No view shows the rest, but a sample that lacks it is damaged. */
	word_if(body, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	word_if(body, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PERF_SAMPLE_AUX)
		cursor_bytes(body, cursor_u64(body));
}

static inline struct sonde_error *decode_sample(const struct meta *meta,
						const struct record *record, bool swap,
						struct sample *sample)
{
	struct cursor body = record_body(record);

	body.swap = swap;
	/* The C library is several times as fast at this size as the compiler's "rep stos". */
	explicit_bzero(sample, sizeof(*sample));
	sample->origin = (struct origin){ find_event(meta, record), NO_CPU, NO_PID, NO_PID };
	sample->cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (unlikely(sample->origin.event == NO_EVENT))
		return NULL;

	const struct perf_event_attr *attr = &meta->events.items[sample->origin.event].attr;
	uint64_t fields = attr->sample_type;

	read_sample_head(&body, fields, &sample->origin, &sample->ip, &sample->address);
	sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->sample_period;
	if (fields & PERF_SAMPLE_READ)
		sample->counters = read_counters(&body, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->call_chain = read_words(&body, cursor_u64(&body), 1);
	if ((fields & ~(uint64_t)PERF_SAMPLE_IDENTIFIER) >= PERF_SAMPLE_RAW)
		read_sample_tail(&body, attr, sample);
	return cursor_check(&body, "a sample");
}

FLATTEN struct sonde_error *record_decode_sample(const struct meta *meta,
						 const struct record *record, struct sample *sample)
{
	/* The usual byte order gets code of its own, which tests for no other. */
	return unlikely(record->swap) ? decode_sample(meta, record, true, sample)
				      : decode_sample(meta, record, false, sample);
}

FLATTEN struct sample_run record_skim_samples(const struct meta *meta, const struct cursor *records)
{
	struct sample_run run = { .oldest_ns = UINT64_MAX };
	struct cursor rest = cursor_over(records->next, records->swap ? 0 : cursor_left(records));
	struct record record;

	while (framing_next(&rest, &record) == FRAMING_WHOLE && record.type == PERF_RECORD_SAMPLE) {
		uint32_t event = find_event(meta, &record);
		struct cursor body = record_body(&record);

		if (event == NO_EVENT)
			break;

		uint64_t fields = meta->events.items[event].attr.sample_type;

		word_if(&body, fields & PERF_SAMPLE_IDENTIFIER);
		word_if(&body, fields & PERF_SAMPLE_IP);
		word_if(&body, fields & PERF_SAMPLE_TID);

		uint64_t time_ns = word_if(&body, fields & PERF_SAMPLE_TIME);

		if (!record_time_is_real(time_ns))
			break;
		run.count++;
		run.size_bytes += record.size_bytes;
		run.oldest_ns = MIN(run.oldest_ns, time_ns);
		run.newest_ns = MAX(run.newest_ns, time_ns);
		run.has_kernel |= record_is_from_kernel_mode(&record);
	}
	return run;
}

static void read_file_identity(struct cursor *body, uint16_t misc, struct mmap_record *mmap)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *sized_id = cursor_bytes(body, 4 + BUILD_ID_MAX_BYTES);

		if (sized_id)
			mmap->build_id = build_id_from_bytes(sized_id + 4, sized_id[0]);
		return;
	}
	mmap->device_major = cursor_u32(body);
	mmap->device_minor = cursor_u32(body);
	mmap->inode = cursor_u64(body);
	mmap->inode_generation = cursor_u64(body);
}

struct sonde_error *record_decode_mmap(const struct record *record, struct mmap_record *mmap)
{
	struct cursor body = record_body(record);
	unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	*mmap = (struct mmap_record){
		.in_kernel =
			mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL,
		.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
	};
	mmap->pid = (int32_t)cursor_u32(&body);
	mmap->tid = (int32_t)cursor_u32(&body);
	mmap->start = cursor_u64(&body);
	mmap->size_bytes = cursor_u64(&body);
	mmap->file_offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		read_file_identity(&body, record->misc, mmap);
		/* The protection adds nothing to what misc says. */
		cursor_u32(&body);
		mmap->shared = cursor_u32(&body) & MAP_SHARED;
	}
	mmap->path = cursor_string(&body);
	return cursor_check(&body, "a mapping record");
}

struct sonde_error *record_decode_comm(const struct record *record, struct comm_record *comm)
{
	struct cursor body = record_body(record);

	comm->pid = (int32_t)cursor_u32(&body);
	comm->tid = (int32_t)cursor_u32(&body);
	comm->name = cursor_string(&body);
	comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return cursor_check(&body, "a command name record");
}

struct sonde_error *record_decode_task(const struct record *record, struct task_record *task)
{
	struct cursor body = record_body(record);

	task->pid = (int32_t)cursor_u32(&body);
	task->parent_pid = (int32_t)cursor_u32(&body);
	task->tid = (int32_t)cursor_u32(&body);
	task->parent_tid = (int32_t)cursor_u32(&body);
	task->time_ns = cursor_u64(&body);
	return cursor_check(&body, "a task record");
}

struct sonde_error *record_decode_ksymbol(const struct record *record,
					  struct ksymbol_record *symbol)
{
	struct cursor body = record_body(record);

	symbol->start = cursor_u64(&body);
	symbol->size_bytes = cursor_u32(&body);
	/* Its type: BPF, or other code outside the kernel's image. */
	cursor_u16(&body);
	symbol->flags = cursor_u16(&body);
	symbol->rest = body;
	return cursor_check(&body, "a kernel symbol record");
}

struct sonde_error *record_decode_cgroup(const struct record *record, struct cgroup_record *cgroup)
{
	struct cursor body = record_body(record);

	cgroup->id = cursor_u64(&body);
	cgroup->path = cursor_string(&body);
	return cursor_check(&body, "a cgroup record");
}

struct sonde_error *record_decode_lost(const struct record *record, uint64_t *count)
{
	struct cursor body = record_body(record);

	word_if(&body, record->type == PERF_RECORD_LOST);
	*count = cursor_u64(&body);
	return cursor_check(&body, "a record of lost samples");
}

bool record_decode_fact(const struct record *record, struct meta_fact *fact)
{
	struct cursor body = record_body(record);

	if (record->type != RECORD_EVENT_TYPE || cursor_u64(&body) != FACT_MAGIC)
		return false;
	fact->key = cursor_string(&body);
	fact->value = cursor_string(&body);
	return !body.failed;
}
