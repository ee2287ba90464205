/* code_watch.c: each family's control block has a Bloom filter of the files that are held, so that a write to
 * any other file needs no request. A count for each bit lets files go again, since inode numbers are reused.
 */
#include "record/watch/code_watch.h"

struct code_file {
    struct code_watch *watch;
    uint64_t key;
    unsigned holders;
};

struct code_watch_member {
    struct code_watch *watch;
    struct mailbox *mailbox;
    struct control_block *control;
    GArray *changes;  /* That it has not had yet. */
    uint64_t applied; /* The number of the last change that it is done with. */
    bool uses_rings;
};

struct code_watch {
    struct process_watch *processes;
    GMutex lock;
    GHashTable *files; /* By key. */
    GPtrArray *members;
    uint64_t announced;
    struct file_filter held;
    uint32_t bit_counts[FILE_FILTER_BITS];
};

struct code_watch *code_watch_new(struct process_watch *processes)
{
    struct code_watch *watch = g_new0(struct code_watch, 1);
    watch->processes = processes;
    g_mutex_init(&watch->lock);
    watch->files = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    watch->members = g_ptr_array_new();
    return watch;
}

void code_watch_free(struct code_watch *watch)
{
    g_assert(watch->members->len == 0 && g_hash_table_size(watch->files) == 0);
    g_hash_table_destroy(watch->files);
    g_ptr_array_free(watch->members, true);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

static struct code_watch_member *member_at(const struct code_watch *watch, unsigned index)
{
    return watch->members->pdata[index];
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
            member_at(watch, i)->control->code_files.words[bit / 64] = word;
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
    g_assert(file->holders > 0);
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
        const struct code_watch_member *member = member_at(watch, i);
        if (file_filter_may_hold(&member->control->shared_files, file_key))
            process_watch_list(watch->processes, member->mailbox, sharers);
        if (member->uses_rings)
            process_watch_list(watch->processes, member->mailbox, ring_users);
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

bool code_watch_has_rings(struct code_watch *watch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    bool found = false;
    for (unsigned i = 0; i < watch->members->len; i++)
        found |= member_at(watch, i)->uses_rings;
    return found;
}

bool code_watch_note_ring(struct code_watch_member *member, pid_t tid)
{
    g_mutex_lock(&member->watch->lock);
    member->uses_rings = true;
    g_mutex_unlock(&member->watch->lock);
    return has_open_for_writing(member->watch, tid, FILE_UNKNOWN);
}

uint64_t code_watch_announce(struct code_watch *watch, struct code_change change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    for (unsigned i = 0; i < watch->members->len; i++) {
        g_array_append_val(member_at(watch, i)->changes, change);
        mailbox_wake(member_at(watch, i)->mailbox);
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

struct code_watch_member *code_watch_join(struct code_watch *watch, struct mailbox *mailbox,
                                          struct control_block *control)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    struct code_watch_member *member = g_new(struct code_watch_member, 1);
    *member = (struct code_watch_member){.watch = watch,
                                         .mailbox = mailbox,
                                         .control = control,
                                         .changes = g_array_new(false, false, sizeof(struct code_change)),
                                         .applied = watch->announced};
    g_ptr_array_add(watch->members, member);
    control->code_files = watch->held;
    return member;
}

void code_watch_leave(struct code_watch_member *member)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&member->watch->lock);
    g_ptr_array_remove_fast(member->watch->members, member);
    g_array_free(member->changes, true);
    g_free(member);
}

void code_watch_deliver(struct code_watch_member *member,
                        void (*apply)(void *context, const struct code_change *change), void *context)
{
    struct code_watch *watch = member->watch;
    g_mutex_lock(&watch->lock);
    g_autoptr(GArray) changes = member->changes;
    member->changes = g_array_new(false, false, sizeof(struct code_change));
    uint64_t last = watch->announced;
    g_mutex_unlock(&watch->lock);

    for (unsigned i = 0; i < changes->len; i++)
        apply(context, &g_array_index(changes, struct code_change, i));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    member->applied = last;
}
