// Sums rows of four with one vector load, though the rows are five floats apart.
__global__ void row_sums(const float *x, int stride, float *sums) {
    float4 v = *(const float4 *)(x + threadIdx.x * stride);
    sums[threadIdx.x] = v.x + v.y + v.z + v.w;
}

__global__ void row_sums_fixed(const float *x, int stride, float *sums) {
    const float *row = x + threadIdx.x * stride;
    sums[threadIdx.x] = row[0] + row[1] + row[2] + row[3];
}
