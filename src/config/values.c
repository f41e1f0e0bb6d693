#include "keys.h"

#include "weir/config/ini.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    HOLD_MAX_SECONDS = 24 * 60 * 60,
    COUNT_MAX = 1 << 22,
    BARE_SIZE_MIN = 1 << 16, /* below it, a size with no unit is surely a forgotten unit */
};

static const char *const mode_names[] = {"sandboxed", "trusted", NULL};
static const char *const runtime_names[] = {"bubblewrap", "gvisor", "microvm", NULL};
static const char *const accelerator_names[] = {"kvm", "emulation", NULL};
static const char *const action_names[] = {"alert", "freeze", NULL};

static int word_index(const char *what, const char *text, const char *const *words, struct error *err)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(text, words[i]) == 0)
            return i;
    ini_unknown(what, text, words, err);
    return -1;
}

const char *mode_name(enum mode mode)
{
    return mode_names[mode];
}

int mode_parse(const char *text, enum mode *out, struct error *err)
{
    int index = word_index("mode", text, mode_names, err);
    if (index < 0)
        return -1;
    *out = (enum mode)index;
    return 0;
}

const char *runtime_kind_name(enum runtime_kind runtime)
{
    return runtime_names[runtime];
}

const char *runtime_label(enum runtime_kind runtime, bool emulated)
{
    return emulated ? "microvm, emulated: no hardware boundary" : runtime_kind_name(runtime);
}

int runtime_kind_parse(const char *text, enum runtime_kind *out, struct error *err)
{
    int index = word_index("runtime", text, runtime_names, err);
    if (index < 0)
        return -1;
    *out = (enum runtime_kind)index;
    return 0;
}

int port_pair_parse(const char *text, struct port_pair *out, struct error *err)
{
    AUTO_FREE char *first = str_copy_n(text, strcspn(text, ":"));
    const char *colon = strchr(text, ':');
    int64_t host, inside;
    if (!number_parse(first, 1, UINT16_MAX, &host) ||
        !number_parse(colon ? colon + 1 : text, 1, UINT16_MAX, &inside))
        return error_set(err, "'%s' is not PORT or HOSTPORT:PORT, with numbers from 1 to 65535", text);
    *out = (struct port_pair){(uint16_t)host, (uint16_t)inside};
    return 0;
}

static int parse_text(const char *text, struct value *out, struct error *err UNUSED)
{
    out->text = str_copy(text);
    return 0;
}

static int parse_word(const char *text, const char *const *words, struct value *out, struct error *err)
{
    int index = word_index("value", text, words, err);
    if (index < 0)
        return -1;
    *out = (struct value){str_copy(words[index]), (uint64_t)index};
    return 0;
}

static int parse_mode(const char *text, struct value *out, struct error *err)
{
    return parse_word(text, mode_names, out, err);
}

static int parse_runtime(const char *text, struct value *out, struct error *err)
{
    return parse_word(text, runtime_names, out, err);
}

static int parse_accelerator(const char *text, struct value *out, struct error *err)
{
    return parse_word(text, accelerator_names, out, err);
}

static int parse_file(const char *text, struct value *out, struct error *err)
{
    if (text[0] != '/' && !str_starts_with(text, "~/"))
        return error_set(err, "'%s' must start with / or ~/", text);
    out->text = str_copy(text);
    return 0;
}

/* A context's name may have slashes, and a namespace's has none. */
static int parse_cluster(const char *text, struct value *out, struct error *err)
{
    const char *slash = strrchr(text, '/');
    if (!slash || slash == text || !slash[1])
        return error_set(err, "'%s' is not CONTEXT/NAMESPACE; `kubectl config get-contexts` lists both",
                         text);
    out->text = str_copy(text);
    return 0;
}

static int parse_action(const char *text, struct value *out, struct error *err)
{
    return parse_word(text, action_names, out, err);
}

static int parse_bool(const char *text, struct value *out, struct error *err)
{
    bool on;
    if (ini_bool(text, &on, err) < 0)
        return -1;
    *out = (struct value){str_copy(on ? "yes" : "no"), on};
    return 0;
}

static bool is_off(const char *text)
{
    return !strcasecmp(text, "off") || !strcasecmp(text, "none") || !strcasecmp(text, "unlimited");
}

/* Spells an amount in the largest unit that divides it. */
static int set_amount(struct value *out, uint64_t amount, uint64_t step, const char *const *units)
{
    out->number = amount;
    for (; amount && units[1] && amount % step == 0; units++)
        amount /= step;
    out->text = amount ? str_format("%" PRIu64 "%s", amount, *units) : str_copy("off");
    return 0;
}

