// Tensor copies of every rank, mode, type, swizzle and interleave, and what the driver says to bad tensor maps.
// "tensor copies [FIRST [FILE]]" prints a digest for each copy from FIRST on, and appends its bytes to FILE.
// "tensor errors" prints a status for each map.
#include <cuda.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

using u16 = unsigned short;
using u32 = unsigned;
constexpr u32 kShared = 8192, kGlobal = 65536, kMargin = 1024;
enum Op { Load, Store, Add, Min, Max, Inc, Dec, And, Or, Xor };
enum Home { Param, Const, Global };
enum { U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, F32Ftz, TF32, TF32Ftz };
const int kSizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};

struct Job { int op, rank, im2col, prefetch, skew, at[5]; u16 offsets[3]; };

struct Case {
  std::string name;
  Job job = {};
  int type = U16, interleave = 0, swizzle = 0, promotion = 0, nan = 0, home = Param, edges = 0, shift = 0;
  cuuint64_t dims[6] = {40, 6, 5, 3, 3, 1}, strides[5] = {}, padding = 16;
  cuuint32_t box[6] = {16, 4, 3, 2, 2, 1}, steps[6] = {1, 1, 1, 1, 1, 1}, channels = 16, pixels = 40;
  int lower[3] = {}, upper[3] = {};

  CUresult encode(CUtensorMap *map, char *base) {
    cuuint64_t stride = dims[0] * (interleave ? 8 << interleave : kSizes[type % 13]);
    for (int i = 0; i < 5; i++) {
      stride = (stride + 31) / 32 * 32 + (interleave ? 32 : padding);
      if (!strides[i]) strides[i] = stride;
      stride *= dims[i + 1];
    }
    auto t = CUtensorMapDataType(type);
    auto i = CUtensorMapInterleave(interleave);
    auto s = CUtensorMapSwizzle(swizzle);
    auto p = CUtensorMapL2promotion(promotion);
    auto f = CUtensorMapFloatOOBfill(nan);
    if (job.im2col)
      return cuTensorMapEncodeIm2col(map, t, job.rank, base + shift, dims, strides, lower, upper, channels, pixels, steps, i, s, p, f);
    return cuTensorMapEncodeTiled(map, t, job.rank, base + shift, dims, strides, box, steps, i, s, p, f);
  }
};

#define AT1 "{%2}"
#define AT2 "{%2, %3}"
#define AT3 "{%2, %3, %4}"
#define AT4 "{%2, %3, %4, %5}"
#define AT5 "{%2, %3, %4, %5, %6}"
#define ISSUE(text) asm volatile(text ::"r"(tile), "l"(map), "r"(j.at[0]), "r"(j.at[1]), "r"(j.at[2]), "r"(j.at[3]), "r"(j.at[4]), \
                                 "r"(bar), "h"(j.offsets[0]), "h"(j.offsets[1]), "h"(j.offsets[2]) : "memory")
#define LOAD(n, mode, more) do { \
  if (j.prefetch) ISSUE("cp.async.bulk.prefetch.tensor." #n "d.L2.global" mode " [%1, " AT##n "]" more ";"); \
  ISSUE("cp.async.bulk.tensor." #n "d.shared::cluster.global" mode ".mbarrier::complete_tx::bytes [%0], [%1, " AT##n "], [%7]" more ";"); } while (0)
#define STORE(n, name, mode) ISSUE(name ".async.bulk.tensor." #n "d.global.shared::cta" mode ".bulk_group [%1, " AT##n "], [%0];")
#define TILED(n) if (j.rank == n && !j.im2col) { if (j.op == Load) LOAD(n, ".tile", ""); if (j.op == Store) STORE(n, "cp", ""); }
#define IM2COL(n, offsets) if (j.rank == n && j.im2col) { \
  if (j.op == Load) LOAD(n, ".im2col", offsets); \
  if (j.op == Store) STORE(n, "cp", ".im2col_no_offs"); \
  if (j.op == Add) STORE(n, "cp.reduce", ".add.im2col_no_offs"); }
#define REDUCE(code, name) if (j.op == code && !j.im2col) STORE(2, "cp.reduce", name);

__constant__ CUtensorMap constant_map;
__device__ CUtensorMap global_map;

__device__ bool complete(u32 bar) {
  u32 done;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(bar) : "memory");
  return done;
}

