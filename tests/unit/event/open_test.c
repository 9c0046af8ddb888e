/* Opening events on the real kernel, for this process only, and on models of other kernels. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "event/fallback.h"
#include "event/machine_local.h"
#include "event/open.h"
#include "event/parse.h"
#include "support/unit.h"

static int accept_attr(void)
{
	return dup(STDERR_FILENO);
}

/* Linux 4.4 has none of these, and its default keeps the kernel from ordinary users. */
static int linux_4_4(const struct perf_event_attr *attr, void *context UNUSED)
{
	if (attr->build_id || attr->ksymbol || attr->cgroup || attr->sample_max_stack ||
	    (attr->read_format & PERF_FORMAT_LOST) || (attr->sample_type & PERF_SAMPLE_CGROUP))
		return -EINVAL;
	if (!attr->exclude_kernel)
		return -EACCES;
	return attr->precise_ip > 1 ? -EOPNOTSUPP : accept_attr();
}

static int linux_5_15(const struct perf_event_attr *attr, void *context UNUSED)
{
	return attr->read_format & PERF_FORMAT_LOST ? -EINVAL : accept_attr();
}

static const struct perf_event_attr modern = {
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CGROUP,
	.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
	.mmap2 = 1,
	.build_id = 1,
	.ksymbol = 1,
	.cgroup = 1,
	.exclude_guest = 1,
	.precise_ip = 3,
	.sample_max_stack = 64,
};

TEST(only_what_the_kernel_lacks_is_given_up)
{
	struct event event = { .user_only_name = "cycles:Pu", .precise_max = true };
	struct perf_event_attr attr = modern, expected = modern;

	assert_int_equal(close(fallback_open(&event, &attr, linux_5_15, NULL)), 0);
	expected.read_format = PERF_FORMAT_ID;
	assert_memory_equal(&attr, &expected, sizeof(attr));

	attr = modern;
	assert_int_equal(close(fallback_open(&event, &attr, linux_4_4, NULL)), 0);
	expected = (struct perf_event_attr){ .sample_type = PERF_SAMPLE_IP,
					     .read_format = PERF_FORMAT_ID,
					     .mmap2 = 1,
					     .exclude_guest = 1,
					     .exclude_kernel = 1,
					     .exclude_hv = 1,
					     .precise_ip = 1 };
	assert_memory_equal(&attr, &expected, sizeof(attr));
}

TEST(what_the_user_chose_stands)
{
	struct perf_event_attr attr = modern;

	assert_int_equal(fallback_open(&(struct event){ 0 }, &attr, linux_4_4, NULL), -EACCES);
	attr = modern;
	attr.exclude_kernel = 1;
	assert_int_equal(fallback_open(&(struct event){ 0 }, &attr, linux_4_4, NULL), -EOPNOTSUPP);
}

struct session {
	struct event_list list;
	struct scope scope;
	struct places places;
	struct event_fds fds;
};

static void session_free(struct session *session)
{
	event_fds_close(&session->fds);
	places_free(&session->places);
	scope_free(&session->scope);
	event_list_free(&session->list);
}

static struct sonde_error *session_open(struct session *session, const char *events,
					enum when_unsupported policy)
{
	struct machine machine = machine_local(NULL);

	TRY(event_list_parse(&session->list, &machine, events));
	TRY(scope_expand(&session->scope, &machine, 0, THREAD_ON_ANY_CPU, &session->places));
	return event_list_open(&session->list, &session->places, policy, NULL, &session->fds);
}

static uint64_t read_count(int fd)
{
	uint64_t count;

	assert_int_equal(read(fd, &count, sizeof(count)), sizeof(count));
	return count;
}

TEST(a_group_outlives_an_unsupported_leader)
{
	const size_t pages = 200, page_bytes = getpagesize();
	CLEANUP(session_free) struct session session = { 0 }, strict = { 0 };
	const char *events = "{cs/config=9999/,faults,minor-faults}:u";
	char *memory = mmap(NULL, pages * page_bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_fails(session_open(&strict, events, UNSUPPORTED_FAILS), SONDE_ERROR_UNSUPPORTED,
		     "does not have the event");
	assert_ok(session_open(&session, events, UNSUPPORTED_IS_SKIPPED));
	assert_true(session.list.events.items[0].unsupported);
	assert_int_equal(session.list.events.items[2].leader, 1);

	uint64_t before = read_count(event_fd(&session.fds, 1, 0));
	for (size_t page = 0; page < pages; page++)
		memory[page * page_bytes] = 1;
	/* The sanitizer's shadow memory adds an eighth. */
	assert_in_range(read_count(event_fd(&session.fds, 1, 0)) - before, pages, pages * 5 / 4);
	munmap(memory, pages * page_bytes);
}

static void *wait_at(void *barrier)
{
	pthread_barrier_wait(barrier);
	return NULL;
}

TEST(every_thread_is_opened_once_despite_a_low_limit)
{
	enum {
		THREADS = 200
	};
	CLEANUP(session_free) struct session session = { 0 }, too_many = { 0 };
	pthread_t threads[THREADS];
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, wait_at, &barrier), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 300 }), 0);

	assert_ok(vec_push(&too_many.scope.pids, getpid()));
	assert_fails(session_open(&too_many, "cs:u,faults:u", UNSUPPORTED_FAILS), SONDE_ERROR_LIMIT,
		     "need 402 open files, but `ulimit -n` allows at most 300");

	assert_ok(vec_push(&session.scope.pids, getpid()));
	assert_ok(vec_push(&session.scope.tids, getpid()));
	assert_ok(session_open(&session, "faults:u", UNSUPPORTED_FAILS));
	assert_int_equal(session.fds.place_count, THREADS + 1);
	vec_for_each (fd, &session.fds.fds)
		assert_true(*fd >= 0);

	wait_at(&barrier);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

TEST(a_missing_process_is_named)
{
	CLEANUP(session_free) struct session session = { 0 };

	assert_ok(vec_push(&session.scope.pids, INT32_MAX));
	assert_fails(session_open(&session, "cs", UNSUPPORTED_FAILS), SONDE_ERROR_NOT_FOUND,
		     "no process 2147483647");
}

RUN_TESTS(cmocka_unit_test(only_what_the_kernel_lacks_is_given_up),
	  cmocka_unit_test(what_the_user_chose_stands),
	  cmocka_unit_test(a_group_outlives_an_unsupported_leader),
	  cmocka_unit_test(every_thread_is_opened_once_despite_a_low_limit),
	  cmocka_unit_test(a_missing_process_is_named))
