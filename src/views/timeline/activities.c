#include "views/timeline/activities.h"

#include "base/compare.h"

enum {
	MINOR_BITS = 20,
	NAME_BYTES = 64,
};

/* Each comes before those that are inside it. */
static int compare_activities(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->owner, b->owner) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->end_ns, a->end_ns) ?: strcmp(a->name, b->name);
}

static struct sonde_error *begin_span(struct timeline *timeline, struct track *track,
				      const struct activity *activity)
{
	uint32_t label;

	TRY(timeline_label_measured(timeline, activity->name, &label));
	return timeline_begin(timeline, track, label, activity->start_ns, false);
}

static struct sonde_error *draw_cpu(struct timeline *timeline, const struct activity *first,
				    const struct activity *end)
{
	CLEANUP(vec_free) u64_vec open_ends = { 0 };
	char name[NAME_BYTES];
	struct track *track;

	snprintf(name, sizeof(name), "CPU %u %s", first->owner,
		 first->kind == ACTIVITY_IDLE ? "idle" : "interrupts");
	TRY(timeline_add_track(timeline, TRACK_OTHER, 0, 0, name, &track));
	for (const struct activity *activity = first;; activity++) {
		while (open_ends.count &&
		       (activity == end || *vec_last(&open_ends) <= activity->start_ns))
			TRY(timeline_end(timeline, track, open_ends.items[--open_ends.count]));
		if (activity == end)
			return NULL;
		TRY(begin_span(timeline, track, activity));
		TRY(vec_push(&open_ends, activity->end_ns));
	}
}

static void name_disk(uint32_t device, char name[NAME_BYTES], const char *rest, size_t lane)
{
	int length = snprintf(name, NAME_BYTES, "Disk %u:%u%s", device >> MINOR_BITS,
			      device & ((1U << MINOR_BITS) - 1), rest);

	if (lane)
		snprintf(name + length, NAME_BYTES - length, " (%zu)", lane + 1);
}

/* A request takes the first of the disk's tracks that is free. */
static struct sonde_error *draw_requests(struct timeline *timeline, const struct activity *first,
					 const struct activity *end)
{
	CLEANUP(vec_free)
	VEC(struct lane {
		struct track *track;
		uint64_t free_ns;
	}) lanes = { 0 };
	char name[NAME_BYTES];

	for (const struct activity *request = first; request < end; request++) {
		size_t lane = 0;

		while (lane < lanes.count && lanes.items[lane].free_ns > request->start_ns)
			lane++;
		if (lane == lanes.count) {
			name_disk(first->owner, name, "", lane);
			TRY(vec_resize(&lanes, lane + 1));
			TRY(timeline_add_track(timeline, TRACK_OTHER, 0, 0, name,
					       &lanes.items[lane].track));
		}
		lanes.items[lane].free_ns = request->end_ns;
		TRY(begin_span(timeline, lanes.items[lane].track, request));
		TRY(timeline_end(timeline, lanes.items[lane].track, request->end_ns));
	}
	return NULL;
}

static struct sonde_error *draw_queue(struct timeline *timeline, const struct activity *first,
				      const struct activity *end)
{
	CLEANUP(vec_free) u64_vec ends = { 0 };
	char name[NAME_BYTES];
	struct track *track;

	for (const struct activity *request = first; request < end; request++)
		TRY(vec_push(&ends, request->end_ns));
	vec_sort(&ends, compare_u64);
	name_disk(first->owner, name, " requests in flight", 0);
	TRY(timeline_add_track(timeline, TRACK_COUNTER, NO_THREAD, NO_THREAD, name, &track));
	for (size_t begun = 0, ended = 0; ended < ends.count;) {
		bool begins = begun < ends.count &&
			      (begun == ended || first[begun].start_ns < ends.items[ended]);
		uint64_t time_ns = begins ? first[begun++].start_ns : ends.items[ended++];

		TRY(timeline_add_value(timeline, track,
				       (struct timeline_value){ time_ns, begun - ended }));
	}
	return NULL;
}

struct sonde_error *activities_draw(activity_vec *activities, struct timeline *timeline)
{
	vec_sort(activities, compare_activities);
	for (size_t done = 0; done < activities->count;) {
		const struct activity *first = &activities->items[done];

		while (done < activities->count && activities->items[done].kind == first->kind &&
		       activities->items[done].owner == first->owner)
			done++;

		const struct activity *end = activities->items + done;

		TRY(first->kind == ACTIVITY_REQUEST ? draw_requests(timeline, first, end)
							      ?: draw_queue(timeline, first, end)
						    : draw_cpu(timeline, first, end));
	}
	return NULL;
}
