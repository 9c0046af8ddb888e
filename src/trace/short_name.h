/* A function's name without some of its leading classes, namespaces, modules or packages. */
#pragma once

#include "binary/binary.h"

/* As "handle" and "server::handle" are for "app::server::handle". */
bool short_name_fits(const char *short_name, const char *full_name);

/*
 * Fills the empty @full_name if @short_name stands for just one name in @program, which is open as
 * @fd. It never does if the program imports a function of that very name, or the C library has one.
 */
MUST_CHECK struct sonde_error *short_name_complete(struct binary *program, int fd,
						   const char *short_name,
						   struct buffer *full_name);
