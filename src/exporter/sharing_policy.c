#include "exporter/sharing_policy.h"

#include "base/clock.h"

#define JOIN_GAP_NS (NS_PER_SECOND / 2)

enum {
	/* A leader that does not answer may take up one part in so many of the time. */
	JOIN_TIME_SHARE = 20
};

static bool join(struct sharing_policy *policy, struct sharing **sharing)
{
	uint64_t start_ns = clock_monotonic_ns();
	struct sonde_error *error = sharing_join(policy->events, policy->epoll_fd, sharing);
	uint64_t now_ns = clock_monotonic_ns();
	bool had_rival = policy->has_rival;

	policy->earliest_join_ns = now_ns + JOIN_TIME_SHARE * (now_ns - start_ns);
	policy->next_join_ns = MAX(policy->earliest_join_ns, now_ns + JOIN_GAP_NS);
	policy->has_rival = error && sonde_error_code(error) != SONDE_ERROR_NOT_FOUND;
	if (policy->has_rival && !had_rival)
		return !trouble_report(policy->troubles, TROUBLE_SHARING,
				       error_wrap(error, "holding a second set of counters beside "
							 "those of `sonde share`"));
	return !error_discard(error);
}

static struct sonde_error *lead(struct sharing_policy *policy, struct sharing **sharing)
{
	struct sonde_error *error = sharing_lead(policy->events, policy->machine, sharing);

	policy->cannot_lead = error;
	return error;
}

struct sonde_error *sharing_policy_start(struct sharing_policy *policy, struct sharing **sharing)
{
	return join(policy, sharing) ? NULL : lead(policy, sharing);
}

bool sharing_policy_review(struct sharing_policy *policy, const struct sharing *current,
			   bool spares_hardware, struct sharing **next)
{
	bool is_guest = current && !sharing_is_own(current);

	*next = NULL;
	if (is_guest && !share_client_must_leave(sharing_client(current)))
		return false;
	if (is_guest && !share_client_is_alive(sharing_client(current)))
		trouble_report(
			policy->troubles, TROUBLE_READ,
			error_new(SONDE_ERROR_OTHER,
				  "`sonde share` has ended, so the latest counts may be missing"));
	if ((is_guest || clock_monotonic_ns() >= policy->next_join_ns) && join(policy, next))
		return true;
	if (spares_hardware || policy->cannot_lead)
		return current;
	if (current && !is_guest)
		return false;
	trouble_report(policy->troubles, TROUBLE_OPEN, lead(policy, next));
	return current || *next;
}
