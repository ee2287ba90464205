/* list_sources.c: prints what sources.h says of a trace's module: its problem or "ok", and then for each
 * hexadecimal address on standard input a line of "FUNCTION FILE:LINE;", innermost first.
 *
 *     list_sources TRACE PATH_OF_MODULE */
#include <stdio.h>
#include <stdlib.h>

#include "symbols/sources.h"

int main(int argc, char **argv)
{
    struct trace *trace = argc == 3 ? trace_open(argv[1], NULL) : NULL;
    if (!trace)
        return 2;
    uint32_t module = NO_MODULE;
    for (uint32_t i = 0; i < trace_info(trace)->module_count; i++)
        if (g_str_equal(trace_info(trace)->modules[i].path, argv[2]))
            module = i;
    struct sources *sources = sources_new(trace);
    g_autoptr(GError) error = NULL;
    puts(sources_have_lines(sources, module, &error) ? "ok" : error->message);
    for (char text[32]; fgets(text, sizeof text, stdin); putchar('\n')) {
        struct source_scope scopes[64];
        struct code_address address = {module, strtoull(text, NULL, 16)};
        size_t count = sources_scopes(sources, address, scopes, G_N_ELEMENTS(scopes));
        for (size_t i = 0; i < count; i++)
            printf("%s %s:%u;", scopes[i].function ? scopes[i].function : "??",
                   scopes[i].place.file ? scopes[i].place.file : "??", scopes[i].place.line);
    }
    sources_free(sources);
    trace_close(trace);
    return 0;
}
