/* Uses of cuBLAS that need no toolkit to build. The first argument names one. With -DREPLACEMENT it is a library
 * that defines cublasSscal, as a user's replacement does. */
#ifdef REPLACEMENT
int cublasSscal_v2() { return 42; }
#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma weak cudaMalloc
#pragma weak cudaFree
#pragma weak cudaMemcpy
#pragma weak cudaDeviceSynchronize
#pragma weak cudaStreamCreateWithFlags
#pragma weak cudaStreamBeginCapture
#pragma weak cudaStreamEndCapture
#pragma weak cudaGraphInstantiate
#pragma weak cudaGraphLaunch
#define WEAK __attribute__((weak)) int
int cudaMalloc(void *, size_t), cudaFree(void *), cudaMemcpy(void *, const void *, size_t, int), cudaDeviceSynchronize(void);
int cudaStreamCreateWithFlags(void **, int), cudaStreamBeginCapture(void *, int), cudaStreamEndCapture(void *, void **);
int cudaGraphInstantiate(void **, void *, long), cudaGraphLaunch(void *, void *);
WEAK cublasCreate_v2(void **);
WEAK cublasDestroy_v2(void *);
WEAK cublasLtLoggerForceDisable(void);
WEAK cublasSetStream_v2(void *, void *);
WEAK cublasSscal_v2(void *, int, const float *, float *, int);
WEAK cublasSdot_v2(void *, int, float *, int, float *, int, float *);
WEAK cublasScopy_v2(void *, int, float *, int, float *, int);
WEAK cublasSswap_v2(void *, int, float *, int, float *, int);
WEAK cublasStbmv_v2(void *, int, int, int, int, int, float *, int, float *, int);
WEAK cublasStpsv_v2(void *, int, int, int, int, float *, float *, int);
WEAK cublasChemv_v2(void *, int, int, const float *, float *, int, float *, int, const float *, float *, int);
WEAK cublasSsyrk_v2(void *, int, int, int, int, const float *, float *, int, const float *, float *, int);
WEAK cublasSgemm_v2(void *, int, int, int, int, int, const float *, float *, int, float *, int, const float *, float *, int);
WEAK cublasSgemmBatched(void *, int, int, int, int, int, const float *, void *, int, void *, int, const float *, void *, int, int);
WEAK cusolverDnCreate(void **);
WEAK cusolverDnCpotrf(void *, int, int, float *, int, float *, int, float *);
WEAK cusparseCreate(void **);
WEAK cusparseCreateCsr(void **, long, long, long, int *, int *, float *, int, int, int, int);
WEAK cusparseCreateDnVec(void **, long, float *, int);
WEAK cusparseCreateSpVec(void **, long, long, int *, float *, int, int, int);
WEAK cusparseGather(void *, void *, void *);
WEAK cusparseScatter(void *, void *, void *);
WEAK cusparseSpMatSetAttribute(void *, int, int *, size_t);
WEAK cusparseSpSV_createDescr(void **);
WEAK cusparseSpSV_analysis(void *, int, const float *, void *, void *, void *, int, int, void *, void *);
WEAK cusparseSpSV_solve(void *, int, const float *, void *, void *, void *, int, int, void *);

enum { INDEX_32I = 2, R_32F = 0, DIAG_TYPE = 1 };
enum { LOWER = 0, UPPER = 1, NON_UNIT = 0, UNIT = 1, ANY_DIRECTION = 4 };
static const float zero[2], one[2] = {1}, two = 2;
static void *h;

/* Returns device memory with a float for each character: a digit's value, or unwritten for a dot. */
static float *array(const char *pattern) {
    float *p;
    cudaMalloc(&p, strlen(pattern) * sizeof *p);
    for (int i = 0; pattern[i]; i++) {
        if (pattern[i] != '.') cudaMemcpy(p + i, &(float){pattern[i] - '0'}, sizeof *p, ANY_DIRECTION);
    }
    return p;
}

static void print(float *p, int n) {
    float values[8];
    cudaMemcpy(values, p, n * sizeof *p, ANY_DIRECTION);
    for (int i = 0; i < n; i++) printf("%g ", values[i]);
}

