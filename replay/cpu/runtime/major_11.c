#include "cpu/runtime/runtime.h"

const int rk_runtime_major = 11;
