/*
 * What the BPF program and user space both see. Accounts and seats are written by the program
 * alone, and only ever grow: whoever reads one takes a baseline first.
 */
#pragma once

#include <linux/types.h>

enum {
	SHARE_EVENT_LIMIT = 32,
	SHARE_CGROUP_LIMIT = 4096,
	SHARE_THREAD_LIMIT = 16384,
	/*
	 * Commands, processes and threads that are watched from outside, and how many may overlap.
	 */
	SHARE_TREE_LIMIT = 4096,
	SHARE_TREES_PER_TASK = 64,
	/* The tasks that may be inside such trees at one time. */
	SHARE_TASK_LIMIT = 131072,
	SHARE_FILTER_SIZE = 4 * SHARE_CGROUP_LIMIT,
};

/* Where each kind of account starts. */
enum {
	SHARE_CGROUP_ACCOUNTS = 0,
	SHARE_TREE_ACCOUNTS = SHARE_CGROUP_ACCOUNTS + SHARE_CGROUP_LIMIT,
	SHARE_CPU_ACCOUNTS = SHARE_TREE_ACCOUNTS + SHARE_TREE_LIMIT,
};

/* The enabled time is the sum of the two times, so that no reading can make it the smaller. */
struct share_total {
	__u64 count;
	__u64 running_ns;
	__u64 waiting_ns;
};

/* The totals of a cgroup, a process tree or a CPU. Any number of CPUs may be adding to them. */
struct share_account {
	/* Additions begun and ended. They are equal while none is under way. */
	__u64 begun, ended;
	/* Tasks that belong to the tree but could not be followed. */
	__u64 lost_tasks;
	struct share_total totals[];
};

struct share_seat_event {
	struct share_total total;
	/* What the register held when the count was taken. */
	__u64 base;
	/* The register's number plus one, or 0 if the event has no counter at present. */
	__u64 index;
};

/* The totals of a thread that reads its own. It changes only on the CPU that the thread is on. */
struct share_seat {
	__u32 sequence;
	/* The thread is not on a CPU, or the kernel has moved or reloaded one of the registers. */
	__u32 is_stale;
	/* As the initial PID namespace knows it. */
	__u64 tid;
	/* When the totals were taken, by CLOCK_MONOTONIC and by the thread's own CPU clock. */
	__u64 stamp_ns, thread_clock_ns;
	__u64 cpu_time_ns;
	struct share_seat_event events[];
};

/* A tree's index, below a serial number that tells it from earlier users of that index. */
#define SHARE_TOKEN(serial, index) ((serial)*SHARE_TREE_LIMIT + (index))
#define SHARE_TOKEN_INDEX(token) ((token) % SHARE_TREE_LIMIT)

struct share_tree {
	/* 0 while the index is free. */
	__u32 token;
	__u8 inherit;
	__u8 waits_for_exec;
};

/* What one task is counted towards. */
struct share_task {
	/* The seat's index plus one, or 0. */
	__u32 seat;
	__u32 token_count;
	/* Those of trees that have gone are passed over. */
	__u32 tokens[SHARE_TREES_PER_TASK];
};

/* The flush program returns the running thread's ID, or this if it has to be run again. */
#define SHARE_FLUSH_BUSY 0xffffffff

/* The program calls the leader with this, or with the number of a CPU whose events have died. */
#define SHARE_CALL_FLUSH 0xffffffff
