#include "perfdata/trace/pointers.h"

#include <arpa/inet.h>

enum {
	MAC_BYTES = 6,
	IPV4_BYTES = 4,
	IPV6_BYTES = 16,
	UUID_BYTES = 16,
};

void trace_print_hex(struct cursor bytes, const char *separator, struct buffer *text)
{
	for (bool is_first = true; cursor_left(&bytes); is_first = false)
		buffer_printf(text, "%s%02x", is_first ? "" : separator, cursor_u8(&bytes));
}

static bool print_ipv4(struct cursor *bytes, struct buffer *text)
{
	const uint8_t *parts = cursor_bytes(bytes, IPV4_BYTES);

	if (parts)
		buffer_printf(text, "%u.%u.%u.%u", parts[0], parts[1], parts[2], parts[3]);
	return parts;
}

static bool print_ipv6(const char *letters, struct cursor *bytes, struct buffer *text)
{
	const uint8_t *parts = cursor_bytes(bytes, IPV6_BYTES);
	char compressed[INET6_ADDRSTRLEN];

	if (!parts)
		return false;
	if (strchr(letters, 'c') && inet_ntop(AF_INET6, parts, compressed, sizeof(compressed)))
		buffer_append_string(text, compressed);
	else
		for (size_t i = 0; i < IPV6_BYTES; i += 2)
			buffer_printf(text, "%s%02x%02x", i && *letters == 'I' ? ":" : "", parts[i],
				      parts[i + 1]);
	return true;
}

static bool print_socket(const char *letters, struct cursor *bytes, struct buffer *text)
{
	uint16_t family = cursor_u16(bytes);
	const uint8_t *port = cursor_bytes(bytes, sizeof(uint16_t));
	bool has_port = strchr(letters, 'p');

	if (family == AF_INET6 && cursor_bytes(bytes, sizeof(uint32_t)) &&
	    cursor_holds(bytes, IPV6_BYTES, 1)) {
		buffer_append_string(text, has_port ? "[" : "");
		print_ipv6(letters, bytes, text);
		buffer_append_string(text, has_port ? "]" : "");
	} else if (family != AF_INET || !print_ipv4(bytes, text)) {
		return false;
	}
	if (has_port && port)
		buffer_printf(text, ":%u", port[0] << 8 | port[1]);
	return true;
}

static bool print_mac(const char *letters, struct cursor *bytes, struct buffer *text)
{
	const uint8_t *parts = cursor_bytes(bytes, MAC_BYTES);
	const char *separator = *letters == 'm' ? "" : letters[1] == 'F' ? "-" : ":";

	for (size_t i = 0; parts && i < MAC_BYTES; i++)
		buffer_printf(text, "%s%02x", i ? separator : "",
			      parts[letters[1] == 'R' ? MAC_BYTES - 1 - i : i]);
	return parts;
}

static bool print_uuid(char style, struct cursor *bytes, struct buffer *text)
{
	static const uint8_t little_endian[] = { 3, 2, 1, 0, 5, 4, 7, 6 };
	const uint8_t *parts = cursor_bytes(bytes, UUID_BYTES);

	for (size_t i = 0; parts && i < UUID_BYTES; i++) {
		bool is_swapped = (style == 'l' || style == 'L') && i < sizeof(little_endian);

		buffer_printf(text, style == 'B' || style == 'L' ? "%s%02X" : "%s%02x",
			      i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			      parts[is_swapped ? little_endian[i] : i]);
	}
	return parts;
}

bool trace_print_pointed(const char *letters, struct cursor bytes, struct buffer *text)
{
	switch (*letters) {
	case 'I':
	case 'i':
		return letters[1] == 'S'   ? print_socket(letters, &bytes, text)
		       : letters[1] == '6' ? print_ipv6(letters, &bytes, text)
					   : print_ipv4(&bytes, text);
	case 'M':
	case 'm':
		return print_mac(letters, &bytes, text);
	case 'U':
		return print_uuid(letters[1], &bytes, text);
	case 'h':
		trace_print_hex(bytes,
				letters[1] == 'C'   ? ":"
				: letters[1] == 'D' ? "-"
				: letters[1] == 'N' ? ""
						    : " ",
				text);
		return true;
	default:
		return false;
	}
}
