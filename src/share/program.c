#include "share/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/dynlib.h"
#include "os/rights.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

#define LIBBPF_FUNCTIONS(X)             \
	X(bpf_map__fd)                  \
	X(bpf_map__set_max_entries)     \
	X(bpf_map__set_value_size)      \
	X(bpf_map_delete_elem)          \
	X(bpf_map_freeze)               \
	X(bpf_map_lookup_elem)          \
	X(bpf_map_update_elem)          \
	X(bpf_object__attach_skeleton)  \
	X(bpf_object__destroy_skeleton) \
	X(bpf_object__detach_skeleton)  \
	X(bpf_object__load_skeleton)    \
	X(bpf_object__open_skeleton)    \
	X(bpf_program__attach)          \
	X(bpf_program__fd)              \
	X(bpf_program__set_autoattach)  \
	X(libbpf_num_possible_cpus)     \
	X(libbpf_set_print)             \
	X(ring_buffer__consume)         \
	X(ring_buffer__free)            \
	X(ring_buffer__new)
DEFINE_DYNLIB(libbpf, LIBBPF_FUNCTIONS, "libbpf.so.1", "libbpf1", "shared counters")

/* The skeleton calls these by name. */
#define bpf_object__attach_skeleton libbpf.bpf_object__attach_skeleton
#define bpf_object__destroy_skeleton libbpf.bpf_object__destroy_skeleton
#define bpf_object__detach_skeleton libbpf.bpf_object__detach_skeleton
#define bpf_object__load_skeleton libbpf.bpf_object__load_skeleton
#define bpf_object__open_skeleton libbpf.bpf_object__open_skeleton
#include <counters_bpf.h>

/* Room for the verifier's account of a refusal, of which older kernels keep only the start. */
#define VERIFIER_LOG_BYTES (1 << 20)

struct share_program {
	struct counters_bpf *bpf;
	struct ring_buffer *calls;
	struct event_list *events;
	const struct machine *machine;
	/* For each of @events, its place on the board. Siblings share one. */
	u32_vec columns;
	uint32_t event_count, cpu_count, cgroup_count;

	/* What the calls that have been read ask for. */
	bool wants_flush;
	struct cpu_set dead_cpus;
};

void share_program_free(struct share_program *program)
{
	if (program->calls)
		libbpf.ring_buffer__free(program->calls);
	counters_bpf__destroy(program->bpf);
	vec_free(&program->columns);
	free(program);
}

static struct sonde_error *check_machine(const struct machine *machine)
{
	struct rights rights = rights_read(machine);

	if (sizeof(void *) < sizeof(uint64_t))
		return error_new(SONDE_ERROR_UNSUPPORTED, "sharing counters needs a 64-bit system");
	if (!rights.can_load_bpf || !rights.can_monitor)
		return error_new(SONDE_ERROR_PERMISSION,
				 "sharing counters needs root, or CAP_BPF and CAP_PERFMON");
	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"sharing counters needs a kernel built with CONFIG_DEBUG_INFO_BTF");
	return libbpf_load();
}

/* Siblings, one for each core type, cover all CPUs between them. */
static bool is_on_every_cpu(const struct event_list *list, const struct event *event)
{
	return event_find_sibling(event, list->events.items, list->events.count) ||
	       (!event->is_uncore && !event->on_one_core_type);
}

struct sonde_error *share_program_check(const struct event_list *events,
					const struct machine *machine)
{
	if (events->request_count > SHARE_EVENT_LIMIT)
		return error_new(SONDE_ERROR_LIMIT, "a leader shares at most %d events, not %zu",
				 SHARE_EVENT_LIMIT, events->request_count);
	vec_for_each (event, &events->events)
		if (!is_on_every_cpu(events, event))
			return error_new(SONDE_ERROR_USAGE,
					 "%s cannot be shared, because not every CPU counts it",
					 event->name);
	return check_machine(machine);
}

/* Opens the events on @cpus, or on all that are online if that is empty. */
static struct sonde_error *open_events(struct share_program *program, const struct cpu_set *cpus,
				       enum when_unsupported policy, struct notes *notes,
				       struct places *places, struct event_fds *fds)
{
	struct scope scope = { .all_cpus = true, .cpus = *cpus };

	vec_for_each (event, &program->events->events) {
		event->attr.freq = false;
		event->attr.sample_period = 0;
	}
	TRY(scope_expand(&scope, program->machine, 0, THREAD_ON_ANY_CPU, places));
	return event_list_open(program->events, places, policy, notes, fds);
}

static struct sonde_error *open_clock(const struct place *place, int *fd)
{
	struct event event = { .name = "cpu-clock",
			       .attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(event.attr) } };

	return event_open(&event, place, -1, NULL, fd);
}

