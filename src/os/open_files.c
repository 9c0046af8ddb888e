#include "os/open_files.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/text.h"

#define SOCKET_PREFIX "socket:["

enum {
	PROC_PATH_BYTES = 64,
	PROTOCOL_BYTES = 32,
	END_BYTES = INET6_ADDRSTRLEN + sizeof("[]:65535"),
	/* Most of these are of sockets that have been closed, so they are then forgotten. */
	MOST_NAMES = 1 << 18,
	/* After a table is read, the next waits this many times as long as that took. */
	REST_FACTOR = 20,
};

/* @hex has the address as words in the host's byte order. */
static void format_end(const char *hex, unsigned int port, char text[END_BYTES])
{
	char address[INET6_ADDRSTRLEN] = "";
	uint32_t words[4] = { 0 };
	bool is_v6 = sscanf(hex, "%8" SCNx32 "%8" SCNx32 "%8" SCNx32 "%8" SCNx32, &words[0],
			    &words[1], &words[2], &words[3]) > 1;

	inet_ntop(is_v6 ? AF_INET6 : AF_INET, words, address, sizeof(address));
	snprintf(text, END_BYTES, is_v6 ? "[%s]:%hu" : "%s:%hu", address, (unsigned short)port);
}

static const char *parse_internet(struct arena *names, const char *protocol, const char *line,
				  uint64_t *inode)
{
	char local[33], remote[33], local_end[END_BYTES], remote_end[END_BYTES];
	unsigned int local_port, remote_port;

	if (sscanf(line, "%*s %32[0-9A-F]:%4x %32[0-9A-F]:%4x %*s %*s %*s %*s %*s %*s %19" SCNu64,
		   local, &local_port, remote, &remote_port, inode) != 5)
		return NULL;
	format_end(local, local_port, local_end);
	format_end(remote, remote_port, remote_end);
	return arena_printf(names, "%.3s %s%s%s", protocol, local_end, remote_port ? "->" : "",
			    remote_port ? remote_end : "");
}

static const char *parse_unix(struct arena *names, const char *line, uint64_t *inode)
{
	int path_at = 0;

	if (sscanf(line, "%*s %*s %*s %*s %*s %*s %19" SCNu64 " %n", inode, &path_at) != 1)
		return NULL;
	return line[path_at] ? arena_printf(names, "unix %.*s", (int)strcspn(line + path_at, "\n"),
					    line + path_at)
			     : arena_printf(names, "unix:[%" PRIu64 "]", *inode);
}

static void read_table(struct open_files *files, pid_t tid, const char *table)
{
	char path[PROC_PATH_BYTES], line[512];

	snprintf(path, sizeof(path), "/proc/%d/net/%s", tid, table);

	CLEANUP(fclosep) FILE *stream = fopen(path, "re");

	while (stream && fgets(line, sizeof(line), stream)) {
		uint64_t inode = 0;
		const char *name = equal_string(table, "unix")
					   ? parse_unix(&files->names, line, &inode)
					   : parse_internet(&files->names, table, line, &inode);

		files->name_count++;
		if (name && error_discard(socket_name_map_set(&files->sockets, inode, name)))
			return;
	}
}

/* The file in /proc/net that lists the socket at @link, or null. */
static const char *find_table(const char *link)
{
	static const char *const tables[][2] = {
		{ "TCPv6", "tcp6" }, { "TCP", "tcp" },   { "UDPv6", "udp6" },
		{ "UDP", "udp" },    { "UNIX", "unix" },
	};
	char protocol[PROTOCOL_BYTES] = "";

	if (getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (text_starts_with(protocol, tables[i][0]))
			return tables[i][1];
	return NULL;
}

static const char *name_socket(struct open_files *files, pid_t tid, const char *link,
			       uint64_t inode)
{
	const char **name = socket_name_map_find(&files->sockets, inode), *table;
	uint64_t began_ns = clock_monotonic_ns();

	if (name || began_ns < files->next_reading_ns || !(table = find_table(link)))
		return name ? *name : NULL;
	if (files->name_count >= MOST_NAMES)
		open_files_free(files);
	read_table(files, tid, table);
	files->next_reading_ns = began_ns + REST_FACTOR * (clock_monotonic_ns() - began_ns);
	name = socket_name_map_find(&files->sockets, inode);
	return name ? *name : NULL;
}

void open_files_name(struct open_files *files, pid_t tid, int fd, char *name, size_t size_bytes)
{
	char link[PROC_PATH_BYTES], target[PATH_MAX];
	const char *whole = target;

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", tid, fd);

	ssize_t length = readlink(link, target, sizeof(target) - 1);

	target[MAX(length, 0)] = '\0';
	if (text_starts_with(target, SOCKET_PREFIX))
		whole = name_socket(files, tid, link,
				    strtoull(target + strlen(SOCKET_PREFIX), NULL, 10))
				?: target;

	size_t excess = strlen(whole) < size_bytes ? 0 : strlen(whole) + sizeof("...") - size_bytes;

	snprintf(name, size_bytes, "%s%s", excess ? "..." : "", whole + excess);
}

void open_files_free(struct open_files *files)
{
	socket_name_map_free(&files->sockets);
	arena_free(&files->names);
	files->name_count = 0;
}
