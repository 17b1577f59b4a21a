// Swaps neighbours. It is launched with a count of elements where bytes are meant.
__global__ void swap_pairs(int *x) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[threadIdx.x ^ 1];
}