/* Each call is given only the elements that it may read, and no room after the last that it may touch. */
static void exact(int diag) {
    float *c = array("....."), *x = array("1.1.1"), *y = array("....");
    cublasSgemm_v2(h, 0, 0, 2, 2, 2, one, array("12.34"), 3, array("10..01"), 4, zero, c, 3);
    print(c + 3, 2);
    cublasSgemm_v2(h, 0, 0, 2, 2, 2, zero, NULL, 2, NULL, 2, &two, c, 3);
    cublasStbmv_v2(h, UPPER, 0, diag, 3, 1, array("..2.3."), 2, x, 2);
    print(x, 1);
    cublasStpsv_v2(h, LOWER, 0, UNIT, 3, array(".11.1"), x, -2);
    print(x, 1);
    cublasChemv_v2(h, LOWER, 2, one, array("1.23..4."), 2, array("1010"), 1, zero, y, 1);
    print(y, 4);
    c = array("1.11");
    cublasSsyrk_v2(h, UPPER, 0, 2, 1, one, array("12"), 2, one, c, 2);
    print(c + 2, 2);
}

static int *indices(const int *values, int n) {
    int *p;
    cudaMalloc(&p, n * sizeof *p);
    cudaMemcpy(p, values, n * sizeof *p, ANY_DIRECTION);
    return p;
}

/* An unwritten element is copied, swapped, gathered and scattered. Then n elements are used, of which it is the third. */
static void moved(int n) {
    float *copy = array("999"), *swapped = array("888"), *result = array("777"), sum;
    void *sparse, *from, *picked, *to;
    cublasScopy_v2(h, 3, array(".21"), 1, copy, -1);
    cublasSswap_v2(h, 3, swapped, 1, copy, 1);
    cusparseCreate(&sparse);
    cusparseCreateDnVec(&from, 3, swapped, R_32F), cusparseCreateDnVec(&to, 3, result, R_32F);
    cusparseCreateSpVec(&picked, 3, 2, indices((int[]){1, 2}, 2), array("66"), INDEX_32I, 0, R_32F);
    cusparseGather(sparse, from, picked), cusparseScatter(sparse, picked, to);
    cublasSdot_v2(h, n, result, 1, copy, 1, &sum);
    printf("%g", sum);
}

/* Solves with the lower triangle of a full matrix, in which only the value below the diagonal is written. */
static void sparse_triangle(int diag) {
    void *sparse, *a, *x, *y, *plan, *buffer;
    float *solution = array("..");
    cudaMalloc(&buffer, 1 << 16);
    cusparseCreate(&sparse), cusparseSpSV_createDescr(&plan);
    cusparseCreateCsr(&a, 2, 2, 4, indices((int[]){0, 2, 4}, 3), indices((int[]){0, 1, 0, 1}, 4), array("..3."), INDEX_32I, INDEX_32I, 0, R_32F);
    cusparseSpMatSetAttribute(a, DIAG_TYPE, &diag, sizeof diag);
    cusparseCreateDnVec(&x, 2, array("15"), R_32F), cusparseCreateDnVec(&y, 2, solution, R_32F);
    cusparseSpSV_analysis(sparse, 0, one, a, x, y, R_32F, 0, plan, buffer);
    cusparseSpSV_solve(sparse, 0, one, a, x, y, R_32F, 0, plan);
    print(solution, 2);
}

