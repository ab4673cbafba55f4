/*
 * The error convention: a function returns 0 or a negative code, and writes the message where the
 * facts are known. A message names the cause and, where there is one, the next step.
 */
#ifndef RK_BASE_ERROR_H
#define RK_BASE_ERROR_H

enum rk_code {
	RK_ENOMEM = -1,
	RK_EIO = -2,
	RK_EINVALID = -3,     /* the input is not what it should be */
	RK_EDAMAGED = -4,     /* stored data fails its checks */
	RK_EUNSUPPORTED = -5, /* valid, but beyond what rekern can do */
	RK_ENOTFOUND = -6,
	RK_EDEVICE = -7,
	RK_ETIMEOUT = -8,
	RK_EBUSY = -9,
	RK_EFULL = -10, /* a trace has reached its limit */
};

#define RK_MESSAGE_SIZE 1024

struct rk_error {
	char message[RK_MESSAGE_SIZE];
};

#define RK_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* `err` may be NULL. The arguments may include err->message, to add context to it. */
void rk_error_set(struct rk_error *err, const char *format, ...) RK_PRINTF(2, 3);

/* Sets the message and yields `code`. A macro, so that analyzers see which code is returned. */
#define rk_fail(err, code, ...) (rk_error_set(err, __VA_ARGS__), (code))
#define rk_no_memory(err) rk_fail(err, RK_ENOMEM, "out of memory")

/*
 * Some results are optional, such as a type that is guessed, and go missing without an error when
 * memory runs out or a read fails. So the `rekern` program notes each small allocation that fails
 * (cli/memory.c) and each record that it cannot read, and asks before it gives out a result.
 */
void rk_note_no_memory(void);
void rk_note_failed_read(int error);
int rk_hidden_failure(struct rk_error *err);

#endif
