/* From an address in a task to a place in a binary, and its name. */
#pragma once

#include "binary/binary.h"
#include "replay/stack.h"

#define UNKNOWN_NAME "[unknown]"
#define TRUNCATED_NAME "[truncated]"

struct site {
	/* Each is null where it is not known. */
	const char *dso;
	struct binary *binary;
	const struct symbol *symbol;
	/* In place of those two, for a line of Python, Java or JavaScript. */
	const struct managed_frame *managed;
	/* The binary's own address or, without its file, the offset in that. */
	uint64_t address;
	bool in_kernel;
	/* The mapping is one function, and @dso is its name. */
	bool is_function;
	struct frame_type type;
	/* As in struct stack_address. Both are 0 unless they are wanted. */
	bool is_return;
	uint64_t recorded_address;
};

static inline uint64_t hash_site(struct site site)
{
	return hash_combine(hash_u64((uintptr_t)site.symbol ^ (uintptr_t)site.managed ^
				     (uintptr_t)site.dso << 16),
			    site.address ^ site.recorded_address << 1);
}

static inline bool equal_site(struct site a, struct site b)
{
	return a.address == b.address && a.symbol == b.symbol && a.binary == b.binary &&
	       a.managed == b.managed && a.dso == b.dso && a.in_kernel == b.in_kernel &&
	       a.recorded_address == b.recorded_address && a.is_return == b.is_return;
}

/* @time_ns picks among the pieces of JIT code that one address has held. */
struct site site_locate(const struct task *task, const struct stack_address *address,
			uint64_t time_ns);

static inline bool site_is_resolved(const struct site *site)
{
	return site->is_function || site->managed ||
	       (site->symbol && !(site->symbol->flags & SYMBOL_UNNAMED));
}

static inline bool site_is_folded(const struct site *site)
{
	return site->symbol && site->symbol->flags & SYMBOL_FOLDED;
}

/* Narrows a folded site to the function that is called just before @caller, if that is known. */
void site_choose_twin(struct site *site, const struct task *task,
		      const struct stack_address *caller, uint64_t time_ns);

static inline bool site_is_entry(const struct site *site)
{
	return site->symbol && site->symbol->start == site->address;
}

static inline const char *site_dso(const struct site *site)
{
	return site->dso ? site->dso : UNKNOWN_NAME;
}

/* Appends the demangled name, or else "LIBRARY+0xOFFSET", or else UNKNOWN_NAME. */
void site_append_name(const struct site *site, struct buffer *name);