// The barrier expects more than any copy brings. Making up the rest shows how much the copy counted.
__global__ void copy(const __grid_constant__ CUtensorMap param_map, int home, Job j, uint4 *image, u32 *counted) {
  __shared__ alignas(1024) uint4 buffer[kShared / 16];
  __shared__ unsigned long long barrier;
  for (int i = threadIdx.x; i < kShared / 16; i += blockDim.x) buffer[i] = image[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    const CUtensorMap *map = home == Param ? &param_map : home == Const ? &constant_map : &global_map;
    u32 tile = __cvta_generic_to_shared(buffer) + j.skew, bar = __cvta_generic_to_shared(&barrier), left = kShared;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(bar), "r"(left) : "memory");
    asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(&global_map) : "memory");
    TILED(1) TILED(2) TILED(3) TILED(4) TILED(5)
    IM2COL(3, ", {%8}") IM2COL(4, ", {%8, %9}") IM2COL(5, ", {%8, %9, %10}")
    REDUCE(Add, ".add") REDUCE(Min, ".min") REDUCE(Max, ".max") REDUCE(Inc, ".inc")
    REDUCE(Dec, ".dec") REDUCE(And, ".and") REDUCE(Or, ".or") REDUCE(Xor, ".xor")
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    for (long long start = clock64(); clock64() - start < 400000;) {}
    for (; !complete(bar) && left > 0; left -= 16) asm volatile("mbarrier.complete_tx.shared.b64 [%0], 16;" ::"r"(bar) : "memory");
    *counted = left;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kShared / 16; i += blockDim.x) image[i] = buffer[i];
}

std::vector<Case> cases;
#define CASE(label, ...) do { Case c; Job &j = c.job; c.name = label; j.rank = 2; __VA_ARGS__; cases.push_back(c); } while (0)
#define BOTH(label, ...) for (int op : {Load, Store}) CASE(std::string(op ? "store " : "load ") + label, j.op = op; __VA_ARGS__)
std::string operator+(const std::string &s, int n) { return s + " " + std::to_string(n); }
template <class T, class... V> void set(T *to, V... values) { ((*to++ = values), ...); }

