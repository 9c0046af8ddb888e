#include "exporter/continuous/job_accounts.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "exporter/continuous/shortfall.h"

#define SHORTEST_INTERVAL_NS (2 * NS_PER_SECOND)
/* Most of a node's cgroups are idle. They are read in case all of their samples went missing. */
#define IDLE_INTERVAL_NS (60 * NS_PER_SECOND)
/* A running task's time is brought up to date at each tick, which nohz_full makes rare. */
#define TICK_NS (10 * NS_PER_MS)
#define RARE_TICK_NS NS_PER_SECOND
#define NEVER UINT64_MAX

struct reading {
	uint64_t time_ns, used_ns;
	bool is_valid;
};

struct account {
	uint64_t id;
	/* The second's time is NEVER unless it waits to be settled. */
	struct reading earlier, latest;
	/* Between the two readings, and since. */
	uint64_t sampled_ns, sampled_later_ns;
	/* While it is settled: what the accounts below it have used. */
	uint64_t inner_ns;
	uint64_t refused_until_ns;
	struct shortfall shortfall;
	/* It holds samples' time that was dropped on purpose. */
	bool is_spoiled;
	/* For an outermost one: it and all below it are to be read in the next review. */
	bool is_busy;
	bool has_gone;
	char path[];
};

DEFINE_MAP(job_account_map, struct slice, struct account *, hash_slice, equal_slice)

struct job_accounts {
	const char *root;
	/* Empty with cgroup v2. */
	struct buffer cpuacct_root;
	uint64_t period_ns, tick_ns;
	struct job_account_map by_path;
	struct buffer text;
	/* When the latest readings were done, and all accounts' last. */
	uint64_t read_ns, all_read_ns;
	/* How long it took to get those, and the ones before. */
	uint64_t reading_ns, earlier_reading_ns;
	bool is_settled;
};

/* The account at or above the cgroup in the first @length bytes of @path, or null. */
static struct account *find_around(const struct job_accounts *accounts, const char *path,
				   size_t length)
{
	for (; length; length--) {
		/* The first character alone is the root. */
		if (length > 1 && path[length] && path[length] != '/')
			continue;

		struct account **found =
			job_account_map_find(&accounts->by_path, (struct slice){ path, length });

		if (found)
			return *found;
	}
	return NULL;
}

static struct account *find_outer(const struct job_accounts *accounts,
				  const struct account *account)
{
	return find_around(accounts, account->path, strlen(account->path) - 1);
}

static struct account *find_outermost(const struct job_accounts *accounts, struct account *account)
{
	for (struct account *outer; (outer = find_outer(accounts, account));)
		account = outer;
	return account;
}

struct sonde_error *job_accounts_open(struct job_accounts *accounts, const char *path, uint64_t id,
				      bool is_new)
{
	struct account **found = job_account_map_find(&accounts->by_path, slice_of(path));
	struct account *account = found ? *found : NULL;

	if (!account) {
		CLEANUP(freep) struct account *made = calloc(1, sizeof(*made) + strlen(path) + 1);

		if (!made)
			return error_no_memory();
		strcpy(made->path, path);
		TRY(job_account_map_set(&accounts->by_path, slice_of(made->path), made));
		account = TAKE(made);

		const struct account *outer = find_outer(accounts, account);

		account->latest.time_ns = outer ? outer->latest.time_ns : NEVER;
		/* The last reading of one further out may already hold some of its time. */
		account->earlier =
			(struct reading){ accounts->read_ns,
					  .is_valid = is_new && accounts->read_ns && !outer };
	} else if (id > account->id) {
		/* It was made again, and counts from zero. */
		account->earlier.is_valid = account->latest.is_valid = account->has_gone = false;
	}
	account->id = MAX(account->id, id);
	find_outermost(accounts, account)->is_busy = true;
	return NULL;
}

