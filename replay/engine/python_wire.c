#include "engine/python_wire.h"

#include "trace/tensor.h"

#define MAX_REPLY_SIZE (64 * RK_MIB)

const char *rk_wire_text(const json_t *message, const char *key)
{
	const char *text = json_string_value(json_object_get(message, key));

	return text ? text : "";
}

/* Sending */

int rk_wire_send(int socket, json_t *message)
{
	char *text = message ? json_dumps(message, JSON_COMPACT) : NULL;
	uint64_t size = text ? strlen(text) : 0;
	int rc = text ? 0 : RK_ENOMEM;

	if (text && (!rk_send(socket, &size, sizeof size) || !rk_send(socket, text, size)))
		rc = RK_EIO;
	free(text);
	json_decref(message);
	return rc;
}

/* A damaged trace may have texts that are not UTF-8. */
static json_t *string_of(const char *text)
{
	json_t *string = json_string(text ? text : "");

	return string ? string : json_string("?");
}

static json_int_t type_number(const struct rk_tensor *tensor)
{
	return tensor->form << 8 | tensor->dtype;
}

static json_t *tensor_json(const struct rk_tensor *tensor, const char *name)
{
	uint32_t parts = tensor->form == RK_FORM_COMPLEX ? 2 : 1;
	json_t *strides = json_array();
	json_t *shape = json_array();

	for (uint32_t d = 0; d + parts - 1 < tensor->shape.rank; d++) {
		json_array_append_new(shape, json_integer((json_int_t)tensor->shape.sizes[d]));
		json_array_append_new(strides,
				      json_integer((json_int_t)(tensor->strides[d] / parts)));
	}
	return json_pack("{so sI so so sI so}", "name", string_of(name), "dtype",
			 type_number(tensor), "shape", shape, "strides", strides, "flags",
			 (json_int_t)tensor->traits, "size",
			 rk_has_contents(tensor) ? json_integer((json_int_t)tensor->contents.size)
						 : json_null());
}

static int send_contents(int socket, struct rk_trace *trace, const struct rk_tensor *tensor,
			 struct rk_error *err)
{
	struct rk_buf contents = {0};
	int rc = rk_has_contents(tensor) ? rk_trace_blob(&contents, trace, tensor->contents, err)
					 : 0;

	if (rc == RK_EIO)
		rc = RK_EDAMAGED;
	if (rc == 0 && !rk_send(socket, contents.data, contents.size))
		rc = RK_EIO;
	rk_buf_free(&contents);
	return rc;
}

/* Its random draws go along with its inputs. */
int rk_wire_send_op(int socket, json_t *message, struct rk_recorded_op op, struct rk_error *err)
{
	const struct rk_op *own = &op.event->op;
	json_t *tensors = json_array();
	json_t *outputs = json_object();
	int rc;

	RK_EACH(input, &own->inputs.list)
		json_array_append_new(tensors, tensor_json(input, input->name));
	RK_EACH(output, &own->outputs.list) {
		if (output->traits & RK_TENSOR_DRAWN)
			json_array_append_new(tensors, tensor_json(output, output->name));
		if (rk_has_contents(output))
			json_object_set_new(outputs, output->name,
					    json_integer(type_number(output)));
	}
	json_object_set_new(message, "name", string_of(op.event->name));
	json_object_set_new(message, "call", string_of(own->call));
	json_object_set_new(message, "may_use_tf32", json_boolean(own->may_use_tf32));
	json_object_set_new(message, "tensors", tensors);
	json_object_set_new(message, "outputs", outputs);
	rc = rk_wire_send(socket, message);
	RK_EACH(input, &own->inputs.list)
		if (rc == 0)
			rc = send_contents(socket, op.trace, input, err);
	RK_EACH(output, &own->outputs.list)
		if (rc == 0 && output->traits & RK_TENSOR_DRAWN)
			rc = send_contents(socket, op.trace, output, err);
	return rc;
}

/* Receiving. An op may have spoiled the worker's memory, so nothing is taken on trust. */

static bool read_layout(struct rk_tensor *tensor, const json_t *fields)
{
	json_int_t number = json_integer_value(json_object_get(fields, "dtype"));
	const json_t *shape = json_object_get(fields, "shape");

	tensor->dtype = number & UINT8_MAX;
	tensor->form = number >> 8;
	if (json_array_size(shape) >= RK_MAX_DIMS)
		return false;
	for (; tensor->shape.rank < json_array_size(shape); tensor->shape.rank++)
		tensor->shape.sizes[tensor->shape.rank] =
			json_integer_value(json_array_get(shape, tensor->shape.rank));
	if (tensor->form == RK_FORM_COMPLEX)
		tensor->shape.sizes[tensor->shape.rank++] = 2;
	rk_set_row_major(tensor);
	return rk_tensor_is_valid(tensor);
}

static int receive_output(struct rk_op_run *run, const json_t *fields, int socket)
{
	const char *name = rk_wire_text(fields, "name");
	struct rk_op_output fresh = {{rk_arena_copy(&run->arena, name, strlen(name))}};
	struct rk_op_output *output;
	uint64_t size;

	if (!read_layout(&fresh.tensor, fields))
		return RK_EIO;
	if (!fresh.tensor.name || !rk_vec_push(&run->outputs, fresh))
		return RK_ENOMEM;
	output = &run->outputs.items[run->outputs.count - 1];
	size = rk_packed_size(&output->tensor);
	if (!rk_buf_extend(&output->elements, size))
		return RK_ENOMEM;
	return rk_receive(socket, output->elements.data, size, 0);
}

static int receive_json(json_t **reply, int socket, double seconds)
{
	uint64_t size;
	char *text;
	int rc = rk_receive(socket, &size, sizeof size, seconds);

	if (rc < 0 || size > MAX_REPLY_SIZE)
		return rc < 0 ? rc : RK_EIO;
	if (!(text = malloc(size + 1)))
		return RK_ENOMEM;
	if ((rc = rk_receive(socket, text, size, 0)) == 0 &&
	    !(*reply = json_loadb(text, size, 0, NULL)))
		rc = RK_EIO;
	free(text);
	return rc;
}

int rk_wire_receive(json_t **reply, struct rk_op_run *run, int socket, double seconds)
{
	static const char *const states[] = {"ran", "raised", "faulted", "impossible"};
	const json_t *tensors;
	int rc = receive_json(reply, socket, seconds);

	if (rc < 0)
		return rc;
	for (run->state = RK_OP_RAN; run->state < RK_OP_IMPOSSIBLE; run->state++)
		if (rk_streq(rk_wire_text(*reply, "state"), states[run->state]))
			break;
	rk_error_set(&run->text, "%s", rk_wire_text(*reply, "text"));
	run->used_stand_in = json_is_true(json_object_get(*reply, "stand_in"));
	run->overflowed = json_is_true(json_object_get(*reply, "overflowed"));
	run->nanoseconds = (uint64_t)(json_number_value(json_object_get(*reply, "seconds")) * 1e9);
	tensors = json_object_get(*reply, "tensors");
	for (size_t i = 0; rc == 0 && i < json_array_size(tensors); i++)
		rc = receive_output(run, json_array_get(tensors, i), socket);
	return rc;
}