static struct sonde_error *install_clock(struct share_program *program, int map_fd,
					 const struct place *place)
{
	uint32_t key = program->bpf->rodata->first_clock + place->cpu;
	CLEANUP(closep) int fd = -1;

	TRY(open_clock(place, &fd));
	if (libbpf.bpf_map_update_elem(map_fd, &key, &fd, BPF_ANY) < 0)
		return error_os(errno, "cannot share the clock of CPU %d", place->cpu);
	return NULL;
}

/* The map keeps the events open from then on, and for just as long as this process has it. */
static struct sonde_error *install_events(struct share_program *program,
					  const struct places *places, const struct event_fds *fds)
{
	int map_fd = libbpf.bpf_map__fd(program->bpf->maps.counters);

	for (size_t place = 0; place < places->list.count; place++) {
		int cpu = places->list.items[place].cpu;

		if (program->bpf->rodata->lacks_read_value)
			TRY(install_clock(program, map_fd, &places->list.items[place]));
		for (size_t i = 0; i < program->events->events.count; i++) {
			int fd = event_fd(fds, i, place);
			uint32_t key = cpu * program->event_count + program->columns.items[i];

			if (fd >= 0 && libbpf.bpf_map_update_elem(map_fd, &key, &fd, BPF_ANY) < 0)
				return error_os(errno, "cannot share %s",
						program->events->events.items[i].name);
		}
	}
	return NULL;
}

/* @asked is how each event was described before opening could change its attribute. */
static struct sonde_error *fill_board(struct share_program *program,
				      const struct share_event *asked, struct share_board *board)
{
	const struct event *previous = NULL;

	vec_for_each (event, &program->events->events) {
		if (!event->unsupported && (!previous || previous->request != event->request)) {
			board->events[board->event_count++] = asked[event->request];
			previous = event;
		}
		TRY(vec_push(&program->columns, board->event_count - 1));
	}
	if (!board->event_count)
		return error_new(SONDE_ERROR_UNSUPPORTED, "this machine has none of those events");

	int cpu_count = libbpf.libbpf_num_possible_cpus();
	if (cpu_count < 0)
		return error_os(-cpu_count, "cannot count the CPUs");
	program->cpu_count = board->cpu_count = cpu_count;
	program->event_count = board->event_count;
	return NULL;
}

static struct sonde_error *configure(struct share_program *program, bool lacks_read_value)
{
	CLEANUP(buffer_free) struct buffer mount = { 0 };
	struct counters_bpf *bpf = program->bpf;
	struct machine_identity identity;

	TRY(program->machine->identify(program->machine, &identity));
	bpf->rodata->is_arm64 = strcmp(identity.architecture, "aarch64") == 0;
	bpf->rodata->event_count = program->event_count;
	bpf->rodata->lacks_read_value = lacks_read_value;
	bpf->rodata->first_clock = program->cpu_count * program->event_count;
	bpf->rodata->follows_cgroup_v1 = !error_discard(
		machine_find_mount(program->machine, "cgroup", "perf_event", &mount));

	libbpf.bpf_map__set_max_entries(bpf->maps.counters,
					bpf->rodata->first_clock + program->cpu_count);
	libbpf.bpf_map__set_max_entries(bpf->maps.accounts,
					SHARE_CPU_ACCOUNTS + program->cpu_count);
	libbpf.bpf_map__set_value_size(bpf->maps.accounts,
				       share_account_size(program->event_count));
	libbpf.bpf_map__set_value_size(bpf->maps.seats, share_seat_size(program->event_count));
	libbpf.bpf_program__set_autoattach(bpf->progs.sonde_fentry, false);
	libbpf.bpf_program__set_autoattach(bpf->progs.sonde_kprobe, false);
	return NULL;
}

/* The verifier's log ends with its verdict and a line of statistics. */
static struct sonde_error *explain_refusal(int errnum, char *log)
{
	char *statistics = strstr(log, "\nprocessed ");

	if (!statistics)
		return error_advise(error_os(errnum, "cannot load the BPF program"),
				    "it needs Linux 5.19 or later");
	*statistics = '\0';

	const char *verdict = strrchr(log, '\n');
	return error_new(SONDE_ERROR_UNSUPPORTED, "this kernel rejects the BPF program: %s",
			 verdict ? verdict + 1 : log);
}

