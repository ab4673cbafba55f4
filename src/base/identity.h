/* The names that tell who this user is, and where. */
#ifndef RK_BASE_IDENTITY_H
#define RK_BASE_IDENTITY_H

/* `kind` is "home", "user" or "host". */
typedef void rk_own_name_fn(void *data, const char *kind, const char *name);
/* A name may come more than once. */
void rk_each_own_name(rk_own_name_fn *visit, void *data);

#endif
