/* Shows an op: as a row of the list, or in full. */
#include "cli/show.h"

#include "trace/summary.h"
#include "trace/tensor.h"

#include <inttypes.h>

void rk_print_op_row(const struct rk_event *op)
{
	const struct rk_tensors *outputs = &op->op.outputs;
	struct rk_error row;

	rk_error_set(&row, "%6" PRIu64 "  %-32s %s%s%s", op->step, op->name,
		     outputs->list.count ? rk_tensor_line(&outputs->list.items[0]).text : "",
		     outputs->list.count > 1 ? ", ..." : "", rk_place_line(&op->op.place).text);
	rk_print_safely(row.message);
	putchar('\n');
}

/* A complex number counts as one element here. */
static struct rk_shape strides_of(const struct rk_tensor *tensor)
{
	uint32_t parts = tensor->form == RK_FORM_COMPLEX ? 2 : 1;
	struct rk_shape strides = {tensor->shape.rank - (parts - 1)};

	for (uint32_t d = 0; d < strides.rank; d++)
		strides.sizes[d] = tensor->strides[d] / parts;
	return strides;
}

static json_t *tensor_json(const struct rk_tensor *tensor, const struct rk_summary *s)
{
	struct rk_shape strides = strides_of(tensor);
	struct rk_shape shape = tensor->shape;
	struct rk_line type = rk_tensor_line(tensor);
	json_t *json;

	shape.rank = strides.rank;
	json = json_pack("{so ss# so so}", "name", rk_json_text(tensor->name), "dtype", type.text,
			 (int)strcspn(type.text, "["), "shape", rk_json_shape(&shape), "strides",
			 rk_json_shape(&strides));
	if (!s)
		return json;
	json_object_set_new(json, "not_finite",
			    json_integer((json_int_t)(s->nans + s->infinities)));
	json_object_set_new(json, "lowest", json_real(rk_summary_lowest(s)));
	json_object_set_new(json, "highest", json_real(rk_summary_highest(s)));
	json_object_set_new(json, "norm", json_real(sqrt(s->squares)));
	return json;
}

static const char *remark_on(const struct rk_tensor *tensor)
{
	if (tensor->traits & RK_TENSOR_OPAQUE)
		return ", a workspace";
	if (tensor->traits & RK_TENSOR_UNREAD)
		return ", not read";
	if (tensor->traits & RK_TENSOR_RECALLED)
		return ", the reference's draws";
	return tensor->traits & RK_TENSOR_DRAWN ? ", drawn at random" : "";
}

static void print_tensor(const struct rk_tensor *tensor, const struct rk_summary *s,
			 const char *sample)
{
	struct rk_shape strides = strides_of(tensor);
	struct rk_error text;

	rk_error_set(&text, "  %-16s %s%s", tensor->name, rk_tensor_line(tensor).text,
		     remark_on(tensor));
	rk_print_safely(text.message);
	if (!rk_is_row_major(tensor))
		printf(", strides %s", strchr(rk_type_line(RK_U8, &strides).text, '['));
	if (s && !isnan(rk_summary_lowest(s)))
		printf(", %g to %g", rk_summary_lowest(s), rk_summary_highest(s));
	if (s && !isnan(rk_summary_lowest(s)) && !sample[0])
		printf(", norm %g", sqrt(s->squares));
	if (s && (s->nans || s->infinities))
		printf(", %llu NaN and %llu infinite", s->nans, s->infinities);
	puts(s ? sample : "");
}

static bool has_values(const struct rk_tensor *tensor)
{
	return rk_has_contents(tensor) && !(tensor->traits & RK_TENSOR_GENERATOR);
}

static uint64_t bytes_to_read(const struct rk_tensor *tensor)
{
	return has_values(tensor) && !tensor->has_summary ? tensor->contents.size : 0;
}

static uint64_t elements_to_read(const struct rk_tensors *tensors)
{
	uint64_t count = 0;

	RK_EACH(tensor, &tensors->list)
		count += bytes_to_read(tensor) / rk_dtype_size(tensor->dtype);
	return count;
}

static int show_tensors(const struct rk_showing *s, const char *key,
			const struct rk_tensors *tensors)
{
	RK_EACH(tensor, &tensors->list) {
		struct rk_summary summary;
		const struct rk_summary *values = has_values(tensor) ? &summary : NULL;
		int rc = values ? rk_sample_tensor(&summary, s->trace, tensor, s->stride, s->err)
				: 0;

		if (rc < 0)
			return rc;
		if (s->json)
			json_array_append_new(json_object_get(s->json, key),
					      tensor_json(tensor, values));
		else
			print_tensor(tensor, values, rk_sample_words(s, bytes_to_read(tensor)));
	}
	return 0;
}

static void print_line(const char *label, const char *text)
{
	if (!rk_has_text(text))
		return;
	printf("%-10s", label);
	rk_print_safely(text);
	putchar('\n');
}

/* Those that are tensors are listed further down. */
static void print_arguments(json_t *arguments)
{
	const char *label = "Arguments";
	struct rk_error line;
	const char *name;
	json_t *value;

	json_object_foreach(arguments, name, value) {
		char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));

		rk_error_set(&line, "%s = %.200s", name, text ? text : "");
		if (text && !strstr(text, "{\"tensor\"")) {
			print_line(label, line.message);
			label = "";
		}
		free(text);
	}
}

static void print_head(const struct rk_event *op, json_t *arguments)
{
	const struct rk_place *place = &op->op.place;

	printf("Step      %" PRIu64 ", in the %s of iteration %" PRIu64 "\n", op->step,
	       rk_phase_name(place->phase), place->iteration);
	print_line("Op", op->name);
	print_line("Module", place->module);
	print_line("Source", place->source);
	print_arguments(arguments);
	print_line("TF32", op->op.may_use_tf32 ? "allowed" : "");
	print_line("Trouble", rk_trouble_in(op).text);
}

int rk_show_op(struct rk_showing *showing, const struct rk_event *op)
{
	json_t *json = showing->json;
	json_t *call = rk_has_text(op->op.call) ? json_loads(op->op.call, 0, NULL) : NULL;
	int rc;

	if (json) {
		json_object_update_new(
			json, json_pack("{sI so sO? s[] s[]}", "step", (json_int_t)op->step, "name",
					rk_json_text(op->name), "arguments",
					json_object_get(call, "args"), "inputs", "outputs"));
		rk_json_add_place(json, &op->op.place);
	} else {
		print_head(op, json_object_get(call, "args"));
		printf("\nInputs:\n");
	}
	json_decref(call);
	rk_choose_stride(showing,
			 elements_to_read(&op->op.inputs) + elements_to_read(&op->op.outputs));
	if ((rc = show_tensors(showing, "inputs", &op->op.inputs)) < 0)
		return rc;
	if (!json)
		printf("\nOutputs:\n");
	return show_tensors(showing, "outputs", &op->op.outputs);
}
