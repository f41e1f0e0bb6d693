#include "rows.h"

const struct runtime *runtime_of(enum runtime_kind kind)
{
    static const struct runtime *const table[] = {
        [RUNTIME_BUBBLEWRAP] = &runtime_bubblewrap,
        [RUNTIME_GVISOR] = &runtime_gvisor,
        [RUNTIME_MICROVM] = &runtime_microvm,
        [RUNTIME_HOST] = &runtime_host,
    };
    return table[kind];
}
