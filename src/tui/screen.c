#include "tui/screen.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <termios.h>

#define NCURSES_NOMACROS
#include <curses.h>

#include "base/dynlib.h"
#include "base/text.h"
#include "format/fit.h"
#include "format/style.h"

/* clang-format off */
#define CURSES_FUNCTIONS(X)                                                                    \
	X(cbreak) X(clearok) X(curs_set) X(delscreen) X(endwin) X(getmaxx) X(getmaxy)          \
	X(init_pair) X(keypad) X(newterm) X(newwin) X(nodelay) X(noecho) X(set_escdelay)       \
	X(start_color) X(tigetstr) X(use_default_colors) X(waddnstr) X(wattr_set) X(werase)    \
	X(wgetch) X(whline) X(wmove) X(wrefresh)
/* clang-format on */
DEFINE_DYNLIB(curses, CURSES_FUNCTIONS, "libncursesw.so.6", "libncursesw6",
	      "the terminal interface")

#define CONTROL(letter) ((letter)&0x1f)

enum {
	/* How long a lone Escape is given to turn into another key. */
	ESCAPE_DELAY_MS = 50,
	WAIT_MS = 100,
	ASCII_DELETE = 0x7f,
};

struct screen {
	SCREEN *terminal;
	WINDOW *window;
	FILE *keyboard;
	bool is_utf8, has_colour;

	size_t column;
	bool is_highlighted;
	struct buffer formatted, fitted;
};

/* What a signal handler needs in order to put the terminal back, since curses cannot be called. */
static struct {
	struct termios modes;
	char codes[256];
	size_t length;
	sigset_t caught;
} rescue;

static void rescue_terminal(int signal)
{
	tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
	UNUSED ssize_t written = write(STDOUT_FILENO, rescue.codes, rescue.length);
	raise(signal);
}

/* Before curses starts, which then leaves these signals alone. */
static void catch_fatal_signals(void)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT,
				     SIGBUS,  SIGFPE,  SIGSEGV, SIGPIPE, SIGALRM,
				     SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ };
	struct sigaction action = { .sa_handler = rescue_terminal, .sa_flags = SA_RESETHAND };
	struct sigaction earlier;

	tcgetattr(STDOUT_FILENO, &rescue.modes);
	sigemptyset(&rescue.caught);
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		if (sigaction(fatal[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL &&
		    sigaction(fatal[i], &action, NULL) == 0)
			sigaddset(&rescue.caught, fatal[i]);
}

static void release_fatal_signals(void)
{
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&rescue.caught, number) == 1)
			signal(number, SIG_DFL);
	sigemptyset(&rescue.caught);
}

static void note_rescue_codes(void)
{
	/* Plain text, a visible cursor, ordinary keys, and the first screen. */
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	rescue.length = 0;
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *code = curses.tigetstr(capabilities[i]) ?: "";
		/* What follows a '$' asks for a delay. */
		size_t length = MIN(strcspn(code, "$"), sizeof(rescue.codes) - rescue.length);

		memcpy(rescue.codes + rescue.length, code, length);
		rescue.length += length;
	}
}

bool screen_is_possible(void)
{
	const char *type = getenv("TERM");

	return isatty(STDOUT_FILENO) && type && *type && strcmp(type, "dumb") != 0;
}

/* A look that has a colour is the number of its pair. */
static bool start_colours(void)
{
	if (!style_suits(stdout) || curses.start_color() == ERR ||
	    curses.use_default_colors() == ERR)
		return false;
	curses.init_pair(LOOK_HOT, COLOR_RED, -1);
	curses.init_pair(LOOK_WARM, COLOR_GREEN, -1);
	curses.init_pair(LOOK_WARNING, COLOR_YELLOW, -1);
	curses.init_pair(LOOK_SOURCE, COLOR_CYAN, -1);
	return true;
}

struct sonde_error *screen_open(struct screen **result)
{
	CLEANUP(screen_closep) struct screen *screen = calloc(1, sizeof(*screen));

	if (!screen)
		return error_no_memory();
	TRY(curses_load());
	/* Standard input may hold the recording. */
	screen->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!screen->keyboard)
		return error_os(errno, "cannot read keys from /dev/tty");
	/* curses takes its character set from the process, and from nowhere else. */
	setlocale(LC_CTYPE, "");
	screen->is_utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	catch_fatal_signals();
	screen->terminal = curses.newterm(NULL, stdout, screen->keyboard);
	if (!screen->terminal)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "the terminal type '%s' is not known here\ntry TERM=xterm",
				 getenv("TERM"));
	note_rescue_codes();
	screen->window = curses.newwin(0, 0, 0, 0);
	if (!screen->window)
		return error_no_memory();
	screen->has_colour = start_colours();
	curses.cbreak();
	curses.noecho();
	curses.curs_set(0);
	curses.set_escdelay(ESCAPE_DELAY_MS);
	curses.keypad(screen->window, true);
	curses.nodelay(screen->window, true);
	*result = TAKE(screen);
	return NULL;
}