static int parse_hold(const char *text, struct value *out, struct error *err)
{
    int64_t seconds;
    if (!duration_parse(text, &seconds) || seconds > HOLD_MAX_SECONDS)
        return error_set(err, "'%s' is not a time of up to a day; write seconds, such as 60, or 5m", text);
    *out = (struct value){str_format("%" PRId64, seconds), (uint64_t)seconds};
    return 0;
}

static int parse_duration(const char *text, struct value *out, struct error *err)
{
    int64_t seconds = 0;
    if (!is_off(text) && !duration_parse(text, &seconds))
        return error_set(err, "'%s' is not a time; write 90s, 15m, 8h, 3d or off", text);
    return set_amount(out, (uint64_t)seconds, 60, (const char *const[]){"s", "m", "h", NULL});
}

/* A bare number would be seconds, which nobody means here. */
static int parse_age(const char *text, struct value *out, struct error *err)
{
    if (!is_off(text) && !strpbrk(text, LETTERS) && !str_equal(text, "0"))
        return error_set(err, "'%s' needs a unit, such as %sd or %sh", text, text, text);
    return parse_duration(text, out, err);
}

static int parse_size(const char *text, struct value *out, struct error *err)
{
    uint64_t bytes = 0;
    if (!is_off(text) && !size_parse(text, &bytes))
        return error_set(err, "'%s' is not a size; write 512K, 200M, 4G or off", text);
    if (bytes > 0 && bytes < BARE_SIZE_MIN && !strpbrk(text, LETTERS))
        return error_set(err, "'%s' needs a unit, such as %sM or %sG", text, text, text);
    return set_amount(out, bytes, 1024, (const char *const[]){"B", "K", "M", "G", "T", NULL});
}

static int parse_up_to(const char *text, int most, struct value *out, struct error *err)
{
    int64_t number = 0;
    if (!is_off(text) && !number_parse(text, 0, most, &number))
        return error_set(err, "'%s' is not a whole number of up to %d, or off", text, most);
    return set_amount(out, (uint64_t)number, 1, (const char *const[]){"", NULL});
}

static int parse_count(const char *text, struct value *out, struct error *err)
{
    return parse_up_to(text, COUNT_MAX, out, err);
}

static int parse_percent(const char *text, struct value *out, struct error *err)
{
    AUTO_FREE char *number = str_copy_n(text, strlen(text) - str_ends_with(text, "%"));
    return parse_up_to(str_trim(number), 100, out, err);
}

static int parse_name(const char *text, struct value *out, struct error *err)
{
    if (text[strspn(text, LETTERS DIGITS "-_.")] || text[0] == '.')
        return error_set(err, "'%s' is not a name; a list takes commas between its names", text);
    out->text = str_copy(text);
    return 0;
}

static int parse_folded_name(const char *text, struct value *out, struct error *err)
{
    if (parse_name(text, out, err) < 0)
        return -1;
    str_lower(out->text);
    return 0;
}

static size_t variable_length(const char *text)
{
    return strchr(DIGITS, text[0]) ? 0 : strspn(text, LETTERS DIGITS "_");
}

static int parse_forbidden(const char *text, struct value *out, struct error *err)
{
    static const char *const flags[] = {"with", "read",   "env",    "copy",   "folder",  "worktree",
                                        "sudo", "docker", "device", "kernel", "machine", NULL};
    int index = word_index("flag", text, flags, err);
    if (index >= 0)
        out->text = str_copy(flags[index]);
    return index < 0 ? -1 : 0;
}

static int parse_variable(const char *text, struct value *out, struct error *err)
{
    if (text[variable_length(text)])
        return error_set(err, "write the name of one variable, such as FORGE_TOKEN");
    return parse_text(text, out, err);
}

static int parse_assignment(const char *text, struct value *out, struct error *err)
{
    size_t length = variable_length(text);
    if (length == 0 || (text[length] && text[length] != '='))
        return error_set(err,
                         "'%s' is not NAME or NAME=VALUE; put commas between variables, and quote a value "
                         "that holds one: NAME=\"a,b\"",
                         text);
    return parse_text(text, out, err);
}

