/* Graphs, pools and arrays in the CPU driver. The expected codes are those that cuda.h documents.
 */
#include "tests/support/cpu.h"

#include <dlfcn.h>

static struct rk_driver driver;

#define CALL(name) ((__typeof__(name) *)dlsym(driver.library, #name))
#define EXPECT(code, call) ck_assert_int_eq(call, CUDA_ERROR_##code)
#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)

static CUdeviceptr word;

static void start(const char *device)
{
	driver = start_driver(device);
	OK(driver.cuMemAlloc_v2(&word, sizeof(uint32_t)));
}

static uint32_t read_word(CUdeviceptr address)
{
	uint32_t value;

	OK(rk_download(&driver, &value, address, sizeof value));
	return value;
}

static CUgraph new_graph(void)
{
	CUgraph graph;

	OK(CALL(cuGraphCreate)(&graph, 0));
	return graph;
}

static CUgraphNode add_fill(CUgraph graph, CUgraphNode need, CUdeviceptr to, unsigned value)
{
	CUDA_MEMSET_NODE_PARAMS params = {to, 0, value, sizeof value, 1, 1};
	CUgraphNode node;

	OK(CALL(cuGraphAddMemsetNode)(&node, graph, &need, need != NULL, &params, NULL));
	return node;
}

static CUgraphExec instantiate(CUgraph graph, unsigned flags)
{
	CUgraphExec instance;

	OK(CALL(cuGraphInstantiateWithFlags)(&instance, graph, flags));
	return instance;
}

static uint32_t run(CUgraphExec instance)
{
	OK(CALL(cuGraphLaunch)(instance, NULL));
	return read_word(word);
}

