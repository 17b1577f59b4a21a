// Kernels for the tests and examples of the Go API. In this directory:
//   nvcc -arch=sm_90 -lineinfo -ptx kernels.cu
#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = fmaf(a, x[i], y[i]);
}

struct Span {
    int *data;
    int size;
    bool negate;
};

__device__ int calls;
__constant__ int weights[2] = {1, 10};

__global__ void weigh(Span span) {
    int i = threadIdx.x;
    if (i < span.size) span.data[i] *= span.negate ? -weights[i % 2] : weights[i % 2];
    if (i == 0) calls++;
}

__global__ void gather(const int *const *sources, int *out) { out[threadIdx.x] = *sources[threadIdx.x]; }

__global__ void show(char c, short s, long long n, double d) { printf("%d %d %lld %g\n", c, s, n, d); }

__global__ void await(volatile int *flag) {
    while (*flag == 0) {}
}