/* The message never repeats the text, which may be the secret itself. */
static int parse_secret(const char *text, struct value *out, struct error *err)
{
    static const char *const sources[] = {"env:", "file:", "command:", "setting:"};
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++) {
        const char *rest = str_after(text, sources[i]);
        rest = rest ? rest + strspn(rest, " \t") : "";
        if (*rest && (i > 0 || !rest[variable_length(rest)])) {
            out->text = str_format("%s%s", sources[i], rest);
            return 0;
        }
    }
    return error_set(
        err, "write where the secret comes from, not the secret: env:NAME, file:PATH or command:LINE");
}

static int parse_header(const char *text, struct value *out, struct error *err)
{
    if (text[strspn(text, LETTERS DIGITS "-_")])
        return error_set(err, "write the name of one header, such as x-api-key");
    return parse_text(text, out, err);
}

static int parse_preset(const char *text, struct value *out, struct error *err)
{
    out->text = str_copy(text);
    str_lower(out->text);
    return preset_check_name(out->text, err);
}

static int parse_pair(const char *text, struct value *out, struct error *err)
{
    struct port_pair pair;
    if (port_pair_parse(text, &pair, err) < 0)
        return -1;
    out->text =
        pair.host == pair.inside ? str_format("%u", pair.host) : str_format("%u:%u", pair.host, pair.inside);
    out->number = (uint64_t)pair.host << 16 | pair.inside;
    return 0;
}

static int parse_port(const char *text, struct value *out, struct error *err)
{
    int64_t port;
    if (!number_parse(text, 1, UINT16_MAX, &port))
        return error_set(err, "'%s' is not a port from 1 to 65535; a list takes commas between its ports",
                         text);
    return parse_pair(text, out, err);
}

static int parse_path(const char *text, struct value *out, struct error *err)
{
    const char *below_home = str_after(text, "$HOME");
    if (below_home && strchr("/", *below_home)) {
        out->text = str_format("~%s", below_home);
        return 0;
    }
    if (text[0] == '$' || (text[0] == '~' && !strchr("/", text[1])))
        return error_set(err, "'%s': only ~ and $HOME are expanded; write the path out", text);
    return parse_text(text, out, err);
}

/* Negated patterns are refused: one could undo another file's line, and removing one would allow more. */
static int parse_glob(const char *text, struct value *out, struct error *err)
{
    if (text[0] == '!')
        return error_set(err, "'%s': a pattern cannot be negated; list what is meant instead", text);
    if (str_starts_with(text, "~/") || str_starts_with(text, "../"))
        return error_set(err, "'%s' is outside the project; write a pattern as .gitignore would", text);
    out->text = str_starts_with(text, "./") ? str_copy(text + 1) : str_copy(text);
    return 0;
}

static int parse_program(const char *text, struct value *out, struct error *err)
{
    if (!strchr(text, '/') && strpbrk(text, " \t"))
        return error_set(err, "'%s': name programs, without arguments, and put commas between them", text);
    return parse_text(text, out, err);
}

static int parse_pattern(const char *text, struct value *out, struct error *err)
{
    struct pattern pattern;
    char canonical[PATTERN_TEXT_SIZE];
    if (pattern_parse(text, VERDICT_ALLOW, &pattern, err) < 0)
        return -1;
    return parse_text(pattern_format(&pattern, canonical), out, err);
}

static int parse_request(const char *text, struct value *out, struct error *err)
{
    out->text = request_pattern_parse(text, err);
    return out->text ? 0 : -1;
}

static int parse_gate_request(const char *text, struct value *out, struct error *err)
{
    if (strcasecmp(text, REQUEST_READ) == 0)
        return error_set(err, "'read' covers only requests with no credential; for a gate, write GET /**");
    return parse_request(text, out, err);
}

static int parse_host_value(const char *text, struct value *out, struct error *err)
{
    if (request_is_listed_by(text))
        return parse_request(text, out, err);
    return parse_word(text, (const char *const[]){"allow", "deny", NULL}, out, err);
}

static int parse_address(const char *text, struct value *out, struct error *err)
{
    struct address address;
    char canonical[ADDRESS_TEXT_SIZE];
    if (!address_parse(text, &address))
        return error_set(err, "'%s' is not an IP address", text);
    return parse_text(address_format(&address, canonical), out, err);
}

static int parse_cache(const char *text, struct value *out, struct error *err)
{
    const char *below_home = str_after(text, "~/") ?: str_after(text, "$HOME/");
    if (!below_home)
        return parse_glob(text, out, err);
    if (!*below_home || strstr(below_home, ".."))
        return error_set(err, "'%s': name a folder in the home, such as ~/.cache/ccache", text);
    out->text = str_format("~/%s", below_home);
    return 0;
}

