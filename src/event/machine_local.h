/* The machine that sonde runs on. */
#pragma once

#include "os/machine.h"

/* With a @root, which must outlive the result, files are read below that folder. */
struct machine machine_local(const char *root);
