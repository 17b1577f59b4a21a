// A kernel copies a pixel with an unset alpha to a surface. The argument says how another then reads it.
#include <string.h>

__global__ void paint(cudaSurfaceObject_t s, uchar4 *pixel) { surf2Dwrite(*pixel, s, 0, 0); }
__global__ void look(cudaTextureObject_t t, bool alpha, int *out) {
  uchar4 p = tex2D<uchar4>(t, 0, 0);
  *out = 3 * (alpha ? p.w : p.x + p.z);
}
__global__ void gather(cudaTextureObject_t t, bool alpha, int *out) {
  *out = 3 * (alpha ? tex2Dgather<uchar4>(t, 0, 0, 3).x : tex2Dgather<uchar4>(t, 0, 0, 1).w);
}
__global__ void get(cudaSurfaceObject_t s, bool alpha, int *out) {
  uchar4 p = surf2Dread<uchar4>(s, 0, 0);
  *out = 3 * (alpha ? p.w : p.y);
}

int main(int argc, char **argv) {
  uchar4 *pixel;
  int *out;
  cudaMalloc(&pixel, sizeof *pixel);
  cudaMalloc(&out, sizeof *out);
  cudaMemset(pixel, 1, 3);
  auto format = cudaCreateChannelDesc<uchar4>();
  cudaResourceDesc res = {cudaResourceTypeArray};
  cudaMallocArray(&res.res.array.array, &format, 1, 1, cudaArraySurfaceLoadStore | cudaArrayTextureGather);
  cudaTextureDesc desc = {};
  cudaTextureObject_t t;
  cudaSurfaceObject_t s;
  cudaCreateTextureObject(&t, &res, &desc, nullptr);
  cudaCreateSurfaceObject(&s, &res);
  paint<<<1, 1>>>(s, pixel);
  bool alpha = argc > 2;
  if (!strcmp(argv[1], "look")) look<<<1, 1>>>(t, alpha, out);
  if (!strcmp(argv[1], "gather")) gather<<<1, 1>>>(t, alpha, out);
  if (!strcmp(argv[1], "get")) get<<<1, 1>>>(s, alpha, out);
  return cudaDeviceSynchronize();
}
