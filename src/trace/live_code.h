/* What the processes that sonde traces have mapped right now. */
#pragma once

#include "replay/replay.h"

struct live_code;

MUST_CHECK struct sonde_error *live_code_new(struct notes *notes, struct live_code **code);
void live_code_free(struct live_code *code);
DEFINE_CLEANUP(struct live_code, live_code_free)

/* Looks at the process of thread @tid again. That is cheap unless its code has changed. */
MUST_CHECK struct sonde_error *live_code_refresh(struct live_code *code, int32_t pid, int32_t tid);

/* As of the last refresh. Its binaries last as long as @code. */
struct task live_code_task(const struct live_code *code, int32_t pid, int32_t tid);
