// The driver API, and graphs, pools and IPC in both APIs. Each scenario holds its results to what NVIDIA's
// manuals promise, and prints the lines where they differ.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <string>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(got, want) do { long long g = (long long)(got), w = (long long)(want); \
    if (g != w) printf("line %d: %s is %lld, not %lld\n", __LINE__, #got, g, w); } while (0)
#define OK(...) IS((__VA_ARGS__), 0)

// Each launch appends a digit to the number, which so spells their order.
__global__ void step(int *number, int digit) { *number = *number * 10 + digit; }
__device__ int symbol;

int fetch(const void *address) {
    int value = -1;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&value, address, 4, cudaMemcpyDefault));
    return value;
}

int *number() {
    int *p;
    OK(cudaMalloc(&p, 4));
    OK(cudaMemset(p, 0, 4));
    OK(cudaDeviceSynchronize());
    return p;
}

CUcontext create(CUdevice device) {
    CUcontext context;
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&context, nullptr, CU_CTX_SCHED_YIELD, device));
#else
    OK(cuCtxCreate(&context, CU_CTX_SCHED_YIELD, device));
#endif
    return context;
}

void contexts() {
    CUdevice device;
    CUcontext primary, now;
    CUdeviceptr p;
    unsigned flags;
    int active, major, minor;
    char name[7];
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    IS(cuDeviceGet(&device, 9), CUDA_ERROR_INVALID_DEVICE);
    OK(cuDeviceGetName(name, sizeof name, device));
    OK(strcmp(name, "NVIDIA"));
    OK(cuDeviceComputeCapability(&major, &minor, device));
    IS(major * 10 + minor, 90);
    OK(cuCtxGetCurrent(&now));
    IS(now, nullptr);
    IS(cuMemAlloc(&p, 4), CUDA_ERROR_INVALID_CONTEXT);

    OK(cuDevicePrimaryCtxRetain(&primary, device));
    OK(cuDevicePrimaryCtxGetState(device, &flags, &active));
    IS(active, 1);
    OK(cuCtxPushCurrent(primary));
    CUcontext own = create(device);
    OK(cuCtxGetFlags(&flags));
    IS(flags, CU_CTX_SCHED_YIELD);
    OK(cuMemAlloc(&p, 4));
    OK(cuCtxPopCurrent(&now));
    IS(now, own);
    OK(cuPointerGetAttribute(&now, CU_POINTER_ATTRIBUTE_CONTEXT, p));
    IS(now, own);
    OK(cuCtxDestroy(own));
    IS(cuPointerGetAttribute(&now, CU_POINTER_ATTRIBUTE_CONTEXT, p), CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamGetCtx(0, &now));
    IS(now, primary);
    IS(cuCtxDestroy(primary), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuDevicePrimaryCtxRelease(device));
    OK(cuDevicePrimaryCtxGetState(device, &flags, &active));
    IS(active, 0);
}

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

