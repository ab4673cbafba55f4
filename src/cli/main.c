#include "cli/cli.h"

#include <signal.h>

static void do_nothing(int number)
{
}

/* A write past `ulimit -f` then fails as on a full disk. No program inherits a handler. */
static void survive_file_limit(void)
{
	struct sigaction before;

	if (sigaction(SIGXFSZ, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

int main(int argc, char **argv)
{
	/* These are the ones of memory.c. Jansson drops what it has no memory for. */
	json_set_alloc_funcs(malloc, free);
	survive_file_limit();
	return rk_main(argc, argv);
}
