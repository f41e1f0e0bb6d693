#include <unistd.h>

#include "weir/sys.h"
#include "weir/verify/probe.h"

int main(int argc, char **argv)
{
    struct error err;
    AUTO_BUFFER struct buffer input = {0};
    AUTO_DOC struct doc *request = NULL;
    if (!isatty(STDIN_FILENO) && fd_read_all(STDIN_FILENO, PROBE_MAX_BYTES, &input, &err) == 0 &&
        input.length)
        request = doc_parse(buffer_bytes(&input), &err);
    if (!request) {
        say("this program serves 'weir verify'; run that, on the host");
        return 2;
    }

    AUTO_DOC struct doc *findings = probe_run(request, argc < 2                     ? AS_USER
                                                       : str_equal(argv[1], "root") ? AS_ROOT
                                                                                    : AS_CONTAINER);
    AUTO_BUFFER struct buffer output = {0};
    doc_write(findings, DOC_ONE_LINE, &output);
    return fd_write_all(STDOUT_FILENO, buffer_bytes(&output)) < 0;
}
