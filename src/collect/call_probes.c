#include "collect/call_probes.h"

#include "base/clock.h"
#include "capture/files.h"
#include "capture/running.h"
#include "os/mapping_path.h"
#include "perfdata/framing.h"

/* How long a process is given to relocate a binary that it has mapped. */
#define CHOICE_NS (2 * NS_PER_SECOND)

struct armed {
	uint64_t address, time_ns;
	uint32_t function;
	bool is_entry;
	/* It found no room, and is not tried again. */
	bool has_failed;
	/* A return address that is watched in advance, and that no call has had yet. */
	bool is_spare;
	/* The process that it was set in, from which others may have inherited it. */
	pid_t first_pid;
};

typedef VEC(struct armed) armed_vec;

DEFINE_MAP(site_map, uint64_t, call_site_vec, hash_u64, equal_u64)
DEFINE_MAP(process_map, uint64_t, armed_vec, hash_u64, equal_u64)
DEFINE_MAP(time_map, uint64_t, uint64_t, hash_u64, equal_u64)

struct call_probes {
	const struct machine *machine;
	struct site_finder *finder;
	struct notes *notes;
	struct probes *probes;
	/* By files_identity(). */
	struct site_map files;
	struct process_map processes;
	/* Since when each process has been waited for to choose an implementation. */
	struct time_map undecided;
	bool has_warned;
};

struct sonde_error *call_probes_new(const struct machine *machine, enum probe_method method,
				    struct site_finder *finder, struct notes *notes,
				    struct call_probes **probes)
{
	*probes = malloc(sizeof(**probes));
	if (!*probes)
		return error_no_memory();
	**probes = (struct call_probes){ machine, finder, notes };
	return probes_new(machine, method, &(*probes)->probes);
}

static void free_processes(struct process_map *processes)
{
	map_for_each (entry, processes)
		vec_free(&entry->value);
	process_map_free(processes);
}

void call_probes_free(struct call_probes *probes)
{
	if (!probes)
		return;
	probes_freep(&probes->probes);
	map_for_each (entry, &probes->files)
		vec_free(&entry->value);
	site_map_free(&probes->files);
	free_processes(&probes->processes);
	time_map_free(&probes->undecided);
	free(probes);
}

struct probes *call_probes_get(const struct call_probes *probes)
{
	return probes->probes;
}

static struct armed *find_armed(const struct call_probes *probes, pid_t pid, uint64_t address)
{
	const armed_vec *list = process_map_find(&probes->processes, pid);

	for (size_t i = 0; list && i < list->count; i++)
		if (list->items[i].address == address)
			return &list->items[i];
	return NULL;
}

/* What a process's probes come to. */
struct usage {
	size_t free_count, spare_count;
	/* The functions that have an entry, and an exit that is no spare, as bits. */
	uint64_t entered, left;
};

static struct usage usage_in(const struct call_probes *probes, pid_t pid)
{
	const armed_vec *list = process_map_find(&probes->processes, pid);
	struct usage usage = { probes_room(probes->probes) };

	for (size_t i = 0; list && i < list->count; i++) {
		const struct armed *armed = &list->items[i];

		if (armed->has_failed)
			continue;
		usage.free_count -= usage.free_count > 0;
		if (armed->is_spare)
			usage.spare_count++;
		else if (armed->is_entry)
			usage.entered |= UINT64_C(1) << armed->function;
		else
			usage.left |= UINT64_C(1) << armed->function;
	}
	return usage;
}

/* The first exit of a function comes before any further probes. */
static size_t room_for_more(struct usage usage)
{
	size_t room = usage.free_count + usage.spare_count;

	return room - MIN(room, (size_t)__builtin_popcountll(usage.entered & ~usage.left));
}

static bool has_room_for_exit(struct usage usage, uint32_t function)
{
	return usage.left >> function & 1 ? room_for_more(usage)
					  : usage.free_count + usage.spare_count;
}

/* In @list, the probe that is @armed or is inherited along with it. */
static struct armed *find_copy(const armed_vec *list, const struct armed *armed)
{
	vec_for_each (copy, list)
		if (copy->address == armed->address && copy->first_pid == armed->first_pid)
			return copy;
	return NULL;
}

