#include "cli/speed.h"

int rk_speed_of_log(const struct rk_args *args, struct rk_error *err)
{
	return rk_fail(err, RK_EUNSUPPORTED, "logs cannot be read");
}
