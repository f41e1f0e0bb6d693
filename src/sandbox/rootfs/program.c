#include "program.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/sys.h"

static void parse_script(struct bytes line, struct program_needs *out)
{
    AUTO_FREE char *text = str_copy_n((const char *)line.data, line.length);
    text[strcspn(text, "\n")] = '\0';
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, text, " \t\r");
    if (words.count == 0)
        return;
    out->interpreter = str_copy(words.items[0]);
    if (!str_equal(path_base(out->interpreter), "env"))
        return;
    for (size_t i = 1; i < words.count && !out->delegate; i++)
        if (words.items[i][0] != '-' && !strchr(words.items[i], '='))
            out->delegate = str_copy(words.items[i]);
}

static void parse_elf(struct bytes head, struct program_needs *out)
{
    ElfW(Ehdr) file;
    ElfW(Phdr) segment;
    if (head.length < sizeof file)
        return;
    memcpy(&file, head.data, sizeof file);
    if (file.e_phentsize != sizeof segment)
        return;
    struct bytes table = bytes_from(head, file.e_phoff);
    for (size_t i = 0; i < file.e_phnum && table.length >= sizeof segment; i++) {
        memcpy(&segment, table.data, sizeof segment);
        table = bytes_from(table, sizeof segment);
        struct bytes name = bytes_from(head, segment.p_offset);
        if (segment.p_type == PT_INTERP && segment.p_filesz > 1 && segment.p_filesz <= name.length) {
            out->loader = str_copy_n((const char *)name.data, segment.p_filesz);
            return;
        }
    }
}

void program_needs_parse(struct bytes head, struct program_needs *out)
{
    *out = (struct program_needs){0};
    if (head.length > 2 && memcmp(head.data, "#!", 2) == 0)
        parse_script(bytes_from(head, 2), out);
    else if (head.length > SELFMAG && memcmp(head.data, ELFMAG, SELFMAG) == 0)
        parse_elf(head, out);
}

void program_needs_read(const char *path, struct program_needs *out)
{
    uint8_t head[PROGRAM_HEAD_BYTES];
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, head, sizeof head);
    program_needs_parse((struct bytes){head, length < 0 ? 0 : (size_t)length}, out);
}

void program_needs_release(struct program_needs *needs)
{
    free(needs->loader);
    free(needs->interpreter);
    free(needs->delegate);
    *needs = (struct program_needs){0};
}

char *program_locate(const char *name)
{
    AUTO_FREE char *path = strchr(name, '/') ? str_copy(name) : path_find_program(name, NULL);
    return path ? realpath(path, NULL) : NULL;
}
