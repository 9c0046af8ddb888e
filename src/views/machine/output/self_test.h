/* The findings of `sonde doctor --self-test`. Write errors stay on the stream. */
#pragma once

#include "selftest/self_test.h"

/* With what a bug report needs to say of the machine, and nothing that names it. */
MUST_CHECK struct sonde_error *self_test_write_text(FILE *stream, const struct self_test *test);
void self_test_write_json(FILE *stream, const struct self_test *test);