static CUstream new_stream(void)
{
	CUstream stream;

	OK(CALL(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
	return stream;
}

static CUevent new_event(void)
{
	CUevent event;

	OK(driver.cuEventCreate(&event, 0));
	return event;
}

static const struct {
	const char *device;
	uint32_t last_of_unordered;
} orders[] = {{"cpu", 2}, {"cpu:order=descending", 1}};

START_TEST(only_edges_order_the_nodes)
{
	CUgraphNode nodes[2];
	CUgraph graph;

	start(orders[_i].device);
	graph = new_graph();
	nodes[0] = add_fill(graph, NULL, word, 1);
	nodes[1] = add_fill(graph, NULL, word, 2);
	ck_assert_uint_eq(run(instantiate(graph, 0)), orders[_i].last_of_unordered);
	OK(CALL(cuGraphAddDependencies)(graph, &nodes[1], &nodes[0], 1));
	EXPECT(INVALID_VALUE, CALL(cuGraphAddDependencies)(graph, &nodes[1], &nodes[0], 1));
	ck_assert_uint_eq(run(instantiate(graph, 0)), 1);
	OK(CALL(cuGraphAddDependencies)(graph, &nodes[0], &nodes[1], 1));
	EXPECT(INVALID_VALUE, CALL(cuGraphInstantiateWithFlags)(&(CUgraphExec){0}, graph, 0));
	OK(CALL(cuGraphRemoveDependencies)(graph, &nodes[1], &nodes[0], 1));
	ck_assert_uint_eq(run(instantiate(graph, 0)), 2);
}
END_TEST

/* It is wider than there are lanes, and longer than a queue. */
START_TEST(a_large_graph_joins_all_its_branches)
{
	CUgraphNode ends[20] = {0};
	CUgraphNode join;
	CUgraph graph;

	start("cpu:seed=5");
	graph = new_graph();
	for (size_t i = 0; i < 60 * RK_COUNT(ends); i++)
		ends[i % RK_COUNT(ends)] = add_fill(graph, ends[i % RK_COUNT(ends)], word, 1);
	OK(CALL(cuGraphAddEmptyNode)(&join, graph, ends, RK_COUNT(ends)));
	add_fill(graph, join, word, 2);
	ck_assert_uint_eq(run(instantiate(graph, 0)), 2);
}
END_TEST

START_TEST(queries_follow_changes_and_refuse_stale_handles)
{
	CUgraphNode from[3], to[3], first, second, third, twin;
	CUDA_MEMSET_NODE_PARAMS params;
	CUgraph graph, clone;
	size_t count = 3;

	start("cpu");
	first = add_fill(graph = new_graph(), NULL, word, 1);
	third = add_fill(graph, second = add_fill(graph, first, word, 2), word, 3);
	OK(CALL(cuGraphClone)(&clone, graph));
	OK(CALL(cuGraphNodeFindInClone)(&twin, first, clone));
	EXPECT(INVALID_VALUE, CALL(cuGraphAddEmptyNode)(from, graph, &twin, 1));
	OK(CALL(cuGraphDestroyNode)(first));
	OK(CALL(cuGraphGetEdges)(graph, from, to, &count));
	ck_assert(count == 1 && from[0] == second && to[0] == third && !from[1] && !to[2]);
	OK(CALL(cuGraphNodeGetDependentNodes)(second, to, &count));
	ck_assert(count == 1 && to[0] == third);
	EXPECT(INVALID_VALUE, CALL(cuGraphMemsetNodeGetParams)(first, &params));
	EXPECT(INVALID_VALUE, CALL(cuGraphHostNodeGetParams)(twin, &(CUDA_HOST_NODE_PARAMS){0}));
	OK(CALL(cuGraphDestroy)(graph));
	EXPECT(INVALID_VALUE, CALL(cuGraphGetNodes)(graph, NULL, &count));
	OK(CALL(cuGraphMemsetNodeGetParams)(twin, &params));
	ck_assert(params.dst == word && params.value == 1);
}
END_TEST

START_TEST(a_kernel_node_keeps_packed_parameters)
{
	CUDA_KERNEL_NODE_PARAMS_v2 params = {NULL, 1, 1, 1, 1, 1, 1};
	CUdeviceptr packed;
	CUgraphNode node;
	CUmodule module;
	CUgraph graph;

	start("cpu");
	OK(driver.cuModuleLoadData(&module,
				   ".version 7.0\n.target sm_60\n.entry k(.param .u64 to) {"
				   ".reg .b64 A; ld.param.u64 A, [to]; st.global.u32 [A], 7; }"));
	OK(driver.cuModuleGetFunction(&params.func, module, "k"));
	packed = word;
	params.extra =
		(void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
			   &(size_t){sizeof packed}, CU_LAUNCH_PARAM_END};
	OK(CALL(cuGraphAddKernelNode_v2)(&node, graph = new_graph(), NULL, 0, &params));
	packed = 0;
	OK(CALL(cuGraphKernelNodeGetParams_v2)(node, &params));
	ck_assert(!params.kernelParams && *(CUdeviceptr *)params.extra[1] == word);
	OK(CALL(cuGraphKernelNodeSetParams_v2)(node, &params));
	params.blockDimX = 2048;
	EXPECT(INVALID_VALUE, CALL(cuGraphKernelNodeSetParams_v2)(node, &params));
	ck_assert_uint_eq(run(instantiate(graph, 0)), 7);
}
END_TEST

static CUgraphExecUpdateResultInfo refused_update(CUgraphExec instance, CUgraph graph)
{
	CUgraphExecUpdateResultInfo info;

	EXPECT(GRAPH_EXEC_UPDATE_FAILURE, CALL(cuGraphExecUpdate_v2)(instance, graph, &info));
	return info;
}

START_TEST(an_update_pairs_nodes_by_their_edges_and_is_all_or_nothing)
{
	CUgraphExecUpdateResultInfo info;
	CUgraphNode first, last;
	CUgraphExec instance;
	CUgraph graph;

	start("cpu");
	graph = new_graph();
	add_fill(graph, add_fill(graph, NULL, word, 1), word, 2);
	instance = instantiate(graph, 0);

	last = add_fill(graph = new_graph(), NULL, word, 4);
	info = refused_update(instance, graph);
	ck_assert(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED && !info.errorNode);
	OK(CALL(cuGraphAddEmptyNode)(&first, graph, NULL, 0));
	OK(CALL(cuGraphAddDependencies)(graph, &first, &last, 1));
	info = refused_update(instance, graph);
	ck_assert(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED &&
		  info.errorNode == first);
	ck_assert_uint_eq(run(instance), 2);

	OK(CALL(cuGraphDestroyNode)(first));
	first = add_fill(graph, NULL, word, 3);
	OK(CALL(cuGraphAddDependencies)(graph, &first, &last, 1));
	OK(CALL(cuGraphExecUpdate_v2)(instance, graph, &info));
	ck_assert_uint_eq(run(instance), 4);
}
END_TEST

START_TEST(event_nodes_tie_a_graph_to_other_streams)
{
	CUstream stream, other;
	CUevent before, after;
	CUgraphNode node;
	CUgraph graph;

	start(orders[_i].device);
	stream = new_stream(), other = new_stream();
	before = new_event(), after = new_event();
	OK(CALL(cuGraphAddEventWaitNode)(&node, graph = new_graph(), NULL, 0, before));
	node = add_fill(graph, node, word, 2);
	OK(CALL(cuGraphAddEventRecordNode)(&node, graph, &node, 1, after));
	OK(CALL(cuMemsetD32Async)(word, 1, 1, other));
	OK(driver.cuEventRecord(before, other));
	OK(CALL(cuGraphLaunch)(instantiate(graph, 0), stream));
	OK(CALL(cuEventSynchronize)(after));
	OK(driver.cuEventQuery(before));
	ck_assert_uint_eq(read_word(word), 2);
}
END_TEST

static CUstream begin_capture(void)
{
	CUstream stream = new_stream();

	OK(CALL(cuStreamBeginCapture_v2)(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
	OK(CALL(cuMemsetD32Async)(word, 1, 1, stream));
	return stream;
}

static CUresult follow(CUstream stream, CUstream leader)
{
	CUevent event = new_event();

	OK(driver.cuEventRecord(event, leader));
	return CALL(cuStreamWaitEvent)(stream, event, 0);
}

static CUresult end_capture(CUstream stream)
{
	return CALL(cuStreamEndCapture)(stream, &(CUgraph){0});
}

START_TEST(streams_join_a_capture_and_must_lead_back)
{
	CUstreamCaptureStatus status;
	CUstream origin, side;
	CUgraph graph;
	size_t count;

	start("cpu");
	OK(follow(side = new_stream(), origin = begin_capture()));
	OK(CALL(cuMemsetD32Async)(word, 2, 1, side));
	EXPECT(STREAM_CAPTURE_UNJOINED, end_capture(origin));
	OK(driver.cuStreamIsCapturing(side, &status));
	ck_assert_int_eq(status, CU_STREAM_CAPTURE_STATUS_NONE);

	OK(follow(side, origin = begin_capture()));
	OK(CALL(cuMemsetD32Async)(word, 2, 1, side));
	OK(CALL(cuMemsetD32Async)(word, 3, 1, origin));
	OK(follow(origin, side));
	OK(CALL(cuMemsetD32Async)(word, 4, 1, origin));
	OK(CALL(cuStreamEndCapture)(origin, &graph));
	OK(CALL(cuGraphGetEdges)(graph, NULL, NULL, &count));
	ck_assert_uint_eq(count, 4);
	ck_assert_uint_eq(run(instantiate(graph, 0)), 4);
}
END_TEST

START_TEST(each_breach_of_a_capture_has_its_code_and_spoils_it)
{
	CUstream origin, side;
	CUevent event;

	start("cpu");
	EXPECT(STREAM_CAPTURE_MERGE, follow(side = begin_capture(), origin = begin_capture()));
	EXPECT(STREAM_CAPTURE_INVALIDATED, end_capture(side));
	EXPECT(STREAM_CAPTURE_INVALIDATED, end_capture(origin));

	EXPECT(STREAM_CAPTURE_ISOLATION, follow(origin = begin_capture(), side));
	EXPECT(STREAM_CAPTURE_INVALIDATED, CALL(cuMemsetD32Async)(word, 2, 1, origin));
	EXPECT(STREAM_CAPTURE_INVALIDATED, end_capture(origin));

	OK(follow(side, origin = begin_capture()));
	EXPECT(STREAM_CAPTURE_UNMATCHED, end_capture(side));
	EXPECT(STREAM_CAPTURE_INVALIDATED, end_capture(origin));

	OK(driver.cuEventRecord(event = new_event(), origin = begin_capture()));
	EXPECT(CAPTURED_EVENT, driver.cuEventQuery(event));
	EXPECT(STREAM_CAPTURE_INVALIDATED, end_capture(origin));
}
END_TEST

static const CUmemPoolProps on_the_card = {CU_MEM_ALLOCATION_TYPE_PINNED,
					   .location.type = CU_MEM_LOCATION_TYPE_DEVICE};

START_TEST(a_graphs_memory_is_there_from_its_launch_to_its_free)
{
	CUDA_MEM_ALLOC_NODE_PARAMS params = {on_the_card, .bytesize = 4};
	CUgraphExec instance;
	CUgraphNode node;
	CUgraph graph;
	uint64_t used;

	start("cpu");
	OK(CALL(cuGraphAddMemAllocNode)(&node, graph = new_graph(), NULL, 0, &params));
	add_fill(graph, node, params.dptr, 5);
	EXPECT(INVALID_VALUE, CALL(cuGraphAddMemFreeNode)(&node, graph, NULL, 0, word));
	EXPECT(INVALID_VALUE, CALL(cuGraphClone)(&(CUgraph){0}, graph));
	instance = instantiate(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
	EXPECT(INVALID_VALUE, CALL(cuGraphInstantiateWithFlags)(&(CUgraphExec){0}, graph, 0));
	EXPECT(INVALID_VALUE, driver.cuMemFree_v2(params.dptr));
	run(instance);
	run(instance);
	ck_assert_uint_eq(read_word(params.dptr), 5);
	OK(CALL(cuDeviceGetGraphMemAttribute)(0, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, &used));
	ck_assert_uint_eq(used, 4);
	OK(CALL(cuMemFreeAsync)(params.dptr, NULL));
	EXPECT(INVALID_VALUE, CALL(cuMemFreeAsync)(params.dptr, NULL));
	EXPECT(ILLEGAL_ADDRESS, rk_download(&driver, &used, params.dptr, 4));
}
END_TEST

static uint64_t figure(CUmemoryPool pool, CUmemPool_attribute attribute)
{
	uint64_t value;

	OK(CALL(cuMemPoolGetAttribute)(pool, attribute, &value));
	return value;
}

START_TEST(a_pool_keeps_its_figures_and_outlives_its_handle)
{
	CUmemoryPool pool, standard, current;
	CUdeviceptr large, small;

	start("cpu");
	OK(CALL(cuMemPoolCreate)(&pool, &on_the_card));
	OK(CALL(cuDeviceSetMemPool)(0, pool));
	OK(CALL(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){500}));
	OK(CALL(cuMemAllocAsync)(&large, 1000, NULL));
	OK(CALL(cuMemAllocFromPoolAsync)(&small, 4, pool, NULL));
	OK(CALL(cuMemFreeAsync)(large, NULL));
	OK(driver.cuCtxSynchronize());
	ck_assert_uint_eq(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 1004);
	ck_assert_uint_eq(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 500);
	OK(CALL(cuMemPoolTrimTo)(pool, 0));
	ck_assert_uint_eq(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 4);
	EXPECT(INVALID_VALUE,
	       CALL(cuMemPoolSetAttribute)(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){1}));
	OK(CALL(cuMemPoolDestroy)(pool));
	EXPECT(INVALID_VALUE, CALL(cuMemAllocFromPoolAsync)(&large, 4, pool, NULL));
	OK(CALL(cuMemsetD32_v2)(small, 6, 1));
	ck_assert_uint_eq(read_word(small), 6);
	OK(driver.cuMemFree_v2(small));
	OK(CALL(cuDeviceGetDefaultMemPool)(&standard, 0));
	OK(CALL(cuDeviceGetMemPool)(&current, 0));
	ck_assert(current == standard);
	EXPECT(INVALID_VALUE, CALL(cuMemPoolDestroy)(standard));
}
END_TEST

START_TEST(arrays_and_textures_are_checked)
{
	CUDA_ARRAY3D_DESCRIPTOR shape = {4, 3, 2, CU_AD_FORMAT_UNSIGNED_INT16, 3};
	CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
	CUarray *array = &resource.res.array.hArray;
	uint16_t texels[2][3][4] = {[1][2][3] = 9};
	CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
			      .srcHost = texels,
			      .srcPitch = 8,
			      .srcHeight = 3,
			      .dstMemoryType = CU_MEMORYTYPE_ARRAY,
			      .WidthInBytes = 8,
			      .Height = 3,
			      .Depth = 2};
	CUDA_MEMCPY3D back = {6,
			      2,
			      1,
			      .srcMemoryType = CU_MEMORYTYPE_ARRAY,
			      .dstMemoryType = CU_MEMORYTYPE_HOST,
			      .dstHost = texels,
			      .WidthInBytes = 2,
			      .Height = 1,
			      .Depth = 1};
	CUtexObject texture;

	start("cpu");
	EXPECT(INVALID_VALUE, CALL(cuArray3DCreate_v2)(array, &shape));
	shape.NumChannels = 1;
	OK(CALL(cuArray3DCreate_v2)(array, &shape));
	copy.dstArray = back.srcArray = *array;
	OK(CALL(cuMemcpy3D_v2)(&copy));
	OK(CALL(cuMemcpy3D_v2)(&back));
	ck_assert_uint_eq(texels[0][0][0], 9);
	copy.dstY = 1;
	EXPECT(INVALID_VALUE, CALL(cuMemcpy3D_v2)(&copy));
	EXPECT(INVALID_VALUE, CALL(cuSurfObjectCreate)(&texture, &resource));
	OK(CALL(cuTexObjectCreate)(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
	OK(CALL(cuTexObjectDestroy)(texture));
	EXPECT(INVALID_VALUE, CALL(cuTexObjectDestroy)(texture));
	OK(CALL(cuArrayDestroy)(*array));
	EXPECT(INVALID_VALUE, CALL(cuMemcpy3D_v2)(&back));
	resource = (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_LINEAR,
					.res.linear = {word, CU_AD_FORMAT_FLOAT, 1, 8}};
	EXPECT(INVALID_VALUE,
	       CALL(cuTexObjectCreate)(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
}
END_TEST

/* A stand-in is a weak symbol. cudaIpcGetMemHandle shows that the test can tell. */
START_TEST(no_call_that_programs_commonly_use_is_a_stand_in)
{
	ck_assert_str_eq(
		sh(0,
		   "for library in $BUILD/lib/rekern/cpu/libcudart.so.*; do "
		   "nm -D $library | sed -n 's/.* T \\([^@]*\\).*/\\1/p' >real; "
		   "(grep -v '^#' $SOURCE/tests/cpu/runtime-calls.txt; echo cudaIpcGetMemHandle) | "
		   "grep -vxFf real; done | xargs")
			.out,
		"cudaIpcGetMemHandle cudaIpcGetMemHandle cudaIpcGetMemHandle\n");
}
END_TEST

void add_graphs(SRunner *runner)
{
	TCase *tests = new_suite(runner, "graphs");

	ADD_ROWS(tests, only_edges_order_the_nodes, orders);
	tcase_add_test(tests, a_large_graph_joins_all_its_branches);
	tcase_add_test(tests, queries_follow_changes_and_refuse_stale_handles);
	tcase_add_test(tests, a_kernel_node_keeps_packed_parameters);
	tcase_add_test(tests, an_update_pairs_nodes_by_their_edges_and_is_all_or_nothing);
	ADD_ROWS(tests, event_nodes_tie_a_graph_to_other_streams, orders);
	tcase_add_test(tests, streams_join_a_capture_and_must_lead_back);
	tcase_add_test(tests, each_breach_of_a_capture_has_its_code_and_spoils_it);
	tcase_add_test(tests, a_graphs_memory_is_there_from_its_launch_to_its_free);
	tcase_add_test(tests, a_pool_keeps_its_figures_and_outlives_its_handle);
	tcase_add_test(tests, arrays_and_textures_are_checked);
	tcase_add_test(tests, no_call_that_programs_commonly_use_is_a_stand_in);
}
