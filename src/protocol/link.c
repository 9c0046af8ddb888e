#include "protocol/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/parallel.h"

enum {
	HEARTBEATS_PER_SILENCE = 5,
	READ_BYTES = 64 << 10
};

struct mailbox {
	VEC(struct link_frame) frames;
	pthread_cond_t changed;
};

struct link {
	int input_fd;
	int output_fd;
	int wake_fd;
	uint64_t silence_ns;
	atomic_bool is_silent;
	pthread_t thread;

	/* The thread's own. */
	struct frame_decoder decoder;
	uint64_t heard_ns;
	uint64_t spoke_ns;

	pthread_mutex_t lock;
	/* The rest is under @lock. */
	struct buffer outgoing;
	struct mailbox mailboxes[LANE_COUNT];
	struct sonde_error *failure;
};

static struct sonde_error *copy_failure(const struct link *link)
{
	return link->failure
		       ? error_new(SONDE_ERROR_OTHER, "%s", sonde_error_message(link->failure))
		       : NULL;
}

struct sonde_error *link_check(struct link *link)
{
	LOCK_SCOPE(&link->lock);
	return copy_failure(link);
}

bool link_is_silent(struct link *link)
{
	return link->is_silent;
}

void link_break(struct link *link, struct sonde_error *reason)
{
	LOCK_SCOPE(&link->lock);
	link->failure = error_first(link->failure, reason);
	for (int lane = 0; lane < LANE_COUNT; lane++)
		pthread_cond_broadcast(&link->mailboxes[lane].changed);
	eventfd_write(link->wake_fd, 1);
}

struct sonde_error *link_send(struct link *link, struct frame_label label,
			      const struct buffer *payload, bool compresses)
{
	CLEANUP(buffer_free) struct buffer bytes = { 0 };

	TRY(frame_encode(&bytes, label, payload, compresses));
	{
		LOCK_SCOPE(&link->lock);
		TRY(copy_failure(link));
		TRY(vec_append(&link->outgoing.bytes, bytes.bytes.items, bytes.bytes.count));
	}
	eventfd_write(link->wake_fd, 1);
	return NULL;
}

struct sonde_error *link_receive(struct link *link, enum lane lane, struct link_frame *frame)
{
	struct mailbox *mailbox = &link->mailboxes[lane];

	LOCK_SCOPE(&link->lock);
	while (!mailbox->frames.count) {
		TRY(copy_failure(link));
		pthread_cond_wait(&mailbox->changed, &link->lock);
	}
	frame_free(frame);
	*frame = TAKE(mailbox->frames.items[0]);
	return vec_splice(&mailbox->frames, 0, 1, NULL, 0);
}

static struct sonde_error *deliver(struct link *link, struct link_frame *frame)
{
	if (frame->label.type == MESSAGE_HEARTBEAT)
		return NULL;
	if (frame->label.lane >= LANE_COUNT)
		return error_new(SONDE_ERROR_FORMAT,
				 "a message came in a lane that does not exist");
	struct mailbox *mailbox = &link->mailboxes[frame->label.lane];

	LOCK_SCOPE(&link->lock);
	if (mailbox->frames.count == LINK_WINDOW)
		return error_new(SONDE_ERROR_LIMIT, "messages came that were not asked for");
	TRY(vec_push(&mailbox->frames, *frame));
	*frame = (struct link_frame){ 0 };
	pthread_cond_signal(&mailbox->changed);
	return NULL;
}

static struct sonde_error *read_some(struct link *link)
{
	CLEANUP(frame_free) struct link_frame frame = { 0 };
	char bytes[READ_BYTES];
	ssize_t count = read(link->input_fd, bytes, sizeof(bytes));
	bool is_whole;

	if (count < 0 && errno == EAGAIN)
		return NULL;
	if (count <= 0)
		return error_new(SONDE_ERROR_OTHER, "it was closed");
	link->heard_ns = clock_monotonic_ns();
	TRY(frame_decoder_feed(&link->decoder, bytes, count));
	for (;;) {
		TRY(frame_decoder_next(&link->decoder, &frame, &is_whole));
		if (!is_whole)
			return NULL;
		TRY(deliver(link, &frame));
	}
}

