// With callee.cu, a program for the different ways of building one.
#include <cstdio>

extern __device__ int factor;
__device__ int scale(int x);

__global__ void run(int *out) { *out = scale(7); }

int main() {
    int *out, result = 0, six = 6;
    cudaMalloc(&out, sizeof(int));
    cudaMemcpyToSymbol(factor, &six, sizeof six);
    run<<<1, 1>>>(out);
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    printf("%d\n", result);
}
