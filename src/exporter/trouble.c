#include "exporter/trouble.h"

#include "base/clock.h"

#define QUIET_NS (600 * NS_PER_SECOND)

const char *const trouble_names[TROUBLE_KINDS] = {
	[TROUBLE_DISCOVERY] = "discovery",
	[TROUBLE_LABELS] = "labels",
	[TROUBLE_ENVIRONMENT] = "environment",
	[TROUBLE_OPEN] = "open",
	[TROUBLE_READ] = "read",
	[TROUBLE_SHARING] = "sharing",
	[TROUBLE_HTTP] = "http",
	[TROUBLE_PROFILE] = "profile",
	[TROUBLE_SAMPLING] = "sampling",
	[TROUBLE_WRITING] = "writing",
	[TROUBLE_PRUNING] = "pruning",
	[TROUBLE_PUSHING] = "pushing",
};

bool trouble_report(struct troubles *troubles, enum trouble_kind kind, struct sonde_error *error)
{
	const struct notes *notes = troubles->notes;

	if (!error)
		return false;

	uint64_t now_ns = clock_monotonic_ns();
	troubles->counts[kind]++;
	if (notes && notes->on_warning && now_ns >= troubles->quiet_until_ns[kind]) {
		notes->on_warning(notes->context, sonde_error_message(error));
		troubles->quiet_until_ns[kind] = now_ns + QUIET_NS;
	}
	return error_discard(error);
}
