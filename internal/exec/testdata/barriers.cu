// Correct uses of the toolkit's barriers and pipelines. Each kernel adds up the input by way of shared memory.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_awbarrier.h>
#include <cuda_pipeline.h>
#include <cstdio>

#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
constexpr int kThreads = 128, kTiles = 9;

__global__ void unified_pipeline(const int *in, int *out) {
  __shared__ alignas(16) int tiles[2][kThreads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  for (int i = 0, fetched = 0; i < kTiles; i++) {
    for (; fetched < kTiles && fetched < i + 2; fetched++) {
      pipe.producer_acquire();
      cuda::memcpy_async(block, tiles[fetched % 2], in + fetched * kThreads, cuda::aligned_size_t<16>(sizeof tiles[0]), pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    atomicAdd(out, tiles[i % 2][kThreads - 1 - threadIdx.x]);
    pipe.consumer_release();
  }
}

__global__ void partitioned_pipeline(const int *in, int *out) {
  __shared__ alignas(16) int tiles[2][kThreads];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  int t = threadIdx.x;
  bool produces = t < kThreads / 2;
  auto pipe = cuda::make_pipeline(cg::this_thread_block(), &state, produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
  for (int i = 0; i < kTiles; i++) {
    if (produces) {
      pipe.producer_acquire();
      cuda::memcpy_async(&tiles[i % 2][2 * t], in + i * kThreads + 2 * t, cuda::aligned_size_t<8>(8), pipe);
      pipe.producer_commit();
    } else {
      pipe.consumer_wait();
      atomicAdd(out, tiles[i % 2][t] + tiles[i % 2][t - kThreads / 2]);
      pipe.consumer_release();
    }
  }
}

__global__ void barrier_with_drops(const int *in, int *out) {
  __shared__ alignas(16) int tile[kThreads];
  __shared__ Barrier barrier, never;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads), init(&never, kThreads + 1);
  block.sync();
  for (int i = 0; i < kTiles; i++) {
    if (i % 2) cuda::memcpy_async(block, tile, in + i * kThreads, cuda::aligned_size_t<16>(sizeof tile), barrier);
    else cuda::memcpy_async(block, tile, in + i * kThreads, sizeof tile, barrier);
    barrier.arrive_and_wait();
    atomicAdd(out, tile[kThreads - 1 - threadIdx.x]);
    barrier.arrive_and_wait();
  }
  for (int i = 0; i < threadIdx.x % 5; i++) barrier.arrive_and_wait();
  barrier.arrive_and_drop();
  if (never.try_wait_for(never.arrive(), cuda::std::chrono::microseconds(20))) __trap();
}

__global__ void primitives(const int *in, int *out) {
  __shared__ int tile[kThreads];
  __shared__ nvcuda::experimental::awbarrier barrier;
  if (threadIdx.x == 0) init(&barrier, kThreads);
  __syncthreads();
  for (int i = 0; i < kTiles; i++) {
    __pipeline_memcpy_async(tile + threadIdx.x, in + i * kThreads + threadIdx.x, sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    barrier.arrive_and_wait();
    atomicAdd(out, tile[kThreads - 1 - threadIdx.x]);
    barrier.arrive_and_wait();
  }
  barrier.arrive_and_drop();
}

int main() {
  int values[kTiles * kThreads], *in, *out, want = 0, got, wrong = 0;
  for (int i = 0; i < kTiles * kThreads; i++) want += values[i] = i * 7 % 1001;
  cudaMalloc(&in, sizeof values), cudaMalloc(&out, sizeof(int));
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  for (auto kernel : {unified_pipeline, partitioned_pipeline, barrier_with_drops, primitives}) {
    cudaMemset(out, 0, sizeof(int));
    kernel<<<1, kThreads>>>(in, out);
    cudaMemcpy(&got, out, sizeof(int), cudaMemcpyDeviceToHost);
    printf("%d of %d\n", got, want);
    wrong += got != want;
  }
  cudaFree(in), cudaFree(out);
  return wrong;
}
