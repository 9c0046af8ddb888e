#include "replay/stack_filter.h"

#include "base/file.h"
#include "base/near_names.h"
#include "replay/site.h"

static const char *const action_flags[] = { "--focus", "--ignore", "--hide" };

static bool is_bracketed_name(const char *text)
{
	return frame_type_of_name(text).kind == FRAME_MARKER ||
	       equal_string(text, TRUNCATED_NAME) || equal_string(text, UNKNOWN_NAME) ||
	       equal_string(text, "[not sampled]") || equal_string(text, "[kernel.kallsyms]");
}

/* As an expression, "[blocked]" would match any name that has one of those letters. */
static struct sonde_error *compile(const char *expression, struct pattern **pattern)
{
	CLEANUP(buffer_free) struct buffer quoted = { 0 };

	if (!is_bracketed_name(expression))
		return pattern_compile(expression, pattern);
	buffer_printf(&quoted, "^\\%.*s", (int)strlen(expression) - 1, expression);
	TRY(buffer_check(&quoted));
	return pattern_compile(buffer_string(&quoted), pattern);
}

struct sonde_error *stack_filter_add(struct stack_filter *filter, enum stack_action action,
				     const char *expression)
{
	struct stack_rule rule = { action, expression };

	if (filter->rules.count == MAX_STACK_RULES)
		return error_new(SONDE_ERROR_USAGE,
				 "there can be at most %d expressions; join some with |",
				 MAX_STACK_RULES);
	TRY(vec_reserve(&filter->rules, 1));
	TRY(compile(expression, &rule.pattern));
	filter->marks[action] |= 1U << filter->rules.count;
	filter->rules.items[filter->rules.count++] = rule;
	return NULL;
}

void stack_filter_free(struct stack_filter *filter)
{
	vec_for_each (rule, &filter->rules)
		pattern_free(rule->pattern);
	vec_free(&filter->rules);
}

void stack_matcher_free(struct stack_matcher *matcher)
{
	index_map_free(&matcher->function_marks);
	index_map_free(&matcher->place_marks);
	vec_free(&matcher->functions);
}

/* Folders count only for an expression with a slash, or "test" would match all in /home/test. */
static struct sonde_error *find_marks(struct index_map *known, const struct stack_filter *filter,
				      struct named_path subject, uint32_t *marks)
{
	struct index_map_entry *entry;
	bool is_new;

	TRY(index_map_insert(known, (uintptr_t)subject.path, &entry, &is_new));
	for (size_t i = 0; is_new && i < filter->rules.count; i++) {
		const struct stack_rule *rule = &filter->rules.items[i];

		if (pattern_matches(rule->pattern, subject.name) ||
		    (strchr(rule->expression, '/') && pattern_matches(rule->pattern, subject.path)))
			entry->value |= 1U << i;
	}
	*marks = entry->value;
	return NULL;
}

static struct sonde_error *add_place_marks(struct stack_matcher *matcher,
					   const struct stack_filter *filter,
					   struct named_path place, uint32_t *marks)
{
	uint32_t own;

	TRY(find_marks(&matcher->place_marks, filter, place, &own));
	for (size_t i = 0; i < filter->rules.count; i++) {
		const char **example = &matcher->matched_places[i];

		if (((own & ~*marks) >> i & 1) && (!*example || strcmp(place.name, *example) < 0))
			*example = place.name;
	}
	*marks |= own;
	return NULL;
}

struct sonde_error *stack_matcher_mark(struct stack_matcher *matcher,
				       const struct stack_filter *filter, const char *function,
				       const char *file, struct named_path library, uint32_t *marks)
{
	TRY(find_marks(&matcher->function_marks, filter, (struct named_path){ function, function },
		       marks));
	if (matcher->functions.count < matcher->function_marks.count)
		TRY(vec_push(&matcher->functions, function));
	matcher->matched_functions |= *marks;
	if (file)
		TRY(add_place_marks(matcher, filter,
				    (struct named_path){ path_last_part(file), file }, marks));
	return add_place_marks(matcher, filter, library, marks);
}

bool stack_matcher_accepts(struct stack_matcher *matcher, const struct stack_filter *filter,
			   uint32_t stack_marks)
{
	uint32_t focus = filter->marks[STACK_FOCUS];

	matcher->met |= stack_marks;
	return (!focus || (stack_marks & focus)) && !(stack_marks & filter->marks[STACK_IGNORE]) &&
	       (stack_marks & MARK_SHOWN);
}

static struct sonde_error *warn_of_no_match(const struct stack_matcher *matcher,
					    const struct stack_rule *rule, struct notes *notes)
{
	struct near_names near = near_names_start(rule->expression);
	CLEANUP(buffer_free) struct buffer advice = { 0 };
	bool is_part_of_name = false;

	vec_for_each (function, &matcher->functions) {
		if (pattern_matches(rule->pattern, *function))
			continue;
		is_part_of_name |= strstr(*function, rule->expression) != NULL;
		near_names_offer(&near, *function);
	}
	if (is_part_of_name)
		buffer_append_string(&advice, "; in a name, put a backslash before any of ()[]*+");
	else
		near_names_append(&near, &advice);
	notes_warn(notes, "%s '%s' matches nothing on any stack%s", action_flags[rule->action],
		   rule->expression, buffer_string(&advice));
	return buffer_check(&advice);
}

struct sonde_error *stack_matcher_assess(const struct stack_matcher *matcher,
					 const struct stack_filter *filter, struct notes *notes)
{
	if (!matcher->met)
		return NULL;
	for (size_t i = 0; i < filter->rules.count; i++) {
		const struct stack_rule *rule = &filter->rules.items[i];

		if (!(matcher->met >> i & 1))
			TRY(warn_of_no_match(matcher, rule, notes));
		else if (matcher->matched_places[i] && (matcher->matched_functions >> i & 1) &&
			 !strchr(rule->expression, '|'))
			notes_warn(notes,
				   "%s '%s' also matches all code in %s; ^ and $ make it stricter",
				   action_flags[rule->action], rule->expression,
				   matcher->matched_places[i]);
	}
	if (filter->folds_foreign_code && !(matcher->met & MARK_OWN))
		notes_warn(notes,
			   "--own finds no code of yours on any stack, so nothing is folded");
	return NULL;
}
