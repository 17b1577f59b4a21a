// Samples textures and surfaces of every shape, format and mode, and prints a hash of each set of results.
// Its argument names a group of cases.
// Given a file name too, it writes there each label with its coordinates and results, to explain a difference.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CK(call) do { int status = (call); if (status) { printf("line %d: error %d\n", __LINE__, status); exit(1); } } while (0)
#define SAY(call) printf("%s: %d\n", #call, int(call)), cudaGetLastError()

enum Op { T1, T2, T3, A1, A2, Cube, ACube, Fetch, Int2, Level, Grad, Gather, GatherOffset, Offset, Half, Resident, Query,
          Base, Halves, Words, GatherWords, GatherA2, GatherCube, GatherACube, QueryLevel, TypeTest };
const int N = 1024;
#define OUT "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
#define AT "l"(t), "f"(c.x), "f"(c.y), "f"(c.z), "r"(layer)
#define MOVE "mov.b32 %0, a; mov.b32 %1, b; mov.b32 %2, c; mov.b32 %3, d;}"

__global__ void sample(Op op, cudaTextureObject_t t, const float4 *in, float4 *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 c = in[i], r = {};
  unsigned layer = i % 5;
  bool resident;
  switch (op) {
  case T1: r = tex1D<float4>(t, c.x); break;
  case T2: r = tex2D<float4>(t, c.x, c.y); break;
  case T3: r = tex3D<float4>(t, c.x, c.y, c.z); break;
  case A1: r = tex1DLayered<float4>(t, c.x, layer); break;
  case A2: r = tex2DLayered<float4>(t, c.x, c.y, layer); break;
  case Cube: r = texCubemap<float4>(t, c.x, c.y, c.z); break;
  case ACube: r = texCubemapLayered<float4>(t, c.x, c.y, c.z, layer); break;
  case Fetch: r = tex1Dfetch<float4>(t, int(c.x)); break;
  case Int2: asm("tex.2d.v4.f32.s32 {%0,%1,%2,%3}, [%4,{%5,%6}];" : OUT : "l"(t), "r"(int(c.x)), "r"(int(c.y))); break;
  case Level: r = tex2DLod<float4>(t, c.x, c.y, 3 * c.z); break;
  case Grad: r = tex2DGrad<float4>(t, c.x, c.y, {c.z / 4, i & 1 ? c.w / 4 : 0}, {0, i & 2 ? c.w / 4 : 0}); break;
  case Gather: r = tex2Dgather<float4>(t, c.x, c.y, 1); break;
  case GatherOffset: asm("tld4.r.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}], {2,-1};" : OUT : "l"(t), "f"(c.x), "f"(c.y)); break;
  case Offset: asm("tex.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}], {%7,%8};" : OUT : "l"(t), "f"(c.x), "f"(c.y), "r"(i % 16 - 8), "r"(1)); break;
  case Half: asm("{.reg .b32 a, b; tex.2d.v2.f16x2.f32 {a,b}, [%2,{%3,%4}]; mov.b32 %0, a; mov.b32 %1, b;}" : "=f"(r.x), "=f"(r.y) : "l"(t), "f"(c.x), "f"(c.y)); break;
  case Resident: r = tex2D<float4>(t, c.x, c.y, &resident), r.w = resident; break;
  case Query: asm("txq.width.b32 %0, [%4]; txq.height.b32 %1, [%4]; txq.depth.b32 %2, [%4]; txq.level.width.b32 %3, [%4], 1;" : OUT : "l"(t)); break;
  case Base: asm("tex.base.2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6}];" : OUT : AT); break;
  case Halves: asm("{.reg .b16 a, b, c, d; tex.2d.v4.f16.f32 {a,b,c,d}, [%4,{%5,%6}]; mov.b32 %0, {a,b}; mov.b32 %1, {c,d}; mov.b32 %2, 0; mov.b32 %3, 0;}" : OUT : AT); break;
  case Words: asm("{.reg .b32 a, b, c, d; tex.2d.v4.u32.f32 {a,b,c,d}, [%4,{%5,%6}];" MOVE : OUT : AT); break;
  case GatherWords: asm("{.reg .b32 a, b, c, d, e; tld4.b.2d.v4.u32.f32 {a,b,e,e}, [%4,{%5,%6}]; tld4.a.2d.v4.s32.f32 {e,e,c,d}, [%4,{%5,%6}];" MOVE : OUT : AT); break;
  case GatherA2: asm("tld4.b.a2d.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%8,%5,%6,%6}];" : OUT : AT); break;
  case GatherCube: asm("tld4.a.cube.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%5,%6,%7,%7}];" : OUT : AT); break;
  case GatherACube: asm("tld4.g.acube.v4.f32.f32 {%0,%1,%2,%3}, [%4,{%8,%5,%6,%7}];" : OUT : AT); break;
  case QueryLevel: asm("txq.level.width.b32 %0, [%4], 0; txq.level.height.b32 %1, [%4], 0; txq.level.depth.b32 %2, [%4], 0; mov.b32 %3, 0;" : OUT : AT); break;
  case TypeTest: asm("{.reg .pred p; istypep.texref p, %4; selp.b32 %0, 1, 2, p; istypep.samplerref p, %4; selp.b32 %1, 1, 2, p;"
                     "istypep.surfref p, %4; selp.b32 %2, 1, 2, p; mov.b32 %3, 0;}" : OUT : AT); break;
  }
  out[i] = r;
}

