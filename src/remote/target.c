#include "remote/target.h"

static void use_connection(struct target *target, struct connection *connection, const char *url)
{
	target->connection = connection;
	target->remote = (struct remote_machine){ connection };
	target->machine = remote_machine_use(&target->remote);
	target->url = url;
}

struct sonde_error *target_connect(struct target *target, const struct target_address *address,
				   const struct deploy_options *options)
{
	struct connection *connection;

	TRY(connection_open(address, options, &connection));
	use_connection(target, connection, address->url);
	return NULL;
}

void target_borrow(struct target *target, const struct target *lender)
{
	use_connection(target, lender->connection, lender->url);
}

void target_return(struct target *target)
{
	target->connection = NULL;
	target_close(target);
}

void target_close(struct target *target)
{
	remote_machine_free(&target->remote);
	connection_closep(&target->connection);
}

struct command_proxy_options target_proxy_options(const struct target *target, struct notes *notes)
{
	return (struct command_proxy_options){ !target->is_one_of_several, STDOUT_FILENO, notes };
}
