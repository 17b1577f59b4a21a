// One mistake with a texture or a surface for each argument, and none for "clean".
#include <stdio.h>
#include <string.h>

__global__ void look(cudaTextureObject_t t, float x, float *out) { *out = 2 * tex2D<float>(t, x, 0.5f); }
__global__ void fetch(cudaTextureObject_t t, int x, float *out) { *out = tex1Dfetch<float>(t, x); }
__global__ void put(cudaSurfaceObject_t s, int x) { surf2Dwrite(float(threadIdx.x), s, x, 0); }
__global__ void get(cudaSurfaceObject_t s, int x, float *out) { *out = 2 * surf2Dread<float>(s, x, 0); }

int main(int, char **argv) {
  auto is = [=](const char *name) { return !strcmp(argv[1], name); };
  float *out, row[4] = {1, 2, 3, 4};
  cudaMalloc(&out, sizeof row);
  cudaMemset(out, 0, sizeof row);
  auto format = cudaCreateChannelDesc<float>();
  cudaArray_t array;
  cudaMallocArray(&array, &format, 8, 2, cudaArraySurfaceLoadStore);
  cudaMemcpy2DToArray(array, 0, 0, row, sizeof row, sizeof row, 1, cudaMemcpyHostToDevice);
  cudaResourceDesc res = {cudaResourceTypeArray};
  res.res.array.array = array;
  cudaTextureDesc desc = {};
  desc.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t t, linear;
  cudaSurfaceObject_t s;
  cudaCreateTextureObject(&t, &res, &desc, nullptr);
  cudaCreateSurfaceObject(&s, &res);
  res = {cudaResourceTypeLinear};
  res.res.linear = {out, format, 2 * sizeof row};
  cudaCreateTextureObject(&linear, &res, &desc, nullptr);

  if (is("clean")) {
    look<<<1, 1>>>(t, 3.5f, out); // its unwritten neighbours have no weight
    look<<<1, 1>>>(t, -99, out);
    fetch<<<1, 1>>>(linear, 99, out);
    put<<<1, 1>>>(s, 16);
    look<<<1, 1>>>(t, 4, out);
    get<<<1, 1>>>(s, 16, out);
  }
  if (is("destroyed")) cudaDestroyTextureObject(t), look<<<1, 1>>>(t, 0, out);
  if (is("destroyed twice")) cudaDestroyTextureObject(t);
  if (is("freed")) cudaFreeArray(array), look<<<1, 1>>>(t, 0, out);
  if (is("null")) look<<<1, 1>>>(0, 0, out);
  if (is("wild")) look<<<1, 1>>>(cudaTextureObject_t(out), 0, out);
  if (is("surface as texture")) look<<<1, 1>>>(s, 0, out);
  if (is("wrong shape")) fetch<<<1, 1>>>(t, 0, out);
  if (is("short")) fetch<<<1, 1>>>(linear, 4, out);
  if (is("trap")) put<<<1, 1>>>(s, 32);
  if (is("misaligned")) put<<<1, 1>>>(s, 1);
  if (is("race")) put<<<1, 2>>>(s, 0);
  if (is("unwritten texel")) look<<<1, 1>>>(t, 4, out);
  if (is("unwritten surface")) get<<<1, 1>>>(s, 16, out);

  // Destroying an object while its kernel may still be running is common, and harmless.
  cudaDestroyTextureObject(t);
  cudaDestroyTextureObject(linear);
  cudaDestroySurfaceObject(s);
  if (!is("leak")) cudaFreeArray(array);
  cudaFree(out);
}
