/* The terminal's escape sequences, for text outputs that were asked for colour. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define STYLE_PLAIN "\033[m"
#define STYLE_BOLD "\033[1m"
#define STYLE_FAINT "\033[2m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_CYAN "\033[36m"

/* Shares from which a figure stands out. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

static inline const char *style_of_percent(double percent)
{
	return percent >= HOT_PERCENT ? STYLE_RED : percent >= WARM_PERCENT ? STYLE_GREEN : "";
}

/* Whether @stream is a terminal whose user wants colour. */
bool style_suits(FILE *stream);
