#include "exporter/continuous/sampled_cgroups.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/parallel.h"
#include "exporter/names/names.h"
#include "history/job_facts.h"
#include "os/cgroup.h"

/* A job is looked at when it is first sampled, and then less and less often. */
#define FIRST_CHECK_NS (50 * NS_PER_MS)
#define RAREST_CHECK_NS (10 * NS_PER_SECOND)
/* A cgroup is unknown only if its record was lost. */
#define SCAN_REST_NS (10 * NS_PER_SECOND)
#define FOREVER UINT64_MAX

/* A cgroup as samples know it. */
struct known_cgroup {
	char *path;
	/* A record's path is from the true root, which may be above that of the mount. */
	bool is_path_settled;
	bool was_seen_made, was_sampled, has_gone;
	uint64_t refused_until_ns;
};

struct schedule {
	uint64_t due_ns, gap_ns;
};

/* A cgroup that has been sampled, or is above one. */
struct node {
	/* A job that is not counted, such as a Slurm step, only adds its labels. */
	bool is_job, is_counted, is_excluded, is_used;
	/* The rest is only for jobs. */
	struct identity *unfinished_identity;
	struct buffer fact;
	bool opts_out, last_opted_out, has_required_variable;
	struct schedule labels_check, wishes_check;
	char path[];
};

DEFINE_MAP(known_map, uint64_t, struct known_cgroup, hash_u64, equal_u64)
DEFINE_MAP(node_map, struct slice, struct node *, hash_slice, equal_slice)

struct sampled_cgroups {
	const char *root;
	const struct selection *selection;
	const struct machine *machine;
	struct job_accounts *accounts;
	struct node_map nodes;
	/* The jobs of the latest sample, from the innermost outwards. */
	VEC(struct node *) jobs;
	struct user_names users;
	uint64_t scanned_ns;

	pthread_mutex_t lock;
	struct known_map known;
	/* The IDs of those that have yet to be offered to the accounts. */
	u64_vec fresh;
};

struct folder {
	char text[PATH_MAX + 1];
};

/* One that is cut here is still too long to be opened. */
static struct folder folder_of(const struct sampled_cgroups *cgroups, const char *path)
{
	struct folder folder;

	snprintf(folder.text, sizeof(folder.text), "%s%s", cgroups->root, path);
	return folder;
}

static struct sonde_error *learn(struct sampled_cgroups *cgroups, uint64_t id, const char *path,
				 bool is_settled)
{
	CLEANUP(freep) char *copy = strdup(path);
	struct known_map_entry *entry;
	bool is_new;

	if (!copy)
		return error_no_memory();

	LOCK_SCOPE(&cgroups->lock);

	TRY(vec_reserve(&cgroups->fresh, 1));
	TRY(known_map_insert(&cgroups->known, id, &entry, &is_new));
	if (is_new) {
		entry->value.was_seen_made = !is_settled;
		cgroups->fresh.items[cgroups->fresh.count++] = id;
	}
	if (entry->value.is_path_settled)
		return NULL;
	free(entry->value.path);
	entry->value.path = TAKE(copy);
	entry->value.is_path_settled = is_settled;
	return NULL;
}

static struct sonde_error *learn_existing(void *cgroups, uint64_t id, const char *path)
{
	return learn(cgroups, id, path, true);
}

struct sonde_error *sampled_cgroups_scan(struct sampled_cgroups *cgroups)
{
	return cgroup_walk(cgroups->root, learn_existing, cgroups);
}

struct sonde_error *sampled_cgroups_follow(struct sampled_cgroups *cgroups,
					   const struct record *record)
{
	struct cgroup_record cgroup;

	TRY(record_decode_cgroup(record, &cgroup));
	return *cgroup.path == '/' ? learn(cgroups, cgroup.id, cgroup.path, false) : NULL;
}

bool sampled_cgroups_may_want(struct sampled_cgroups *cgroups, uint64_t id)
{
	LOCK_SCOPE(&cgroups->lock);
	const struct known_cgroup *known = known_map_find(&cgroups->known, id);

	return !known || known->refused_until_ns <= clock_monotonic_ns();
}

