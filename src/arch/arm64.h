/* What the parts that deal with arm64 share. */
#pragma once

extern const struct instruction_set arm64_instructions;
