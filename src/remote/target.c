#include "remote/target.h"

struct sonde_error *target_connect(struct target *target, const struct target_address *address,
				   const struct deploy_options *options)
{
	TRY(connection_open(address, options, &target->connection));
	target->remote = (struct remote_machine){ target->connection };
	target->machine = remote_machine_use(&target->remote);
	target->url = address->url;
	return NULL;
}

void target_close(struct target *target)
{
	remote_machine_free(&target->remote);
	connection_closep(&target->connection);
}

struct relay_options target_relay_options(const struct target *target, struct notes *notes)
{
	return (struct relay_options){ !target->is_one_of_several, STDOUT_FILENO, notes };
}
