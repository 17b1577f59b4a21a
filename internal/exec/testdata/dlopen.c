/* A client that opens the driver itself, finds its functions by version, and launches in the style of CUDA 3. */
#include <dlfcn.h>
#include <stdio.h>

typedef unsigned long long word;

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".entry scale(.param .u64 out, .param .f32 x, .param .u32 n) { .reg .u64 p; .reg .f32 a, b;\n"
    ".reg .u32 i; ld.param.u64 p, [out]; ld.param.f32 a, [x]; ld.param.u32 i, [n];\n"
    "cvt.rn.f32.u32 b, i; mul.f32 a, a, b; red.add.f32 [p], a; }";

static int (*find)(const char *name, void **function, int version, word flags, int *status);

#define CALL(name, parameters, ...) do { \
    int (*function) parameters; \
    if (find(#name, (void **)&function, 12000, 2, NULL) || function(__VA_ARGS__)) return puts(#name " failed"); \
} while (0)

int main(void) {
    void *context, *module, *kernel;
    word out;
    float result;
    find = dlsym(dlopen("libcuda.so", RTLD_NOW), "cuGetProcAddress_v2");
    CALL(cuInit, (int), 0);
    CALL(cuCtxCreate, (void **, void *, int, int, int), &context, NULL, 0, 0, 0);
    CALL(cuModuleLoadData, (void **, const char *), &module, ptx);
    CALL(cuModuleGetFunction, (void **, void *, const char *), &kernel, module, "scale");
    CALL(cuMemAlloc, (word *, word), &out, sizeof result);
    CALL(cuFuncSetBlockShape, (void *, int, int, int), kernel, 2, 1, 1);
    CALL(cuMemsetD32, (word, int, word), out, 0, 1);
    CALL(cuParamSetv, (void *, int, void *, int), kernel, 0, &out, sizeof out);
    CALL(cuParamSetf, (void *, int, float), kernel, 8, 1.5f);
    CALL(cuParamSeti, (void *, int, int), kernel, 12, 7);
    CALL(cuParamSetSize, (void *, int), kernel, 16);
    CALL(cuLaunchGrid, (void *, int, int), kernel, 1, 2);
    CALL(cuMemcpyDtoH, (void *, word, word), &result, out, sizeof result);
    printf("%g\n", result);
}
