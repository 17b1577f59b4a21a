// Looks up a month that counts from 1 in a table that counts from 0.
__constant__ int days[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

__global__ void length(const int *month, int *out) { out[threadIdx.x] = days[month[threadIdx.x]]; }

__global__ void length_fixed(const int *month, int *out) { out[threadIdx.x] = days[month[threadIdx.x] - 1]; }
