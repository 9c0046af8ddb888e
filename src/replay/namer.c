#include "replay/namer.h"

#include <inttypes.h>

#include "binary/missing.h"

void namer_free(struct namer *namer)
{
	inlining_free(&namer->requested);
	inlining_free(&namer->read);
	vec_free(&namer->samples_by_binary);
	index_map_free(&namer->numbered_threads);
	buffer_free(&namer->name);
	vec_free(&namer->frames);
}

static bool wants_lines(const struct namer *namer)
{
	return namer->options->detail >= DETAIL_LINES;
}

struct sonde_error *namer_request(struct namer *namer, const struct site *site)
{
	return namer->options->inline_frames || wants_lines(namer)
		       ? inlining_request(&namer->requested, site)
		       : NULL;
}

struct sonde_error *namer_read_sources(struct namer *namer)
{
	inlining_free(&namer->read);
	namer->read = TAKE(namer->requested);
	return inlining_resolve(&namer->read, wants_lines(namer) ? SOURCE_LINES : SOURCE_FUNCTIONS,
				namer->options->jobs);
}

/* Adds a frame of the function whose name is in namer->name. */
static struct sonde_error *add_frame(struct namer *namer, const struct source_frame *source)
{
	struct named_frame frame = { 0 };

	TRY(buffer_check(&namer->name));
	TRY(intern_string(namer->names, buffer_string(&namer->name), &frame.function));
	buffer_clear(&namer->name);
	if (source && source->file && wants_lines(namer)) {
		TRY(intern_string(namer->names, source->file, &frame.file));
		frame.line = source->line;
	}
	return vec_push(&namer->frames, frame);
}

struct sonde_error *namer_name_site(struct namer *namer, const struct site *site,
				    struct site_names *names)
{
	const struct sample_filter *filter = &namer->options->filter;
	struct source_chain chain = inlining_find(&namer->read, site);
	/* Without inlined frames, the function gets the innermost line, as addr2line gives it. */
	size_t inlined = namer->options->inline_frames && chain.count ? chain.count - 1 : 0;

	namer->frames.count = 0;
	for (size_t i = 0; i < inlined; i++) {
		if (!chain.frames[i].function)
			continue;
		demangle(chain.frames[i].function, DEMANGLE_NAME, &namer->name);
		TRY(add_frame(namer, &chain.frames[i]));
	}
	site_append_name(site, &namer->name);
	TRY(add_frame(namer, chain.count ? &chain.frames[inlined] : NULL));

	*names = (struct site_names){ .frames = namer->frames.items,
				      .frame_count = namer->frames.count };
	/* A symbol filter matches the function at a site, or any that was inlined there. */
	vec_for_each (frame, &namer->frames)
		names->is_wanted |= filter_accepts_name(&filter->symbols, frame->function);
	names->is_wanted &= filter_accepts_name(&filter->dsos, site_dso(site));
	return intern_string(namer->names, site_dso(site), &names->dso);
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
	return NULL;
}

struct sonde_error *namer_count(struct namer *namer, const struct site *leaf, uint64_t samples)
{
	return missing_count(&namer->samples_by_binary, leaf->binary, samples);
}

struct sonde_error *namer_assess(const struct namer *namer, struct quality *quality)
{
	TRY(missing_report(namer->recording->binaries, &namer->samples_by_binary));
	return quality_assess(quality, namer->recording);
}
