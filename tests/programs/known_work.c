/* usage: known_work faults|instructions COUNT */
#include "known_work.h"

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	do_known_work(argv[1], argv[2]);
	return 0;
}