/* The part of @path that leads to the cgroup below the mount, or null if it has gone. */
static const char *find_below_root(const struct sampled_cgroups *cgroups, uint64_t id,
				   const char *path)
{
	uint64_t found;

	for (; path; path = strchr(path + 1, '/'))
		if (cgroup_read_id(folder_of(cgroups, path).text, &found) && found == id)
			return path;
	return NULL;
}

/* With the lock held. Null if the cgroup is unknown. */
static struct known_cgroup *append_path(struct sampled_cgroups *cgroups, uint64_t id,
					struct buffer *path)
{
	struct known_cgroup *known = known_map_find(&cgroups->known, id);

	if (!known)
		return NULL;
	if (!known->is_path_settled) {
		const char *below = find_below_root(cgroups, id, known->path) ?: known->path;

		memmove(known->path, below, strlen(below) + 1);
		known->is_path_settled = true;
	}
	buffer_append_string(path, known->path);
	return known;
}

/* Leaves @path empty if the cgroup is unknown. Says whether this is its first sample. */
static bool copy_path(struct sampled_cgroups *cgroups, uint64_t id, struct buffer *path)
{
	LOCK_SCOPE(&cgroups->lock);
	struct known_cgroup *known = append_path(cgroups, id, path);

	if (!known || known->was_sampled)
		return false;
	known->was_sampled = true;
	return true;
}

static u64_vec take_fresh(struct sampled_cgroups *cgroups)
{
	LOCK_SCOPE(&cgroups->lock);

	return TAKE(cgroups->fresh);
}

/* Says whether it was seen being made. */
static bool copy_fresh_path(struct sampled_cgroups *cgroups, uint64_t id, struct buffer *path)
{
	LOCK_SCOPE(&cgroups->lock);
	const struct known_cgroup *known = append_path(cgroups, id, path);

	return known && known->was_seen_made;
}

static struct sonde_error *open_account(struct sampled_cgroups *cgroups, uint64_t id)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	bool is_new = copy_fresh_path(cgroups, id, &text);
	const char *path = buffer_string(&text);
	struct identity identity;

	TRY(buffer_check(&text));
	if (!*path)
		return NULL;
	identity_from_path(path, &identity);

	bool is_excluded = selection_excludes(cgroups->selection, path);

	if (is_excluded || selection_wants(cgroups->selection, path, &identity))
		TRY(job_accounts_open(cgroups->accounts, path, id, is_new));
	if (is_excluded)
		job_accounts_refuse(cgroups->accounts, path, FOREVER);
	return NULL;
}

struct sonde_error *sampled_cgroups_open_accounts(struct sampled_cgroups *cgroups)
{
	CLEANUP(vec_free) u64_vec ids = take_fresh(cgroups);

	/* IDs rise, so parents come first. */
	vec_sort(&ids, compare_u64);
	vec_for_each (id, &ids)
		TRY(open_account(cgroups, *id));
	return NULL;
}

static void refuse(struct sampled_cgroups *cgroups, uint64_t id, uint64_t until_ns)
{
	LOCK_SCOPE(&cgroups->lock);

	known_map_find(&cgroups->known, id)->refused_until_ns = until_ns;
}

static void node_free(struct node *node)
{
	free(node->unfinished_identity);
	buffer_free(&node->fact);
	free(node);
}
DEFINE_CLEANUP(struct node, node_free)

static struct sonde_error *find_node(struct sampled_cgroups *cgroups, struct slice path,
				     struct node **result)
{
	struct node **found = node_map_find(&cgroups->nodes, path);

	if (found) {
		*result = *found;
		return NULL;
	}

	CLEANUP(node_freep) struct node *node = calloc(1, sizeof(*node) + path.length + 1);
	CLEANUP(freep) struct identity *identity = malloc(sizeof(*identity));

