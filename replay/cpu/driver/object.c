/* Handles, and who owns what. */
#include "cpu/driver/driver.h"

/* Above the special streams, and no address that the host could dereference. */
#define FIRST_HANDLE ((uintptr_t)0xe0 << 48)

static struct rk_map objects;
static uintptr_t handles_given;

void *rk_object_new(size_t size, enum rk_kind kind, struct rk_object *owner,
		    void (*release)(struct rk_object *object))
{
	struct rk_object *object = calloc(1, size);
	uintptr_t handle = FIRST_HANDLE + 16 * handles_given++;

	if (!object || !rk_map_put_pointer(&objects, rk_key(kind, handle), object)) {
		free(object);
		return NULL;
	}
	*object = (struct rk_object){(void *)handle, kind, owner, release};
	if (owner) {
		object->next = owner->children;
		object->link = &owner->children;
		if (object->next)
			object->next->link = &object->next;
		owner->children = object;
	}
	return object;
}

void *rk_object_find(const void *handle, enum rk_kind kind)
{
	return rk_map_get_pointer(&objects, rk_key(kind, (uintptr_t)handle));
}

static void unlink_object(struct rk_object *object)
{
	*object->link = object->next;
	if (object->next)
		object->next->link = object->link;
}

static void destroy_unlinked(struct rk_object *object)
{
	for (struct rk_object *child = object->children, *next; child; child = next) {
		next = child->next;
		destroy_unlinked(child);
	}
	rk_map_remove(&objects, rk_key(object->kind, (uintptr_t)object->handle));
	if (object->release)
		object->release(object);
	free(object);
}

void rk_object_destroy(struct rk_object *object)
{
	if (!object)
		return;
	if (object->owner)
		unlink_object(object);
	destroy_unlinked(object);
}

CUresult rk_object_destroy_handle(const void *handle, enum rk_kind kind)
{
	struct rk_object *object = rk_object_find(handle, kind);

	rk_object_destroy(object);
	return object ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