void list_copies() {
  using S = std::string;
  for (int rank = 1; rank <= 5; rank++) {
    BOTH(S("rank") + rank, j.rank = rank; j.prefetch = 1; set(j.at, 8, 1, 1, 1, 0));
    BOTH(S("clipped, rank") + rank, j.rank = rank; set(j.at, 32, 4, 3, 2, 2));
    CASE(S("load negative, rank") + rank, j.rank = rank; set(j.at, -8, -1, -2, -1, 0));
    BOTH(S("strided, rank") + rank, j.rank = rank; set(c.steps, 1, 3, 2, 1, 2); set(c.box, 16, 5, 4, 2, 3); set(j.at, 8, 2, 0, 1, 0));
  }
  BOTH("outside", set(j.at, 48, 9));
  BOTH("ragged edge", c.dims[0] = 37; set(j.at, 32, 1));
  BOTH("rows that overlap", c.strides[0] = 16; c.box[0] = 8; set(j.at, 8, 1));
  CASE("load, map in constant memory", c.home = Const);
  CASE("load, map in global memory", c.home = Global);
  for (int swizzle = 1; swizzle <= 3; swizzle++)
    for (int width = 8; width <= 8 << swizzle; width += width < 24 ? 8 : width == 24 ? 8 : 32)
      for (int skew : {0, 384})
        BOTH(S("swizzle") + swizzle + " width" + width + " skew" + skew, c.swizzle = swizzle; j.skew = skew; j.rank = 3;
             set(c.dims, 72, 9); set(c.box, width, 7, 3); set(j.at, 16, 3, 1));
  for (int type = U8; type <= TF32Ftz; type++) {
    auto typed = [=](Case &c) { c.type = type; c.edges = 1; set(c.dims, 256 / kSizes[type], 14); set(c.box, 256 / kSizes[type], 16); };
    BOTH(S("type") + type, typed(c));
    if (type >= F16) CASE(S("load NaN fill, type") + type, typed(c); c.nan = 1);
    for (int op = Add; op <= Xor; op++)
      if (op == Add ? type >= U32 && type != S64 : op <= Max ? type >= U32 && type <= F16 || type == BF16 : op <= Dec ? type == U32 : type == U32 || type == S32 || type == U64)
        CASE(S("reduction") + op + ", type" + type, typed(c); j.op = op);
  }
  for (int rank = 3; rank <= 5; rank++) {
    auto column = [=](Case &c) { c.job.im2col = 1; c.job.rank = rank; set(c.dims, 24, 6, 5, 3, 3); };
    BOTH(S("im2col, rank") + rank, column(c); j.prefetch = 1; set(j.at, 8, 2, 1, 1, 1));
    BOTH(S("im2col clipped, rank") + rank, column(c); c.pixels = 100; set(j.at, 16, 3, 2, 2, 2));
    BOTH(S("im2col inset, rank") + rank, column(c); set(c.lower, 1, 0, 1); set(c.upper, -2, -1, 0); set(j.at, 0, 2, 1, 1, 0));
    BOTH(S("im2col strided, rank") + rank, column(c); set(c.steps, 1, 2, rank > 3 ? 3 : 1, rank > 4 ? 2 : 1); set(j.at, 0, 3, 1, 0, 0));
    BOTH(S("im2col strided images, rank") + rank, column(c); c.steps[rank - 1] = 2; c.pixels = 200; c.channels = 8);
    CASE(S("load im2col padded, rank") + rank, column(c); set(c.lower, -1, -2, -1); set(c.upper, -1, 1, 0); set(j.at, 0, -1, 0, 0, 0);
         set(j.offsets, 2, 1, 1); c.pixels = 200; c.channels = 8);
    CASE(S("load im2col padded and strided, rank") + rank, column(c); set(c.lower, -2, -1, -1); set(c.upper, 1, -1, -1);
         set(c.steps, 1, 3, rank > 3 ? 2 : 1); set(j.at, 8, 0, 1, 0, 0); set(j.offsets, 1, 2, 0); c.type = F16; c.nan = 1);
    CASE(S("im2col reduction, rank") + rank, column(c); j.op = Add; c.type = U32; c.channels = 8; set(j.at, 4, 2, 1, 1, 1));
    BOTH(S("im2col swizzled, rank") + rank, column(c); c.swizzle = rank - 2; set(j.at, 8, 2, 1, 1, 1));
  }
  for (int interleave = 1; interleave <= 2; interleave++)
    for (int rank = 3; rank <= 5; rank++) {
      auto sliced = [=](Case &c) {
        c.job.rank = rank; c.interleave = interleave; c.swizzle = interleave - 1;
        set(c.dims, 16, 4, 3, 3, 2); set(c.box, 8, 2, 2, 2, 2);
      };
      S name = S("interleave") + interleave + ", rank" + rank;
      BOTH(name, sliced(c); set(j.at, 0, 1, 1, 0, 0));
      if (rank == 5) continue;
      BOTH(name + ", clipped", sliced(c); set(c.box, 16, 3, 2, 2); set(j.at, 8, 2, 2, 2));
      BOTH(name + ", strided", sliced(c); set(c.steps, 2, 2); set(c.box, 16, 4));
      CASE("load " + name + ", words", sliced(c); c.type = U32);
      if (interleave == 1) CASE("load " + name + ", swizzled", sliced(c); c.swizzle = rank - 1);
    }
  for (int interleave = 1; interleave <= 2; interleave++) {
    auto sliced = [=](Case &c) { c.job.rank = 4; c.interleave = interleave; c.swizzle = interleave - 1; set(c.dims, 7, 4, 3, 3, 2); };
    S name = S("interleave") + interleave;
    BOTH(name + ", odd box", sliced(c); set(c.box, 3, 3, 2, 2); set(j.at, 5, 1, 1, 0));
    auto column = [=](Case &c) { sliced(c); c.job.im2col = 1; c.channels = 8 * interleave; };
    BOTH(name + ", im2col", column(c));
    BOTH(name + ", im2col from the middle", column(c); set(j.at, 2, 1, 1, 1));
    CASE("load " + name + ", im2col padded", column(c); set(c.lower, -1, -2); set(c.upper, -1, 0); set(j.offsets, 2, 1); set(c.steps, 2));
    CASE("load " + name + ", im2col wide", column(c); c.channels *= 2);
    for (int rank : {3, 5}) CASE("load " + name + ", im2col, rank" + rank, column(c); j.rank = rank; set(j.at, 2, 1, 1, 1, 1));
  }
  CASE("load first step 2", c.steps[0] = 2; c.box[0] = 32);
  CASE("load misaligned box", set(j.at, 3, 1));
  CASE("store misaligned box", j.op = Store; set(j.at, 3, 1));
  CASE("store negative", j.op = Store; set(j.at, 0, -1));
  CASE("load skew 64", j.skew = 64);
  CASE("load im2col from outside the box", j.im2col = 1; j.rank = 4; set(j.at, 0, 9, 1, 0));
  CASE("store im2col padded", j.op = Store; j.im2col = 1; j.rank = 4; set(c.upper, 1, 1));
}

