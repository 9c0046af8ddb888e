#include "exporter/push/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "exporter/push/backoff.h"

#define SWEEP_INTERVAL_NS (3600 * NS_PER_SECOND)
#define FIRST_DELAY_NS (60 * NS_PER_SECOND)
#define LONGEST_DELAY_NS (16 * FIRST_DELAY_NS)

enum {
	/* A file may appear this long after its start, and stay unchanged this long while it grows.
	 */
	LATENESS_SECONDS = 2 * LAYOUT_FILE_SECONDS
};

void queue_free(struct queue *queue)
{
	vec_free(&queue->files);
}

bool queue_wants(const struct queue *queue, enum pushed_outcome outcome)
{
	return outcome == PUSHED_NOT_YET ||
	       (outcome == PUSHED_TOO_OLD && queue->options.retries_old);
}

static int compare_by_host(const void *first, const void *second)
{
	const struct layout_file *a = first, *b = second;

	return strcmp(a->host.text, b->host.text) ?: COMPARE(a->start_s, b->start_s);
}

static int compare_by_time(const void *first, const void *second)
{
	const struct layout_file *a = first, *b = second;

	return COMPARE(a->start_s, b->start_s) ?: strcmp(a->host.text, b->host.text);
}

static struct queued_file *find(const struct queue *queue, const struct layout_file *file)
{
	return queue->files.count ? bsearch(file, queue->files.items, queue->files.count,
					    sizeof(*queue->files.items), compare_by_time)
				  : NULL;
}

struct sonde_error *queue_open_file(const struct queue *queue, const struct layout_file *file,
				    int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	layout_path(queue->options.folder, file, &path);
	TRY(buffer_check(&path));
	*fd = open(buffer_string(&path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (*fd < 0 && errno != ENOENT)
		return error_os(errno, "cannot open %s", buffer_string(&path));
	return NULL;
}

/* A writer's lock is not seen from every node, nor in the moment before it is taken. */
static bool may_change(const struct queue *queue, const struct layout_file *file, uint64_t now_s)
{
	CLEANUP(closep) int fd = -1;
	struct stat status;

	/* One that cannot be opened is queued, so that the failure is reported. */
	if (error_discard(queue_open_file(queue, file, &fd)))
		return false;
	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	return layout_file_is_growing(fd) ||
	       (!layout_file_is_finished(fd) &&
		llabs((long long)now_s - status.st_mtime) < LATENESS_SECONDS);
}

static struct sonde_error *drop_settled(const struct queue *queue, bool tidies,
					layout_file_vec *files)
{
	CLEANUP(pushed_free) struct pushed pushed = { 0 };
	struct layout_host host = { "" };
	size_t kept = 0;

	vec_sort(files, compare_by_host);
	vec_for_each (file, files) {
		if (!equal_string(file->host.text, host.text)) {
			host = file->host;
			/* It only saves a little room. */
			if (tidies)
				error_discard(pushed_tidy(queue->options.folder, &host));
			TRY(pushed_read(queue->options.folder, &host, &pushed));
		}
		if (queue_wants(queue, pushed_outcome_of(&pushed, file->start_s)))
			files->items[kept++] = *file;
	}
	files->count = kept;
	vec_sort(files, compare_by_time);
	return NULL;
}

/* The time of the last look is counted back from now, in case the clock has been set back since. */
static uint64_t earliest_news_s(const struct queue *queue, uint64_t now_ns, uint64_t now_s)
{
	uint64_t elapsed_s = (now_ns - queue->looked_ns) / NS_PER_SECOND;
	uint64_t start_s = MIN(queue->settled_until_s, now_s - MIN(now_s, elapsed_s));

	return start_s - MIN(start_s, LATENESS_SECONDS);
}

struct sonde_error *queue_refresh(struct queue *queue)
{
	const struct queue_options *options = &queue->options;
	uint64_t now_ns = clock_monotonic_ns(),
		 now_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_SECOND;
	bool sweeps = now_ns >= queue->next_sweep_ns;
	uint64_t start_s = sweeps ? 0 : earliest_news_s(queue, now_ns, now_s);
	struct layout_query query = { MAX(start_s, options->start_s), UINT64_MAX, options->host };
	CLEANUP(vec_free) layout_file_vec listed = { 0 };
	CLEANUP(vec_free) typeof(queue->files) waiting = { 0 };

	TRY(layout_list(options->folder, &query, &listed));
	if (!options->ignores_past)
		TRY(drop_settled(queue, sweeps, &listed));
	vec_for_each (file, &listed) {
		const struct queued_file *known = find(queue, file);

		if (known || !may_change(queue, file, now_s))
			TRY(vec_push(&waiting, known ? *known : (struct queued_file){ *file }));
	}
	vec_free(&queue->files);
	queue->files = TAKE(waiting);
	queue->settled_until_s = listed.count ? MIN(listed.items->start_s, now_s) : now_s;
	queue->looked_ns = now_ns;
	if (sweeps)
		queue->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
	return NULL;
}

const struct queued_file *queue_next(const struct queue *queue)
{
	const struct queued_file *first = NULL;
	uint64_t now_ns = clock_monotonic_ns();

	vec_for_each (queued, &queue->files) {
		if (queued->due_ns <= now_ns)
			return queued;
		if (!first || queued->due_ns < first->due_ns)
			first = queued;
	}
	return first;
}

void queue_remove(struct queue *queue, const struct layout_file *file)
{
	struct queued_file *queued = find(queue, file);

	if (!queued)
		return;
	memmove(queued, queued + 1, (vec_last(&queue->files) - queued) * sizeof(*queued));
	queue->files.count--;
}

void queue_put_off(struct queue *queue, const struct layout_file *file)
{
	struct queued_file *queued = find(queue, file);

	if (queued)
		queued->due_ns = clock_monotonic_ns() +
				 backoff_ns(FIRST_DELAY_NS, LONGEST_DELAY_NS, queued->attempts++);
}
