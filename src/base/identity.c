#include "base/identity.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void rk_each_own_name(rk_own_name_fn *visit, void *data)
{
	const struct passwd *account = getpwuid(getuid());
	char host[HOST_NAME_MAX + 1] = "";
	const struct {
		const char *kind;
		const char *name;
	} names[] = {
		{"home", getenv("HOME")},      {"home", account ? account->pw_dir : NULL},
		{"user", getenv("USER")},      {"user", getenv("LOGNAME")},
		{"user", getenv("SUDO_USER")}, {"user", account ? account->pw_name : NULL},
		{"host", getenv("HOSTNAME")},  {"host", host},
	};

	gethostname(host, sizeof host - 1);
	for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
		if (names[i].name && names[i].name[0])
			visit(data, names[i].kind, names[i].name);
	host[strcspn(host, ".")] = '\0';
	if (host[0])
		visit(data, "host", host);
}
