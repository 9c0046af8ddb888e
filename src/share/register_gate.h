/*
 * The kernel lets a thread read the counter registers only while it has an event of its own that
 * asks for that. A gate is such an event. Its page also tells the registers' width and the rate of
 * the clock. What it counts is never looked at.
 */
#pragma once

#include "base/error.h"
#include "count/register.h"

struct register_gate {
	counter_page *page;
	bool had_counter;
};

/* For the calling thread. The error says why it may not read the registers. */
MUST_CHECK struct sonde_error *register_gate_open(struct register_gate *gate);

/* Not in a child after fork(), which does not inherit the page. */
void register_gate_close(struct register_gate *gate);

/* Whether the permission has been withdrawn since. It seldom needs a system call to tell. */
MUST_CHECK struct sonde_error *register_gate_check(const struct register_gate *gate);
