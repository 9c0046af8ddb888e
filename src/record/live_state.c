#include "record/live_state.h"

#include "base/compare.h"
#include "os/mapping_path.h"
#include "perfdata/build.h"
#include "perfdata/process_fact.h"

/* How long a thread that has exited is kept after the last sign of it. */
#define LINGER_NS (500 * NS_PER_MS)

struct kept_record {
	/* Its place in the stream. */
	uint64_t serial;
	/* These three are only for mappings. */
	uint64_t start, end;
	bool is_anonymous;
	size_t size_bytes;
	uint64_t bytes[];
};

typedef VEC(struct kept_record *) kept_vec;

/* A process from its fork or exec until its next exec. */
struct image {
	int32_t pid;
	/* It lasts as long as it has either. */
	size_t thread_count, child_count;
	/* Null unless it began with a copy of another's mappings. */
	struct image *parent;
	/* Either may be null. */
	struct kept_record *fork, *exec;
	/* Of that exec, or else 0. */
	uint64_t exec_ns;
	/* Oldest first. A child may still have any from before @forked_serial. */
	kept_vec mappings;
	uint64_t forked_serial;
};

struct thread {
	struct image *image;
	/* Null if it has no name. */
	struct kept_record *comm;
	bool has_exited;
	uint64_t seen_ns;
};

DEFINE_MAP(thread_map, uint64_t, struct thread, hash_u64, equal_u64)
DEFINE_MAP(image_map, uint64_t, struct image *, hash_u64, equal_u64)
DEFINE_MAP(kept_map, uint64_t, struct kept_record *, hash_u64, equal_u64)
DEFINE_MAP(fact_map, struct program_run, struct kept_record *, hash_program_run, equal_program_run)

struct live_state {
	const struct meta *meta;
	struct thread_map threads;
	/* By PID, the latest image, while that has threads. */
	struct image_map images;
	struct image kernel;
	/* By address. */
	struct kept_map symbols;
	/* By ID. The kernel does not say when one is removed. */
	struct kept_map cgroups;
	/* A process's fact comes ahead of its records, and goes with its image. */
	struct fact_map facts;
	int_vec exited;
	uint64_t serial, now_ns, swept_ns;
	size_t kept_count;
	struct buffer scratch;
};

static struct record record_of(const struct kept_record *kept)
{
	return record_from_header((const void *)kept->bytes);
}

static void drop(struct live_state *state, struct kept_record *kept)
{
	state->kept_count -= kept != NULL;
	free(kept);
}

/* Replaces what *@slot holds. */
static struct sonde_error *keep(struct live_state *state, const struct record *record,
				struct kept_record **slot)
{
	struct kept_record *kept = malloc(sizeof(*kept) + record->size_bytes);

	if (!kept)
		return error_no_memory();
	*kept = (struct kept_record){ ++state->serial, .size_bytes = record->size_bytes };
	memcpy(kept->bytes, record->bytes, record->size_bytes);
	state->kept_count++;
	drop(state, *slot);
	*slot = kept;
	return NULL;
}

static void clear_image(struct live_state *state, struct image *image)
{
	struct program_run run = { image->pid, image->exec_ns };
	bool has_program = !image->parent && (image->exec || image->fork);
	struct kept_record **fact = has_program ? fact_map_find(&state->facts, run) : NULL;

	if (fact) {
		drop(state, *fact);
		fact_map_remove(&state->facts, run);
	}
	drop(state, image->fork);
	drop(state, image->exec);
	vec_for_each (mapping, &image->mappings)
		drop(state, *mapping);
	vec_free(&image->mappings);
}

static struct image *find_image(const struct live_state *state, int32_t pid)
{
	struct image **image = image_map_find(&state->images, pid);

	return image ? *image : NULL;
}

static void leave_image(struct live_state *state, struct image *image)
{
	if (!image || --image->thread_count)
		return;
	if (find_image(state, image->pid) == image)
		image_map_remove(&state->images, image->pid);
	while (image && !image->thread_count && !image->child_count) {
		struct image *parent = image->parent;

		clear_image(state, image);
		free(image);
		if (parent)
			parent->child_count--;
		image = parent;
	}
}

static void move_thread(struct live_state *state, struct thread *thread, struct image *image)
{
	image->thread_count++;
	leave_image(state, thread->image);
	thread->image = image;
}

