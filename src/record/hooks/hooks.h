/* hooks.h: which instructions get hooks: those that the user named, markers, and in a full recording the
 * allocators and the calls that order threads. Thread safe. */
#ifndef FURROW_RECORD_HOOKS_HOOKS_H
#define FURROW_RECORD_HOOKS_HOOKS_H

#include "guest/abi/hook.h"
#include "record/options/options.h"
#include "trace/write/writer.h"
#include "translate/decode/decode.h"

struct hooks;
struct module_hooks; /* They last as long as the hooks do. */

struct hooks *hooks_new(const struct record_options *options, struct writer *writer);
void hooks_free(struct hooks *hooks);
bool hooks_name_functions(const struct hooks *hooks); /* Whether any option does. */

/* `module` and `symbols` are borrowed until hooks_explain_misses has been called. */
struct module_hooks *hooks_add_module(struct hooks *hooks, uint32_t id, const struct module *module,
                                      const struct symbol *symbols, size_t count, bool is_stripped);
/* Whether its hooks may change yet, so that its translations cannot be kept for other programs. */
bool module_hooks_may_change(const struct module_hooks *module);

/* A hash of its path and of its hooks. Only if they cannot change. */
uint64_t module_hooks_identity(const struct module_hooks *module);
/* Whether translations, with the hooks that these options ask for, can serve a later recording. */
bool hooks_can_outlast_recording(const struct record_options *options);

struct hooked_instruction {
    struct code_address address;
    /* Of the one before it in its block, if that runs in the same frame; else 0. */
    uint64_t previous_address;
};

/* Stores up to MAX_HOOKS for code of that enum mode. `module` is NULL for generated code. */
unsigned hooks_find(struct hooks *hooks, const struct module_hooks *module, struct hooked_instruction at,
                    const struct decoded_instruction *instruction, unsigned mode, struct hook *found);

/* The resolver whose hook has that site has chosen the function at `address` of `module`. */
void hooks_resolve(struct hooks *hooks, uint32_t resolver, struct module_hooks *module, uint64_t address);

/* The site of a marker, by its enum hook_kind. False if it is not one, or there are too many. */
bool hooks_name_marker(struct hooks *hooks, uint32_t kind, struct code_address address, const char *name,
                       uint32_t *site);

/* Adds to `lines` one for each name that matched no function, and returns whether there was any. Then one for
 * each capture or probe that was never reached, and some for what inlined copies have kept from it. */
bool hooks_explain_misses(struct hooks *hooks, GPtrArray *lines);

#endif
