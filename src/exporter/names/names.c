#include "exporter/names/finders.h"

struct sonde_error *names_find(const struct names_request *request, struct identity *identity,
			       enum names_status *status)
{
	static names_finder *const finders[MANAGER_NONE + 1] = {
		[MANAGER_SLURM] = names_find_slurm,   [MANAGER_K8S] = names_find_pod,
		[MANAGER_LIBVIRT] = names_find_guest, [MANAGER_DOCKER] = names_find_docker,
		[MANAGER_PODMAN] = names_find_podman,
	};
	CLEANUP(buffer_free) struct buffer folder = { 0 };

	*status = NAMES_COMPLETE;
	if (!finders[identity->manager])
		return NULL;
	buffer_printf(&folder, "%s%s", request->root, request->path);

	struct names_search search = { request->machine, request->path, buffer_string(&folder),
				       identity,         NAMES_MISSING, request->users };
	struct sonde_error *error = buffer_check(&folder) ?: finders[identity->manager](&search);

	*status = search.status;
	if (error && sonde_error_code(error) == SONDE_ERROR_PERMISSION)
		error = error_advise(error, "some names are seen only with CAP_SYS_PTRACE and "
					    "CAP_DAC_READ_SEARCH");
	return error;
}
