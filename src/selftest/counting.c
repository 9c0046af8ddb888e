/* The checks that count, through the library's own interface. */
#include <errno.h>
#include <inttypes.h>
#include <sonde/counters.h>
#include <sys/mman.h>

#include "selftest/checks.h"
#include "selftest/loops.h"

#define COUNTED_NS (100 * NS_PER_MS)
/* Some twenty turns for each event, even where the kernel ticks a hundred times a second. */
#define MULTIPLEXED_NS (800 * NS_PER_MS)

enum {
	TOUCHED_PAGES = 1000,
	/* More than any CPU has counters. */
	MULTIPLEXED_EVENTS = 32,
};

DEFINE_CLEANUP(struct sonde_counters, sonde_counters_close)

static struct sonde_error *start_counters(const char *events, bool syscall_only,
					  struct sonde_counters **counters)
{
	struct sonde_counters_options options = { sizeof(options), .syscall_only = syscall_only };
	struct sonde_count count;

	TRY(sonde_counters_open(events, &options, counters));
	if (sonde_counters_get(*counters, 0, &count) == SONDE_NOT_SUPPORTED)
		return error_new(SONDE_ERROR_UNSUPPORTED, "this machine cannot count %s",
				 sonde_counters_name(*counters, 0));
	return sonde_counters_start(*counters);
}

/* It is 0 for an event that never ran. */
static struct sonde_count count_of(const struct sonde_counters *counters, size_t index)
{
	struct sonde_count count = { 0 };

	sonde_counters_get(counters, index, &count);
	return count;
}

struct sonde_error *counter_require_free(void)
{
	CLEANUP(sonde_counters_closep) struct sonde_counters *counters = NULL;

	if (error_discard(start_counters("instructions:u", true, &counters)))
		return NULL;
	loop_run_for(COUNTED_NS);
	TRY(sonde_counters_stop(counters));
	if (count_of(counters, 0).running_ns)
		return NULL;
	return error_new(
		SONDE_ERROR_UNSUPPORTED,
		"no counter is free: stop the programs whose pinned events hold them all, and try again");
}

static struct sonde_error *count_faults(volatile char *pages, size_t page_bytes, uint64_t *faults)
{
	CLEANUP(sonde_counters_closep) struct sonde_counters *counters = NULL;

	TRY(start_counters("page-faults:u", true, &counters));
	for (size_t i = 0; i < TOUCHED_PAGES; i++)
		pages[i * page_bytes] = 1;
	TRY(sonde_counters_stop(counters));
	*faults = count_of(counters, 0).value;
	return NULL;
}

struct sonde_error *check_software_counting(const struct target *target UNUSED,
					    struct finding *finding)
{
	size_t page_bytes = sysconf(_SC_PAGESIZE), size_bytes = TOUCHED_PAGES * page_bytes;
	char *pages =
		mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t faults;

	if (pages == MAP_FAILED)
		return error_os(errno, "cannot map memory to touch");
	madvise(pages, size_bytes, MADV_NOHUGEPAGE);

	struct sonde_error *error = count_faults(pages, page_bytes, &faults);

	munmap(pages, size_bytes);
	return error
		       ?: finding_judge(finding,
					faults >= TOUCHED_PAGES && faults <= TOUCHED_PAGES * 5 / 4,
					"%" PRIu64 " page faults for %d pages", faults,
					TOUCHED_PAGES);
}

static struct sonde_error *count_instructions(bool by_register, struct finding *finding)
{
	CLEANUP(sonde_counters_closep) struct sonde_counters *counters = NULL;

	TRY(loop_require());
	TRY(start_counters("instructions:u", !by_register, &counters));
	uint64_t known = loop_run_for(COUNTED_NS);

	TRY(sonde_counters_stop(counters));
	if (by_register && sonde_counters_path(counters) != SONDE_READ_REGISTER)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the library has to use read(2); `sonde doctor` says why");

	uint64_t counted = count_of(counters, 0).value;

	return finding_judge(finding, is_within((double)counted, (double)known, 0.5),
			     "%" PRIu64 " instructions for %" PRIu64 " (%+.3f%%)", counted, known,
			     percent_off((double)counted, (double)known));
}

struct sonde_error *check_counting(const struct target *target UNUSED, struct finding *finding)
{
	return count_instructions(false, finding);
}

struct sonde_error *check_register_reads(const struct target *target UNUSED,
					 struct finding *finding)
{
	return count_instructions(true, finding);
}

struct sonde_error *check_multiplexing(const struct target *target UNUSED, struct finding *finding)
{
	CLEANUP(sonde_counters_closep) struct sonde_counters *counters = NULL;
	CLEANUP(buffer_free) struct buffer events = { 0 };
	double worst_percent = 0, share = 0;

	for (int i = 0; i < MULTIPLEXED_EVENTS; i++)
		buffer_printf(&events, "%sinstructions:u", i ? "," : "");
	TRY(buffer_check(&events));
	TRY(loop_require());
	TRY(start_counters(buffer_string(&events), true, &counters));
	uint64_t known = loop_run_for(MULTIPLEXED_NS);

	TRY(sonde_counters_stop(counters));
	for (int i = 0; i < MULTIPLEXED_EVENTS; i++) {
		struct sonde_count count = count_of(counters, i);

		worst_percent =
			MAX(worst_percent, fabs(percent_off((double)count.value, (double)known)));
		share += (double)count.running_ns / (double)MAX(count.enabled_ns, 1) /
			 MULTIPLEXED_EVENTS;
	}
	/* The loop's speed varies with the clock and with the core's other thread. */
	return finding_judge(
		finding, worst_percent <= 15,
		"%d events ran %.0f%% of the time each; the worst estimate is %.2f%% off",
		MULTIPLEXED_EVENTS, 100 * share, worst_percent);
}
