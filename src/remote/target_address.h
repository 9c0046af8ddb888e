/* The address of a device: ssh://[USER@]HOST[:PORT] or adb://[SERIAL]. */
#pragma once

#include "base/error.h"

enum target_kind {
	TARGET_SSH,
	TARGET_ADB,
};

struct target_address {
	/* As typed. */
	const char *url;
	enum target_kind kind;
	/* [USER@]HOST as ssh takes it, or adb's serial. Empty for adb's only device. */
	char destination[256];
	/* Empty for the one that ssh would choose. */
	char port[8];
};

/* @target borrows @url. */
MUST_CHECK struct sonde_error *target_address_parse(const char *url, struct target_address *target);
