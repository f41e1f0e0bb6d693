/* weir-dashboard [--attach SESSION_ID] */
#include "app.h"

int main(int argc, char **argv)
{
    bool attach = argc == 3 && str_equal(argv[1], "--attach");
    if (argc > 1 && !attach) {
        say("weir-dashboard is started by `weir`, `weir run` and `weir attach`");
        return 2;
    }
    return ui_run(attach ? argv[2] : NULL);
}