void modules() {
    char caller[] = HEADER ".extern .func (.param .u32 r) answer();\n.visible .global .u32 result;\n"
        ".visible .entry ask() { .reg .u32 v; .param .u32 r; call (r), answer; ld.param.u32 v, [r]; st.global.u32 [result], v; }";
    char callee[] = HEADER ".visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }";
    char log[200] = "stale";
    CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER};
    void *values[] = {(void *)sizeof log, log}, *image;
    CUlinkState linker;
    CUmodule module;
    CUfunction ask;
    CUdeviceptr result;
    size_t size;
    unsigned count;
    OK(cudaFree(nullptr));
    IS(cuModuleLoadDataEx(&module, HEADER ".entry {", 2, keys, values), CUDA_ERROR_INVALID_PTX);
    IS(values[0], strlen(log));
    IS(strstr(log, ":4:") != nullptr, true);
    IS(cuModuleLoad(&module, "absent.ptx"), CUDA_ERROR_FILE_NOT_FOUND);

    OK(cuLinkCreate(0, nullptr, nullptr, &linker));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, caller, sizeof caller, "caller.ptx", 0, nullptr, nullptr));
    OK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, callee, sizeof callee, nullptr, 0, nullptr, nullptr));
    OK(cuLinkComplete(linker, &image, &size));
    std::string copy((char *)image, size);
    OK(cuLinkDestroy(linker));
    OK(cuModuleLoadData(&module, copy.data()));
    OK(cuModuleGetFunctionCount(&count, module));
    IS(count, 1);
    IS(cuModuleGetFunction(&ask, module, "answer"), CUDA_ERROR_NOT_FOUND);
    OK(cuModuleGetFunction(&ask, module, "ask"));
    OK(cuLaunchKernel(ask, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    OK(cuModuleGetGlobal(&result, &size, module, "result"));
    IS(fetch((void *)result), 42);
    OK(cuModuleUnload(module));
}

void copies() {
    CUdeviceptr rows, base;
    size_t pitch, size;
    unsigned short host[2][3][4] = {};
    OK(cudaFree(nullptr));
    IS(cuMemAlloc(&rows, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocPitch(&rows, &pitch, 8, 6, 4));
    OK(cuMemsetD2D16(rows, pitch, 0x1234, 4, 6));
    OK(cuMemsetD32Async(rows + 4 * pitch, 0x00070005, 1, 0));
    OK(cuMemGetAddressRange(&base, &size, rows + 9));
    IS(base, rows);

    unsigned short patch[] = {8, 9};
    CUDA_MEMCPY2D up = {};
    up.srcMemoryType = CU_MEMORYTYPE_HOST, up.srcHost = patch, up.srcPitch = 2;
    up.dstMemoryType = CU_MEMORYTYPE_DEVICE, up.dstDevice = rows, up.dstPitch = pitch, up.dstXInBytes = 6, up.dstY = 1;
    up.WidthInBytes = 2, up.Height = 2;
    OK(cuMemcpy2D(&up));
    CUDA_MEMCPY3D down = {};
    down.srcMemoryType = CU_MEMORYTYPE_UNIFIED, down.srcDevice = rows, down.srcPitch = pitch, down.srcHeight = 3;
    down.dstMemoryType = CU_MEMORYTYPE_HOST, down.dstHost = host, down.dstPitch = 8, down.dstHeight = 3;
    down.WidthInBytes = 8, down.Height = 3, down.Depth = 2;
    OK(cuMemcpy3D(&down));
    IS(host[0][0][3], 0x1234);
    IS(host[0][1][3] * 10 + host[0][2][3], 89);
    IS(host[1][1][0] * 10 + host[1][1][1], 57);

    unsigned type = 9, managed = 9;
    CUpointer_attribute keys[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type, &managed, &size};
    OK(cuPointerGetAttributes(3, keys, values, rows));
    IS(type * 10 + managed, CU_MEMORYTYPE_DEVICE * 10);
    IS(size, 6 * pitch);
    OK(cuPointerGetAttributes(3, keys, values, (CUdeviceptr)host));
    IS(type, 0);
    OK(cuMemFree(rows));

    // The stream that waits is given its work first.
    int *flag = number(), *n = number();
    cudaStream_t first, second;
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreate(&second));
    OK(cuStreamWaitValue32(second, (CUdeviceptr)flag, 3, CU_STREAM_WAIT_VALUE_GEQ));
    step<<<1, 1, 0, second>>>(n, 2);
    step<<<1, 1, 0, first>>>(n, 1);
    OK(cuStreamWriteValue32(first, (CUdeviceptr)flag, 4, 0));
    IS(fetch(n), 12);
    OK(cudaFree(flag));
    OK(cudaFree(n));
}

void graphs() {
    int *n = number(), digit = 1, result = 0;
    void *args[] = {&n, &digit};
    cudaGraph_t graph, child, clone;
    cudaGraphNode_t clear, one, nested, inner, copy, host, found[8];
    cudaGraphExec_t exec;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphCreate(&child, 0));
    cudaMemsetParams zero = {n, 0, 0, 4, 1, 1};
    OK(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &zero));
    cudaKernelNodeParams kernel = {(void *)step, 1, 1, 0, args, nullptr}, back;
    OK(cudaGraphAddKernelNode(&one, graph, &clear, 1, &kernel));
    digit = 2;
    OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &kernel));
    OK(cudaGraphAddChildGraphNode(&nested, graph, &one, 1, child));
    OK(cudaGraphDestroy(child));
    OK(cudaGraphAddMemcpyNodeToSymbol(&copy, graph, &nested, 1, symbol, n, 4, 0, cudaMemcpyDeviceToDevice));
    cudaGraphNodeParams call = {cudaGraphNodeTypeHost};
    call.host.fn = [](void *p) { ++*(int *)p; }, call.host.userData = &result;
