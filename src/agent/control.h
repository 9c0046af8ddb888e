/*
 * The socket of a detached run's process. It is there for just as long as that lives, and a request
 * reaches that process and no other, whatever has become of its PID.
 */
#pragma once

#include "agent/window.h"

/* The run's end. A zeroed one is given its @folder_fd and @window. */
struct control {
	int folder_fd;
	struct window *window;
	int listener_fd;
};

/* Answers requests, on a thread of its own, until the process ends. */
MUST_CHECK struct sonde_error *control_serve(struct control *control);

/* -1 if the run's process has gone. When it goes, poll() reports that on the descriptor. */
int control_connect(int folder_fd);

/* Acts as Ctrl-C does, and has no answer. False if the process has gone. */
bool control_interrupt(int fd);

/* The two halves of a request, so that several runs can act on theirs at the same time. */
void control_send(int fd, const struct steering *steering);
MUST_CHECK struct sonde_error *control_receive(int fd, enum window_state *state);
