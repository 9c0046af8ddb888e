#include "remote/agents.h"

#include <errno.h>
#include <limits.h>

#include "base/file.h"

enum {
	MAX_AGENT_BYTES = 64 << 20
};

const char *const agent_architectures[] = { "x86-64", "arm64", "armhf", "riscv64", NULL };

struct sonde_error *agents_choose(const char *machine, const char **architecture)
{
	static const char *const names[][2] = {
		{ "x86_64", "x86-64" }, { "aarch64", "arm64" }, { "arm64", "arm64" },
		{ "armv7l", "armhf" },  { "armv8l", "armhf" },  { "riscv64", "riscv64" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		*architecture = names[i][1];
		if (strcmp(machine, names[i][0]) == 0)
			return NULL;
	}
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "there is no agent for the architecture '%s'\n"
			 "there are agents for x86-64, arm64, armhf (ARMv7) and riscv64",
			 machine);
}

/* Does nothing if the agent is not there, or was found before. */
static struct sonde_error *load_from(const char *base, const char *folder, const char *architecture,
				     struct buffer *image)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/%s/sonde-agent-%s", base, folder, architecture);
	TRY(buffer_check(&path));
	if (image->bytes.count || access(buffer_string(&path), F_OK) < 0)
		return NULL;
	return file_read(buffer_string(&path), MAX_AGENT_BYTES, image);
}

struct sonde_error *agents_load(const char *architecture, struct buffer *image)
{
	static const char *const nearby[] = { "agents", "../libexec/sonde", "../agents" };
	const char *chosen = getenv("SONDE_AGENTS");
	char base[PATH_MAX];

	if (chosen && *chosen) {
		TRY(load_from(chosen, ".", architecture, image));
	} else {
		if (!realpath("/proc/self/exe", base))
			return error_os(errno, "cannot tell where sonde is installed");
		*strrchr(base, '/') = '\0';
		for (size_t i = 0; i < ARRAY_SIZE(nearby); i++)
			TRY(load_from(base, nearby[i], architecture, image));
	}
	if (image->bytes.count)
		return NULL;
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "sonde-agent-%s is missing\n"
			 "'./dev build' makes it; SONDE_AGENTS names the folder that has it",
			 architecture);
}
