// Takes the first node of a list, whose head nothing has set.
struct Node { Node *next; int value; };

__global__ void first_value(Node *const *head, int *out) { *out = *head ? (*head)->value : -1; }
