/* PoCL compiles the kernels to machine code. Sub-devices of one and two cores run them. */
#include "tests/bench/kernels/runners.h"

#include "base/io.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <err.h>

#define MOST_CORES 2
#define MOST_PARTS 1024

static struct part {
	cl_context context;
	cl_command_queue queue;
	cl_program program;
} parts[MOST_CORES];

static void check(cl_int result, const char *what)
{
	if (result != CL_SUCCESS)
		errx(2, "OpenCL error %d in %s; is pocl-opencl-icd installed?", result, what);
}

static cl_device_id part_of_cpu(unsigned cores)
{
	const cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, cores, 0};
	static cl_device_id made[MOST_PARTS];
	cl_platform_id platform;
	cl_device_id whole;

	check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
	check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &whole, NULL), "finding the CPU");
	check(clCreateSubDevices(whole, equally, MOST_PARTS, made, NULL), "dividing the CPU");
	return made[0];
}

static void start_part(struct part *part, cl_device_id device, const char *options)
{
	const char *source = "#include \"kernels.cu\"\n";
	cl_int result;

	part->context = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
	check(result, "making a context");
	part->queue = clCreateCommandQueue(part->context, device, 0, &result);
	check(result, "making a queue");
	part->program = clCreateProgramWithSource(part->context, 1, &source, NULL, &result);
	check(result, "reading the kernels");
	check(clBuildProgram(part->program, 1, &device, options, NULL, NULL), "compiling");
}

void start_opencl(const char *folder)
{
	struct rk_buf options = {0};

	rk_buf_printf(&options, "-I%s", folder);
	for (unsigned cores = 1; cores <= MOST_CORES; cores++)
		start_part(&parts[cores - 1], part_of_cpu(cores), rk_buf_text(&options));
	rk_buf_free(&options);
}

static cl_mem upload(const struct part *part, const void *data, size_t count)
{
	size_t size = count * ELEMENT_BYTES;
	cl_int result;
	cl_mem buffer = clCreateBuffer(part->context, CL_MEM_READ_WRITE, size, NULL, &result);

	check(result, "allocating");
	check(clEnqueueWriteBuffer(part->queue, buffer, true, 0, size, data, 0, NULL, NULL),
	      "uploading");
	return buffer;
}

static double time_kernel(const struct part *part, cl_kernel kernel, const struct workload *work)
{
	size_t block[] = {work->block[0], work->block[1]};
	size_t all[] = {work->grid[0] * block[0], work->grid[1] * block[1]};
	double start = rk_now();

	check(clEnqueueNDRangeKernel(part->queue, kernel, 2, NULL, all, block, 0, NULL, NULL),
	      work->name);
	check(clFinish(part->queue), work->name);
	return rk_now() - start;
}

double run_on_opencl(const struct workload *work, const void *in, void *out, unsigned cores)
{
	const struct part *part = &parts[cores - 1];
	cl_mem buffers[] = {upload(part, in, work->inputs), upload(part, out, work->outputs)};
	cl_int result;
	cl_kernel kernel = clCreateKernel(part->program, work->name, &result);
	double seconds;

	check(result, work->name);
	check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[0]), work->name);
	check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1]), work->name);
	check(clSetKernelArg(kernel, 2, sizeof work->n, &work->n), work->name);
	seconds = time_kernel(part, kernel, work);
	check(clEnqueueReadBuffer(part->queue, buffers[1], true, 0, work->outputs * ELEMENT_BYTES,
				  out, 0, NULL, NULL),
	      "downloading");
	clReleaseKernel(kernel);
	clReleaseMemObject(buffers[0]);
	clReleaseMemObject(buffers[1]);
	return seconds;
}
