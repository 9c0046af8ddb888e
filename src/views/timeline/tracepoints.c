/* Each sample starts out as a mark. One that finds its other half gives that up for a span. */
#include "views/timeline/tracepoints.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/index.h"
#include "replay/payloads.h"
#include "views/timeline/activities.h"

enum {
	MAX_ROLE_FIELDS = 4,
	NAME_BYTES = 64,
	SECTOR_BYTES = 512,
	KHZ_PER_MHZ = 1000,
};

/* The state of power:cpu_idle that ends the one before. */
#define IDLE_EXIT UINT32_MAX

enum role {
	ROLE_MARK,
	ROLE_NONE,
	ROLE_FREQUENCY,
	ROLE_IDLE,
	ROLE_IRQ,
	ROLE_SOFTIRQ,
	/* An interrupt that has a tracepoint of its own, or else tells its reason in words. */
	ROLE_NAMED_IRQ,
	ROLE_REQUEST,
};

static const struct role_rule {
	const char *pattern;
	enum role role;
	bool is_end;
	const char *fields[MAX_ROLE_FIELDS + 1];
} role_rules[] = {
	{ "power:cpu_frequency", ROLE_FREQUENCY, false, { "state", "cpu_id" } },
	{ "power:cpu_idle", ROLE_IDLE, false, { "state", "cpu_id" } },
	{ "irq:irq_handler_entry", ROLE_IRQ, false, { "irq", "name" } },
	{ "irq:irq_handler_exit", ROLE_IRQ, true, { "irq" } },
	{ "irq:softirq_entry", ROLE_SOFTIRQ, false, { "vec" } },
	{ "irq:softirq_exit", ROLE_SOFTIRQ, true, { "vec" } },
	{ "irq_vectors:*_entry", ROLE_NAMED_IRQ, false, { "vector" } },
	{ "irq_vectors:*_exit", ROLE_NAMED_IRQ, true, { "vector" } },
	{ "ipi:ipi_entry", ROLE_NAMED_IRQ, false, { "reason" } },
	{ "ipi:ipi_exit", ROLE_NAMED_IRQ, true, { "reason" } },
	{ "block:block_rq_issue", ROLE_REQUEST, false, { "dev", "sector", "nr_sector", "rwbs" } },
	{ "block:block_rq_complete", ROLE_REQUEST, true, { "dev", "sector", "nr_sector" } },
};

static const char *const scheduler_events[] = {
	"sched:sched_switch",     "sched:sched_waking",       "sched:sched_wakeup",
	"sched:sched_wakeup_new", "sched:sched_stat_runtime", "sched:sched_migrate_task",
};

struct event_role {
	bool is_known, is_end;
	enum role role;
	struct trace_field fields[MAX_ROLE_FIELDS];
	/* It has no size if the format lacks it. */
	struct trace_field flags;
};

struct gathered_mark {
	/* Its text is null once it has become a part of a span. */
	struct timeline_mark mark;
	/* Into the owners. */
	uint32_t owner;
};

/* A thread, or else a CPU. */
struct mark_owner {
	bool is_cpu;
	uint32_t cpu;
	struct task task;
	VEC(struct timeline_mark) marks;
};

/* What has begun, and the mark that stands for it until it ends. */
struct opening {
	struct activity activity;
	size_t mark;
};

DEFINE_MAP(opening_map, struct quad, struct opening, hash_quad, equal_quad)

struct tracepoint_tracks {
	struct recording *recording;
	struct timeline *timeline;
	bool draws_scheduler;
	struct payload_texts texts;
	struct buffer text;
	VEC(struct event_role) roles;

	VEC(struct gathered_mark) marks;
	VEC(struct mark_owner) owners;
	struct quad_map owner_index;
	struct opening_map openings;
	activity_vec activities;
	/* By CPU, into @frequency_tracks. */
	struct index_map frequency_index;
	VEC(struct track *) frequency_tracks;
};

/* A sample, as it is being taken. */
struct hit {
	const struct sample *sample;
	const struct event_role *role;
	const char *event;
	struct task task;
	uint64_t numbers[MAX_ROLE_FIELDS];
};

static void find_role(const struct tracepoint_tracks *tracks, const struct meta_event *event,
		      struct event_role *role)
{
	struct trace_format format = { 0 };
	char name[2 * NAME_BYTES];

