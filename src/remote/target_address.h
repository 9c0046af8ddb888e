/* The address of a device: ssh://[USER@]HOST[:PORT], adb://[SERIAL], exec:COMMAND or fd://N. */
#pragma once

#include "base/error.h"

enum target_kind {
	TARGET_SSH,
	TARGET_ADB,
	/* The caller's own ways to a shell on the device. */
	TARGET_COMMAND,
	TARGET_SOCKET,
};

struct target_address {
	/* As typed. */
	const char *url;
	enum target_kind kind;
	/* [USER@]HOST as ssh takes it, or adb's serial. Empty for adb's only device. */
	char destination[256];
	/* Empty for the one that ssh would choose. */
	char port[8];
	const char *command;
	int fd;
};

/* @target borrows @url. */
MUST_CHECK struct sonde_error *target_address_parse(const char *url, struct target_address *target);
