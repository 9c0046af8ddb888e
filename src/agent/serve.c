#include "agent/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "agent/detached.h"
#include "agent/family.h"
#include "agent/measurement.h"
#include "agent/streams.h"
#include "base/file.h"
#include "base/parallel.h"
#include "capture/own_activity.h"
#include "event/machine_local.h"
#include "os/program.h"
#include "protocol/link.h"

enum {
	READ_BYTES = 128 << 10
};

struct agent {
	struct link *link;
	struct machine machine;
	struct streams streams;
	struct detached_site site;
	pid_t carrier;

	struct measurement_run run;
	atomic_bool has_begun_measurement;
	atomic_bool has_ended_measurement;
	/* The folder of the detached run that is being fetched, or -1. */
	int detached_fd;
	/* What ASK_READ reads, by lane. */
	int source_fds[LANE_COUNT];
};

/* One request and its answer. */
struct call {
	struct agent *agent;
	enum lane lane;
	struct wire request;
	struct wire reply;
};

static struct sonde_error *read_paths(struct call *call)
{
	const struct machine *machine = &call->agent->machine;
	CLEANUP(vec_free) string_vec paths = { 0 };

	wire_strings(&call->request, &paths);
	uint64_t limit_bytes = wire_get(&call->request);

	vec_for_each (path, &paths) {
		CLEANUP(buffer_free) struct buffer content = { 0 };
		struct sonde_error *error = machine->read(
			machine, *path, MIN(limit_bytes, FRAME_MAX_PAYLOAD_BYTES / 2), &content);

		wire_put_bytes(&call->reply, content.bytes.items, content.bytes.count);
		wire_error(&call->reply, &error);
		sonde_error_free(error);
	}
	return NULL;
}

static struct sonde_error *list_path(struct call *call)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec names = { 0 };
	const char *path;

	wire_string(&call->request, &path);
	TRY(call->agent->machine.list(&call->agent->machine, path, &arena, &names));
	wire_strings(&call->reply, &names);
	return NULL;
}

static struct sonde_error *probe(struct call *call)
{
	struct perf_event_attr attr;
	int errnum;

	wire_struct(&call->request, &attr, sizeof(attr));
	TRY(call->agent->machine.probe(&call->agent->machine, &attr, wire_get(&call->request),
				       &errnum));
	wire_put(&call->reply, errnum);
	return NULL;
}

static struct sonde_error *identify(struct call *call)
{
	struct machine_identity identity;

	TRY(call->agent->machine.identify(&call->agent->machine, &identity));
	wire_identity(&call->reply, &identity);
	return NULL;
}

/* The host learns of a failure from the journal, in its place among the results. */
static struct sonde_error *run_measurement(struct call *call)
{
	struct agent *agent = call->agent;
	struct measurement_run *run = &agent->run;

	if (atomic_exchange(&agent->has_begun_measurement, true))
		return error_new(SONDE_ERROR_USAGE, "a connection takes one measurement");
	wire_measurement(&call->request, &run->measurement);
	run->measurement.plan.scope.carrier = agent->carrier;
	error_discard(
		measurement_conclude(run, wire_check(&call->request) ?: measurement_perform(run)));
	agent->has_ended_measurement = true;
	closep(&run->journal_fd);
	streams_end(&agent->streams);
	return NULL;
}

static struct sonde_error *signal_measurement(struct call *call)
{
	if (call->agent->has_begun_measurement && !call->agent->has_ended_measurement)
		family_signal(wire_get(&call->request));
	return NULL;
}

static struct sonde_error *take_output(struct call *call)
{
	return streams_take_output(&call->agent->streams, &call->request, &call->reply);
}

static struct sonde_error *give_input(struct call *call)
{
	return streams_give_input(&call->agent->streams, &call->request);
}

static struct sonde_error *part(struct call *call UNUSED)
{
	_exit(EXIT_SUCCESS);
}

static int *vacate_source(struct agent *agent, enum lane lane)
{
	closep(&agent->source_fds[lane]);
	return &agent->source_fds[lane];
}

