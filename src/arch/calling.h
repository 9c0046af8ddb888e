/* The calling conventions of the architectures on which calls are timed. */
#pragma once

#include "arch/arch.h"

extern const struct arch_calling x86_64_calling, arm64_calling;
