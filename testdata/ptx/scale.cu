// Correct kernels, for launches that give them the wrong memory.
struct Span { int length; float *data; };

__global__ void scale(float *x, float factor) { x[threadIdx.x] *= factor; }

__global__ void scale_span(Span span, float factor) {
    if (threadIdx.x < span.length) span.data[threadIdx.x] *= factor;
}

__global__ void scale_spans(const Span *spans, float factor) {
    Span span = spans[blockIdx.x];
    if (threadIdx.x < span.length) span.data[threadIdx.x] *= factor;
}