// Each thread has a texel of its own, or lies outside the surface.
__global__ void surface(int op, cudaSurfaceObject_t s, float4 *out) {
  int i = threadIdx.x, x = i % 16 - 3, y = i / 16 % 8 - 2, z = i / 128 - 1;
  float4 r = {};
  switch (op) {
  case 0: r = {surf3Dread<float>(s, 4 * x, y, z, cudaBoundaryModeClamp), surf3Dread<float>(s, 4 * x, y, z, cudaBoundaryModeZero)}; break;
  case 1: r = surf3Dread<float4>(s, 16 * x, y, z, cudaBoundaryModeClamp); break;
  case 2: r = surf3Dread<float4>(s, 16 * x, y, z, cudaBoundaryModeZero); break;
  case 3: r.x = surf3Dread<unsigned char>(s, 5 * x, y, z, cudaBoundaryModeClamp); break;
  case 4: surf3Dwrite(i * 0x01020304, s, 4 * x, y, z, cudaBoundaryModeZero); break;
  case 5: if (z == 0) asm("sust.p.3d.v4.b32.zero [%0,{%1,%2,1,0}], {%3,%4,%3,%4};" :: "l"(s), "r"(x), "r"(y), "r"(i * 3), "r"(-i)); break;
  case 6: asm("sured.b.add.3d.u32.clamp [%0,{%1,%2,%3,0}], %4;" :: "l"(s), "r"(4 * x), "r"(y), "r"(z), "r"(i)); break;
  case 7: asm("sured.b.min.3d.s32.zero [%0,{%1,%2,%3,0}], %4;" :: "l"(s), "r"(4 * x), "r"(y), "r"(z), "r"(i)); break;
  case 8: asm("suq.width.b32 %0, [%4]; suq.height.b32 %1, [%4]; suq.depth.b32 %2, [%4]; mov.b32 %3, 0;" : OUT : "l"(s)); break;
  case 9: r = {surf2DLayeredread<float>(s, 4 * x, y, z, cudaBoundaryModeClamp), surf2DLayeredread<float>(s, 4 * x, y, z, cudaBoundaryModeZero)}; break;
  }
  out[i] = r;
}

// Surface instructions: the channels of 32 bits in a texel, the units of x in a texel, where the last
// thread of a row goes, and the text around the geometry.
#define ON_LAYERS(F) \
  F(4, 16, 7, "suld.b.", ".cg.v2.b64.trap {p,q}, ", "; mov.b64 {%0,%1}, p; mov.b64 {%2,%3}, q") \
  F(1, 4, 10, "suld.b.", ".cs.v2.b16.clamp {g,h}, ", "; mov.b32 %0, {h,g}") \
  F(1, 4, 7, "sust.b.", ".cg.v4.b8.trap ", ", {g,h,h,g}") \
  F(1, 4, 10, "sust.b.", ".cs.v2.b16.clamp ", ", {g,h}") \
  F(2, 8, 10, "sust.b.", ".b64.zero ", ", p")
