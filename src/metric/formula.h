/*
 * The arithmetic in which vendors write their metrics: numbers, names, + - * /, comparisons, & and
 * |, min(A, B), max(A, B) and "A if CONDITION else B". A name with dashes stands in single quotes.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct formula;

/* What a name stands for: a number that is known now, or a variable. */
struct formula_meaning {
	bool is_constant;
	double constant;
	/* The caller's own number for it. */
	size_t variable;
};

typedef struct sonde_error *formula_binder(void *context, const char *name,
					   struct formula_meaning *meaning);

/* Asks @bind about each name, but for those in a branch that a constant condition rules out. */
MUST_CHECK struct sonde_error *formula_compile(const char *text, formula_binder *bind,
					       void *context, struct arena *arena,
					       const struct formula **formula);

/* NaN if it divides by zero, or uses a variable that is NaN. */
double formula_evaluate(const struct formula *formula, const double *variables);
