/*
 * The inside of a comparison of two traces. Their events are aligned, and then taken in the order
 * of the new run. What is known about each earlier event explains why later data differs.
 */
#ifndef RK_DIFF_WALK_H
#define RK_DIFF_WALK_H

#include "compare/align.h"
#include "compare/tally.h"
#include "diff/diff.h"
#include "diff/ledger.h"
#include "engine/hearing.h"
#include "engine/op_trial.h"

/* Floats that differ by this share of their norm are not taken for rounding without proof. */
#define RK_CLEAR_SHARE 0.05
/* Unmatched steps cannot be rerun. They are trusted to enlarge drift by no more than this. */
#define RK_DETOUR_GAIN 64

enum rk_family {
	RK_STEPS,
	RK_UPLOADS,
	RK_DOWNLOADS,
	RK_OTHER_WORK
};

/* Where the host got a value from that differs between the runs. */
enum rk_lineage {
	RK_UNCHANGED,
	RK_INDEPENDENT, /* not from results that had drifted */
	RK_MAY_BE_FEEDBACK,
};

/* What is known about an item. */
struct rk_record {
	uint64_t event;
	uint64_t step;
	bool differs;
	float share;	   /* by which its outputs differ */
	float float_share; /* the same for its floats alone */
	uint32_t lead;	   /* an index plus one */
	enum rk_lineage lineage;
	uint64_t line;	 /* of an op: a hash of its source line and phase */
	bool is_uneven;	 /* some op from that line, next to this one, has no partner */
	uint32_t detour; /* of an op that is on one: the item that began it, plus one */
};

struct rk_history {
	struct rk_catalog catalog;
	struct rk_items items;
	RK_VEC(struct rk_record) records;
	struct rk_ledger ledger;
	bool is_selection; /* by its own recording, or since the other run's is one */
	uint64_t unshared; /* steps that the other recording has left out, which are no items */
	uint64_t first_unshared;
	bool has_unseen_work;
	bool ends_with_gap; /* that is no step, and so may stand for any number */
	bool has_ops;
	struct rk_ledger tensors; /* by their addresses, in account 0 */
	bool has_workers;	  /* several threads that start with the same kernel */
};

/* Which elements a step changed in the two runs. */
enum rk_footprint {
	RK_SAME_ELEMENTS,
	RK_SOME_LEFT_OUT, /* by one run, while the rest agrees */
	RK_OTHER_LAYOUT,  /* other elements with other values, as partial results have */
};

/*
 * A step that only one run has, or has in another form. Partial sums differ with the grid and still
 * add up to the same, so it is at fault only once its data changes a step that both runs have
 * alike, or reaches the host.
 */
struct rk_lead {
	uint32_t items[RK_SIDES]; /* RK_UNPAIRED in a run that lacks it */
	uint32_t earlier;	  /* the lead whose data it took, plus one */
	struct rk_difference difference;
	bool has_elements;
	bool was_rerun;
	bool is_sure;	  /* drift does not explain it */
	bool is_doubtful; /* the host may have chosen it by results that had drifted */
	bool was_used;
	bool was_exposed; /* its data was overwritten in memory that the host could read before */
	bool is_shared;	  /* an unpaired step has changed memory that the host can read */
	enum rk_footprint footprint;
	/* An unpaired step may clearly change data in place. Then `difference` is that change. */
	struct rk_mark overwritten;
	struct rk_label manner;
};

/* An allocation that the host can read without a download. */
struct rk_shared_memory {
	uint64_t allocations[RK_SIDES];
	uint64_t size;
};

struct rk_walk {
	struct rk_history sides[RK_SIDES];
	const struct rk_diff_options *options;
	struct rk_verdict *verdict;
	struct rk_court court;
	struct rk_variation *variation; /* when measuring, and not judging */
	RK_VEC(struct rk_lead) leads;
	struct rk_map counterparts; /* from an allocation of the run to the reference's, plus one */
	struct rk_map places;	    /* of uploads and parameters; see feedback.c */
	uint64_t place; /* in the program: the names of the last pair of steps and of the pairs
			   since */
	struct rk_map slow_kernels;
	struct rk_arena arena;
	uint32_t other_upload; /* the first that differs after a changed file was read, plus one */
	double drift;	       /* the largest share by which a step that passed differs */
	double host_drift;     /* the same for those whose results the host has seen */
	double host_rounding;  /* the same for floats alone */
	RK_VEC(struct rk_shared_memory) shared_memory;
	struct rk_python *python;
	bool has_twins;	       /* another process of its rank starts with the same step */
	struct rk_map results; /* see op_sources.c */
	RK_VEC(struct rk_op_match *) open_ops; /* whose inner steps are being taken */
	uint64_t recalled;		       /* ops that got the reference's draws */
	bool has_diverged;
	struct rk_error *err;
};

