/* How far each session is behind its checkout, and the disk that it takes. Both need a walk over many files,
 * so the service is asked about one session at a time, and only when something says that the answer may have
 * changed. */
#include "ui.h"

enum { FRESH_MS = 5000 };

static void note(struct task *task, struct message *reply)
{
    struct row *row = rows_find(&task->ui->rows, BODY(&task->request, service_drift)->session);
    if (!row)
        return;
    row->drift = *BODY(reply, service_drift_reply);
    row->drift_found_ms = clock_steady_ms();
}

void drift_look_at_selected(struct ui *ui)
{
    struct row *row = ui_selected(ui);
    if (row && clock_steady_ms() - row->drift_found_ms > FRESH_MS)
        row->drift_due = true;
}

void drift_look_at_all(struct ui *ui)
{
    for (size_t i = 0; i < ui->rows.count; i++)
        ui->rows.items[i]->drift_due = true;
}

static bool is_due(const struct row *row)
{
    return row && row->drift_due && row->work.exists && row->state != ROW_STARTING;
}

void drift_continue(struct ui *ui)
{
    static const struct task_class measuring = {NULL, note};
    if (ui->zoomed || task_is_running(ui, &measuring))
        return;
    struct row *row = ui_selected(ui);
    for (size_t i = 0; !is_due(row) && i < ui->rows.count; i++)
        row = ui->rows.items[i];
    if (!is_due(row))
        return;
    row->drift_due = false;
    task_start(ui, &measuring, row, MESSAGE(service_drift, row->session.project, row->session.id), NULL);
}
