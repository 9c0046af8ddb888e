/*
 * Preloaded into `sonde record`, this stands in for the busy CPUs that $SONDE_MACHINE_ROOT lists
 * and this machine lacks. They get generated rings, which a thread fills as the kernel would: at
 * the rate of the enabled event, with the real CPUs' latest samples, and counting what does not
 * fit. At the end it prints how much CPU time the samples that it made stand for. Once it has made
 * $STALL_AFTER samples, it loses as many again, as if sonde had stalled.
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))
#define SECOND_NS 1000000000
#define LONGEST_WAIT_NS 5000000

enum {
	MOST_FDS = 1 << 13,
	MOST_CPUS = 1 << 10,
	MODEL_COUNT = 64,
	/* A sample's words, after its header, address and thread. */
	TIME_WORD = 3,
	CPU_WORD,
	PERIOD_WORD,
	CHAIN_WORD,
};

struct event {
	struct perf_event_attr attr;
	int cpu;
	bool is_open;
};

struct cpu {
	struct perf_event_mmap_page *page;
	uint64_t size_bytes;
	/* The enabled event, or null. */
	const struct event *event;
	uint64_t due_ns, lost;
	/* How far a real one has been read. */
	uint64_t position;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct event events[MOST_FDS];
static struct cpu cpus[MOST_CPUS];
static int real_count, cpu_count;
static uint64_t models[MODEL_COUNT][1 << 13], model_count, made_count, made_ns, stall_after;

static uint8_t *data_of(const struct cpu *cpu)
{
	return (uint8_t *)cpu->page + getpagesize();
}

static void copy_ring(const struct cpu *cpu, uint64_t position, void *bytes, size_t size,
		      bool writes)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (position + done) % cpu->size_bytes;
		uint8_t *inside = data_of(cpu) + offset, *outside = (uint8_t *)bytes + done;

		part = size - done < cpu->size_bytes - offset ? size - done
							      : cpu->size_bytes - offset;
		memcpy(writes ? inside : outside, writes ? outside : inside, part);
	}
}

