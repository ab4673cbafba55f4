#include "explain/ops.h"
#include "explain/streams.h"

int rk_explain(struct rk_verdict *verdict, const struct rk_set sets[RK_SIDES],
	       const struct rk_replay_options *options, uint64_t step, struct rk_error *err)
{
	struct rk_inquiry q = {verdict, options, err};
	struct rk_event events[RK_SIDES];
	struct rk_recorded_op ops[RK_SIDES];
	struct rk_op_lab *lab = rk_op_lab_new(&q);
	int rc = 0;

	verdict->has_causes = true;
	if (step == RK_ANY_STEP && verdict->diverged)
		step = verdict->first.step;
	else if (step == RK_ANY_STEP && verdict->unstable.count)
		step = verdict->unstable.items[0].step;
	else if (step == RK_ANY_STEP)
		return 0;
	RK_EACH_SIDE(side) {
		ops[side] =
			(struct rk_recorded_op){sets[side].members.items[0].trace, &events[side]};
		if ((rc = rk_trace_step(&events[side], ops[side].trace, step, err)) < 0)
			return rc;
	}
	rk_verdict_visit(verdict, ops[0].trace, &events[0]);
	if (events[0].kind == RK_EVENT_OP)
		rc = rk_explain_op(lab, ops);
	rk_op_lab_free(lab);
	return rc;
}

int rk_audit(struct rk_verdict *verdict, const struct rk_set *set,
	     const struct rk_replay_options *options, enum rk_audit_scope scope,
	     struct rk_error *err)
{
	struct rk_inquiry q = {verdict, options, err};
	struct rk_trace *trace = set->members.items[0].trace;
	struct rk_streams *streams = rk_streams_new(&q, trace);
	struct rk_op_lab *lab = rk_op_lab_new(&q);
	int rc = 0;

	verdict->has_causes = true;
	for (uint64_t id = 0; rc == 0 && id < rk_trace_summary(trace)->events; id++) {
		struct rk_error gap = {""};
		struct rk_event event;

		if ((rc = rk_trace_event(&event, trace, id, err)) < 0)
			break;
		rk_verdict_visit(verdict, trace, &event);
		verdict->total += verdict->is_audit && rk_event_is_step(&event);
		if (event.kind == RK_EVENT_OP && !rk_gap_in(&event) && scope != RK_AUDIT_HAZARDS)
			rc = rk_audit_op(&gap, lab, (struct rk_recorded_op){trace, &event});
		if (gap.message[0])
			rk_remark(verdict, RK_REMARK_GAP, event.step, event.name, "%s",
				  gap.message);
		else
			verdict->compared += verdict->is_audit && rk_event_is_step(&event);
		if (rc == 0)
			rc = rk_streams_take(streams, &event, NULL);
		rk_event_free(&event);
	}
	rk_op_lab_free(lab);
	rk_streams_free(streams);
	return rc;
}
