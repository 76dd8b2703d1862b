/* Sorting and searching. An item is an element's key above its position, so all items differ, and
 * their order is the stable one. Items are 64 bits, or 128 if they are wide. */
#include <string.h>

#include "lib/cpu/cpu.h"

enum { SHORT = 48, LONG = 1 << 12, WIDEST_DIGIT = 11, CHUNK = 32, VALUES_PER_THREAD = 1 << 13 };

typedef unsigned __int128 item;

INLINE int half_bits(bool is_wide) {
    return is_wide ? 64 : 32;
}

INLINE item get(bool is_wide, const void *items, int64_t i) {
    return is_wide ? ((const item *)items)[i] : ((const uint64_t *)items)[i];
}

INLINE void set(bool is_wide, void *items, int64_t i, item value) {
    if (is_wide)
        ((item *)items)[i] = value;
    else
        ((uint64_t *)items)[i] = (uint64_t)value;
}

INLINE uint64_t key_of(bool is_wide, item value) {
    return is_wide ? (uint64_t)(value >> 64) : (uint64_t)value >> 32;
}

INLINE void insertion_sort(bool is_wide, void *items, int64_t count) {
    for (int64_t i = 1, j; i < count; i++) {
        const item next = get(is_wide, items, i);
        for (j = i; j > 0 && get(is_wide, items, j - 1) > next; j--)
            set(is_wide, items, j, get(is_wide, items, j - 1));
        set(is_wide, items, j, next);
    }
}

/* By the keys' digits, lowest first. The items are in the order of their positions. It gives the
 * list that they end in. */
INLINE void *radix_sort(bool is_wide, void *items, void *spare, int64_t count) {
    const int bits = count < LONG ? 8 : WIDEST_DIGIT;
    const uint64_t mask = (1u << bits) - 1;
    for (int shift = 0; shift < half_bits(is_wide); shift += bits) {
        int64_t starts[1 << WIDEST_DIGIT];
        memset(starts, 0, sizeof *starts << bits);
        for (int64_t i = 0; i < count; i++)
            starts[key_of(is_wide, get(is_wide, items, i)) >> shift & mask]++;
        if (starts[key_of(is_wide, get(is_wide, items, 0)) >> shift & mask] == count) continue;
        for (int64_t digit = 0, before = 0; digit < 1 << bits; digit++) {
            const int64_t own = starts[digit];
            starts[digit] = before;
            before += own;
        }
        for (int64_t i = 0; i < count; i++) {
            const item next = get(is_wide, items, i);
            set(is_wide, spare, starts[key_of(is_wide, next) >> shift & mask]++, next);
        }
        void *sorted = spare;
        spare = items, items = sorted;
    }
    return items;
}

/* Puts `value` at `hole` or below it, in a heap whose greatest item is first. */
INLINE void sift_down(bool is_wide, void *heap, int64_t count, int64_t hole, item value) {
    for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && get(is_wide, heap, child + 1) > get(is_wide, heap, child);
        if (get(is_wide, heap, child) < value) break;
        set(is_wide, heap, hole, get(is_wide, heap, child));
    }
    set(is_wide, heap, hole, value);
}

/* So few are wanted that keeping them in a heap beats sorting all. */
static bool selects(const sort_job *job) {
    return job->kept <= job->length / 32;
}

static bool has_wide_items(const sort_job *job) {
    return dtype_size(job->dtype) == 8 || job->length > UINT32_MAX;
}

INLINE void make_keys(const sort_job *job, int64_t start, int64_t count, uint64_t *keys) {
    const uint64_t flip = !job->descending              ? 0
                          : dtype_size(job->dtype) == 8 ? UINT64_MAX
                                                        : UINT32_MAX;
#define ROW(constant, ...)                                                                         \
    for (int64_t i = 0; job->dtype == (constant) && i < count; i++)                                \
        keys[i] = order_key(constant, job->in, start + i * job->in_stride) ^ flip;
    EACH_DTYPE(ROW)
#undef ROW
}

/* Whether a chunk of dense float32 has nothing that beats the value at `worst`. Few chunks do. */
static bool loses_whole(const sort_job *job, int64_t start, int64_t first, int64_t worst) {
    typedef float floats __attribute__((vector_size(16), aligned(4)));
    if (job->dtype != MT_FLOAT32 || job->in_stride != 1 || first + CHUNK > job->length)
        return false;
    const float *line = (const float *)job->in + start, sign = job->descending ? 1 : -1;
    const floats *chunk = (const floats *)(line + first);
    __auto_type lose = chunk[0] * sign <= line[worst] * sign;
    FOR_UNROLLED (int i = 1; i < CHUNK / 4; i++)
        lose &= chunk[i] * sign <= line[worst] * sign;
    return lose[0] & lose[1] & lose[2] & lose[3];
}

