#include "collect/off_cpu.h"

#include "capture/capture.h"
#include "capture/sampler.h"
#include "collect/sleepers.h"
#include "collect/throttling.h"

struct off_cpu {
	struct collector collector;
	const struct capture_options *options;
	const struct sampler *sampler;
	struct sleepers *sleepers;
	struct throttling throttling;
};

static struct off_cpu *off_cpu_of(struct collector *collector)
{
	return container_of(collector, struct off_cpu, collector);
}

static struct sonde_error *off_cpu_open(struct collector *collector,
					const struct capture_options *options,
					const struct sampler *sampler, const struct meta *meta,
					struct buffer *records UNUSED)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	off_cpu->options = options;
	off_cpu->sampler = sampler;
	TRY(sleepers_new(meta, &off_cpu->sleepers));
	collector->round_ms = sleepers_interval_ms(off_cpu->sleepers);
	return NULL;
}

static struct sonde_error *off_cpu_start(struct collector *collector)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);
	const struct capture_options *options = off_cpu->options;

	if (scope_is_attached(options->scope))
		vec_for_each (place, &off_cpu->sampler->sampled.places.list)
			TRY(sleepers_add(off_cpu->sleepers, place->pid, place->tid));
	return throttling_begin(&off_cpu->throttling, options->machine, options->scope,
				workload_pid(options->workload));
}

static struct sonde_error *off_cpu_follow(struct collector *collector, const struct record *record)
{
	return sleepers_note(off_cpu_of(collector)->sleepers, record);
}

static struct sonde_error *off_cpu_poll(struct collector *collector, struct buffer *records,
					bool *has_enough UNUSED)
{
	sleepers_read(off_cpu_of(collector)->sleepers, records);
	return NULL;
}

static struct sonde_error *off_cpu_finish(struct collector *collector, struct buffer *records)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	sleepers_finish(off_cpu->sleepers, records);
	throttling_report(&off_cpu->throttling, records);
	return NULL;
}

static void off_cpu_close(struct collector *collector)
{
	struct off_cpu *off_cpu = off_cpu_of(collector);

	sleepers_free(off_cpu->sleepers);
	throttling_free(&off_cpu->throttling);
	free(off_cpu);
}

struct sonde_error *off_cpu_new(struct collector **collector)
{
	struct off_cpu *off_cpu = malloc(sizeof(*off_cpu));

	if (!off_cpu)
		return error_no_memory();
	*off_cpu = (struct off_cpu){ { off_cpu_open, off_cpu_start, off_cpu_follow, off_cpu_poll,
				       off_cpu_finish, off_cpu_close } };
	*collector = &off_cpu->collector;
	return NULL;
}
