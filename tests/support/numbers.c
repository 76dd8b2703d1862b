/* A plain model of the dtypes, in double. */
#include "tests/support/numbers.h"

const mt_dtype all_dtypes[13] = {MT_FLOAT32, MT_FLOAT64, MT_FLOAT16, MT_BFLOAT16, MT_INT32,
                                 MT_INT64,   MT_UINT8,   MT_BOOL,    MT_INT8,     MT_INT16,
                                 MT_UINT16,  MT_UINT32,  MT_UINT64};
const mt_dtype float_dtypes[4] = {MT_FLOAT32, MT_FLOAT64, MT_FLOAT16, MT_BFLOAT16};

uint64_t random_word(void) {
    static _Thread_local uint64_t state = 0x2545f4914f6cdd1d;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

int64_t random_in(int64_t low, int64_t high) {
    return low + (int64_t)((random_word() >> 8) % (uint64_t)(high - low + 1));
}

bool is_float(mt_dtype dtype) {
    return dtype == MT_FLOAT32 || dtype == MT_FLOAT64 || dtype == MT_FLOAT16 ||
           dtype == MT_BFLOAT16;
}

static int fraction_bits(mt_dtype dtype) {
    return dtype == MT_FLOAT64 ? 52 : dtype == MT_FLOAT32 ? 23 : dtype == MT_FLOAT16 ? 10 : 7;
}

static int half_bias(mt_dtype dtype) {
    return dtype == MT_FLOAT16 ? 15 : 127;
}

/* Subnormals share the least exponent. */
static int half_exponent(mt_dtype dtype, double value) {
    int least = 1 - half_bias(dtype);
    return value == 0 || ilogb(value) < least ? least : ilogb(value);
}

double unit_roundoff(mt_dtype dtype) {
    return is_float(dtype) ? ldexp(1, -fraction_bits(dtype) - 1) : 0;
}

static double clamped(double value, double low, double high) {
    return isnan(value) ? 0 : fmin(fmax(trunc(value), low), high);
}

double rounded_to(mt_dtype dtype, double value) {
    switch (dtype) {
    case MT_FLOAT64: return value;
    case MT_FLOAT32: return (float)value;
    case MT_INT32: return clamped(value, INT32_MIN, INT32_MAX);
    case MT_INT64: return clamped(value, -0x1p63, 0x1p63);
    case MT_INT8: return clamped(value, INT8_MIN, INT8_MAX);
    case MT_INT16: return clamped(value, INT16_MIN, INT16_MAX);
    case MT_UINT16: return clamped(value, 0, UINT16_MAX);
    case MT_UINT32: return clamped(value, 0, UINT32_MAX);
    case MT_UINT64: return clamped(value, 0, 0x1p64);
    case MT_UINT8: return clamped(value, 0, 255);
    case MT_BOOL: return value != 0;
    default: break;
    }
    if (!isfinite(value)) return value;
    int last_place = half_exponent(dtype, value) - fraction_bits(dtype);
    value = ldexp(rint(ldexp(value, -last_place)), last_place);
    return half_exponent(dtype, value) > half_bias(dtype) ? copysign(INFINITY, value) : value;
}

double get_value(mt_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case MT_FLOAT64: return ((const double *)data)[index];
    case MT_FLOAT32: return ((const float *)data)[index];
    case MT_INT32: return ((const int32_t *)data)[index];
    case MT_INT8: return (double)((const int8_t *)data)[index];
    case MT_INT16: return (double)((const int16_t *)data)[index];
    case MT_UINT16: return (double)((const uint16_t *)data)[index];
    case MT_UINT32: return (double)((const uint32_t *)data)[index];
    case MT_UINT64: return (double)((const uint64_t *)data)[index];
    case MT_INT64: return (double)((const int64_t *)data)[index];
    case MT_UINT8:
    case MT_BOOL: return ((const uint8_t *)data)[index];
    default: break;
    }
    int bits = ((const uint16_t *)data)[index], places = fraction_bits(dtype),
        bias = half_bias(dtype);
    int exponent = (bits & 0x7fff) >> places, fraction = bits & ((1 << places) - 1);
    double size = exponent == 2 * bias + 1 ? (fraction ? NAN : INFINITY)
                  : exponent == 0          ? ldexp(fraction, 1 - bias - places)
                                  : ldexp(fraction + (1 << places), exponent - bias - places);
    return bits & 0x8000 ? -size : size;
}

double wrapped_to(mt_dtype dtype, double value) {
    if (is_float(dtype) || dtype == MT_BOOL) return rounded_to(dtype, value);
    const uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return get_value(dtype, &bits, 0);
}

void set_value(mt_dtype dtype, void *data, int64_t index, double value) {
    switch (dtype) {
    case MT_FLOAT64: ((double *)data)[index] = value; return;
    case MT_FLOAT32: ((float *)data)[index] = (float)value; return;
    case MT_INT32: ((int32_t *)data)[index] = (int32_t)value; return;
    case MT_INT8: ((int8_t *)data)[index] = (int8_t)value; return;
    case MT_INT16: ((int16_t *)data)[index] = (int16_t)value; return;
    case MT_UINT16: ((uint16_t *)data)[index] = (uint16_t)value; return;
    case MT_UINT32: ((uint32_t *)data)[index] = (uint32_t)value; return;
    case MT_UINT64: ((uint64_t *)data)[index] = (uint64_t)value; return;
    case MT_INT64: ((int64_t *)data)[index] = (int64_t)value; return;
    case MT_UINT8:
    case MT_BOOL: ((uint8_t *)data)[index] = (uint8_t)value; return;
    default: break;
    }
    int places = fraction_bits(dtype), bias = half_bias(dtype),
        bits = (2 * bias + 1) << places | (isnan(value) ? 1 : 0);
    if (isfinite(value)) {
        int exponent = half_exponent(dtype, value);
        bits = ((exponent + bias - 1) << places) + (int)ldexp(fabs(value), places - exponent);
    }
    ((uint16_t *)data)[index] = (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

double random_value(mt_dtype dtype) {
    if (is_float(dtype)) return rounded_to(dtype, (double)(int64_t)random_word() * 0x1p-62);
    if (dtype == MT_BOOL) return (double)random_in(0, 1);
    return (double)random_in((int64_t)rounded_to(dtype, -1000), (int64_t)rounded_to(dtype, 1000));
}
