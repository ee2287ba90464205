/* file_key.h: how the runtime and the supervisor name a file to each other, and Bloom filters of such names.
 */
#ifndef FURROW_GUEST_ABI_FILE_KEY_H
#define FURROW_GUEST_ABI_FILE_KEY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    FILE_KEY_BITS = 42,
    FILE_FILTER_HASHES = 3,
    FILE_FILTER_BITS = 1 << FILE_KEY_BITS / FILE_FILTER_HASHES,
    PROCFS_BLOCK_BYTES = 1024,
};

/* In place of a key. */
enum { FILE_UNKNOWN, FILE_IRREGULAR, FILE_PROCESS_MEMORY, FILE_FIRST_KEY };

struct file_filter {
    _Atomic uint64_t words[FILE_FILTER_BITS / 64];
};

static inline bool file_is_of_procfs(const struct stat *status)
{
    bool has_no_device = !(status->st_dev >> 8 & 0xfff);
    return has_no_device && status->st_size == 0 && status->st_blksize == PROCFS_BLOCK_BYTES;
}

/* A few other files of /proc look like /proc/PID/mem. Taking them for it only costs time. */
static inline uint64_t file_key(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return FILE_IRREGULAR;
    if (status->st_mode == (S_IFREG | S_IRUSR | S_IWUSR) && file_is_of_procfs(status))
        return FILE_PROCESS_MEMORY;
    uint64_t mixed = status->st_dev * UINT64_C(0xff51afd7ed558ccd) + status->st_ino;
    mixed = (mixed ^ mixed >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FILE_KEY_BITS);
    return mixed < FILE_FIRST_KEY ? FILE_FIRST_KEY : mixed;
}

static inline unsigned file_filter_bit(uint64_t key, unsigned hash)
{
    return (key >> hash * (FILE_KEY_BITS / FILE_FILTER_HASHES)) % FILE_FILTER_BITS;
}

static inline void file_filter_add(struct file_filter *filter, uint64_t key)
{
    for (unsigned hash = 0; hash < FILE_FILTER_HASHES; hash++)
        filter->words[file_filter_bit(key, hash) / 64] |= UINT64_C(1) << file_filter_bit(key, hash) % 64;
}

static inline bool file_filter_may_hold(const struct file_filter *filter, uint64_t key)
{
    for (unsigned hash = 0; hash < FILE_FILTER_HASHES; hash++)
        if (!(filter->words[file_filter_bit(key, hash) / 64] >> file_filter_bit(key, hash) % 64 & 1))
            return false;
    return true;
}

#endif
