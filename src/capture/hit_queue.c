/* The program is put together here, since an agent has no libbpf and each probe has its own tag. */
#include "capture/hit_queue.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "event/syscall.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

enum {
	QUEUE_BYTES = 8 << 20,
	/* kthreadd, in that namespace. */
	KERNEL_THREAD_PID = 2,
	MAX_INSTRUCTIONS = 32 + 2 * ARCH_MAX_REGISTERS,
	/* BPF registers that calls leave alone. */
	SAVED_REGISTERS = BPF_REG_6,
	ENTRY = BPF_REG_7,
};

struct entry {
	uint64_t time_ns;
	/* The thread's is the lower half. */
	uint64_t ids;
	uint64_t tag, top;
	/* In the order of their DWARF numbers. */
	uint64_t registers[];
};

struct shared_memory {
	void *start;
	size_t size_bytes;
};

struct hit_queue {
	const struct arch *arch;
	uint8_t registers[ARCH_MAX_REGISTERS];
	size_t register_count;
	/* A BPF ring buffer, and an array with the number of hits that found no room in it. */
	int ring_fd, lost_fd;
	struct shared_memory consumer, producer, lost;
	/* It is mapped twice in a row, so no entry wraps. */
	const uint8_t *data;
	uint64_t reported_lost;
	/* The events that keep the programs attached. */
	VEC(int) holders;
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static struct sonde_error *create_map(enum bpf_map_type type, uint32_t count, int *fd)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.max_entries = count;
	if (type == BPF_MAP_TYPE_ARRAY) {
		attr.key_size = sizeof(uint32_t);
		attr.value_size = sizeof(uint64_t);
		attr.map_flags = BPF_F_MMAPABLE;
	}
	*fd = call_bpf(BPF_MAP_CREATE, &attr);
	return *fd < 0 ? error_os(errno, "cannot create a BPF map") : NULL;
}

static struct sonde_error *share(struct shared_memory *memory, int fd, size_t offset,
				 size_t size_bytes, int protection)
{
	void *start = mmap(NULL, size_bytes, protection, MAP_SHARED, fd, (off_t)offset);

	if (start == MAP_FAILED)
		return error_os(errno, "cannot map a BPF map");
	*memory = (struct shared_memory){ start, size_bytes };
	return NULL;
}

static void release(const struct shared_memory *memory)
{
	if (memory->start)
		munmap(memory->start, memory->size_bytes);
}

struct sonde_error *hit_queue_new(const struct arch *arch, uint64_t registers,
				  struct hit_queue **result)
{
	CLEANUP(hit_queue_freep) struct hit_queue *queue = NULL;
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino != FIRST_PID_NAMESPACE_INODE)
		return error_new(SONDE_ERROR_UNSUPPORTED, "BPF has other IDs for the threads here");
	queue = malloc(sizeof(*queue));
	if (!queue)
		return error_no_memory();
	*queue = (struct hit_queue){ arch, .ring_fd = -1, .lost_fd = -1 };
	for (uint8_t number = 0; number < arch->unwind->register_count; number++)
		if (registers >> arch->unwind->perf_registers[number] & 1)
			queue->registers[queue->register_count++] = number;
	TRY(create_map(BPF_MAP_TYPE_RINGBUF, QUEUE_BYTES, &queue->ring_fd));
	TRY(create_map(BPF_MAP_TYPE_ARRAY, 1, &queue->lost_fd));
	TRY(share(&queue->consumer, queue->ring_fd, 0, page_bytes, PROT_READ | PROT_WRITE));
	TRY(share(&queue->producer, queue->ring_fd, page_bytes,
		  page_bytes + 2 * (size_t)QUEUE_BYTES, PROT_READ));
	TRY(share(&queue->lost, queue->lost_fd, 0, page_bytes, PROT_READ));
	queue->data = (const uint8_t *)queue->producer.start + page_bytes;
	*result = TAKE(queue);
	return NULL;
}