void screen_close(struct screen *screen)
{
	if (screen->terminal) {
		curses.endwin();
		curses.delscreen(screen->terminal);
		/* Its handler would use the terminal that has just been freed. */
		signal(SIGTSTP, SIG_DFL);
	}
	release_fatal_signals();
	setlocale(LC_CTYPE, "C");
	if (screen->keyboard && screen->keyboard != stdin)
		fclose(screen->keyboard);
	buffer_free(&screen->formatted);
	buffer_free(&screen->fitted);
	free(screen);
}

size_t screen_rows(const struct screen *screen)
{
	return curses.getmaxy(screen->window);
}

size_t screen_columns(const struct screen *screen)
{
	return curses.getmaxx(screen->window);
}

size_t screen_columns_left(const struct screen *screen)
{
	return screen_columns(screen) - MIN(screen->column, screen_columns(screen));
}

void screen_begin(struct screen *screen)
{
	curses.werase(screen->window);
}

struct sonde_error *screen_show(struct screen *screen)
{
	curses.wrefresh(screen->window);
	TRY(buffer_check(&screen->formatted));
	return buffer_check(&screen->fitted);
}

static void set_look(struct screen *screen, enum look look)
{
	attr_t weight = look == LOOK_BOLD ? A_BOLD : look == LOOK_FAINT ? A_DIM : A_NORMAL;
	bool is_coloured = screen->has_colour && look >= LOOK_HOT;

	if (screen->is_highlighted)
		curses.wattr_set(screen->window, A_REVERSE, 0, NULL);
	else
		curses.wattr_set(screen->window, weight, is_coloured ? look : 0, NULL);
}

void screen_line(struct screen *screen, size_t row, bool is_highlighted)
{
	screen->is_highlighted = is_highlighted;
	screen->column = 0;
	if (row >= screen_rows(screen))
		screen->column = screen_columns(screen);
	else if (curses.wmove(screen->window, row, 0) == OK && is_highlighted)
		curses.whline(screen->window, ' ' | A_REVERSE, screen_columns(screen));
}

/* Each character takes the columns that text_width() gives it. Returns its length. */
static size_t put_character(struct screen *screen, const char *text)
{
	size_t length = text_printable_length(text);
	char shown[sizeof("\\xNN")] = { 0 };

	memcpy(shown, text, length ?: 1);
	size_t columns = text_width(shown);

	if (*text == '\t')
		memset(shown, ' ', columns);
	else if (!length)
		snprintf(shown, sizeof(shown), "\\x%02x", (unsigned char)*text);
	else if (length > 1 && !screen->is_utf8)
		snprintf(shown, sizeof(shown), "%.*s", (int)columns, "??");
	if (columns <= screen_columns_left(screen))
		curses.waddnstr(screen->window, shown, -1);
	screen->column += columns;
	return length ?: 1;
}

void screen_text(struct screen *screen, enum look look, const char *text)
{
	set_look(screen, look);
	while (*text && screen_columns_left(screen))
		text += put_character(screen, text);
}

void screen_printf(struct screen *screen, enum look look, const char *format, ...)
{
	va_list arguments;

	buffer_clear(&screen->formatted);
	va_start(arguments, format);
	buffer_vprintf(&screen->formatted, format, arguments);
	va_end(arguments);
	screen_text(screen, look, buffer_string(&screen->formatted));
}

void screen_name(struct screen *screen, enum look look, const char *name, size_t columns)
{
	size_t end = screen->column + columns;

	screen_text(screen, look, fit_name(name, columns, &screen->fitted));
	screen_printf(screen, LOOK_PLAIN, "%*s", (int)(end - MIN(end, screen->column)), "");
}

void screen_percent(struct screen *screen, double percent)
{
	enum look look = percent >= HOT_PERCENT    ? LOOK_HOT
			 : percent >= WARM_PERCENT ? LOOK_WARM
						   : LOOK_PLAIN;

	screen_printf(screen, look, "%6.2f%% ", percent);
}

static int translate(int key)
{
	static const int pairs[][2] = {
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },
		{ KEY_END, PRESS_END },
		{ KEY_ENTER, PRESS_ENTER },
		{ '\n', PRESS_ENTER },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
		{ '\b', PRESS_BACKSPACE },
		{ ASCII_DELETE, PRESS_BACKSPACE },
		{ CONTROL('['), PRESS_ESCAPE },
		{ CONTROL('L'), PRESS_REDRAW },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (pairs[i][0] == key)
			return pairs[i][1];
	return key < KEY_MIN ? key : PRESS_REDRAW;
}

int screen_wait(struct screen *screen, int other_fd)
{
	struct pollfd fds[] = { { fileno(screen->keyboard), POLLIN }, { other_fd, POLLIN } };
	int key = curses.wgetch(screen->window);

	if (key == ERR) {
		poll(fds, ARRAY_SIZE(fds), WAIT_MS);
		if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return PRESS_HANG_UP;
		key = curses.wgetch(screen->window);
	}
	if (key == CONTROL('L'))
		curses.clearok(screen->window, true);
	return key == ERR ? PRESS_NONE : translate(key);
}
