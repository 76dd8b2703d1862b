/* Sorting and searching. */
#include "lib/cuda/launch.h"

mt_status merge_runs(const gpu *g, sorted_pair *list, sorted_pair *spare, int64_t count,
                     int64_t length, const sorted_pair **sorted) {
    merge_arguments all = {.to = list, .count = count};
    for (all.run = SORTED_IN_BLOCK; all.run < length; all.run *= 2) {
        all.from = all.to;
        all.to = all.to == list ? spare : list;
        TRY(launch(g, KERNEL_merge_pairs, ANY_DTYPE, count, &all));
    }
    *sorted = all.to;
    return MT_OK;
}

/* Each line is padded to a power of two, so that no merge crosses from one to the next. */
static int32_t line_bits(const sort_job *job) {
    return bits_for(job->length, 62);
}

/* Lines go in batches, which bounds the scratch. */
static int64_t lines_in_batch(const sort_job *job) {
    enum { MOST_PAIRS = 1 << 22 };
    return minimum(maximum((int64_t)MOST_PAIRS >> line_bits(job), 1), job->lines.size);
}

mt_status cuda_plan_sort(UNUSED mt_device device, const sort_job *job, job_plan *plan) {
    const int64_t lists = job->length > SORTED_IN_BLOCK ? 2 : 1;
    plan->scratch.shared =
        lists * (lines_in_batch(job) << line_bits(job)) * (int64_t)sizeof(sorted_pair);
    return MT_OK;
}

mt_status cuda_sort(mt_device device, const sort_job *job, UNUSED const job_plan *plan,
                    scratch_space space) {
    ENTER_GPU(g, device);
    sorted_pair *list = (sorted_pair *)space.data;
    order_arguments all = {*job, list, .line_bits = line_bits(job), .kept = divider_for(job->kept)};
    layout_init(&all.out_lines, &job->lines, 0);
    layout_init(&all.in_lines, &job->lines, 1);
    for (int64_t lines; all.first_line < job->lines.size; all.first_line += lines) {
        lines = minimum(lines_in_batch(job), job->lines.size - all.first_line);
        all.count = lines << all.line_bits;
        TRY(launch_grid(g, KERNEL_sort_keys, ANY_DTYPE, divide_up(all.count, SORTED_IN_BLOCK), 1,
                        &all));
        TRY(merge_runs(g, list, list + all.count, all.count, job->length, &all.sorted));
        TRY(launch(g, KERNEL_store_order, ANY_DTYPE, lines * job->kept, &all));
    }
    return MT_OK;
}

mt_status cuda_search(mt_device device, const search_job *job) {
    ENTER_GPU(g, device);
    search_arguments all = {.job = *job};
    for (int i = 0; i < 3; i++)
        layout_init(&all.at[i], &job->elements, i);
    return launch_looping(g, KERNEL_search_sorted, ANY_DTYPE, job->elements.size, &all);
}