	if (!node || !identity)
		return error_no_memory();
	path.bytes = memcpy(node->path, path.bytes, path.length);
	identity_from_path(node->path, identity);
	node->is_job = selection_wants(cgroups->selection, node->path, identity);
	node->is_counted = selection_counts(cgroups->selection, node->path, identity);
	node->is_excluded = selection_excludes(cgroups->selection, node->path);
	if (node->is_job)
		node->unfinished_identity = TAKE(identity);
	TRY(node_map_set(&cgroups->nodes, path, node));
	*result = TAKE(node);
	return NULL;
}

/* Yields the innermost that is counted, or null if an excluded cgroup comes before that. */
static struct sonde_error *list_jobs(struct sampled_cgroups *cgroups, const char *path,
				     struct node **counted)
{
	*counted = NULL;
	cgroups->jobs.count = 0;
	for (size_t length = strlen(path); length; length--) {
		struct node *node = NULL;

		/* The first character alone is the root. */
		if (length > 1 && path[length] && path[length] != '/')
			continue;
		TRY(find_node(cgroups, (struct slice){ path, length }, &node));
		node->is_used = true;
		if (node->is_excluded && !*counted)
			break;
		if (node->is_counted && !*counted)
			*counted = node;
		if (node->is_job)
			TRY(vec_push(&cgroups->jobs, node));
	}
	return NULL;
}

/* The counters' side reports what goes wrong here and in ask_wishes(). */
static void label_job(struct sampled_cgroups *cgroups, struct node *job)
{
	struct identity *identity = job->unfinished_identity;
	struct identity_label pairs[IDENTITY_LABEL_LIMIT];
	struct job_label labels[IDENTITY_LABEL_LIMIT];
	struct names_request request = { cgroups->machine, cgroups->root, job->path,
					 &cgroups->users };
	enum names_status status = NAMES_MISSING;

	error_discard(names_find(&request, identity, &status));

	size_t count = identity_labels(identity, job->path, pairs);

	for (size_t i = 0; i < count; i++)
		labels[i] = (struct job_label){ pairs[i].name, pairs[i].value };
	buffer_clear(&job->fact);
	job_fact_build(&job->fact, &(struct job_fact){ job->path, labels, count });
	if (status == NAMES_COMPLETE)
		free(TAKE(job->unfinished_identity));
}

static void ask_wishes(const struct sampled_cgroups *cgroups, struct node *job)
{
	const struct selection *selection = cgroups->selection;
	struct job_wishes wishes;

	error_discard(selection_ask_job(selection, folder_of(cgroups, job->path).text, &wishes));
	/* A process's last samples come here after it has gone, and its variables with it. */
	job->opts_out = wishes.opts_out || job->last_opted_out;
	job->last_opted_out = wishes.opts_out;
	job->has_required_variable |=
		wishes.has_required_variable || !selection->required_variables.count;
}

static bool is_due(struct schedule *schedule, uint64_t now_ns)
{
	if (now_ns < schedule->due_ns)
		return false;
	schedule->gap_ns = MIN(MAX(2 * schedule->gap_ns, FIRST_CHECK_NS), RAREST_CHECK_NS);
	schedule->due_ns = now_ns + schedule->gap_ns;
	return true;
}

/* Returns until when the sample's cgroup is refused, or 0 if it is not. */
static uint64_t decide(const struct sampled_cgroups *cgroups, struct node *job, bool is_new_cgroup,
		       uint64_t now_ns)
{
	if (!job)
		return FOREVER;
	/* New work may have other wishes. A burst of new cgroups is asked about once. */
	if (is_new_cgroup && job->wishes_check.gap_ns > FIRST_CHECK_NS)
		job->wishes_check = (struct schedule){ 0 };
	if (is_due(&job->wishes_check, now_ns))
		ask_wishes(cgroups, job);
	return job->opts_out || !job->has_required_variable ? job->wishes_check.due_ns : 0;
}

