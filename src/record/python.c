/*
 * Our Python layer comes in through PYTHONPATH. That fails when a script sets the variable anew,
 * and under python -I, -E or -S. Then an audit hook, which needs Python 3.8, starts it instead.
 */
#include "record/host/host.h"

#include <dlfcn.h>

#define TIMING_VARIABLE "REKERN_TIMING"

typedef int audit_hook(const char *event, void *arguments, void *data);

/* The events cpython.run_file, run_module and so on come just before the program's own code. */
static int on_event(const char *event, void *arguments, void *data)
{
	static bool has_started;
	struct rk_buf code = {0};
	int (*run)(const char *code, void *flags);

	if (has_started || !rk_starts_with(event, "cpython.run_"))
		return 0;
	has_started = true;
	rk_buf_printf(&code,
		      "(lambda path: exec(compile(__import__('_io').FileIO(path).read(), path, "
		      "'exec'), {'__file__': path, '__name__': 'rekern'}))"
		      "(__import__('os').fsdecode(bytes.fromhex('");
	for (const char *at = rk_host_session()->python_path; *at; at++)
		rk_buf_printf(&code, "%02x", (unsigned char)*at);
	rk_buf_printf(&code, "')) + '/sitecustomize.py')");
	if (!code.failed && (run = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags")))
		run(rk_buf_text(&code), NULL);
	rk_buf_free(&code);
	return 0;
}

/* It may also say yes for an option of the script, which does no harm. */
static bool may_be_isolated(int count, char **words)
{
	for (int i = 1; i < count; i++)
		if (words[i][0] == '-' && words[i][1] != '-' && strpbrk(words[i], "IES"))
			return true;
	return false;
}

/* The layer then skips what only other levels keep. */
__attribute__((constructor)) static void tell_the_level(void)
{
	const struct rk_session *session = rk_host_session();

	if (session && session->is_timing && session->python_path[0])
		setenv(TIMING_VARIABLE, "1", true);
	else
		unsetenv(TIMING_VARIABLE);
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void reach_python(int count, char **words)
{
	const struct rk_session *session = rk_host_session();
	const char *path = getenv("PYTHONPATH");
	int (*add_hook)(audit_hook * hook, void *data);

	if (!session || !session->python_path[0] ||
	    (path && rk_starts_with(path, session->python_path) && !may_be_isolated(count, words)))
		return;
	if ((add_hook = dlsym(RTLD_DEFAULT, "PySys_AddAuditHook")))
		add_hook(on_event, NULL);
	else
		dlerror();
}
