#include "symbols/system_paths.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

static const char *const system_folders[] = {"/bin/*",          "/sbin/*",        "/lib/*",
                                             "/lib64/*",        "/usr/bin/*",     "/usr/sbin/*",
                                             "/usr/games/*",    "/usr/lib/*",     "/usr/lib64/*",
                                             "/usr/libexec/*",  "/usr/share/*",   "/opt/rh/*",
                                             "/usr/local/go/*", "*/.cargo/bin/*", "*/toolchains/*-linux-*/*",
                                             "*/lib/gcc/*",     "*/lib/clang/*",  NULL};

static const char *const system_modules[] = {"\\[vdso]",
                                             "*/pkg/tool/linux_*/*",
                                             "*/golang.org/toolchain@*",
                                             "*/libstd-" CARGO_HASH_GLOB ".so",
                                             ANONYMOUS_SYSTEM "*",
                                             NULL};

static const char *const system_sources[] = {
    /* Headers, also those of a sysroot or of a compiler that lies elsewhere. */
    "*/usr/include/*", "/usr/local/include/*", "*/include/c++/*", "/nix/store/*/include/*",
    /* Rust's library, as rustup and distributions build it. */
    "/rustc/*", "/rust/deps/*", "/usr/src/rustc-*", "/usr/src/debug/rust-*", "*/rustlib/src/*",
    "*/lib/rustlib/*",
    /* What compilers write themselves. */
    "<*>", "*/<*>", NULL};

bool path_matches_any(const char *path, const char *const *globs)
{
    for (; *globs; globs++)
        if (fnmatch(*globs, path, 0) == 0)
            return true;
    return false;
}

bool path_is_system_module(const char *path)
{
    return path_matches_any(path, system_folders) || path_matches_any(path, system_modules);
}

bool path_is_system_source(const char *path)
{
    return path_matches_any(path, system_folders) || path_matches_any(path, system_sources);
}

bool path_has_name(const char *path, const char *name)
{
    while (g_str_has_prefix(name, "./") || g_str_has_prefix(name, "../"))
        name = strchr(name, '/') + 1;
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        if (strcmp(name, tail) == 0 || fnmatch(name, tail, 0) == 0)
            return true;
    }
    return false;
}

bool path_has_module_name(const char *path, const char *glob)
{
    g_autofree char *name = g_strdup(path);
    char *slash = strrchr(name, '/'), *suffix = strstr(slash ? slash : name, ".so");
    while (!path_has_name(name, glob)) {
        char *dot = suffix ? strrchr(suffix, '.') : NULL;
        if (!dot)
            return false;
        *dot = '\0';
    }
    return true;
}

bool path_is_c_library(const char *path)
{
    static const char *const names[] = {"libc.so*",  "libc-2.*",  "libm.so*",  "libm-2.*",  "libmvec*.so*",
                                        "libdl.so*", "libdl-2.*", "librt.so*", "librt-2.*", "libpthread*.so*",
                                        "ld-linux*", "ld-2.*",    "ld.so*",    "ld-musl-*"};
    if (g_str_has_prefix(path, ANONYMOUS_C_LIBRARY))
        return true;
    g_autofree char *name = g_path_get_basename(path);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_pattern_match_simple(names[i], name))
            return true;
    return false;
}

bool path_is_loader(const char *path)
{
    return g_str_has_prefix(path, ANONYMOUS_LOADER) ||
           (path_is_c_library(path) && path_has_name(path, "ld*"));
}
