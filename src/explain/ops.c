#include "explain/ops.h"

struct rk_op_lab *rk_op_lab_new(struct rk_inquiry *q)
{
	return malloc(1);
}

int rk_audit_op(struct rk_error *gap, struct rk_op_lab *lab, struct rk_recorded_op op)
{
	rk_error_set(gap, "ops cannot be audited");
	return 0;
}

int rk_explain_op(struct rk_op_lab *lab, const struct rk_recorded_op ops[RK_SIDES])
{
	return 0;
}

void rk_op_lab_free(struct rk_op_lab *lab)
{
	free(lab);
}
