#include "share/seat.h"

#include "base/clock.h"
#include "share/session.h"

/* After this many tries at the registers, a read settles for what a flush gives. */
#define REGISTER_ATTEMPTS 4
/* How far the kernel's quick reading of CLOCK_MONOTONIC may be from the vDSO's. */
#define CLOCK_TOLERANCE_NS (10 * NS_PER_US)

struct seat {
	struct share_session *session;
	const struct share_client *client;
	/* Null until the leader has granted it. */
	const volatile struct share_seat *shared;
	uint64_t handle;
	uint32_t tid;

	/* Exactly one of these is set. */
	struct register_gate *gate;
	struct sonde_error *obstacle;

	struct live *live;
	/*
	 * For each of the reader's events: its place on the board, and what to add to its totals.
	 */
	uint32_t columns[SHARE_EVENT_LIMIT];
	struct thread_sample offsets;
};

void seat_release(struct seat *seat)
{
	seat->live->user = LIVE_OFF;
	if (seat->gate)
		share_session_release_gate(seat->gate);
	if (seat->shared)
		share_session_unwatch(seat->session, seat->handle);
	if (seat->session)
		share_session_release(seat->session);
	sonde_error_free(seat->obstacle);
	free(seat);
}

const char *seat_obstacle(const struct seat *seat)
{
	return seat->obstacle ? sonde_error_message(seat->obstacle) : NULL;
}

/* Consumes @obstacle, which may be null. */
static void forgo_registers(struct seat *seat, struct sonde_error *obstacle)
{
	if (!obstacle)
		return;
	if (seat->gate)
		share_session_release_gate(TAKE(seat->gate));
	seat->obstacle = error_first(seat->obstacle, obstacle);
}

static struct sonde_error *leader_gone(void)
{
	return error_new(SONDE_ERROR_NOT_FOUND, "the leader has ended");
}

/* Copies the totals as they were at the seat's latest change, and returns its number. */
static uint32_t copy_totals(const struct seat *seat, struct thread_sample *sample)
{
	const volatile struct share_seat *shared = seat->shared;
	uint32_t sequence;

	do {
		sequence = shared->sequence;
		for (size_t i = 0; i < seat->live->count; i++) {
			struct share_total total = shared->events[seat->columns[i]].total;
			const struct sonde_reading *offset = &seat->offsets.readings[i];

			sample->readings[i] =
				(struct sonde_reading){ offset->count + total.count,
							offset->enabled_ns + total.running_ns +
								total.waiting_ns,
							offset->running_ns + total.running_ns };
		}
		sample->cpu_time_ns = seat->offsets.cpu_time_ns + shared->cpu_time_ns;
	} while (shared->sequence != sequence);
	return sequence;
}

static struct sonde_error *flush(const struct seat *seat)
{
	uint32_t sequence = seat->shared->sequence;

	if (!share_client_is_alive(seat->client))
		return leader_gone();
	TRY(share_flush(seat->client->flush_fd, -1, NULL));
	if (seat->shared->sequence == sequence || seat->shared->tid != seat->tid)
		return error_new(SONDE_ERROR_NOT_FOUND, "the leader has dropped this thread");
	return NULL;
}

static struct sonde_error *read_by_flush(const struct seat *seat, struct thread_sample *sample)
{
	TRY(flush(seat));
	copy_totals(seat, sample);
	return share_client_is_alive(seat->client) ? NULL : leader_gone();
}

/* Fills in the fast path as of now, and takes a first sample with it. */
static bool read_by_registers(const struct seat *seat, struct thread_sample *sample)
{
	const volatile struct share_seat *shared = seat->shared;
	struct live *live = seat->live;

	live->sequence = copy_totals(seat, sample);
	if (shared->is_stale || shared->tid != seat->tid)
		return false;

	int64_t passed_ns = clock_monotonic_ns() - shared->stamp_ns;

	live->ticks = register_read_clock();
	passed_ns = MAX(passed_ns, 0);
	live->start_cpu_time_ns = sample->cpu_time_ns += passed_ns;
	for (size_t i = 0; i < live->count; i++) {
		struct live_event *event = &live->events[i];

		event->index = shared->events[seat->columns[i]].index;
		/* A register that is newer than this code, such as Arm's instruction counter. */
		if (event->index > REGISTER_INDEX_LIMIT)
			return false;
		event->base = shared->events[seat->columns[i]].base;
		event->start = sample->readings[i];
		event->start = live_reading(event, event->index, 0, passed_ns);
	}
	return live_sample(live, 0, sample->readings);
}

/* Times that were carried forward from the clock can be a little ahead of the kernel's. */
static bool is_behind(const struct live *live, const struct thread_sample *sample)
{
	for (size_t i = 0; i < live->count; i++) {
		const struct sonde_reading *now = &sample->readings[i],
					   *last = &live->events[i].last;

		if (now->count < last->count || now->enabled_ns < last->enabled_ns ||
		    now->running_ns < last->running_ns)
			return true;
	}
	return sample->cpu_time_ns < live->last_cpu_time_ns;
}

struct sonde_error *seat_read(struct seat *seat, struct thread_sample *sample)
{
	struct live *live = seat->live;

