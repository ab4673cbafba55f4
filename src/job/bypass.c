#include "job/bypass.h"

#include "base/io.h"
#include "base/util.h"
#include "job/family.h"

#include <stdio.h>
#include <stdlib.h>

/* Empty when the process has gone. */
static struct rk_buf read_about(pid_t pid, const char *file)
{
	struct rk_buf text = {0};
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
	rk_read_file(&text, path, NULL);
	return text;
}

static bool lacks_recorder(const struct rk_lookout *lookout, pid_t pid)
{
	struct rk_buf maps = read_about(pid, "maps");
	bool lacks = strstr(rk_buf_text(&maps), lookout->driver.text) &&
		     !strstr(rk_buf_text(&maps), lookout->recorder.text);

	rk_buf_free(&maps);
	return lacks;
}

static bool is_member(const struct rk_session *session, pid_t pid)
{
	EACH_MEMBER(i, session)
		if (session->members[i].pid == pid)
			return true;
	return false;
}

static void look_at(struct rk_error *finding, const struct rk_lookout *lookout, pid_t pid)
{
	struct rk_buf name;

	/* Twice, because a list that changes while it is read can be torn. */
	for (int look = 0; look < 2; look++)
		if (is_member(lookout->session, pid) || !lacks_recorder(lookout, pid))
			return;
	name = read_about(pid, "comm");
	rk_error_set(finding,
		     "%.*s bypassed the recorder: it lost LD_PRELOAD and LD_LIBRARY_PATH on the "
		     "way. Pass them on, or record it directly",
		     (int)strcspn(rk_buf_text(&name), "\n"), rk_buf_text(&name));
	rk_buf_free(&name);
}

void rk_look_for_bypass(struct rk_error *finding, const struct rk_lookout *lookout, pid_t pid)
{
	struct rk_family family = {0};

	rk_list_family(&family, pid);
	RK_EACH(each, &family.list)
		look_at(finding, lookout, *each);
	rk_vec_free(&family.list);
}