static struct sonde_error *open_file(struct call *call)
{
	struct agent *agent = call->agent;
	struct file_request request = { 0 };
	int *fd = vacate_source(agent, call->lane);

	wire_file_request(&call->request, &request);
	TRY(wire_check(&call->request));
	if (agent->detached_fd >= 0)
		return detached_open_file(agent->detached_fd, &request, fd);
	if (!agent->run.recording.capture)
		return error_new(SONDE_ERROR_USAGE, "nothing was recorded");
	TRY(capture_fetch(agent->run.recording.capture, &request, fd));
	/* A held file's descriptors share their position. */
	lseek(*fd, 0, SEEK_SET);
	return NULL;
}

static struct sonde_error *open_program(struct call *call)
{
	int *fd = vacate_source(call->agent, call->lane);
	struct stat status;
	const char *name;

	wire_string(&call->request, &name);
	TRY(wire_check(&call->request));
	*fd = program_open(name);
	if (*fd < 0 || fstat(*fd, &status) < 0)
		return error_new(SONDE_ERROR_NOT_FOUND, "cannot read '%s' on the device", name);
	wire_put(&call->reply, status.st_dev);
	wire_put(&call->reply, status.st_ino);
	return NULL;
}

static struct sonde_error *read_source(struct call *call)
{
	struct buffer *reply = &call->reply.bytes;
	int fd = call->agent->source_fds[call->lane];

	TRY(vec_reserve(&reply->bytes, READ_BYTES));
	if (call->lane == LANE_FILE)
		return fd_read_fully(fd, reply->bytes.items, READ_BYTES, &reply->bytes.count, "it");
	ssize_t count = TEMP_FAILURE_RETRY(read(fd, reply->bytes.items, READ_BYTES));

	if (count < 0)
		return error_os(errno, "cannot read the run's data");
	reply->bytes.count = count;
	return NULL;
}

static const char *get_label(struct call *call)
{
	const char *label;

	wire_string(&call->request, &label);
	return label;
}

static struct sonde_error *start_detached(struct call *call)
{
	CLEANUP(measurement_free) struct measurement measurement = { 0 };
	const char *label = get_label(call);
	bool is_paused = wire_get(&call->request);

	wire_measurement(&call->request, &measurement);
	TRY(wire_check(&call->request));
	return detached_start(&call->agent->site, label, is_paused, &measurement);
}

static struct sonde_error *steer_detached(struct call *call)
{
	CLEANUP(steering_free) struct steering steering = { 0 };

	wire_steering(&call->request, &steering);
	wire_require(&call->request, steering.action != STEER_STOP);
	TRY(wire_check(&call->request));
	return detached_steer(&call->agent->site, &steering);
}

static struct sonde_error *stop_detached(struct call *call)
{
	return detached_stop(&call->agent->site, get_label(call));
}

static struct sonde_error *remove_detached(struct call *call)
{
	return detached_remove(&call->agent->site, get_label(call));
}

static struct sonde_error *open_detached(struct call *call)
{
	struct agent *agent = call->agent;

	closep(&agent->detached_fd);
	TRY(detached_open(&agent->site, get_label(call), &agent->detached_fd, &call->reply));
	return run_folder_read(agent->detached_fd, RUN_JOURNAL, vacate_source(agent, LANE_JOURNAL));
}

static struct sonde_error *open_detached_output(struct call *call)
{
	return run_folder_read(call->agent->detached_fd,
			       wire_get(&call->request) == STDOUT_FILENO ? RUN_STDOUT : RUN_STDERR,
			       vacate_source(call->agent, call->lane));
}

static struct sonde_error *list_detached(struct call *call)
{
	return detached_list(&call->agent->site, &call->reply);
}

