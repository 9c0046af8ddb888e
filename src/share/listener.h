/* The socket at which others find a leader. Its owner, group and mode decide who may read. */
#pragma once

#include "share/protocol.h"

#define SHARE_NO_GROUP ((gid_t)-1)

struct share_listener {
	int fd;
	/* Holds the name. The kernel releases it however the leader ends. */
	int lock_fd;
	struct sockaddr_un address;
};

#define SHARE_LISTENER_INIT             \
	{                               \
		.fd = -1, .lock_fd = -1 \
	}

/* Takes the name, unless a running leader has it. Whatever a dead one has left is replaced. */
MUST_CHECK struct sonde_error *share_listener_claim(struct share_listener *listener,
						    const char *name);

/* The socket appears, ready for this user and the members of @group. */
MUST_CHECK struct sonde_error *share_listener_publish(struct share_listener *listener, gid_t group);

void share_listener_close(struct share_listener *listener);
