/*
 * What per-thread readers hold in common: a process has one connection to each leader, and a thread
 * has one gate. Any thread may call these. A child after fork() starts with neither, and releasing
 * what it has inherited does not disturb the parent.
 */
#pragma once

#include "share/client.h"
#include "share/register_gate.h"

/*
 * Unlike a thread ID, it is never used again, even by a forked copy. 0 until it has been asked for.
 */
extern __thread uint64_t share_session_thread_serial __attribute__((tls_model("initial-exec")));

uint64_t share_session_name_thread(void);

struct share_session;

/* @name is as for share_client_connect(). */
MUST_CHECK struct sonde_error *share_session_acquire(const char *name,
						     struct share_session **session);
void share_session_release(struct share_session *session);

const struct share_client *share_session_client(const struct share_session *session);

MUST_CHECK struct sonde_error *share_session_ask(struct share_session *session,
						 struct share_request request,
						 struct share_reply *reply);
void share_session_unwatch(struct share_session *session, uint64_t handle);

/* The calling thread's. */
MUST_CHECK struct sonde_error *share_session_acquire_gate(struct register_gate **gate);
void share_session_release_gate(struct register_gate *gate);
