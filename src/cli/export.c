/* Writes one buffer in NumPy's .npy format, version 1.0, or hands a timing trace on. */
#include "cli/cli.h"

#include "base/io.h"
#include "cli/export_timing.h"
#include "compare/step.h"

#include <inttypes.h>

#define NPY_MAGIC "\x93NUMPY\x01\x00"
#define NPY_MAGIC_SIZE 8
#define NPY_ALIGNMENT 64

struct sink {
	FILE *file;
	enum rk_dtype dtype;
};

/* The floats that NumPy lacks fit into an f32. */
static bool is_widened(enum rk_dtype dtype)
{
	return dtype == RK_BF16 || dtype == RK_F8_E4M3 || dtype == RK_F8_E5M2;
}

static void write_piece(void *data, const uint8_t *bytes, size_t size)
{
	const struct sink *sink = data;
	unsigned width = rk_dtype_size(sink->dtype);

	if (!is_widened(sink->dtype)) {
		fwrite(bytes, 1, size, sink->file);
		return;
	}
	for (size_t at = 0; at < size; at += width)
		fwrite(&(float){(float)rk_dtype_value(sink->dtype, rk_load(bytes + at, width))},
		       sizeof(float), 1, sink->file);
}

/* False when out of memory. */
static bool write_header(FILE *file, const struct rk_region *region)
{
	struct rk_shape shape =
		region->is_tensor ? region->shape : (struct rk_shape){1, {region->count}};
	enum rk_dtype dtype = is_widened(region->dtype) ? RK_F32 : region->dtype;
	struct rk_buf header = {0};
	uint16_t size;
	bool ok;

	rk_buf_printf(&header, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
		      rk_dtype_size(dtype) > 1 ? '<' : '|', rk_dtype_name(dtype)[0],
		      rk_dtype_size(dtype));
	for (uint32_t d = 0; d < shape.rank; d++)
		rk_buf_printf(&header, "%" PRIu64 ",", shape.sizes[d]);
	rk_buf_printf(&header, "), }");
	size = rk_round_up(NPY_MAGIC_SIZE + sizeof size + header.size + 1, NPY_ALIGNMENT) -
	       NPY_MAGIC_SIZE - sizeof size;
	fwrite(NPY_MAGIC, 1, NPY_MAGIC_SIZE, file);
	fwrite(&size, sizeof size, 1, file);
	fprintf(file, "%-*s\n", size - 1, rk_buf_text(&header));
	ok = !header.failed;
	rk_buf_free(&header);
	return ok;
}

static int write_file(const char *path, const struct rk_open_step *step,
		      const struct rk_region *region, bool after, struct rk_error *err)
{
	struct rk_output output;
	int rc = rk_open_result(&output, path, err);

	if (rc < 0)
		return rc;
	if (write_header(output.file, region))
		rc = rk_read_region(step->catalog.trace, &step->event, region, after, write_piece,
				    &(struct sink){output.file, region->dtype}, err);
	else
		rc = rk_no_memory(err);
	rc = rk_output_close(&output, rc, err);
	if (rc == 0)
		rk_say("wrote %" PRIu64 " elements of %s to %s", region->count,
		       rk_dtype_name(region->dtype), path);
	return rc;
}

static int choose_region(struct rk_region *out, const struct rk_open_step *step, const char *name,
			 struct rk_error *err)
{
	struct rk_buf names = {0};

	RK_EACH(region, &step->regions.list) {
		if (name && rk_streq(region->name, name)) {
			*out = *region;
			rk_buf_free(&names);
			return 0;
		}
		rk_buf_printf(&names, "%s%s", names.size ? ", " : "", region->name);
	}
	rk_error_set(err, "--buffer takes one of the buffers of step %" PRIu64 ": %s",
		     step->event.step, names.size ? rk_buf_text(&names) : "it has none");
	rk_buf_free(&names);
	return RK_EINVALID;
}

