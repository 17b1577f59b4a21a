// Each thread reads its right neighbour's key. The last one reads the array that comes next.
__global__ void next_key(int *out) {
    __shared__ int keys[8], values[8];
    int i = threadIdx.x;
    keys[i] = i, values[i] = 10;
    __syncthreads();
    out[i] = keys[i + 1] + values[7 - i];
}

__global__ void next_key_fixed(int *out) {
    __shared__ int keys[8], values[8];
    int i = threadIdx.x;
    keys[i] = i, values[i] = 10;
    __syncthreads();
    out[i] = keys[(i + 1) % 8] + values[7 - i];
}