struct sonde_error *sampled_cgroups_find(struct sampled_cgroups *cgroups, uint64_t id,
					 struct archive_cgroup *found)
{
	uint64_t now_ns = clock_monotonic_ns();
	bool is_new = copy_path(cgroups, id, &found->path);
	struct node *counted;

	if (!found->path.bytes.count && now_ns - cgroups->scanned_ns >= SCAN_REST_NS) {
		cgroups->scanned_ns = now_ns;
		TRY(sampled_cgroups_scan(cgroups));
		is_new = copy_path(cgroups, id, &found->path);
	}
	if (!found->path.bytes.count)
		return NULL;
	if (is_new)
		TRY(sampled_cgroups_open_accounts(cgroups));
	TRY(list_jobs(cgroups, buffer_string(&found->path), &counted));

	uint64_t refused_until_ns = decide(cgroups, counted, is_new, now_ns);

	if (refused_until_ns) {
		refuse(cgroups, id, refused_until_ns);
		if (counted)
			job_accounts_refuse(cgroups->accounts, buffer_string(&found->path),
					    refused_until_ns);
		buffer_clear(&found->path);
		return NULL;
	}
	vec_for_each (each, &cgroups->jobs) {
		struct node *job = *each;

		if (job->unfinished_identity && is_due(&job->labels_check, now_ns))
			label_job(cgroups, job);
		TRY(buffer_check(&job->fact));
		buffer_append(&found->job_facts, job->fact.bytes.items, job->fact.bytes.count);
	}
	return NULL;
}

static struct sonde_error *sweep_nodes(struct sampled_cgroups *cgroups)
{
	CLEANUP(vec_free) VEC(struct node *) idle = { 0 };

	map_for_each (entry, &cgroups->nodes)
		if (!TAKE(entry->value->is_used))
			TRY(vec_push(&idle, entry->value));
	vec_for_each (node, &idle) {
		node_map_remove(&cgroups->nodes, slice_of((*node)->path));
		node_free(*node);
	}
	return NULL;
}

static struct sonde_error *list_known(struct sampled_cgroups *cgroups, u64_vec *ids)
{
	LOCK_SCOPE(&cgroups->lock);

	map_for_each (entry, &cgroups->known)
		TRY(vec_push(ids, entry->key));
	return NULL;
}

static void forget_if_gone(struct sampled_cgroups *cgroups, uint64_t id)
{
	LOCK_SCOPE(&cgroups->lock);
	struct known_cgroup *known = known_map_find(&cgroups->known, id);

	if (!known->has_gone) {
		known->has_gone = !find_below_root(cgroups, id, known->path);
		return;
	}
	free(known->path);
	known_map_remove(&cgroups->known, id);
}

/* The lock is taken for one cgroup at a time, as the reader of the rings must not wait long. */
struct sonde_error *sampled_cgroups_sweep(struct sampled_cgroups *cgroups)
{
	CLEANUP(vec_free) u64_vec ids = { 0 };

	TRY(list_known(cgroups, &ids));
	vec_for_each (id, &ids)
		forget_if_gone(cgroups, *id);
	return sweep_nodes(cgroups);
}

struct sonde_error *sampled_cgroups_new(const char *root, const struct selection *selection,
					const struct machine *machine,
					struct job_accounts *accounts,
					struct sampled_cgroups **cgroups)
{
	*cgroups = malloc(sizeof(**cgroups));
	if (!*cgroups)
		return error_no_memory();
	**cgroups = (struct sampled_cgroups){ root, selection, machine, accounts,
					      .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void sampled_cgroups_free(struct sampled_cgroups *cgroups)
{
	if (!cgroups)
		return;
	map_for_each (entry, &cgroups->known)
		free(entry->value.path);
	map_for_each (entry, &cgroups->nodes)
		node_free(entry->value);
	known_map_free(&cgroups->known);
	node_map_free(&cgroups->nodes);
	vec_free(&cgroups->jobs);
	vec_free(&cgroups->fresh);
	user_names_free(&cgroups->users);
	free(cgroups);
}