void job_accounts_add_sample(struct job_accounts *accounts, const char *path, uint64_t time_ns,
			     uint64_t period_ns)
{
	struct account *account = find_around(accounts, path, strlen(path));

	if (!account)
		return;
	if (time_ns <= account->latest.time_ns)
		account->sampled_ns += period_ns;
	else
		account->sampled_later_ns += period_ns;
	find_outermost(accounts, account)->is_busy = true;
}

void job_accounts_refuse(struct job_accounts *accounts, const char *path, uint64_t until_ns)
{
	struct account *account = find_around(accounts, path, strlen(path));

	if (account)
		account->refused_until_ns = MAX(account->refused_until_ns, until_ns);
}

static bool read_used_ns(struct job_accounts *accounts, const char *path, uint64_t *used_ns)
{
	static const char key[] = "usage_usec ";
	struct buffer *text = &accounts->text;

	if (accounts->cpuacct_root.bytes.count) {
		if (error_discard(file_read_attribute(text, "%s%s/cpuacct.usage",
						      buffer_string(&accounts->cpuacct_root),
						      path)))
			return false;
		*used_ns = strtoull(buffer_string(text), NULL, 10);
		return true;
	}
	if (error_discard(file_read_attribute(text, "%s%s/cpu.stat", accounts->root, path)) ||
	    !text_starts_with(buffer_string(text), key))
		return false;
	*used_ns = strtoull(buffer_string(text) + strlen(key), NULL, 10) * NS_PER_US;
	return true;
}

static bool exists(struct job_accounts *accounts, const char *path)
{
	buffer_clear(&accounts->text);
	buffer_printf(&accounts->text, "%s%s", accounts->root, path);
	return access(buffer_string(&accounts->text), F_OK) == 0;
}

static void read_accounts(struct job_accounts *accounts, uint64_t now_ns)
{
	bool reads_all = now_ns >= accounts->all_read_ns + IDLE_INTERVAL_NS;

	map_for_each (entry, &accounts->by_path) {
		struct account *account = entry->value;
		struct reading *latest = &account->latest;

		if (!reads_all && !find_outermost(accounts, account)->is_busy)
			continue;
		latest->is_valid = read_used_ns(accounts, account->path, &latest->used_ns);
		latest->time_ns = clock_monotonic_ns();
		account->has_gone = !latest->is_valid && !exists(accounts, account->path);
	}
	map_for_each (entry, &accounts->by_path)
		entry->value->is_busy = false;
	if (reads_all)
		accounts->all_read_ns = now_ns;
	accounts->read_ns = clock_monotonic_ns();
	accounts->earlier_reading_ns = accounts->reading_ns;
	accounts->reading_ns = accounts->read_ns - now_ns;
	accounts->is_settled = false;
}

static bool is_measured(const struct account *account)
{
	return account->earlier.is_valid && account->latest.is_valid &&
	       account->latest.used_ns >= account->earlier.used_ns;
}

static uint64_t used_ns_of(const struct account *account)
{
	return account->latest.used_ns - account->earlier.used_ns;
}

static void pass_outwards(const struct job_accounts *accounts, const struct account *account)
{
	struct account *outer = find_outer(accounts, account);

	while (outer && !is_measured(outer))
		outer = find_outer(accounts, outer);
	if (!outer)
		return;
	if (is_measured(account)) {
		outer->inner_ns += used_ns_of(account);
		return;
	}
	outer->sampled_ns += account->sampled_ns;
	outer->is_spoiled |= account->refused_until_ns > outer->earlier.time_ns;
}

/* Readings lag by up to a tick, and those of nested cgroups are not of the same instant. */
static int64_t find_slack_ns(const struct job_accounts *accounts, const struct account *account)
{
	double skew_ns = (double)(accounts->reading_ns + accounts->earlier_reading_ns);

	return (int64_t)(((double)used_ns_of(account) * (double)accounts->tick_ns +
			  (double)account->inner_ns * skew_ns) /
			 SHORTEST_INTERVAL_NS);
}

