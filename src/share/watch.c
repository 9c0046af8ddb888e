#include "share/watch.h"

/* On a large, busy machine a cgroup's account may never be at rest. */
#define READ_ATTEMPTS 1000

struct share_watch {
	struct share_client *client;
	const struct share_account *account;
	/* CPUs are always counted, and need no handle. */
	bool has_handle;
	uint64_t handle;
	uint64_t lost_before;
	struct share_total before[];
};

/* Without a moment's rest, a count can be one context switch ahead of its times. */
static void copy_totals(const struct share_watch *watch, struct share_total *totals)
{
	const volatile struct share_account *account = watch->account;

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		/* These pair with increment_in_order() in the BPF program. */
		uint64_t ended = __atomic_load_n(&account->ended, __ATOMIC_ACQUIRE);

		for (uint32_t i = 0; i < watch->client->board->event_count; i++)
			totals[i] = account->totals[i];
		__sync_synchronize();
		if (account->begun == ended)
			return;
	}
}

static struct share_watch *allocate(struct share_client *client)
{
	struct share_watch *watch =
		calloc(1, sizeof(*watch) + client->board->event_count * sizeof(*watch->before));

	if (watch)
		watch->client = client;
	return watch;
}

static void take_baseline(struct share_watch *watch, uint32_t index)
{
	const struct share_client *client = watch->client;

	watch->account = (const void *)(client->accounts +
					index * share_account_size(client->board->event_count));
	watch->lost_before = watch->account->lost_tasks;
	copy_totals(watch, watch->before);
}

static struct sonde_error *ask_to_watch(struct share_client *client, struct share_request request,
					struct share_watch **watch)
{
	CLEANUP(share_watch_freep) struct share_watch *made = allocate(client);
	struct share_reply reply;

	if (!made)
		return error_no_memory();
	TRY(share_client_ask(client, request, &reply));
	made->has_handle = true;
	made->handle = reply.handle;
	if (reply.was_watched)
		TRY(share_client_flush(client));
	take_baseline(made, reply.index);
	*watch = TAKE(made);
	return NULL;
}

struct sonde_error *share_watch_cgroup(struct share_client *client, uint64_t id,
				       struct share_watch **watch)
{
	return ask_to_watch(
		client, (struct share_request){ .kind = SHARE_WATCH_CGROUP, .target = id }, watch);
}

struct sonde_error *share_watch_tree(struct share_client *client, pid_t tid,
				     struct share_tree_options options, struct share_watch **watch)
{
	struct share_request request = { .kind = SHARE_WATCH_TREE,
					 .target = tid,
					 .inherit = options.inherit,
					 .waits_for_exec = options.waits_for_exec };

	return ask_to_watch(client, request, watch);
}

struct sonde_error *share_watch_cpu(struct share_client *client, int cpu,
				    struct share_watch **watch)
{
	if (cpu < 0 || (uint32_t)cpu >= client->board->cpu_count)
		return error_new(SONDE_ERROR_USAGE, "there is no CPU %d", cpu);
	TRY(share_flush(client->flush_fd, cpu, NULL));
	*watch = allocate(client);
	if (!*watch)
		return error_no_memory();
	take_baseline(*watch, SHARE_CPU_ACCOUNTS + cpu);
	return NULL;
}

struct sonde_error *share_watch_extend(struct share_watch *watch, pid_t tid)
{
	struct share_request request = { .kind = SHARE_EXTEND_TREE,
					 .target = tid,
					 .handle = watch->handle };
	struct share_reply reply;

	return share_client_ask(watch->client, request, &reply);
}

void share_watch_free(struct share_watch *watch)
{
	if (watch->has_handle)
		share_client_unwatch(watch->client, watch->handle);
	free(watch);
}

void share_watch_read(const struct share_watch *watch, struct sonde_reading *readings)
{
	struct share_total totals[SHARE_EVENT_LIMIT];

	copy_totals(watch, totals);
	for (uint32_t i = 0; i < watch->client->board->event_count; i++)
		readings[i] = share_total_since(totals[i], watch->before[i]);
}

uint64_t share_watch_lost_tasks(const struct share_watch *watch)
{
	return watch->account->lost_tasks - watch->lost_before;
}
