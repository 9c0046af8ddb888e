#include "history/query/inventory.h"

#include "history/layout.h"
#include "history/time_facts.h"

enum {
	/* A node that wrote this near the range is missed if it has nothing within it. */
	NEARBY_SECONDS = 60 * 60,
	/* Has no rights, as is fitting for files of several users. */
	NOBODY = 65534,
};

struct listed_file {
	struct layout_file name;
	uint32_t folder, host;
};

typedef VEC(struct listed_file) listed_file_vec;

static struct wall_range minute_of(const struct layout_file *name)
{
	uint64_t start_s = layout_minute_s(name->start_s);

	return (struct wall_range){ start_s * NS_PER_SECOND,
				    (start_s + LAYOUT_FILE_SECONDS) * NS_PER_SECOND };
}

static bool is_after(const struct listed_file *file, struct wall_range range)
{
	return minute_of(&file->name).start_ns >= range.end_ns;
}

static struct sonde_error *list_folder(struct inventory *inventory,
				       const struct inventory_query *query, uint32_t folder,
				       listed_file_vec *listed)
{
	CLEANUP(vec_free) layout_file_vec names = { 0 };
	const char *path = query->folders->paths.items[folder];
	uint64_t start_s = query->range.start_ns / NS_PER_SECOND;
	struct layout_query nearby = { start_s - MIN(start_s, (uint64_t)NEARBY_SECONDS),
				       query->range.end_ns / NS_PER_SECOND + NEARBY_SECONDS };

	TRY(layout_list(path, &nearby, &names));
	if (!names.count)
		return vec_push(&inventory->silent_folders, path);
	vec_for_each (name, &names) {
		struct listed_file file = { *name, folder };
		struct wall_range minute = minute_of(name);

		if (!job_choice_accepts_host(query->jobs, name->host.text))
			continue;
		TRY(intern_bytes(&inventory->hosts, name->host.text, strlen(name->host.text),
				 &file.host));
		if (minute.end_ns > query->range.start_ns)
			TRY(vec_push(listed, file));
	}
	return NULL;
}

static int compare_listed(const void *left, const void *right)
{
	const struct listed_file *a = left, *b = right;

	return COMPARE(a->name.start_s, b->name.start_s)
		       ?: strcmp(a->name.host.text, b->name.host.text)
		       ?: COMPARE(a->folder, b->folder);
}

/* Takes @error, which is about one file or folder and so does not end the query. */
static struct sonde_error *leave_out(struct inventory *inventory, struct sonde_error *error)
{
	if (!error || sonde_error_code(error) == SONDE_ERROR_NO_MEMORY)
		return error;
	inventory->unreadable = error_first(inventory->unreadable, error);
	inventory->unreadable_count++;
	return NULL;
}

/* A file that does not say when it ended is read, to see how far it goes. */
static uint64_t find_end_ns(const struct minute *minute, struct wall_range whole)
{
	uint64_t end_ns = meta_number(&minute->outline, FACT_MINUTE_END);
	struct record record;
	struct origin origin;

	if (end_ns)
		return MIN(end_ns, whole.end_ns);
	while (!error_discard(reader_next(minute->reader, &record))) {
		if (!record.bytes)
			return reader_is_partial(minute->reader) ? end_ns : whole.end_ns;
		if (error_discard(record_decode_origin(minute->meta, &record, &origin)))
			break;
		if (origin.time_ns)
			end_ns = MIN(MAX(end_ns, origin.time_ns + minute->clock_offset_ns + 1),
				     whole.end_ns);
	}
	return end_ns;
}

/* The same file may be in two of the folders, and one copy may be older and so shorter. */
static struct inventory_file *find_copy(const struct inventory *inventory,
					const struct inventory_file *file)
{
	for (size_t i = inventory->files.count; i--;) {
		struct inventory_file *other = &inventory->files.items[i];

		if (other->held.start_ns != file->held.start_ns || other->host != file->host)
			break;
		if (other->recording_id == file->recording_id)
			return other;
	}
	return NULL;
}