struct rk_half {
	uint32_t item;
	struct rk_event event;
	const struct rk_known_kernel *kernel;
	struct rk_regions regions;
};

/* A region of the run, with its counterpart in the reference. */
struct rk_link {
	const struct rk_region *regions[RK_SIDES]; /* the reference's may be NULL */
	uint64_t size;				   /* that they have in common */
	bool changed;				   /* by the step, in either run */
	struct rk_tally output;
	struct rk_tally shared; /* the part of that which both runs changed */
};

/* The parameter that is most likely to matter, of those that differ and are no pointers. */
struct rk_scalar {
	bool differs;
	uint32_t index;
	enum rk_dtype dtype; /* a guess; unknown for a struct */
	struct rk_element element;
	enum rk_lineage lineage;
};

/* A step of each run. Data is compared at the run's addresses, under the reference's names. */
struct rk_match {
	struct rk_walk *walk;
	struct rk_half halves[RK_SIDES];
	struct rk_link *links;
	struct rk_regions regions; /* one for each link, like the allowances */
	struct rk_allowance *allowances;
	bool is_summary;
	bool is_renamed;
	bool is_reshaped;
	bool is_moved;
	struct rk_scalar scalar;
	struct rk_outputs expected; /* the reference's results, where the run's are others */
	bool is_misfit;		    /* one run changed bytes that the other has no place for */
};

/* Why a step's inputs differ. Of several, the last is blamed. */
enum rk_origin {
	RK_DRIFT,
	RK_FRESH_MEMORY,
	RK_UNSEEN_WORK,
	RK_DETOUR,
	RK_HOST_DATA,
	RK_ORIGINS,
};

struct rk_culprit {
	enum rk_origin origin; /* RK_DRIFT when there is none */
	struct rk_region region;
	struct rk_tally tally;
	struct rk_mark marks[RK_SIDES];
	bool may_be_garbage; /* in pinned or managed memory that the step overwrites */
};

struct rk_inputs {
	bool has_drift;
	bool has_feedback;  /* drift that has come back through the host */
	double drift;	    /* in regions that the step only reads */
	double stale_drift; /* in those that it changes */
	struct rk_culprit culprit;
	struct rk_outputs restored; /* the reference's values, wherever more than drift differs */
};

static inline struct rk_trace *rk_trace_of(const struct rk_walk *w, enum rk_side_name side)
{
	return w->sides[side].catalog.trace;
}

static inline struct rk_record *rk_record_of(const struct rk_walk *w, enum rk_side_name side,
					     uint32_t item)
{
	return &w->sides[side].records.items[item];
}

static inline uint32_t rk_partner_of(const struct rk_walk *w, enum rk_side_name side, uint32_t item)
{
	return w->sides[side].items.list.items[item].partner;
}

static inline bool rk_have_same_name(const struct rk_walk *w, const struct rk_half halves[RK_SIDES])
{
	return w->sides[RK_REF].items.list.items[halves[RK_REF].item].name ==
	       w->sides[RK_RUN].items.list.items[halves[RK_RUN].item].name;
}

static inline struct rk_lead *rk_lead_behind(const struct rk_walk *w, enum rk_side_name side,
					     const struct rk_mark *mark)
{
	uint32_t lead = mark->author == RK_BY_STEP ? rk_record_of(w, side, mark->item)->lead : 0;

	return lead ? &w->leads.items[lead - 1] : NULL;
}

static inline uint64_t rk_allocation_of(const struct rk_half *half, const struct rk_region *region)
{
	return half->event.buffers.items[region->buffer].allocation;
}

/* An op that is no gap. */
static inline bool rk_is_whole_op(const struct rk_half *half)
{
	return half->event.kind == RK_EVENT_OP && !rk_gap_in(&half->event);
}

/* history.c */

int rk_read_history(struct rk_history *history, const struct rk_trace *other, struct rk_error *err);
void rk_history_free(struct rk_history *history);
/* The pointer at this place of a step's parameters, or NULL. */
const struct rk_view *rk_pointer_at(const struct rk_event *event, uint32_t param, uint32_t offset);
/* With the kernel and the regions of a whole step. Close it even after an error. */
int rk_open_half(struct rk_half *half, struct rk_walk *w, enum rk_side_name side, uint32_t item);
void rk_close_half(struct rk_half *half);

/* match.c */

