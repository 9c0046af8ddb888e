#include "views/profile/translation.h"

uint64_t hash_frame(struct profile_frame frame)
{
	return hash_combine(hash_u64(pair_key(frame.function, frame.line)),
			    frame.address ^ (uintptr_t)frame.managed);
}

bool equal_frame(struct profile_frame a, struct profile_frame b)
{
	return a.function == b.function && a.inlined == b.inlined && a.binary == b.binary &&
	       a.address == b.address && a.symbol == b.symbol && a.managed == b.managed &&
	       a.file == b.file && a.line == b.line && a.start_line == b.start_line;
}

void translator_free(struct translator *translator)
{
	namer_free(&translator->namer);
	named_site_map_free(&translator->named_sites);
	vec_free(&translator->site_frames);
	quad_map_free(&translator->function_index);
	frame_map_free(&translator->frame_index);
	task_map_free(&translator->task_index);
	intern_table_free(&translator->label_index);
}

struct sonde_error *translation_init(struct translation *translation, struct translator *translator,
				     const struct tally_tables *tables)
{
	const struct resolver *resolver = &tables->resolver;

	*translation = (struct translation){ translator, tables };
	TRY(vec_resize(&translation->sites, resolver->sites.count));
	TRY(vec_resize(&translation->lone_frames, resolver->sites.count));
	if (stack_filter_is_active(&translator->namer.options->filter.stacks))
		TRY(vec_resize(&translation->marks, resolver->sites.count));
	TRY(vec_resize(&translation->tasks, tables->tasks.count));
	TRY(vec_resize(&translation->labels, resolver->labeller.sets.count));
	vec_for_each (site, &resolver->sites)
		TRY(namer_request(&translator->namer, site));
	return NULL;
}

void translation_free(struct translation *translation)
{
	vec_free(&translation->sites);
	vec_free(&translation->lone_frames);
	vec_free(&translation->marks);
	vec_free(&translation->tasks);
	vec_free(&translation->labels);
}

/* Appends to site_frames. */
static struct sonde_error *add_frame(struct translator *translator, const struct site *site,
				     const struct site_names *names, uint32_t level)
{
	const struct named_frame *named = &names->frames[level];
	struct profile *profile = translator->profile;
	struct profile_frame frame = { .inlined = level + 1 < names->frame_count,
				       .binary = site->binary,
				       .file = named->file,
				       .line = named->line,
				       .start_line = named->start_line };
	struct profile_function function = { named->function, names->dso, site->in_kernel,
					     frame.inlined || site_is_resolved(site), site->type };
	/* Unknown code in the kernel is not the same as unknown code in a process. */
	struct quad key = { (uintptr_t)function.name,
			    (uintptr_t)function.dso + function.in_kernel };
	uint32_t index;

	TRY_INDEX(quad_map, &translator->function_index, key, &profile->functions, &frame.function,
		  function);
	if (!frame.inlined && !names->lacks_function)
		profile->functions.items[frame.function].symbol = site->symbol;
	if (translator->namer.options->detail >= DETAIL_LEAF_ADDRESSES) {
		frame.address = site->address;
		frame.symbol = site->symbol;
		frame.managed = site->managed;
	}
	TRY_INDEX(frame_map, &translator->frame_index, frame, &profile->frames, &index, frame);
	return vec_push(&translator->site_frames, index);
}

static struct sonde_error *name_site(struct translator *translator, const struct site *site,
				     struct translated_site *translated)
{
	struct site_names names;

	TRY(namer_name_site(&translator->namer, site, &names));
	*translated = (struct translated_site){ translator->site_frames.count, names.frame_count,
						names.is_wanted };
	for (uint32_t level = names.frame_count; level--;)
		TRY(add_frame(translator, site, &names, level));
	return NULL;
}

struct sonde_error *translate_site(struct translation *translation, uint32_t index)
{
	struct translator *translator = translation->translator;
	struct translated_site *translated = &translation->sites.items[index];
	const struct site *site = &translation->tables->resolver.sites.items[index];
	struct named_site_map_entry *named;
	bool is_new;

