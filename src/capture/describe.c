#include "capture/describe.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/image.h"
#include "capture/tracing_data.h"
#include "os/boot.h"

#define NODE_FOLDER "/sys/devices/system/node"
#define PMU_FOLDER "/sys/bus/event_source/devices"

static struct sonde_error *describe_names(struct meta *meta)
{
	struct utsname names;

	uname(&names);
	meta->hostname = arena_strdup(&meta->arena, names.nodename);
	meta->os_release = arena_strdup(&meta->arena, names.release);
	meta->arch = arena_strdup(&meta->arena, names.machine);
	meta->recorder_version = "sonde " SONDE_VERSION;
	return meta->hostname && meta->os_release && meta->arch ? NULL : error_no_memory();
}

/* Reads no further than the first CPU, since the whole file is slow on a large machine. */
static void describe_cpus(struct meta *meta)
{
	CLEANUP(fclosep) FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	char line[256], name[sizeof(line)], vendor[16] = "", family[8] = "", model[8] = "";

	meta->cpus_available = sysconf(_SC_NPROCESSORS_CONF);
	meta->cpus_online = sysconf(_SC_NPROCESSORS_ONLN);
	meta->memory_kb = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024;
	while (cpuinfo && fgets(line, sizeof(line), cpuinfo) && line[0] != '\n') {
		sscanf(line, "vendor_id : %15s", vendor);
		sscanf(line, "cpu family : %7s", family);
		sscanf(line, "model : %7s", model);
		if (sscanf(line, "model name : %255[^\n]", name) == 1)
			meta->cpu_description = arena_strdup(&meta->arena, name);
		/* A decoder of Intel PT knows from this which errata to work around. */
		else if (sscanf(line, "stepping : %7s", name) == 1)
			meta->cpuid = arena_printf(&meta->arena, "%s,%s,%s,%s", vendor, family,
						   model, name);
	}
}

static struct sonde_error *describe_pmus(const struct machine *machine, struct meta *meta)
{
	CLEANUP(vec_free) string_vec names = { 0 };
	int64_t type;

	TRY(machine_allow_absent(machine_list(machine, &meta->arena, &names, PMU_FOLDER)));
	vec_for_each (name, &names)
		if (!error_discard(
			    machine_read_integer(machine, &type, PMU_FOLDER "/%s/type", *name)))
			TRY(vec_push(&meta->pmus, (struct meta_pmu){ *name, type }));
	return NULL;
}

/* A kernel without NUMA has no such folder, and a sandbox may hide it. */
static struct sonde_error *describe_nodes(const struct machine *machine, struct meta *meta)
{
	CLEANUP(vec_free) string_vec names = { 0 };
	CLEANUP(buffer_free) struct buffer cpus = { 0 };
	uint64_t number;

	error_discard(machine_list(machine, &meta->arena, &names, NODE_FOLDER));
	vec_for_each (name, &names) {
		if (!text_starts_with(*name, "node") ||
		    !parse_u64(*name + strlen("node"), &number) ||
		    error_discard(machine_read(machine, &cpus, NODE_FOLDER "/%s/cpulist", *name)))
			continue;

		struct meta_node node = { number,
					  arena_strdup(&meta->arena, buffer_string(&cpus)) };
		TRY(node.cpus ? vec_push(&meta->nodes, node) : error_no_memory());
	}
	return NULL;
}

static struct sonde_error *describe_vdso(struct meta *meta)
{
	CLEANUP(closep) int fd = -1;

	if (error_discard(image_open_vdso(&fd)))
		return NULL;
	struct build_id id = image_build_id(fd);
	return id.size ? meta_add_binary(meta, "[vdso]", &id, false) : NULL;
}

static struct sonde_error *describe_boot(struct meta *meta)
{
	uint64_t id = boot_id_read();
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, id);
	return id ? meta_add_fact(meta, FACT_BOOT_ID, number) : NULL;
}

static void describe_clock(struct meta *meta)
{
	const struct perf_event_attr *attr = &meta->events.items[0].attr;

	if (attr->use_clockid)
		meta->clock = (struct meta_clock){ attr->clockid, clock_read_ns(attr->clockid),
						   clock_read_ns(CLOCK_REALTIME) };
}

struct sonde_error *describe_machine(const struct machine *machine, struct meta *meta)
{
	describe_cpus(meta);
	if (meta->events.count)
		describe_clock(meta);
	TRY(describe_names(meta));
	TRY(describe_pmus(machine, meta));
	TRY(describe_nodes(machine, meta));
	TRY(describe_vdso(meta));
	TRY(describe_boot(meta));
	return tracing_data_collect(machine, meta);
}
