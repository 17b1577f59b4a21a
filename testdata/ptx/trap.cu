// Stops the kernel rather than divide by zero.
__global__ void divide(int *x, const int *by) {
    if (by[threadIdx.x] == 0) __trap();
    x[threadIdx.x] /= by[threadIdx.x];
}