void list_errors() {
  CASE("good", );
  CASE("rank 0", j.rank = 0);
  CASE("rank 6", j.rank = 6);
  CASE("address off by 8", c.shift = 8);
  CASE("dimension 0", c.dims[1] = 0; c.strides[0] = 96);
  CASE("dimension 2^32", c.dims[1] = 1ull << 32);
  CASE("dimension 2^32+1", c.dims[1] = (1ull << 32) + 1);
  CASE("stride 88", c.strides[0] = 88);
  CASE("stride below a row", c.strides[0] = 16);
  CASE("stride 2^40", c.strides[0] = 1ull << 40);
  CASE("box 0", c.box[1] = 0);
  CASE("box 256", c.box[1] = 256);
  CASE("box 257", c.box[1] = 257);
  CASE("box of 24 bytes", c.box[0] = 12);
  CASE("box of 128 KiB", set(c.box, 256, 256));
  CASE("box of 228 KiB", c.type = U32; set(c.box, 256, 228));
  CASE("box of 229 KiB", c.type = U32; set(c.box, 256, 229));
  CASE("box of 256 KiB", c.type = U32; set(c.box, 256, 256));
  CASE("box of 256 KiB, strided", c.type = U32; set(c.box, 256, 256); c.steps[1] = 2);
  CASE("step 0", c.steps[1] = 0);
  CASE("step 9", c.steps[1] = 9);
  CASE("first step 0", c.steps[0] = 0);
  CASE("first step 2", c.steps[0] = 2);
  CASE("first step 9", c.steps[0] = 9);
  CASE("type 13", c.type = 13; c.box[0] = 32);
  CASE("type 16", c.type = 16);
  CASE("interleave 3", j.rank = 3; c.interleave = 3);
  CASE("interleave, rank 2", c.interleave = 1);
  CASE("interleave, box of 3", j.rank = 3; c.interleave = 1; c.box[0] = 3);
  CASE("interleave, box wider than the swizzle", j.rank = 3; c.interleave = 1; c.swizzle = 1; c.box[0] = 32);
  CASE("interleave 32, no swizzle", j.rank = 3; c.interleave = 2);
  CASE("interleave 32, swizzle 64", j.rank = 3; c.interleave = 2; c.swizzle = 2);
  CASE("interleave 32, address off by 16", j.rank = 3; c.interleave = 2; c.swizzle = 1; c.shift = 16);
  CASE("interleave 32, stride 48", j.rank = 3; c.interleave = 2; c.swizzle = 1; c.strides[0] = 48);
  CASE("box wider than the swizzle", c.swizzle = 1; c.box[0] = 24);
  CASE("swizzle 4", c.swizzle = 4);
  CASE("swizzle 7", c.swizzle = 7);
  CASE("promotion 4", c.promotion = 4);
  CASE("fill 2", c.type = F16; c.nan = 2);
  CASE("NaN fill of integers", c.nan = 1);
#define COLUMN(label, ...) CASE("im2col " label, j.im2col = 1; j.rank = 4; __VA_ARGS__)
  COLUMN("good", );
  COLUMN("rank 2", j.rank = 2);
  COLUMN("corner -128", c.lower[1] = -128);
  COLUMN("corner -129", c.lower[1] = -129);
  COLUMN("corner 128", c.upper[0] = 128);
  COLUMN("rank 3, corner 32767", j.rank = 3; c.upper[0] = 32767);
  COLUMN("rank 3, corner 32768", j.rank = 3; c.upper[0] = 32768);
  COLUMN("rank 5, corner 16", j.rank = 5; c.upper[2] = 16);
  COLUMN("box of one", c.lower[0] = 2; c.upper[0] = -3);
  COLUMN("box of none", c.lower[0] = 3; c.upper[0] = -3);
  COLUMN("box of less", c.lower[1] = 4; c.upper[1] = -3);
  COLUMN("channels 0", c.channels = 0);
  COLUMN("channels 12", c.channels = 12);
  COLUMN("channels 264", c.channels = 264);
  COLUMN("pixels 0", c.pixels = 0);
  COLUMN("pixels 1024", c.pixels = 1024);
  COLUMN("pixels 1025", c.pixels = 1025);
  COLUMN("512 KiB", c.pixels = 1024; c.channels = 256);
  COLUMN("wider than the swizzle", c.swizzle = 1; c.channels = 24);
}

