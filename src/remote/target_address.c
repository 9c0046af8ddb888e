#include "remote/target_address.h"

#include <ctype.h>
#include <strings.h>

#include "base/parse.h"
#include "base/text.h"

#define SCHEME_LENGTH (sizeof("ssh://") - 1)

static struct sonde_error *not_a_target(const char *url, const char *fault)
{
	return error_new(
		SONDE_ERROR_USAGE,
		"the target '%s' %s\nwrite ssh://[USER@]HOST[:PORT], adb://[SERIAL], exec:COMMAND or fd://N",
		url, fault);
}

/*
 * ssh may put a name into the shell command of a ProxyCommand, so names keep to plain characters.
 */
static bool is_plain_name(const char *name, const char *punctuation)
{
	for (const char *next = name; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr(punctuation, *next))
			return false;
	return *name && *name != '-';
}

static struct sonde_error *parse_ssh(struct target_address *target)
{
	char *at = strrchr(target->destination, '@');
	char *host = at ? at + 1 : target->destination;
	char *bracket = *host == '[' ? strchr(host, ']') : NULL;
	char *rest = bracket ? bracket + 1 : strchrnul(host, ':');
	uint64_t port;

	/* An IPv6 address, which ssh takes without its brackets. */
	if (bracket) {
		*bracket = '\0';
		memmove(host, host + 1, bracket - host);
	}
	if (*rest == ':') {
		if (!parse_u64(rest + 1, &port) || !port || port > UINT16_MAX)
			return not_a_target(target->url,
					    "has no port from 1 to 65535 after its colon");
		snprintf(target->port, sizeof(target->port), "%u", (uint16_t)port);
		*rest = '\0';
	}
	if (*rest || at == target->destination || !is_plain_name(host, "._-:%+") ||
	    !is_plain_name(target->destination, "._-:%+@"))
		return not_a_target(target->url, "has no valid host or user");
	return NULL;
}

static struct sonde_error *parse_command(struct target_address *target, const char *command)
{
	target->kind = TARGET_COMMAND;
	target->command = command;
	return *command ? NULL : not_a_target(target->url, "has no command");
}

static struct sonde_error *parse_socket(struct target_address *target, const char *number)
{
	uint64_t fd;

	if (!parse_u64(number, &fd) || fd > INT32_MAX)
		return not_a_target(target->url, "has no number of a descriptor");
	target->kind = TARGET_SOCKET;
	target->fd = (int)fd;
	return NULL;
}

struct sonde_error *target_address_parse(const char *url, struct target_address *target)
{
	*target = (struct target_address){ .url = url };
	if (text_starts_with(url, "exec:"))
		return parse_command(target, url + strlen("exec:"));
	if (text_starts_with(url, "fd://"))
		return parse_socket(target, url + strlen("fd://"));
	if (strncasecmp(url, "adb://", SCHEME_LENGTH) == 0)
		target->kind = TARGET_ADB;
	else if (strncasecmp(url, "ssh://", SCHEME_LENGTH) != 0)
		return not_a_target(url, "names no known transport");

	const char *address = url + SCHEME_LENGTH;
	size_t length = strlen(address);

	if (length && address[length - 1] == '/')
		length--;
	if (length >= sizeof(target->destination))
		return not_a_target(url, "is too long");
	memcpy(target->destination, address, length);
	return target->kind == TARGET_SSH ? parse_ssh(target) : NULL;
}
