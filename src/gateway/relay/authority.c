#include "authority.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "weir/sys.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    VALID_DAYS = 365,
    ISSUED_KEPT = 32,
    NAME_LETTERS = 8,
};

struct issued {
    struct host host;
    X509 *certificate;
};

struct authority {
    EVP_PKEY *key, *server_key;
    X509 *certificate;
    struct issued issued[ISSUED_KEPT];
    size_t issued_count;
};

struct extension {
    int name;
    const char *value;
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (; extensions->value && added; extensions++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, extensions->name, extensions->value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

static bool set_subject(X509 *certificate, const char *name)
{
    X509_NAME *subject = X509_NAME_new();
    bool set =
        subject &&
        X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, (const unsigned char *)name, -1, -1, 0) &&
        X509_set_subject_name(certificate, subject);
    X509_NAME_free(subject);
    return set;
}

/* Self-signed while the authority has no certificate. NULL on failure. */
static X509 *issue(const struct authority *authority, const char *name, EVP_PKEY *key,
                   const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    bool made = certificate && X509_set_version(certificate, X509_VERSION_3) &&
                ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
                X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY_SECONDS) &&
                set_subject(certificate, name) &&
                X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
                X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
                X509_sign(certificate, authority->key, EVP_sha256());
    if (!made)
        X509_free(TAKE(certificate));
    return certificate;
}

struct authority *authority_new(struct error *err)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    struct authority *authority = NEW(struct authority);
    authority->key = EVP_EC_gen("P-256");
    authority->server_key = EVP_EC_gen("P-256");
    AUTO_FREE char *letters = random_word(NAME_LETTERS);
    AUTO_FREE char *name = str_format("weir session %s", letters);
    if (authority->key && authority->server_key)
        authority->certificate = issue(authority, name, authority->key, extensions);
    if (authority->certificate)
        return authority;
    authority_free(authority);
    error_format_set(err, "OpenSSL could not make the session's certificate authority");
    return NULL;
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    for (size_t i = 0; i < ISSUED_KEPT; i++)
        X509_free(authority->issued[i].certificate);
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    EVP_PKEY_free(authority->server_key);
    free(authority);
}

char *authority_certificate(const struct authority *authority)
{
    BIO *memory = BIO_new(BIO_s_mem());
    if (!memory || !PEM_write_bio_X509(memory, authority->certificate))
        abort();
    char *text;
    long length = BIO_get_mem_data(memory, &text);
    char *copy = str_copy_n(text, (size_t)length);
    BIO_free(memory);
    return copy;
}

static X509 *certificate_for(struct authority *authority, const struct host *host)
{
    for (size_t i = 0; i < ISSUED_KEPT; i++)
        if (authority->issued[i].certificate && str_equal(authority->issued[i].host.text, host->text))
            return authority->issued[i].certificate;

    AUTO_FREE char *name = str_format("%s:%s", host_is_address(host, NULL) ? "IP" : "DNS", host->text);
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, name},
        {0},
    };
    struct issued *issued = &authority->issued[authority->issued_count++ % ISSUED_KEPT];
    X509_free(issued->certificate);
    *issued = (struct issued){*host, issue(authority, "weir gateway", authority->server_key, extensions)};
    return issued->certificate;
}

bool authority_certify(struct authority *authority, const struct host *host, SSL *tls)
{
    X509 *certificate = certificate_for(authority, host);
    return certificate && SSL_use_certificate(tls, certificate) &&
           SSL_use_PrivateKey(tls, authority->server_key);
}
