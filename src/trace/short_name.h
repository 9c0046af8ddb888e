/*
 * A function's name as people say it: without some of its leading classes, namespaces, modules or
 * packages, and perhaps without its template arguments and ABI tags.
 */
#pragma once

#include "base/intern.h"
#include "binary/binary.h"

/* As "handle" and "server::handle" are for "app::server<int>::handle". */
bool short_name_fits(const char *short_name, const char *full_name);

/* Adds the distinct names in @binary that @short_name fits. */
MUST_CHECK struct sonde_error *short_name_list(struct binary *binary, const char *short_name,
					       struct intern_table *full_names);

/* Whether the program that is open as @fd imports just that name, or the C library has it. */
bool short_name_is_taken(int fd, const char *short_name);