/* The halves are open. Close the match even after an error. */
int rk_link_halves(struct rk_match *m);
void rk_close_match(struct rk_match *m);
/* The run's address for one of the reference's. 0 when it points into no linked region. */
uint64_t rk_address_in_run(const struct rk_match *m, uint64_t address);
/* No address outside of this, with its end, has one. */
struct rk_range rk_reference_addresses(const struct rk_match *m);
/* Remembers that two allocations go together. A guess does not replace what is known. */
void rk_pair_buffers(struct rk_walk *w, const struct rk_buffer *ref, const struct rk_buffer *run,
		     bool is_sure);
bool rk_have_same_parameters(const struct rk_launch *a, const struct rk_launch *b);
bool rk_is_same_shape(const struct rk_launch *a, const struct rk_launch *b);
struct rk_scalar rk_other_scalar(struct rk_walk *learner, const struct rk_half halves[RK_SIDES]);

/* writes.c: keeps the ledgers. */

struct rk_mark rk_step_mark(const struct rk_half *half, const struct rk_region *region,
			    enum rk_author author);
/* These two go before and after a step is looked at. */
int rk_mark_unseen_writes(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half);
void rk_note_states(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half);
/* Marks what a step changed in a region, from `skip` bytes on, and adds that to `change`. By
 * nobody, it marks nothing. */
int rk_mark_changes(struct rk_tally *change, struct rk_walk *w, enum rk_side_name side,
		    const struct rk_half *half, const struct rk_region *region, uint64_t skip,
		    enum rk_author author);
void rk_mark_transfer(struct rk_walk *w, enum rk_side_name side, const struct rk_half *half);

/* scan.c: reads the data of a match at full level. */

int rk_scan_outputs(struct rk_match *m);
int rk_mark_outputs(struct rk_match *m);
/* One culprit for each origin. */
int rk_scan_inputs(struct rk_culprit found[RK_ORIGINS], struct rk_match *m, size_t link);
/* `origins` has a bit for each. */
int rk_restore_inputs_of(struct rk_outputs *restored, struct rk_match *m, size_t link,
			 unsigned origins);

/* sketches.c: the same with summaries. */

int rk_sketch_of(struct rk_sketch *sketch, struct rk_walk *w, enum rk_side_name side,
		 const struct rk_half *half, const struct rk_region *region);
int rk_estimate_outputs(struct rk_match *m);
int rk_estimate_inputs(struct rk_culprit found[RK_ORIGINS], struct rk_match *m, size_t link);
/* Counts each region that is beyond its tolerance as one mismatch. */
int rk_compare_sketches(struct rk_comparison *comparison, const struct rk_match *m);
/* Why summaries cannot show that the step is at fault. NULL when they do. */
const char *rk_doubt_in_sketches(struct rk_match *m, const struct rk_comparison *comparison,
				 const struct rk_inputs *inputs);

/* inputs.c */

enum rk_origin rk_origin_of(const struct rk_walk *w, const struct rk_mark marks[RK_SIDES],
			    const uint64_t offsets[RK_SIDES]);
/* The caller frees `restored`. */
int rk_survey_inputs(struct rk_inputs *inputs, struct rk_match *m);
/* The changed file behind data that the host gave, or NULL. */
const struct rk_changed_input *rk_file_behind(struct rk_walk *w, const struct rk_culprit *culprit);
/* The one that the run read last before this item, or NULL. */
const struct rk_changed_input *rk_file_before(struct rk_walk *w, uint32_t item);
enum rk_lineage rk_lineage_of(const struct rk_walk *w, const struct rk_mark *mark);

/* feedback.c */

/* Call it for each value that both runs give at a place, whether they differ or not. */
enum rk_lineage rk_trace_lineage(struct rk_walk *w, struct rk_hash key,
				 const uint64_t values[RK_SIDES], bool is_float);
/* Whether floats from the host that differ by this share are no more than drift. */
bool rk_is_host_drift(const struct rk_walk *w, enum rk_lineage lineage, enum rk_dtype dtype,
		      double share);

/* Notes that the host can read results which differ by this share. */
void rk_show_host(struct rk_walk *w, enum rk_dtype dtype, double share);

/* rerun.c */

enum rk_experiment {
	RK_AS_REFERENCE, /* with the reference's launch and parameters */
	RK_AS_RUN,
};

struct rk_outcome {
	enum rk_run_state state; /* RK_RUN_IMPOSSIBLE has its reason in `text` */
	struct rk_error text;
	struct rk_comparison comparison;
};