void hit_queue_free(struct hit_queue *queue)
{
	vec_for_each (fd, &queue->holders)
		close(*fd);
	vec_free(&queue->holders);
	release(&queue->consumer);
	release(&queue->producer);
	release(&queue->lost);
	closep(&queue->ring_fd);
	closep(&queue->lost_fd);
	free(queue);
}

struct program {
	struct bpf_insn instructions[MAX_INSTRUCTIONS];
	size_t count;
};

static void emit(struct program *program, uint8_t code, uint8_t target, uint8_t source,
		 size_t offset, int32_t number)
{
	program->instructions[program->count++] =
		(struct bpf_insn){ code, target, source, (int16_t)offset, number };
}

static void emit_set(struct program *program, uint8_t target, int32_t number)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_K, target, 0, 0, number);
}

static void emit_move(struct program *program, uint8_t target, uint8_t source)
{
	emit(program, BPF_ALU64 | BPF_MOV | BPF_X, target, source, 0, 0);
}

static void emit_call(struct program *program, enum bpf_func_id helper)
{
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* @kind says whether the first argument is to be the map or its value. */
static void emit_map(struct program *program, uint8_t kind, int fd)
{
	/* NOLINTNEXTLINE(misc-redundant-expression): two of these are 0. */
	emit(program, BPF_LD | BPF_DW | BPF_IMM, BPF_REG_1, kind, 0, fd);
	emit(program, 0, 0, 0, 0, 0);
}

static void emit_load_register(struct program *program, const struct arch *arch, uint8_t target,
			       uint8_t number)
{
	const uint8_t *slots = arch->calling->saved_slots;

	emit(program, BPF_LDX | BPF_MEM | BPF_DW, target, SAVED_REGISTERS,
	     (slots ? slots[number] : number) * sizeof(uint64_t), 0);
}

/* Puts the result register into the entry. */
static void emit_store(struct program *program, size_t offset)
{
	emit(program, BPF_STX | BPF_MEM | BPF_DW, ENTRY, BPF_REG_0, offset, 0);
}

/* With this result the kernel makes no sample. */
static void emit_exit(struct program *program)
{
	emit_set(program, BPF_REG_0, 0);
	emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void emit_reservation(struct program *program, const struct hit_queue *queue)
{
	emit_map(program, BPF_PSEUDO_MAP_FD, queue->ring_fd);
	emit_set(program, BPF_REG_2,
		 (int32_t)(sizeof(struct entry) + queue->register_count * sizeof(uint64_t)));
	emit_set(program, BPF_REG_3, 0);
	emit_call(program, BPF_FUNC_ringbuf_reserve);
	emit(program, BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, 0, 0, 0);

	size_t past_jump = program->count;

	emit_map(program, BPF_PSEUDO_MAP_VALUE, queue->lost_fd);
	emit_set(program, BPF_REG_2, 1);
	emit(program, BPF_STX | BPF_XADD | BPF_DW, BPF_REG_1, BPF_REG_2, 0, 0);
	emit_exit(program);
	program->instructions[past_jump - 1].off = (int16_t)(program->count - past_jump);
	emit_move(program, ENTRY, BPF_REG_0);
}

static bool needs_top(const struct hit_queue *queue)
{
	return queue->arch->unwind->link == ARCH_NO_REGISTER;
}

static void emit_program(struct program *program, const struct hit_queue *queue, uint32_t tag)
{
	emit_move(program, SAVED_REGISTERS, BPF_REG_1);
	emit_reservation(program, queue);
	emit_call(program, BPF_FUNC_ktime_get_ns);
	emit_store(program, offsetof(struct entry, time_ns));
	emit_call(program, BPF_FUNC_get_current_pid_tgid);
	emit_store(program, offsetof(struct entry, ids));
	emit_set(program, BPF_REG_0, (int32_t)tag);
	emit_store(program, offsetof(struct entry, tag));
	for (size_t i = 0; i < queue->register_count; i++) {
		emit_load_register(program, queue->arch, BPF_REG_0, queue->registers[i]);
		emit_store(program, offsetof(struct entry, registers) + i * sizeof(uint64_t));
	}
	if (needs_top(queue)) {
		emit_move(program, BPF_REG_1, ENTRY);
		/* NOLINTNEXTLINE(misc-redundant-expression) */
		emit(program, BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_1, 0, 0,
		     offsetof(struct entry, top));
		emit_set(program, BPF_REG_2, sizeof(uint64_t));
		emit_load_register(program, queue->arch, BPF_REG_3, queue->arch->unwind->sp);
		emit_call(program, BPF_FUNC_probe_read_user);
	}
	emit_move(program, BPF_REG_1, ENTRY);
	emit_set(program, BPF_REG_2, BPF_RB_NO_WAKEUP);
	emit_call(program, BPF_FUNC_ringbuf_submit);
	emit_exit(program);
}

static int load_program(const struct hit_queue *queue, uint32_t tag)
{
	struct program program = { 0 };
	union bpf_attr attr;

	emit_program(&program, queue, tag);
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_KPROBE;
	attr.insns = (uintptr_t)program.instructions;
	attr.insn_cnt = program.count;
	attr.license = (uintptr_t) "Dual MIT/GPL";
	return call_bpf(BPF_PROG_LOAD, &attr);
}

/*
 * A program has an event of its own, as some kernels detach it when an inherited copy ends. That
 * event is off, and on a thread with no address space: closing it takes a grace period, for which
 * it would otherwise keep the uprobe in a process.
 */
struct sonde_error *hit_queue_attach(struct hit_queue *queue, uint64_t tracepoint, uint32_t tag)
{
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, .config = tracepoint, .disabled = 1 };
	CLEANUP(closep) int program_fd = load_program(queue, tag), fd = -1;

	if (program_fd < 0)
		return error_os(errno, "cannot load a BPF program");
	fd = event_syscall(attr, &(struct place){ .tid = KERNEL_THREAD_PID, .cpu = -1 }, -1);
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0)
		return error_os(fd < 0 ? -fd : errno, "cannot attach a BPF program");
	TRY(vec_push(&queue->holders, fd));
	fd = -1;
	return NULL;
}

