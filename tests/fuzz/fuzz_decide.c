/* Any bytes as a day of connections and answers. */
#include "../unit/decide_play.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct play play = decide_play((struct bytes){data, size});
    if (play.broken) {
        say("broken: %s", play.broken);
        abort();
    }
    return 0;
}
