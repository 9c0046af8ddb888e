#include "os/cpu_set.h"

#include "base/words.h"

int cpu_set_next(const struct cpu_set *set, int previous)
{
	for (int cpu = previous + 1; cpu < CPU_SET_LIMIT; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

unsigned int cpu_set_count(const struct cpu_set *set)
{
	unsigned int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

struct sonde_error *cpu_set_parse(const char *text, struct cpu_set *set)
{
	CLEANUP(freep) char *copy = strdup(text);
	uint64_t first, last;

	if (!copy)
		return error_no_memory();
	for (char *rest = copy, *range; (range = words_next(&rest, ","));) {
		if (!*range)
			continue;
		if (!words_parse_range(range, &first, &last))
			return error_new(SONDE_ERROR_USAGE,
					 "'%s' is not a list of CPUs such as 0,2-3", text);
		if (last >= CPU_SET_LIMIT)
			return error_new(SONDE_ERROR_USAGE, "'%s' goes past the last CPU, %d", text,
					 CPU_SET_LIMIT - 1);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			cpu_set_add(set, cpu);
	}
	return NULL;
}

void cpu_set_format(const struct cpu_set *set, struct buffer *text)
{
	const char *separator = "";

	for (int first, last = -1; (first = cpu_set_next(set, last)) >= 0; separator = ",") {
		for (last = first; cpu_set_has(set, last + 1);)
			last++;
		buffer_printf(text, "%s%d", separator, first);
		if (last > first)
			buffer_printf(text, "-%d", last);
	}
}

struct sonde_error *cpu_set_online(const struct machine *machine, struct cpu_set *set)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	CLEANUP(buffer_free) struct buffer text = { 0 };

	*set = (struct cpu_set){ 0 };
	TRY_WRAP(machine_read(machine, &text, path), "cannot tell which CPUs are online");
	if (error_discard(cpu_set_parse(buffer_string(&text), set)) || !cpu_set_count(set))
		return error_new(SONDE_ERROR_FORMAT, "%s does not hold a list of CPUs", path);
	return NULL;
}