static int retype(struct rk_region *region, const char *name, struct rk_error *err)
{
	enum rk_dtype dtype = name ? rk_dtype_named(name) : region->dtype;

	if (!dtype)
		return rk_fail(
			err, RK_EINVALID,
			"--dtype takes f16, bf16, f32, f64, or i or u with 8, 16, 32 or 64, not "
			"'%s'",
			name);
	region->is_tensor &= rk_dtype_size(dtype) == rk_dtype_size(region->dtype);
	if (!rk_retype(region, dtype))
		return rk_fail(err, RK_EINVALID, "%s is not aligned for %s; use --dtype u8",
			       region->name, rk_dtype_name(dtype));
	return 0;
}

static int export(const struct rk_open_step *step, const struct rk_args *args, struct rk_error *err)
{
	const struct rk_ending *ending = &step->event.ending;
	const char *path = rk_arg(args, "output");
	bool after = !rk_arg(args, "before");
	struct rk_region region;
	int rc;

	if (step->event.is_summary)
		return rk_fail(
			err, RK_EUNSUPPORTED,
			"the trace holds summaries, which 'rekern show --step' prints. For the "
			"data, record with --level full");
	if ((rc = choose_region(&region, step, rk_arg(args, "buffer"), err)) < 0 ||
	    (rc = retype(&region, rk_arg(args, "dtype"), err)) < 0)
		return rc;
	if (after && step->kernel &&
	    (!ending->finished || ending->run_error || rk_has_text(ending->gap)))
		return rk_fail(err, RK_ENOTFOUND,
			       "step %" PRIu64
			       " did not finish, so it has no outputs. --before gives its "
			       "inputs",
			       step->event.step);
	if (!path || rk_same_file(path, args->operands[0]))
		return rk_fail(err, RK_EINVALID, "export needs a new file, as in -o values.npy");
	return write_file(path, step, &region, after, err);
}

static int export_buffer(struct rk_trace *trace, const struct rk_args *args, struct rk_error *err)
{
	struct rk_open_step step = {0};
	uint64_t number = 0;
	int rc;

	if (!rk_arg(args, "step"))
		return rk_fail(err, RK_EINVALID,
			       "export needs --step N. 'rekern show' lists the steps");
	if ((rc = rk_need_data(args, err)) == 0 &&
	    (rc = rk_arg_number(&number, args, "step", err)) == 0 &&
	    (rc = rk_step_open(&step, trace, number, err)) == 0)
		rc = export(&step, args, err);
	rk_step_close(&step);
	return rc;
}

static int export_times(struct rk_trace *trace, const struct rk_args *args, struct rk_error *err)
{
	const char *path = rk_arg(args, "output");

	RK_EACH(given, &args->given)
		if (!rk_streq(given->name, "output"))
			return rk_fail(err, RK_EINVALID,
				       "a timing trace has no buffers, and is exported whole. "
				       "Leave out --%s",
				       given->name);
	if (!path || rk_same_file(path, rk_trace_summary(trace)->path) ||
	    rk_same_file(path, args->operands[0]))
		return rk_fail(err, RK_EINVALID, "export needs a new file, as in -o timeline.json");
	return rk_export_timing(path, trace, err);
}

static int run(const struct rk_args *args, struct rk_error *err)
{
	struct rk_set set;
	int rc = rk_open_single(&set, args->operands[0], err);

	if (rc == 0) {
		struct rk_trace *trace = set.members.items[0].trace;

		rc = (rk_trace_is_timing(trace) ? export_times : export_buffer)(trace, args, err);
	}
	if (rc == 0)
		rc = rk_reading_status(&set);
	rk_set_free(&set);
	return rc;
}

const struct rk_verb rk_export_verb = {
	"export",
	"write one buffer of a step as a NumPy file, or times for Perfetto",
	"Writes a kernel's buffer as a one-dimensional .npy array, or an op's tensor with\n"
	"its shape. To get another device's values, export from the trace that\n"
	"'rekern replay -o' saves. A trace of --level timing is written whole, as JSON\n"
	"in Chrome's trace event format.",
	RK_TAKES_TRACE,
	(const struct rk_option[]){
		{"step", "N", "the step"},
		{"buffer", "NAME", "as replay and 'show --step' name it, such as param2 or out[0]"},
		{"output", "FILE", "the .npy or .json file", 'o'},
		{"before", NULL, "as it was before the step, instead of after"},
		{"dtype", "TYPE", "instead of the inferred type: f32, bf16, i64, u8 and so on"},
		{0},
	},
	run,
};
