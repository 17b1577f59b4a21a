__device__ int factor;
__device__ int scale(int x) { return x * factor; }
