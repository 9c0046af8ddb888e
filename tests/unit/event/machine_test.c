/* What is concluded about machines that exist only as a few files and one answer to every probe. */
#include <errno.h>

#include "event/doctor.h"
#include "event/parse.h"
#include "event/refusal.h"
#include "os/cgroup.h"
#include "support/unit.h"

struct model {
	const char *paranoid, *status, *uid_map, *mounts;
	bool is_android;
	int probe_errnum;
};

static struct sonde_error *model_read(const struct machine *machine, const char *path,
				      size_t limit_bytes UNUSED, struct buffer *content)
{
	const struct model *model = machine->context;
	const char *files[][2] = {
		{ "/proc/sys/kernel/perf_event_paranoid", model->paranoid },
		{ "/proc/sys/kernel/perf_event_mlock_kb", "516" },
		{ "/proc/sys/kernel/perf_event_max_sample_rate", "1000" },
		{ "/proc/self/status", model->status },
		{ "/proc/self/uid_map", model->uid_map },
		{ "/proc/self/limits", "Max locked memory  65536  65536  bytes\n" },
		{ "/proc/mounts", model->mounts },
		{ "/sys/devices/system/cpu/online", "0,2-3\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i][1] && strcmp(path, files[i][0]) == 0) {
			buffer_append_string(content, files[i][1]);
			return NULL;
		}
	}
	return error_os(ENOENT, "%s", path);
}

static struct sonde_error *model_list(const struct machine *machine UNUSED, const char *path,
				      struct arena *arena UNUSED, string_vec *names UNUSED)
{
	return error_os(ENOENT, "%s", path);
}

static struct sonde_error *model_probe(const struct machine *machine,
				       const struct perf_event_attr *attr UNUSED, int cpu UNUSED,
				       int *errnum)
{
	*errnum = ((const struct model *)machine->context)->probe_errnum;
	return NULL;
}

static struct sonde_error *model_identify(const struct machine *machine,
					  struct machine_identity *identity)
{
	identity->is_android = ((const struct model *)machine->context)->is_android;
	return NULL;
}

#define MACHINE(...)                                                             \
	(&(struct machine){ model_read, model_list, model_probe, model_identify, \
			    .context = &(struct model){ __VA_ARGS__ } })

static const char CONTAINED[] = "Name:\tsonde\nCapEff:\t00000000a80425fb\nSeccomp:\t2\n";
static const char MONITOR[] = "Name:\tsonde\nCapEff:\t0000004000000000\nSeccomp:\t0\n";
static const char ROOT[] = "Name:\tsonde\nCapEff:\t000001ffffffffff\nSeccomp:\t0\n";

static struct sonde_error *refuse(const struct machine *machine, bool with_kernel, pid_t tid,
				  int errnum)
{
	struct event event = { .name = "cycles", .attr.exclude_kernel = !with_kernel };

	return refusal_explain(machine, &event, &(struct place){ tid, tid }, false, errnum);
}

#define assert_forbidden(expression, part) assert_fails(expression, SONDE_ERROR_PERMISSION, part)

TEST(each_refusal_has_its_remedy)
{
	assert_forbidden(refuse(MACHINE("4"), false, 7, EACCES), "perf_event_paranoid=2");
	assert_forbidden(refuse(MACHINE("3"), false, 7, EACCES), "perf_event_paranoid is 3");
	assert_forbidden(refuse(MACHINE("2"), true, 7, EACCES), "perf_event_paranoid=1");
	assert_forbidden(refuse(MACHINE("2"), false, -1, EACCES), "perf_event_paranoid=0");
	assert_forbidden(refuse(MACHINE("2"), false, 7, EACCES), "process 7 belongs to another");
	assert_forbidden(refuse(MACHINE("3", .is_android = true), false, 7, EACCES),
			 "setprop security.perf_harden 0");
	assert_forbidden(refuse(MACHINE("4", CONTAINED), false, 7, EPERM), "--cap-add PERFMON");
	assert_forbidden(refuse(MACHINE("2", CONTAINED), false, 7, ENOSYS), "seccomp");
	assert_forbidden(refuse(MACHINE("3", MONITOR), true, 7, EACCES), "perf_event_paranoid=2");
	assert_forbidden(refuse(MACHINE("2", ROOT), true, 7, EACCES), "security module");
	assert_forbidden(refuse(MACHINE("2", ROOT, "0 1000 1"), true, 7, EACCES), "paranoid=1");
	assert_fails(refuse(MACHINE(NULL), true, 7, ENOSYS), SONDE_ERROR_OS, "CONFIG_PERF_EVENTS");
	assert_fails(refuse(MACHINE("2"), true, 7, EMFILE), SONDE_ERROR_LIMIT, "ulimit -n");
	assert_fails(refusal_explain_ring(MACHINE("2"), 4 << 20, EPERM), SONDE_ERROR_LIMIT,
		     "`ulimit -l` adds 64 KiB\nraise it with `ulimit -l 4096`");
}

