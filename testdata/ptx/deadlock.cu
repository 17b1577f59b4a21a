// Hands out a limited number of tickets under a lock, which the thread that finds none left keeps.
__global__ void take_ticket(int *lock, volatile int *taken, int limit) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    if (*taken == limit) return;
    *taken = *taken + 1;
    __threadfence();
    atomicExch(lock, 0);
}

__global__ void take_ticket_fixed(int *lock, volatile int *taken, int limit) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    if (*taken < limit) *taken = *taken + 1;
    __threadfence();
    atomicExch(lock, 0);
}
