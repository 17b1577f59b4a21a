#include <cassert>

// Counts labels, one of which is out of range.
__global__ void count_labels(const int *labels, int classes, int *counts) {
    int label = labels[threadIdx.x];
    assert(label < classes);
    atomicAdd(&counts[label], 1);
}
