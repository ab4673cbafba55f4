/* Launches a kernel on each GPU that it is given, and ends once there is a file named "enough". */
#include <cuda.h>
#include <stdlib.h>
#include <unistd.h>

static const char ptx[] = ".version 7.0\n.target sm_60\n.address_size 64\n"
			  ".visible .entry nothing() { ret; }\n";

static int launch_on(CUdevice device)
{
	CUfunction function;
	CUcontext context;
	CUmodule module;

	return cuDevicePrimaryCtxRetain(&context, device) || cuCtxSetCurrent(context) ||
	       cuModuleLoadData(&module, ptx) ||
	       cuModuleGetFunction(&function, module, "nothing") ||
	       cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL) ||
	       cuCtxSynchronize();
}

int main(int argc, char **argv)
{
	if (cuInit(0))
		return 1;
	for (int i = 1; i < argc; i++)
		if (launch_on((CUdevice)strtol(argv[i], NULL, 10)))
			return 1;
	while (access("enough", F_OK) < 0)
		usleep(10000);
	return 0;
}
