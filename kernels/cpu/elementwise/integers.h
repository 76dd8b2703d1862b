/* Comparisons, choices and integer arithmetic: plain loops, which the compiler vectorises. */
#include "kernels/cpu/elementwise/plain.h"

/* Square and multiply, a bit of every exponent at a time, in the narrowest lanes that will do. */
#define RAISE_AS(Word)                                                                             \
    for (int64_t done = 0; done < count; done += AT_ONCE) {                                        \
        Word bases[AT_ONCE], exponents[AT_ONCE], powers[AT_ONCE], any_left = 1;                    \
        int64_t length = minimum(AT_ONCE, count - done);                                           \
        for (int64_t i = 0; i < length; i++) {                                                     \
            bases[i] = ((const Word *)a)[done + i];                                                \
            exponents[i] = ((const Word *)b)[done + i];                                            \
            powers[i] = 1;                                                                         \
        }                                                                                          \
        while (any_left) {                                                                         \
            any_left = 0;                                                                          \
            for (int64_t i = 0; i < length; i++) {                                                 \
                powers[i] *= (Word)(((bases[i] - 1) & (0 - (exponents[i] & 1))) + 1);              \
                bases[i] *= bases[i];                                                              \
                any_left |= exponents[i] >>= 1;                                                    \
            }                                                                                      \
        }                                                                                          \
        memcpy((Word *)out + done, powers, length * sizeof(Word));                                 \
    }

static void raise_integers(mt_dtype dtype, void *out, const void *a, const void *b, int64_t count) {
    enum { AT_ONCE = 512 };
    if (dtype_size(dtype) == 1) RAISE_AS(uint8_t);
    if (dtype_size(dtype) == 2) RAISE_AS(uint16_t);
    if (dtype_size(dtype) == 4) RAISE_AS(uint32_t);
    if (dtype_size(dtype) == 8) RAISE_AS(uint64_t);
}

INLINE void operate_plainly(operation op, mt_dtype dtype, void *out, const void *a, const void *b,
                            int64_t count) {
    if (op == OP_POW) {
        raise_integers(dtype, out, a, b, count);
        return;
    }
    FOR_INDEPENDENT (int64_t i = 0; i < count; i++) {
        if (operation_compares(op))
            ((uint8_t *)out)[i] = compare_elements(op, dtype, a, i, b, i);
        else
            operate_on_integers(op, dtype, out, i, a, i, b, i);
    }
}

INLINE void operate_on_row(mt_dtype dtype, operation op, char *const data[], int64_t count) {
#define ARITHMETIC(NAME, name, dtypes, ...)                                                        \
    if (op == OP_##NAME && (dtypes) != TAKES_FLOATS && !dtype_is_float(dtype))                     \
        operate_plainly(OP_##NAME, dtype, data[0], data[1], data[operation_inputs(OP_##NAME)],     \
                        count);
#define COMPARISON(NAME, ...)                                                                      \
    if (op == OP_##NAME) operate_plainly(OP_##NAME, dtype, data[0], data[1], data[2], count);
    EACH_HOT(ARITHMETIC)
    EACH_COMPARISON(COMPARISON)
#undef ARITHMETIC
#undef COMPARISON
}

/* Both are loaded first, or the compiler would branch to spare a load. */
#define CHOOSE_AS(Word)                                                                            \
    FOR_INDEPENDENT (int64_t i = 0; i < count; i++) {                                              \
        Word first = ((const Word *)a)[i], second = ((const Word *)b)[i];                          \
        ((Word *)out)[i] = second ^ ((first ^ second) & (Word)(0 - (Word)(condition[i] != 0)));    \
    }

static void choose(int64_t size, void *out, const void *a, const void *b, const char *condition,
                   int64_t count) {
    switch (size) {
    case 1: CHOOSE_AS(uint8_t); break;
    case 2: CHOOSE_AS(uint16_t); break;
    case 4: CHOOSE_AS(uint32_t); break;
    default: CHOOSE_AS(uint64_t);
    }
}

static void plain_elementwise(operation op, mt_dtype dtype, const elementwise_rows *r) {
    for (int64_t row = 0; row < r->rows; row++) {
        char *data[WALK_OPERANDS] = {NULL};
        for (int i = 0; i <= operation_inputs(op); i++)
            data[i] = r->data[i] + row * r->pitch[i];
        if (op == OP_WHERE) {
            choose(dtype_size(dtype), data[0], data[1], data[2], data[3], r->columns);
            continue;
        }
#define ROW(constant, ...)                                                                         \
    if (dtype == (constant)) operate_on_row(constant, op, data, r->columns);
        EACH_PLAIN_DTYPE(ROW)
        BOOL_DTYPE(ROW)
#undef ROW
    }
}
