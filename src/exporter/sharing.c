#include "exporter/sharing.h"

#include <errno.h>
#include <sys/epoll.h>

#include "share/leader.h"

#define NO_COLUMN UINT32_MAX

struct sharing {
	/* Null if the leader is another process. */
	struct share_leader *leader;
	/* The leader's own copy, which borrows its strings. */
	struct event_list leader_events;
	struct share_client *client;
	/* Has the client's socket, or is -1. */
	int epoll_fd;
	struct count_layout layout;
	/* These have an item for each event. */
	u32_vec columns;
	VEC(struct sonde_reading) readings;
};

void sharing_stop(struct sharing *sharing)
{
	/* A forked child's copy of the socket would keep the entry alive. */
	if (sharing->epoll_fd >= 0)
		epoll_ctl(sharing->epoll_fd, EPOLL_CTL_DEL, sharing->client->socket_fd, NULL);
	share_client_freep(&sharing->client);
	share_leader_stopp(&sharing->leader);
	event_list_free(&sharing->leader_events);
	vec_free(&sharing->columns);
	vec_free(&sharing->readings);
	free(sharing);
}

static struct sonde_error *sharing_new(const struct event_list *events, struct sharing **sharing)
{
	static const struct place everywhere = { .pid = -1, .tid = -1, .cpu = 0, .cgroup_fd = -1 };
	CLEANUP(sharing_stopp) struct sharing *made = malloc(sizeof(*made));

	if (!made)
		return error_no_memory();
	*made = (struct sharing){ .epoll_fd = -1, .layout = { events, &everywhere, 1 } };
	TRY(vec_resize(&made->columns, events->events.count));
	TRY(vec_resize(&made->readings, events->events.count));
	*sharing = TAKE(made);
	return NULL;
}

/* A leader adds up the siblings for different core types, and knows them by the first. */
static struct sonde_error *find_columns(struct sharing *sharing,
					const struct exported_events *exported)
{
	const struct event *events = exported->list.events.items;

	for (size_t i = 0, first = 0; i < sharing->columns.count; i++) {
		if (events[i].request != events[first].request)
			first = i;

		struct event wanted = events[first];

		if (!sharing_is_own(sharing))
			wanted.attr = exported->requests.items[wanted.request].asked;
		sharing->columns.items[i] = NO_COLUMN;
		if (!events[i].unsupported)
			TRY(share_client_find(sharing->client, &wanted,
					      &sharing->columns.items[i]));
	}
	return NULL;
}

struct sonde_error *sharing_join(const struct exported_events *events, int epoll_fd,
				 struct sharing **sharing)
{
	CLEANUP(sharing_stopp) struct sharing *made = NULL;

	TRY(sharing_new(&events->list, &made));
	TRY(share_client_connect(NULL, &made->client));
	TRY(find_columns(made, events));
	share_client_ask_for_notice(made->client);
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, made->client->socket_fd,
		      &(struct epoll_event){ EPOLLRDHUP }) < 0)
		return error_os(errno, "cannot wait for the leader");
	made->epoll_fd = epoll_fd;
	*sharing = TAKE(made);
	return NULL;
}

struct sonde_error *sharing_lead(const struct exported_events *events,
				 const struct machine *machine, struct sharing **sharing)
{
	CLEANUP(sharing_stopp) struct sharing *made = NULL;
	const struct event_list *list = &events->list;

	TRY(sharing_new(list, &made));
	TRY(vec_append(&made->leader_events.events, list->events.items, list->events.count));
	made->leader_events.request_count = list->request_count;
	/* A leader's events count from their opening on. */
	vec_for_each (event, &made->leader_events.events)
		event->attr.disabled = event->attr.inherit = false;

	struct share_leader_options options = { &made->leader_events, machine,
						UNSUPPORTED_IS_SKIPPED };

	TRY(share_leader_start(&options, &made->leader));
	TRY(share_leader_connect(made->leader, &made->client));
	TRY(find_columns(made, events));
	*sharing = TAKE(made);
	return NULL;
}

bool sharing_is_own(const struct sharing *sharing)
{
	return sharing->leader;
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
