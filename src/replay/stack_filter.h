/*
 * The filters that go by whole stacks: --focus, --ignore, --hide and --own. The namer gives each
 * site some marks. Those of a stack are the union of its sites', and decide what becomes of it.
 */
#pragma once

#include "base/map.h"
#include "base/notes.h"
#include "base/pattern.h"

enum stack_action {
	STACK_FOCUS,
	STACK_IGNORE,
	STACK_HIDE,
	STACK_ACTION_COUNT
};

struct stack_rule {
	enum stack_action action;
	const char *expression;
	struct pattern *pattern;
};

/* Below these is a bit for each rule, which says that it matches. */
enum {
	MAX_STACK_RULES = 24,
	/* Some frame is not hidden. */
	MARK_SHOWN = 1 << MAX_STACK_RULES,
	/* These two are given only for --own. A site has at most one, and a marker has neither. */
	MARK_OWN = MARK_SHOWN << 1,
	MARK_FOREIGN = MARK_OWN << 1,
	/* So that no site's marks are 0. */
	MARK_KNOWN = MARK_FOREIGN << 1,
};

/* A zeroed one changes nothing. */
struct stack_filter {
	VEC(struct stack_rule) rules;
	/* For each action, the marks of its rules. */
	uint32_t marks[STACK_ACTION_COUNT];
	bool folds_foreign_code;
};

/* @expression must outlive @filter. */
MUST_CHECK struct sonde_error *stack_filter_add(struct stack_filter *filter,
						enum stack_action action, const char *expression);
void stack_filter_free(struct stack_filter *filter);

static inline bool stack_filter_is_active(const struct stack_filter *filter)
{
	return filter->rules.count || filter->folds_foreign_code;
}

/* A stack with no code of the user's has nothing to be folded into, and stays whole. */
static inline bool stack_shows_site(uint32_t stack_marks, uint32_t site_marks)
{
	return (site_marks & MARK_SHOWN) &&
	       !((stack_marks & MARK_OWN) && (site_marks & MARK_FOREIGN));
}

/* A source file or a library. Both texts are interned. */
struct named_path {
	const char *name;
	const char *path;
};

/* Tries the rules on each distinct name once. A zeroed one is ready. */
struct stack_matcher {
	/* From the address of a function's name, or of a place's path, to its marks. */
	struct index_map function_marks, place_marks;
	string_vec functions;
	/* For each rule: null, or a place for whose sake it has matched a frame. */
	const char *matched_places[MAX_STACK_RULES];
	uint32_t matched_functions;
	/* The marks of all the stacks that have been judged. */
	uint32_t met;
};

void stack_matcher_free(struct stack_matcher *matcher);

/* Yields the marks of the rules that match a frame. @function and @file, or null, are interned. */
MUST_CHECK struct sonde_error *stack_matcher_mark(struct stack_matcher *matcher,
						  const struct stack_filter *filter,
						  const char *function, const char *file,
						  struct named_path library, uint32_t *marks);

/* Whether the samples with a stack count. */
bool stack_matcher_accepts(struct stack_matcher *matcher, const struct stack_filter *filter,
			   uint32_t stack_marks);

/* Tells of rules that have matched nothing, or more than their authors may think. */
MUST_CHECK struct sonde_error *stack_matcher_assess(const struct stack_matcher *matcher,
						    const struct stack_filter *filter,
						    struct notes *notes);
