/* What `explain` has found, in words. */
#include "report/report.h"

#include <inttypes.h>

#define MAX_CAUSES 12
#define LABEL_WIDTH 12
#define TEXT_WIDTH 88

static const struct {
	const char *cause;
	const char *fix;
} fixes[] = {
	{"input", "give both runs the same files, arguments and seeds"},
	{"launch-limit", "ask the device for its limits and choose a smaller launch where they are "
			 "lower; check cudaGetLastError() after each launch"},
	{"no-kernel-image",
	 "build with -gencode for that card, and with PTX for the oldest that you support; check "
	 "cudaGetLastError() after each launch"},
	{"sm-count", "make the work and its random numbers follow the element's index, and not the "
		     "size of the grid"},
	{"arch-branch", "compare the branches of #if __CUDA_ARCH__, and make one that is not "
			"implemented trap or fail to compile"},
	{"race",
	 "put a __syncthreads() between the two accesses, or use an atomic; between blocks, "
	 "split the kernel in two"},
	{"warp-sync",
	 "put a __syncwarp() between the two accesses, since from Volta on the lanes of a warp "
	 "need not run in step; where several update one place, use an atomic or a shuffle"},
	{"divergent-barrier",
	 "move the __syncthreads() out of the branch, so that all threads of the block reach it"},
	{"stream-race", "record an event after the first and make the second's stream wait for it "
			"(cudaStreamWaitEvent), or put both into one stream"},
	{"uninitialized", "clear that memory first, or read only the part that was written"},
	{"out-of-bounds", "check the index against the size, or allocate more"},
	{"atomic-order", "add in a fixed order, with partial sums and a second pass, or in a wider "
			 "type; in PyTorch, try torch.use_deterministic_algorithms(True)"},
	{"fma", "say what is meant: fmaf() where it must be fused, and __fmul_rn() with "
		"__fadd_rn() where it must not"},
	{"fast-math", "build that file without --use_fast_math and -ftz, or call the precise "
		      "function in place of the intrinsic"},
	{"tf32", "turn TF32 off where 10 bits are too few: NVIDIA_TF32_OVERRIDE=0, or in PyTorch "
		 "allow_tf32 = False for matmul and cuDNN"},
	{"overflow", "compute it in a wider type, or scale the values down first"},
	{"nan", "keep the operands within the operation's domain, with a clamp or an epsilon"},
	{"threads", "compute it in float64, or fix the number of threads with "
		    "torch.set_num_threads()"},
	{"cpu-isa", "compute it in float64, or set ATEN_CPU_CAPABILITY alike on both machines"},
	{"library-version", "pin the version, or find the commit with 'rekern bisect'"},
};

const char *rk_usual_fix(const char *cause)
{
	for (size_t i = 0; i < RK_COUNT(fixes); i++)
		if (rk_streq(fixes[i].cause, cause))
			return fixes[i].fix;
	return "";
}

/* Breaks the text between words, and keeps it to the right of the label. */
static void print_row(FILE *out, const char *label, const char *text)
{
	fprintf(out, "  %-*s", LABEL_WIDTH - 2, label);
	while (strlen(text) > TEXT_WIDTH) {
		const char *space = memrchr(text, ' ', TEXT_WIDTH + 1);

		if (!space && !(space = strchr(text, ' ')))
			break;
		fprintf(out, "%.*s\n%*s", (int)(space - text), text, LABEL_WIDTH, "");
		text = space + 1;
	}
	fprintf(out, "%s\n", text);
}

static void print_cause(FILE *out, const struct rk_verdict *verdict, const struct rk_cause *cause)
{
	fprintf(out, "\nCause: %s\n  at        %s%s%s%s", cause->cause,
		rk_step_line(verdict, cause->role, cause->step).text, cause->name[0] ? ", " : "",
		rk_short_name(cause->name).text, rk_place_line(&cause->site.place).text);
	if (cause->count > 1)
		fprintf(out, "; and %" PRIu64 " more step%s", cause->count - 1,
			rk_plural(cause->count - 1));
	fprintf(out, "\n");
	if (cause->source)
		print_row(out, "source", cause->source);
	print_row(out, "evidence", cause->evidence);
	print_row(out, "usual fix", rk_usual_fix(cause->cause));
}

void rk_print_causes(FILE *out, const struct rk_verdict *verdict)
{
	for (size_t i = 0; i < RK_MIN(verdict->causes.count, MAX_CAUSES); i++)
		print_cause(out, verdict, &verdict->causes.items[i]);
	if (verdict->causes.count > MAX_CAUSES)
		fprintf(out, "\nand %zu more, which --json lists\n",
			verdict->causes.count - MAX_CAUSES);
	if (!verdict->is_unexplained)
		return;
	fprintf(out, "\nrekern does not know why the runs differ.\n");
	RK_EACH(attempt, &verdict->attempts)
		print_row(out, attempt == verdict->attempts.items ? "tried" : "", *attempt);
}
