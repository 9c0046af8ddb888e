/* The terminal's escape sequences, for text outputs that were asked for colour. */
#pragma once

#define STYLE_PLAIN "\033[m"
#define STYLE_BOLD "\033[1m"
#define STYLE_FAINT "\033[2m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_CYAN "\033[36m"

static inline const char *style_of_percent(double percent)
{
	return percent >= 5 ? STYLE_RED : percent >= 0.5 ? STYLE_GREEN : "";
}