	live_stop(live);
	if (seat->gate)
		forgo_registers(seat, register_gate_check(seat->gate));
	for (int attempt = 0; seat->gate && attempt < REGISTER_ATTEMPTS; attempt++) {
		if (read_by_registers(seat, sample)) {
			if (live->tick_multiplier && !is_behind(live, sample))
				live->user = share_session_thread_serial;
			return NULL;
		}
		/* If the seat has changed, the thread was only preempted. */
		if (live->sequence == seat->shared->sequence)
			TRY(flush(seat));
	}
	return read_by_flush(seat, sample);
}

bool seat_read_final(const struct seat *seat, struct thread_sample *sample,
		     uint64_t *thread_clock_ns)
{
	uint32_t sequence;

	do {
		sequence = copy_totals(seat, sample);
		*thread_clock_ns = seat->shared->thread_clock_ns;
	} while (seat->shared->sequence != sequence);
	return seat->shared->tid == seat->tid;
}

/*
 * A sample from the registers must lie between two from the kernel. That fails where the kernel
 * numbers or uses its registers in some other way than the BPF program assumes.
 */
static struct sonde_error *prove_registers(struct seat *seat)
{
	struct thread_sample before, between, after;
	uint64_t start_ns = clock_monotonic_ns();
	bool sampled = false;

	for (int attempt = 0; !sampled && attempt < 2 * REGISTER_ATTEMPTS; attempt++) {
		TRY(read_by_flush(seat, &before));
		sampled = read_by_registers(seat, &between);
	}
	TRY(read_by_flush(seat, &after));

	uint64_t stamp_ns = seat->shared->stamp_ns;
	if (stamp_ns + CLOCK_TOLERANCE_NS < start_ns ||
	    stamp_ns > clock_monotonic_ns() + CLOCK_TOLERANCE_NS)
		return error_new(
			SONDE_ERROR_UNSUPPORTED,
			"this process's clock is not the kernel's, as in a time namespace");
	for (size_t i = 0; i < seat->live->count; i++)
		if (!sampled || between.readings[i].count < before.readings[i].count ||
		    between.readings[i].count > after.readings[i].count)
			return error_new(SONDE_ERROR_UNSUPPORTED,
					 "the registers do not agree with the kernel's counts");
	return NULL;
}

static struct sonde_error *find_columns(struct seat *seat, const struct event_list *events,
					const char **without_register)
{
	const struct event *previous = NULL;

	vec_for_each (event, &events->events) {
		uint32_t *column = &seat->columns[event->request];

		if (previous && previous->request == event->request)
			continue;
		previous = event;
		TRY(share_client_find(seat->client, event, column));
		if (!seat->client->board->events[*column].has_register)
			*without_register = event->name;
	}
	return NULL;
}

static struct sonde_error *open_gate(struct seat *seat)
{
	struct live *live = seat->live;

	TRY(share_session_acquire_gate(&seat->gate));

	counter_page *page = seat->gate->page;

	live->mask = UINT64_MAX >> (64 - page->pmc_width);
	/* Without a rate, every read asks the vDSO for the time. */
	live->tick_multiplier = page->cap_user_time ? page->time_mult : 0;
	live->tick_shift = page->time_shift;
	return NULL;
}

static struct sonde_error *ask_for_seat(struct seat *seat)
{
	const struct share_client *client = seat->client;
	struct share_request request = { .kind = SHARE_WATCH_THREAD,
					 .reads_registers = seat->gate != NULL };
	struct share_reply reply;

	TRY(share_flush(client->flush_fd, -1, &seat->tid));
	request.target = seat->tid;
	TRY(share_session_ask(seat->session, request, &reply));
	seat->handle = reply.handle;
	seat->shared = (const void *)(client->seats +
				      reply.index * share_seat_size(client->board->event_count));
	seat->live->seat = seat->shared;
	seat->live->board = client->board;
	if (*reply.message)
		forgo_registers(seat, error_new(SONDE_ERROR_UNSUPPORTED, "%s", reply.message));
	return NULL;
}

static struct sonde_error *set_offsets(struct seat *seat)
{
	const struct live *live = seat->live;
	struct thread_sample first;

	TRY(flush(seat));
	TRY(seat_read(seat, &first));
	for (size_t i = 0; i < live->count; i++) {
		const struct sonde_reading *last = &live->events[i].last, *now = &first.readings[i];

		seat->offsets.readings[i] =
			(struct sonde_reading){ last->count - now->count,
						last->enabled_ns - now->enabled_ns,
						last->running_ns - now->running_ns };
	}
	seat->offsets.cpu_time_ns = live->last_cpu_time_ns - first.cpu_time_ns;
	seat->live->user = LIVE_OFF;
	return NULL;
}

struct sonde_error *seat_take(const char *name, const struct event_list *events, bool syscall_only,
			      struct live *live, struct seat **seat)
{
	CLEANUP(seat_releasep) struct seat *made = calloc(1, sizeof(*made));
	const char *without_register = NULL;

	if (!made)
		return error_no_memory();
	made->live = live;
	TRY(share_session_acquire(name, &made->session));
	made->client = share_session_client(made->session);
	TRY(find_columns(made, events, &without_register));

	if (syscall_only)
		made->obstacle = error_new(SONDE_ERROR_OTHER, "the options ask for system calls");
	else if (without_register)
		made->obstacle = error_new(SONDE_ERROR_UNSUPPORTED,
					   "%s has no register that can be read", without_register);
	else
		made->obstacle = open_gate(made);
	TRY(ask_for_seat(made));
	if (made->gate)
		forgo_registers(made, prove_registers(made));
	TRY(set_offsets(made));
	*seat = TAKE(made);
	return NULL;
}
