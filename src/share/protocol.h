/*
 * What passes between a leader and its clients, on a sequenced-packet socket. A client only asks
 * for things to be watched. It reads the values from memory that it cannot write.
 */
#pragma once

#include <linux/futex.h>
#include <sonde/reading.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "event/event.h"
#include "share/maps.h"

#define SHARE_PROTOCOL_VERSION 1
#define SHARE_DEFAULT_NAME "default"

struct share_event {
	/* Only the fields that say what is counted. */
	uint64_t type, config[3], exclusions;
	/* Whether its hardware counter holds all that it has gained since it was last read. */
	uint64_t has_register;
	char name[208];
};

/* The leader's description of itself. */
struct share_board {
	uint32_t version;
	/* A robust futex: the kernel changes it, however the leader ends, before the events go. */
	uint32_t heartbeat;
	uint32_t event_count;
	/* The kernel's possible CPUs, each of which has an account. */
	uint32_t cpu_count;
	struct share_event events[SHARE_EVENT_LIMIT];
};

enum share_request_kind {
	/* The reply carries the descriptors below. */
	SHARE_HELLO,
	SHARE_STATUS,
	/* @target is a cgroup's ID. */
	SHARE_WATCH_CGROUP,
	/* @target is a thread's ID, here and in the next two. */
	SHARE_WATCH_THREAD,
	SHARE_WATCH_TREE,
	/* Adds a thread to the tree @handle. */
	SHARE_EXTEND_TREE,
	/* Has no reply. */
	SHARE_UNWATCH,
	/*
	 * Before it stops, the leader is to shut its side of the socket, and to go on counting for
	 * a while or until the client has left. The first release refuses this.
	 */
	SHARE_ASK_FOR_NOTICE,
};

enum share_descriptor {
	SHARE_FD_BOARD,
	SHARE_FD_ACCOUNTS,
	SHARE_FD_SEATS,
	SHARE_FD_FLUSH,
	SHARE_FD_COUNT,
};

union share_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(SHARE_FD_COUNT * sizeof(int))];
};

struct share_request {
	/* Comes back in the reply, so that one that is late is not taken for the next. */
	uint64_t id;
	uint64_t target;
	uint64_t handle;
	uint32_t kind;
	/* For a new tree. */
	uint8_t inherit, waits_for_exec;
	/* For a thread. */
	uint16_t reads_registers;
};

struct share_status {
	uint32_t pid, clients, cgroups, trees, threads;
};

struct share_reply {
	uint64_t id;
	uint64_t handle;
	/* Of the account or the seat. */
	uint32_t index;
	/* Someone watches it already, so the CPUs may owe it something. */
	uint32_t was_watched;
	/* An enum sonde_error_code, or 0. */
	uint32_t error_code;
	struct share_status status;
	/* The error; or, for a thread, why registers cannot be trusted. Empty otherwise. */
	char message[256];
};

/* Whole cache lines, since neighbours are written from different CPUs. */
static inline size_t share_account_size(size_t event_count)
{
	return ALIGN_UP(sizeof(struct share_account) + event_count * sizeof(struct share_total),
			64);
}

static inline size_t share_seat_size(size_t event_count)
{
	return ALIGN_UP(sizeof(struct share_seat) + event_count * sizeof(struct share_seat_event),
			64);
}

static inline struct sonde_reading share_total_since(struct share_total now,
						     struct share_total before)
{
	uint64_t running_ns = now.running_ns - before.running_ns;

	return (struct sonde_reading){ now.count - before.count,
				       running_ns + now.waiting_ns - before.waiting_ns,
				       running_ns };
}

struct share_event share_event_describe(const struct event *event);

static inline bool share_board_is_alive(const volatile struct share_board *board)
{
	return board->heartbeat & FUTEX_TID_MASK;
}

/* Appends the names, with commas between them. */
void share_board_list(const struct share_board *board, struct buffer *names);

/* $SONDE_SHARE_DIR, or else /run/sonde. */
const char *share_directory(void);

MUST_CHECK struct sonde_error *share_address(const char *name, struct sockaddr_un *address);

/*
 * Runs the flush program on @cpu, or on this thread's if that is -1. @tid, unless null, receives
 * the thread that was running there, as the initial PID namespace knows it.
 */
MUST_CHECK struct sonde_error *share_flush(int program_fd, int cpu, uint32_t *tid);

/* Brings every account up to date. It interrupts each online CPU once. */
MUST_CHECK struct sonde_error *share_flush_all(int program_fd, uint32_t cpu_count);
