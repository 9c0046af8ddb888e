#include "views/diff/change.h"

#define CONFIDENCE 0.95
/* Of the distribution's width. The result is then good to five digits. */
#define INTEGRATION_STEP 1e-3

/*
 * The value that Student's t stays within, with the chance CONFIDENCE. With t = sqrt(n) tan(a), its
 * density over the angle a is cos(a)^(n - 1), which is bounded and easy to integrate.
 */
static double critical_t(double freedom)
{
	double whole = sqrt(M_PI) / 2 * exp(lgamma(freedom / 2) - lgamma((freedom + 1) / 2));
	double step = INTEGRATION_STEP / sqrt(freedom), missing = CONFIDENCE * whole, angle = 0;

	for (;;) {
		double density = pow(cos(angle + step / 2), freedom - 1);

		if (density * step >= missing)
			return sqrt(freedom) * tan(angle + missing / density);
		missing -= density * step;
		angle += step;
	}
}

struct change change_of_runs(const struct spread runs[SIDES])
{
	struct change change = { { runs[BEFORE].mean, runs[AFTER].mean }, NAN };
	double variance = 0, unsureness = 0;

	for (enum side side = 0; side < SIDES; side++) {
		double count = (double)runs[side].count;

		if (count < 2)
			return change;

		double of_mean = runs[side].squared_deviations / (count - 1) / count;
		variance += of_mean;
		unsureness += of_mean * of_mean / (count - 1);
	}
	change.noise =
		unsureness > 0 ? critical_t(variance * variance / unsureness) * sqrt(variance) : 0;
	return change;
}
