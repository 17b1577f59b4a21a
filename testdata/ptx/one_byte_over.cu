// Copies text and terminates it, into a buffer with no room for the terminator.
__global__ void copy_text(char *to, const char *from, int length) {
    int i = threadIdx.x;
    if (i < length) to[i] = from[i];
    if (i == length) to[i] = 0;
}
