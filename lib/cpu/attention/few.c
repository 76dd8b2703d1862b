/* A few queries, as in decoding. Memory bounds that, so the rows that share a head of the keys go
 * through it together, by the matrix-vector kernels. A unit is up to MATVEC_ROWS of them. */
#include <string.h>

#include "lib/cpu/attention/attention.h"

enum { SUMMED_AT_ONCE = 512 }; /* keys */

static int64_t rows_of_head(const attention_job *job) {
    return job->heads / job->key_heads * job->queries;
}

int64_t few_units(const attention_job *job) {
    return job->batch * job->key_heads * divide_up(rows_of_head(job), MATVEC_ROWS);
}

/* For the rows' scores. It follows the blocks' scratch. */
int64_t few_scratch_bytes(const attention_job *job) {
    return round_up(MATVEC_ROWS * job->keys * dtype_size(dtype_accumulator(job->dtype)),
                    CACHE_LINE);
}

static void apply_mask(const query_block *b, int64_t query, char *scores, int64_t count) {
    const attention_job *job = b->job;
    const int64_t first = row_offset(job->mask, b->sample, b->head, query);
    for (int64_t j = 0; j < count; j++) {
        const int64_t at = first + j * job->mask_key_stride;
        const double shift = job->mask_dtype != MT_BOOL
                                 ? load_double(job->mask_dtype, job->mask.data, at)
                             : job->mask.data[at] ? 0
                                                  : -INFINITY;
        if (shift != 0)
            store_double(b->real, scores, j,
                         shift == -INFINITY ? shift : load_double(b->real, scores, j) + shift);
    }
}

/* A row that sees nothing gives NaN here, or has no keys. */
static void weigh_row(const query_block *b, int64_t query, char *scores) {
    const int64_t size = dtype_size(b->real), all = b->visible.count,
                  count = maximum(minimum(all, b->visible.diagonal + query + 1), 0);
    if (b->job->mask.data) apply_mask(b, query, scores, count);
    if (count > 0) b->kernels->softmax(scores, scores, count, false);
    memset(scores + count * size, 0, (all - count) * size);
}

/* Row r is query r % queries of a head that `head` begins the run of. It says whether all is
 * finite. */
static bool attend_rows(query_block *b, int64_t head, int64_t first, int64_t rows, char *scores) {
    const attention_job *job = b->job;
    const attention_scratch *s = &b->scratch;
    const int64_t size = dtype_size(b->real), keys = b->visible.count,
                  stored = dtype_size(job->dtype);
    for (int64_t i = 0, r = first; i < rows; i++, r++)
        cpu_copy_row(b->real, s->queries + i * job->size * size, 1, job->dtype,
                     job->q.data +
                         row_offset(job->q, b->sample, head + r / job->queries, r % job->queries) *
                             stored,
                     1, job->size);
    if (keys > 0)
        b->kernels->gemm->dots(&(tile){
            s->queries, block_keys(b, job->k, job->dtype, 0).data, scores, rows, keys, job->size,
            job->size, 1, job->k.row_stride, keys, 1, .alpha = job->scale, job->dtype});
    for (int64_t i = 0, r = first; i < rows; i++, r++) {
        b->head = head + r / job->queries;
        weigh_row(b, r % job->queries, scores + i * keys * size);
    }
    memset(s->sums, 0, rows * job->value_size * size);
    for (int64_t key = 0; key < keys; key += SUMMED_AT_ONCE)
        b->kernels->gemm->axpys(
            &(tile){scores + key * size, block_keys(b, job->v, job->dtype, key).data, s->sums, rows,
                    job->value_size, minimum(SUMMED_AT_ONCE, keys - key), keys, 1,
                    job->v.row_stride, job->value_size, 1, .alpha = 1, job->dtype, true});
    return b->kernels->layers.all_finite(s->sums, rows * job->value_size);
}

void attend_few(const void *context, int64_t begin, int64_t end, int32_t worker) {
    query_block b = block_for_worker(context, worker);
    const attention_job *job = b.job;
    char *scores = b.scratch.queries + attention_scratch_bytes(job);
    const int64_t units = divide_up(rows_of_head(job), MATVEC_ROWS),
                  group = job->heads / job->key_heads;
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t head = unit / units % job->key_heads * group,
                      first = unit % units * MATVEC_ROWS,
                      rows = minimum(MATVEC_ROWS, rows_of_head(job) - first);
        block_choose(&b, unit / units / job->key_heads, head, 0);
        const bool is_finite = attend_rows(&b, head, first, rows, scores);
        for (int64_t i = 0, r = first; i < rows; i++, r++) {
            const int64_t query = r % job->queries;
            b.head = head + r / job->queries;
            if (is_finite) {
                cpu_copy_row(job->dtype,
                             job->out.data + row_offset(job->out, b.sample, b.head, query) *
                                                 dtype_size(job->dtype),
                             1, b.real, b.scratch.sums + i * job->value_size * dtype_size(b.real),
                             1, job->value_size);
                continue;
            }
            /* A block of one query takes care of what is hidden. */
            query_block one = b;
            one.first = query, one.count = 1, one.width = b.kernels->lanes;
            one.visible.diagonal += query;
            attend_block(&one);
        }
    }
}
