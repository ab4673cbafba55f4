/* The messages of src/python/rekern/_replay/worker.py. RK_EIO means that it is gone. */
#ifndef RK_ENGINE_PYTHON_WIRE_H
#define RK_ENGINE_PYTHON_WIRE_H

#include "engine/python.h"

#include <jansson.h>

/* Takes the message over, which may be NULL for lack of memory. */
int rk_wire_send(int socket, json_t *message);
/* Adds the op's name, call and tensors to the message. Errors of the trace are set in `err`. */
int rk_wire_send_op(int socket, json_t *message, struct rk_recorded_op op, struct rk_error *err);
/* Fills in the run, and gives the rest of the reply. The caller frees both. */
int rk_wire_receive(json_t **reply, struct rk_op_run *run, int socket, double seconds);

/* Never NULL. */
const char *rk_wire_text(const json_t *message, const char *key);

#endif
