#include "count/counter_set.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "count/scale.h"
#include "event/open.h"

/* The counters that are opened together: those of one cgroup, of latecomers, or else all. */
struct bank {
	/* Borrows from the set's scope. */
	struct scope scope;
	struct event_fds fds;
	/* What those said last. */
	VEC(struct sonde_reading) latest;
	size_t first_place;
	/* All its threads count at that place, as a layout cannot grow. */
	bool is_pooled;
	/* Null without a cgroup. The counters pin the cgroup, so its inode number is not reused. */
	char *cgroup_path;
	ino_t cgroup_inode;
};

struct counter_set {
	struct counter_set_options options;
	VEC(struct bank) banks;
	VEC(struct place) places;
	struct count_layout layout;
	/* They outlast the descriptors. */
	VEC(struct sonde_reading) totals;
	bool enabled;
};

static void bank_free(struct bank *bank)
{
	event_fds_close(&bank->fds);
	vec_free(&bank->latest);
	free(bank->cgroup_path);
}

void counter_set_free(struct counter_set *set)
{
	vec_for_each (bank, &set->banks)
		bank_free(bank);
	vec_free(&set->banks);
	vec_free(&set->places);
	vec_free(&set->totals);
	free(set);
}

static bool starts_on_exec(const struct counter_set_options *options)
{
	return options->workload_pid && !scope_is_attached(options->scope) &&
	       !scope_is_system_wide(options->scope);
}

static void prepare_events(const struct counter_set_options *options)
{
	vec_for_each (event, &options->events->events) {
		struct perf_event_attr *attr = &event->attr;

		attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		attr->disabled = true;
		attr->enable_on_exec = starts_on_exec(options);
		attr->inherit = options->inherit && !scope_is_system_wide(options->scope);
		/* A period would bring interrupts, and throttling that loses counts. */
		attr->freq = false;
		attr->sample_period = 0;
		if (attr->exclude_kernel && event_happens_in_kernel(event))
			notes_warn(options->notes, "%s leaves out the kernel, so it may read 0",
				   event->name);
	}
}

static struct sonde_error *identify_cgroup(struct bank *bank, const struct place *place)
{
	struct stat status;
	char link[64];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", place->cgroup_fd);
	if (!bank->cgroup_path)
		bank->cgroup_path = realpath(link, NULL);
	if (!bank->cgroup_path || fstat(place->cgroup_fd, &status) < 0)
		return error_os(errno, "cannot find cgroup %s", place->cgroup);
	bank->cgroup_inode = status.st_ino;
	return NULL;
}

/* The kernel applies a clock's modifiers to its samples, but not to its count. */
static void note_modified_clocks(const struct event_list *events, struct notes *notes)
{
	bool has_other_warning = false;

	vec_for_each (event, &events->events)
		has_other_warning |= event->forced_user_only && !event_is_clock(event);
	vec_for_each (event, &events->events)
		if (event_is_clock(event) &&
		    (event->attr.exclude_kernel || event->attr.exclude_user))
			notes_weigh(
				notes, !(event->forced_user_only && has_other_warning),
				"%s is user and system time together: a clock cannot count just one",
				event->name);
}

static struct sonde_error *open_bank(const struct counter_set_options *options, struct bank *bank,
				     struct places *places, struct event_fds *fds)
{
	TRY(scope_expand(&bank->scope, options->machine, options->workload_pid, THREAD_ON_ANY_CPU,
			 places));
	if (bank->scope.cgroups.count)
		TRY(identify_cgroup(bank, places->list.items));
	TRY(event_list_open(options->events, places, UNSUPPORTED_IS_SKIPPED, options->notes, fds));
	note_modified_clocks(options->events, options->notes);
	return NULL;
}

static struct sonde_error *open_bank_on_all_threads(const struct counter_set_options *options,
						    struct bank *bank, struct places *places)
{
	for (int attempt = 1;; attempt++) {
		TRY(open_bank(options, bank, places, &bank->fds));
		if (!options->inherit ||
		    !places_lack_threads(places, &bank->scope, options->machine))
			return NULL;
		if (attempt == ATTACH_ATTEMPTS)
			break;
		event_fds_close(&bank->fds);
		places_free(places);
	}
	notes_warn(
		options->notes,
		"threads kept starting while sonde attached, and some of those may not be counted");
	return NULL;
}

static struct sonde_error *add_bank(struct counter_set *set, const char **cgroup)
{
	CLEANUP(places_free) struct places places = { 0 };

	TRY(vec_push(&set->banks, (struct bank){ .scope = *set->options.scope,
						 .first_place = set->places.count }));
	struct bank *bank = vec_last(&set->banks);
	bank->scope.cgroups = (string_vec){ .items = cgroup, .count = cgroup != NULL };
	TRY(open_bank_on_all_threads(&set->options, bank, &places));
	TRY(vec_resize(&bank->latest, bank->fds.fds.count));
	/* Opening it again must give the same places, even if more CPUs are online by then. */
	bank->scope.cpus = places.cpus;
	vec_for_each (place, &places.list)
		place->cgroup_fd = -1;
	return vec_append(&set->places, places.list.items, places.list.count);
}

