/*
 * usage: serve_past FOLDER HOST. The exporter's server of past profiles, without the sampling of a
 * whole machine that --profile-dir brings. It prints its URL, and ends when its input does.
 */
#include <poll.h>
#include <sys/epoll.h>

#include "exporter/past_profile.h"
#include "exporter/profiler.h"

static void route(void *profiler, struct http_request *request, const char *path UNUSED)
{
	if (past_request_is_meant(request))
		profiler_handle(profiler, request);
	else
		http_answer_text(request, HTTP_UNAVAILABLE, "only the past is served");
}

int main(int argc, char **argv)
{
	struct notes notes = NOTES_INIT;
	struct troubles troubles = { &notes };
	struct profiler profiler = { .troubles = &troubles,
				     .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				     .folder = argv[1],
				     .host = layout_host_of(argv[argc - 1]) };
	struct http_options options = { { "127.0.0.1:0" }, "", route, &profiler, &troubles };
	CLEANUP(http_stopp) struct http_server *server = NULL;

	if (error_discard(http_start(&options, &server)))
		return EXIT_FAILURE;
	puts(http_url(server));
	fflush(stdout);

	struct pollfd inputs[] = { { STDIN_FILENO, POLLIN },
				   { http_fd(server), POLLIN },
				   { profiler.epoll_fd, POLLIN } };

	while (poll(inputs, ARRAY_SIZE(inputs), -1) > 0 && !inputs[0].revents) {
		profiler_keep_up(&profiler);
		http_serve(server);
	}
	profiler_stop(&profiler);
	return EXIT_SUCCESS;
}
