/* The host's processor, as the device of ops that run on it. */
#ifndef RK_DEVICE_PROCESSOR_H
#define RK_DEVICE_PROCESSOR_H

#include "device/info.h"

/* Its name is "cpu", and its card is the model. */
struct rk_device_info rk_describe_processor(void);

#endif
