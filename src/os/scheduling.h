/* What the calling thread may ask of the scheduler, so that it runs as soon as it wakes. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

bool scheduling_pin(int cpu);

/* It then comes before every ordinary thread. Few users may ask. */
bool scheduling_make_realtime(void);

bool scheduling_is_ordinary(pid_t tid);

/* From Linux 6.12, a thread with a shorter slice runs sooner when it wakes. Anyone may ask. */
void scheduling_shorten_slice(void);