static void note_used(struct call_probes *probes, const struct armed *spare)
{
	map_for_each (entry, &probes->processes) {
		struct armed *copy = find_copy(&entry->value, spare);

		if (copy)
			copy->is_spare = false;
	}
}

static size_t count_probes(const armed_vec *list, uint32_t function)
{
	size_t count = 0;

	vec_for_each (armed, list)
		count += armed->function == function && !armed->has_failed;
	return count;
}

/* Takes a spare from the function that has the most probes, and of equals from @function. */
static void remove_spare(struct call_probes *probes, pid_t pid, uint32_t function)
{
	const armed_vec *list = process_map_find(&probes->processes, pid);
	struct armed spare = { 0 };
	size_t best_rank = 0;

	vec_for_each (armed, list) {
		size_t rank =
			2 * count_probes(list, armed->function) + (armed->function == function);

		if (armed->is_spare && rank > best_rank) {
			spare = *armed;
			best_rank = rank;
		}
	}
	probes_remove(probes->probes, spare.first_pid, spare.address);
	map_for_each (entry, &probes->processes) {
		struct armed *copy = find_copy(&entry->value, &spare);

		if (copy)
			*copy = entry->value.items[--entry->value.count];
	}
}

/* Every call from such a place comes here. */
static void warn_of_unwatched_exit(struct call_probes *probes)
{
	if (probes->has_warned)
		return;
	probes->has_warned = true;
	notes_warn(
		probes->notes,
		"there are too few probes for all the places that calls return to, so some calls "
		"may go untimed\n"
		"time one function at a time, or as root, which has uprobes");
}

/* A function that cannot be seen at all is an error. One whose end cannot is counted as such. */
static struct sonde_error *arm(struct call_probes *probes, const struct probe_place *place,
			       const struct call_site *site, bool is_spare)
{
	struct usage usage = usage_in(probes, place->pid);
	uint32_t tag = 1 << site->role | site->traits << TAG_TRAITS_SHIFT |
		       site->function << TAG_FUNCTION_SHIFT;
	struct process_map_entry *entry;

	if (find_armed(probes, place->pid, place->address) || (is_spare && !usage.free_count))
		return NULL;
	if (!usage.free_count && usage.spare_count)
		remove_spare(probes, place->pid, site->function);

	struct sonde_error *error = probes_add(probes->probes, place, tag);
	struct armed armed = { place->address,         clock_monotonic_ns(),
			       site->function,         .is_entry = site->role == SITE_ENTRY,
			       .has_failed = error,    .is_spare = is_spare && !error,
			       .first_pid = place->pid };

	if (error && armed.is_entry)
		return error_wrap(error, "cannot watch process %d", place->pid);
	if (error_discard(error))
		warn_of_unwatched_exit(probes);
	TRY(process_map_insert(&probes->processes, place->pid, &entry, NULL));
	return vec_push(&entry->value, armed);
}

static bool is_in(const struct mmap_record *mapping, const struct call_site *site)
{
	return site->offset - mapping->file_offset < mapping->size_bytes;
}

struct arming {
	struct call_probes *probes;
	const struct mmap_record *mapping;
	const call_site_vec *sites;
	int fd;
};

static size_t count_sites(const struct arming *arming, uint32_t function, enum site_role role)
{
	size_t count = 0;

	vec_for_each (site, arming->sites)
		count += site->function == function && site->role == role;
	return count;
}

static struct sonde_error *arm_sites(const struct arming *arming, uint32_t function,
				     enum site_role role, uint8_t more_traits)
{
	const struct mmap_record *mapping = arming->mapping;

	vec_for_each (site, arming->sites) {
		struct probe_place place = { mapping->pid,
					     mapping->start + site->offset - mapping->file_offset,
					     arming->fd, site->offset };
		struct call_site armed = *site;

		armed.traits |= more_traits;
		if (site->function == function && site->role == role && is_in(mapping, site))
			TRY(arm(arming->probes, &place, &armed, role == SITE_RETURN_ADDRESS));
	}
	return NULL;
}

/* The exits come first, so that no call is seen to start that cannot be seen to end. */
static struct sonde_error *arm_function(const struct arming *arming, uint32_t function, size_t room)
{
	size_t entries = count_sites(arming, function, SITE_ENTRY);
	bool has_tail_calls = false;