// Each half-word says where it came from, or else is part of a value on some edge of a floating-point type.
std::vector<u16> contents(size_t bytes, u32 first, bool edges) {
  static const u16 halves[] = {0, 0, 1, 0x1000, 0x3000, 0x0fff, 0x8000, 0x007f, 0x8001, 0x7f7f, 0x7f80, 0xff80, 0x7fff, 0xffff, 0x7c00, 0x7ff0, 0x3f80, 0x0080};
  std::vector<u16> v(bytes / 2);
  for (u32 i = 0, s = first + 1; i < v.size(); i++) {
    s = s * 1664525 + 1013904223;
    v[i] = !edges ? first + i : s >> 30 ? halves[(s >> 12) % 18] : s >> 13;
  }
  return v;
}

int main(int argc, char **argv) {
  char *tensor;
  uint4 *image;
  u32 *counted, bytes;
  cudaMalloc(&tensor, kGlobal), cudaMalloc(&image, kShared), cudaMalloc(&counted, 4);
  CUtensorMap map;
  if (!strcmp(argv[1], "errors")) {
    list_errors();
    for (Case &c : cases) printf("%s: %d\n", c.name.c_str(), c.encode(&map, tensor));
    printf("null address: %d\n", cases[0].encode(&map, nullptr));
    printf("null map: %d\n", cases[0].encode(nullptr, tensor));
    CUtensorMap two[2];
    printf("map off by 16: %d\n", cases[0].encode((CUtensorMap *)((char *)two + 16), tensor));
    cases[0].encode(&map, tensor);
    printf("new address off by 8: %d\n", cuTensorMapReplaceAddress(&map, tensor + 8));
    printf("new address null: %d\n", cuTensorMapReplaceAddress(&map, nullptr));
    return 0;
  }
  list_copies();
  for (size_t n = argc > 2 ? atoi(argv[2]) : 0; n < cases.size(); n++) {
    Case &c = cases[n];
    auto global = contents(kGlobal, 0, c.edges), shared = contents(kShared, 0x8000, c.edges);
    if (c.encode(&map, tensor) || cuTensorMapReplaceAddress(&map, tensor + kMargin)) {
      printf("%s: refused\n", c.name.c_str());
      continue;
    }
    cudaMemcpy(tensor, global.data(), kGlobal, cudaMemcpyHostToDevice);
    cudaMemcpy(image, shared.data(), kShared, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(constant_map, &map, sizeof map);
    cudaMemcpyToSymbol(global_map, &map, sizeof map);
    copy<<<1, 128>>>(map, c.home, c.job, image, counted);
    cudaMemcpy(&bytes, counted, 4, cudaMemcpyDeviceToHost);
    cudaMemcpy(global.data(), tensor, kGlobal, cudaMemcpyDeviceToHost);
    if (cudaError_t e = cudaMemcpy(shared.data(), image, kShared, cudaMemcpyDeviceToHost)) {
      printf("%s: %s in case %zu\n", c.name.c_str(), cudaGetErrorName(e), n);
      return 1;
    }
    auto &result = c.job.op == Load ? shared : global;
    u32 digest = 0x811c9dc5;
    for (u16 half : result) digest = (digest ^ half) * 0x01000193, digest ^= digest >> 15;
    printf("%s: %u bytes, %08x\n", c.name.c_str(), bytes, digest);
    if (FILE *raw = argc > 3 ? fopen(argv[3], "ab") : nullptr) {
      fprintf(raw, "%zu %s\n", result.size() * 2, c.name.c_str());
      fwrite(result.data(), 2, result.size(), raw);
      fclose(raw);
    }
  }
}
