#include "collect/heartbeat.h"

#include "base/clock.h"
#include "perfdata/build.h"

#define INTERVAL_NS (40 * NS_PER_MS)

struct heartbeat {
	struct collector collector;
	const struct meta *meta;
	uint64_t beat_ns;
};

static struct heartbeat *heartbeat_of(struct collector *collector)
{
	return container_of(collector, struct heartbeat, collector);
}

static struct sonde_error *heartbeat_open(struct collector *collector,
					  const struct capture_options *options UNUSED,
					  const struct sampler *sampler UNUSED, struct meta *meta,
					  struct buffer *records UNUSED)
{
	heartbeat_of(collector)->meta = meta;
	if (!meta->clock.wall_ns)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "these events cannot be cut into stretches of time, as only the "
				 "kernel can read their clock");
	return NULL;
}

static struct sonde_error *heartbeat_start(struct collector *collector UNUSED)
{
	return NULL;
}

static struct sonde_error *heartbeat_follow(struct collector *collector UNUSED,
					    const struct record *record UNUSED)
{
	return NULL;
}

static void beat(struct heartbeat *heartbeat, uint64_t interval_ns, struct buffer *records)
{
	const struct meta_event *event = &heartbeat->meta->events.items[0];
	struct builder builder = { records, &event->attr,
				   event->ids.count ? event->ids.items[0] : 0,
				   clock_read_ns(heartbeat->meta->clock.clock_id) };

	if (builder.time_ns - heartbeat->beat_ns < interval_ns)
		return;
	heartbeat->beat_ns = builder.time_ns;
	build_end_with_origin(&builder, build_begin(records, RECORD_HEARTBEAT, 0), NO_PID, NO_PID);
}

static struct sonde_error *heartbeat_poll(struct collector *collector, struct buffer *records,
					  bool *has_enough UNUSED)
{
	beat(heartbeat_of(collector), INTERVAL_NS, records);
	return NULL;
}

static struct sonde_error *heartbeat_finish(struct collector *collector, struct buffer *records)
{
	beat(heartbeat_of(collector), 0, records);
	return NULL;
}

static void heartbeat_close(struct collector *collector)
{
	free(heartbeat_of(collector));
}

struct sonde_error *heartbeat_new(struct collector **collector)
{
	struct heartbeat *heartbeat = malloc(sizeof(*heartbeat));

	if (!heartbeat)
		return error_no_memory();
	*heartbeat = (struct heartbeat){ { heartbeat_open, heartbeat_start, heartbeat_follow,
					   heartbeat_poll, heartbeat_finish, heartbeat_close } };
	*collector = &heartbeat->collector;
	return NULL;
}