/* To apt, a final '-' would mean removal, and most other marks a pattern or a file. */
static int parse_package(const char *text, struct value *out, struct error *err)
{
    static const char start[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    if (!strspn(text, start) || text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789+-.")] ||
        str_ends_with(text, "-"))
        return error_set(err, "'%s' is not a package's name; write names alone, with commas between them",
                         text);
    return parse_text(text, out, err);
}

static int parse_device(const char *text, struct value *out, struct error *err)
{
    if (!str_starts_with(text, "/dev/") || strstr(text, ".."))
        return error_set(err, "'%s' is not below /dev; name a device or a folder of them, such as /dev/dri",
                         text);
    return parse_text(text, out, err);
}

/* ECOSYSTEM:NAME or ECOSYSTEM:NAME@VERSION */
static int parse_dependency(const char *text, struct value *out, struct error *err)
{
    const char *name = str_after(text, "npm:") ?: str_after(text, "pypi:") ?: str_after(text, "crates:");
    if (!name || !*name || name[strspn(name, ALPHANUMERIC "@/._+!-")])
        return error_set(err, "'%s': write npm:, pypi: or crates:, a name, and perhaps @VERSION", text);
    return parse_text(text, out, err);
}

/* Tokens are counted in powers of 1,000. */
static int parse_tokens(const char *text, struct value *out, struct error *err)
{
    static const char units[] = "KMG";
    char *end;
    double number = strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (!unit)
        return parse_count(text, out, err);
    for (const char *each = units; each <= unit; each++)
        number *= 1000;
    if (!(number >= 1 && number < 1e15))
        return error_set(err, "'%s' is not a number of tokens, such as 500K or 5M", text);
    out->number = (uint64_t)number;
    out->text = str_format("%ju", (uintmax_t)out->number);
    return 0;
}

const struct value_type type_text = {parse_text, STORE_TEXT};
const struct value_type type_shell = {parse_text, STORE_TEXT};
const struct value_type type_name = {parse_name, STORE_TEXT};
const struct value_type type_variable = {parse_variable, STORE_TEXT};
const struct value_type type_secret = {parse_secret, STORE_TEXT};
const struct value_type type_header = {parse_header, STORE_TEXT};
const struct value_type type_bool = {parse_bool, STORE_BOOL};
const struct value_type type_hold = {parse_hold, STORE_NUMBER};
const struct value_type type_duration = {parse_duration, STORE_NUMBER};
const struct value_type type_age = {parse_age, STORE_NUMBER};
const struct value_type type_size = {parse_size, STORE_NUMBER};
const struct value_type type_count = {parse_count, STORE_NUMBER};
const struct value_type type_forbidden = {parse_forbidden, STORE_STRINGS};
const struct value_type type_percent = {parse_percent, STORE_NUMBER};
const struct value_type type_mode = {parse_mode, STORE_ENUM};
const struct value_type type_runtime = {parse_runtime, STORE_ENUM};
const struct value_type type_accelerator = {parse_accelerator, STORE_ENUM};
const struct value_type type_file = {parse_file, STORE_TEXT};
const struct value_type type_cluster = {parse_cluster, STORE_TEXT};
const struct value_type type_action = {parse_action, STORE_ENUM};
const struct value_type type_names = {parse_folded_name, STORE_STRINGS};
const struct value_type type_variables = {parse_assignment, STORE_STRINGS};
const struct value_type type_globs = {parse_glob, STORE_STRINGS};
const struct value_type type_programs = {parse_program, STORE_STRINGS};
const struct value_type type_patterns = {parse_pattern, STORE_STRINGS};
const struct value_type type_requests = {parse_gate_request, STORE_STRINGS};
const struct value_type type_paths = {parse_path, STORE_PATHS};
const struct value_type type_ports = {parse_port, STORE_PAIRS};
const struct value_type type_pairs = {parse_pair, STORE_PAIRS};
const struct value_type type_presets = {parse_preset, STORE_PRESETS};
const struct value_type type_host = {parse_host_value, STORE_HOSTS};
const struct value_type type_addresses = {parse_address, STORE_RESOLVE};
const struct value_type type_binding = {parse_text, STORE_BINDINGS};
const struct value_type type_caches = {parse_cache, STORE_STRINGS};
const struct value_type type_packages = {parse_package, STORE_STRINGS};
const struct value_type type_devices = {parse_device, STORE_STRINGS};
const struct value_type type_dependencies = {parse_dependency, STORE_STRINGS};
const struct value_type type_tokens = {parse_tokens, STORE_NUMBER};
const struct value_type type_texts = {parse_text, STORE_STRINGS};
