/* A kind of body, as a letter from "a", and then any bytes as a message of that kind. */
#include "../../src/judge/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    enum body_kind kind = (uint8_t)(data[0] - 'a') % (KIND_NODE_ID + 1);
    const struct judge_request request = {kind, true, "github",
                                          kind == KIND_RELEASE_TIME ? "1.0.0" : "acme/shop"};
    struct judgement judgement = {0};
    judge_message(&request, (struct bytes){data + 1, size - 1}, &judgement);
    RELEASE(judgement, &judgement);
    return 0;
}
