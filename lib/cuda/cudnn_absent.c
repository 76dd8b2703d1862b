/* Convolution in a build that had the toolkit, but not cuDNN's headers. Our own kernel is far too
 * slow to stand in unasked. */
#include "lib/cuda/dnn.h"
#include "lib/cuda/survey.h"

static mt_status refuse(void) {
    return fail(MT_ERR_UNAVAILABLE,
                "this libminitensor was built without cuDNN's headers, and convolution on a GPU "
                "needs them; install cuDNN 9, and rebuild with `make CUDNN=1`");
}

mt_status dnn_submit(UNUSED gpu *g, UNUSED dnn_request *r) {
    return refuse();
}

mt_status dnn_survey(UNUSED int driver_version, UNUSED library_report *report) {
    return refuse();
}

bool dnn_follow_stream(UNUSED gpu *g) {
    return true;
}

void dnn_close(UNUSED gpu *g) {}
