/*
 * What per-thread readers hold in common: a process has one connection to each leader, and a thread
 * has one gate. Any thread may call these. A child after fork() starts with neither, and releasing
 * what it has inherited does not disturb the parent.
 */
#pragma once

#include "share/client.h"
#include "share/gate.h"

/*
 * Unlike a thread ID, it is never used again, even by a forked copy. 0 until it has been asked for.
 */
extern __thread uint64_t session_thread_serial __attribute__((tls_model("initial-exec")));

uint64_t session_name_thread(void);

struct session;

/* @name is as for share_client_connect(). */
MUST_CHECK struct sonde_error *session_acquire(const char *name, struct session **session);
void session_release(struct session *session);

const struct share_client *session_client(const struct session *session);

MUST_CHECK struct sonde_error *session_ask(struct session *session, struct share_request request,
					   struct share_reply *reply);
void session_unwatch(struct session *session, uint64_t handle);

/* The calling thread's. */
MUST_CHECK struct sonde_error *session_acquire_gate(struct gate **gate);
void session_release_gate(struct gate *gate);