static void learn_samples(struct cpu *cpu)
{
	uint64_t head = __atomic_load_n(&cpu->page->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;

	/* What is that far behind may have been written over. */
	if (head - cpu->position > cpu->size_bytes / 2)
		cpu->position = head;
	for (; cpu->position < head; cpu->position += header.size) {
		copy_ring(cpu, cpu->position, &header, sizeof(header), false);
		if (header.type == PERF_RECORD_SAMPLE)
			copy_ring(cpu, cpu->position, models[model_count++ % MODEL_COUNT],
				  header.size, false);
	}
}

/* The kernel leaves the end of a stack's room as it is, and only states how much it has filled. */
static size_t filled_bytes(const uint64_t *sample, size_t size, const struct perf_event_attr *attr)
{
	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return size;

	size_t words = CHAIN_WORD + 1 + sample[CHAIN_WORD] + 1 +
		       __builtin_popcountll(attr->sample_regs_user) + 1;

	return words * 8 + sample[size / 8 - 1];
}

static void make_sample(struct cpu *cpu, uint64_t period_ns)
{
	uint64_t known_count = model_count < MODEL_COUNT ? model_count : MODEL_COUNT;
	uint64_t *sample = models[made_count++ % known_count];
	size_t size = ((struct perf_event_header *)sample)->size;
	uint64_t head = cpu->page->data_head;
	uint64_t lost[] = {
		PERF_RECORD_LOST | 48ULL << 48, 0, cpu->lost, sample[2], cpu->due_ns, cpu - cpus
	};

	made_ns += period_ns;
	if ((made_count > stall_after && made_count <= 2 * stall_after) ||
	    head + sizeof(lost) + size - __atomic_load_n(&cpu->page->data_tail, __ATOMIC_ACQUIRE) >
		    cpu->size_bytes) {
		cpu->lost++;
		return;
	}
	if (cpu->lost) {
		copy_ring(cpu, head, lost, sizeof(lost), true);
		head += sizeof(lost);
		cpu->lost = 0;
	}
	sample[TIME_WORD] = cpu->due_ns;
	sample[CPU_WORD] = cpu - cpus;
	sample[PERIOD_WORD] = period_ns;
	copy_ring(cpu, head, sample, filled_bytes(sample, size, &cpu->event->attr), true);
	copy_ring(cpu, head + size - 8, &sample[size / 8 - 1], 8, true);
	__atomic_store_n(&cpu->page->data_head, head + size, __ATOMIC_RELEASE);
}

static void tick(struct cpu *cpu, uint64_t now_ns)
{
	uint64_t period_ns = SECOND_NS / cpu->event->attr.sample_freq;

	/* A kernel is never kept waiting, so time in which this thread was does not count. */
	if (cpu->due_ns + LONGEST_WAIT_NS < now_ns)
		cpu->due_ns = now_ns + period_ns * (cpu - cpus) / cpu_count;
	for (; cpu->due_ns <= now_ns; cpu->due_ns += period_ns)
		make_sample(cpu, period_ns);
}

static void *act_as_kernel(void *unused)
{
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	for (struct timespec now;; usleep(1000)) {
		pthread_mutex_lock(&lock);
		clock_gettime(CLOCK_MONOTONIC, &now);
		for (struct cpu *cpu = cpus; cpu < cpus + cpu_count; cpu++) {
			if (cpu->page && cpu - cpus < real_count)
				learn_samples(cpu);
			else if (cpu->page && cpu->event && model_count)
				tick(cpu, now.tv_sec * SECOND_NS + now.tv_nsec);
		}
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static bool is_generated(int fd)
{
	return fd >= 0 && fd < MOST_FDS && events[fd].is_open && events[fd].cpu >= real_count;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);

	int cpu = number == SYS_perf_event_open ? (int)words[2] : -1;
	long fd = cpu >= real_count ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)
				    : REAL(syscall)(number, words[0], words[1], words[2], words[3],
						    words[4], words[5]);

	if (cpu >= 0 && fd >= 0)
		events[fd] = (struct event){ *(struct perf_event_attr *)words[0], cpu, true };
	return fd;
}

int close(int fd)
{
	if (fd >= 0 && fd < MOST_FDS)
		events[fd].is_open = false;
	return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);
	void *argument = va_arg(list, void *);
	va_end(list);
	if (!is_generated(fd))
		return REAL(ioctl)(fd, request, argument);

	struct cpu *cpu = &cpus[events[fd].cpu];

	pthread_mutex_lock(&lock);
	if (request == PERF_EVENT_IOC_ID)
		*(uint64_t *)argument = (1ULL << 40) + fd;
	else if (request == PERF_EVENT_IOC_ENABLE)
		cpu->event = &events[fd];
	else if (request == PERF_EVENT_IOC_DISABLE && cpu->event == &events[fd])
		cpu->event = NULL;
	pthread_mutex_unlock(&lock);
	return 0;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	void *bytes = is_generated(fd)
			      ? REAL(mmap64)(NULL, size, protection,
					     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
			      : REAL(mmap64)(address, size, protection, flags, fd, offset);

	if (bytes != MAP_FAILED && fd >= 0 && fd < MOST_FDS && events[fd].is_open) {
		pthread_mutex_lock(&lock);
		cpus[events[fd].cpu] = (struct cpu){ bytes, size - getpagesize(), &events[fd] };
		cpu_count = events[fd].cpu + 1;
		pthread_mutex_unlock(&lock);
	}
	return bytes;
}

int munmap(void *address, size_t size)
{
	pthread_mutex_lock(&lock);
	for (int i = 0; i < cpu_count; i++)
		if (cpus[i].page == address)
			cpus[i].page = NULL;
	pthread_mutex_unlock(&lock);
	return REAL(munmap)(address, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((constructor)) static void begin(void)
{
	pthread_t kernel;

	unsetenv("LD_PRELOAD");
	stall_after = strtoull(getenv("STALL_AFTER") ?: "0", NULL, 10);
	real_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
	pthread_create(&kernel, NULL, act_as_kernel, NULL);
}

__attribute__((destructor)) static void end(void)
{
	fprintf(stderr, "generated %llu samples for %llu ns\n", (unsigned long long)made_count,
		(unsigned long long)made_ns);
}
