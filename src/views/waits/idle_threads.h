/* Finds the threads that only stood by, such as a pool with no work. */
#pragma once

#include "views/waits/whole_waits.h"

typedef VEC(bool) task_flag_vec;

/*
 * @is_idle has an item for each of the profile's tasks. None is set if that would leave next to
 * nothing, as the idling is then what there is to see.
 */
MUST_CHECK struct sonde_error *idle_threads_find(const struct profile *profile,
						 const whole_wait_vec *waits,
						 task_flag_vec *is_idle);
