#include "perfdata/wait_cause.h"

#include "perfdata/build.h"
#include "perfdata/wall_clock.h"

enum {
	VERSION = 1,
	IS_KNOWN = 1 << 0,
	IS_BORROWED = 1 << 1,
};

void wait_cause_encode(struct buffer *out, const struct wait_cause *cause,
		       const struct wait_waker *waker)
{
	build_u32(out, VERSION);
	build_u32(out, cause->is_known * IS_KNOWN | cause->is_borrowed * IS_BORROWED);
	build_u64(out, cause->argument);
	build_u64(out, cause->kernel_lock);
	buffer_append(out, cause->syscall, strlen(cause->syscall) + 1);
	buffer_append(out, cause->file, strlen(cause->file) + 1);
	build_u32(out, waker->call_chain.count);
	if (!waker->call_chain.count)
		return;
	build_u32(out, waker->pid);
	build_u32(out, waker->tid);
	buffer_append(out, waker->call_chain.bytes, waker->call_chain.count * sizeof(uint64_t));
}

static void read_text(struct cursor *raw, char *text, size_t size_bytes)
{
	const char *string = cursor_string(raw);

	*stpncpy(text, string, strnlen(string, size_bytes - 1)) = '\0';
}

void wait_cause_decode(struct cursor raw, struct wait_cause *cause, struct wait_waker *waker)
{
	uint32_t version = cursor_u32(&raw), flags = cursor_u32(&raw);

	cause->is_known = flags & IS_KNOWN;
	cause->is_borrowed = flags & IS_BORROWED;
	cause->argument = cursor_u64(&raw);
	cause->kernel_lock = cursor_u64(&raw);
	read_text(&raw, cause->syscall, sizeof(cause->syscall));
	read_text(&raw, cause->file, sizeof(cause->file));
	*waker = (struct wait_waker){ .call_chain = { .count = cursor_u32(&raw),
						      .swap = raw.swap } };
	if (waker->call_chain.count) {
		waker->pid = (int32_t)cursor_u32(&raw);
		waker->tid = (int32_t)cursor_u32(&raw);
		waker->call_chain.bytes =
			cursor_array(&raw, waker->call_chain.count, sizeof(uint64_t));
	}
	if (version == VERSION && !raw.failed)
		return;
	*cause = (struct wait_cause){ 0 };
	*waker = (struct wait_waker){ 0 };
}

bool wait_causes_are_recorded(const struct meta *meta)
{
	return meta_number(meta, FACT_WALL_CLOCK) && meta->events.count &&
	       meta->events.items[0].attr.sample_type & PERF_SAMPLE_RAW;
}