	room -= MIN(room, entries);
	vec_for_each (site, arming->sites)
		has_tail_calls |= site->function == function && site->traits & SITE_HAS_TAIL_CALLS;

	size_t returns = count_sites(arming, function, SITE_RETURN);
	size_t callers = count_sites(arming, function, SITE_RETURN_ADDRESS);
	bool uses_returns = has_tail_calls ? returns + callers < room : returns <= room;

	if (uses_returns)
		TRY(arm_sites(arming, function, SITE_RETURN, 0));
	if ((has_tail_calls || !uses_returns) && callers <= room)
		TRY(arm_sites(arming, function, SITE_RETURN_ADDRESS, 0));
	return arm_sites(arming, function, SITE_ENTRY,
			 uses_returns ? 0 : SITE_HAS_UNWATCHED_RETURNS);
}

static bool lacks_entry(const struct arming *arming, const struct call_site *site)
{
	const struct mmap_record *mapping = arming->mapping;

	return site->role == SITE_ENTRY && is_in(mapping, site) &&
	       !find_armed(arming->probes, mapping->pid,
			   mapping->start + site->offset - mapping->file_offset);
}

static struct sonde_error *arm_mapping(const struct arming *arming, bool *is_new)
{
	vec_for_each (site, arming->sites) {
		size_t waiting = 0;

		if (!lacks_entry(arming, site))
			continue;
		vec_for_each (other, arming->sites)
			waiting += other->function != site->function && lacks_entry(arming, other);
		*is_new = true;
		TRY(arm_function(arming, site->function,
				 room_for_more(usage_in(arming->probes, arming->mapping->pid)) /
					 (waiting + 1)));
	}
	return NULL;
}

/* Yields the sites of the file, and those of the implementations that the process has chosen. */
static struct sonde_error *add_chosen(const struct arming *arming, call_site_vec *sites)
{
	struct call_probes *probes = arming->probes;
	struct time_map_entry *since;

	vec_for_each (site, arming->sites) {
		size_t earlier_count = sites->count;

		if (site->role != SITE_RESOLVER)
			TRY(vec_push(sites, *site));
		else if (is_in(arming->mapping, site))
			TRY(probes->finder->find_chosen(probes->finder, arming->fd, arming->mapping,
							site, sites));
		if (sites->count > earlier_count || !is_in(arming->mapping, site))
			continue;
		TRY(time_map_insert(&probes->undecided, arming->mapping->pid, &since, NULL));
		since->value = since->value ?: clock_monotonic_ns();
	}
	return NULL;
}

struct sonde_error *call_probes_add_mapping(struct call_probes *probes,
					    const struct mmap_record *mapping, bool *is_new)
{
	const call_site_vec *known = site_map_find(&probes->files, files_identity(mapping));
	CLEANUP(vec_free) call_site_vec sites = { 0 };
	struct site_map_entry *entry;

	if (!probes->probes || !mapping->executable || mapping->in_kernel ||
	    *mapping->path != '/' || binary_path_is_anonymous(mapping->path) ||
	    (known && !known->count))
		return NULL;

	CLEANUP(closep) int fd = files_open_mapped(mapping);

	if (fd < 0)
		return NULL;
	TRY(site_map_insert(&probes->files, files_identity(mapping), &entry, NULL));
	if (!known)
		TRY(probes->finder->find(probes->finder, fd, mapping->path, &entry->value));
	TRY(add_chosen(&(struct arming){ probes, mapping, &entry->value, fd }, &sites));
	return arm_mapping(&(struct arming){ probes, mapping, &sites, fd }, is_new);
}

/* Its paths point into @records. */
typedef VEC(struct mmap_record) mapping_vec;

static struct sonde_error *list_mappings(pid_t pid, struct buffer *records, mapping_vec *mappings)
{
	struct record record;

	TRY(running_describe_process(&(struct builder){ records, &(struct perf_event_attr){ 0 } },
				     pid, false, NULL));
	for (struct cursor rest = cursor_over(records->bytes.items, records->bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;) {
		if (record.type != PERF_RECORD_MMAP2)
			continue;
		TRY(vec_resize(mappings, mappings->count + 1));
		TRY(record_decode_mmap(&record, vec_last(mappings)));
	}
	return NULL;
}

struct sonde_error *call_probes_add_process(struct call_probes *probes, pid_t pid, bool *is_new)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	CLEANUP(vec_free) mapping_vec mappings = { 0 };

