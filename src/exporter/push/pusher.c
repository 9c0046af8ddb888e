#include "exporter/push/pusher.h"

#include <poll.h>

#include "exporter/push/backoff.h"
#include "exporter/push/delivery.h"
#include "exporter/push/naming.h"

#define NEVER UINT64_MAX
#define LOOK_INTERVAL_NS (8 * NS_PER_SECOND)
#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define LONGEST_PAUSE_NS (60 * NS_PER_SECOND)
/*
 * Pyroscope 2 answers only once it has stored a profile, which takes some 500 ms: too slow for a
 * thousand jobs in turn. So the next request waits for an answer only this long.
 */
#define OVERLAP_AFTER_NS (20 * NS_PER_MS)
/* Of PUSHER_STOP_NS. The rest is for the answers, without which profiles would be sent again. */
#define DRAIN_NS (2 * NS_PER_SECOND)
#define LOG_PERIOD_NS (600 * NS_PER_SECOND)

enum {
	RETRY_AFTER_LIMIT_SECONDS = 600,
	/* In each period. */
	LOG_LIMIT = 5,
	/* A longer warning would be cut short before its cause. */
	SHOWN_CGROUP_BYTES = 100,
};

enum topic {
	TOPIC_FAILURE,
	TOPIC_PUT_OFF,
	TOPIC_REFUSAL,
	TOPIC_AGE,
	TOPIC_DAMAGE,
	TOPICS
};

/* Times are on CLOCK_MONOTONIC. */
struct pusher {
	const struct pusher_options *options;
	struct push_progress *progress;
	struct client *client;
	struct queue queue;
	/* Null between files. */
	struct delivery *delivery;
	/* In seconds since 1970. */
	uint64_t start_s;

	uint64_t next_look_ns, last_post_ns, last_settled_ns;
	/* No request starts before this. */
	uint64_t pause_end_ns;
	/* Since the server last settled a profile. */
	unsigned int pauses;
	/* Until it has, requests go one at a time. */
	bool is_answering;
	bool wants_new_connection;
	/* NEVER until a stop is asked for. */
	uint64_t stop_asked_ns;

	struct log_budget {
		uint64_t until_ns;
		unsigned int used;
	} budgets[TOPICS];
	bool has_told_of_failure;
};

static void pusher_free(struct pusher *pusher)
{
	/* Its requests point into the delivery. */
	client_freep(&pusher->client);
	delivery_closep(&pusher->delivery);
	queue_free(&pusher->queue);
}

/* Consumes @error, and says whether it was shown. */
static bool warn(struct pusher *pusher, enum topic topic, struct sonde_error *error)
{
	const struct notes *notes = pusher->options->notes;
	struct log_budget *budget = &pusher->budgets[topic];
	uint64_t now_ns = clock_monotonic_ns();

	if (now_ns >= budget->until_ns)
		*budget = (struct log_budget){ now_ns + LOG_PERIOD_NS };

	bool is_shown = notes->on_warning && budget->used < LOG_LIMIT;

	if (is_shown) {
		notes->on_warning(notes->context, sonde_error_message(error));
		budget->used++;
	}
	sonde_error_free(error);
	return is_shown;
}

/* Consumes @error. Requests that were under way together count as one for the next pause. */
static void pause_after(struct pusher *pusher, struct sonde_error *error, uint64_t retry_after_s)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t asked_ns = MIN(retry_after_s, RETRY_AFTER_LIMIT_SECONDS) * NS_PER_SECOND;

	pusher->progress->failures++;
	pusher->is_answering = false;
	if (now_ns >= pusher->pause_end_ns)
		pusher->pause_end_ns =
			now_ns + backoff_ns(FIRST_PAUSE_NS, LONGEST_PAUSE_NS, pusher->pauses++);
	if (asked_ns)
		pusher->pause_end_ns = MAX(pusher->pause_end_ns,
					   now_ns + asked_ns + backoff_jitter_ns(asked_ns / 4));
	pusher->has_told_of_failure |=
		warn(pusher, TOPIC_FAILURE, error_wrap(error, "profiles wait to be pushed"));
}

static void note_settled(struct pusher *pusher)
{
	const struct notes *notes = pusher->options->notes;

	pusher->last_settled_ns = clock_monotonic_ns();
	pusher->pauses = 0;
	pusher->is_answering = true;
	if (TAKE(pusher->has_told_of_failure) && notes->on_notice)
		notes->on_notice(notes->context, "pushing goes on");
}

/* From when on the file should have been pushed: what is older than pushing itself is not late. */
static uint64_t waiting_since_s(const struct pusher *pusher, const struct layout_file *file)
{
	uint64_t since_s = 0;

	/* At worst, that sets off an alert. */
	if (pusher->options->follows)
		error_discard(pushed_since(pusher->queue.options.folder, &file->host,
					   layout_minute_s(pusher->start_s), &since_s));
	/* One that is still to come was noted by a wrong clock. */
	if (since_s > clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND)
		return file->start_s;
	return MAX(file->start_s, since_s);
}