static struct probe_hit decode_entry(const struct hit_queue *queue, const struct entry *entry)
{
	struct probe_hit hit = { entry->time_ns, (int32_t)(entry->ids >> 32), (int32_t)entry->ids,
				 (uint32_t)entry->tag, needs_top(queue) ? entry->top : 0 };

	for (size_t i = 0; i < queue->register_count; i++)
		hit.registers[queue->registers[i]] = entry->registers[i];
	return hit;
}

/*
 * The acquiring loads pair with the kernel's stores at a reservation and at its submission. The
 * releasing store keeps the kernel from reusing an entry that is still being read.
 */
struct sonde_error *hit_queue_read(struct hit_queue *queue, probe_hit_vec *hits, uint64_t *lost)
{
	unsigned long *consumed = queue->consumer.start;
	unsigned long end =
		__atomic_load_n((unsigned long *)queue->producer.start, __ATOMIC_ACQUIRE);

	for (unsigned long at = *consumed; at != end;) {
		const void *header = queue->data + at % QUEUE_BYTES;
		const void *entry = queue->data + at % QUEUE_BYTES + BPF_RINGBUF_HDR_SZ;
		uint32_t size_bytes = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

		if (size_bytes & BPF_RINGBUF_BUSY_BIT)
			break;
		TRY(vec_push(hits, decode_entry(queue, entry)));
		at += BPF_RINGBUF_HDR_SZ + size_bytes;
		__atomic_store_n(consumed, at, __ATOMIC_RELEASE);
	}

	uint64_t all_lost = __atomic_load_n((uint64_t *)queue->lost.start, __ATOMIC_RELAXED);

	*lost += all_lost - queue->reported_lost;
	queue->reported_lost = all_lost;
	return NULL;
}