static uint64_t find_shortfall_ns(const struct job_accounts *accounts, struct account *account)
{
	if (!is_measured(account) || account->is_spoiled ||
	    account->refused_until_ns > account->earlier.time_ns)
		return 0;
	if (used_ns_of(account) >= accounts->period_ns)
		find_outermost(accounts, account)->is_busy = true;
	return shortfall_add(&account->shortfall,
			     &(struct shortfall_interval){
				     account->earlier.time_ns, account->latest.time_ns,
				     (int64_t)(used_ns_of(account) - account->inner_ns),
				     (int64_t)account->sampled_ns, find_slack_ns(accounts, account),
				     accounts->period_ns });
}

static void begin_interval(struct account *account)
{
	account->earlier = account->latest;
	account->latest = (struct reading){ NEVER };
	account->sampled_ns = TAKE(account->sampled_later_ns);
	account->inner_ns = 0;
	account->is_spoiled = false;
}

static struct sonde_error *settle(struct job_accounts *accounts, archive_shortfall_vec *shortfalls)
{
	CLEANUP(vec_free) VEC(struct account *) due = { 0 };

	map_for_each (entry, &accounts->by_path)
		if (entry->value->latest.time_ns != NEVER)
			TRY(vec_push(&due, entry->value));
	vec_for_each (account, &due)
		pass_outwards(accounts, *account);
	vec_for_each (each, &due) {
		struct account *account = *each;
		struct archive_shortfall shortfall = { account->id, account->latest.time_ns,
						       find_shortfall_ns(accounts, account) };

		if (shortfall.missing_ns)
			TRY(vec_push(shortfalls, shortfall));
		begin_interval(account);
		if (account->has_gone) {
			job_account_map_remove(&accounts->by_path, slice_of(account->path));
			free(account);
		}
	}
	accounts->is_settled = true;
	return NULL;
}

struct sonde_error *job_accounts_review(struct job_accounts *accounts, uint64_t sampled_ns,
					archive_shortfall_vec *shortfalls)
{
	if (!accounts->is_settled && sampled_ns >= accounts->read_ns)
		TRY(settle(accounts, shortfalls));

	uint64_t now_ns = clock_monotonic_ns();

	if (accounts->is_settled &&
	    (!accounts->read_ns || now_ns >= accounts->read_ns + SHORTEST_INTERVAL_NS))
		read_accounts(accounts, now_ns);
	return NULL;
}

static bool has_tickless_cpus(const struct machine *machine)
{
	CLEANUP(buffer_free) struct buffer cpus = { 0 };

	return !error_discard(machine_read(machine, &cpus, "/sys/devices/system/cpu/nohz_full")) &&
	       strpbrk(buffer_string(&cpus), "0123456789");
}

struct sonde_error *job_accounts_new(const char *root, const struct machine *machine,
				     uint64_t period_ns, struct job_accounts **result)
{
	struct job_accounts *accounts = malloc(sizeof(*accounts));

	if (!accounts)
		return error_no_memory();
	*accounts = (struct job_accounts){
		root,
		.period_ns = period_ns,
		.tick_ns = has_tickless_cpus(machine) ? RARE_TICK_NS : TICK_NS,
		.is_settled = true,
	};
	/* With version 1, managers give a job the same path in each hierarchy. */
	if (exists(accounts, "/cgroup.controllers") ||
	    error_discard(
		    machine_find_mount(machine, "cgroup", "cpuacct", &accounts->cpuacct_root)))
		buffer_clear(&accounts->cpuacct_root);
	*result = accounts;
	return NULL;
}

void job_accounts_free(struct job_accounts *accounts)
{
	if (!accounts)
		return;
	map_for_each (entry, &accounts->by_path)
		free(entry->value);
	job_account_map_free(&accounts->by_path);
	buffer_free(&accounts->cpuacct_root);
	buffer_free(&accounts->text);
	free(accounts);
}