static struct sonde_error *begin_image(struct live_state *state, struct thread *thread, int32_t pid,
				       struct image *parent)
{
	struct image *image = calloc(1, sizeof(*image));

	if (!image)
		return error_no_memory();
	*image = (struct image){ pid, .parent = parent };
	if (parent) {
		parent->child_count++;
		parent->forked_serial = state->serial + 1;
	}
	move_thread(state, thread, image);
	return image_map_set(&state->images, pid, image);
}

/* The thread is valid until the next is added or removed. */
static struct sonde_error *find_thread(struct live_state *state, int32_t pid, int32_t tid,
				       struct thread **thread)
{
	struct image *image = find_image(state, pid);
	struct thread_map_entry *entry;

	TRY(thread_map_insert(&state->threads, tid, &entry, NULL));
	*thread = &entry->value;
	if (!image)
		return begin_image(state, *thread, pid, NULL);
	move_thread(state, *thread, image);
	return NULL;
}

/* The record that a thread has its name from may be another's, so each gets one of its own. */
static struct sonde_error *name_thread(struct live_state *state, struct thread *thread, int32_t tid,
				       const char *name, uint64_t time_ns)
{
	const struct meta_event *event = &state->meta->events.items[0];

	buffer_clear(&state->scratch);
	build_comm(&(struct builder){ &state->scratch, &event->attr,
				      event->ids.count ? event->ids.items[0] : 0, time_ns },
		   &(struct comm_record){ thread->image->pid, tid, name });
	TRY(buffer_check(&state->scratch));

	struct record record = record_from_header((const void *)state->scratch.bytes.items);

	return keep(state, &record, &thread->comm);
}

static struct sonde_error *follow_fork(struct live_state *state, const struct record *record,
				       uint64_t time_ns)
{
	struct task_record fork;
	struct comm_record comm;
	struct thread *thread;

	TRY(record_decode_task(record, &fork));
	TRY(find_thread(state, fork.pid, fork.tid, &thread));
	thread->has_exited = false;
	if (fork.pid == fork.tid && fork.pid != fork.parent_pid) {
		bool inherits = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);

		TRY(begin_image(state, thread, fork.pid,
				inherits ? find_image(state, fork.parent_pid) : NULL));
		TRY(keep(state, record, &thread->image->fork));
	}

	const struct thread *parent = thread_map_find(&state->threads, fork.parent_tid);

	if (!parent || !parent->comm) {
		drop(state, TAKE(thread->comm));
		return NULL;
	}

	struct record named = record_of(parent->comm);

	TRY(record_decode_comm(&named, &comm));
	return name_thread(state, thread, fork.tid, comm.name, time_ns);
}

static struct sonde_error *note_exit(struct live_state *state, struct thread *thread, int32_t tid)
{
	if (!thread || thread->has_exited)
		return NULL;
	thread->has_exited = true;
	thread->seen_ns = state->now_ns;
	return vec_push(&state->exited, tid);
}

static struct sonde_error *follow_exit(struct live_state *state, const struct record *record)
{
	struct task_record exit;

	TRY(record_decode_task(record, &exit));
	return note_exit(state, thread_map_find(&state->threads, exit.tid), exit.tid);
}

/* The thread that calls exec takes over its leader's number, and no exit is told for its own. */
static struct sonde_error *follow_exec(struct live_state *state, const struct record *record,
				       struct thread *thread, uint64_t time_ns)
{
	struct image *old = thread->image;
	CLEANUP(freep) struct kept_record *fork = old->child_count ? NULL : TAKE(old->fork);

	if (old->thread_count > 1)
		map_for_each (entry, &state->threads)
			if (entry->value.image == old)
				TRY(note_exit(state, &entry->value, (int32_t)entry->key));
	thread->has_exited = false;
	TRY(begin_image(state, thread, old->pid, NULL));
	thread->image->fork = TAKE(fork);
	thread->image->exec_ns = time_ns;
	return keep(state, record, &thread->image->exec);
}

static struct sonde_error *follow_comm(struct live_state *state, const struct record *record,
				       uint64_t time_ns)
{
	struct comm_record comm;
	struct thread *thread;

	TRY(record_decode_comm(record, &comm));
	TRY(find_thread(state, comm.pid, comm.tid, &thread));
	if (comm.exec)
		TRY(follow_exec(state, record, thread, time_ns));
	return name_thread(state, thread, comm.tid, comm.name, time_ns);
}

