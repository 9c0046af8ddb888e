#include "exporter/listen.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>

#include "base/parse.h"
#include "base/words.h"

DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)

static struct sonde_error *resolve(const char *address, struct addrinfo **found)
{
	CLEANUP(freep) char *copy = strdup(address);
	struct addrinfo hints = { .ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM };
	char service[8];
	uint64_t port;

	if (!copy)
		return error_no_memory();

	char *host = words_trim(copy), *colon = strrchr(host, ':');
	if (!colon || strchr(host, '/') || !parse_u64(colon + 1, &port) || port > UINT16_MAX)
		return error_new(SONDE_ERROR_USAGE,
				 "expected an address and a port, such as 127.0.0.1:9777, "
				 "[::1]:9777 or :9777");
	*colon = '\0';
	if (*host == '[' && colon[-1] == ']') {
		host++;
		colon[-1] = '\0';
	}
	snprintf(service, sizeof(service), "%hu", (unsigned short)port);

	int failure = getaddrinfo(*host ? host : NULL, service, &hints, found);
	return failure ? error_new(SONDE_ERROR_NOT_FOUND, "%s", gai_strerror(failure)) : NULL;
}

/* Returns a descriptor or a negative errno. */
static int open_socket(const struct addrinfo *at)
{
	CLEANUP(closep)
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int));
	if (at->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ false }, sizeof(int));
	if (bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return take_fd(&fd);
}

static struct sonde_error *describe(int fd, struct buffer *bound)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return error_os(errno, "cannot tell the socket's address");
	buffer_printf(bound, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	return buffer_check(bound);
}

static bool is_every_ipv6_address(const struct addrinfo *at)
{
	const struct sockaddr_in6 *address = (const void *)at->ai_addr;

	return at->ai_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address->sin6_addr);
}

struct sonde_error *listen_at(const char *address, int *fd, struct buffer *bound)
{
	CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
	int result = -EAFNOSUPPORT;

	TRY_WRAP(resolve(address, &found), "cannot listen at '%s'", address);
	/* That one takes in IPv4 too. */
	for (const struct addrinfo *at = found; at; at = at->ai_next)
		if (result < 0 && is_every_ipv6_address(at))
			result = open_socket(at);
	for (const struct addrinfo *at = found; at; at = at->ai_next)
		if (result == -EAFNOSUPPORT || result == -EADDRNOTAVAIL)
			result = open_socket(at);
	if (result < 0)
		return error_advise(error_os(-result, "cannot listen at %s", address),
				    "choose another address or port with --listen");

	CLEANUP(closep) int opened = result;
	TRY(describe(opened, bound));
	*fd = take_fd(&opened);
	return NULL;
}
