/* The little that capturing needs to know of ELF files, read without an ELF library. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"

/* From the program headers of a file that this machine can run. Zeroed if there is none. */
struct build_id image_build_id(int fd);

/* From a file of bare notes, as sysfs has for the kernel and each module. */
struct build_id image_build_id_of_notes(const char *path);

/* A new descriptor of a file that holds this process's vdso. */
MUST_CHECK struct sonde_error *image_open_vdso(int *fd);