/* Anonymous memory may hold a copy of the file that it replaces, which a reader must get to see. */
static bool hides(const struct kept_record *newer, const struct kept_record *older)
{
	return newer->start <= older->start && older->end <= newer->end &&
	       (older->is_anonymous || !newer->is_anonymous);
}

static struct sonde_error *add_mapping(struct live_state *state, struct image *image,
				       const struct record *record, const struct mmap_record *mmap)
{
	uint64_t shared_serial = image->child_count ? image->forked_serial : 0;
	kept_vec *mappings = &image->mappings;
	struct kept_record *added = NULL;
	size_t count = 0;

	TRY(vec_reserve(mappings, 1));
	TRY(keep(state, record, &added));
	added->start = mmap->start;
	added->end = mmap->start + MIN(mmap->size_bytes, UINT64_MAX - mmap->start);
	added->is_anonymous = binary_path_is_anonymous(mmap->path);
	vec_for_each (older, mappings) {
		if ((*older)->serial >= shared_serial && hides(added, *older))
			drop(state, *older);
		else
			mappings->items[count++] = *older;
	}
	mappings->items[count] = added;
	mappings->count = count + 1;
	return NULL;
}

static struct sonde_error *follow_mmap(struct live_state *state, const struct record *record)
{
	struct mmap_record mmap;
	struct thread *thread;

	TRY(record_decode_mmap(record, &mmap));
	if (mmap.in_kernel)
		return add_mapping(state, &state->kernel, record, &mmap);
	TRY(find_thread(state, mmap.pid, mmap.tid, &thread));
	/* The kernel reports an exit for a thread that starts a set-user-ID program. */
	thread->has_exited = false;
	return add_mapping(state, thread->image, record, &mmap);
}

static struct sonde_error *follow_symbol(struct live_state *state, const struct record *record)
{
	struct ksymbol_record symbol;
	struct kept_map_entry *entry;

	TRY(record_decode_ksymbol(record, &symbol));
	TRY(kept_map_insert(&state->symbols, symbol.start, &entry, NULL));
	if (!(symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		return keep(state, record, &entry->value);
	drop(state, entry->value);
	kept_map_remove(&state->symbols, symbol.start);
	return NULL;
}

static struct sonde_error *follow_cgroup(struct live_state *state, const struct record *record)
{
	struct cgroup_record cgroup;
	struct kept_map_entry *entry;

	TRY(record_decode_cgroup(record, &cgroup));
	TRY(kept_map_insert(&state->cgroups, cgroup.id, &entry, NULL));
	return keep(state, record, &entry->value);
}

static struct sonde_error *follow_fact(struct live_state *state, const struct record *record)
{
	struct fact_map_entry *entry;
	struct process_fact process;
	struct meta_fact fact;

	if (!record_decode_fact(record, &fact) || !process_fact_parse(&fact, &process))
		return NULL;
	TRY(fact_map_insert(&state->facts, process.run, &entry, NULL));
	return keep(state, record, &entry->value);
}

static void sweep(struct live_state *state)
{
	size_t count = 0;

	vec_for_each (tid, &state->exited) {
		struct thread *thread = thread_map_find(&state->threads, *tid);

		if (!thread || !thread->has_exited)
			continue;
		/* A process goes by its leader's name for as long as any thread runs. */
		if (state->now_ns - thread->seen_ns < LINGER_NS ||
		    (*tid == thread->image->pid && thread->image->thread_count > 1)) {
			state->exited.items[count++] = *tid;
			continue;
		}
		drop(state, thread->comm);
		leave_image(state, thread->image);
		thread_map_remove(&state->threads, *tid);
	}
	state->exited.count = count;
	state->swept_ns = state->now_ns;
}

bool live_state_wants(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
	       type == PERF_RECORD_KSYMBOL || type == PERF_RECORD_CGROUP;
}

struct sonde_error *live_state_follow(struct live_state *state, const struct record *record)
{
	struct origin origin;

	if (record->type >= RECORD_FIRST_USER_TYPE)
		return follow_fact(state, record);
	if (!state->exited.count && !live_state_wants(record->type))
		return NULL;
	TRY(record_decode_origin(state->meta, record, &origin));
	state->now_ns = MAX(state->now_ns, origin.time_ns);

	struct thread *thread = thread_map_find(&state->threads, origin.tid);

	if (thread)
		thread->seen_ns = state->now_ns;
	if (state->now_ns - state->swept_ns >= LINGER_NS / 4)
		sweep(state);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return follow_mmap(state, record);
	case PERF_RECORD_COMM:
		return follow_comm(state, record, origin.time_ns);
	case PERF_RECORD_FORK:
		return follow_fork(state, record, origin.time_ns);
	case PERF_RECORD_EXIT:
		return follow_exit(state, record);
	case PERF_RECORD_KSYMBOL:
		return follow_symbol(state, record);
	case PERF_RECORD_CGROUP:
		return follow_cgroup(state, record);
	default:
		return NULL;
	}
}

/* Lists each image that a thread leads to, under its own address. */
static struct sonde_error *list_images(const struct live_state *state, struct image_map *images)
{
	map_for_each (entry, &state->threads)
		for (struct image *image = entry->value.image;
		     image && !image_map_find(images, (uintptr_t)image); image = image->parent)
			TRY(image_map_set(images, (uintptr_t)image, image));
	return NULL;
}

static struct sonde_error *list_record(kept_vec *list, struct kept_record *kept)
{
	return kept ? vec_push(list, kept) : NULL;
}

static struct sonde_error *list_image(kept_vec *list, const struct image *image)
{
	TRY(list_record(list, image->fork));
	TRY(list_record(list, image->exec));
	return vec_append(list, image->mappings.items, image->mappings.count);
}

static int compare_serials(const void *left, const void *right)
{
	const struct kept_record *const *a = left, *const *b = right;

	return COMPARE((*a)->serial, (*b)->serial);
}

struct sonde_error *live_state_describe(const struct live_state *state, struct buffer *records)
{
	CLEANUP(image_map_free) struct image_map images = { 0 };
	CLEANUP(vec_free) kept_vec list = { 0 };

