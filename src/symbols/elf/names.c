/* names.c: a pattern is tried against a symbol's own name, and then against each way of writing it in the
 * source. Demangling is slow, so it comes last, and only for a symbol that holds every word of the pattern.
 */
#include "symbols/elf/names.h"

#include <fnmatch.h>
#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* What a demangled name may say although its mangled name does not spell it out. */
static const char implied_words[] =
    "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator new delete "
    "co_await void wchar_t bool unsigned signed char8_t char16_t char32_t short long __int128 __float128 "
    "double "
    "_Float16 _Float32x _Float64x _Float128 bfloat16_t decimal32 decimal64 decimal128 half nullptr_t auto "
    "true "
    "false ull const volatile restrict noexcept throw decltype sizeof alignof _Complex _Imaginary __vector "
    "static_cast dynamic_cast const_cast reinterpret_cast anonymous namespace unnamed lambda parm this "
    "default "
    "arg abi clone literal construction vtable VTT typeinfo name for non-virtual covariant return thunk to "
    "guard variable reference temporary TLS init wrapper function hidden alias transaction_safe template "
    "parameter object global constructors destructors keyed typename "
    "closure shim as dyn mut fn unsafe extern str isize usize i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 "
    "f64";

struct name_pattern {
    char *text;
    char *unspaced;   /* To compare with demangled names, in which spacing is a matter of taste. */
    GPtrArray *words; /* Each is part of any mangled name that matches. */
    bool is_glob;
};

static bool is_word_byte(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

static char *remove_spaces(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++)
        if (*in != ' ')
            *out++ = *in;
    *out = '\0';
    return text;
}

static void collect_words(const char *text, GPtrArray *words)
{
    /* A bracket may open a set of characters, after which nothing is certain. */
    for (const char *at = text; *at && *at != '[';) {
        size_t length = 0;
        while (is_word_byte(at[length]))
            length++;
        g_autofree char *word = g_strndup(at, length);
        if (!g_ascii_isdigit(*word) && !strstr(implied_words, word))
            g_ptr_array_add(words, g_steal_pointer(&word));
        at += MAX(length, 1);
    }
}

struct name_pattern *name_pattern_new(const char *text)
{
    struct name_pattern *pattern = g_new(struct name_pattern, 1);
    pattern->text = g_strstrip(g_strdup(text));
    pattern->unspaced = remove_spaces(g_strdup(pattern->text));
    pattern->words = g_ptr_array_new_with_free_func(g_free);
    pattern->is_glob = strpbrk(text, "*?[") != NULL;
    collect_words(pattern->text, pattern->words);
    return pattern;
}

void name_pattern_free(struct name_pattern *pattern)
{
    if (!pattern)
        return;
    g_ptr_array_unref(pattern->words);
    g_free(pattern->unspaced);
    g_free(pattern->text);
    g_free(pattern);
}

