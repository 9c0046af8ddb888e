#include "views/waits/wait_site.h"

#include "base/text.h"
#include "replay/foreign_code.h"

enum {
	LISTED_KERNEL_FRAMES = 3
};

/* From the worst site to the best. */
enum owner {
	OWNER_MARKER = 1,
	OWNER_SCHEDULER,
	OWNER_KERNEL,
	OWNER_C_LIBRARY,
	OWNER_LIBRARY,
	OWNER_USER,
};

/* Nearly every wait ends in it, so its functions tell no two apart. */
static bool is_c_library(const char *dso)
{
	return text_starts_with(dso, "libc.so") || text_starts_with(dso, "libc-") ||
	       text_starts_with(dso, "libpthread") || text_starts_with(dso, "ld-musl-");
}

static enum owner judge(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function = &profile->functions.items[frame->function];
	struct site site = { function->dso, frame->binary, function->symbol, frame->managed };

	if (function->type.kind == FRAME_MARKER)
		return OWNER_MARKER;
	if (function->in_kernel)
		return strstr(function->name, "schedule") || strstr(function->name, "switch")
			       ? OWNER_SCHEDULER
			       : OWNER_KERNEL;
	if (!code_is_foreign(&site, function->name, frame->managed ? frame->managed->file : NULL))
		return OWNER_USER;
	return function->dso && is_c_library(function->dso) ? OWNER_C_LIBRARY : OWNER_LIBRARY;
}

bool function_handles_kernel_lock(const char *name)
{
	static const char *const stems[] = { "mutex_",       "rwsem_",     "down",
					     "up_read",      "up_write",   "raw_",
					     "queued_",      "rt_mutex_",  "percpu_rwsem_",
					     "percpu_down_", "percpu_up_", "native_queued_",
					     "pv_queued_",   "ww_mutex_",  "rwbase_" };

	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
		if (text_starts_with(name, stems[i]))
			return !text_starts_with(name, "raw_") || strstr(name, "lock");
	return false;
}

static bool find_kernel_site(const struct profile *profile, uint32_t leaf, struct wait_site *site)
{
	*site = (struct wait_site){ 0 };
	for (uint32_t node = leaf; node; node = profile_caller(profile, node)) {
		const struct profile_function *function = profile_function_at(profile, node);

		if (function->in_kernel && function_handles_kernel_lock(function->name)) {
			site->callee = node;
		} else if (site->callee) {
			site->node = node;
			return true;
		}
	}
	return false;
}

struct sonde_error *wait_site_find(struct site_chooser *chooser, uint32_t leaf,
				   bool for_kernel_lock, struct wait_site *site)
{
	const struct profile *profile = chooser->profile;
	uint8_t best = 0;

	if (for_kernel_lock && find_kernel_site(profile, leaf, site))
		return NULL;
	TRY(vec_resize(&chooser->owners, profile->frames.count));
	for (uint32_t node = leaf, callee = 0; node && best < OWNER_USER;
	     node = profile_caller(profile, node)) {
		uint32_t frame = stack_table_frame(&profile->stacks, node);
		uint8_t *owner = &chooser->owners.items[frame];

		*owner = *owner ?: judge(profile, &profile->frames.items[frame]);
		if (*owner > best) {
			best = *owner;
			*site = (struct wait_site){ node, callee };
		}
		callee = *owner >= OWNER_C_LIBRARY ? node : 0;
	}
	return NULL;
}

struct sonde_error *wait_site_list(const struct profile *profile, struct wait_site site,
				   string_vec *functions)
{
	size_t kernel_frames = 0;

	functions->count = 0;
	for (uint32_t node = site.callee ?: site.node; node; node = profile_caller(profile, node)) {
		const struct profile_function *function = profile_function_at(profile, node);

		if (!function->in_kernel || kernel_frames++ < LISTED_KERNEL_FRAMES)
			TRY(vec_push(functions, function->name));
	}
	return NULL;
}
