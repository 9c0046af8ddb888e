/*
 * What containers are called, from the files that their managers keep. No daemon is asked. A name
 * points into the text that it was found in, and is empty if it is not there.
 */
#pragma once

#include "base/intern.h"
#include "os/machine.h"

/* The kubelet's links to the logs of containers. */
#define POD_LINKS_FOLDER "/var/log/containers"

/* Where Docker has a folder for each container. */
MUST_CHECK struct sonde_error *docker_find_containers(const struct machine *machine,
						      struct buffer *folder);

/* Replaces the content of @config. */
MUST_CHECK struct sonde_error *docker_read_config(const struct machine *machine, const char *folder,
						  const char *id, struct buffer *config);
struct slice docker_name(const char *config);

/* Appends those that exist: root's, or with a @home those of its user. */
MUST_CHECK struct sonde_error *podman_read_lists(const struct machine *machine, const char *home,
						 struct buffer *lists);
struct slice podman_name(const char *lists, const char *id);

struct pod_link {
	struct slice pod, namespace, container;
};

/* Whether @link, a name in POD_LINKS_FOLDER, is that of the container @id. */
bool pod_link_match(const char *link, const char *id, struct pod_link *names);
