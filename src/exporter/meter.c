#include "exporter/meter.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "count/counter_set.h"
#include "exporter/estimate.h"
#include "exporter/hierarchy.h"

const char *const method_names[] = {
	[METHOD_SHARED] = "shared",
	[METHOD_CGROUP] = "cgroup",
	[METHOD_PROCESSES] = "processes",
	NULL,
};

struct meter {
	const struct meter_context *context;
	enum method method;
	struct estimate estimate;
	/* For METHOD_SHARED. */
	struct sharing *sharing;
	struct share_watch *watch;
	/* For the others. There is no set while there is no thread to follow. */
	struct scope scope;
	struct counter_set *set;
	char folder[];
};

void meter_free(struct meter *meter)
{
	estimate_free(&meter->estimate);
	share_watch_freep(&meter->watch);
	counter_set_freep(&meter->set);
	scope_free(&meter->scope);
	free(meter);
}

static struct sonde_error *open_watch(struct meter *meter)
{
	struct stat status;

	if (stat(meter->folder, &status) < 0)
		return error_os(errno, "cannot look at %s", meter->folder);
	meter->sharing = meter->context->sharing;
	TRY(share_watch_cgroup(sharing_client(meter->sharing), status.st_ino, &meter->watch));
	return estimate_init(&meter->estimate, sharing_layout(meter->sharing));
}

static struct sonde_error *check_descriptors(const struct meter *meter)
{
	const struct count_layout *layout = counter_set_layout(meter->set);

	for (size_t place = 0; place < layout->place_count; place++)
		for (size_t i = 0; i < layout->events->events.count; i++)
			if (counter_set_fd(meter->set, i, place) >= meter->context->fd_ceiling)
				return error_new(SONDE_ERROR_LIMIT,
						 "too many files are open\nraise `ulimit -Hn`, or "
						 "count fewer events or cgroups");
	return NULL;
}

static struct sonde_error *open_set(struct meter *meter)
{
	struct counter_set_options options = { meter->context->events, &meter->scope,
					       meter->context->machine, .inherit = true };

	TRY(counter_set_open(&options, &meter->set));
	TRY(check_descriptors(meter));
	return estimate_init(&meter->estimate, counter_set_layout(meter->set));
}

/* Says whether there were any. */
static bool drop_exited(int_vec *tids)
{
	size_t before = TAKE(tids->count);

	for (size_t i = 0; i < before; i++)
		if (kill(tids->items[i], 0) == 0 || errno != ESRCH)
			tids->items[tids->count++] = tids->items[i];
	return tids->count < before;
}

static struct sonde_error *follow_threads(struct meter *meter)
{
	int_vec *tids = &meter->scope.tids;

	TRY(cgroup_list_members(meter->folder, CGROUP_THREADS, tids));
	while (tids->count) {
		struct sonde_error *error = open_set(meter);

		if (!error || sonde_error_code(error) != SONDE_ERROR_NOT_FOUND)
			return error;
		sonde_error_free(error);
		/* Otherwise all are zombies. */
		if (!drop_exited(tids))
			break;
	}
	return NULL;
}

struct sonde_error *meter_open(const struct meter_context *context, enum method method,
			       const char *folder, struct meter **meter)
{
	CLEANUP(meter_freep) struct meter *made = calloc(1, sizeof(*made) + strlen(folder) + 1);

	if (!made)
		return error_no_memory();
	made->context = context;
	made->method = method;
	strcpy(made->folder, folder);
	if (method == METHOD_SHARED) {
		TRY(open_watch(made));
	} else if (method == METHOD_PROCESSES) {
		TRY(follow_threads(made));
	} else {
		TRY(vec_push(&made->scope.cgroups, made->folder));
		TRY(open_set(made));
	}
	*meter = TAKE(made);
	return NULL;
}

struct sonde_error *meter_start(struct meter *meter)
{
	return meter->set ? counter_set_enable(meter->set) : meter_flush(meter);
}

struct sonde_error *meter_flush(const struct meter *meter)
{
	return meter->watch ? share_client_flush(sharing_client(meter->sharing)) : NULL;
}

enum method meter_method(const struct meter *meter)
{
	return meter->method;
}

struct sonde_error *meter_read(struct meter *meter, struct sonde_reading *gains)
{
	const struct sonde_reading *readings;

	if (meter->watch)
		return estimate_update(&meter->estimate, sharing_read(meter->sharing, meter->watch),
				       gains);
	if (!meter->set) {
		memset(gains, 0, meter->context->events->request_count * sizeof(*gains));
		return NULL;
	}
	TRY(counter_set_read(meter->set, &readings));
	return estimate_update(&meter->estimate, readings, gains);
}

bool meter_is_stale(const struct meter *meter)
{
	CLEANUP(vec_free) int_vec followed = { 0 };
	CLEANUP(vec_free) int_vec tids = { 0 };

	if (meter->method != METHOD_PROCESSES)
		return false;
	if (error_discard(cgroup_list_members(meter->folder, CGROUP_THREADS, &tids)) ||
	    error_discard(vec_append(&followed, meter->scope.tids.items, meter->scope.tids.count)))
		return true;
	/* One that has exited does no harm, unlike one that has moved out. */
	drop_exited(&followed);
	return tids.count != followed.count ||
	       (tids.count && memcmp(tids.items, followed.items, tids.count * sizeof(int)) != 0);
}
