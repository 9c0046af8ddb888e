#include "format/style.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool style_suits(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(fileno(stream)) && !(no_colour && *no_colour) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}