static struct sonde_error *load_variant(struct share_program *program, bool lacks_read_value)
{
	CLEANUP(freep) char *log = calloc(1, VERIFIER_LOG_BYTES);
	LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = log,
		    .kernel_log_size = VERIFIER_LOG_BYTES);

	if (!log)
		return error_no_memory();
	/*
	 * Unless it is given a file, libbpf seeks other architectures' types in the modules. That
	 * takes CAP_SYS_ADMIN, and older releases give up without it.
	 */
	if (!rights_read(program->machine).is_admin)
		options.btf_custom_path = KERNEL_BTF_PATH;
	counters_bpf__destroy(program->bpf);
	program->bpf = counters_bpf__open_opts(&options);
	if (!program->bpf)
		return error_os(errno, "cannot open the BPF program");
	TRY(configure(program, lacks_read_value));
	return counters_bpf__load(program->bpf) < 0 ? explain_refusal(errno, log) : NULL;
}

static struct sonde_error *load(struct share_program *program)
{
	struct sonde_error *error = load_variant(program, false);

	/* Only the verdict tells: libbpf 1.1's probe for helpers misreads newer verifiers. */
	if (error && strstr(sonde_error_message(error), "bpf_perf_event_read_value")) {
		sonde_error_free(error);
		error = load_variant(program, true);
	}
	TRY(error);

	/* From here on only the program can write to them, whoever holds a descriptor. */
	if (libbpf.bpf_map_freeze(share_program_fd(program, SHARE_FD_ACCOUNTS)) < 0 ||
	    libbpf.bpf_map_freeze(share_program_fd(program, SHARE_FD_SEATS)) < 0)
		return error_os(errno, "cannot protect the shared counters");
	return NULL;
}

static int take_call(void *context, void *data, size_t size_bytes UNUSED)
{
	struct share_program *program = context;
	uint32_t call = *(const uint32_t *)data;

	if (call == SHARE_CALL_FLUSH)
		program->wants_flush = true;
	else
		cpu_set_add(&program->dead_cpus, call);
	return 0;
}

static struct sonde_error *attach(struct share_program *program)
{
	program->calls =
		libbpf.ring_buffer__new(share_program_calls_fd(program), take_call, program, NULL);
	if (!program->calls || counters_bpf__attach(program->bpf) < 0)
		return error_os(errno, "cannot attach the BPF program");
	return share_program_flush(program);
}

static struct sonde_error *start(struct share_program *program, enum when_unsupported policy,
				 struct notes *notes, struct share_board *board)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(event_fds_close) struct event_fds fds = { 0 };
	const struct event_list *list = program->events;
	struct share_event asked[SHARE_EVENT_LIMIT];

	/* Backwards, so that the first of several siblings stands for them all. */
	for (size_t i = list->events.count; i-- > 0;)
		asked[list->events.items[i].request] = share_event_describe(&list->events.items[i]);
	TRY(open_events(program, &(struct cpu_set){ 0 }, policy, notes, &places, &fds));
	TRY(fill_board(program, asked, board));
	TRY(load(program));
	TRY(install_events(program, &places, &fds));
	return attach(program);
}

struct sonde_error *share_program_start(struct event_list *events, const struct machine *machine,
					enum when_unsupported policy, struct notes *notes,
					struct share_board *board, struct share_program **program)
{
	CLEANUP(share_program_freep) struct share_program *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	made->events = events;
	made->machine = machine;

	libbpf_print_fn_t print = libbpf.libbpf_set_print(NULL);
	struct sonde_error *error = start(made, policy, notes, board);

	libbpf.libbpf_set_print(print);
	if (!error)
		*program = TAKE(made);
	return error;
}

int share_program_fd(const struct share_program *program, enum share_descriptor which)
{
	const struct counters_bpf *bpf = program->bpf;

	if (which == SHARE_FD_FLUSH)
		return libbpf.bpf_program__fd(bpf->progs.sonde_flush);
	return libbpf.bpf_map__fd(which == SHARE_FD_SEATS ? bpf->maps.seats : bpf->maps.accounts);
}

int share_program_calls_fd(const struct share_program *program)
{
	return libbpf.bpf_map__fd(program->bpf->maps.calls);
}

static struct sonde_error *revive_cpu(struct share_program *program, int cpu)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(event_fds_close) struct event_fds fds = { 0 };
	struct cpu_set cpus = { 0 };

	TRY(cpu_set_online(program->machine, &cpus));
	if (!cpu_set_has(&cpus, cpu))
		return NULL;
	cpus = (struct cpu_set){ 0 };
	cpu_set_add(&cpus, cpu);

	/* For a moment on its way up or down, a CPU is online and takes no events. */
	if (error_discard(open_events(program, &cpus, UNSUPPORTED_IS_SKIPPED, NULL, &places, &fds)))
		return NULL;

	int flush_fd = share_program_fd(program, SHARE_FD_FLUSH);

	/* The CPU has seen this by the first flush, and takes its new baseline at the second. */
	program->bpf->bss->reviving_cpu = cpu + 1;

	struct sonde_error *error = share_flush(flush_fd, cpu, NULL);

	if (!error) {
		error = install_events(program, &places, &fds);
		error = error_first(error, share_flush(flush_fd, cpu, NULL));
	}
	program->bpf->bss->reviving_cpu = 0;
	return error;
}

