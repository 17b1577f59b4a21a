// Differences of neighbours. The first element has no left neighbour.
__global__ void difference(const int *x, int *d) {
    int i = threadIdx.x;
    d[i] = x[i] - x[i - 1];
}

__global__ void difference_fixed(const int *x, int *d) {
    int i = threadIdx.x;
    d[i] = i > 0 ? x[i] - x[i - 1] : 0;
}