	TRY(list_images(state, &images));
	TRY(list_image(&list, &state->kernel));
	map_for_each (entry, &images)
		TRY(list_image(&list, entry->value));
	map_for_each (entry, &state->threads)
		TRY(list_record(&list, entry->value.comm));
	map_for_each (entry, &state->symbols)
		TRY(list_record(&list, entry->value));
	map_for_each (entry, &state->cgroups)
		TRY(list_record(&list, entry->value));
	map_for_each (entry, &state->facts)
		TRY(list_record(&list, entry->value));
	vec_sort(&list, compare_serials);
	vec_for_each (kept, &list)
		buffer_append(records, (*kept)->bytes, (*kept)->size_bytes);
	return buffer_check(records);
}

struct sonde_error *live_state_list_processes(const struct live_state *state,
					      struct index_map *pids)
{
	CLEANUP(image_map_free) struct image_map images = { 0 };

	TRY(list_images(state, &images));
	map_for_each (entry, &images)
		TRY(index_map_set(pids, (uint32_t)entry->value->pid, true));
	return NULL;
}

size_t live_state_count(const struct live_state *state)
{
	return state->kept_count;
}

bool live_state_has_thread(const struct live_state *state, int32_t tid)
{
	return thread_map_find(&state->threads, tid);
}

struct sonde_error *live_state_new(const struct meta *meta, struct live_state **state)
{
	*state = calloc(1, sizeof(**state));
	if (!*state)
		return error_no_memory();
	(*state)->meta = meta;
	return NULL;
}

void live_state_free(struct live_state *state)
{
	if (!state)
		return;
	map_for_each (entry, &state->threads) {
		drop(state, entry->value.comm);
		leave_image(state, entry->value.image);
	}
	map_for_each (entry, &state->symbols)
		drop(state, entry->value);
	clear_image(state, &state->kernel);
	map_for_each (entry, &state->cgroups)
		drop(state, entry->value);
	map_for_each (entry, &state->facts)
		drop(state, entry->value);
	kept_map_free(&state->cgroups);
	fact_map_free(&state->facts);
	thread_map_free(&state->threads);
	image_map_free(&state->images);
	kept_map_free(&state->symbols);
	vec_free(&state->exited);
	buffer_free(&state->scratch);
	free(state);
}
