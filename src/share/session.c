#include "share/session.h"

#include <pthread.h>

#include "base/map.h"

struct share_session {
	struct share_client *client;
	size_t users;
	unsigned int generation;
	char name[];
};

struct thread_gate {
	struct register_gate gate;
	size_t users;
	unsigned int generation;
	uint64_t thread_serial;
};

DEFINE_MAP(gate_map, uint64_t, struct thread_gate *, hash_u64, equal_u64)

__thread uint64_t share_session_thread_serial;

static struct {
	pthread_once_t once;
	pthread_mutex_t lock;
	/*
	 * How many forks lie behind this process. What an earlier generation made is the parent's.
	 */
	unsigned int generation;
	uint64_t last_serial;
	VEC(struct share_session *) sessions;
	struct gate_map gates;
} common = { PTHREAD_ONCE_INIT, PTHREAD_MUTEX_INITIALIZER };

static void lock(void)
{
	pthread_mutex_lock(&common.lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&common.lock);
}

static void start_child(void)
{
	common.generation++;
	share_session_thread_serial = 0;
	unlock();
}

static void prepare_for_fork(void)
{
	pthread_atfork(lock, unlock, start_child);
}

/* The library's system calls are cancellation points, at which the lock would stay taken. */
static int enter(void)
{
	int cancel_state;

	pthread_once(&common.once, prepare_for_fork);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lock();
	return cancel_state;
}

static void leave(const int *cancel_state)
{
	unlock();
	pthread_setcancelstate(*cancel_state, NULL);
}

#define LOCK_UNTIL_RETURN() CLEANUP(leave) int cancel_state = enter()

uint64_t share_session_name_thread(void)
{
	LOCK_UNTIL_RETURN();

	if (!share_session_thread_serial)
		share_session_thread_serial = ++common.last_serial;
	return share_session_thread_serial;
}

static struct share_session *find_session(const char *name)
{
	vec_for_each (session, &common.sessions)
		if ((*session)->generation == common.generation &&
		    !strcmp((*session)->name, name) && share_client_is_alive((*session)->client))
			return *session;
	return NULL;
}

struct sonde_error *share_session_acquire(const char *name, struct share_session **session)
{
	const char *key = name ? name : SHARE_DEFAULT_NAME;
	LOCK_UNTIL_RETURN();

	*session = find_session(key);
	if (!*session) {
		CLEANUP(freep)
		struct share_session *made = calloc(1, sizeof(*made) + strlen(key) + 1);

		if (!made)
			return error_no_memory();
		TRY(vec_reserve(&common.sessions, 1));
		TRY(share_client_connect(name, &made->client));
		made->generation = common.generation;
		memcpy(made->name, key, strlen(key) + 1);
		*session = common.sessions.items[common.sessions.count++] = TAKE(made);
	}
	(*session)->users++;
	return NULL;
}

void share_session_release(struct share_session *session)
{
	LOCK_UNTIL_RETURN();

	if (--session->users)
		return;
	vec_for_each (other, &common.sessions)
		if (*other == session)
			*other = *vec_last(&common.sessions);
	if (!--common.sessions.count)
		vec_free(&common.sessions);
	share_client_free(session->client);
	free(session);
}

const struct share_client *share_session_client(const struct share_session *session)
{
	return session->client;
}

struct sonde_error *share_session_ask(struct share_session *session, struct share_request request,
				      struct share_reply *reply)
{
	LOCK_UNTIL_RETURN();

	return share_client_ask(session->client, request, reply);
}

void share_session_unwatch(struct share_session *session, uint64_t handle)
{
	LOCK_UNTIL_RETURN();

	if (session->generation == common.generation)
		share_client_unwatch(session->client, handle);
}

struct sonde_error *share_session_acquire_gate(struct register_gate **gate)
{
	uint64_t serial = share_session_name_thread();
	LOCK_UNTIL_RETURN();
	struct thread_gate **found = gate_map_find(&common.gates, serial);

	if (found) {
		TRY(register_gate_check(&(*found)->gate));
		(*found)->users++;
		*gate = &(*found)->gate;
		return NULL;
	}

	CLEANUP(freep) struct thread_gate *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct thread_gate){ .users = 1,
				      .generation = common.generation,
				      .thread_serial = serial };
	TRY(register_gate_open(&made->gate));

	struct sonde_error *error = gate_map_set(&common.gates, serial, made);
	if (error)
		register_gate_close(&made->gate);
	else
		*gate = &TAKE(made)->gate;
	return error;
}

void share_session_release_gate(struct register_gate *gate)
{
	struct thread_gate *held = container_of(gate, struct thread_gate, gate);
	LOCK_UNTIL_RETURN();

	if (--held->users)
		return;
	if (held->generation == common.generation)
		register_gate_close(gate);
	gate_map_remove(&common.gates, held->thread_serial);
	if (!common.gates.count)
		gate_map_free(&common.gates);
	free(held);
}
