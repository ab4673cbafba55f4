/* Pairs the processes of two jobs, and adds to the verdict what lies around their steps. */
#include "diff/walk.h"

#include <inttypes.h>

static uint64_t first_kernel_of(struct rk_trace *trace)
{
	uint64_t name = 0;

	for (uint64_t id = 0; !name && id < rk_trace_summary(trace)->events; id++) {
		struct rk_event event;

		if (rk_trace_event(&event, trace, id, NULL) < 0)
			break;
		if (rk_event_is_step(&event))
			name = rk_hash_text(event.name).low;
		rk_event_free(&event);
	}
	return name;
}

/* From the surest to the weakest. Siblings may start in either order. */
enum kinship {
	SAME_KERNEL_AND_PLACE,
	SAME_KERNEL,
	SAME_RANK,
	KINSHIPS
};

static bool are_kin(const struct rk_set_member *a, const struct rk_set_member *b,
		    enum kinship kinship)
{
	if (kinship == SAME_KERNEL_AND_PLACE && a->role.process != b->role.process)
		return false;
	return kinship == SAME_RANK || first_kernel_of(a->trace) == first_kernel_of(b->trace);
}

static void pair_members(struct rk_trace **partners, bool *taken, const struct rk_set *reference,
			 const struct rk_set *run)
{
	bool are_single = reference->members.count == 1 && run->members.count == 1;

	for (enum kinship kinship = 0; kinship < KINSHIPS; kinship++) {
		for (size_t i = 0; i < reference->members.count; i++) {
			const struct rk_set_member *own = &reference->members.items[i];

			for (size_t k = 0; !partners[i] && k < run->members.count; k++) {
				const struct rk_set_member *other = &run->members.items[k];

				if (taken[k] ||
				    (own->role.rank != other->role.rank && !are_single) ||
				    !are_kin(own, other, kinship))
					continue;
				partners[i] = other->trace;
				taken[k] = true;
			}
		}
	}
}

/* Those with the same values in both runs. */
static int count_seeds(struct rk_verdict *verdict, struct rk_trace *reference, struct rk_trace *run,
		       struct rk_error *err)
{
	struct rk_journal seeds[RK_SIDES] = {0};
	struct rk_map values = {0};
	int rc = rk_trace_journal(&seeds[RK_REF], reference, RK_ENTRY_SEED, err);

	if (rc == 0)
		rc = rk_trace_journal(&seeds[RK_RUN], run, RK_ENTRY_SEED, err);
	RK_EACH(seed, &seeds[RK_RUN].entries)
		verdict->failed |=
			!rk_map_put(&values, rk_hash_bytes(seed->data.data, seed->data.size), 1);
	RK_EACH(seed, &seeds[RK_REF].entries)
		*(rk_map_get(&values, rk_hash_bytes(seed->data.data, seed->data.size))
			  ? &verdict->seeds
			  : &verdict->other_seeds) += 1;
	rk_map_free(&values);
	RK_EACH_SIDE(side)
		rk_journal_free(&seeds[side]);
	return rc;
}

static void mention_limits(struct rk_verdict *verdict, struct rk_trace *trace)
{
	const char *journal = rk_trace_fact(trace, "journal");

	rk_mention_selection(verdict, trace);
	if (!journal || !rk_streq(journal, "whole"))
		rk_remark(verdict, RK_REMARK_NOTE, 0, "",
			  "%s lacks %s of its seeds and input files", rk_trace_summary(trace)->path,
			  journal ? "some" : "all");
}

static bool has_twins(const struct rk_set *set, const struct rk_set_member *member)
{
	RK_EACH(other, &set->members)
		if (other != member && other->role.rank == member->role.rank &&
		    first_kernel_of(other->trace) == first_kernel_of(member->trace))
			return true;
	return false;
}

