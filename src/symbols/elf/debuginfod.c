/* debuginfod.c: the client is loaded on demand, because it brings some thirty libraries with it, which would
 * slow every start of furrow. */
#include "symbols/elf/debuginfod.h"

#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>

#include "model/words.h"
#include "symbols/elf/debug_file.h"

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    int (*find[DEBUGINFOD_FILES])(void *client, const uint8_t *build_id, int size_bytes, char **path);
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
}

static bool can_ask_for(const struct module *module)
{
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    return servers && *servers && module->build_id_bytes;
}

/* The client has no call that only looks in its cache. debuginfod_find_debuginfo(3) says where that is. */
static char *cache_folder(void)
{
    const char *chosen = g_getenv("DEBUGINFOD_CACHE_PATH");
    if (chosen && *chosen)
        return g_strdup(chosen);
    g_autofree char *older = g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
    return g_file_test(older, G_FILE_TEST_IS_DIR)
               ? g_steal_pointer(&older)
               : g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
}

int debuginfod_open_cached(const struct module *module)
{
    if (!can_ask_for(module))
        return -1;
    g_autofree char *folder = cache_folder(), *build_id = build_id_text(module);
    g_autofree char *path = g_build_filename(folder, build_id, "debuginfo", NULL);
    return debug_file_open_regular(path);
}

int debuginfod_fetch(const struct module *module, enum debuginfod_file kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!can_ask_for(module))
        return -1;
    pthread_once(&once, load_library);
    void *client = library.begin && library.end && library.find[kind] ? library.begin() : NULL;
    if (!client)
        return -1;
    int fd = library.find[kind](client, module->build_id, (int)module->build_id_bytes, NULL);
    library.end(client);
    return MAX(fd, -1);
}
