// Sums bytes a word at a time. The last word sticks out unless the length is a multiple of four.
__global__ void checksum(const unsigned char *data, int length, unsigned *sum) {
    int at = 4 * threadIdx.x;
    if (at >= length) return;
    unsigned word = *(const unsigned *)(data + at);
    for (int k = 0; k < min(4, length - at); k++) atomicAdd(sum, word >> 8 * k & 255);
}

__global__ void checksum_fixed(const unsigned char *data, int length, unsigned *sum) {
    int at = 4 * threadIdx.x;
    for (int k = at; k < min(at + 4, length); k++) atomicAdd(sum, data[k]);
}