	*role = (struct event_role){ true };
	if (!trace_format_of_event(tracks->recording->meta, event, &format))
		return;
	if (!trace_format_field(&format, "common_flags", &role->flags))
		role->flags.size_bytes = 0;
	snprintf(name, sizeof(name), "%s:%s", format.system, format.name);
	for (size_t i = 0; tracks->draws_scheduler && i < ARRAY_SIZE(scheduler_events); i++)
		if (equal_string(name, scheduler_events[i]))
			role->role = ROLE_NONE;
	for (const struct role_rule *rule = role_rules; rule < role_rules + ARRAY_SIZE(role_rules);
	     rule++) {
		if (fnmatch(rule->pattern, name, 0) != 0 ||
		    error_discard(trace_format_fields(&format, rule->fields, role->fields)))
			continue;
		role->role = rule->role;
		role->is_end = rule->is_end;
	}
}

static struct sonde_error *keep_text(struct tracepoint_tracks *tracks, const char **text)
{
	TRY(buffer_check(&tracks->text));
	TRY(timeline_keep(tracks->timeline, buffer_string(&tracks->text), text));
	buffer_clear(&tracks->text);
	return NULL;
}

/* An interrupt has nothing to do with the thread that it happens to interrupt. */
static struct sonde_error *find_owner(struct tracepoint_tracks *tracks, const struct hit *hit,
				      uint32_t *index)
{
	const struct origin *origin = &hit->sample->origin;
	struct cursor raw = hit->sample->raw;
	bool is_cpu = origin->tid <= 0 ||
		      trace_field_number(&hit->role->flags, &raw) & TRACE_FLAGS_IN_INTERRUPT;
	struct quad key = is_cpu ? (struct quad){ 0, origin->cpu }
				 : (struct quad){ origin->tid, hit->task.generation.tid };

	TRY_INDEX(quad_map, &tracks->owner_index, key, &tracks->owners, index,
		  (struct mark_owner){ is_cpu, origin->cpu, hit->task });
	return NULL;
}

static struct sonde_error *add_mark(struct tracepoint_tracks *tracks, const struct hit *hit)
{
	const struct sample *sample = hit->sample;
	struct gathered_mark added = { { sample->origin.time_ns, MARK_INSTANT } };

	buffer_append_string(&tracks->text, hit->event);
	if (cursor_left(&sample->raw)) {
		buffer_append_string(&tracks->text, MARK_DETAIL_SEPARATOR);
		added.mark.name_length = strlen(hit->event);
	}
	TRY(payload_texts_append(&tracks->texts, &sample->origin, &hit->task, sample->raw,
				 &tracks->text));
	TRY(keep_text(tracks, &added.mark.text));
	TRY(find_owner(tracks, hit, &added.owner));
	return vec_push(&tracks->marks, added);
}

static struct sonde_error *add_frequency(struct tracepoint_tracks *tracks, const struct hit *hit)
{
	uint32_t cpu = hit->numbers[1], index;
	char name[NAME_BYTES];

	TRY_INDEX(index_map, &tracks->frequency_index, cpu, &tracks->frequency_tracks, &index,
		  NULL);

	struct track **track = &tracks->frequency_tracks.items[index];

	snprintf(name, sizeof(name), "CPU %u frequency (MHz)", cpu);
	if (!*track)
		TRY(timeline_add_track(tracks->timeline, TRACK_COUNTER, NO_THREAD, NO_THREAD, name,
				       track));
	return timeline_add_value(
		tracks->timeline, *track,
		(struct timeline_value){ hit->sample->origin.time_ns,
					 (hit->numbers[0] + KHZ_PER_MHZ / 2) / KHZ_PER_MHZ });
}

static void append_field(struct buffer *text, const struct hit *hit, size_t field)
{
	struct cursor raw = hit->sample->raw;
	struct slice value = trace_field_text(&hit->role->fields[field], &raw);

	buffer_append(text, value.bytes, value.length);
}

