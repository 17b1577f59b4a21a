// A pool allocator that describes itself through NVTX, and right and wrong uses of it. The argument picks one.
#include <nvtx3/nvToolsExtMem.h>

#include <atomic>
#include <cstdio>
#include <string>

struct Pool {
    char *base;
    nvtxMemHeapHandle_t heap;

    Pool(void *memory, size_t size, uint32_t usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR) : base((char *)memory) {
        nvtxMemVirtualRangeDesc_t range{size, memory};
        nvtxMemHeapDesc_t desc{NVTX_EXT_COMPATID_MEM, sizeof desc, 0, usage, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof range, &range};
        desc.messageType = NVTX_MESSAGE_TYPE_UNICODE, desc.message.unicode = L"arena";
        heap = nvtxMemHeapRegister(nullptr, &desc);
    }

    int *take(size_t offset, size_t count, const char *name) {
        nvtxMemVirtualRangeDesc_t range{count * sizeof(int), base + offset};
        nvtxMemRegionNameDesc_t label{NVTX_MEM_REGION_REF_TYPE_HANDLE, NVTX_MESSAGE_TYPE_ASCII};
        nvtxMemRegionsRegisterBatch_t batch{
            NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1, sizeof range, &range, &label.region.handle};
        nvtxMemRegionsRegister(nullptr, &batch);
        label.name.ascii = name;
        nvtxMemRegionsNameBatch_t names{NVTX_EXT_COMPATID_MEM, sizeof names, 0, 1, sizeof label, &label};
        nvtxMemRegionsName(nullptr, &names);
        return (int *)(base + offset);
    }

    void resize(int *piece, size_t count) {
        nvtxMemVirtualRangeDesc_t range{count * sizeof(int), piece};
        nvtxMemRegionsResizeBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
        nvtxMemRegionsResize(nullptr, &batch);
    }

    void give(int *piece) {
        nvtxMemRegionRef_t ref{piece};
        nvtxMemRegionsUnregisterBatch_t batch{NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof ref, &ref};
        nvtxMemRegionsUnregister(nullptr, &batch);
    }
};

__global__ void fill(int *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = i;
}

__global__ void serve(int *volatile *mailbox) {
    while (!*mailbox) {}
    **mailbox = 7;
}

// Reaches other pieces in three ways that are no overrun.
__global__ void gather(int *heap, int offset, int *end, int **pointers, int rounds) {
    int t = threadIdx.x;
    for (int i = 0; i < rounds; i++) heap[t] += heap[offset + t] + end[-1 - t] + *pointers[t];
}

std::atomic<bool> released;

// Keeps whatever is submitted next in the queue, until released is set.
void hold() {
    released = false;
    cudaLaunchHostFunc(0, [](void *) { while (!released) {} }, nullptr);
}

int host[2048];

void correct(Pool &pool, int *x, size_t size) {
    nvtxRangePushA("ranges and marks do nothing");
    nvtxMarkA("here");
    cudaMemset(pool.base, 0, size);
    fill<<<1, 32>>>((int *)(pool.base + size), 32); // past the heap, in the same allocation

    hold(); // x is freed and its bytes are taken again while its work is queued
    fill<<<8, 128>>>(x, 1000);
    cudaMemsetAsync(x + 999, 0, sizeof(int));
    pool.give(x);
    int *y = pool.take(0, 10, "y");
    pool.give(pool.take(0, 0, "y")); // an empty piece at y's address
    released = true;
    pool.resize(y, 2000);
    fill<<<16, 128>>>(y, 2000);
    cudaMemcpy(host, y, 2000 * sizeof(int), cudaMemcpyDeviceToHost);

    Pool inner(y, 4096), layout(y + 1024, 1024, NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT);
    fill<<<1, 32>>>(inner.take(4, 32, "z"), 32);
    layout.give(layout.take(0, 1, "field"));
    nvtxMemHeapUnregister(nullptr, inner.heap);
    fill<<<16, 128>>>(y, 2000);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    int *scratch = pool.take(16384, 32, "scratch");
    fill<<<1, 32, 0, stream>>>(scratch, 32);
    pool.give(scratch);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph, 0);
    cudaGraphLaunch(exec, stream);

    int **mailbox;
    cudaMallocHost(&mailbox, sizeof *mailbox);
    serve<<<1, 1>>>(mailbox);
    *mailbox = pool.take(20480, 1, "late");
    cudaMemcpy(host, *mailbox, sizeof(int), cudaMemcpyDeviceToHost);

    nvtxMemHeapUnregister(nullptr, pool.heap);
    fill<<<64, 256>>>((int *)pool.base, size / sizeof(int));
    nvtxRangePop();
    printf("%d %d %s\n", host[0], host[1999], cudaGetErrorName(cudaDeviceSynchronize()));
}

__global__ void increment(int *x) { x[threadIdx.x]++; }

int main(int, char **argv) {
    std::string use = argv[1];
    const size_t size = 65536;
    void *memory;
    cudaMalloc(&memory, size + 128);
    Pool pool(memory, size);
    if (use == "untouched") fill<<<1, 32>>>((int *)memory, 32);
    int *x = pool.take(0, 1000, "x");
    if (use == "correct") correct(pool, x, size);
    if (use == "overrun") {
        hold(); // a piece that is taken later does not excuse it
        fill<<<8, 128>>>(x, 1024);
        pool.take(4000, 100, "later");
        released = true;
    }
    if (use == "underrun") fill<<<1, 32>>>(pool.take(8192, 32, "y") - 1, 32);
    if (use == "shrunk") pool.resize(x, 999), fill<<<8, 128>>>(x, 1000);
    if (use == "nested") fill<<<1, 32>>>(Pool(x, 4000).take(0, 31, "z"), 32);
    if (use == "freed") pool.give(x), fill<<<8, 128>>>(x, 1000);
    if (use == "reset") nvtxMemHeapReset(nullptr, pool.heap), cudaMemset(x, 0, 4);
    if (use == "copy") pool.take(4000, 100, "y"), cudaMemcpy(host, x, 4004, cudaMemcpyDeviceToHost);
    if (use == "stale" || use == "refilled") {
        hold(); // the first user has yet to run when the second is given its bytes
        fill<<<8, 128>>>(x, 1000);
        increment<<<1, 32>>>(x);
        pool.give(x);
        int *y = pool.take(0, 32, "y");
        fill<<<1, 32>>>(y, use == "stale" ? 31 : 32);
        increment<<<1, 32>>>(y);
        released = true;
    }
    if (use == "twice") pool.give(x), pool.give(x);
    if (use == "overlap") pool.take(3996, 10, "y");
    if (use == "neighbour") pool.take(4000, 100, "y"), fill<<<8, 128>>>(x, 1024);
    if (use == "gather") {
        int *y = pool.take(4000, 32, "y"), *table[32];
        for (int i = 0; i < 32; i++) table[i] = i % 2 ? y + i : pool.take(8192 + 8 * i, 1, "z");
        int **pointers = (int **)pool.take(16384, 64, "pointers");
        cudaMemcpy(pointers, table, sizeof table, cudaMemcpyHostToDevice);
        gather<<<1, 32>>>(x, 4000 / sizeof(int), y + 32, pointers, 100);
        cudaDeviceSynchronize();
        pool.give(table[30]);
        gather<<<1, 32>>>(x, 4000 / sizeof(int), y + 32, pointers, 100);
    }
    cudaDeviceSynchronize();
}