#if CUDA_VERSION >= 13000
    OK(cudaGraphAddNode(&host, graph, &copy, nullptr, 1, &call));
#else
    OK(cudaGraphAddNode(&host, graph, &copy, 1, &call));
#endif
    size_t count = 8;
    OK(cudaGraphGetNodes(graph, found, &count));
    IS(count, 5);
    IS(found[7], nullptr);
    OK(cudaGraphGetRootNodes(graph, found, &count));
    IS(found[0], clear);
#if CUDA_VERSION >= 13000
    OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
#else
    OK(cudaGraphGetEdges(graph, nullptr, nullptr, &count));
#endif
    IS(count, 4);
    cudaGraphNodeType type;
    OK(cudaGraphNodeGetType(nested, &type));
    IS(type, cudaGraphNodeTypeGraph);
    cudaMemcpy3DParms copied;
    OK(cudaGraphMemcpyNodeGetParams(copy, &copied));
    IS(copied.srcPtr.ptr, n);
    IS(copied.kind, cudaMemcpyDeviceToDevice);
    OK(cudaGraphKernelNodeGetParams(one, &back));
    IS(back.func, step);
    IS(*(int *)back.kernelParams[1], 1);

    std::atomic<int> destroyed{0};
    cudaUserObject_t object;
    OK(cudaUserObjectCreate(&object, &destroyed, [](void *p) { ++*(std::atomic<int> *)p; }, 1, cudaUserObjectNoDestructorSync));
    OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    OK(cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphLaunch(exec, 0));
    IS(fetch(n), 12);
    OK(cudaMemcpyFromSymbol(&digit, symbol, 4));
    IS(digit * 10 + result, 121);
    *(int *)back.kernelParams[1] = 3;
    OK(cudaGraphExecKernelNodeSetParams(exec, one, &back));
    OK(cudaGraphLaunch(exec, 0));
    IS(fetch(n), 32);

    cudaGraphExecUpdateResultInfo info;
    OK(cudaGraphClone(&clone, graph));
    OK(cudaGraphExecUpdate(exec, clone, &info));
    OK(cudaGraphLaunch(exec, 0));
    IS(fetch(n), 12);
    OK(cudaGraphNodeFindInClone(found, host, clone));
    OK(cudaGraphDestroyNode(found[0]));
    IS(cudaGraphExecUpdate(exec, clone, &info), cudaErrorGraphExecUpdateFailure);
    IS(info.result, cudaGraphExecUpdateErrorTopologyChanged);
    OK(cudaGraphDestroy(clone));
    OK(cudaGraphDestroy(graph));
    IS(destroyed, 0);
    OK(cudaGraphExecDestroy(exec));
    for (int tries = 0; tries < 5000 && !destroyed; tries++) usleep(1000);
    IS(destroyed, 1);
    OK(cudaFree(n));
}

void capture() {
    int *n = number(), *scratch;
    cudaStream_t stream;
    cudaGraph_t graph, building;
    cudaGraphExec_t exec;
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *tail;
    size_t count;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaMemcpyAsync(scratch, n, 4, cudaMemcpyDefault, stream));
    step<<<1, 1, 0, stream>>>(scratch, 7);
#if CUDA_VERSION >= 13000
    OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &building, &tail, nullptr, &count));
#else
    OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &building, &tail, &count));