static bool is_before_push(const struct pusher *pusher, const struct layout_file *file)
{
	return waiting_since_s(pusher, file) > file->start_s;
}

static void publish_queue(struct pusher *pusher)
{
	const struct queue *queue = &pusher->queue;

	pusher->progress->oldest_waiting_s =
		queue->files.count ? waiting_since_s(pusher, &queue->files.items->file) : 0;
	pusher->progress->waiting_files = queue->files.count;
}

static struct sonde_error *look_for_files(struct pusher *pusher)
{
	uint64_t now_ns = clock_monotonic_ns();
	/* While nothing gets through, a look only keeps the metrics fresh. */
	uint64_t interval_ns = pusher->pauses ? LONGEST_PAUSE_NS : LOOK_INTERVAL_NS;

	if (now_ns < pusher->next_look_ns)
		return NULL;
	pusher->next_look_ns =
		pusher->options->follows ? now_ns + backoff_jitter_ns(interval_ns) : NEVER;

	struct sonde_error *error = queue_refresh(&pusher->queue);
	if (error && pusher->options->follows)
		pause_after(pusher, TAKE(error), 0);
	publish_queue(pusher);
	return error;
}

static void put_off_file(struct pusher *pusher, const struct layout_file *file,
			 struct sonde_error *error)
{
	pusher->progress->failures++;
	queue_put_off(&pusher->queue, file);
	warn(pusher, TOPIC_PUT_OFF, error_wrap(error, "%s has to wait", layout_name_of(file).text));
}

static void conclude_file(struct pusher *pusher, const struct layout_file *file,
			  enum pushed_outcome outcome)
{
	const struct queue_options *options = &pusher->queue.options;
	struct sonde_error *error =
		options->ignores_past ? NULL : pushed_record(options->folder, file, outcome);

	if (error)
		put_off_file(pusher, file, error);
	else
		queue_remove(&pusher->queue, file);
	publish_queue(pusher);
}

static void open_file(struct pusher *pusher, struct layout_file file)
{
	bool is_busy = false, is_damaged = false;
	struct sonde_error *error = delivery_open(&pusher->queue, &file, pusher->options->settings,
						  &pusher->delivery, &is_busy, &is_damaged);

	if (is_damaged) {
		pusher->progress->damaged_files++;
		warn(pusher, TOPIC_DAMAGE, error_wrap(error, "a file cannot be pushed"));
		conclude_file(pusher, &file, PUSHED_DONE);
	} else if (error) {
		put_off_file(pusher, &file, error);
	} else if (is_busy) {
		put_off_file(pusher, &file, error_new(SONDE_ERROR_OTHER, "another pusher has it"));
	} else if (!pusher->delivery) {
		queue_remove(&pusher->queue, &file);
		publish_queue(pusher);
	}
}

static void close_file(struct pusher *pusher)
{
	CLEANUP(delivery_closep) struct delivery *delivery = TAKE(pusher->delivery);
	size_t left = delivery_count_left(delivery);

	if (!left) {
		conclude_file(pusher, &delivery->file, PUSHED_DONE);
	} else if (delivery->is_too_old) {
		bool is_expected = is_before_push(pusher, &delivery->file);

		pusher->progress->refused[is_expected ? REFUSAL_BEFORE_PUSH : REFUSAL_TOO_OLD] +=
			left;
		conclude_file(pusher, &delivery->file, PUSHED_TOO_OLD);
	} else {
		queue_put_off(&pusher->queue, &delivery->file);
	}
}

static struct sonde_error *explain(const struct pusher *pusher, const struct client_answer *answer,
				   const char *fate)
{
	const struct delivery_job *job = answer->context;
	const char *cgroup = job->requests->cgroup;
	size_t cut = strlen(cgroup) - MIN(strlen(cgroup), SHOWN_CGROUP_BYTES);

	return error_wrap(verdict_explain(answer), "the profile of %s%s in %s %s", cut ? "..." : "",
			  cgroup + cut, layout_name_of(&pusher->delivery->file).text, fate);
}

static void take_answer(struct pusher *pusher, const struct client_answer *answer)
{
	enum verdict verdict = verdict_of(answer);

	switch (verdict) {
	case VERDICT_ACCEPTED:
		pusher->progress->sent++;
		note_settled(pusher);
		break;
	case VERDICT_INVALID:
	case VERDICT_TOO_LARGE:
		pusher->progress->refused[verdict == VERDICT_INVALID ? REFUSAL_INVALID
								     : REFUSAL_TOO_LARGE]++;
		note_settled(pusher);
		warn(pusher, TOPIC_REFUSAL, explain(pusher, answer, "is refused"));
		break;
	case VERDICT_TOO_OLD:
		note_settled(pusher);
		warn(pusher, TOPIC_AGE,
		     error_new(SONDE_ERROR_LIMIT,
			       "%s%s is too old for the server\n"
			       "raise its reject_older_than, and run 'sonde push'",
			       layout_name_of(&pusher->delivery->file).text,
			       is_before_push(pusher, &pusher->delivery->file)
				       ? ", from before pushing began,"
				       : ""));
		break;
	case VERDICT_TOO_NEW:
	case VERDICT_TOO_MANY_SERIES:
		pusher->progress->failures++;
		warn(pusher, TOPIC_PUT_OFF, explain(pusher, answer, "has to wait"));
		break;
	case VERDICT_FAILED:
	case VERDICT_UNAVAILABLE:
		pusher->wants_new_connection |= verdict == VERDICT_UNAVAILABLE;
		pause_after(pusher, verdict_explain(answer), answer->retry_after_s);
		break;
	}

	struct sonde_error *error = delivery_settle(pusher->delivery, answer->context, verdict);
	if (error)
		pause_after(pusher, error, 0);
}

