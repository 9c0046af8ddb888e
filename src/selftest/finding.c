#include <stdarg.h>

#include "selftest/checks.h"

struct sonde_error *finding_judge(struct finding *finding, bool is_right, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
	finding->verdict = is_right ? VERDICT_PASS : VERDICT_FAIL;
	return NULL;
}
