#include "base/vec.h"

#include "base/util.h"

bool rk_vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = RK_MAX(wanted, *capacity * 2);
	void *array;

	if (wanted <= *capacity)
		return true;
	memcpy(&array, items, sizeof array);
	array = reallocarray(array, grown, item_size);
	if (!array)
		return false;
	memcpy(items, &array, sizeof array);
	*capacity = grown;
	return true;
}
