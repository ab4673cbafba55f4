/* Growable arrays of any type. A zeroed one is empty. */
#ifndef RK_BASE_VEC_H
#define RK_BASE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define RK_VEC(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for `wanted` items. `items` is the address of the array's pointer. */
bool rk_vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Appends a value. False when out of memory. Pointers into the array go stale. */
#define rk_vec_push(vec, ...)                                                                    \
	(rk_vec_reserve(&(vec)->items, &(vec)->capacity, (vec)->count + 1, sizeof *(vec)->items) \
		 ? ((vec)->items[(vec)->count++] = (__VA_ARGS__), true)                          \
		 : false)

/* Removes the item at `index`, keeping the order of the rest. */
#define rk_vec_remove(vec, index)                                 \
	memmove(&(vec)->items[index], &(vec)->items[(index) + 1], \
		(--(vec)->count - (index)) * sizeof *(vec)->items)

#define rk_vec_sort(vec, order) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, order) : (void)0)

#define rk_vec_free(vec) (free((vec)->items), (void)memset((vec), 0, sizeof *(vec)))

/* Loops a pointer over anything with `items` and `count`. */
#define RK_EACH(item, vec)                                     \
	for (__typeof__((vec)->items[0]) *item = (vec)->items; \
	     (vec)->count && item < (vec)->items + (vec)->count; item++)

#endif