static bool is_within(const char *path, const char *folder)
{
	return text_starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

static void warn_of_nested_cgroups(const struct counter_set *set)
{
	vec_for_each (outer, &set->banks)
		vec_for_each (inner, &set->banks)
			if (inner != outer && is_within(inner->cgroup_path, outer->cgroup_path))
				notes_warn(
					set->options.notes,
					"cgroup %s includes %s, so their counts must not be added",
					outer->scope.cgroups.items[0],
					inner->scope.cgroups.items[0]);
}

static bool has_core_types(const struct event_list *list)
{
	vec_for_each (event, &list->events)
		if (event->on_one_core_type)
			return true;
	return false;
}

struct sonde_error *counter_set_open(const struct counter_set_options *options,
				     struct counter_set **set)
{
	CLEANUP(counter_set_freep) struct counter_set *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	made->options = *options;
	prepare_events(options);
	vec_for_each (cgroup, &options->scope->cgroups)
		TRY(add_bank(made, cgroup));
	warn_of_nested_cgroups(made);
	if (!made->banks.count)
		TRY(add_bank(made, NULL));
	if (options->scope->app)
		TRY(vec_push(&made->places, (struct place){ .cpu = -1, .cgroup_fd = -1 }));

	made->layout.events = options->events;
	made->layout.places = made->places.items;
	made->layout.place_count = made->places.count;
	if (has_core_types(options->events))
		TRY(cpu_set_online(options->machine, &made->layout.online_cpus));
	TRY(vec_resize(&made->totals, count_layout_size(&made->layout)));
	*set = TAKE(made);
	return NULL;
}

const struct count_layout *counter_set_layout(const struct counter_set *set)
{
	return &set->layout;
}

int counter_set_fd(const struct counter_set *set, size_t event_index, size_t place_index)
{
	const struct bank *banks = set->banks.items;
	size_t next = PARTITION_POINT(i, set->banks.count, banks[i].first_place <= place_index);

	return event_fd(&banks[next - 1].fds, event_index,
			place_index - banks[next - 1].first_place);
}

static struct sonde_error *switch_bank(const struct counter_set *set, const struct bank *bank,
				       bool on)
{
	const struct event_list *list = set->options.events;

	for (size_t place = 0; place < bank->fds.place_count; place++) {
		for (size_t i = 0; i < list->events.count; i++) {
			const struct event *event = &list->events.items[i];
			int fd = event_fd(&bank->fds, i, place);

			if (fd >= 0 && (on || event->leader == i) &&
			    ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
				return error_os(errno, "cannot %s %s", on ? "start" : "stop",
						event->name);
		}
	}
	return NULL;
}

static struct sonde_error *switch_set(struct counter_set *set, bool on)
{
	set->enabled = on;
	vec_for_each (bank, &set->banks)
		TRY(switch_bank(set, bank, on));
	return NULL;
}

struct sonde_error *counter_set_enable(struct counter_set *set)
{
	return starts_on_exec(&set->options) ? NULL : switch_set(set, true);
}

struct sonde_error *counter_set_disable(struct counter_set *set)
{
	return switch_set(set, false);
}

struct sonde_error *counter_set_add_latecomers(struct counter_set *set, const struct scope *scope)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(bank_free)
	struct bank bank = { .scope = *scope,
			     .first_place = set->places.count - 1,
			     .is_pooled = true };

	TRY(vec_reserve(&set->banks, 1));
	TRY(open_bank_on_all_threads(&set->options, &bank, &places));
	TRY(vec_resize(&bank.latest, bank.fds.fds.count));
	bank.scope = (struct scope){ 0 };
	if (set->enabled)
		TRY(switch_bank(set, &bank, true));
	return vec_push(&set->banks, TAKE(bank));
}

struct sonde_error *counter_read(int fd, struct sonde_reading *reading, bool *evicted)
{
	/* The read format has the same three numbers in the same order. */
	ssize_t size = read(fd, reading, sizeof(*reading));

	*evicted = size == 0;
	return size < 0 ? error_os(errno, "cannot read a counter") : NULL;
}

static struct sonde_error *read_counter(struct counter_set *set, struct bank *bank, int fd,
					size_t event_index, size_t place)
{
	size_t index = count_layout_index(&set->layout, event_index,
					  bank->first_place + (bank->is_pooled ? 0 : place));
	struct sonde_reading *latest =
		&bank->latest.items[count_layout_index(&set->layout, event_index, place)];
	const char *name = set->options.events->events.items[event_index].name;
	struct sonde_reading now = { 0 };
	bool evicted;

	TRY_WRAP(counter_read(fd, &now, &evicted), "%s", name);
	if (evicted)
		notes_warn(set->options.notes,
			   "%s is pinned and found no free counter, so some or all of its count is "
			   "missing",
			   name);
	reading_add(&set->totals.items[index], reading_advance(latest, now));
	return NULL;
}

static struct sonde_error *read_bank(struct counter_set *set, struct bank *bank)
{
	for (size_t place = 0; place < bank->fds.place_count; place++) {
		for (size_t i = 0; i < set->options.events->events.count; i++) {
			int fd = event_fd(&bank->fds, i, place);

			if (fd >= 0)
				TRY(read_counter(set, bank, fd, i, place));
		}
	}
	return NULL;
}

struct sonde_error *counter_set_read(struct counter_set *set, const struct sonde_reading **readings)
{
	vec_for_each (bank, &set->banks)
		TRY(read_bank(set, bank));
	*readings = set->totals.items;
	return NULL;
}

/* A CPU that goes offline loses its counters for good, and their clocks stop with them. */
static bool clock_has_stopped(const struct counter_set *set, size_t place_index)
{
	struct sonde_reading before, after;
	bool evicted;

	for (size_t i = 0; i < set->options.events->events.count; i++) {
		int fd = counter_set_fd(set, i, place_index);

		if (fd >= 0 && !error_discard(counter_read(fd, &before, &evicted)) &&
		    !error_discard(counter_read(fd, &after, &evicted)) && !evicted)
			return after.enabled_ns == before.enabled_ns;
	}
	return false;
}

struct sonde_error *counter_set_check_cpus(const struct counter_set *set)
{
	const struct scope *scope = set->options.scope;
	struct cpu_set online = { 0 };

	if (!scope_is_system_wide(scope))
		return NULL;
	TRY(cpu_set_online(set->options.machine, &online));
	/* A cgroup's clock also stops whenever the cgroup is not running. */
	vec_for_each (place, &set->places)
		if (!cpu_set_has(&online, place->cpu) ||
		    (!place->cgroup && clock_has_stopped(set, place - set->places.items)))
			notes_warn(set->options.notes,
				   "CPU %d went offline, and is counted only until then",
				   place->cpu);
	cpu_set_for_each (cpu, &online)
		if (!cpu_set_count(&scope->cpus) &&
		    !cpu_set_has(&set->banks.items[0].scope.cpus, cpu))
			notes_warn(set->options.notes, "CPU %d came online, and is not counted",
				   cpu);
	return NULL;
}

static struct sonde_error *reopen_bank(struct counter_set *set, struct bank *bank)
{
	CLEANUP(places_free) struct places places = { 0 };
	CLEANUP(event_fds_close) struct event_fds fds = { 0 };
	const char *name = bank->scope.cgroups.items[0];

	TRY(read_bank(set, bank));
	TRY(open_bank(&set->options, bank, &places, &fds));
	if (fds.place_count != bank->fds.place_count)
		return error_new(SONDE_ERROR_OTHER, "a CPU has gone offline");

	event_fds_close(&bank->fds);
	bank->fds = TAKE(fds);
	memset(bank->latest.items, 0, bank->latest.count * sizeof(*bank->latest.items));
	if (set->enabled)
		TRY(switch_bank(set, bank, true));
	notes_warn(set->options.notes,
		   "cgroup %s was removed and made again; its first moments may be missing", name);
	return NULL;
}

struct sonde_error *counter_set_follow_cgroups(struct counter_set *set)
{
	struct sonde_error *error = NULL;
	struct stat status;

	vec_for_each (bank, &set->banks) {
		if (!bank->cgroup_path || stat(bank->cgroup_path, &status) < 0 ||
		    status.st_ino == bank->cgroup_inode)
			continue;

		struct sonde_error *failure = reopen_bank(set, bank);
		if (failure)
			error = error_first(error, error_wrap(failure, "cannot count %s again",
							      bank->cgroup_path));
	}
	return error;
}

/* From the top down, so that a folder made meanwhile is either reported or found. */
static struct sonde_error *watch_parents(const char *cgroup_path, int inotify_fd)
{
	CLEANUP(freep) char *path = strdup(cgroup_path);

	if (!path)
		return error_no_memory();
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (inotify_add_watch(inotify_fd, path, IN_CREATE | IN_MOVED_TO) < 0)
			return errno == ENOENT ? NULL : error_os(errno, "cannot watch %s", path);
		*slash = '/';
	}
	return NULL;
}

struct sonde_error *counter_set_watch_cgroups(const struct counter_set *set, int inotify_fd)
{
	vec_for_each (bank, &set->banks)
		if (bank->cgroup_path)
			TRY(watch_parents(bank->cgroup_path, inotify_fd));
	return NULL;
}