#define ON_PLAIN(F) \
  F(2, 1, 7, "sust.p.", ".v2.b32.trap ", ", {%0,%1}") \
  F(1, 1, 10, "sust.p.", ".b32.clamp ", ", %0") \
  F(1, 4, 7, "sured.b.max.", ".u32.trap ", ", %0") \
  F(1, 4, 10, "sured.b.and.", ".b32.clamp ", ", %0") \
  F(1, 4, 10, "sured.b.or.", ".b32.zero ", ", %0") \
  F(2, 8, 7, "sured.b.add.", ".u64.trap ", ", p") \
  F(2, 8, 7, "sured.b.max.", ".s64.trap ", ", p") \
  F(1, 1, 7, "sured.p.min.", ".b32.trap ", ", %0") \
  F(2, 1, 7, "sured.p.max.", ".b64.trap ", ", p")
#define ISSUE(before, geometry, after, at, data) \
  asm volatile("{.reg .b16 g, h; .reg .b64 p, q; mov.b32 {g,h}, %0; mov.b64 p, {%0,%1}; " before geometry after "[%4," at "]" data ";}" \
               : "+r"(r.x), "+r"(r.y), "+r"(r.z), "+r"(r.w) : "l"(s), "r"(x), "r"(y), "r"(z))
#define PLAIN(channels, step, last, before, after, data) if (form-- == 0) { \
  x = step * (x == 7 ? last : x); \
  if (shape == 0) ISSUE(before, "1d", after, "{%5}", data); \
  if (shape == 1) ISSUE(before, "2d", after, "{%5,%6}", data); \
  if (shape == 2) ISSUE(before, "3d", after, "{%5,%6,%7,0}", data); }
#define LAYERED(channels, step, last, before, after, data) { const bool chosen = form == 0; PLAIN(channels, step, last, before, after, data) \
  if (chosen && shape == 3) ISSUE(before, "a1d", after, "{%7,%5}", data); \
  if (chosen && shape == 4) ISSUE(before, "a2d", after, "{%7,%5,%6,0}", data); }

// Each thread has a texel of its own. Texel 10 lies outside.
__global__ void surfaceForm(int form, int shape, cudaSurfaceObject_t s, uint4 *out) {
  int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  unsigned i = x + 8 * y + 32 * z;
  uint4 r = {i * 0x9e3779b9, i * 0x85ebca6b};
  ON_LAYERS(LAYERED) ON_PLAIN(PLAIN)
  out[i] = r;
}

static unsigned rnd() { static unsigned s = 2463534242u; s ^= s << 13; s ^= s >> 17; s ^= s << 5; return s; }
static FILE *dump;
static float4 coords[N], results[N], *in, *out;
static unsigned data[N * 4];

static void show(const char *label) {
  unsigned h = 2166136261u;
  for (size_t i = 0; i < sizeof results; i++) h = (h ^ ((unsigned char *)results)[i]) * 16777619u;
  printf("%s %08x\n", label, h);
  if (dump) fprintf(dump, "%-64s", label), fwrite(coords, sizeof coords, 1, dump), fwrite(results, sizeof results, 1, dump), fwrite(data, sizeof data, 1, dump);
}

// Chooses coordinates from lo to hi: half anywhere, and half on a grid that meets the edges and ties.
static void spread(float lo, float hi) {
  for (int i = 0; i < 4 * N; i++) ((float *)coords)[i] = lo + (hi - lo) * (i < 2 * N ? rnd() % (1 << 24) / 16777216.f : rnd() % 1536 / 1536.f);
}

