#include "exporter/sharing.h"

#include "share/leader.h"

#define NO_COLUMN UINT32_MAX

struct sharing {
	/* Null if the leader is another process. */
	struct share_leader *leader;
	/* The leader's own copy, which borrows its strings. */
	struct event_list leader_events;
	struct share_client *client;
	struct count_layout layout;
	/* These have an item for each event. */
	u32_vec columns;
	VEC(struct sonde_reading) readings;
};

void sharing_stop(struct sharing *sharing)
{
	share_client_freep(&sharing->client);
	share_leader_stopp(&sharing->leader);
	event_list_free(&sharing->leader_events);
	vec_free(&sharing->columns);
	vec_free(&sharing->readings);
	free(sharing);
}

/* A leader adds up the siblings for different core types, and knows them by the first. */
static struct sonde_error *find_columns(struct sharing *sharing)
{
	const struct event *events = sharing->layout.events->events.items;

	for (size_t i = 0, first = 0; i < sharing->columns.count; i++) {
		if (events[i].request != events[first].request)
			first = i;
		sharing->columns.items[i] = NO_COLUMN;
		if (!events[i].unsupported)
			TRY(share_client_find(sharing->client, &events[first],
					      &sharing->columns.items[first]));
	}
	return NULL;
}

static struct sonde_error *join_leader(struct sharing *sharing)
{
	TRY(share_client_connect(NULL, &sharing->client));
	return find_columns(sharing);
}

static struct sonde_error *start_leader(struct sharing *sharing, const struct machine *machine)
{
	const struct event_list *events = sharing->layout.events;
	struct share_leader_options options = { &sharing->leader_events, machine,
						UNSUPPORTED_IS_SKIPPED };

	TRY(vec_append(&sharing->leader_events.events, events->events.items, events->events.count));
	sharing->leader_events.request_count = events->request_count;
	/* A leader's events count from their opening on. */
	vec_for_each (event, &sharing->leader_events.events)
		event->attr.disabled = event->attr.inherit = false;
	TRY(share_leader_start(&options, &sharing->leader));
	TRY(share_leader_connect(sharing->leader, &sharing->client));
	return find_columns(sharing);
}

struct sonde_error *sharing_start(const struct event_list *events, const struct machine *machine,
				  struct sharing **sharing)
{
	static const struct place everywhere = { .pid = -1, .tid = -1, .cpu = 0, .cgroup_fd = -1 };
	CLEANUP(sharing_stopp) struct sharing *made = calloc(1, sizeof(*made));

	if (!made)
		return error_no_memory();
	made->layout = (struct count_layout){ events, &everywhere, 1 };
	TRY(vec_resize(&made->columns, events->events.count));
	TRY(vec_resize(&made->readings, events->events.count));
	if (error_discard(join_leader(made))) {
		if (made->client)
			share_client_free(TAKE(made->client));
		TRY(start_leader(made, machine));
	}
	*sharing = TAKE(made);
	return NULL;
}

struct share_client *sharing_client(const struct sharing *sharing)
{
	return sharing->client;
}

const struct count_layout *sharing_layout(const struct sharing *sharing)
{
	return &sharing->layout;
}

const struct sonde_reading *sharing_read(struct sharing *sharing, const struct share_watch *watch)
{
	struct sonde_reading board[SHARE_EVENT_LIMIT];

	share_watch_read(watch, board);
	for (size_t i = 0; i < sharing->columns.count; i++)
		if (sharing->columns.items[i] != NO_COLUMN)
			sharing->readings.items[i] = board[sharing->columns.items[i]];
	return sharing->readings.items;
}