/* When the next request may start, or the next file be opened. NEVER if that takes some event. */
static uint64_t next_work_ns(struct pusher *pusher)
{
	size_t load = client_load(pusher->client);

	if (!pusher->delivery) {
		const struct queued_file *next = queue_next(&pusher->queue);

		return next ? next->due_ns : NEVER;
	}
	if (!delivery_next(pusher->delivery))
		return NEVER;
	if (!load)
		return pusher->pause_end_ns;
	if (!pusher->is_answering || load == CLIENT_REQUEST_LIMIT)
		return NEVER;
	return MAX(pusher->pause_end_ns, pusher->last_post_ns + OVERLAP_AFTER_NS);
}

static void post_next(struct pusher *pusher)
{
	if (!client_load(pusher->client) && TAKE(pusher->wants_new_connection))
		client_disconnect(pusher->client);
	pusher->last_post_ns = clock_monotonic_ns();

	struct sonde_error *error =
		delivery_post(pusher->delivery, delivery_next(pusher->delivery), pusher->client);

	/* A file of credentials may be missing for a moment, while it is replaced. */
	if (error)
		pause_after(pusher, error, 0);
}

/* Whether work that could start at @work_ns is not to be done at all. */
static bool is_too_late(const struct pusher *pusher, uint64_t work_ns, uint64_t now_ns)
{
	const struct pusher_options *options = pusher->options;

	if (pusher->stop_asked_ns != NEVER)
		return !options->drains || MAX(work_ns, now_ns) >= pusher->stop_asked_ns + DRAIN_NS;
	if (options->follows || (work_ns <= now_ns && !pusher->pauses))
		return false;
	return work_ns == NEVER ||
	       MAX(work_ns, now_ns) - pusher->last_settled_ns > options->patience_ns;
}

static struct sonde_error *wait_until(struct pusher *pusher, uint64_t deadline_ns)
{
	CLEANUP(client_answer_free) struct client_answer answer = { 0 };
	bool is_stopping = pusher->stop_asked_ns != NEVER;
	uint64_t limit_ns =
		is_stopping ? pusher->stop_asked_ns + PUSHER_STOP_NS : pusher->next_look_ns;

	TRY(client_wait(pusher->client, MIN(deadline_ns, limit_ns),
			is_stopping ? -1 : pusher->options->stop_fd, &answer));
	if (answer.context)
		take_answer(pusher, &answer);
	return NULL;
}

static void notice_stop(struct pusher *pusher)
{
	struct pollfd stop = { pusher->options->stop_fd, POLLIN };

	if (pusher->stop_asked_ns != NEVER || poll(&stop, 1, 0) <= 0)
		return;
	pusher->stop_asked_ns = clock_monotonic_ns();
	if (pusher->options->drains)
		pusher->next_look_ns = 0;
}

static struct sonde_error *step(struct pusher *pusher, bool *is_over)
{
	bool is_idle = !client_load(pusher->client);

	notice_stop(pusher);
	TRY(look_for_files(pusher));
	if (pusher->delivery && is_idle && !delivery_next(pusher->delivery))
		close_file(pusher);

	uint64_t work_ns = next_work_ns(pusher), now_ns = clock_monotonic_ns();

	if (is_too_late(pusher, work_ns, now_ns)) {
		*is_over = is_idle || now_ns - MIN(now_ns, pusher->stop_asked_ns) >= PUSHER_STOP_NS;
		/* An answer that is still to come may make it worth going on. */
		return *is_over ? NULL : wait_until(pusher, NEVER);
	}
	if (work_ns > now_ns)
		return wait_until(pusher, work_ns);
	if (pusher->delivery)
		post_next(pusher);
	else
		open_file(pusher, queue_next(&pusher->queue)->file);
	return NULL;
}

struct sonde_error *pusher_check(const struct push_settings *settings)
{
	CLEANUP(client_freep) struct client *client = NULL;

	TRY(naming_check(settings));
	return client_new(settings, &client);
}

struct sonde_error *pusher_run(const struct pusher_options *options)
{
	CLEANUP(pusher_free)
	struct pusher pusher = { options,
				 options->progress,
				 .queue.options = options->queue,
				 .start_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND,
				 .last_settled_ns = clock_monotonic_ns(),
				 .stop_asked_ns = NEVER };

	TRY(naming_check(options->settings));
	TRY(client_new(options->settings, &pusher.client));
	for (bool is_over = false; !is_over;)
		TRY(step(&pusher, &is_over));
	return NULL;
}
