/* A libvirt guest's UUID. */
#include "exporter/names/finders.h"

#define RUNNING_FOLDER "/run/libvirt/qemu"
#define DEFINED_FOLDER "/etc/libvirt/qemu"

enum {
	UUID_LENGTH = 36
};

/* libvirt writes these files itself, and the domain's own <uuid> comes before any other. */
static struct sonde_error *read_uuid(struct names_search *search, const char *folder)
{
	static const char tag[] = "<uuid>";
	CLEANUP(buffer_free) struct buffer xml = { 0 };
	struct identity *identity = search->identity;

	TRY(machine_read(search->machine, &xml, "%s/%s.xml", folder, identity->guest_name));

	const char *element = strstr(buffer_string(&xml), tag);
	if (!element || strspn(element + strlen(tag), "0123456789abcdef-") != UUID_LENGTH)
		return error_new(SONDE_ERROR_FORMAT, "%s/%s.xml has no UUID", folder,
				 identity->guest_name);
	name_set(identity->id, (struct slice){ element + strlen(tag), UUID_LENGTH });
	search->status = NAMES_COMPLETE;
	return NULL;
}

struct sonde_error *names_find_guest(struct names_search *search)
{
	const char *name = search->identity->guest_name;

	if (strchr(name, '/'))
		return error_new(SONDE_ERROR_FORMAT, "no guest can be called %s", name);
	if (!error_discard(read_uuid(search, RUNNING_FOLDER)))
		return NULL;

	struct sonde_error *error = read_uuid(search, DEFINED_FOLDER);

	if (!error)
		return NULL;
	/* libvirt may write a transient guest's file after it has made the cgroup. */
	if (sonde_error_code(error) == SONDE_ERROR_NOT_FOUND &&
	    names_folder_exists(search->machine, RUNNING_FOLDER))
		search->status = NAMES_COMING;
	return error_wrap(error, "guest %s goes by its name, for want of its UUID", name);
}