static struct sonde_error *keep(struct inventory *inventory, const struct inventory_file *file)
{
	struct inventory_file *copy = find_copy(inventory, file);

	if (copy && copy->held.end_ns >= file->held.end_ns)
		return NULL;
	inventory->wanted_count += file->is_wanted;
	if (!copy)
		return vec_push(&inventory->files, *file);
	inventory->wanted_count -= copy->is_wanted;
	*copy = *file;
	return NULL;
}

static void note_owner(struct inventory *inventory, uid_t owner)
{
	if (owner && owner != inventory->owner)
		inventory->owner = inventory->owner ? NOBODY : owner;
}

static struct sonde_error *examine(struct inventory *inventory, const struct inventory_query *query,
				   const struct listed_file *listed)
{
	CLEANUP(minute_close) struct minute minute = { 0 };
	struct inventory_file file = {
		arena_printf(&inventory->arena, "%s/%s",
			     query->folders->paths.items[listed->folder],
			     layout_name_of(&listed->name).text),
		listed->host,
		.held.start_ns = listed->name.start_s * NS_PER_SECOND,
	};
	const char *host = inventory_host(inventory, &file);

	TRY(file.path ? minute_open(&minute, file.path) : error_no_memory());
	file.held.end_ns = find_end_ns(&minute, minute_of(&listed->name));
	file.held.end_ns = MAX(file.held.end_ns, file.held.start_ns);
	file.idle_since_ns = meta_number(&minute.outline, FACT_IDLE_SINCE);
	file.idle_since_ns = MIN(file.idle_since_ns ?: UINT64_MAX, file.held.start_ns);
	file.recording_id = meta_number(&minute.outline, FACT_RECORDING_ID);
	file.is_growing = minute.is_growing;
	if (is_after(listed, query->range))
		return vec_push(&inventory->files, file);
	file.is_wanted = job_choice_may_accept(query->jobs, host, &minute.jobs);
	if (file.is_wanted) {
		note_owner(inventory, minute.owner);
		TRY(query->see(query->context, &minute));
	} else if (!inventory->wanted_count) {
		TRY(job_list_add(&inventory->jobs, host, &minute.jobs));
	}
	return keep(inventory, &file);
}

/* Only its next file can tell whether a host was idle at the end of the range, or down. */
static struct sonde_error *look_beyond(struct inventory *inventory,
				       const struct inventory_query *query,
				       const listed_file_vec *listed)
{
	CLEANUP(vec_free) VEC(bool) is_settled = { 0 };

	TRY(vec_resize(&is_settled, inventory->hosts.strings.count));
	vec_for_each (file, &inventory->files)
		is_settled.items[file->host] |= file->held.end_ns >= query->range.end_ns;
	vec_for_each (file, listed) {
		if (!is_after(file, query->range) || is_settled.items[file->host])
			continue;
		is_settled.items[file->host] = true;
		error_discard(examine(inventory, query, file));
	}
	return NULL;
}

struct sonde_error *inventory_read(struct inventory *inventory, const struct inventory_query *query)
{
	CLEANUP(vec_free) listed_file_vec listed = { 0 };

	inventory->range = query->range;
	for (uint32_t folder = 0; folder < query->folders->paths.count; folder++)
		TRY(leave_out(inventory, list_folder(inventory, query, folder, &listed)));
	vec_sort(&listed, compare_listed);
	for (size_t i = 0; i < listed.count && !is_after(&listed.items[i], query->range); i++) {
		notes_progress(query->notes, "looking for samples", i, listed.count);
		TRY(leave_out(inventory, examine(inventory, query, &listed.items[i])));
	}
	notes_progress(query->notes, NULL, 0, 0);
	return inventory->wanted_count ? look_beyond(inventory, query, &listed) : NULL;
}

void inventory_free(struct inventory *inventory)
{
	vec_free(&inventory->files);
	intern_table_free(&inventory->hosts);
	vec_free(&inventory->silent_folders);
	intern_table_free(&inventory->jobs);
	sonde_error_free(inventory->unreadable);
	arena_free(&inventory->arena);
	*inventory = (struct inventory){ 0 };
}
