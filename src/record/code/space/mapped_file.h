/* mapped_file.h: reaches the file behind an area of another process, also if it is deleted, oddly named, a
 * memfd or in a container, and without privileges. Thread safe. */
#ifndef FURROW_RECORD_CODE_SPACE_MAPPED_FILE_H
#define FURROW_RECORD_CODE_SPACE_MAPPED_FILE_H

#include "record/os/procfs.h"

struct mapped_file {
    char *name; /* What it is, or last was, called. */
    char *path; /* What leads to it now; NULL if nothing does. */
    struct stat status;
};

struct mapped_file mapped_file_find(pid_t tid, const struct area *area);
void mapped_file_clear(struct mapped_file *file);

int mapped_file_open(pid_t tid, const struct area *area); /* Or -1. */

static inline bool areas_share_file(const struct area *a, const struct area *b)
{
    return a->inode && a->inode == b->inode && a->device == b->device;
}

#endif
