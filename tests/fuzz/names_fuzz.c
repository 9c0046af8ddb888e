/* What names are taken from: cgroups' paths, managers' files, command lines and environments. */
#include "exporter/names/names.h"
#include "exporter/names/process_text.h"
#include "fuzz.h"
#include "os/search/container_names.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "/kubepods/pod2fc932ce-fdcc-454b-97bd-aadfdeb4c340"

/* On this machine, the input is the content of every file and the one name in every folder. */
static struct sonde_error *read_input(const struct machine *machine, const char *path UNUSED,
				      size_t limit_bytes UNUSED, struct buffer *content)
{
	const struct buffer *input = machine->context;

	buffer_append(content, buffer_string(input), input->bytes.count);
	return buffer_check(content);
}

static struct sonde_error *list_input(const struct machine *machine, const char *path UNUSED,
				      struct arena *arena UNUSED, string_vec *names)
{
	return vec_push(names, buffer_string(machine->context));
}

static void find_names(const struct machine *machine, const char *path)
{
	struct identity_label labels[IDENTITY_LABEL_LIMIT];
	struct identity identity;
	enum names_status status;

	identity_from_path(path, &identity);
	/* No cgroup is there, so no process is looked at. */
	error_discard(names_find(&(struct names_request){ machine, "/dev/null/", path }, &identity,
				 &status));
	for (size_t i = identity_labels(&identity, path, labels); i-- > 1;)
		if (strlen(labels[i].value) > NAME_MAX)
			abort();
}

static void check_within(struct slice found, const struct buffer *input)
{
	const char *start = buffer_string(input);

	if (found.length &&
	    (found.bytes < start || found.bytes + found.length > start + input->bytes.count))
		abort();
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	static const char *const paths[] = { POD, (POD "/" ID), ("/docker/" ID), ("/libpod-" ID),
					     "/machine/qemu-1-a.libvirt-qemu" };
	CLEANUP(buffer_free) struct buffer input = { 0 };
	struct machine machine = { read_input, list_input, .context = &input };

	buffer_append(&input, bytes, size_bytes);
	TRY(buffer_check(&input));
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		find_names(&machine, paths[i]);
	if (*buffer_string(&input) == '/')
		find_names(&machine, buffer_string(&input));
	check_within(environment_value(&input, "SLURM_JOB_ACCOUNT"), &input);
	check_within(stepd_job_number(&input), &input);
	check_within(conmon_container_name(&input, ID), &input);
	check_within(docker_name(buffer_string(&input)), &input);
	check_within(podman_name(buffer_string(&input), ID), &input);
	return NULL;
}