#endif
    IS(status, cudaStreamCaptureStatusActive);
    IS(count, 1);
    CUDA_KERNEL_NODE_PARAMS params;
    OK(cuGraphKernelNodeGetParams(tail[0], &params));
    *(int *)params.kernelParams[1] = 8;
    OK(cuGraphKernelNodeSetParams(tail[0], &params));
    IS(cudaStreamIsCapturing(0, &status), cudaErrorStreamCaptureImplicit);
    OK(cudaMemcpyAsync(n, scratch, 4, cudaMemcpyDefault, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    IS(graph, building);
    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, 0));
    IS(fetch(n), 88);
    OK(cudaFree(n));
}

void pools() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    properties.maxSize = 32 << 20;
    cudaMemPool_t pool, now;
    unsigned long long used, threshold = 1ull << 40;
    void *p, *q;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaDeviceSetMemPool(0, pool));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &used));
    IS(used, threshold);
    OK(cudaMallocAsync(&p, 1000, 0));
    IS(cudaMallocFromPoolAsync(&q, 64 << 20, pool, 0), cudaErrorMemoryAllocation);
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    IS(used, 1000);
    OK(cuPointerGetAttribute(&now, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (CUdeviceptr)p));
    IS(now, pool);
    OK(cudaFree(p));
    OK(cudaMemPoolDestroy(pool));
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    OK(cudaDeviceGetMemPool(&now, 0));
    IS(now, pool);
}

// What one process sends the other, with two descriptors.
struct Handles {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
    cudaMemPoolPtrExportData pooled;
};

void pass(int socket, bool sending, Handles *handles, int (&files)[2]) {
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof files)];
    iovec data = {handles, sizeof *handles};
    msghdr message = {nullptr, 0, &data, 1, control, sizeof control};
    cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = {CMSG_LEN(sizeof files), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), files, sizeof files);
    IS(sending ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0), sizeof *handles);
    memcpy(files, CMSG_DATA(header), sizeof files);
}

