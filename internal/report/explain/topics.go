package explain

import "github.com/ptxemu/ptxemu/internal/report/finding"

// Topics has an entry for every kind of finding.
var Topics = []Topic{
	{
		Kind: finding.OutOfBounds, Check: "memory",
		Summary: "An access lies partly or wholly outside the object that its pointer came from.",
		Detail: `The object may be an allocation, a variable, a shared array, a stack frame or a parameter. A GPU checks
only whether the 2 MiB page is mapped, so a small overrun usually reads or damages a neighbour in silence.`,
		Example: `
int i = blockIdx.x * blockDim.x + threadIdx.x;
if (i <= n) y[i] = x[i];    // thread n is one past the end`,
		Cure: "guard with `i < n`, and check that sizes are in bytes where bytes are meant.",
	},
	{
		Kind: finding.Misaligned, Check: "memory",
		Summary: "An address is not a multiple of the size of the access.",
		Detail:  "A GPU ends the context with cudaErrorMisalignedAddress.",
		Example: `
float4 v = *(const float4 *)(x + 1);    // 4 bytes off a 16-byte boundary`,
		Cure: "handle the unaligned head and tail one element at a time, or pad each row to the vector's size.",
	},
	{
		Kind: finding.NullPointer, Check: "memory",
		Summary: "An access goes through a null pointer, or a small offset from one.",
		Detail:  "The usual source is an optional argument, or an allocation that failed.",
		Example: `
y[i] = x[i] + bias[i];    // launched with bias == nullptr`,
		Cure: "test the pointer in the kernel, and the status of the call that allocated it.",
	},
	{
		Kind: finding.WildPointer, Check: "memory",
		Summary: "An address belongs to nothing, and is near nothing.",
		Detail:  "The pointer was never set, was cut to 32 bits, was read from the wrong place, or is to another thread's local variable.",
		Example: `
unsigned bits = (unsigned)(uintptr_t)x;    // drops the high half
*(float *)(uintptr_t)bits = 0;`,
		Cure: "set the pointer before it is used, and keep it in a pointer type or `uintptr_t`.",
	},
	{
		Kind: finding.UseAfterFree, Check: "memory",
		Summary: "Memory is used after it was freed.",
		Detail: `A GPU soon hands the same address out again, so the stale pointer reaches another buffer. ptxemu does not,
and so can name both the allocation and the free.`,
		Example: `
cudaFree(x);
scale<<<1, 256>>>(x);`,
		Cure: "free after the last use, and update every copy of a pointer when its buffer is replaced.",
	},
	{
		Kind: finding.UseAfterReturn, Check: "memory",
		Summary: "A local variable is used after its function has returned.",
		Detail:  "The next call reuses those bytes of the stack. On the host, a graph that copies a local variable keeps only its address.",
		Example: `
__device__ float *weights() { float w[3] = {1, 2, 1}; return w; }
y[i] = weights()[i % 3];`,
		Cure: "return the value itself, or let the caller own the array.",
	},
	{
		Kind: finding.HostPointer, Check: "memory",
		Summary: "Device code reads or writes ordinary host memory.",
		Detail:  "Passing a host pointer is no error until it is dereferenced. It often hides in a struct that was copied to the device.",
		Example: `
std::vector<float> x(n);
scale<<<1, 256>>>(x.data());`,
		Cure: "copy the data to memory from cudaMalloc, or allocate it with cudaMallocManaged.",
	},
	{
		Kind: finding.DevicePointer, Check: "memory",
		Summary: "Host code reads or writes device memory.",
		Detail:  "With a GPU this is a bare segmentation fault.",
		Example: `
cudaMalloc(&sum, sizeof(float));
printf("%f\n", *sum);`,
		Cure: "fetch the value with cudaMemcpy, or allocate it with cudaMallocManaged.",
	},
	{
		Kind: finding.ForeignContext, Check: "memory",
		Summary: "A pointer belongs to another context, device or process.",
		Detail:  "Within one process and device a GPU may let it pass, which CUDA does not promise.",
		Example: `
cudaSetDevice(0); cudaMalloc(&x, bytes);
cudaSetDevice(1); scale<<<1, 256>>>(x);`,
		Cure: "allocate where the memory is used, enable peer access, or share it between processes with an IPC handle.",
	},
	{
		Kind: finding.ReadOnly, Check: "memory",
		Summary: "Device code writes memory that it may only read.",
		Detail:  "That is constant memory, a `__grid_constant__` parameter, or a read-only mapping.",
		Example: `
__constant__ float gain[4];
__device__ void reset(float *p) { p[0] = 1; }
reset(gain);`,
		Cure: "set it from the host with cudaMemcpyToSymbol, or declare it `__device__`.",
	},
	{
		Kind: finding.InvalidFree, Check: "memory",
		Summary: "A free is given something other than the start of a live allocation of its own kind.",
		Detail:  "That covers a second free, a pointer into the middle, and the wrong function for the allocator.",
		Example: `
cudaMallocHost(&staging, bytes);
cudaFree(staging);`,
		Cure: "free each allocation once, by its original pointer, with its allocator's partner: here cudaFreeHost.",
	},
	{
		Kind: finding.APIMisuse, Check: "memory",
		Summary: "A CUDA call cannot be right as it is written.",
		Detail:  "CUDA returns an error and does nothing, which goes unseen unless the status is tested.",
		Example: `
scale<<<1, 2048>>>(x);    // a block holds at most 1024 threads`,
		Cure: "correct the argument that the report names, and test cudaGetLastError after each launch.",
	},
	{
		Kind: finding.Uninitialized, Check: "init",
		Summary: "A value that nothing wrote decides a branch or an address, or goes into a result.",
		Detail:  "Merely copying such a value is no error. The report names the load that brought it in.",
		Example: `
cudaMalloc(&bins, 256 * sizeof(int));    // not cleared
atomicAdd(&bins[data[i]], 1);            // in the kernel`,
		Cure: "write the memory first: cudaMemset for a buffer, a store and a barrier for shared memory.",
	},
	{
		Kind: finding.Race, Check: "race",
		Summary: "Two accesses to the same bytes, at least one a write, have nothing to order them.",
		Detail:  "The result then depends on timing, even if this run's was right. The report shows both accesses.",
		Example: `
tile[threadIdx.x] = x[i];
y[i] = tile[blockDim.x - 1 - threadIdx.x];`,
		Cure: "put `__syncthreads()` between them; across blocks, use atomics and fences; across streams, an event.",
	},
	{
		Kind: finding.Sync, Check: "sync",
		Summary: "A barrier or a warp operation is not reached by the threads that it names.",
		Detail:  "Threads that have exited do not count.",
		Example: `
if (threadIdx.x < 16) { a(); __syncthreads(); }
else                  { b(); __syncthreads(); }`,
		Cure: "move the barrier out of the branch, and give warp operations a mask of exactly the lanes that take part.",
	},
	{
		Kind: finding.Deadlock, Check: "sync",
		Summary: "No thread can make progress.",
		Detail:  "On a GPU the kernel would hang. The report says who waits where.",
		Example: `
while (atomicCAS(lock, 0, 1) != 0) {}
if (*count >= limit) return;    // still holding the lock`,
		Cure: "release the lock, set the flag or reach the barrier on every path.",
	},
	{
		Kind: finding.Leak, Check: "leak",
		Summary: "An allocation is still alive when the program exits.",
		Detail:  "Leaks are grouped by the line that allocated them. Tensor memory that a block keeps at its exit is reported under any checks.",
		Example: `
for (int step = 0; step < steps; step++) cudaMalloc(&scratch, bytes);
cudaFree(scratch);    // only the last`,
		Cure: "free it on every path, or give it an owner whose destructor does.",
	},
	{
		Kind: finding.Trap, Check: "memory",
		Summary: "The kernel stopped itself, with a failed `assert` or a `__trap()`.",
		Detail:  "A GPU ends the context with cudaErrorAssert or cudaErrorLaunchFailure.",
		Example: `
assert(label[i] < classes);`,
		Cure: "the report names the thread, so look at that thread's input.",
	},
}
