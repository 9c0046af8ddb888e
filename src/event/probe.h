/*
 * Probes as events: kprobe:FUNCTION, kretprobe:FUNCTION, uprobe:PATH:FUNCTION and
 * usdt:PATH:[PROVIDER:]NAME, each with optional (ARGUMENTS). A name is resolved to places anywhere,
 * and the machine that opens the event then defines a tracepoint for it.
 */
#pragma once

#include "event/dynamic.h"
#include "event/event.h"

struct arch;

/* By enum event_probe_kind: "kprobe" and so on. */
extern const char *const probe_prefixes[EVENT_PROBE_KINDS];

/* By its prefix and a colon. */
enum event_probe_kind probe_kind_of(const char *name);

struct probe_site {
	/* A function, or a marker's "PROVIDER:NAME". */
	const char *name;
	/* In the file. A marker's semaphore tells the program that someone listens; 0 for none. */
	uint64_t offset, semaphore_offset;
	/* A marker's, as its assembler wrote them. */
	const char *operands;
	/* Null, or why a probe there would not do what its name says. */
	const char *defect;
};

/* What a name with wildcards stands for. The first four say what is sought. */
struct probe_search {
	enum event_probe_kind kind;
	/* Holds the strings. */
	struct arena *arena;
	/* The program or library, or null for the kernel. */
	const char *path;
	const char *pattern;

	/* Null if it is unknown. */
	const struct arch *arch;
	bool is_go;
	uint64_t inode;
	/* In the order of their names, of which several may be equal. */
	VEC(struct probe_site) sites;
};

static inline void probe_search_free(struct probe_search *search)
{
	vec_free(&search->sites);
}

static inline bool probe_has_wildcards(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

/* @name has a prefix, and no arguments. A kernel function with no wildcard is taken on trust. */
MUST_CHECK struct sonde_error *probe_search(const struct machine *machine, const char *name,
					    struct arena *arena, struct probe_search *search);

/* The name of the event for @site. Null if memory runs out. */
const char *probe_site_name(const struct probe_search *search, const struct probe_site *site);

/* Adds an event, with a request of its own, for each function or marker that @text names. */
MUST_CHECK struct sonde_error *probe_resolve(const struct machine *machine, const char *text,
					     struct arena *arena, event_vec *events);

/* Gives @event, which is a probe, its tracepoint. That lasts until its set is closed. */
MUST_CHECK struct sonde_error *probe_define(struct event *event, struct dynamic_probes *kprobes,
					    struct dynamic_probes *uprobes);
