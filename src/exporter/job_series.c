#include "exporter/job_series.h"

#include "base/clock.h"
#include "count/scale.h"

/* How long counts are held for names that are about to come, and for work that has yet to start. */
#define COMING_PATIENCE_NS (10 * NS_PER_SECOND)
#define IDLE_PATIENCE_NS (300 * NS_PER_SECOND)

struct pending_names {
	struct names_request request;
	struct identity identity;
	/* When the job appeared, and when it was last seen not to have started its work. */
	uint64_t start_ns, idle_ns;
	/* Once it has a series, the gaps between looks double from the first of these on. */
	uint64_t expected_ns, look_ns;
	struct sonde_reading held[];
};

void job_series_set_state(struct job_series *series, int state)
{
	series->state = state;
	if (series->own)
		series->own->state = state;
	if (series->ceems)
		series->ceems->state = state;
}

void job_series_add(struct job_series *series, const struct sonde_reading *gains)
{
	for (size_t i = 0; i < series->tables->own.event_count; i++) {
		reading_add(series->own ? &series->own->events[i].total : &series->naming->held[i],
			    gains[i]);
		if (series->ceems)
			reading_add(&series->ceems->events[i].total, gains[i]);
	}
}

static void release(struct job_series *series)
{
	if (series->own)
		series_release(TAKE(series->own));
	if (series->ceems)
		series_release(TAKE(series->ceems));
}

/* CEEMS has no containers or steps, and its dashboards would add them to their pods and jobs. */
static bool is_known_to_ceems(const struct identity *identity)
{
	return equal_string(identity->kind, "job") || equal_string(identity->kind, "guest") ||
	       equal_string(identity->kind, "pod");
}

static struct sonde_error *acquire_ceems(struct job_series *series, const struct identity *identity)
{
	CLEANUP(buffer_free) struct buffer labels = { 0 };

	if (!series->tables->ceems_hostname || !is_known_to_ceems(identity))
		return NULL;
	labels_append(&labels, "hostname", series->tables->ceems_hostname);
	labels_append(&labels, "manager", manager_names[identity->manager]);
	labels_append(&labels, "uuid", identity->id);
	return series_acquire(&series->tables->ceems, &labels, &series->ceems);
}

/* What has gone to a series stays there, so none of it is served twice. An error changes nothing.
 */
static struct sonde_error *take_series(struct job_series *series)
{
	const struct pending_names *naming = series->naming;
	CLEANUP(buffer_free) struct buffer labels = { 0 };
	struct identity_label pairs[IDENTITY_LABEL_LIMIT];
	size_t count = identity_labels(&naming->identity, naming->request.path, pairs);
	bool was_held = !series->own;
	struct series *own;

	for (size_t i = 0; i < count; i++)
		labels_append(&labels, pairs[i].name, pairs[i].value);
	TRY(series_acquire(&series->tables->own, &labels, &own));
	release(series);
	series->own = own;
	trouble_report(series->tables->troubles, TROUBLE_LABELS,
		       acquire_ceems(series, &naming->identity));
	job_series_set_state(series, series->state);
	if (was_held) {
		series->tables->held_count--;
		series_backdate(own, naming->start_ns);
		job_series_add(series, naming->held);
	}
	return NULL;
}

static bool is_worth_waiting(struct pending_names *naming, enum names_status status,
			     uint64_t now_ns)
{
	if (status == NAMES_NOT_DUE) {
		naming->idle_ns = now_ns;
		return now_ns - naming->start_ns < IDLE_PATIENCE_NS;
	}
	return status == NAMES_COMING && now_ns - naming->idle_ns < COMING_PATIENCE_NS;
}

static void look_for_names(struct job_series *series, bool is_last)
{
	struct troubles *troubles = series->tables->troubles;
	struct pending_names *naming = series->naming;
	uint64_t now_ns = clock_monotonic_ns();
	enum names_status status;
	CLEANUP(sonde_error_freep)
	struct sonde_error *lack = names_find(&naming->request, &naming->identity, &status);

	naming->look_ns = now_ns + (now_ns - naming->expected_ns);
	if (series->own) {
		/* Names that came too late start one new series, and not one each. */
		if (status == NAMES_COMING || status == NAMES_NOT_DUE)
			return;
	} else if (!is_last && is_worth_waiting(naming, status, now_ns)) {
		return;
	} else {
		trouble_report(troubles, TROUBLE_LABELS, TAKE(lack));
	}
	if (!trouble_report(troubles, TROUBLE_LABELS, take_series(series)) &&
	    status == NAMES_COMPLETE)
		free(TAKE(series->naming));
}

void job_series_review(struct job_series *series)
{
	if (series->naming && (!series->own || clock_monotonic_ns() >= series->naming->look_ns))
		look_for_names(series, false);
}

void job_series_expect_names(struct job_series *series)
{
	struct pending_names *naming = series->naming;

	if (naming)
		naming->expected_ns = naming->look_ns = clock_monotonic_ns();
}

struct sonde_error *job_series_open(struct job_series *series, struct job_tables *tables,
				    const struct names_request *request,
				    const struct identity *identity)
{
	struct pending_names *naming =
		calloc(1, sizeof(*naming) + tables->own.event_count * sizeof(*naming->held));

	*series = (struct job_series){ tables, .state = STATE_FAILED, .naming = naming };
	if (!naming)
		return error_no_memory();
	naming->request = *request;
	naming->identity = *identity;
	naming->start_ns = naming->idle_ns = naming->expected_ns = clock_monotonic_ns();
	tables->held_count++;
	return NULL;
}

void job_series_finish(struct job_series *series)
{
	if (!series->own)
		look_for_names(series, true);
}

void job_series_free(struct job_series *series)
{
	if (series->naming && !series->own)
		series->tables->held_count--;
	release(series);
	free(TAKE(series->naming));
}
