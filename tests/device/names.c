#include "tests/support/support.h"

#include "device/spec.h"

static const struct {
	const char *given;
	const char *shortest; /* NULL when it is refused */
	const char *message;
} names[] = {
	{"cpu", "cpu:a100"},
	{"CPU:RTX3080", "cpu:rtx3080"},
	{"cpu:seed=3", "cpu:a100,seed=3"},
	{"cpu,fmad=off", "cpu:a100,fmad=off"},
	{"cpu:t4,fill=nan,fmad=on,seed=2", "cpu:t4,seed=2,fill=255"},
	{"cpu:t4,seed=2,order=ascending", "cpu:t4,seed=2,order=ascending"},
	{"cpu:driver=515,gpus=2", "cpu:a100,gpus=2,driver=515"},
	{"cpu:driver=545", "cpu:a100,driver=535"},
	{"cpu:lanes=apart", "cpu:a100,lanes=apart"},
	{"cpu:timer=instructions", "cpu:a100,timer=instructions"},
	{"cpu:timer=host", "cpu:a100"},
	{"cpu:timer=wall", NULL, "host or instructions"},
	{"cpu:driver=595", "cpu:a100"},
	{"cpu:driver=11.7", NULL, "such as 515"},
	{"cpu:gpus=9", NULL, "from 1 to 8"},
	{"cuda", "cuda:0"},
	{"cuda:3", "cuda:3"},
	{"gpu", NULL, "give cuda:N, cpu or cpu:PROFILE"},
	{"cuda:-1", NULL, "is not a device"},
	{"cpu:titanx", NULL, "titan-x"},
	{"cpu:a100,fmad=no", NULL, "on, off or split"},
	{"cpu:tf32=off,approx=off,ftz=off,fmad=split",
	 "cpu:a100,fmad=split,ftz=off,approx=off,tf32=off"},
	{"cpu:tf32=on,approx=on,ftz=on,fmad=split,fmad=on", "cpu:a100"},
	{"cpu:a100,speed=3", NULL, "no switch 'speed'"},
	{"cpu:a100,fill=256", NULL, "or a byte"},
};

START_TEST(names_parse)
{
	struct rk_device_spec spec;
	struct rk_device_name name;
	struct rk_error err;
	int rc = rk_device_spec_parse(&spec, names[_i].given, &err);

	if (!names[_i].shortest) {
		ck_assert_int_lt(rc, 0);
		assert_has(err.message, names[_i].message);
		return;
	}
	assert_ok(rc, err);
	name = rk_device_spec_name(&spec);
	ck_assert_str_eq(name.text, names[_i].shortest);
}
END_TEST

void add_device_names(SRunner *runner)
{
	ADD_ROWS(new_suite(runner, "device_names"), names_parse, names);
}
