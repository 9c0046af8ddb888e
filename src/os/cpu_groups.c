#include "os/cpu_groups.h"

#include <inttypes.h>

#include "base/text.h"

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%d"

/* Not every architecture has dies and clusters, and those without say -1 or nothing. */
static struct sonde_error *append_level(const struct machine *machine, int cpu, const char *file,
					const char *prefix, struct buffer *name)
{
	int64_t id = 0;

	TRY(machine_allow_absent(
		machine_read_integer(machine, &id, CPU_FOLDER "/topology/%s", cpu, file)));
	buffer_printf(name, "%s%" PRId64, prefix, MAX(id, 0));
	return NULL;
}

static struct sonde_error *append_node(const struct machine *machine, int cpu, struct buffer *name)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec entries = { 0 };
	const char *number = "0";

	TRY(machine_list(machine, &arena, &entries, CPU_FOLDER, cpu));
	vec_for_each (entry, &entries)
		if (text_starts_with(*entry, "node"))
			number = *entry + strlen("node");
	buffer_printf(name, "N%s", number);
	return NULL;
}

static struct sonde_error *name_group(const struct machine *machine, const char *kind, int cpu,
				      struct buffer *name)
{
	if (strcmp(kind, "node") == 0)
		return append_node(machine, cpu, name);
	TRY(append_level(machine, cpu, "physical_package_id", "S", name));
	if (strcmp(kind, "socket") == 0)
		return NULL;
	TRY(append_level(machine, cpu, "die_id", "-D", name));
	if (strcmp(kind, "cluster") == 0)
		return append_level(machine, cpu, "cluster_id", "-CLS", name);
	return strcmp(kind, "core") == 0 ? append_level(machine, cpu, "core_id", "-C", name) : NULL;
}

/* On Arm, cores in different clusters can have one number, so it takes their siblings to tell. */
static struct sonde_error *read_siblings(const struct machine *machine, int cpu,
					 struct cpu_set *siblings)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(machine_read(machine, &text, CPU_FOLDER "/topology/thread_siblings_list", cpu));
	return cpu_set_parse(buffer_string(&text), siblings);
}

static struct sonde_error *add_cpu(const struct machine *machine, int cpu,
				   struct cpu_groups *groups)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct cpu_group wanted = { .first_cpu = cpu };
	bool is_core = strcmp(groups->kind, "core") == 0;
	struct cpu_set siblings = { 0 };
	size_t index = 0;

	TRY(name_group(machine, groups->kind, cpu, &name) ?: buffer_check(&name));
	if (is_core)
		TRY(read_siblings(machine, cpu, &siblings));
	snprintf(wanted.name, sizeof(wanted.name), "%s", buffer_string(&name));
	for (; index < groups->list.count; index++) {
		const struct cpu_group *group = &groups->list.items[index];

		if (is_core ? cpu_set_has(&siblings, group->first_cpu)
			    : strcmp(group->name, wanted.name) == 0)
			break;
	}
	if (index == groups->list.count)
		TRY(vec_push(&groups->list, wanted));
	groups->list.items[index].cpu_count++;
	TRY(vec_resize(&groups->of_cpu, cpu + 1));
	groups->of_cpu.items[cpu] = index + 1;
	return NULL;
}

struct sonde_error *cpu_groups_read(const struct machine *machine, const char *kind,
				    const struct cpu_set *cpus, struct cpu_groups *groups)
{
	struct cpu_set online = { 0 };

	TRY(cpu_set_online(machine, &online));
	groups->kind = kind;
	cpu_set_for_each (cpu, &online)
		if (!cpu_set_count(cpus) || cpu_set_has(cpus, cpu))
			TRY(add_cpu(machine, cpu, groups));
	return NULL;
}

const struct cpu_group *cpu_groups_find(const struct cpu_groups *groups, int cpu)
{
	if (!groups || cpu < 0 || (size_t)cpu >= groups->of_cpu.count || !groups->of_cpu.items[cpu])
		return NULL;
	return &groups->list.items[groups->of_cpu.items[cpu] - 1];
}

void cpu_groups_free(struct cpu_groups *groups)
{
	vec_free(&groups->list);
	vec_free(&groups->of_cpu);
}
