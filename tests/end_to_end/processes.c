/* Jobs of several processes. */
#include "tests/support/support.h"

#include <stdlib.h>

#define MPIRUN                                                                                \
	"mpirun --allow-run-as-root --oversubscribe -n 2 --mca btl self,vader --mca pml ob1 " \
	"--mca plm isolated --mca oob_tcp_if_include lo "

static void build_ranks(void)
{
	if (system("command -v mpicc >/dev/null && command -v ip >/dev/null") != 0)
		skip("it needs Open MPI, which './dev setup --all' installs");
	sh(0, "mpicc -idirafter " CUDA_INCLUDE " -o ranks $SOURCE/fixtures/ranks.c "
	      "$FIXTURES/../lib/rekern/cpu/libcuda.so.1 -Wl,--allow-shlib-undefined &&"
	      "cp $FIXTURES/module.ptx good.ptx && sed 's/mul.f32/add.f32/' good.ptx >bad.ptx &&"
	      "! cmp -s good.ptx bad.ptx");
}

/* Open MPI listens on sockets. Where it may, the job gets a network of its own for that. */
static struct result run_job(int status, const char *command)
{
	if (system("unshare -rn ip link set lo up 2>/dev/null") != 0)
		return sh(status, "%s", command);
	return sh(status, "unshare -rn sh -c 'ip link set lo up; %s'", command);
}

static void assert_rank_1_is_blamed(struct result result)
{
	assert_number(result, "first_divergence.rank", 1);
	assert_number(result, "first_divergence.step", 2);
	assert_text(result, "first_divergence.kind", "values");
}

START_TEST(a_fault_in_rank_1_is_reported_as_such)
{
	struct result result;

	build_ranks();
	run_job(0, "rekern record --device cpu -o t.rekern " MPIRUN "./ranks good.ptx");
	ck_assert_str_eq(sh(0, "ls t.*").out, "t.rank0.rekern\nt.rank1.rekern\n");
	result = run_job(0,
			 "rekern check t.rekern --device cpu --json -- " MPIRUN "./ranks good.ptx");
	assert_text(result, "verdict", "identical");
	assert_number(result, "steps.compared", 8);
	result = run_job(1, "rekern check t.rekern --device cpu --json -- " MPIRUN
			    "./ranks good.ptx bad.ptx");
	assert_rank_1_is_blamed(result);
	/* Rank 0 gets the bad numbers one step later. */
	assert_number(result, "steps.diverged", 2);
	assert_has(sh(1, "rekern diff t.rekern t.check.rekern").out,
		   "First divergence: rank 1, step 2, scale");
	assert_rank_1_is_blamed(sh(1, "rekern report t.rekern t.check.rekern -o r.zip >&2 &&"
				      "rm t.* && rekern replay r.zip --json"));
}
END_TEST

START_TEST(each_rank_may_have_a_rekern_of_its_own)
{
	build_ranks();
	run_job(0, MPIRUN "rekern record --device cpu -o t.rekern ./ranks good.ptx");
	run_job(0, MPIRUN "rekern check t.rekern --device cpu ./ranks good.ptx");
	run_job(0, MPIRUN "rekern record --device cpu -o bad.rekern --seeds-from t.rekern ./ranks "
			  "good.ptx bad.ptx");
	assert_rank_1_is_blamed(sh(1, "rekern diff --json t.rekern bad.rekern"));
}
END_TEST

static const char *const launchers[] = {"WORLD_SIZE=2 RANK", "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID"};

/* The second run starts its ranks in the other order. */
START_TEST(ranks_are_paired_by_their_number)
{
	struct result result;

	sh(0, "echo 'for rank; do %s=$rank entropy getrandom && %s=$rank two-ways flip; done' >job",
	   launchers[_i], launchers[_i]);
	record("sh job 0 1");
	assert_number(check(0, "", "sh job 1 0"), "steps.compared", 6);
	assert_number(replay(0, "--device cpu"), "steps.compared", 6);
	result = check(1, "", "--device cpu:t4 sh job 1 0");
	assert_number(result, "first_divergence.rank", 1);
	assert_number(result, "first_divergence.process", 1);
	assert_has(check(125, "", "sh job 0").out, "no counterpart of rank 1");
}
END_TEST

START_TEST(children_that_run_together_each_have_a_trace)
{
	struct result result;

	record("sh -c 'plumbing simple & two-ways split & wait'");
	ck_assert_str_eq(sh(0, "ls").out, "t.process0.rekern\nt.process1.rekern\n");
	assert_number(check(0, "", "-- sh -c 'two-ways split & plumbing simple & wait'"),
		      "steps.compared", 8);
	result = sh(0, "rekern verify t.rekern >&2 && rekern show --json t.rekern");
	ck_assert_uint_eq(json_array_size(at(result, "traces")), 2);
	assert_has(sh(128, "rekern show t.rekern --step 0").err, "such as t.process0.rekern");
	assert_has(sh(125, "rm t.process1.rekern; rekern replay t.rekern --device cpu").out,
		   "Copy all of them");
	record("plumbing simple");
	sh(1, "test -e t.process0.rekern");
}
END_TEST

void add_processes(SRunner *runner)
{
	TCase *tests = new_suite(runner, "processes");

	tcase_add_test(tests, a_fault_in_rank_1_is_reported_as_such);
	tcase_add_test(tests, each_rank_may_have_a_rekern_of_its_own);
	ADD_ROWS(tests, ranks_are_paired_by_their_number, launchers);
	tcase_add_test(tests, children_that_run_together_each_have_a_trace);
}