/* Cuts the last of the suffixes that compilers add: ".0" or ".isra". False if there is none. */
static bool cut_clone_suffix(char *name)
{
    static const char *const kinds[] = {"isra",  "constprop", "part",        "cold",       "lto_priv", "llvm",
                                        "clone", "__uniq",    "specialized", "localalias", NULL};
    char *dot = strrchr(name, '.');
    if (!dot || dot == name || !dot[1] ||
        (dot[1 + strspn(dot + 1, DIGITS)] && !g_strv_contains(kinds, dot + 1)))
        return false;
    *dot = '\0';
    return true;
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static void remove_all(char *text, const char *opening, char closing)
{
    for (char *at = text, *end; (at = strstr(at, opening)) && (end = strchr(at, closing));) {
        end += g_str_has_prefix(end, ")::") ? 3 : 1;
        memmove(at, end, strlen(end) + 1);
    }
}

/* What nobody types: ABI tags and anonymous namespaces. */
static void remove_noise(char *name)
{
    remove_all(name, "[abi:", ']');
    remove_all(name, "(anonymous", ')');
}

/* The length of the "operator<<" or the like at `at`, whose angle brackets are not brackets; else 0. */
static size_t operator_length(const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->", "<<", ">>", "<=", ">=", "<", ">"};
    if (!g_str_has_prefix(at, "operator"))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (g_str_has_prefix(at + strlen("operator"), signs[i]))
            return strlen("operator") + strlen(signs[i]);
    return 0;
}

static void remove_template_arguments(char *name)
{
    char *out = name;
    unsigned depth = 0;
    for (const char *in = name; *in;) {
        size_t length = MAX(operator_length(in), 1);
        depth += *in == '<';
        bool closes = *in == '>' && depth > 0;
        if (depth == 0) {
            memmove(out, in, length);
            out += length;
        }
        depth -= closes;
        in += length;
    }
    *out = '\0';
}

static bool matches_text(const struct name_pattern *pattern, const char *wanted, const char *name)
{
    return strcmp(wanted, name) == 0 || (pattern->is_glob && fnmatch(wanted, name, 0) == 0);
}

static bool matches_spelling(const struct name_pattern *pattern, const char *name, const char *suffix)
{
    g_autofree char *whole = remove_spaces(g_strconcat(name, suffix, NULL));
    return matches_text(pattern, pattern->unspaced, whole);
}

/* Tries the name as the demangler writes it, and then with less and less of it. */
static bool matches_demangled(const struct name_pattern *pattern, const char *mangled, const char *suffix,
                              int options)
{
    char *name = cplus_demangle(mangled, DMGL_AUTO | DMGL_ANSI | options);
    if (!name)
        return false;
    bool found = matches_spelling(pattern, name, suffix);
    remove_noise(name);
    found = found || matches_spelling(pattern, name, suffix);
    if (g_str_has_suffix(name, ") const"))
        name[strlen(name) - strlen(" const")] = '\0';
    found = found || matches_spelling(pattern, name, suffix);
    remove_template_arguments(name);
    found = found || matches_spelling(pattern, name, suffix);
    /* A function's static goes by its own name, as in C; its lambdas do not. */
    const char *own = g_str_has_prefix(mangled, "_ZZ") ? g_strrstr(name, "::") : NULL;
    if (own && !found && (options & DMGL_PARAMS) && !strchr(own, '('))
        found = matches_spelling(pattern, own + 2, suffix);
    free(name);
    return found;
}

bool name_pattern_matches(const struct name_pattern *pattern, const char *mangled)
{
    for (guint i = 0; i < pattern->words->len; i++)
        if (!strstr(mangled, pattern->words->pdata[i]))
            return false;
    if (matches_text(pattern, pattern->text, mangled))
        return true;
    const char *suffix = strchrnul(mangled, '@');
    g_autofree char *name = g_strndup(mangled, (size_t)(suffix - mangled));
    while (!*suffix && cut_clone_suffix(name))
        if (matches_text(pattern, pattern->text, name))
            return true;
    return is_mangled(name) &&
           (matches_demangled(pattern, name, suffix, 0) ||
            matches_demangled(pattern, name, suffix, DMGL_PARAMS | DMGL_RET_DROP) ||
            matches_demangled(pattern, name, suffix, DMGL_PARAMS) ||
            /* "f(int) [clone .isra.0]", as furrow prints it. */
            (strstr(pattern->text, "[clone") && matches_demangled(pattern, mangled, "", DMGL_PARAMS)));
}

bool name_is_fragment(const char *mangled)
{
    for (const char *at = mangled; (at = strstr(at, ".cold")); at++)
        if (at[strlen(".cold")] == '\0' || at[strlen(".cold")] == '.')
            return true;
    return false;
}

enum { NEAREST_COUNT = 3, COMPARED_BYTES = 128 };

struct nearest_names {
    char *text;
    struct near_name {
        char *name;
        size_t distance;
    } best[NEAREST_COUNT + 1]; /* Nearest first. The last is room to insert in. */
};

struct nearest_names *nearest_names_new(const char *text)
{
    struct nearest_names *nearest = g_new0(struct nearest_names, 1);
    nearest->text = g_ascii_strdown(text, (gssize)MIN(strcspn(text, "("), COMPARED_BYTES));
    return nearest;
}

/* Levenshtein's distance, but a name's tail costs a quarter of an edit a letter: people type beginnings. */
static size_t distance_between(const char *text, const char *name)
{
    enum { EDIT = 4 };
    size_t length = strlen(text);
    size_t row[COMPARED_BYTES + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i * EDIT;
    for (const char *at = name; *at; at++) {
        size_t diagonal = row[0];
        row[0] += EDIT / 2;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (text[i - 1] == g_ascii_tolower(*at) ? 0 : EDIT);
            size_t added = row[i] + (i == length ? 1 : EDIT);
            diagonal = row[i];
            row[i] = MIN(changed, MIN(added, row[i - 1] + EDIT));
        }
    }
    return row[length];
}

/* The shortest way to write a symbol's name that matches it. */
static char *short_name(const char *mangled)
{
    char *name = g_strdup(mangled);
    while (cut_clone_suffix(name))
        continue;
    char *demangled = is_mangled(name) ? cplus_demangle(name, DMGL_AUTO | DMGL_ANSI) : NULL;
    if (!demangled)
        return name;
    remove_noise(demangled);
    remove_template_arguments(demangled);
    g_free(name);
    name = g_strdup(demangled);
    free(demangled);
    return name;
}

void nearest_names_offer(struct nearest_names *nearest, const char *mangled)
{
    if (g_str_has_suffix(mangled, "@plt"))
        return;
    g_autofree char *name = short_name(mangled);
    struct near_name *best = nearest->best;
    for (size_t i = 0; i < NEAREST_COUNT; i++)
        if (g_strcmp0(best[i].name, name) == 0)
            return;
    size_t distance = distance_between(nearest->text, name);
    const char *last = g_strrstr(name, "::");
    size_t unqualified = last ? distance_between(nearest->text, last + 2) : distance;
    distance = MIN(distance, unqualified);

    size_t at = NEAREST_COUNT;
    for (; at > 0 && (!best[at - 1].name || best[at - 1].distance > distance); at--)
        best[at] = best[at - 1];
    best[at] = (struct near_name){g_steal_pointer(&name), distance};
    g_clear_pointer(&best[NEAREST_COUNT].name, g_free);
}

char *nearest_names_finish(struct nearest_names *nearest)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; nearest->best[i].name; i++) {
        g_string_append_printf(list, "%s%s", i ? ", " : "", nearest->best[i].name);
        g_free(nearest->best[i].name);
    }
    g_free(nearest->text);
    g_free(nearest);
    return g_string_free(list, list->len == 0);
}
