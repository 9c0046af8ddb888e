#include "replay/namer.h"

#include <inttypes.h>

#include "binary/missing.h"
#include "binary/namesakes.h"
#include "replay/foreign_code.h"

void namer_free(struct namer *namer)
{
	inlining_free(&namer->requested);
	inlining_free(&namer->read);
	vec_free(&namer->samples_by_binary);
	nameless_free(&namer->nameless);
	index_map_free(&namer->numbered_threads);
	index_map_free(&namer->named_symbols);
	buffer_free(&namer->name);
	vec_free(&namer->frames);
	met_names_free(&namer->met);
	stack_matcher_free(&namer->matcher);
	vec_free(&namer->frame_marks);
}

static bool wants_lines(const struct namer *namer)
{
	return namer->options->detail >= DETAIL_LINES;
}

static bool filters_stacks(const struct namer *namer)
{
	return stack_filter_is_active(&namer->options->filter.stacks);
}

struct sonde_error *namer_request(struct namer *namer, const struct site *site)
{
	enum source_detail detail;

	return inlining_detail_needed(namer->options, &detail)
		       ? inlining_request(&namer->requested, site)
		       : NULL;
}

struct sonde_error *namer_read_sources(struct namer *namer)
{
	enum source_detail detail;

	if (!inlining_detail_needed(namer->options, &detail) || !namer->requested.binaries.count)
		return NULL;
	TRY(inlining_take_sources(&namer->requested, &namer->read));
	/* What the debug info says may tell more functions of one name apart. */
	index_map_free(&namer->named_symbols);
	inlining_free(&namer->read);
	namer->read = TAKE(namer->requested);
	return inlining_resolve(&namer->read, detail, namer->options->jobs);
}

/* Adds a frame of the function whose name is in namer->name. */
static struct sonde_error *add_frame(struct namer *namer, const struct source_frame *source)
{
	struct named_frame frame = { 0 };

	TRY(buffer_check(&namer->name));
	TRY(intern_string(namer->names, buffer_string(&namer->name), &frame.function));
	buffer_clear(&namer->name);
	if (source && source->file) {
		TRY(intern_string(namer->names, source->file, &frame.file));
		frame.line = source->line;
		frame.start_line = source->start_line;
	}
	return vec_push(&namer->frames, frame);
}

/* Folded code has the debug info of one twin, whose lines and inlined calls are not the others'. */
static struct source_chain find_chain(const struct namer *namer, const struct site *site)
{
	struct source_chain chain = inlining_find(&namer->read, site);

	if (!chain.count || !(site->symbol->flags & (SYMBOL_FOLDED | SYMBOL_TWIN)))
		return chain;

	const char *described = chain.frames[chain.count - 1].function;

	if (described && equal_string(described, site->symbol->name))
		return chain;
	if (wants_lines(namer))
		notes_warn(
			namer->recording->notes,
			"some functions in %s have no lines: they were folded into an identical one, whose lines alone the debug info has",
			binary_name(site->binary));
	return (struct source_chain){ 0 };
}

/* @file, which may be null, keeps private functions of one name apart. */
static void append_mangled(struct buffer *name, const char *mangled, const char *file)
{
	buffer_append_string(name, mangled);
	if (file)
		buffer_printf(name, " [%s]", file);
}

static struct sonde_error *append_site_name(struct namer *namer, const struct site *site)
{
	const uint32_t *known = index_map_find(&namer->named_symbols, (uintptr_t)site->symbol);
	uint32_t id;

	if (known) {
		buffer_append_string(&namer->name, namer->names->strings.items[*known]);
		return NULL;
	}
	site_append_name(site, &namer->name);
	if (!site->symbol || !site->address || namer->name.failed)
		return NULL;
	TRY(intern_bytes(namer->names, buffer_string(&namer->name), namer->name.bytes.count, &id));
	return index_map_set(&namer->named_symbols, (uintptr_t)site->symbol, id);
}

struct frame_style {
	bool with_inlined, with_lines, is_mangled;
};

static struct sonde_error *list_frames(struct namer *namer, const struct site *site,
				       struct source_chain chain, struct frame_style style)
{
	size_t inlined = style.with_inlined && chain.count ? chain.count - 1 : 0;
	struct source_frame own = { 0 };

	namer->frames.count = 0;
	for (size_t i = 0; i < inlined; i++) {
		const struct source_frame *frame = &chain.frames[i];

		if (!frame->function)
			continue;
		if (style.is_mangled)
			append_mangled(&namer->name, frame->function,
				       namesakes_find_inlined_file(site->binary, frame));
		else
			binary_name_inlined(site->binary, frame, &namer->name);
		TRY(add_frame(namer, style.with_lines ? frame : NULL));
	}
	if (site->managed && *site->managed->file) {
		own.file = site->managed->file;
		own.line = site->managed->line;
	} else if (chain.count) {
		/* Without inlined frames, it gets the innermost line, as addr2line gives it. */
		own = chain.frames[inlined];
		own.start_line = chain.frames[chain.count - 1].start_line;
	}
	if (style.is_mangled && site->symbol)
		append_mangled(&namer->name, site->symbol->name,
			       namesakes_find_file(site->binary, site->symbol));
	else
		TRY(append_site_name(namer, site));
	return add_frame(namer, style.with_lines ? &own : NULL);
}

/* The filter sees inlined calls and source files whether or not the view does, so views agree. */
static struct sonde_error *mark_frames(struct namer *namer, const struct site *site,
				       struct source_chain chain, const char *dso)
{
	const struct stack_filter *filter = &namer->options->filter.stacks;
	struct named_path library = { dso, dso };