/*
 * Says whether more is waiting. A closed peer is left to the reading side, which has its last
 * words.
 */
static bool write_some(struct link *link)
{
	struct buffer *outgoing = &link->outgoing;

	LOCK_SCOPE(&link->lock);
	if (!outgoing->bytes.count)
		return false;
	ssize_t count = write(link->output_fd, outgoing->bytes.items, outgoing->bytes.count);

	if (count > 0)
		buffer_drop_front(outgoing, count);
	else if (errno != EAGAIN)
		buffer_clear(outgoing);
	link->spoke_ns = clock_monotonic_ns();
	return outgoing->bytes.count;
}

static struct sonde_error *check_pulse(struct link *link)
{
	uint64_t now_ns = clock_monotonic_ns();

	link->is_silent = now_ns - link->heard_ns > link->silence_ns;
	if (link->is_silent)
		return error_new(SONDE_ERROR_OTHER, "nothing came for %g s",
				 (double)link->silence_ns / NS_PER_SECOND);
	if (now_ns - link->spoke_ns < link->silence_ns / HEARTBEATS_PER_SILENCE)
		return NULL;
	return link_send(link, (struct frame_label){ .type = MESSAGE_HEARTBEAT },
			 &(struct buffer){ 0 }, false);
}

static struct sonde_error *take_turn(struct link *link)
{
	int beat_ms = MIN(link->silence_ns / HEARTBEATS_PER_SILENCE / NS_PER_MS + 1, INT32_MAX);
	struct pollfd polls[] = {
		{ link->input_fd, POLLIN },
		{ link->wake_fd, POLLIN },
		{ write_some(link) ? link->output_fd : -1, POLLOUT },
	};
	eventfd_t wakes;

	if (poll(polls, ARRAY_SIZE(polls), link->silence_ns ? beat_ms : -1) < 0 && errno != EINTR)
		return error_os(errno, "cannot wait for it");
	if (polls[0].revents)
		TRY(read_some(link));
	if (polls[1].revents)
		eventfd_read(link->wake_fd, &wakes);
	return link->silence_ns ? check_pulse(link) : NULL;
}

static void *carry(void *context)
{
	struct link *link = context;

	while (!error_discard(link_check(link))) {
		struct sonde_error *error = take_turn(link);

		if (error)
			link_break(link, error);
	}
	write_some(link);
	return NULL;
}

struct sonde_error *link_open(int input_fd, int output_fd, uint64_t silence_ns,
			      struct link **result)
{
	CLEANUP(freep) struct link *link = malloc(sizeof(*link));
	CLEANUP(closep) int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	uint64_t now_ns = clock_monotonic_ns();

	if (!link)
		return error_no_memory();
	if (wake_fd < 0 || fcntl(input_fd, F_SETFL, O_NONBLOCK) < 0 ||
	    fcntl(output_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_os(errno, "cannot set up the connection");
	*link = (struct link){ .input_fd = input_fd,
			       .output_fd = output_fd,
			       .wake_fd = wake_fd,
			       .silence_ns = silence_ns,
			       .heard_ns = now_ns,
			       .spoke_ns = now_ns,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	for (int lane = 0; lane < LANE_COUNT; lane++)
		pthread_cond_init(&link->mailboxes[lane].changed, NULL);
	TRY(thread_start_deaf(&link->thread, carry, link));
	take_fd(&wake_fd);
	*result = TAKE(link);
	return NULL;
}

void link_close(struct link *link)
{
	link_break(link, error_new(SONDE_ERROR_OTHER, "it was closed"));
	pthread_join(link->thread, NULL);
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		vec_for_each (frame, &link->mailboxes[lane].frames)
			frame_free(frame);
		vec_free(&link->mailboxes[lane].frames);
	}
	close(link->wake_fd);
	frame_decoder_free(&link->decoder);
	buffer_free(&link->outgoing);
	sonde_error_free(link->failure);
	free(link);
}
