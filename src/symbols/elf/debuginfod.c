/* debuginfod.c: the client is loaded on demand, because it brings some thirty libraries with it, which would
 * slow every start of furrow. */
#include "symbols/elf/debuginfod.h"

#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>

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

int debuginfod_fetch(const struct module *module, enum debuginfod_file kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = g_getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !module->build_id_bytes)
        return -1;
    pthread_once(&once, load_library);
    void *client = library.begin && library.end && library.find[kind] ? library.begin() : NULL;
    if (!client)
        return -1;
    int fd = library.find[kind](client, module->build_id, (int)module->build_id_bytes, NULL);
    library.end(client);
    return MAX(fd, -1);
}
