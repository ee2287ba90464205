/* code_watch.c: each family's control block has a Bloom filter of the files that are held, so that a write to
 * any other file needs no request. A count for each bit lets files go again, since inode numbers are reused.
 */
#include "record/watch/code_watch.h"

#include "record/server/family.h"

struct code_file {
    struct code_watch *watch;
    uint64_t key;
    unsigned holders;
};

struct member {
    struct family *family;
    GArray *changes;  /* That it has not had yet. */
    uint64_t applied; /* The number of the last one that it is done with. */
    bool uses_rings;
};

struct code_watch {
    struct recorder *recorder;
    GMutex lock;
    GHashTable *files; /* By key. */
    GArray *members;
    uint64_t announced;
    struct file_filter held;
    uint32_t bit_counts[FILE_FILTER_BITS];
};

struct code_watch *code_watch_new(struct recorder *recorder)
{
    struct code_watch *watch = g_new0(struct code_watch, 1);
    watch->recorder = recorder;
    g_mutex_init(&watch->lock);
    watch->files = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    watch->members = g_array_new(false, false, sizeof(struct member));
    return watch;
}

void code_watch_free(struct code_watch *watch)
{
    g_hash_table_destroy(watch->files);
    g_array_free(watch->members, true);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

static struct member *member_at(const struct code_watch *watch, unsigned index)
{
    return &g_array_index(watch->members, struct member, index);
}

static unsigned member_index(const struct code_watch *watch, const struct family *family)
{
    unsigned index = 0;
    while (member_at(watch, index)->family != family)
        index++;
    return index;
}

static void count_in_filters(struct code_watch *watch, uint64_t key, int step)
{
    for (unsigned hash = 0; hash < FILE_FILTER_HASHES; hash++) {
        unsigned bit = file_filter_bit(key, hash);
        watch->bit_counts[bit] += (uint32_t)step;
        uint64_t mask = UINT64_C(1) << bit % 64, word = watch->held.words[bit / 64];
        word = watch->bit_counts[bit] ? word | mask : word & ~mask;
        watch->held.words[bit / 64] = word;
        for (unsigned i = 0; i < watch->members->len; i++)
            member_at(watch, i)->family->control->code_files.words[bit / 64] = word;
    }
}

struct code_file *code_watch_hold(struct code_watch *watch, uint64_t file_key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    struct code_file *file = g_hash_table_lookup(watch->files, GSIZE_TO_POINTER(file_key));
    if (!file) {
        file = g_new(struct code_file, 1);
        *file = (struct code_file){watch, file_key, 0};
        g_hash_table_insert(watch->files, GSIZE_TO_POINTER(file_key), file);
        count_in_filters(watch, file_key, 1);
    }
    file->holders++;
    return file;
}

struct code_file *code_file_share(struct code_file *file)
{
    return file ? code_watch_hold(file->watch, file->key) : NULL;
}

void code_file_release(struct code_file *file)
{
    if (!file)
        return;
    struct code_watch *watch = file->watch;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    if (--file->holders > 0)
        return;
    count_in_filters(watch, file->key, -1);
    g_hash_table_remove(watch->files, GSIZE_TO_POINTER(file->key));
}

bool code_watch_is_held(struct code_watch *watch, uint64_t file_key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    return g_hash_table_contains(watch->files, GSIZE_TO_POINTER(file_key));
}

/* Finds the processes of the families that may ever have mapped the file shared, and of those with rings. */
static void find_suspects(struct code_watch *watch, uint64_t file_key, GArray *sharers, GArray *ring_users)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    for (unsigned i = 0; i < watch->members->len; i++) {
        const struct member *member = member_at(watch, i);
        if (file_filter_may_hold(&member->family->control->shared_files, file_key))
            recorder_list_watched(watch->recorder, member->family, sharers);
        if (member->uses_rings)
            recorder_list_watched(watch->recorder, member->family, ring_users);
    }
}

/* Whether the process has a writable descriptor of some process's memory, or of the file. FILE_UNKNOWN stands
 * for any file that is held. */
static bool has_open_for_writing(struct code_watch *watch, pid_t pid, uint64_t wanted_key)
{
    g_autoptr(GArray) descriptors = procfs_descriptors(pid);
    for (unsigned i = 0; i < descriptors->len; i++) {
        int fd = g_array_index(descriptors, int, i);
        struct stat status;
        uint64_t key = procfs_stat_descriptor(pid, fd, &status) ? file_key(&status) : FILE_IRREGULAR;
        bool is_wanted = wanted_key == FILE_UNKNOWN ? code_watch_is_held(watch, key) : key == wanted_key;
        if ((is_wanted || key == FILE_PROCESS_MEMORY) && procfs_descriptor_may_write(pid, fd))
            return true;
    }
    return false;
}

bool code_watch_is_aliased(struct code_watch *watch, uint64_t file_key, const struct area *area)
{
    g_autoptr(GArray) sharers = g_array_new(false, false, sizeof(pid_t));
    g_autoptr(GArray) ring_users = g_array_new(false, false, sizeof(pid_t));
    find_suspects(watch, file_key, sharers, ring_users);
    bool found = false;
    for (unsigned i = 0; i < sharers->len && !found; i++)
        found = procfs_shares_writably(g_array_index(sharers, pid_t, i), area);
    for (unsigned i = 0; i < ring_users->len && !found; i++)
        found = has_open_for_writing(watch, g_array_index(ring_users, pid_t, i), file_key);
    return found;
}

bool code_watch_note_ring(struct code_watch *watch, const struct family *family, pid_t tid)
{
    g_mutex_lock(&watch->lock);
    member_at(watch, member_index(watch, family))->uses_rings = true;
    g_mutex_unlock(&watch->lock);
    return has_open_for_writing(watch, tid, FILE_UNKNOWN);
}

uint64_t code_watch_announce(struct code_watch *watch, struct code_change change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    for (unsigned i = 0; i < watch->members->len; i++) {
        g_array_append_val(member_at(watch, i)->changes, change);
        family_wake(member_at(watch, i)->family);
    }
    return ++watch->announced;
}

bool code_watch_is_applied(struct code_watch *watch, uint64_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    for (unsigned i = 0; i < watch->members->len; i++)
        if (member_at(watch, i)->applied < MIN(number, watch->announced))
            return false;
    return true;
}

void code_watch_join(struct code_watch *watch, struct family *family)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    struct member member = {family, g_array_new(false, false, sizeof(struct code_change)), watch->announced,
                            false};
    g_array_append_val(watch->members, member);
    family->control->code_files = watch->held;
}

void code_watch_leave(struct code_watch *watch, struct family *family)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    unsigned index = member_index(watch, family);
    g_array_free(member_at(watch, index)->changes, true);
    g_array_remove_index_fast(watch->members, index);
}

void code_watch_deliver(struct code_watch *watch, struct family *family,
                        void (*apply)(struct family *family, const struct code_change *change))
{
    g_mutex_lock(&watch->lock);
    struct member *member = member_at(watch, member_index(watch, family));
    g_autoptr(GArray) changes = member->changes;
    member->changes = g_array_new(false, false, sizeof(struct code_change));
    uint64_t last = watch->announced;
    g_mutex_unlock(&watch->lock);

    for (unsigned i = 0; i < changes->len; i++)
        apply(family, &g_array_index(changes, struct code_change, i));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    member_at(watch, member_index(watch, family))->applied = last;
}
