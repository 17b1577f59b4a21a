// A kernel and its test. Given an argument, the test uses a version of the kernel with no guard.
#include <cstdio>

template <bool Guarded>
__global__ void blur(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (Guarded && i >= n) return;
    y[i] = (x[min(i, n - 1)] + x[min(i + 1, n - 1)]) / 2;
}

int main(int argc, char **) {
    constexpr int n = 1000;
    float *x, *y;
    cudaMallocManaged(&x, n * sizeof(float));
    cudaMallocManaged(&y, n * sizeof(float));
    for (int i = 0; i < n; i++) x[i] = 2 * i;

    auto kernel = argc > 1 ? blur<false> : blur<true>;
    kernel<<<(n + 255) / 256, 256>>>(x, y, n);
    if (cudaError_t status = cudaDeviceSynchronize()) {
        std::printf("the launch failed: %s\n", cudaGetErrorString(status));
        return 1;
    }

    int wrong = 0;
    for (int i = 0; i < n - 1; i++) wrong += y[i] != 2 * i + 1;
    std::printf("%d wrong\n", wrong);
    cudaFree(x);
    cudaFree(y);
    return wrong != 0;
}
