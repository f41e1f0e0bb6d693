/* The tokens that a model's response says it has cost: from Anthropic, OpenAI, Gemini and Bedrock, whole or
 * as a stream of events. It looks for their JSON keys, and believes the highest number of each. In a string a
 * quote is escaped, so no text of the model's can pass for a key. */
#ifndef WEIR_PARSE_USAGE_H
#define WEIR_PARSE_USAGE_H

#include "weir/base.h"

enum usage_part {
    USAGE_INPUT,
    USAGE_WRITTEN_TO_CACHE,
    USAGE_OUTPUT,
    USAGE_THOUGHTS,
    USAGE_CACHED_APART, /* from the input */
    USAGE_CACHED_WITHIN,
    USAGE_PART_COUNT,
};

/* Zeroed is the start of a response. */
struct usage {
    uint64_t parts[USAGE_PART_COUNT];
    struct buffer tail; /* what may be the start of a key */
};

void usage_feed(struct usage *usage, struct bytes piece); /* cut anywhere */
void usage_release(struct usage *usage);

uint64_t usage_input(const struct usage *usage); /* without the cached */
uint64_t usage_output(const struct usage *usage);
uint64_t usage_cached(const struct usage *usage);

#endif