	if (site->binary && binary_get_kind(site->binary) == BINARY_ELF)
		TRY(intern_string(namer->names, binary_path(site->binary), &library.path));
	TRY(list_frames(namer, site, chain,
			(struct frame_style){ .with_inlined = true, .with_lines = true }));
	namer->frame_marks.count = 0;
	vec_for_each (frame, &namer->frames) {
		uint32_t marks;

		TRY(stack_matcher_mark(&namer->matcher, filter, frame->function, frame->file,
				       library, &marks));
		if (!(marks & filter->marks[STACK_HIDE]))
			marks |= MARK_SHOWN;
		if ((marks & MARK_SHOWN) && filter->folds_foreign_code &&
		    site->type.kind != FRAME_MARKER)
			marks |= code_is_foreign(site, frame->function, frame->file) ? MARK_FOREIGN
										     : MARK_OWN;
		TRY(vec_push(&namer->frame_marks, marks));
	}
	return NULL;
}

/* A site that has no frame to show keeps them all, and is left out of stacks as a whole. */
static void filter_frames(struct namer *namer, struct site_names *names)
{
	/* The view has either all the frames that were marked, or the last. */
	const uint32_t *marks =
		namer->frame_marks.items + namer->frame_marks.count - names->frame_count;
	uint32_t of_view = 0, kept = 0;

	names->marks = MARK_KNOWN;
	vec_for_each (frame_marks, &namer->frame_marks)
		names->marks |= *frame_marks & (MARK_SHOWN - 1);
	for (size_t i = 0; i < names->frame_count; i++)
		of_view |= marks[i];
	names->marks |= of_view & MARK_OWN ? of_view & ~MARK_FOREIGN : of_view;
	if (!(of_view & MARK_SHOWN))
		return;
	for (size_t i = 0; i < names->frame_count; i++) {
		names->lacks_function = !stack_shows_site(of_view, marks[i]);
		if (!names->lacks_function)
			namer->frames.items[kept++] = namer->frames.items[i];
	}
	names->frame_count = kept;
}

struct sonde_error *namer_name_site(struct namer *namer, const struct site *site,
				    struct site_names *names)
{
	const struct sample_filter *filter = &namer->options->filter;
	struct source_chain chain = find_chain(namer, site);
	struct frame_style style = { namer->options->inline_frames, wants_lines(namer),
				     namer->options->keep_mangled };

	*names = (struct site_names){ 0 };
	TRY(intern_string(namer->names, site_dso(site), &names->dso));
	if (filters_stacks(namer))
		TRY(mark_frames(namer, site, chain, names->dso));
	TRY(list_frames(namer, site, chain, style));
	names->frames = namer->frames.items;
	names->frame_count = namer->frames.count;

	/* A symbol filter matches the function at a site, or any that was inlined there. */
	vec_for_each (frame, &namer->frames) {
		names->is_wanted |= filter_accepts_function(&filter->symbols, frame->function);
		TRY(met_names_add(&namer->met, filter, NAME_OF_FUNCTION, frame->function));
	}
	names->is_wanted &= filter_accepts_name(&filter->dsos, names->dso);
	TRY(met_names_add(&namer->met, filter, NAME_OF_LIBRARY, names->dso));
	if (filters_stacks(namer))
		filter_frames(namer, names);
	return NULL;
}

static struct sonde_error *name_by_number(struct namer *namer, int32_t tid, const char **comm)
{
	char number[sizeof(":-2147483648")];
	struct index_map_entry *name;
	bool is_new;

	TRY(index_map_insert(&namer->numbered_threads, tid, &name, &is_new));
	if (is_new)
		TRY(intern_bytes(namer->names, number,
				 snprintf(number, sizeof(number), ":%" PRId32, tid), &name->value));
	*comm = namer->names->strings.items[name->value];
	return NULL;
}

struct sonde_error *namer_name_thread(struct namer *namer, const struct replay *threads,
				      int32_t tid, const char **comm, bool *is_wanted)
{
	*comm = *comm ?: replay_first_comm(threads, tid);
	if (!*comm)
		TRY(name_by_number(namer, tid, comm));
	*is_wanted = filter_accepts_name(&namer->options->filter.comms, *comm);
	return met_names_add(&namer->met, &namer->options->filter, NAME_OF_COMMAND, *comm);
}

struct sonde_error *namer_count(struct namer *namer, const struct site *leaf, uint64_t samples)
{
	if (unlikely(!site_is_resolved(leaf)))
		TRY(nameless_count(&namer->nameless, leaf, samples));
	return missing_count(&namer->samples_by_binary, leaf->binary, samples);
}

struct sonde_error *namer_assess(const struct namer *namer, struct quality *quality)
{
	CLEANUP(buffer_free) struct buffer advice = { 0 };

	nameless_explain(&namer->nameless, quality->unresolved_samples, &advice);
	TRY(buffer_check(&advice));
	TRY(intern_string(namer->names, buffer_string(&advice), &quality->unresolved_cause));
	TRY(missing_report(namer->recording->binaries, &namer->samples_by_binary));
	TRY(stack_matcher_assess(&namer->matcher, &namer->options->filter.stacks,
				 namer->recording->notes));
	TRY(met_names_assess(&namer->met, &namer->options->filter, namer->recording->notes));
	return quality_assess(quality, namer->recording);
}