TEST(an_invalid_event_is_told_from_its_surroundings)
{
	struct event event = { .name = "cycles" };
	struct place place = { -1, -1, .cgroup = "jobs" };

	assert_fails(refusal_explain(MACHINE("2"), &event, &place, true, EINVAL), SONDE_ERROR_LIMIT,
		     "does not fit in its group");
	assert_fails(refusal_explain(MACHINE(.probe_errnum = EINVAL), &event, &place, true, EINVAL),
		     SONDE_ERROR_UNSUPPORTED, "terms or modifiers");
	assert_fails(refusal_explain(MACHINE("2"), &event, &place, false, ENOENT),
		     SONDE_ERROR_OTHER, "cgroup.subtree_control");
	event.attr = (struct perf_event_attr){ .freq = 1, .sample_freq = 4000 };
	assert_fails(refusal_explain(MACHINE("2"), &event, &place, false, EINVAL),
		     SONDE_ERROR_LIMIT, "at most 1000 Hz");
}

TEST(doctor_sees_a_seccomp_filter)
{
	CLEANUP(diagnosis_free) struct diagnosis diagnosis = { 0 };

	assert_ok(doctor_examine(MACHINE("2", CONTAINED, .probe_errnum = EPERM), &diagnosis));
	assert_int_equal(diagnosis.checks.items->status, CHECK_BLOCKED);
	assert_non_null(strstr(diagnosis.checks.items->fix, "--cap-add PERFMON"));
}

static void count_message(void *count, const char *message UNUSED)
{
	++*(size_t *)count;
}

static void assert_default(int probe_errnum, const char *name, size_t notices)
{
	CLEANUP(event_list_free) struct event_list list = { 0 };
	CLEANUP(notes_free) struct notes notes = NOTES_INIT;
	size_t details = 0;

	notes.on_detail = count_message;
	notes.context = &details;
	assert_ok(event_list_add_default(&list, MACHINE(.probe_errnum = probe_errnum), &notes));
	assert_string_equal(list.events.items->name, name);
	assert_int_equal(details, notices);
}

TEST(the_default_is_cycles_where_they_can_be_sampled)
{
	assert_default(0, "cycles", 0);
	assert_default(EACCES, "cycles", 0);
	assert_default(ENOENT, "cpu-clock", 1);
	assert_default(EOPNOTSUPP, "cpu-clock", 1);
}

TEST(places_are_on_exactly_the_online_cpus)
{
	CLEANUP(places_free) struct places places = { 0 }, offline = { 0 };
	struct scope scope = { .all_cpus = true };

	assert_ok(scope_expand(&scope, MACHINE("2"), 0, THREAD_ON_ANY_CPU, &places));
	assert_int_equal(places.list.count, 3);
	for (int i = 0; i < 3; i++)
		assert_int_equal(places.list.items[i].cpu, ((int[]){ 0, 2, 3 })[i]);
	cpu_set_add(&scope.cpus, 1);
	assert_fails(scope_expand(&scope, MACHINE("2"), 0, THREAD_ON_ANY_CPU, &offline),
		     SONDE_ERROR_USAGE, "CPU 1 is not online; these are: 0,2-3");
}

TEST(cpu_lists)
{
	static const char *const wrong[] = { "3-1", "1-", "-1", "a", "1 2", "0-99999999999" };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct cpu_set set = { 0 };

	assert_ok(cpu_set_parse(" 8191, 62 - 65,0,1,\r\n", &set));
	cpu_set_format(&set, &text);
	assert_string_equal(buffer_string(&text), "0-1,62-65,8191");
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_fails(cpu_set_parse(wrong[i], &set), SONDE_ERROR_USAGE, wrong[i]);
}

TEST(the_cgroup_root_is_where_perf_event_is)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };

#define OTHER_MOUNTS "none /cg/unified cgroup2 rw 0 0\nnone /cg/cpu cgroup rw,cpu 0 0\n"
	assert_ok(cgroup_find_root(MACHINE(.mounts = OTHER_MOUNTS), &root));
	assert_string_equal(buffer_string(&root), "/cg/unified");
	assert_ok(cgroup_find_root(
		MACHINE(.mounts = OTHER_MOUNTS "none /cg/perf cgroup rw,perf_event 0 0\n"), &root));
	assert_string_equal(buffer_string(&root), "/cg/perf");
	assert_fails(cgroup_find_root(MACHINE(.mounts = ""), &root), SONDE_ERROR_NOT_FOUND,
		     "mount -t cgroup2");
}

RUN_TESTS(cmocka_unit_test(each_refusal_has_its_remedy),
	  cmocka_unit_test(an_invalid_event_is_told_from_its_surroundings),
	  cmocka_unit_test(doctor_sees_a_seccomp_filter),
	  cmocka_unit_test(the_default_is_cycles_where_they_can_be_sampled),
	  cmocka_unit_test(places_are_on_exactly_the_online_cpus), cmocka_unit_test(cpu_lists),
	  cmocka_unit_test(the_cgroup_root_is_where_perf_event_is))