struct sonde_error *share_program_answer(struct share_program *program)
{
	libbpf.ring_buffer__consume(program->calls);

	struct sonde_error *error = NULL;

	cpu_set_for_each (cpu, &program->dead_cpus)
		error = error_first(error, revive_cpu(program, cpu));
	/* Calls that were made meanwhile are out of date. A CPU that is still dead calls again. */
	libbpf.ring_buffer__consume(program->calls);
	program->dead_cpus = (struct cpu_set){ 0 };
	return TAKE(program->wants_flush) ? error_first(error, share_program_flush(program))
					  : error;
}

struct sonde_error *share_program_flush(struct share_program *program)
{
	return share_flush_all(share_program_fd(program, SHARE_FD_FLUSH), program->cpu_count);
}

static void attach_hook(struct counters_bpf *bpf)
{
	libbpf_print_fn_t print = libbpf.libbpf_set_print(NULL);

	/* The first is much the cheaper, but arm64 has it only from Linux 6.4 on. */
	bpf->links.sonde_fentry = libbpf.bpf_program__attach(bpf->progs.sonde_fentry);
	if (!bpf->links.sonde_fentry)
		bpf->links.sonde_kprobe = libbpf.bpf_program__attach(bpf->progs.sonde_kprobe);
	libbpf.libbpf_set_print(print);
}

/* Starting any event goes through the hooked function. */
static struct sonde_error *provoke_hook(void)
{
	CLEANUP(closep) int fd = -1;

	return open_clock(&(struct place){ .cpu = -1 }, &fd);
}

struct sonde_error *share_program_guard_registers(struct share_program *program)
{
	struct counters_bpf *bpf = program->bpf;

	if (!bpf->links.sonde_fentry && !bpf->links.sonde_kprobe)
		attach_hook(bpf);
	/* Where kprobes have been switched off, one can be attached and yet never run. */
	if (!bpf->bss->hook_has_run)
		TRY(provoke_hook());
	if (bpf->bss->hook_has_run)
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "the kernel allows no hook on changes to the registers");
}

struct sonde_error *share_program_add_cgroup(struct share_program *program, uint64_t id,
					     uint32_t account)
{
	int map_fd = libbpf.bpf_map__fd(program->bpf->maps.cgroups);

	if (libbpf.bpf_map_update_elem(map_fd, &id, &account, BPF_NOEXIST) < 0)
		return error_os(errno, "cannot watch another cgroup");
	program->cgroup_count++;
	program->bpf->bss->cgroup_filter[id % SHARE_FILTER_SIZE]++;
	program->bpf->bss->watches_cgroups = true;
	return NULL;
}

void share_program_remove_cgroup(struct share_program *program, uint64_t id)
{
	libbpf.bpf_map_delete_elem(libbpf.bpf_map__fd(program->bpf->maps.cgroups), &id);
	program->bpf->bss->cgroup_filter[id % SHARE_FILTER_SIZE]--;
	program->bpf->bss->watches_cgroups = --program->cgroup_count != 0;
}

struct share_tree *share_program_tree(struct share_program *program, uint32_t index)
{
	return &program->bpf->bss->trees[index];
}

bool share_program_get_task(const struct share_program *program, uint32_t tid,
			    struct share_task *task)
{
	*task = (struct share_task){ 0 };
	return !libbpf.bpf_map_lookup_elem(libbpf.bpf_map__fd(program->bpf->maps.tasks), &tid,
					   task);
}

struct sonde_error *share_program_set_task(struct share_program *program, uint32_t tid,
					   const struct share_task *task, bool existed)
{
	int map_fd = libbpf.bpf_map__fd(program->bpf->maps.tasks);

	if (!task->seat && !task->token_count) {
		libbpf.bpf_map_delete_elem(map_fd, &tid);
		return NULL;
	}
	if (libbpf.bpf_map_update_elem(map_fd, &tid, task, existed ? BPF_EXIST : BPF_NOEXIST) == 0)
		return NULL;
	if (errno == E2BIG)
		return error_new(SONDE_ERROR_LIMIT, "a leader follows at most %d tasks",
				 SHARE_TASK_LIMIT);
	return error_os(errno, "cannot watch thread %u", tid);
}
