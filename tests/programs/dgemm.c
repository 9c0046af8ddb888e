/* Multiplies matrices for 300 ms, with the BLAS that it is linked to. */
#include <time.h>

enum {
	ORDER = 300
};

void dgemm_(const char *, const char *, const int *m, const int *n, const int *k,
	    const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
	    const double *beta, double *c, const int *ldc);

int main(void)
{
	static double a[ORDER * ORDER], product[ORDER * ORDER];
	const int n = ORDER;
	const double one = 1;

	for (clock_t end = clock() + 300 * (CLOCKS_PER_SEC / 1000); clock() < end;)
		dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, product, &n);
}
