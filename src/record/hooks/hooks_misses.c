/* hooks_misses.c: says why a name that the user gave has had no effect. */
#include "record/hooks/hooks_private.h"

#include <inttypes.h>
#include <string.h>

static bool is_program(const struct module *module)
{
    return module->path[0] == '/' && !strstr(strrchr(module->path, '/'), ".so");
}

static char *explain_unknown(const struct hooks *hooks, const struct hook_request *request)
{
    if (request->too_short_bytes)
        return g_strdup_printf("--probe %s: the offset lies beyond the function, which has %" PRIu64 " bytes",
                               request->probe->text, request->too_short_bytes);
    struct nearest_names *nearest = nearest_names_new(request->name);
    const char *stripped = NULL;
    bool is_data = false;
    for (unsigned i = 0; i < hooks->modules->len; i++) {
        const struct module_hooks *module = hooks->modules->pdata[i];
        if (module->is_stripped && is_program(module->module))
            stripped = module->module->path;
        for (const struct symbol *symbol = module->symbols; symbol < module->symbols + module->symbol_count;
             symbol++) {
            if (!symbol->is_function)
                is_data |= strcmp(symbol->name, request->name) == 0;
            else if (!g_str_has_suffix(symbol->name, "@plt"))
                nearest_names_offer(nearest, symbol->name);
        }
    }
    g_autofree char *names = nearest_names_finish(nearest);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%s %s: no function of that name was loaded", request->option, request->name);
    if (is_data)
        g_string_append(line, "; it is a variable");
    else if (stripped)
        g_string_append_printf(
            line, "; %s is stripped, so use a build with symbols or install its debug file", stripped);
    else
        g_string_append(line, " (one that is inlined everywhere has no symbol)");
    if (names && !is_data)
        g_string_append_printf(line, "; the nearest names are %s", names);
    return g_string_free(line, false);
}

bool hooks_explain_misses(struct hooks *hooks, GPtrArray *lines)
{
    bool any_unknown = false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hooks->lock);
    for (const struct hook_request *request = hooks->requests;
         request < hooks->requests + hooks->request_count; request++) {
        any_unknown |= !request->matched;
        if (!request->matched)
            g_ptr_array_add(lines, explain_unknown(hooks, request));
        else if (request->probe && !request->reached)
            g_ptr_array_add(lines, g_strdup_printf("--probe %s: no recorded instruction starts there",
                                                   request->probe->text));
        else if (request->hook.kind == HOOK_CAPTURE && !request->reached)
            g_ptr_array_add(
                lines, g_strdup_printf("--capture %s: it was not called while recording", request->name));
    }
    return any_unknown;
}
