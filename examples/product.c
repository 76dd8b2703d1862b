/* Multiplies two small matrices, on the device that MINITENSOR_DEVICE names or else the CPU. */
#include <minitensor.h>
#include <stdio.h>

int main(void) {
    const float values[] = {1, 2, 3, 4, 5, 6};
    mt_tensor *a, *t;
    mt_device device = MT_CPU;
    const mt_scope scope = mt_scope_begin(); /* it owns the tensors, and keeps the first failure */
    mt_device_default(&device);
    mt_from_host(device, MT_FLOAT32, 2, (int64_t[]){2, 3}, values, sizeof values, &a);
    mt_transpose(a, &t);
    mt_matmul(a, t, NULL, &t);
    mt_print(t);
    if (mt_scope_end(scope, NULL, NULL) == MT_OK) return 0;
    fprintf(stderr, "%s\n", mt_last_error());
    return 1;
}
