/*
 * Which probes each process gets. No return address is ever replaced, as that would break
 * exceptions and Go. A function is watched at its entry and at its own returns. Where those are too
 * many, or it may leave by a jump, the addresses that it returns to are watched: those of direct
 * calls from the start, and others once a call has come from there. Those that no call has used
 * give way to any other probe.
 */
#pragma once

#include "base/notes.h"
#include "capture/probes.h"
#include "collect/call_sites.h"

/* A probe's tag has a bit for its role, then the traits, and then the function. */
enum {
	TAG_TRAITS_SHIFT = 4,
	TAG_FUNCTION_SHIFT = 12,
	TAG_ENTRIES = 1 << SITE_ENTRY,
	TAG_EXITS = 1 << SITE_RETURN | 1 << SITE_RETURN_ADDRESS,
};

struct call_probes;

/* The arguments must outlive the result. */
MUST_CHECK struct sonde_error *call_probes_new(const struct machine *machine,
					       enum probe_method method, struct site_finder *finder,
					       struct notes *notes, struct call_probes **probes);
void call_probes_free(struct call_probes *probes);

/* It changes with the method. */
struct probes *call_probes_get(const struct call_probes *probes);

/* Sets the probes that belong in @mapping. @is_new says whether there were any that it lacked. */
MUST_CHECK struct sonde_error *call_probes_add_mapping(struct call_probes *probes,
						       const struct mmap_record *mapping,
						       bool *is_new);

/* The same for all that @pid has mapped now. */
MUST_CHECK struct sonde_error *call_probes_add_process(struct call_probes *probes, pid_t pid,
						       bool *is_new);

/* Whether @pid was yet to choose an indirect function's implementation when last looked at. */
bool call_probes_await_choice(const struct call_probes *probes, pid_t pid);

/*
 * Looks again at the processes of which that is so.
 * Raises @late_ns to how long the probes that it sets have been waited for.
 */
MUST_CHECK struct sonde_error *call_probes_add_chosen(struct call_probes *probes,
						      uint64_t *late_ns);

MUST_CHECK struct sonde_error *call_probes_note_fork(struct call_probes *probes, pid_t parent_pid,
						     pid_t pid, uint64_t time_ns);
/* For an exec or an exit. */
void call_probes_forget(struct call_probes *probes, pid_t pid, uint64_t time_ns);

/* Watches @address too, if the process has room for that. */
MUST_CHECK struct sonde_error *call_probes_add_return(struct call_probes *probes, pid_t pid,
						      uint64_t address, uint32_t function);

/* Puts breakpoints in the place of uprobes. After a failure there are no probes at all. */
MUST_CHECK struct sonde_error *call_probes_use_breakpoints(struct call_probes *probes);
