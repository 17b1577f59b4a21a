// The bias is optional, but is read either way.
__global__ void add_bias(float *y, const float *bias) { y[threadIdx.x] += bias[threadIdx.x]; }

__global__ void add_bias_fixed(float *y, const float *bias) {
    if (bias) y[threadIdx.x] += bias[threadIdx.x];
}
