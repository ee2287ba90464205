/* options.c: GLib parses. The help is laid out here, since GLib's depends on the locale. */
#include "cli/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/message.h"

enum { NAME_COLUMNS = 24 };

static void print_entries(const GOptionEntry *entries)
{
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        if (entry->flags & G_OPTION_FLAG_HIDDEN)
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        if (entry->short_name)
            g_string_append_printf(names, "-%c, ", entry->short_name);
        g_string_append_printf(names, "--%s", entry->long_name);
        if (entry->arg_description)
            g_string_append_printf(names, " %s", entry->arg_description);
        if (names->len > NAME_COLUMNS)
            g_string_append_printf(names, "\n  %*s", NAME_COLUMNS, "");
        printf("  %-*s %s\n", NAME_COLUMNS, names->str, entry->description);
    }
}

static void print_help(const char *verb, const struct verb_syntax *syntax, const GOptionEntry *common)
{
    printf("Usage: furrow %s %s\n\n%s\n", verb, syntax->usage, syntax->about);
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->groups) && syntax->groups[i].entries; i++) {
        printf("\n%s:\n", syntax->groups[i].title);
        print_entries(syntax->groups[i].entries);
    }
    print_entries(common);
    printf("\nExamples:\n");
    g_auto(GStrv) lines = g_strsplit(syntax->example, "\n", 0);
    for (char **line = lines; *line; line++)
        printf("  %s\n", *line);
}

/* The entry that `word` names, as "-o", "-o=FILE" or "--output", if it takes a value. */
static const GOptionEntry *entry_with_value(const struct verb_syntax *syntax, const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->groups) && syntax->groups[i].entries; i++) {
        for (const GOptionEntry *entry = syntax->groups[i].entries; entry->long_name; entry++) {
            bool is_named = word[1] == '-' ? strcmp(word + 2, entry->long_name) == 0
                                           : word[1] == entry->short_name && (!word[2] || word[2] == '=');
            if (is_named && entry->arg != G_OPTION_ARG_NONE)
                return entry;
        }
    }
    return NULL;
}

/* Parts the options from the operands, so that GLib never sees a command's words, and respells "-o=FILE",
 * which it does not know. */
static void split_words(const struct verb_syntax *syntax, char **words, GStrvBuilder *options,
                        GStrvBuilder *operands)
{
    bool options_ended = false;
    for (; *words; words++) {
        const char *word = *words;
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            g_strv_builder_add(operands, word);
            options_ended |= syntax->takes_command;
            continue;
        }
        const GOptionEntry *entry = entry_with_value(syntax, word);
        const char *value = !entry ? NULL : word[2] == '=' ? word + 3 : words[1] ? *++words : NULL;
        g_autofree char *joined = value ? g_strconcat("--", entry->long_name, "=", value, NULL) : NULL;
        if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            g_strv_builder_add(options, joined ? joined : word);
    }
}

char **options_parse(const struct verb_syntax *syntax, int argc, char **argv)
{
    g_assert(argc > 0 && !argv[argc]);
    gboolean quiet = false;
    gboolean help = false;
    const GOptionEntry common[] = {
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "No messages but errors", NULL},
        {"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Show this help", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, common, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(syntax->groups) && syntax->groups[i].entries; i++)
        g_option_context_add_main_entries(context, syntax->groups[i].entries, NULL);

    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    g_strv_builder_add(options, argv[0]);
    split_words(syntax, argv + 1, options, operands);
    g_auto(GStrv) words = g_strv_builder_end(options);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &words, &error)) {
        error->message[0] = g_ascii_tolower(error->message[0]);
        message_error("%s; see 'furrow %s --help'", error->message, argv[0]);
        exit(syntax->error_status);
    }
    if (help) {
        print_help(argv[0], syntax, common);
        exit(EXIT_SUCCESS);
    }
    message_set_quiet(quiet);
    return g_strv_builder_end(operands);
}

bool options_choose(const char *option, const char *text, const char *const *names, int *index)
{
    if (!text)
        return true;
    for (int i = 0; names[i]; i++) {
        if (strcmp(text, names[i]) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    message_error("%s: '%s' is not one of %s", option, text, list);
    return false;
}
