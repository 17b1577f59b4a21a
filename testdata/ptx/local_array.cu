// Finds the commonest of the digits 0 to 9, with room to count only eight of them.
template <int Bins>
__device__ int commonest(const int *digits, int n) {
    int counts[Bins] = {}, best = 0;
    for (int i = 0; i < n; i++) counts[digits[i]]++;
    for (int d = 1; d < Bins; d++) if (counts[d] > counts[best]) best = d;
    return best;
}

__global__ void mode(const int *digits, int n, int *out) { *out = commonest<8>(digits, n); }

__global__ void mode_fixed(const int *digits, int n, int *out) { *out = commonest<10>(digits, n); }
