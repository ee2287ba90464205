/* hooks_private.h: what the files of the hooks share. */
#ifndef FURROW_RECORD_HOOKS_HOOKS_PRIVATE_H
#define FURROW_RECORD_HOOKS_HOOKS_PRIVATE_H

#include "record/hooks/hooks.h"
#include "symbols/elf/names.h"

#include <stdatomic.h>

/* A name that the user gave. */
struct hook_request {
    const char *option, *name;
    const struct probe *probe; /* Or NULL. */
    struct name_pattern *pattern;
    struct hook hook;
    bool matched;
    uint64_t too_short_bytes; /* The size of a matching function that a probe's offset lies beyond. */
    _Atomic bool reached;
};

struct placed_hook {
    uint64_t address; /* As in the ELF file. */
    struct hook hook;
    struct hook_request *request; /* Or NULL. */
};

struct module_hooks {
    uint32_t id;
    const struct module *module;
    const struct symbol *symbols;
    size_t symbol_count;
    bool is_stripped, has_resolvers;
    unsigned first_deferred; /* Where its entries start among the deferred hooks. */
    /* Of struct placed_hook, by address and kind. Readers take no lock, so a change makes a new one. */
    GArray *_Atomic placed;
};

struct hooks {
    const struct record_options *options;
    struct writer *writer;
    struct hook_request *requests;
    unsigned request_count;
    GHashTable *standard; /* Of struct hook, by the function's name. */

    GMutex lock;
    GPtrArray *modules;
    GPtrArray *lists;         /* Every `placed` that there has been. */
    GArray *deferred;         /* Of struct placed_hook, by the site of their resolver's hook. */
    GHashTable *marker_sites; /* Plus 1, by kind, place and name. */
    GHashTable *counters;     /* Plus 1, by the place of a FURROW_VALUE. */
};

/* hooks_standard.c */
GHashTable *standard_hooks_new(void);
const struct hook *standard_hook(GHashTable *standard, const struct module_hooks *module, const char *name);

#endif
