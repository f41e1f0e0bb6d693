#include "private.h"

#include <stdlib.h>
#include <string.h>

#include "weir/sys.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

static const char *const bundle_variables[] = {
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
};

void base64_read(const char *text, struct buffer *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
    unsigned bits = 0, count = 0;
    for (; *text; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit && strchr(" \t\r\n", *text))
            continue;
        if (!digit)
            return;
        unsigned value = (unsigned)(digit - digits);
        bits = (bits << 6 | (value < 64 ? value : value - 2)) & 0xffff;
        count += 6;
        if (count >= 8) {
            count -= 8;
            buffer_add_char(out, (char)(bits >> count));
        }
    }
}

/* Returns the base64 text of the next certificate and moves `*pem` past it, or NULL after the last. */
static char *next_certificate(const char **pem)
{
    for (const char *begin; (begin = strstr(*pem, PEM_BEGIN));) {
        const char *body = begin + strlen(PEM_BEGIN);
        *pem = strchrnul(body, '-');
        if (str_starts_with(*pem, PEM_END))
            return str_copy_n(body, (size_t)(*pem - body));
    }
    return NULL;
}

void certificates_copy(const char *pem, struct buffer *out)
{
    for (char *body; (body = next_certificate(&pem)); free(body))
        buffer_addf(out, PEM_BEGIN "%s" PEM_END "\n", body);
}

static bool copy_file(const char *path, struct buffer *out)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (!path || file_read(AT_FDCWD, path, CERTIFICATES_MAX_BYTES, &text, &ignored) < 0)
        return false;
    certificates_copy(buffer_text(&text), out);
    return true;
}

const char *certificates_system_path(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(system_bundles); i++)
        if (path_exists(AT_FDCWD, system_bundles[i]))
            return system_bundles[i];
    return NULL;
}

void certificates_of_system(struct buffer *out)
{
    copy_file(certificates_system_path(), out);
}

void certificates_of_image(const char *root, struct buffer *out)
{
    AUTO_FD int folder = open(root, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < ARRAY_LENGTH(system_bundles); i++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_FD int file = file_open_beneath(folder, system_bundles[i] + 1, O_RDONLY, 0);
        if (file >= 0 && fd_read_all(file, CERTIFICATES_MAX_BYTES, &text, &(struct error){0}) == 0)
            certificates_copy(buffer_text(&text), out);
    }
}

void certificates_of_user(struct buffer *out)
{
    AUTO_STRINGS struct strings files = {0}, folders = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(bundle_variables); i++)
        if (getenv(bundle_variables[i]))
            strings_add_once(&files, getenv(bundle_variables[i]));

    strings_split(&folders, getenv("SSL_CERT_DIR") ?: "", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_STRINGS struct strings names = {0};
        struct error ignored;
        dir_list(AT_FDCWD, folders.items[i], &names, &ignored);
        for (size_t n = 0; n < names.count; n++)
            if (str_ends_with(names.items[n], ".0"))
                strings_take(&files, path_join(folders.items[i], names.items[n]));
    }
    for (size_t i = 0; i < files.count && out->length < CERTIFICATES_MAX_BYTES; i++)
        copy_file(files.items[i], out);
}

static void add_number(struct buffer *out, uint64_t number, unsigned size)
{
    while (size--)
        buffer_add_char(out, (char)(number >> (8 * size)));
}

static void add_name(struct buffer *out, const char *name)
{
    add_number(out, strlen(name), 2);
    buffer_add_text(out, name);
}

/* The JKS format. Java checks its closing digest only when given a password, so that is left zero. */
void certificates_for_java(const char *pem, struct buffer *out)
{
    enum { JKS_VERSION = 2, JKS_TRUSTED_CERTIFICATE = 2, JKS_DIGEST_BYTES = 20 };
    AUTO_BUFFER struct buffer entries = {0};
    unsigned count = 0;
    for (char *body; (body = next_certificate(&pem)); free(body)) {
        AUTO_BUFFER struct buffer der = {0};
        AUTO_FREE char *alias = str_format("%u", ++count);
        base64_read(body, &der);
        add_number(&entries, JKS_TRUSTED_CERTIFICATE, 4);
        add_name(&entries, alias);
        add_number(&entries, 0, 8); /* when it was added */
        add_name(&entries, "X.509");
        add_number(&entries, der.length, 4);
        buffer_add(&entries, buffer_text(&der), der.length);
    }
    add_number(out, 0xfeedfeed, 4);
    add_number(out, JKS_VERSION, 4);
    add_number(out, count, 4);
    buffer_add(out, buffer_text(&entries), entries.length);
    buffer_add(out, (const char[JKS_DIGEST_BYTES]){0}, JKS_DIGEST_BYTES);
}
