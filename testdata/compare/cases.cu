// Kernels for each of compare's verdicts. cases.ptx is made by
//   nvcc -arch=sm_90 -lineinfo -ptx cases.cu
// with the folder taken out of its .file lines.
#include <cooperative_groups.h>

extern "C" {

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = fmaf(a, x[i], y[i]);
}

__global__ void terminate_text(char *text, long length) {
    text[length] = 0;
}

__global__ void next_minus_this(const int *in, int *out) {
    int i = threadIdx.x;
    out[i] = in[i + 1] - in[i];
}

struct Vector { int n; float *data; };

__global__ void twice(Vector v) {
    if (threadIdx.x < v.n) v.data[threadIdx.x] *= 2;
}

__global__ void fast_sine(const float *x, float *y) {
    y[threadIdx.x] = __sinf(x[threadIdx.x]);
}

// PTX lets the driver fuse a product and a sum that do not state their rounding.
__global__ void square_less_one(const float *x, float *y) {
    asm("{ .reg .f32 t; mul.f32 t, %1, %1; sub.f32 %0, t, 1.0; }" : "=f"(y[threadIdx.x]) : "f"(x[threadIdx.x]));
}

__global__ void take_tickets(int *next, int *tickets) {
    tickets[blockIdx.x] = atomicAdd(next, 1);
}

__device__ int calls = 40;
__constant__ int step;

struct Cursor { int *at; int *end; };

__global__ void advance(Cursor *c) {
    *c->at = ++calls;
    c->at += step;
}

// Each block fills 64 KiB of shared memory, and then reads from the other block of its cluster.
__global__ void swap_in_cluster(int *out) {
    extern __shared__ int tile[];
    auto cluster = cooperative_groups::this_cluster();
    for (int i = threadIdx.x; i < 16384; i += blockDim.x) tile[i] = i * (blockIdx.x + 1);
    cluster.sync();
    out[blockIdx.x * blockDim.x + threadIdx.x] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[16383 - threadIdx.x];
    cluster.sync();
}

__global__ void sum_over_grid(int *parts, int *sums) {
    parts[blockIdx.x] = blockIdx.x + 1;
    cooperative_groups::this_grid().sync();
    for (int i = 0; i < gridDim.x; i++) sums[blockIdx.x] += parts[i];
}

__global__ void wait_for(volatile int *flag) {
    while (*flag == 0) {}
}

}
