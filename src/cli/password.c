#include "cli/password.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <termios.h>

#include "base/file.h"

enum {
	MAX_PASSWORD_BYTES = 1024,
	NO_BYTE = -1
};

/* The byte @cancel ends the line too, and @is_cancelled then says so. */
static struct sonde_error *read_line(int fd, int cancel, struct buffer *line, bool *is_cancelled)
{
	while (line->bytes.count <= MAX_PASSWORD_BYTES) {
		unsigned char byte;
		size_t size_bytes;

		TRY(fd_read_fully(fd, &byte, 1, &size_bytes, "the password"));
		*is_cancelled = size_bytes && byte == cancel;
		if (!size_bytes || byte == '\n' || *is_cancelled)
			return NULL;
		buffer_append(line, &byte, 1);
		TRY(buffer_check(line));
	}
	return error_new(SONDE_ERROR_LIMIT, "the password is longer than %d bytes",
			 MAX_PASSWORD_BYTES);
}

struct sonde_error *password_read(int fd, struct buffer *password)
{
	TRY(read_line(fd, NO_BYTE, password, &(bool){ false }));
	/* sudo stops reading at a carriage return, and would leave the rest on the connection. */
	if (password->bytes.count) {
		password->bytes.count = strcspn(buffer_string(password), "\r");
		password->bytes.items[password->bytes.count] = '\0';
	}
	return NULL;
}

static int open_terminal(void)
{
	return open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
}

bool password_can_prompt(void)
{
	CLEANUP(closep) int fd = open_terminal();

	return fd >= 0 && tcgetpgrp(fd) == getpgrp();
}

struct sonde_error *password_prompt(const char *url, bool was_wrong, struct buffer *password)
{
	CLEANUP(closep) int fd = open_terminal();
	struct termios usual, quiet;
	bool is_cancelled = false;

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || tcgetattr(fd, &usual) < 0)
		return error_os(errno, "cannot ask for a password");
	/* Ctrl-C is read as a key, so that the echo is back before it takes effect. */
	quiet = usual;
	quiet.c_lflag = (quiet.c_lflag | ICANON) & ~(ECHO | ISIG);
	quiet.c_iflag |= ICRNL;
	quiet.c_cc[VEOL] = usual.c_cc[VINTR];
	if (tcsetattr(fd, TCSAFLUSH, &quiet) < 0)
		return error_os(errno, "cannot ask for a password");
	dprintf(fd, "%sPassword for sudo on %s: ", was_wrong ? "That was wrong.\n" : "", url);

	struct sonde_error *error = read_line(fd, usual.c_cc[VINTR], password, &is_cancelled);

	tcsetattr(fd, TCSAFLUSH, &usual);
	dprintf(fd, "\n");
	if (!is_cancelled)
		return error;
	kill(0, SIGINT);
	return error_first(error, error_new(SONDE_ERROR_OTHER, "no password was given"));
}