static void run(const char *label, Op op, cudaResourceDesc res, cudaTextureDesc desc) {
  cudaTextureObject_t t;
  if (int e = cudaCreateTextureObject(&t, &res, &desc, nullptr)) { printf("%s: error %d\n", label, e), cudaGetLastError(); return; }
  CK(cudaMemcpy(in, coords, sizeof coords, cudaMemcpyHostToDevice));
  sample<<<N / 128, 128>>>(op, t, in, out);
  CK(cudaGetLastError());
  CK(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
  CK(cudaDestroyTextureObject(t));
  show(label);
}

static void copy(cudaArray_t a, void *host, bool up) {
  cudaChannelFormatDesc f;
  cudaMemcpy3DParms p = {};
  CK(cudaArrayGetInfo(&f, &p.extent, nullptr, a));
  p.extent.height += !p.extent.height, p.extent.depth += !p.extent.depth;
  (up ? p.srcPtr : p.dstPtr) = {host, p.extent.width * (f.x + f.y + f.z + f.w) / 8, p.extent.width, p.extent.height};
  (up ? p.dstArray : p.srcArray) = a;
  p.kind = cudaMemcpyDefault;
  CK(cudaMemcpy3D(&p));
}

static cudaArray_t current;
static cudaResourceDesc array(cudaChannelFormatDesc f, cudaExtent e, unsigned flags = 0) {
  CK(cudaFreeArray(current));
  CK(cudaMalloc3DArray(&current, &f, e, flags));
  copy(current, data, true);
  cudaResourceDesc res = {cudaResourceTypeArray};
  res.res.array.array = current;
  return res;
}

static cudaTextureDesc mode(int address, int linear, int normalized, int readAsFloat = 0) {
  cudaTextureDesc d = {};
  for (auto &m : d.addressMode) m = cudaTextureAddressMode(address);
  d.filterMode = cudaTextureFilterMode(linear), d.normalizedCoords = normalized, d.readMode = cudaTextureReadMode(readAsFloat);
  for (int i = 0; i < 4; i++) d.borderColor[i] = 0.25f * (i + 1);
  d.maxMipmapLevelClamp = 9;
  return d;
}

template <class F> static void fill(F f) { for (int i = 0; i < 4 * N; i++) { float v = f(i); memcpy(&data[i], &v, 4); } }
static void smallIntegers() { fill([](int) { return rnd() % 256; }); }
static const cudaChannelFormatDesc f4 = {32, 32, 32, 32, cudaChannelFormatKindFloat};
static char name[64];
#define NAME(...) (snprintf(name, sizeof name, __VA_ARGS__), name)

static void weights() {
  spread(0.5f, 1.5f);
  fill([](int i) { return i < 16 && i % 5 == 0; });
  run("weights 1d", T1, array(f4, {2, 0, 0}), mode(1, 1, 0));
  run("weights 2d", T2, array(f4, {2, 2, 0}), mode(1, 1, 0));
  run("weights 3d near", T3, array(f4, {2, 2, 2}), mode(1, 1, 0));
  fill([](int i) { return i >= 16 && (i - 16) % 5 == 0; });
  run("weights 3d far", T3, array(f4, {2, 2, 2}), mode(1, 1, 0));
  fill([](int) { return int(rnd()) / 65536.f / (1 << rnd() % 12); });
  run("floats 1d", T1, array(f4, {2, 0, 0}), mode(1, 1, 0));
  run("floats 2d", T2, array(f4, {2, 2, 0}), mode(1, 1, 0));
  run("floats 3d", T3, array(f4, {2, 2, 2}), mode(1, 1, 0));
  const unsigned odd[] = {0x7fc00001, 0x7f800000, 0xff800000, 0x80000000, 1, 0x807fffff, 0x7f7fffff, 0x00800000, 0x3f800000, 0, 0x4f000000, 0xcf800000};
  for (auto &d : data) d = odd[rnd() % 12];
  for (int i = 0; i < 4 * N; i++) ((float *)coords)[i] = rnd() % 64 / 4.f;
  for (int linear : {0, 1}) run(NAME("odd values %d", linear), T2, array(f4, {16, 16, 0}), mode(1, linear, 0));
  memcpy(coords, data, sizeof coords);
  smallIntegers();
  for (int m = 0; m < 16; m++) run(NAME("odd coordinates %d %d %d", m % 4, m / 4 % 2, m / 8), T1, array(f4, {7, 0, 0}), mode(m % 4, m / 4 % 2, m / 8));
  fill([](int i) { return i; });
  spread(0, 1);
  for (int linear : {0, 1}) run(NAME("wide %d", linear), T1, array(f4, {1001, 0, 0}), mode(0, linear, 1));
}

static void shapes() {
  smallIntegers();
  for (int m = 0; m < 16; m++) {
    m < 8 ? spread(-6, 12) : spread(-3, 3);
    auto d = mode(m % 4, m / 4 % 2, m / 8);
    auto each = [&](const char *shape, Op op, cudaResourceDesc res) { run(NAME("%s %d %d %d", shape, m % 4, m / 4 % 2, m / 8), op, res, d); };
    each("2d", T2, array(f4, {7, 5, 0}));
    if (m % 3 != 1) continue;
    each("1d", T1, array(f4, {7, 0, 0}));
    each("3d", T3, array(f4, {7, 5, 3}));
    each("a1d", A1, array(f4, {7, 0, 3}, cudaArrayLayered));
    each("a2d", A2, array(f4, {7, 5, 3}, cudaArrayLayered));
    each("cube", Cube, array(f4, {4, 4, 6}, cudaArrayCubemap));
    each("acube", ACube, array(f4, {4, 4, 12}, cudaArrayCubemap | cudaArrayLayered));
    auto res = array(f4, {7, 5, 0}, cudaArrayTextureGather);
    each("gather", Gather, res), each("gather offset", GatherOffset, res), each("offset", Offset, res), each("integer", Int2, res);
    each("half", Half, res), each("resident", Resident, res);
    void *p;
    CK(cudaMalloc(&p, 1024));
    CK(cudaMemcpy(p, data, 1024, cudaMemcpyHostToDevice));
    res = {cudaResourceTypePitch2D};
    res.res.pitch2D = {p, f4, 7, 5, 128};
    each("pitched", T2, res);
    res = {cudaResourceTypeLinear};
    res.res.linear = {p, f4, 7 * 16};
    each("linear", Fetch, res);
    CK(cudaFree(p));
  }
}

// An instruction need not have the geometry of its texture.
static void mismatches() {
  smallIntegers();
  spread(-2, 8);
  const cudaExtent extents[] = {{7, 0, 0}, {7, 5, 0}, {7, 5, 3}, {7, 5, 3}};
  for (int shape = 0; shape < 4; shape++) for (Op op : {T1, T2, T3, A1, A2, Fetch}) for (int address : {1, 3})
    run(NAME("shape %d by %d %d", shape, op, address), op, array(f4, extents[shape], shape == 3 ? cudaArrayLayered : 0), mode(address, address == 3, 0));
}

static void formats() {
  for (int kind = 0; kind < 3; kind++) for (int bits : {8, 16, 32}) for (int channels : {1, 4}) {
    if (kind == 2 && bits == 8) continue;
    for (auto &d : data) d = rnd() & (kind == 2 ? 0xbbffbbff : ~0u);
    int more = channels > 1 ? bits : 0;
    auto res = array({bits, more, more, more, cudaChannelFormatKind(kind)}, {16, 16, 0});
    spread(-1, 17);
    for (int m = 0; m < 4; m++) run(NAME("format %d %dx%d %d %d", kind, bits, channels, m % 2, m / 2), T2, res, mode(channels > 1 ? 1 : 3, m % 2, 0, m / 2));
  }
  for (int i = 0; i < 256; i++) data[i] = i * 0x01010101u;
  auto res = array({8, 8, 8, 8, cudaChannelFormatKindUnsigned}, {256, 0, 0});
  for (int i = 0; i < N; i++) coords[i].x = i / 4.f;
  for (int linear : {0, 1}) { auto d = mode(1, linear, 0, 1); d.sRGB = 1; run(NAME("srgb %d", linear), T1, res, d); }
}

static void mipmaps() {
  cudaMipmappedArray_t m;
  cudaResourceDesc res = {cudaResourceTypeMipmappedArray};
  for (int flat : {1, 0}) {
    CK(cudaMallocMipmappedArray(&m, &f4, {16, 8, 0}, 4));
    for (int level = 0; level < 4; level++) {
      cudaArray_t a;
      CK(cudaGetMipmappedArrayLevel(&a, m, level));
      fill([=](int i) { return i % 4 == level ? flat ? 1 : 1 << 8 * (i / 4 % 2) : 0; });
      copy(a, data, true);
    }
    res.res.mipmap.mipmap = m;
    spread(-0.25f, 1.25f);
    for (int k = 0; k < 4; k++) {
      auto d = mode(1, !flat, 1);
      d.mipmapFilterMode = cudaTextureFilterMode(k % 2);
      if (k > 1) d.mipmapLevelBias = 0.3f, d.minMipmapLevelClamp = 0.6f, d.maxMipmapLevelClamp = 2.2f, d.disableTrilinearOptimization = 1;
      run(NAME("level %d %d", flat, k), Level, res, d), run(NAME("base %d %d", flat, k), T2, res, d);
      if (flat) run(NAME("grad %d %d", flat, k), Grad, res, d);
    }
    if (!flat) run("query mipmap", Query, res, mode(1, 0, 1));
    CK(cudaFreeMipmappedArray(m));
  }
  run("query 1d", Query, array(f4, {7, 0, 0}), mode(1, 0, 0));
  run("query 3d", Query, array(f4, {7, 5, 3}), mode(1, 0, 1));
  run("query a1d", Query, array(f4, {7, 0, 3}, cudaArrayLayered), mode(1, 0, 0));
  run("query a2d", Query, array(f4, {7, 5, 3}, cudaArrayLayered), mode(1, 0, 0));
  run("query cube", Query, array(f4, {4, 4, 6}, cudaArrayCubemap), mode(1, 0, 0));
  run("query acube", Query, array(f4, {4, 4, 12}, cudaArrayLayered | cudaArrayCubemap), mode(1, 0, 0));
}

static void surfaces() {
  for (int op = 0; op < 10; op++) {
    for (auto &d : data) d = rnd();
    int bits = op == 5 ? 8 : 32, more = op == 5 ? 8 : 0;
    auto res = array({bits, more, more, more, cudaChannelFormatKindSigned}, {10, 4, 2}, cudaArraySurfaceLoadStore | (op == 9 ? cudaArrayLayered : 0));
    cudaSurfaceObject_t s;
    CK(cudaCreateSurfaceObject(&s, &res));
    CK(cudaMemset(out, 0, sizeof results));
    surface<<<1, 512>>>(op, s, out);
    CK(cudaGetLastError());
    CK(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
    copy(current, results + 512, false);
    CK(cudaDestroySurfaceObject(s));
    show(NAME("surface %d", op));
  }
}

// The forms that the other groups leave out.
static void forms() {
  smallIntegers();
  spread(-6, 12);
  auto point = mode(1, 0, 0);
  run("base", Base, array(f4, {7, 5, 0}), mode(1, 1, 0));
  run("halves", Halves, array(f4, {7, 5, 0}), point);
  run("type test", TypeTest, array(f4, {7, 5, 0}), point);
  run("query level", QueryLevel, array(f4, {7, 5, 3}), point);
  auto words = array({32, 32, 32, 32, cudaChannelFormatKindUnsigned}, {7, 5, 0}, cudaArrayTextureGather);
  run("words", Words, words, point), run("gather words", GatherWords, words, point);
  run("gather a2d", GatherA2, array(f4, {7, 5, 3}, cudaArrayLayered), point);
  run("gather cube", GatherCube, array(f4, {4, 4, 6}, cudaArrayCubemap), mode(1, 0, 1));
  run("gather acube", GatherACube, array(f4, {4, 4, 12}, cudaArrayCubemap | cudaArrayLayered), mode(1, 0, 1));

#define DESCRIBE(channels, step, last, before, after, data) {channels, before after},
#define COUNT(...) +1
  const struct { int channels; const char *text; } all[] = {ON_LAYERS(DESCRIBE) ON_PLAIN(DESCRIBE)};
  const cudaExtent extents[] = {{8, 0, 0}, {8, 4, 0}, {8, 4, 2}, {8, 0, 2}, {8, 4, 2}};
  for (auto &f : all)
    for (int form = &f - all, shape = 0; shape < (form < ON_LAYERS(COUNT) ? 5 : 3); shape++) {
      for (auto &d : data) d = rnd();
      int n = f.channels;
      auto e = extents[shape];
      auto res = array({32, n > 1 ? 32 : 0, n > 2 ? 32 : 0, n > 2 ? 32 : 0, cudaChannelFormatKindSigned}, e,
                       cudaArraySurfaceLoadStore | (shape > 2 ? cudaArrayLayered : 0));
      cudaSurfaceObject_t s;
      CK(cudaCreateSurfaceObject(&s, &res));
      CK(cudaMemset(out, 0, sizeof results));
      surfaceForm<<<1, dim3(8, e.height + !e.height, e.depth + !e.depth)>>>(form, shape, s, (uint4 *)out);
      CK(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
      copy(current, results + 512, false);
      CK(cudaDestroySurfaceObject(s));
      show(NAME("%sshape %d", f.text, shape));
    }
}

static void calls() {
  cudaArray_t a, b;
  auto f = cudaCreateChannelDesc(16, 16, 0, 0, cudaChannelFormatKindUnsigned);
  CK(cudaMallocArray(&a, &f, 8, 6));
  CK(cudaMallocArray(&b, &f, 12, 4));
  CK(cudaMemcpyToArray(a, 0, 0, data, 192, cudaMemcpyHostToDevice));
  CK(cudaMemcpy2DToArrayAsync(b, 0, 0, data + 99, 64, 48, 4, cudaMemcpyHostToDevice));
  SAY(cudaMemcpy2DArrayToArray(b, 8, 1, a, 4, 2, 12, 2));
  SAY(cudaMemcpyToArray(a, 8, 1, data + 300, 72, cudaMemcpyHostToDevice));
  SAY(cudaMemcpyArrayToArray(b, 40, 2, a, 4, 0, 40));
  SAY(cudaMemcpyFromArray(results, a, 4, 0, 180, cudaMemcpyDeviceToHost));
  SAY(cudaMemcpy2DFromArray(results + 20, 64, b, 0, 0, 48, 4, cudaMemcpyDeviceToHost));
  show("copies");
  CUDA_ARRAY3D_DESCRIPTOR d;
  CK(cuArray3DGetDescriptor(&d, CUarray(a)));
  printf("%zu %zu %zu %d %u %u\n", d.Width, d.Height, d.Depth, d.Format, d.NumChannels, d.Flags);
  CUDA_RESOURCE_DESC res = {CU_RESOURCE_TYPE_ARRAY};
  res.res.array.hArray = CUarray(a);
  CUDA_TEXTURE_DESC desc = {{CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_BORDER}, CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES};
  CUtexObject t;
  CK(cuTexObjectCreate(&t, &res, &desc, nullptr));
  cudaTextureDesc back;
  cudaResourceDesc what;
  CK(cudaGetTextureObjectTextureDesc(&back, t));
  CK(cudaGetTextureObjectResourceDesc(&what, t));
  printf("%d %d %d %d %d %d %d\n", back.addressMode[0], back.addressMode[1], back.filterMode, back.readMode, back.normalizedCoords, what.resType, what.res.array.array == a);
  SAY(cuTexObjectDestroy(t));
  SAY(cudaDestroyTextureObject(0));
  SAY(cudaDestroySurfaceObject(0));
  SAY(cudaFreeMipmappedArray(nullptr));
  SAY(cuArrayDestroy(CUarray(a)));
  SAY(cudaFreeArray(b));
}

static void mistakes() {
  cudaArray_t a;
  cudaChannelFormatDesc three = {8, 8, 8, 0, cudaChannelFormatKindUnsigned};
  cudaSurfaceObject_t s;
  SAY(cudaMallocArray(&a, &three, 4, 4));
  SAY(cudaMallocArray(&a, &f4, 0, 4));
  SAY(cudaMallocArray(&a, &f4, 1 << 20, 4));
  SAY(cudaMalloc3DArray(&a, &f4, {4, 5, 6}, cudaArrayCubemap));
  auto res = array(f4, {4, 4, 0});
  SAY(cudaCreateSurfaceObject(&s, &res));
  SAY(cudaMemcpy2DToArray(current, 16, 0, data, 64, 64, 1, cudaMemcpyHostToDevice));
  SAY(cudaMemcpy2DToArray(current, 0, 0, data, 64, 64, 1, cudaMemcpyDeviceToHost));
  res = {cudaResourceTypePitch2D};
  res.res.pitch2D = {in, f4, 2, 2, 48};
  run("odd pitch", T2, res, mode(1, 0, 0));
  for (int skip : {1, 2, 16}) {
    res.res.pitch2D = {in + skip, f4, 2, 2, 64};
    run(NAME("pitched from %d", skip), Query, res, mode(1, 0, 0));
  }
  res = {cudaResourceTypeLinear};
  res.res.linear = {in + 1, f4, 64};
  run("linear from 1", Query, res, mode(1, 0, 0));
  res.res.linear = {in, f4, 1 << 16};
  run("linear too long", Query, res, mode(1, 0, 0));
}

int main(int argc, char **argv) {
  if (argc > 2) dump = fopen(argv[2], "ab");
  CK(cudaMalloc(&in, sizeof coords));
  CK(cudaMalloc(&out, sizeof results));
#define GROUP(f) if (!strcmp(argv[1], #f)) f()
  GROUP(weights); GROUP(shapes); GROUP(mismatches); GROUP(formats); GROUP(mipmaps); GROUP(surfaces); GROUP(forms); GROUP(calls); GROUP(mistakes);
  CK(cudaFreeArray(current));
  CK(cudaFree(in));
  CK(cudaFree(out));
}
