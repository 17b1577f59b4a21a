// Every kernel takes the same buffers: a counts up from zero, and b and flag hold zeros.
#define KERNEL(name) extern "C" __global__ void name(int *a, int *b, int *flag)
#define CLUSTER_KERNEL(name, blocks) extern "C" __global__ void __cluster_dims__(blocks) name(int *a, int *b, int *flag)
#define T ((int)threadIdx.x)
#define G ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define CLOBBER asm volatile("" ::: "memory")
