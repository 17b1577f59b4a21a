// The runtime API, a family to a scenario. api.txtar holds what a real GPU printed for each.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime.h>
#include <thread>
#include <vector>

// SHOW prints what a call returns; OK insists that it succeeds.
#define SHOW(...) printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__))
#define OK(...) do { if (cudaError_t e = (__VA_ARGS__)) printf("line %d: %s\n", __LINE__, cudaGetErrorName(e)); } while (0)
#define VALUE(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

struct Mixed { char tag; double scale; short offsets[3]; };

__constant__ int table[4] = {1, 2, 3, 4};
__device__ int total;

__global__ void add(int *data, int n) { data[threadIdx.x] += n; }
__global__ void mixed(char a, Mixed m, short b, int *out) { *out = a + m.tag + int(m.scale) + m.offsets[2] + b; }
__global__ void sum_table() { atomicAdd(&total, table[threadIdx.x]); }
__global__ void say(int n) { printf("device says %d\n", n); }
__global__ void __launch_bounds__(64) tiled(int *data) {
    __shared__ int tile[64];
    extern __shared__ int more[];
    tile[threadIdx.x] = more[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x] + more[0];
}

static unsigned hash(const void *device, size_t size) {
    std::vector<unsigned char> bytes(size);
    OK(cudaMemcpy(bytes.data(), device, size, cudaMemcpyDefault));
    unsigned h = 0;
    for (unsigned char b : bytes) h = h * 31 + b;
    return h;
}

static int *numbers() {
    int host[64], *device;
    for (int i = 0; i < 64; i++) host[i] = i;
    OK(cudaMalloc(&device, sizeof host));
    OK(cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice));
    return device;
}

static void devices() {
    cudaDeviceProp p;
    int n, low, high;
    unsigned flags;
    size_t size, all;
    OK(cudaGetDeviceProperties(&p, 0));
    printf("%d.%d warp %d threads %d,%d,%d grid %d shared %zu,%zu,%zu constant %zu texture %d,%d surface %zu managed %d cluster %d\n",
           p.major, p.minor, p.warpSize, p.maxThreadsDim[0], p.maxThreadsDim[1], p.maxThreadsDim[2], p.maxGridSize[1],
           p.sharedMemPerBlock, p.sharedMemPerBlockOptin, p.reservedSharedMemPerBlock, p.totalConstMem, p.maxTexture2DLinear[2],
           p.maxTextureCubemapLayered[1], p.surfaceAlignment, p.managedMemory, p.clusterLaunch);
    OK(cudaDeviceGetAttribute(&n, cudaDevAttrMultiProcessorCount, 0));
    VALUE(n == p.multiProcessorCount);
    OK(cudaMemGetInfo(&size, &all));
    VALUE(size <= all && all == p.totalGlobalMem);
    OK(cudaRuntimeGetVersion(&n));
    VALUE(n / 1000 == CUDART_VERSION / 1000);
    char bus[32];
    OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    OK(cudaDeviceGetByPCIBusId(&n, bus));
    VALUE(n);
    OK(cudaChooseDevice(&n, &p));
    VALUE(n);
    OK(cudaGetDeviceFlags(&flags));
    VALUE(flags);
    OK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    OK(cudaGetDeviceFlags(&flags));
    VALUE(flags);
    OK(cudaDeviceGetStreamPriorityRange(&low, &high));
    printf("priorities %d %d\n", low, high);
    OK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    OK(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    VALUE(size);
    cudaFuncCache cache;
    OK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
    OK(cudaDeviceGetCacheConfig(&cache));
    VALUE(cache);
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 0));
    VALUE(n);
    // Questions whose answer is no.
    void *huge;
    SHOW(cudaSetDevice(99));
    SHOW(cudaDeviceGetAttribute(&n, cudaDeviceAttr(9999), 0));
    SHOW(cudaGetDeviceProperties(&p, -1));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaMalloc(&huge, size_t(1) << 42));
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    printf("%s; %s\n", cudaGetErrorName(cudaError_t(12345)), cudaGetErrorString(cudaError_t(12345)));
}

