/* Notices cgroups as they come and go, through inotify. */
#pragma once

#include "exporter/hierarchy.h"
#include "exporter/trouble.h"

/* A @path is below its hierarchy's root, such as "/jobs/a" or "/". */
struct discovery_listener {
	/* Parents appear before their children, and go after them. */
	void (*changed)(void *context, size_t hierarchy, const char *path, bool exists);
	/* A task may have been moved into the cgroup, or into one below it. */
	void (*entered)(void *context, const char *path);
	void *context;
};

struct discovery;

/* Reports those that exist before it returns. @hierarchies and @troubles must outlive it. */
MUST_CHECK struct sonde_error *discovery_start(const struct hierarchies *hierarchies,
					       struct discovery_listener listener,
					       struct troubles *troubles,
					       struct discovery **discovery);

/* The listener hears nothing of this. */
void discovery_free(struct discovery *discovery);
DEFINE_CLEANUP(struct discovery, discovery_free)

/* Readable when discovery_update() has news. */
int discovery_fd(const struct discovery *discovery);

/* Never blocks. Call it every second or so too: it then looks at what cannot be watched. */
void discovery_update(struct discovery *discovery);

/* The folder of the cgroup at @path in the first hierarchy that has it, or null. */
const char *discovery_find(const struct discovery *discovery, const char *path, size_t *hierarchy);