int rk_choose_stand_in(struct rk_walk *w);
/* Compares the run's outputs with those in the reference's trace. */
int rk_confront(struct rk_comparison *comparison, struct rk_match *m, bool hears_referee);
/* Compares them with what the reference's code makes of the run's inputs, patched by `restored`. */
int rk_experiment(struct rk_outcome *outcome, struct rk_match *m, enum rk_experiment experiment,
		  const struct rk_outputs *restored);
/* Names the limit that the run's refused launch is over, if that can be found. */
void rk_ask_for_limit(struct rk_error *limit, struct rk_match *m);

/* decide.c */

int rk_decide(struct rk_match *m);
/* Keeps the first bit that differed, and the step that most enlarged the drift of its inputs. */
void rk_note_landmark(struct rk_verdict *verdict, struct rk_landmark here,
		      const struct rk_tally *output, bool has_drift, double drift);

/* blame.c */

/* A step at which data from elsewhere shows. */
struct rk_symptom {
	uint64_t step;
	const char *name;
	double share;
	const char *doubt; /* why it cannot convict; or NULL */
};

struct rk_divergence rk_divergence_at(const struct rk_half halves[RK_SIDES]);
void rk_enter_divergence(struct rk_walk *w, const struct rk_divergence *d);
/* The same, unless a changed file has led to another upload before. Then that is named. */
int rk_enter_unless_file(struct rk_walk *w, struct rk_divergence *d);
/* A gap. For summaries, it also asks for the step's full data. */
void rk_enter_doubt(struct rk_walk *w, uint64_t step, const char *name, const char *reason);
int rk_blame_culprit(struct rk_match *m, const struct rk_culprit *culprit, double share);
void rk_describe_culprit(struct rk_divergence *d, const struct rk_culprit *culprit);
void rk_describe_scalar(struct rk_divergence *d, const struct rk_scalar *scalar);
/* Names the file that is behind other data from the host, or says that there is none. */
void rk_explain_host_data(struct rk_divergence *d, struct rk_walk *w,
			  const struct rk_changed_input *file);
/* For a kernel that the run lacks: names the cause if some of its code did not load. */
void rk_explain_absence(struct rk_divergence *d, const struct rk_walk *w);
int rk_blame_scalar(struct rk_match *m, const struct rk_comparison *comparison);
int rk_blame_failure(struct rk_match *m);

/* leads.c */

/* It is also entered in the records of its items. */
int rk_add_lead(struct rk_walk *w, struct rk_lead lead);
void rk_use_leads(struct rk_walk *w, enum rk_side_name side, uint64_t allocation, uint64_t start,
		  uint64_t end, bool exposes);
int rk_blame_detour(struct rk_walk *w, const struct rk_culprit *culprit, struct rk_symptom symptom);
/* `doubt` may make it a gap. */
int rk_blame_lead(struct rk_walk *w, const struct rk_lead *lead, const char *doubt);
int rk_settle_unused_leads(struct rk_walk *w);

/* transfers.c */

int rk_compare_transfers(struct rk_walk *w, const struct rk_half halves[RK_SIDES]);

/* downloads.c */

int rk_compare_downloads(struct rk_walk *w, const struct rk_half halves[RK_SIDES]);
/* As the last steps have left it. */
int rk_compare_shared_memory(struct rk_walk *w, const uint32_t tails[RK_SIDES]);

/* ops.c */

/* Before the walk. It parts the pairs of ops that cannot be compared. */
void rk_prepare_ops(struct rk_walk *w);
/* For halves of which one is an op or a note. It takes their events over. */
int rk_take_ops(struct rk_walk *w, struct rk_half halves[RK_SIDES]);
/* Comes before each pair. It judges the open ops that these halves lie outside of; NULL ends all.
 */
int rk_close_ops(struct rk_walk *w, const struct rk_half halves[RK_SIDES]);
/* Comes after each pair of kernels. */
void rk_note_kernels(struct rk_walk *w, const struct rk_half halves[RK_SIDES]);
void rk_free_open_ops(struct rk_walk *w);

/* noise.c */

/* Adds one region's distance. */
int rk_note_spread(struct rk_walk *w, uint64_t event, struct rk_spread spread);
int rk_note_variation(struct rk_match *m);

/* walk.c */

/* `w` has its traces, options, verdict and error, and zeros besides. */
int rk_walk(struct rk_walk *w);

/* ending.c */

/* The first item of each run's end that the other has nothing for. */
void rk_find_tails(uint32_t tails[RK_SIDES], const struct rk_walk *w);
void rk_pair_tails(struct rk_walk *w);
int rk_judge_ending(struct rk_walk *w, const uint32_t tails[RK_SIDES]);

#endif
