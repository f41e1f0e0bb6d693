/* Names that a hurried reader could take for an allowed one. This only ever adds a caution. */
#include "weir/policy.h"

#include <idn2.h>
#include <string.h>

/* Shorter labels are not compared, because too many honest names are one edit apart. */
enum { TYPO_MIN_BYTES = 5 };

static const struct {
    char plain;
    const char *twins;
} alike[] = {
    {'a', "аαàáâãäåāạ"}, {'b', "ьḅ"},  {'c', "сçćč"}, {'d', "ԁď"},      {'e', "еèéêëēėẹё"},
    {'g', "ɡğġ"},        {'h', "һ"},   {'j', "ј"},    {'k', "кκ"},      {'l', "1iіӏιıìíîïłị"},
    {'n', "ñńņη"},       {'p', "рρ"},  {'q', "ԛ"},    {'s', "5ѕśšş"},   {'o', "0оοòóôõöøọ"},
    {'t', "ţτ"},         {'v', "ν"},   {'w', "ԝ"},    {'u', "υùúûüūụ"}, {'x', "х"},
    {'y', "уý"},         {'z', "źżž"},
};

static char plain_of(const char *character, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(alike); i++)
        if (memmem(alike[i].twins, strlen(alike[i].twins), character, length))
            return alike[i].plain;
    return length == 1 ? *character : '?';
}

/* The first label as it looks: characters that resemble each other become one. */
static char *shape_of(const char *domain)
{
    char *unicode = NULL;
    if (str_starts_with(domain, "xn--") && idn2_to_unicode_8z8z(domain, &unicode, 0) == IDN2_OK)
        domain = unicode;

    struct buffer shape = {0};
    while (*domain && *domain != '.') {
        uint32_t code_point;
        size_t length = utf8_decode(bytes_of(domain), &code_point);
        if (length == 0)
            break;
        if (str_starts_with(domain, "rn") || str_starts_with(domain, "vv")) {
            buffer_add_char(&shape, *domain == 'r' ? 'm' : 'w');
            length = 2;
        } else if (*domain != '-') {
            buffer_add_char(&shape, plain_of(domain, length));
        }
        domain += length;
    }
    idn2_free(unicode);
    return buffer_take(&shape);
}

/* As in github.com.evil.example and github-com.example. */
static bool embeds(const char *name, const char *domain)
{
    for (const char *start = name; start; start = strpbrk(start, ".-")) {
        start += strspn(start, ".-");
        size_t i = 0;
        while (domain[i] && (start[i] == domain[i] || (start[i] == '-' && domain[i] == '.')))
            i++;
        if (!domain[i] && (start[i] == '.' || start[i] == '-'))
            return true;
    }
    return false;
}

bool host_resembles(const char *name, const char *known)
{
    const char *domain = host_registrable(name), *known_domain = host_registrable(known);
    if (!domain || !known_domain || str_equal(domain, known_domain))
        return false;
    if (embeds(name, known_domain))
        return true;

    AUTO_FREE char *shape = shape_of(domain), *known_shape = shape_of(known_domain);
    size_t length = strlen(shape), known_length = strlen(known_shape);
    if (known_length < TYPO_MIN_BYTES || length > known_length + 1 || known_length > length + 1)
        return str_equal(shape, known_shape);
    return str_distance(shape, known_shape) <= 1;
}

const char *policy_lookalike(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        if (rule->verdict == VERDICT_ALLOW && rule->pattern.kind != PATTERN_NETWORK &&
            host_resembles(name, rule->pattern.name.text))
            return rule->pattern.name.text;
    }
    return NULL;
}