static struct sonde_error *name_activity(struct tracepoint_tracks *tracks, const struct hit *hit,
					 const char **name)
{
	static const char *const softirqs[] = { "HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };
	const char *own_name = strchr(hit->event, ':') ? strchr(hit->event, ':') + 1 : hit->event;
	const char *suffix = strstr(own_name, "_entry");
	struct buffer *text = &tracks->text;
	uint64_t number = hit->numbers[0];

	switch (hit->role->role) {
	case ROLE_IDLE:
		buffer_printf(text, "idle state %" PRIu64, number);
		break;
	case ROLE_IRQ:
		buffer_printf(text, "irq %" PRIu64 " ", number);
		append_field(text, hit, 1);
		break;
	case ROLE_SOFTIRQ:
		if (number < ARRAY_SIZE(softirqs))
			buffer_printf(text, "softirq %s", softirqs[number]);
		else
			buffer_printf(text, "softirq %" PRIu64, number);
		break;
	case ROLE_REQUEST:
		append_field(text, hit, 3);
		buffer_printf(text, " %" PRIu64 " bytes", hit->numbers[2] * SECTOR_BYTES);
		break;
	default:
		buffer_append(text, own_name,
			      suffix ? (size_t)(suffix - own_name) : strlen(own_name));
		if (hit->role->fields[0].type != TRACE_POINTER)
			break;
		buffer_append_string(text, " ");
		TRY(payload_texts_append(&tracks->texts, &hit->sample->origin, &hit->task,
					 hit->sample->raw, text));
	}
	return keep_text(tracks, name);
}

/* Fills in what both halves know, and returns what they are matched by. */
static struct quad identify(const struct hit *hit, struct activity *activity)
{
	enum role role = hit->role->role;
	uint64_t detail = hit->numbers[0];

	*activity = (struct activity){ ACTIVITY_INTERRUPT, hit->sample->origin.cpu,
				       hit->sample->origin.time_ns };
	if (role == ROLE_IDLE) {
		activity->kind = ACTIVITY_IDLE;
		activity->owner = hit->numbers[1];
		detail = 0;
	} else if (role == ROLE_REQUEST) {
		activity->kind = ACTIVITY_REQUEST;
		activity->owner = hit->numbers[0];
		/* A flush has no sectors, and its two ends say so differently. */
		detail = hit->numbers[2] ? hit->numbers[1] : UINT64_MAX;
	}
	return (struct quad){ (uint64_t)role << 32 | activity->owner, detail };
}

static struct sonde_error *pair(struct tracepoint_tracks *tracks, const struct hit *hit)
{
	struct opening begun = { .mark = tracks->marks.count };
	struct quad key = identify(hit, &begun.activity);

	if (!hit->role->is_end && !(hit->role->role == ROLE_IDLE && hit->numbers[0] == IDLE_EXIT)) {
		TRY(name_activity(tracks, hit, &begun.activity.name));
		TRY(opening_map_set(&tracks->openings, key, begun));
		return add_mark(tracks, hit);
	}

	struct opening *open = opening_map_find(&tracks->openings, key);

	if (!open)
		return add_mark(tracks, hit);
	open->activity.end_ns = MAX(hit->sample->origin.time_ns, open->activity.start_ns);
	tracks->marks.items[open->mark].mark.text = NULL;
	TRY(vec_push(&tracks->activities, open->activity));
	opening_map_remove(&tracks->openings, key);
	return NULL;
}

static struct sonde_error *take_sample(struct tracepoint_tracks *tracks,
				       const struct sample *sample)
{
	const struct origin *origin = &sample->origin;
	const struct meta_event *event = &tracks->recording->meta->events.items[origin->event];
	struct cursor raw = sample->raw;

	if (event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	if (origin->event >= tracks->roles.count)
		TRY(vec_resize(&tracks->roles, origin->event + 1));

	struct event_role *role = &tracks->roles.items[origin->event];
	struct hit hit = { sample, role, event->name,
			   replay_task(tracks->recording->replay, origin->pid, origin->tid,
				       MOMENT_LATEST) };

	if (!role->is_known)
		find_role(tracks, event, role);
	if (role->role == ROLE_NONE)
		return NULL;
	for (size_t i = 0; role->role != ROLE_MARK && i < MAX_ROLE_FIELDS; i++)
		if (trace_field_is_number(&role->fields[i]))
			hit.numbers[i] = trace_field_number(&role->fields[i], &raw);
	/* Of events that were only sampled, two halves need not belong together. */
	if (role->role == ROLE_MARK || raw.failed || event->attr.freq ||
	    event->attr.sample_period > 1)
		return add_mark(tracks, &hit);
	return role->role == ROLE_FREQUENCY ? add_frequency(tracks, &hit) : pair(tracks, &hit);
}

static struct sonde_error *take_record(void *context, const struct record *record)
{
	struct tracepoint_tracks *tracks = context;
	struct sample sample;

	/* An end may be among what was lost, and a later one would be taken for it. */
	if (record->type == PERF_RECORD_LOST)
		opening_map_free(&tracks->openings);
	/* The analysis reports a sample that is damaged. */
	if (record->type != PERF_RECORD_SAMPLE ||
	    error_discard(record_decode_sample(tracks->recording->meta, record, &sample)) ||
	    sample.origin.event == NO_EVENT)
		return NULL;
	return take_sample(tracks, &sample);
}

struct sonde_error *tracepoint_tracks_new(struct recording *recording, struct timeline *timeline,
					  bool draws_scheduler, struct tracepoint_tracks **result)
{
	struct tracepoint_tracks *tracks = malloc(sizeof(*tracks));

	if (!tracks)
		return error_no_memory();
	*tracks = (struct tracepoint_tracks){
		recording, timeline, draws_scheduler, { recording->meta }
	};
	vec_for_each (event, &recording->meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT)
			recording->tap = (struct record_tap){ take_record, tracks };
	*result = tracks;
	return NULL;
}

void tracepoint_tracks_free(struct tracepoint_tracks *tracks)
{
	tracks->recording->tap = (struct record_tap){ 0 };
	payload_texts_free(&tracks->texts);
	buffer_free(&tracks->text);
	vec_free(&tracks->roles);
	vec_free(&tracks->marks);
	vec_for_each (owner, &tracks->owners)
		vec_free(&owner->marks);
	vec_free(&tracks->owners);
	quad_map_free(&tracks->owner_index);
	opening_map_free(&tracks->openings);
	vec_free(&tracks->activities);
	index_map_free(&tracks->frequency_index);
	vec_free(&tracks->frequency_tracks);
	free(tracks);
}

/* @threads has the analysis's tracks by thread and generation. That of the scheduler has none. */
static struct sonde_error *find_track(const struct tracepoint_tracks *tracks,
				      const struct quad_map *threads,
				      const struct mark_owner *owner, struct track **track)
{
	const struct task *task = &owner->task;
	const uint32_t *known = quad_map_find(
		threads,
		(struct quad){ task->tid, tracks->draws_scheduler ? 0 : task->generation.tid });
	char name[NAME_BYTES];

	if (owner->is_cpu) {
		snprintf(name, sizeof(name), "CPU %u events", owner->cpu);
		return timeline_add_track(tracks->timeline, TRACK_OTHER, 0, 0, name, track);
	}
	if (known) {
		*track = tracks->timeline->tracks.items[*known];
		return NULL;
	}
	TRY(timeline_add_track(tracks->timeline, TRACK_THREAD, task->pid, task->tid, task->comm,
			       track));
	(*track)->generation = task->generation;
	return NULL;
}

struct sonde_error *tracepoint_tracks_draw(struct tracepoint_tracks *tracks)
{
	CLEANUP(quad_map_free) struct quad_map threads = { 0 };
	struct timeline *timeline = tracks->timeline;
	struct track *track;

	for (size_t i = 0; tracks->marks.count && i < timeline->tracks.count; i++) {
		track = timeline->tracks.items[i];
		if (track->kind == TRACK_THREAD)
			TRY(quad_map_set(&threads,
					 (struct quad){ track->tid, track->generation.tid }, i));
	}
	TRY(activities_draw(&tracks->activities, timeline));
	vec_for_each (gathered, &tracks->marks)
		if (gathered->mark.text)
			TRY(vec_push(&tracks->owners.items[gathered->owner].marks, gathered->mark));
	vec_for_each (owner, &tracks->owners) {
		if (!owner->marks.count)
			continue;
		TRY(find_track(tracks, &threads, owner, &track));
		TRY(timeline_merge_marks(timeline, track, owner->marks.items, owner->marks.count));
	}
	return NULL;
}
