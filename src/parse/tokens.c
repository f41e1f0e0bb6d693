#include <ctype.h>
#include <string.h>

#include "weir/parse/tokens.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define WORDS ALPHANUMERIC "_-"

enum { KEY_MAX_BYTES = 16 << 10, KEY_MIN_BYTES = 80 };

static const struct kind {
    const char *prefix, *alphabet;
    size_t least; /* after the prefix */
    const char *name;
} kinds[] = {
    {"ghp_", ALPHANUMERIC, 30, "a GitHub token"},
    {"gho_", ALPHANUMERIC, 30, "a GitHub token"},
    {"ghu_", ALPHANUMERIC, 30, "a GitHub token"},
    {"ghs_", ALPHANUMERIC, 30, "a GitHub token"},
    {"ghr_", ALPHANUMERIC, 30, "a GitHub token"},
    {"github_pat_", ALPHANUMERIC "_", 40, "a GitHub token"},
    {"glpat-", WORDS, 20, "a GitLab token"},
    {"sk-ant-", WORDS, 40, "an Anthropic key"},
    {"sk-or-v1-", ALPHANUMERIC, 40, "an OpenRouter key"},
    {"sk-proj-", WORDS, 40, "an OpenAI key"},
    {"sk-svcacct-", WORDS, 40, "an OpenAI key"},
    {"sk-", ALPHANUMERIC, 32, "an API key"},
    {"sk_live_", ALPHANUMERIC, 20, "a Stripe key"},
    {"xoxb-", WORDS, 24, "a Slack token"},
    {"xoxp-", WORDS, 24, "a Slack token"},
    {"AKIA", CAPITALS, 16, "an AWS key"},
    {"ASIA", CAPITALS, 16, "an AWS key"},
    {"AIza", WORDS, 35, "a Google key"},
    {"npm_", ALPHANUMERIC, 36, "an npm token"},
    {"pypi-AgE", WORDS, 50, "a PyPI token"},
    {"hf_", ALPHANUMERIC, 34, "a Hugging Face token"},
};

static bool starts_with(struct bytes text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Manuals are full of tokens such as ghp_xxxx and AKIA...EXAMPLE. */
static bool is_example(struct bytes body)
{
    enum { LEAST_VARIETY = 6 };
    bool seen[UINT8_MAX + 1] = {0};
    size_t variety = 0;
    for (size_t i = 0; i < body.length; i++) {
        variety += !seen[body.data[i]];
        seen[body.data[i]] = true;
    }
    return variety < LEAST_VARIETY || memmem(body.data, body.length, "EXAMPLE", strlen("EXAMPLE"));
}

static size_t token_length(struct bytes text, const struct kind *kind)
{
    if (text.data[0] != (uint8_t)kind->prefix[0] || !starts_with(text, kind->prefix))
        return 0;
    struct bytes body = bytes_from(text, strlen(kind->prefix));
    size_t length = 0;
    while (length < body.length && body.data[length] && strchr(kind->alphabet, body.data[length]))
        length++;
    return length >= kind->least && !is_example((struct bytes){body.data, length})
               ? strlen(kind->prefix) + length
               : 0;
}

static size_t private_key_length(struct bytes text)
{
    enum { HEADING_MAX_BYTES = 50 };
    if (text.length < KEY_MIN_BYTES || !starts_with(text, "-----BEGIN ") ||
        !memmem(text.data, HEADING_MAX_BYTES, "PRIVATE KEY", strlen("PRIVATE KEY")))
        return 0;
    const uint8_t *end = memmem(text.data, text.length < KEY_MAX_BYTES ? text.length : KEY_MAX_BYTES,
                                "-----END ", strlen("-----END "));
    return end && end - text.data >= KEY_MIN_BYTES ? (size_t)(end - text.data) : 0;
}

bool token_find(struct bytes text, size_t from, struct found_token *out)
{
    for (size_t at = from; at < text.length; at++) {
        if (at && isalnum(text.data[at - 1]))
            continue;
        const struct bytes rest = bytes_from(text, at);
        *out = (struct found_token){at, text.data[at] == '-' ? private_key_length(rest) : 0, "a private key"};
        for (size_t i = 0; !out->length && isalpha(text.data[at]) && i < ARRAY_LENGTH(kinds); i++)
            *out = (struct found_token){at, token_length(rest, &kinds[i]), kinds[i].name};
        if (out->length)
            return true;
    }
    return false;
}

bool name_is_credential(const char *name, enum name_place place)
{
    static const char *const endings[] = {"apikey", "accesskey", "secretkey", "privatekey",    "token",
                                          "secret", "password",  "passwd",    "authorization", "cookie"};
    static const char *const last_words[] = {"key", "pat", "pass", "auth", "credentials", "dsn"};
    AUTO_BUFFER struct buffer plain = {0};
    const char *last_word = name;
    for (const char *at = name; *at; at++)
        if (isalnum((unsigned char)*at))
            buffer_add_char(&plain, (char)tolower((unsigned char)*at));
        else
            last_word = at + 1;
    bool found = false;
    for (size_t i = 0; i < ARRAY_LENGTH(endings); i++)
        found |= str_ends_with(buffer_text(&plain), endings[i]);
    for (size_t i = 0; place == NAME_OF_VARIABLE && i < ARRAY_LENGTH(last_words); i++)
        found |= strcasecmp(last_word, last_words[i]) == 0;
    return found;
}