	if (translated->count)
		return NULL;
	TRY(named_site_map_insert(&translator->named_sites, site, &named, &is_new));
	if (is_new) {
		named->value = translated;
		TRY(name_site(translator, site, translated));
	} else {
		*translated = *named->value;
		translated->samples = 0;
	}
	if (translated->count == 1)
		translation->lone_frames.items[index] = translated_frame(translation, index, 0) + 1;
	return NULL;
}

struct sonde_error *translate_known_sites(const struct translation *translation,
					  const u32_vec *sites, u32_vec *frames, uint32_t *left_out)
{
	const uint32_t *lone_frames = translation->lone_frames.items;
	size_t count = 0;

	*left_out = frames->count = 0;
	TRY(vec_reserve(frames, sites->count));
	for (size_t i = 0; i < sites->count; i++) {
		uint32_t site = sites->items[i], lone = lone_frames[site];

		if (likely(lone)) {
			frames->items[count++] = lone - 1;
		} else if (translation->sites.items[site].count) {
			uint32_t level = translation->sites.items[site].count;

			TRY(vec_reserve(frames, count + level + sites->count - i));
			while (level--)
				frames->items[count++] = translated_frame(translation, site, level);
		} else {
			count = 0;
			*left_out = i + 1;
		}
	}
	frames->count = count;
	return NULL;
}

struct sonde_error *translate_marks(struct translation *translation, const u32_vec *sites,
				    uint32_t *marks)
{
	*marks = 0;
	for (size_t i = sites->count; i--;) {
		uint32_t site = sites->items[i], *known = &translation->marks.items[site];
		struct site_names names;

		if (!*known) {
			TRY(namer_name_site(&translation->translator->namer,
					    &translation->tables->resolver.sites.items[site],
					    &names));
			*known = names.marks;
		}
		*marks |= *known;
	}
	return NULL;
}

/* Yields its index plus one, or FILTERED_OUT. */
static struct sonde_error *add_task(struct translator *translator, struct profile_task task,
				    uint32_t *known)
{
	struct profile *profile = translator->profile;
	bool is_wanted;

	*known = FILTERED_OUT;
	TRY(namer_name_thread(&translator->namer, translator->namer.recording->replay, task.tid,
			      &task.comm, &is_wanted));
	if (!is_wanted)
		return NULL;
	TRY(intern_string(&profile->names, task.comm, &task.comm));
	TRY_INDEX(task_map, &translator->task_index, task, &profile->tasks, known, task);
	++*known;
	return NULL;
}

struct sonde_error *translate_task(struct translation *translation, uint32_t *index)
{
	uint32_t *known = &translation->tasks.items[*index];

	if (!*known)
		TRY(add_task(translation->translator, translation->tables->tasks.items[*index],
			     known));
	*index = *known == FILTERED_OUT ? FILTERED_OUT : *known - 1;
	return NULL;
}

static struct sonde_error *add_labels(struct translator *translator, const struct label_set *set,
				      uint32_t *index)
{
	struct profile *profile = translator->profile;
	string_vec *values = &profile->label_values;
	size_t count = profile->label_names.count, first = values->count;

	TRY(vec_resize(values, first + count));
	for (size_t i = 0; i < count; i++)
		TRY(intern_string(&profile->names, set->values[i] ?: LABEL_ABSENT,
				  &values->items[first + i]));
	TRY(intern_bytes(&translator->label_index, (const char *)&values->items[first],
			 count * sizeof(*values->items), index));
	values->count = translator->label_index.strings.count * count;
	return NULL;
}

struct sonde_error *translate_labels(struct translation *translation, uint32_t *index)
{
	if (!translation->translator->profile->label_names.count) {
		*index = 0;
		return NULL;
	}

	uint32_t *known = &translation->labels.items[*index];

	if (!*known) {
		TRY(add_labels(translation->translator,
			       &translation->tables->resolver.labeller.sets.items[*index], known));
		++*known;
	}
	*index = *known - 1;
	return NULL;
}

struct sonde_error *translation_count_samples(const struct translation *translation)
{
	const struct site *sites = translation->tables->resolver.sites.items;

	for (size_t i = 0; i < translation->sites.count; i++)
		if (translation->sites.items[i].samples)
			TRY(namer_count(&translation->translator->namer, &sites[i],
					translation->sites.items[i].samples));
	return NULL;
}
