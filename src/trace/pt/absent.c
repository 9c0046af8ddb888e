/* All there is of this folder in a build without libipt, which distributions have on x86 only. */
#include "trace/pt/decode.h"

struct sonde_error *pt_require_decoder(void)
{
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "this sonde was built without libipt, so it cannot decode Intel PT\n"
			 "use an x86-64 machine, and install libipt-dev before building");
}

struct sonde_error *pt_decode(struct recording *recording UNUSED,
			      const struct pt_options *options UNUSED,
			      const struct branch_sink *sink UNUSED)
{
	return pt_require_decoder();
}
