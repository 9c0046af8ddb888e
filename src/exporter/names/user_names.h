/*
 * Users' names. A directory service can take minutes to answer, so a child process asks it. A
 * thread could hold the service's locks at the moment when the exporter forks.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "exporter/identity.h"

/* A zeroed one is empty and ready. It belongs to one thread. */
struct user_names {
	VEC(struct user_lookup) lookups;
};

/* Yields the number if there is no name. Leaves @name as it is until the answer has come. */
void user_names_find(struct user_names *names, uid_t user, name_text name);

void user_names_free(struct user_names *names);