static void cholesky(const char *matrix) {
    void *solver;
    float *a = array(matrix);
    cusolverDnCreate(&solver);
    cusolverDnCpotrf(solver, LOWER, 2, a, 2, array("...."), 2, array("."));
    print(a + 6, 1);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

/* Prints the seconds that cuBLAS takes, and those that loops take in the order that suits the cache. */
static int race_the_loops(int repeats) {
    enum { N = 1024 };
    static float a[N][N], b[N][N], c[N][N], got[N][N];
    float *da, *db, *dc;
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = i % 7 - 3, b[i / N][i % N] = i % 5 - 2;
    cudaMalloc(&da, sizeof a), cudaMalloc(&db, sizeof b), cudaMalloc(&dc, sizeof c);
    cudaMemcpy(da, a, sizeof a, ANY_DIRECTION), cudaMemcpy(db, b, sizeof b, ANY_DIRECTION);
    double library = 0, loops = 0;
    while (repeats--) {
        double start = now();
        cublasSgemm_v2(h, 0, 0, N, N, N, one, da, N, db, N, zero, dc, N);
        cudaDeviceSynchronize();
        double middle = now();
        memset(c, 0, sizeof c);
        for (int j = 0; j < N; j++)
            for (int k = 0; k < N; k++)
                for (int i = 0; i < N; i++) c[j][i] += a[k][i] * b[j][k];
        library += middle - start, loops += now() - middle;
    }
    printf("%g %g\n", library, loops);
    cudaMemcpy(got, dc, sizeof got, ANY_DIRECTION);
    cudaFree(da), cudaFree(db), cudaFree(dc);
    return memcmp(got, c, sizeof c) != 0;
}

#define IS(name) (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    cublasCreate_v2(&h);
    if (IS("time")) return race_the_loops(atoi(argv[2]));
    float *x = array("1234"), host[4] = {0};
    void *stream, *graph, *executable;
    cudaStreamCreateWithFlags(&stream, 1);
    if (IS("exact")) exact(UNIT);
    if (IS("diagonal")) exact(NON_UNIT);
    if (IS("moved") || IS("moved-and-used")) moved(IS("moved") ? 2 : 3);
    if (IS("sparse-triangle") || IS("sparse-diagonal")) sparse_triangle(IS("sparse-triangle") ? UNIT : NON_UNIT);
    if (IS("hermitian")) cholesky("4.20..5.");
    if (IS("imaginary")) cholesky("4.2...5.");
    if (IS("lda")) cublasSgemm_v2(h, 0, 0, 2, 1, 2, one, x, 3, x, 2, zero, array(".."), 2);
    if (IS("short-lda")) {
        float *c = array("..");
        printf("%d", cublasSgemm_v2(h, 0, 0, 2, 1, 2, one, x, 1, x, 2, zero, c, 2));
        cublasSscal_v2(h, 2, &two, c, 1); /* that C stays unwritten is no second bug */
    }
    if (IS("beta")) cublasSgemm_v2(h, 0, 0, 2, 1, 2, one, x, 2, x, 2, one, array(".."), 2);
    if (IS("host")) cublasSscal_v2(h, 4, &two, host, 1);
    if (IS("device-alpha")) cublasSscal_v2(h, 4, x, x, 1);
    if (IS("misaligned")) cublasSscal_v2(h, 2, &two, (float *)((char *)x + 2), 1);
    if (IS("freed")) cudaFree(x), cublasSdot_v2(h, 4, x, 1, x, 1, host);
    if (IS("destroyed")) cublasDestroy_v2(h), printf("%d", cublasSscal_v2(h, 4, &two, x, 1));
    if (IS("member")) {
        float *members[] = {array("1234"), array("123")}, *pointers = array("....");
        cudaMemcpy(pointers, members, sizeof members, ANY_DIRECTION);
        cublasSgemmBatched(h, 0, 0, 2, 2, 0, one, NULL, 2, NULL, 1, zero, pointers, 2, 2);
    }
    if (IS("race") || IS("interleaved")) {
        cudaDeviceSynchronize();
        cublasSscal_v2(h, 2, &two, x, 2);
        cublasSetStream_v2(h, stream);
        cublasSscal_v2(h, 2, &two, x + IS("interleaved"), 2);
    }
    if (IS("graph")) {
        float factor = 2; /* which is read at the call */
        cudaDeviceSynchronize();
        cublasSetStream_v2(h, stream);
        cudaStreamBeginCapture(stream, 0);
        cublasSscal_v2(h, 4, &factor, x, 1);
        cudaStreamEndCapture(stream, &graph);
        factor = 0;
        cudaGraphInstantiate(&executable, graph, 0);
        cudaGraphLaunch(executable, stream), cudaGraphLaunch(executable, stream);
        cublasSdot_v2(h, 2, x, 1, x, 1, host);
        printf("%g", host[0]);
    }
    if (IS("absent")) printf("%d", cublasLtLoggerForceDisable());
    if (IS("scal")) printf("%d", cublasSscal_v2(h, 4, &two, x, 1));
    return cudaDeviceSynchronize();
}
#endif