/* Fills `items` with the line's least `room`. If those are not all, they are a heap. */
INLINE void read_line(bool is_wide, const sort_job *job, int64_t start, void *items, int64_t room) {
    for (int64_t first = 0; first < job->length; first += CHUNK) {
        if (first > room && !is_wide &&
            loses_whole(job, start, first, (uint32_t)get(false, items, 0)))
            continue;
        uint64_t keys[CHUNK] = {0};
        const int64_t count = minimum(CHUNK, job->length - first),
                      filling = minimum(count, room - first);
        make_keys(job, start + first * job->in_stride, count, keys);
        for (int64_t i = 0; i < filling; i++)
            set(is_wide, items, first + i,
                (item)keys[i] << half_bits(is_wide) | (uint64_t)(first + i));
        if (room == job->length || filling == count) continue;
        for (int64_t i = filling >= 0 ? room / 2 : 0; i-- > 0;)
            sift_down(is_wide, items, room, i, get(is_wide, items, i));
        uint64_t limit = key_of(is_wide, get(is_wide, items, 0));
        for (int64_t i = maximum(filling, 0); i < count; i++) {
            if (__builtin_expect(keys[i] >= limit, true)) continue;
            sift_down(is_wide, items, room, 0,
                      (item)keys[i] << half_bits(is_wide) | (uint64_t)(first + i));
            limit = key_of(is_wide, get(is_wide, items, 0));
        }
    }
}

INLINE void sort_line(bool is_wide, const sort_job *job, walk_offsets at, char *scratch) {
    const int64_t count = selects(job) ? job->kept : job->length;
    void *items = scratch;
    read_line(is_wide, job, at.of[1], items, count);
    if (count < job->length) {
        for (int64_t last = count - 1; last > 0; last--) {
            const item greatest = get(is_wide, items, 0);
            sift_down(is_wide, items, last, 0, get(is_wide, items, last));
            set(is_wide, items, last, greatest);
        }
    } else if (count <= SHORT) {
        insertion_sort(is_wide, items, count);
    } else {
        items = radix_sort(is_wide, items, scratch + count * half_bits(is_wide) / 4, count);
    }
    for (int64_t i = 0; i < job->kept; i++) {
        const item next = get(is_wide, items, i);
        job->out[at.of[0] + i * job->out_stride] = is_wide ? (int64_t)next : (uint32_t)next;
    }
}

typedef struct {
    const sort_job *job;
    char *scratch;
    int64_t each;
} sorting;

static void sort_lines(const void *context, int64_t begin, int64_t end, int32_t worker) {
    const sorting *s = context;
    for (int64_t line = begin; line < end; line++) {
        const walk_offsets at = walk_locate(&s->job->lines, line);
        if (has_wide_items(s->job))
            sort_line(true, s->job, at, s->scratch + worker * s->each);
        else
            sort_line(false, s->job, at, s->scratch + worker * s->each);
    }
}

mt_status cpu_plan_sort(UNUSED mt_device device, const sort_job *job, job_plan *plan) {
    const int64_t items = selects(job) ? job->kept : 2 * job->length,
                  threads = cpu_threads_for(job->lines.size * job->length, VALUES_PER_THREAD);
    plan->scratch =
        (scratch_size){0, round_up(items * half_bits(has_wide_items(job)) / 4, CACHE_LINE),
                       (int32_t)minimum(threads, job->lines.size)};
    return MT_OK;
}

mt_status cpu_sort(UNUSED mt_device device, const sort_job *job, const job_plan *plan,
                   scratch_space space) {
    parallel_for(space.threads, job->lines.size, INT64_MAX, sort_lines,
                 &(sorting){job, space.data, plan->scratch.each});
    return MT_OK;
}

static void search_some(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const search_job *job = context;
    for (int64_t i = begin; i < end; i++) {
        const walk_offsets at = walk_locate(&job->elements, i);
#define ROW(constant, ...)                                                                         \
    if (job->dtype == (constant))                                                                  \
        job->out[at.of[0]] = search_position(job, constant, at.of[1], at.of[2]);
        EACH_DTYPE(ROW)
#undef ROW
    }
}

mt_status cpu_search(UNUSED mt_device device, const search_job *job) {
    parallel_for(cpu_threads_for(job->elements.size, VALUES_PER_THREAD / 8), job->elements.size,
                 INT64_MAX, search_some, job);
    return MT_OK;
}