static void copies() {
    int *data = numbers(), *other = numbers(), n;
    std::vector<int> host(4096);
    for (int i = 0; i < 4096; i++) host[i] = i * 7;
    cudaPitchedPtr box;
    OK(cudaMalloc3D(&box, make_cudaExtent(40, 6, 3)));
    printf("pitch %zu size %zu,%zu\n", box.pitch, box.xsize, box.ysize);
    OK(cudaMemset(box.ptr, 0, box.pitch * 18));
    OK(cudaMemset3D(box, 9, make_cudaExtent(33, 5, 2)));
    cudaMemcpy3DParms p = {};
    p.srcPtr = make_cudaPitchedPtr(host.data(), 64, 64, 8), p.srcPos = make_cudaPos(4, 1, 2);
    p.dstPtr = box, p.dstPos = make_cudaPos(8, 2, 1);
    p.extent = make_cudaExtent(20, 3, 2), p.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&p));
    OK(cudaMemset2DAsync(box.ptr, box.pitch, 3, 5, 4));
    OK(cudaMemcpy2DAsync(data, 32, box.ptr, box.pitch, 24, 8, cudaMemcpyDeviceToDevice));
    VALUE(hash(box.ptr, box.pitch * 18));
    OK(cudaMemcpyPeer(other + 1, 0, data, 0, 100));
    VALUE(hash(other, 256));
    OK(cudaMemcpy(host.data(), host.data() + 100, 8, cudaMemcpyHostToHost));
    VALUE(host[1]);
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaFree(nullptr));

    void *address;
    size_t size;
    OK(cudaMemcpyToSymbolAsync(table, data + 7, 8, 4, cudaMemcpyDeviceToDevice));
    sum_table<<<1, 4>>>();
    OK(cudaMemcpyFromSymbol(&n, total, sizeof n));
    VALUE(n);
    OK(cudaGetSymbolAddress(&address, table));
    OK(cudaGetSymbolSize(&size, table));
    VALUE(hash(address, size));

    int *pinned, *alias;
    unsigned flags;
    OK(cudaHostAlloc(&pinned, 256, cudaHostAllocPortable));
    OK(cudaHostGetFlags(&flags, pinned));
    VALUE(flags);
    OK(cudaHostRegister(host.data(), 1024, cudaHostRegisterMapped));
    SHOW(cudaHostRegister(host.data(), 1024, 0));
    OK(cudaHostGetDevicePointer(&alias, host.data() + 2, 0));
    add<<<1, 4>>>(alias, 1000);
    OK(cudaMemcpyAsync(pinned, host.data(), 256, cudaMemcpyDefault));
    OK(cudaDeviceSynchronize());
    printf("registered %d %d %d\n", host[1], host[2], pinned[5]);
    for (void *pointer : {(void *)(data + 3), (void *)(pinned + 1), (void *)host.data(), (void *)&n, address}) {
        cudaPointerAttributes a;
        OK(cudaPointerGetAttributes(&a, pointer));
        printf("type %d device %d %d %d\n", a.type, a.device, a.devicePointer == pointer, a.hostPointer == pointer);
    }
    OK(cudaHostUnregister(host.data()));
    SHOW(cudaHostGetDevicePointer(&alias, host.data(), 0));
    SHOW(cudaHostGetFlags(&flags, &n));
    OK(cudaFreeHost(pinned));
    for (void *pointer : {(void *)data, (void *)other, box.ptr}) OK(cudaFree(pointer));
    cudaGetLastError();
}

static void streams() {
    cudaStream_t stream;
    cudaEvent_t start, stop, untimed;
    int *data = numbers(), priority;
    unsigned flags;
    float ms = -1;
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    OK(cudaStreamGetPriority(stream, &priority));
    OK(cudaStreamGetFlags(stream, &flags));
    printf("priority %d flags %u\n", priority, flags);
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&stop));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    SHOW(cudaEventQuery(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    cudaGetLastError();

    static volatile bool released;
    OK(cudaDeviceSynchronize());
    add<<<1, 64, 0, stream>>>(data, 0); // loading a kernel may wait for the device
    OK(cudaEventRecord(start, stream));
    OK(cudaLaunchHostFunc(stream, [](void *) { while (!released) std::this_thread::yield(); }, nullptr));
    add<<<1, 64, 0, stream>>>(data, 5);
    OK(cudaEventRecord(stop, stream));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventQuery(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaGetLastError());
    released = true;
    OK(cudaStreamAddCallback(stream, [](cudaStream_t s, cudaError_t status, void *want) {
        printf("callback %d %d\n", s == want, status);
    }, stream, 0));
    OK(cudaEventRecordWithFlags(untimed, stream, cudaEventRecordDefault));
    OK(cudaStreamWaitEvent(cudaStreamPerThread, untimed));
    add<<<1, 64, 0, cudaStreamPerThread>>>(data, 2);
    OK(cudaStreamSynchronize(cudaStreamPerThread));
    OK(cudaEventElapsedTime(&ms, start, stop));
    VALUE(ms > 0);
    VALUE(hash(data, 256));

    cudaStreamAttrValue value = {};
    value.syncPolicy = cudaSyncPolicyYield;
    OK(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value));
    value = {};
    OK(cudaStreamGetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value));
    VALUE(value.syncPolicy);

    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) threads.emplace_back([=] {
        for (int j = 0; j < 50; j++) add<<<1, 16, 0, cudaStreamPerThread>>>(data + 16 * i, i);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
    });
    for (auto &thread : threads) thread.join();
    VALUE(hash(data, 256));
    for (cudaEvent_t event : {start, stop, untimed}) OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(stream));
    OK(cudaFree(data));
}