static int diff_process(struct rk_walk w)
{
	struct rk_trace *reference = rk_trace_of(&w, RK_REF);
	struct rk_trace *run = rk_trace_of(&w, RK_RUN);
	struct rk_verdict *verdict = w.verdict;
	struct rk_error *err = w.err;
	int rc;

	if (!verdict->reference.name[0])
		verdict->reference = rk_first_device(reference);
	verdict->run_role = rk_trace_role(run);
	if (!verdict->device.name[0])
		verdict->device = rk_first_device(run);
	verdict->is_summary |= rk_trace_is_summary(reference) || rk_trace_is_summary(run);
	verdict->run_is_a_replay = rk_trace_fact(run, "replay-of");
	rk_compare_environments(verdict, reference, run);
	mention_limits(verdict, reference);
	mention_limits(verdict, run);
	/* Data that matches is never read, so damage to it would go unnoticed. */
	if ((rc = rk_trace_check_records(reference, err)) < 0 ||
	    (rc = rk_trace_check_records(run, err)) < 0 ||
	    (rc = count_seeds(verdict, reference, run, err)) < 0 ||
	    (rc = rk_compare_input_files(verdict, reference, run, err)) < 0 ||
	    (rc = rk_walk(&w)) < 0)
		return rc;
	return rk_quote_output(verdict, run, err);
}

static void mention_lone(struct rk_verdict *verdict, const struct rk_set_member *member,
			 const char *lacking)
{
	struct rk_label role = rk_role_label(member->role);

	rk_remark(verdict, RK_REMARK_GAP, 0, "", "%s has no counterpart of %s%s%s", lacking,
		  role.text, role.text[0] ? ", in " : "", rk_trace_summary(member->trace)->path);
}

static void offer_command(struct rk_verdict *verdict, const struct rk_set *reference)
{
	const struct rk_trace_summary *trace = rk_trace_summary(reference->members.items[0].trace);
	struct rk_buf command = {0};

	rk_buf_printf(&command, "rekern record --level full --steps %" PRIu64 ":%" PRIu64,
		      verdict->suspect.step, verdict->suspects_end);
	if (verdict->reference.emulated) {
		rk_shell_word(&command, "--device");
		rk_shell_word(&command, verdict->reference.name);
	}
	rk_shell_word(&command, "--seeds-from");
	rk_shell_word(&command, verdict->trace_path);
	rk_buf_printf(&command, " -o full.rekern --");
	rk_command_text(&command, &trace->facts);
	verdict->next_command = rk_verdict_text(verdict, rk_buf_text(&command));
	rk_buf_free(&command);
}

static bool has_rank(const struct rk_set *set, int rank)
{
	RK_EACH(member, &set->members)
		if (member->role.rank == rank)
			return true;
	return false;
}

int rk_diff(struct rk_verdict *verdict, const struct rk_set *reference, const struct rk_set *run,
	    const struct rk_diff_options *options, struct rk_error *err)
{
	struct rk_trace **partners = calloc(reference->members.count, sizeof(struct rk_trace *));
	bool *taken = calloc(run->members.count, sizeof *taken);
	struct rk_python python = {&options->replay.python,
				   options->has_target ? &options->replay.target : NULL,
				   options->replay.timeout};
	int rc = partners && taken ? 0 : rk_no_memory(err);

	verdict->processes = reference->members.count;
	if (rc == 0)
		pair_members(partners, taken, reference, run);
	rk_mention_missing(verdict, reference);
	rk_mention_missing(verdict, run);
	for (size_t i = 0; rc == 0 && i < reference->members.count; i++) {
		const struct rk_set_member *member = &reference->members.items[i];

		verdict->role = member->role;
		if (partners[i])
			rc = diff_process(
				(struct rk_walk){{{{member->trace}}, {{partners[i]}}},
						 options,
						 verdict,
						 .python = &python,
						 .has_twins = has_twins(reference, member),
						 .err = err});
		else if (!options->is_one_rank || has_rank(run, member->role.rank))
			mention_lone(verdict, member, "this run");
	}
	for (size_t i = 0; rc == 0 && i < run->members.count; i++)
		if (!taken[i] && !rk_trace_fact(reference->members.items[0].trace, "stopped"))
			mention_lone(verdict, &run->members.items[i], "the reference");
	if (verdict->suspect.name)
		offer_command(verdict, reference);
	rk_python_finish(&python, verdict);
	free(partners);
	free(taken);
	return rc == 0 && verdict->failed ? rk_no_memory(err) : rc;
}
