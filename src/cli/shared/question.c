#include "question.h"

char *question_text(const struct question *question)
{
    char target[PATTERN_TEXT_SIZE];
    struct buffer wish = {0};
    if (question->detail && str_equal(question->target.host.text, QUESTION_MCP_HOST))
        return str_copy(question->detail);
    buffer_add_text(&wish, target_format(&question->target, target));
    if (question->address)
        buffer_addf(&wish, " at %s (%s)", question->address, question->address_class);
    else if (host_is_address(&question->target.host, NULL))
        buffer_addf(&wish, " (a bare address, %s)", question->address_class);
    if (question->method)
        buffer_addf(&wish, " %s %s", question->method, question->path);
    if (question->size > 0)
        buffer_addf(&wish, " (%s)", size_label((uint64_t)question->size).text);
    if (question->detail)
        buffer_addf(&wish, ": %s", question->detail);
    if (question->preview)
        buffer_addf(&wish, ": %s", question->preview);
    if (question->lookalike)
        buffer_addf(&wish, " (resembles %s)", question->lookalike);
    if (question->preset)
        buffer_addf(&wish, " (preset %s)", question->preset);
    return buffer_take(&wish);
}
