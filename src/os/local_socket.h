/*
 * Sockets for whole messages between processes of one machine. Their names are abstract, so one
 * ends with its process, and Android's shell, which may make no FIFO or socket file, may have them.
 * Anyone can take a name or connect to it, so both ends have to ask who their peer is.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* These yield -1 and set errno on failure. */
int local_socket_listen(const char *name);
int local_socket_connect(const char *name);
int local_socket_accept(int listener_fd);

/* (uid_t)-1 if that is not known. */
uid_t local_socket_peer(int fd);

bool local_socket_send(int fd, const struct buffer *message);

/* Replaces the content of @message. False if the peer has gone, or if @timeout_ms have passed. */
bool local_socket_receive(int fd, int timeout_ms, struct buffer *message);
