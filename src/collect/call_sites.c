#include "collect/call_sites.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

#define FILE_FORMAT PLANNED_SITE_PREFIX "%" PRIx64 " %" PRIx64 " "

const char *planned_site_format(struct arena *arena, uint64_t device, uint64_t inode,
				const struct call_site *site)
{
	return arena_printf(arena, FILE_FORMAT "%" PRIx64 " %" PRIx32 " %x %x", device, inode,
			    site->offset, site->function, site->role, site->traits);
}

static struct sonde_error *find_planned(struct site_finder *finder, int fd, const char *path UNUSED,
					call_site_vec *sites)
{
	const struct planned_sites *planned = container_of(finder, struct planned_sites, finder);
	struct stat status;
	char file[64];

	if (fstat(fd, &status) < 0)
		return NULL;
	snprintf(file, sizeof(file), FILE_FORMAT, (uint64_t)status.st_dev, (uint64_t)status.st_ino);
	vec_for_each (text, planned->collectors) {
		if (!text_starts_with(*text, file))
			continue;

		char *rest = (char *)*text + strlen(file);
		struct call_site site = { strtoull(rest, &rest, 16) };

		site.function = strtoul(rest, &rest, 16);
		site.role = strtoul(rest, &rest, 16) % SITE_ROLE_COUNT;
		site.traits = strtoul(rest, &rest, 16);
		TRY(vec_push(sites, site));
	}
	return NULL;
}

struct planned_sites planned_sites_make(const string_vec *collectors)
{
	return (struct planned_sites){ { find_planned }, collectors };
}
