/* Alerts: what the developer should know, and need not answer. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

static size_t index_of(const struct decider *decider, const char *kind)
{
    size_t index = 0;
    while (index < decider->alert_count && !str_equal(decider->alerts[index].kind, kind))
        index++;
    return index;
}

static void remove_at(struct decider *decider, size_t index)
{
    struct alert *alert = &decider->alerts[index];
    free(alert->kind);
    free(alert->text);
    memmove(alert, alert + 1, (--decider->alert_count - index) * sizeof(*alert));
}

void decider_alert(struct decider *decider, const char *kind, const char *text)
{
    if (index_of(decider, kind) == DECIDE_MAX_ALERTS)
        remove_at(decider, 0);
    size_t index = index_of(decider, kind);
    if (index == decider->alert_count) {
        decider->alerts[decider->alert_count++] = (struct alert){.kind = str_copy(kind)};
        decider->changes |= CHANGED_INBOX;
    }
    struct alert *alert = &decider->alerts[index];
    str_replace(&alert->text, text);
    alert->count++;
    alert->time_ms = decider_now(decider).unix_ms;
    decider->changes |= CHANGED_DETAILS;
}

void decider_dismiss(struct decider *decider, const char *kind)
{
    size_t index = index_of(decider, kind);
    if (index < decider->alert_count) {
        remove_at(decider, index);
        decider->changes |= CHANGED_INBOX;
    }
}
