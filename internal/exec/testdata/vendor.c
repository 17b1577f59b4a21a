/* A mock of one of NVIDIA's libraries, which start by asking for the driver's private tables, and a user of it. */
#ifdef LIBRARY
int cuGetExportTable(const void **table, const void *id);

int cufftCreate(void **handle) { return cuGetExportTable((const void **)handle, "0123456789abcdef"); }
#elif defined BLAS
__attribute__((weak)) int cublasCreate_v2(void **handle);

int main(void) { return cublasCreate_v2(0); }
#else
int cufftCreate(void **handle);

int main(void) {
    void *handle;
    return cufftCreate(&handle);
}
#endif
