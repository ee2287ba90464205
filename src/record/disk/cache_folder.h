/* cache_folder.h: the folder in which a user's recordings keep code. Its files hold code that will run, so
 * the folder and each file are used only if nobody else could have written them.
 *
 * A file is written under another name and then renamed, so it needs no lock, also on NFS. Nothing here is
 * ever an error: what cannot be read is missing, and what cannot be written is left out. Thread safe. */
#ifndef FURROW_RECORD_DISK_CACHE_FOLDER_H
#define FURROW_RECORD_DISK_CACHE_FOLDER_H

#include "model/model.h"
#include "record/disk/cache_file.h"

enum { CACHE_FOLDER_MAX_BYTES = 512 << 20 };

struct cache_folder;

/* $XDG_CACHE_HOME/furrow or ~/.cache/furrow, which is made when a file is first stored. NULL if the
 * environment names neither. Files serve only this build of furrow, on the processor that `machine`
 * describes. */
struct cache_folder *cache_folder_new(const struct recording *machine);
/* If files were stored, removes those that have gone unused for longest, down to the limit. Accepts NULL. */
void cache_folder_close(struct cache_folder *folder);

enum cache_entry {
    CACHE_ENTRY_MISSING,
    CACHE_ENTRY_EMPTY, /* It only notes that the key has been seen. */
    CACHE_ENTRY_DAMAGED,
    CACHE_ENTRY_LOADED,
};

/* A key is any text. `load` is called if the key has a file that is not empty. */
enum cache_entry cache_folder_load(struct cache_folder *folder, const char *key, cache_file_user *load,
                                   void *context);
/* Replaces the key's file with one of about `size_bytes`. With no `save`, it is empty. */
void cache_folder_store(struct cache_folder *folder, const char *key, size_t size_bytes,
                        cache_file_user *save, void *context);

#endif
