#include "traffic.h"

#include <string.h>
#include <sys/param.h>

#include "weir/sys.h"

bool draw_recent_traffic(struct ui *ui, struct pen *pen, const struct traffic *traffic, int seconds)
{
    struct traffic_history history = traffic->history;
    int64_t now = clock_unix_ms();
    traffic_advance(&history, now / 1000);
    size_t count = (size_t)MAX(MIN(seconds, TRAFFIC_HISTORY_SECONDS), 0);
    const uint64_t *recent = history.bytes + TRAFFIC_HISTORY_SECONDS - count;
    bool moved = false;
    for (size_t i = 0; i < count; i++)
        moved = moved || recent[i] > 0;
    if (moved) {
        pen_sparkline(pen, ROLE_ACCENT, recent, count);
        ui_redraw_in(ui, 1000 - now % 1000);
    }
    return moved;
}

void draw_target(struct pen *pen, const struct target *target, int width)
{
    char text[PATTERN_TEXT_SIZE];
    target_format(target, text);
    const char *domain = host_registrable(target->host.text);
    size_t lead = domain ? (size_t)(domain - target->host.text) : 0;
    AUTO_FREE char *labels = str_copy_n(text, lead);
    int domain_cols = (int)strlen(text + lead);

    /* What an attacker chooses freely is the start, so that is what gives way. */
    width = MIN(width, pen_room(pen));
    int label_cols = MIN((int)lead, MAX(width - domain_cols, 1));
    pen_column(pen, ROLE_TEXT, labels, label_cols, FIT_TAIL);
    pen_column(pen, ROLE_STRONG, text + lead, MIN(domain_cols, width - label_cols), FIT_TAIL);
}
