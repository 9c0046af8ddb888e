/* The leader's books: which accounts and seats are in use, for what, and by whom. */
#pragma once

#include "base/map.h"
#include "share/program.h"

struct share_registry;

/* What one client has asked for: how many times it holds each handle. A zeroed one is empty. */
struct share_holdings {
	struct index_map counts;
};

/* @program must outlive the registry. */
MUST_CHECK struct sonde_error *share_registry_new(struct share_program *program,
						  struct share_registry **registry);

void share_registry_free(struct share_registry *registry);

/* Carries out a request to watch, extend or unwatch, and fills in those parts of @reply. */
MUST_CHECK struct sonde_error *share_registry_apply(struct share_registry *registry,
						    struct share_holdings *holdings,
						    const struct share_request *request,
						    struct share_reply *reply);

/* For a client that has gone. Leaves @holdings empty. */
void share_registry_release_all(struct share_registry *registry, struct share_holdings *holdings);

/* Fills in the numbers of cgroups, trees and threads. */
void share_registry_count(struct share_registry *registry, struct share_status *status);