static void launches() {
    int *data = numbers(), n = 3, blocks;
    void *args[] = {&data, &n};
    mixed<<<1, 1>>>(1, Mixed{2, 30.5, {0, 0, 400}}, 5000, data);
    OK(cudaLaunchKernel((void *)add, 1, 64, args));
    OK(cudaLaunchCooperativeKernel((void *)add, 1, 32, args));
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config = {1, 64, 256, nullptr, &attribute, 1};
    OK(cudaLaunchKernelEx(&config, tiled, data));
    OK(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    OK(cudaFuncSetCacheConfig(tiled, cudaFuncCachePreferShared));
    tiled<<<1, 64, 100000>>>(data);
    VALUE(hash(data, 256));
    cudaFuncAttributes a;
    OK(cudaFuncGetAttributes(&a, tiled));
    printf("shared %zu,%d threads %d ptx %d binary %d\n", a.sharedSizeBytes, a.maxDynamicSharedSizeBytes, a.maxThreadsPerBlock, a.ptxVersion, a.binaryVersion);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
    VALUE(blocks);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 64, 40000));
    VALUE(blocks);
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &n, add));
    VALUE(n);
    size_t offset, size;
    const char *name;
    OK(cudaFuncGetParamInfo((void *)mixed, 2, &offset, &size));
    OK(cudaFuncGetName(&name, (void *)mixed));
    printf("%s: %zu+%zu\n", name, offset, size);
    SHOW(cudaFuncGetParamInfo((void *)mixed, 4, &offset, &size));
    SHOW(cudaFuncSetAttribute(tiled, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    cudaGetLastError();

    printf("before the launch\n");
    say<<<1, 1>>>(7);
    printf("after the launch\n");
    OK(cudaDeviceSynchronize());
    printf("after synchronising\n");

    cudaLibrary_t library;
    cudaKernel_t kernel;
    void *global;
    OK(cudaLibraryLoadData(&library, ".version 7.0\n.target sm_70\n.address_size 64\n.global .u32 g = 4;\n"
        ".entry set(.param .u32 v) { .reg .u32 r; ld.param.u32 r, [v]; st.global.u32 [g], r; }", nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cudaLibraryGetKernel(&kernel, library, "set"));
    SHOW(cudaLibraryGetKernel(&kernel, library, "absent"));
    OK(cudaLibraryGetKernel(&kernel, library, "set"));
    OK(cudaLaunchKernel((void *)kernel, 1, 1, args + 1));
    OK(cudaLibraryGetGlobal(&global, &size, library, "g"));
    VALUE(hash(global, size));
    OK(cudaLibraryUnload(library));

    CUresult (*range)(CUdeviceptr *, size_t *, CUdeviceptr);
    cudaDriverEntryPointQueryResult found;
    CUdeviceptr base;
    OK(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", (void **)&range, 12000, cudaEnableDefault, &found));
    VALUE(range(&base, &size, CUdeviceptr(data + 5)) == CUDA_SUCCESS && base == CUdeviceptr(data));
    SHOW(cudaGetDriverEntryPointByVersion("cuNothing", (void **)&range, 12000, cudaEnableDefault, &found));
    VALUE(found);
    OK(cudaFree(data));

    sum_table<<<1, 4>>>();
    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbol(&n, total, sizeof n));
    VALUE(n);
}

// Mistakes that CUDA refuses without harm.
static void refusals() {
    int *data = numbers(), *pinned, host[128] = {};
    OK(cudaMallocHost(&pinned, 256));
    SHOW(cudaMemcpy(data, host, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(data, host, 16, cudaMemcpyKind(9)));
    SHOW(cudaMemcpy2D(data, 8, host, 32, 16, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(data, 0, 257));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemcpyToSymbol(table, host, 20));
    SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyToSymbol(host, host, 4));
    SHOW(cudaMalloc((void **)nullptr, 4));
    SHOW(cudaFree(data + 1));
    SHOW(cudaFree(host));
    SHOW(cudaFreeHost(data));
    SHOW(cudaHostUnregister(host));
    void *args[] = {&data, host};
    SHOW(cudaLaunchKernel((void *)add, 0, 1, args));
    SHOW(cudaLaunchKernel((void *)add, 1, 1025, args));
    SHOW(cudaLaunchKernel((void *)add, 1, 1, args, 50000));
    SHOW(cudaLaunchKernel((void *)tiled, 1, 65, args, 260));
    SHOW(cudaLaunchKernel((void *)numbers, 1, 1, args));
    SHOW(cudaLaunchCooperativeKernel((void *)add, 100000, 1, args));
    SHOW(cudaDeviceSynchronize());
    OK(cudaFreeHost(pinned));
    OK(cudaFree(data));
    SHOW(cudaFree(data));
}

int main(int argc, char **argv) {
    struct { const char *name; void (*run)(); } scenarios[] = {
        {"devices", devices}, {"copies", copies}, {"streams", streams}, {"launches", launches}, {"refusals", refusals}};
    for (auto scenario : scenarios) {
        if (argc > 1 && strcmp(argv[1], scenario.name) == 0) scenario.run();
    }
}
