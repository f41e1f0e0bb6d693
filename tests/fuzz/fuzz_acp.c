/* Any lines from an agent, while its editor waits for answers. Nothing forbidden may reach the editor. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "weir/base/doc.h"
#include "weir/parse/acp.h"
#include "weir/sys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_line(const char *line)
{
    AUTO_DOC struct doc *message = doc_parse(bytes_of(line), &(struct error){0});
    const char *method = doc_string(message, "method", "session/update");
    if (!message || strstr(line, "{\"_meta\":") || strstr(line, ",\"_meta\":") ||
        doc_string(message, "id", NULL) ||
        (!str_equal(method, "session/update") && !str_equal(method, "session/request_permission")))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_FREE char *path = data_path("config/services/acp.json"),
                   *text = str_copy_n((const char *)data, size);
    AUTO_BUFFER struct buffer listing = {0};
    AUTO_STRINGS struct strings workspaces = {0}, lines = {0}, passed = {0};
    strings_add(&workspaces, "/shop");
    file_read(AT_FDCWD, path, SIZE_MAX / 2, &listing, &err);
    struct acp *acp = acp_new(buffer_text(&listing), &workspaces, &err);
    if (!acp)
        abort();
    acp_take_line(acp, ACP_EDITOR, bytes_of("{\"id\":7,\"method\":\"initialize\"}"));
    acp_take_line(acp, ACP_EDITOR, bytes_of("{\"id\":8,\"method\":\"session/new\"}"));
    strings_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        acp_take_line(acp, ACP_AGENT, bytes_of(lines.items[i]));
    strings_split(&passed, buffer_text(&acp_output(acp)->to[ACP_EDITOR]), "\n");
    for (size_t i = 0; i < passed.count; i++)
        check_line(passed.items[i]);
    if (acp_output(acp)->allowed.count)
        abort();
    acp_free(acp);
    return 0;
}
