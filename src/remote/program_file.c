#include "remote/program_file.h"

#include "base/temporary.h"
#include "remote/download.h"

struct sonde_error *program_file_fetch(struct connection *connection, const char *name,
				       uint64_t *device, uint64_t *inode, int *fd)
{
	CLEANUP(wire_free) struct wire wire = { 0 };
	CLEANUP(closep) int copy = -1;

	TRY(temporary_open(&copy));
	wire_string(&wire, &name);
	TRY(connection_call(connection, LANE_FILE, ASK_OPEN_PROGRAM, &wire));
	*device = wire_get(&wire);
	*inode = wire_get(&wire);
	TRY(wire_check(&wire));
	TRY(download_file(connection, copy, NULL, NULL));
	*fd = take_fd(&copy);
	return NULL;
}