int *map(CUmemGenericAllocationHandle memory, size_t size) {
    CUdeviceptr p;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    unsigned long long flags;
    OK(cuMemAddressReserve(&p, size, 0, 0, 0));
    OK(cuMemMap(p, size, 0, memory, 0));
    OK(cuMemRelease(memory));
    OK(cuMemSetAccess(p, size, &access, 1));
    OK(cuMemGetAccess(&flags, &access.location, p));
    IS(flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return (int *)p;
}

void sharing() {
    int sockets[2], files[2] = {}, *plain, *mapped, *pooled;
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    bool parent = fork() != 0;
    Handles handles;
    CUmemGenericAllocationHandle memory;
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor, {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pool;
    cudaEvent_t ready;
    size_t size;
    OK(cudaFree(nullptr));
    OK(cuMemGetAllocationGranularity(&size, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    if (parent) {
        plain = number();
        OK(cudaIpcGetMemHandle(&handles.memory, plain));
        OK(cuMemCreate(&memory, size, &kind, 0));
        OK(cuMemExportToShareableHandle(&files[0], memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        mapped = map(memory, size);
        OK(cudaMemPoolCreate(&pool, &properties));
        OK(cudaMemPoolExportToShareableHandle(&files[1], pool, cudaMemHandleTypePosixFileDescriptor, 0));
        OK(cudaMallocFromPoolAsync(&pooled, 4, pool, 0));
        OK(cudaMemPoolExportPointer(&handles.pooled, pooled));
        for (int *p : {plain, mapped, pooled}) {
            OK(cudaMemsetAsync(p, 0, 4));
            step<<<1, 1>>>(p, 1);
        }
        OK(cudaEventCreateWithFlags(&ready, cudaEventInterprocess | cudaEventDisableTiming));
        OK(cudaEventRecord(ready));
        OK(cudaIpcGetEventHandle(&handles.event, ready));
        pass(sockets[0], true, &handles, files);
        wait(nullptr);
        for (int *p : {plain, mapped, pooled}) IS(fetch(p), 12);
        OK(cudaFree(plain));
    } else {
        pass(sockets[1], false, &handles, files);
        OK(cudaIpcOpenMemHandle((void **)&plain, handles.memory, cudaIpcMemLazyEnablePeerAccess));
        OK(cuMemImportFromShareableHandle(&memory, (void *)(size_t)files[0], CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
        mapped = map(memory, size);
        OK(cudaMemPoolImportFromShareableHandle(&pool, (void *)(size_t)files[1], cudaMemHandleTypePosixFileDescriptor, 0));
        OK(cudaMemPoolImportPointer((void **)&pooled, pool, &handles.pooled));
        OK(cudaIpcOpenEventHandle(&ready, handles.event));
        OK(cudaStreamWaitEvent(0, ready));
        for (int *p : {plain, mapped, pooled}) step<<<1, 1>>>(p, 2);
        OK(cudaDeviceSynchronize());
        OK(cudaIpcCloseMemHandle(plain));
    }
    OK(cudaFreeAsync(pooled, 0));
    OK(cuMemUnmap((CUdeviceptr)mapped, size));
    OK(cuMemAddressFree((CUdeviceptr)mapped, size));
}

__global__ void below(cudaGraphConditionalHandle handle, int *number, int limit) { cudaGraphSetConditional(handle, *number < limit); }

// Adds a conditional node after the graph's last, whose bodies append digit, digit + 1 and so on.
cudaGraph_t *branch(cudaGraph_t graph, cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type, unsigned size, int *n, int digit) {
    cudaGraphNode_t nodes[8], added;
    size_t count = 8;
    OK(cudaGraphGetNodes(graph, nodes, &count));
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    params.conditional = {handle, type, size};
#if CUDA_VERSION >= 13000
    OK(cudaGraphAddNode(&added, graph, nodes, nullptr, count, &params));
#else
    OK(cudaGraphAddNode(&added, graph, nodes, count, &params));
#endif
    void *args[] = {&n, &digit};
    cudaKernelNodeParams kernel = {(void *)step, 1, 1, 0, args, nullptr};
    for (unsigned i = 0; i < size; i++, digit++) OK(cudaGraphAddKernelNode(&added, params.conditional.phGraph_out[i], nullptr, 0, &kernel));
    return params.conditional.phGraph_out;
}

void conditionals() {
    int *n = number(), limit = 100;
    cudaGraph_t graph;
    OK(cudaGraphCreate(&graph, 0));
    auto condition = [](cudaGraph_t in, unsigned initial) {
        cudaGraphConditionalHandle handle;
        OK(cudaGraphConditionalHandleCreate(&handle, in, initial, cudaGraphCondAssignDefault));
        return handle;
    };
    cudaGraphConditionalHandle again = condition(graph, 1);
    cudaGraph_t loop = branch(graph, again, cudaGraphCondTypeWhile, 1, n, 1)[0];
    cudaGraphNode_t first, test;
    size_t count = 1;
    OK(cudaGraphGetNodes(loop, &first, &count));
    void *args[] = {&again, &n, &limit};
    cudaKernelNodeParams kernel = {(void *)below, 1, 1, 0, args, nullptr};
    OK(cudaGraphAddKernelNode(&test, loop, &first, 1, &kernel));
    branch(graph, condition(graph, 0), cudaGraphCondTypeIf, 1, n, 9);
    branch(graph, condition(graph, 3), cudaGraphCondTypeSwitch, 3, n, 7);
    cudaGraph_t otherwise = branch(graph, condition(graph, 0), cudaGraphCondTypeIf, 2, n, 2)[1];
    branch(otherwise, condition(otherwise, 2), cudaGraphCondTypeSwitch, 3, n, 4);

    cudaGraphExec_t exec;
    OK(cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(exec, 0));
    IS(fetch(n), 11136);
    OK(cudaGraphLaunch(exec, 0)); // the loop's condition starts true again
    IS(fetch(n), 11136136);
    OK(cudaGraphExecDestroy(exec));
    OK(cudaFree(n));
}

int main(int argc, char **argv) {
    struct { const char *name; void (*run)(); } scenarios[] = {
        {"contexts", contexts}, {"modules", modules}, {"copies", copies}, {"graphs", graphs},
        {"capture", capture}, {"conditionals", conditionals}, {"pools", pools}, {"sharing", sharing}};
    for (auto scenario : scenarios) {
        if (argc > 1 && strcmp(argv[1], scenario.name) == 0) {
            scenario.run();
            puts("done");
        }
    }
}