static struct sonde_error *(*const handlers[MESSAGE_TYPE_COUNT])(struct call *call) = {
	[ASK_READ_PATHS] = read_paths,
	[ASK_LIST_PATH] = list_path,
	[ASK_PROBE] = probe,
	[ASK_IDENTITY] = identify,
	[ASK_RUN] = run_measurement,
	[ASK_SIGNAL] = signal_measurement,
	[ASK_OUTPUT] = take_output,
	[ASK_INPUT] = give_input,
	[ASK_GOODBYE] = part,
	[ASK_OPEN_FILE] = open_file,
	[ASK_OPEN_PROGRAM] = open_program,
	[ASK_READ] = read_source,
	[ASK_START_DETACHED] = start_detached,
	[ASK_STEER_DETACHED] = steer_detached,
	[ASK_STOP_DETACHED] = stop_detached,
	[ASK_REMOVE_DETACHED] = remove_detached,
	[ASK_OPEN_DETACHED] = open_detached,
	[ASK_OPEN_DETACHED_OUTPUT] = open_detached_output,
	[ASK_LIST_DETACHED] = list_detached,
};

static void call_free(struct call *call)
{
	wire_free(&call->request);
	wire_free(&call->reply);
}

/* Fails only if the link has. */
static struct sonde_error *answer_next(struct agent *agent, enum lane lane)
{
	CLEANUP(call_free) struct call call = { agent, lane };
	CLEANUP(sonde_error_freep) struct sonde_error *error = NULL;
	struct link_frame frame = { 0 };

	TRY(link_receive(agent->link, lane, &frame));
	wire_begin_reading(&call.request, &frame.payload);
	if (frame.label.type < MESSAGE_TYPE_COUNT && handlers[frame.label.type])
		error = handlers[frame.label.type](&call);
	else
		error = error_new(SONDE_ERROR_UNSUPPORTED, "the agent knows no such request");
	/* The journal's entries are compressed already. */
	if (!error)
		error = link_send(agent->link, (struct frame_label){ lane, REPLY_DONE },
				  &call.reply.bytes, lane != LANE_JOURNAL);
	if (!error)
		return NULL;
	wire_free(&call.reply);
	wire_error(&call.reply, &error);
	return link_send(agent->link, (struct frame_label){ lane, REPLY_FAILED }, &call.reply.bytes,
			 false);
}

struct server {
	struct agent *agent;
	enum lane lane;
	pthread_t thread;
};

/* The lane of queries ends the process, as the others may be stuck in a request for good. */
static void *serve_lane(void *context)
{
	const struct server *server = context;

	while (!error_discard(answer_next(server->agent, server->lane)))
		continue;
	if (server->lane != LANE_QUERY)
		return NULL;
	if (server->agent->has_begun_measurement)
		family_end();
	_exit(EXIT_SUCCESS);
}

static struct sonde_error *open_journal(struct agent *agent)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_os(errno, "cannot make a pipe");
	agent->source_fds[LANE_JOURNAL] = ends[0];
	agent->run = (struct measurement_run){ .journal_fd = ends[1], .is_watched = true };
	return NULL;
}

struct sonde_error *serve(const char *program, const char *folder, uint64_t silence_ns)
{
	static const char ready[] = "\n" PROTOCOL_MARK "ready " PROTOCOL_VERSION "\n";
	static struct server servers[LANE_COUNT];
	static struct agent agent;
	int input_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	int output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	agent.machine = machine_local(NULL);
	agent.site = (struct detached_site){ program, folder };
	agent.detached_fd = -1;
	agent.carrier = own_activity_find_carrier();
	for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
		agent.source_fds[lane] = -1;
		servers[lane] = (struct server){ &agent, lane };
	}
	TRY(family_found());
	TRY(open_journal(&agent));
	TRY(streams_open(&agent.streams));
	TRY(fd_write_fully(output_fd, ready, strlen(ready), "to the host"));
	TRY(link_open(input_fd, output_fd, silence_ns, &agent.link));
	for (enum lane lane = 0; lane < LANE_COUNT; lane++)
		if (lane != LANE_MEASUREMENT)
			TRY(thread_start_deaf(&servers[lane].thread, serve_lane, &servers[lane]));
	serve_lane(&servers[LANE_MEASUREMENT]);
	pthread_join(servers[LANE_QUERY].thread, NULL);
	return NULL;
}