	time_map_remove(&probes->undecided, pid);
	TRY(list_mappings(pid, &records, &mappings));
	vec_for_each (mapping, &mappings)
		TRY(call_probes_add_mapping(probes, mapping, is_new));
	return NULL;
}

bool call_probes_await_choice(const struct call_probes *probes, pid_t pid)
{
	return time_map_find(&probes->undecided, pid);
}

struct sonde_error *call_probes_add_chosen(struct call_probes *probes, uint64_t *late_ns)
{
	CLEANUP(time_map_free) struct time_map waiting = TAKE(probes->undecided);

	map_for_each (entry, &waiting) {
		bool is_new = false;

		TRY(call_probes_add_process(probes, entry->key, &is_new));

		uint64_t waited_ns = clock_monotonic_ns() - entry->value;

		if (is_new)
			*late_ns = MAX(*late_ns, waited_ns);
		if (waited_ns > CHOICE_NS)
			time_map_remove(&probes->undecided, entry->key);
		else if (call_probes_await_choice(probes, entry->key))
			TRY(time_map_set(&probes->undecided, entry->key, entry->value));
	}
	return NULL;
}

struct sonde_error *call_probes_add_return(struct call_probes *probes, pid_t pid, uint64_t address,
					   uint32_t function)
{
	CLEANUP(buffer_free) struct buffer records = { 0 };
	CLEANUP(vec_free) mapping_vec mappings = { 0 };
	CLEANUP(closep) int fd = -1;
	const struct armed *armed = find_armed(probes, pid, address);
	uint64_t offset = 0;

	if (armed && armed->is_spare)
		note_used(probes, armed);
	if (!probes->probes || armed)
		return NULL;
	if (!has_room_for_exit(usage_in(probes, pid), function)) {
		warn_of_unwatched_exit(probes);
		return NULL;
	}
	if (probes_method(probes->probes) == PROBE_UPROBE)
		TRY(list_mappings(pid, &records, &mappings));
	vec_for_each (mapping, &mappings) {
		if (address - mapping->start < mapping->size_bytes) {
			fd = files_open_mapped(mapping);
			offset = address - mapping->start + mapping->file_offset;
			break;
		}
	}
	return arm(probes, &(struct probe_place){ pid, address, fd, offset },
		   &(struct call_site){ .function = function, .role = SITE_RETURN_ADDRESS }, false);
}

void call_probes_forget(struct call_probes *probes, pid_t pid, uint64_t time_ns)
{
	armed_vec *list = process_map_find(&probes->processes, pid);
	size_t kept = 0;

	if (!list)
		return;
	vec_for_each (armed, list)
		if (armed->time_ns > time_ns)
			list->items[kept++] = *armed;
	list->count = kept;
	if (kept)
		return;
	vec_free(list);
	process_map_remove(&probes->processes, pid);
}

struct sonde_error *call_probes_note_fork(struct call_probes *probes, pid_t parent_pid, pid_t pid,
					  uint64_t time_ns)
{
	const armed_vec *list = process_map_find(&probes->processes, parent_pid);
	CLEANUP(vec_free) armed_vec inherited = { 0 };
	bool lacks_entries = false;

	if (!list || process_map_find(&probes->processes, pid))
		return NULL;
	vec_for_each (armed, list) {
		if (armed->time_ns < time_ns)
			TRY(vec_push(&inherited, *armed));
		else
			lacks_entries |= armed->is_entry;
	}
	TRY(process_map_set(&probes->processes, pid, inherited));
	inherited = (armed_vec){ 0 };
	return lacks_entries ? call_probes_add_process(probes, pid, &(bool){ false }) : NULL;
}

struct sonde_error *call_probes_use_breakpoints(struct call_probes *probes)
{
	CLEANUP(free_processes) struct process_map watched = TAKE(probes->processes);

	probes_free(TAKE(probes->probes));
	TRY(probes_new(probes->machine, PROBE_BREAKPOINT, &probes->probes));
	map_for_each (entry, &watched)
		TRY(call_probes_add_process(probes, entry->key, &(bool){ false }));
	return NULL;
}
