// Counts the threads of each block in a table with room for four blocks.
__device__ unsigned arrivals[4];

__global__ void arrive() { atomicAdd(&arrivals[blockIdx.x], 1); }

__global__ void arrive_fixed() { atomicAdd(&arrivals[blockIdx.x % 4], 1); }
