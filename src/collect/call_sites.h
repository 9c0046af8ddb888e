/* The instructions at which the calls of some functions start and end, in one binary. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum site_role {
	SITE_ENTRY,
	/* One of the function's own return instructions. */
	SITE_RETURN,
	/* Where a caller goes on after it. */
	SITE_RETURN_ADDRESS,
	/* The code that chooses the implementation of an indirect function. It gets no probe. */
	SITE_RESOLVER,
	SITE_ROLE_COUNT
};

/* Of an entry. */
enum site_traits {
	/* It jumps to other code that returns in its place, or its returns are not known. */
	SITE_HAS_TAIL_CALLS = 1 << 0,
	/* It jumps to computed addresses, as a switch does, or a tail call through a pointer. */
	SITE_HAS_COMPUTED_JUMPS = 1 << 1,
	SITE_IS_GO = 1 << 2,
	/* A loop comes back to its first instruction. */
	SITE_IS_LOOP_HEAD = 1 << 3,
	/* No probes were to be had for its returns. */
	SITE_HAS_UNWATCHED_RETURNS = 1 << 4,
	/* It is what an indirect function stands for. */
	SITE_HAS_OTHER_NAME = 1 << 5,
};

struct call_site {
	/* In the file. */
	uint64_t offset;
	/* Which of the functions that were asked for. */
	uint32_t function;
	uint8_t role, traits;
};

typedef VEC(struct call_site) call_site_vec;

struct mmap_record;

/* An implementation embeds this. */
struct site_finder {
	/* Appends the sites in the binary @fd, which a process has mapped from @path. */
	struct sonde_error *(*find)(struct site_finder *finder, int fd, const char *path,
				    call_site_vec *sites);
	/*
	 * Optional. It is called once the binaries of the processes that were attached to have been
	 * seen, and may refuse to go on.
	 */
	struct sonde_error *(*check)(struct site_finder *finder);
	/*
	 * Needed if find() yields resolvers. Appends the sites of what the process that has
	 * @mapping has chosen, or none if it is yet to choose.
	 */
	struct sonde_error *(*find_chosen)(struct site_finder *finder, int fd,
					   const struct mmap_record *mapping,
					   const struct call_site *resolver, call_site_vec *sites);
};

/*
 * An agent cannot read symbols, so a plan brings it the sites, among the names of its collectors.
 */
#define PLANNED_SITE_PREFIX "call-site "

/* For the device's file with these numbers. Null if memory runs out. */
const char *planned_site_format(struct arena *arena, uint64_t device, uint64_t inode,
				const struct call_site *site);

struct planned_sites {
	struct site_finder finder;
	const string_vec *collectors;
};

struct planned_sites planned_sites_make(const string_vec *collectors);
