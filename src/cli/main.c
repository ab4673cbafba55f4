#include "cli/cli.h"

int main(int argc, char **argv)
{
	/* These are the ones of memory.c. Jansson drops what it has no memory for. */
	json_set_alloc_funcs(malloc, free);
	return rk_main(argc, argv);
}
