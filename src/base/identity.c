#include "base/identity.h"

#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A host goes by its name without the domain too, unless that name is an address. */
static void visit_host(rk_own_name_fn *visit, void *data, const char *name)
{
	char first[HOST_NAME_MAX + 1];

	if (!name || !name[0])
		return;
	visit(data, "host", name);
	snprintf(first, sizeof first, "%.*s", (int)strcspn(name, "."), name);
	if (strchr(name, '.') && isalpha((unsigned char)name[0]))
		visit(data, "host", first);
}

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
	};

	gethostname(host, sizeof host - 1);
	for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
		if (names[i].name && names[i].name[0])
			visit(data, names[i].kind, names[i].name);
	visit_host(visit, data, host);
	visit_host(visit, data, getenv("HOSTNAME"));
}
