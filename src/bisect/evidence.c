/* Keeps the trace or the code of a commit that fails, so that a report needs no new build. */
#include "bisect/hunt.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static struct rk_path folder_of(const struct rk_hunt *h, const git_oid *id, bool uses_code)
{
	return rk_path_of("%s/evidence/%s.%s", h->result->work.text, rk_short_id(id).text,
			  uses_code ? "replay" : "check");
}

struct rk_path rk_evidence_file(const char *folder, const struct rk_bisect_options *options,
				size_t code)
{
	if (code == RK_NO_CODE)
		return rk_path_of("%s/run.rekern", folder);
	return rk_path_of("%s/%zu-%s", folder, code, basename(options->code.list.items[code]));
}

/* No link will do, since the next build may write over the file. */
static bool copy_file(const char *from, const char *to)
{
	int source = open(from, O_RDONLY | O_CLOEXEC);
	int copy = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	ssize_t size;

	while ((size = sendfile(copy, source, NULL, RK_GIB)) > 0)
		continue;
	close(source);
	return close(copy) == 0 && size == 0;
}

void rk_keep_evidence(const struct rk_hunt *h, struct rk_attempt attempt, const char *tree,
		      const char *draft)
{
	const struct rk_words *code = &h->options->code;
	bool ok = true;

	for (size_t i = 0; attempt.uses_code && i < code->list.count; i++) {
		const char *file = code->list.items[i];

		ok = ok && copy_file(file[0] == '/' ? file : rk_path_of("%s/%s", tree, file).text,
				     rk_evidence_file(draft, h->options, i).text);
	}
	if (ok)
		rename(draft, folder_of(h, &attempt.id, attempt.uses_code).text);
}

static const git_oid *faulty_end(const struct rk_hunt *h)
{
	return &h->range.ids.list
			.items[h->options->seeks_fix ? RK_OLD_END : h->range.ids.list.count - 1];
}

void rk_prune_evidence(const struct rk_hunt *h)
{
	for (size_t i = 0; i < h->search.nodes.count; i++) {
		const struct rk_node *node = &h->search.nodes.items[i];
		const git_oid *id = &h->range.ids.list.items[i];

		if (node->fails && node->weight == 0 && id != faulty_end(h))
			rk_remove_folder(folder_of(h, id, h->uses_code).text);
	}
}

/* A run of the program tells more than its kernels do. */
void rk_choose_evidence(struct rk_hunt *h, const git_oid *culprit)
{
	const git_oid *ids[] = {culprit && !h->options->seeks_fix ? culprit : faulty_end(h),
				faulty_end(h)};
	struct rk_bisection *b = h->result;

	for (size_t i = 0; i < 2 * RK_COUNT(ids) && !b->evidence.text[0]; i++) {
		struct rk_path folder = folder_of(h, ids[i / 2], i % 2);

		b->evidence_is_code = i % 2;
		if (access(folder.text, F_OK) == 0)
			b->evidence = folder;
	}
	RK_EACH(tested, &b->tested) {
		struct rk_path folder = folder_of(h, &tested->id, tested->used_code);

		if (!rk_streq(folder.text, b->evidence.text))
			rk_remove_folder(folder.text);
	}
}
