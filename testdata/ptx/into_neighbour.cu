// Marks the first column, taking a pitch in bytes for one in elements. On a GPU, rows 1 and on
// land in whatever was allocated next.
__global__ void mark_column(int *image, int pitch, const int *marks) {
    image[threadIdx.x * pitch] = marks[threadIdx.x];
}

__global__ void mark_column_fixed(int *image, int pitch, const int *marks) {
    image[threadIdx.x * (pitch / sizeof(int))] = marks[threadIdx.x];
}
