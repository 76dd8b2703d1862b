/* The quickest check of a new container: the sum of 1000×1000 normals. */
#include <minitensor.h>
#include <stdio.h>

int main(void) {
    mt_tensor *t;
    mt_device device = MT_CPU;
    mt_rng rng;
    const mt_scope scope = mt_scope_begin();
    mt_device_default(&device);
    mt_rng_seed(&rng, 1, 2);
    mt_empty(device, MT_FLOAT32, 2, (int64_t[]){1000, 1000}, &t);
    mt_random_normal(&rng, 0, 1, t);
    mt_sum(t, MT_ALL_AXES, NULL, 0, &t);
    mt_print(t);
    if (mt_scope_end(scope, NULL, NULL) == MT_OK) return 0;
    fprintf(stderr, "%s\n", mt_last_error());
    return 1;
}
