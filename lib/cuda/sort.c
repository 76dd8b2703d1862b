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
static int64_t padded_count(const sort_job *job) {
    return job->lines.size << bits_for(job->length, 62);
}

mt_status cuda_plan_sort(UNUSED mt_device device, const sort_job *job, job_plan *plan) {
    const int64_t lists = job->length > SORTED_IN_BLOCK ? 2 : 1;
    plan->scratch.shared = lists * padded_count(job) * (int64_t)sizeof(sorted_pair);
    return MT_OK;
}

mt_status cuda_sort(mt_device device, const sort_job *job, UNUSED const job_plan *plan,
                    scratch_space space) {
    ENTER_GPU(g, device);
    sorted_pair *list = (sorted_pair *)space.data;
    order_arguments all = {*job, list, padded_count(job), bits_for(job->length, 62),
                           .kept = divider_for(job->kept)};
    layout_init(&all.out_lines, &job->lines, 0);
    layout_init(&all.in_lines, &job->lines, 1);
    TRY(launch_grid(g, KERNEL_sort_keys, ANY_DTYPE, divide_up(all.count, SORTED_IN_BLOCK), 1,
                    &all));
    TRY(merge_runs(g, list, list + all.count, all.count, job->length, &all.sorted));
    return launch(g, KERNEL_store_order, ANY_DTYPE, job->lines.size * job->kept, &all);
}

mt_status cuda_search(mt_device device, const search_job *job) {
    ENTER_GPU(g, device);
    search_arguments all = {.job = *job};
    for (int i = 0; i < 3; i++)
        layout_init(&all.at[i], &job->elements, i);
    return launch_looping(g, KERNEL_search_sorted, ANY_DTYPE, job->elements.size, &all);
}
