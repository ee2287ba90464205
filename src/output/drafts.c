/* drafts.c: whatever can fail for lack of room is done for all drafts before the first is renamed. */
#include "output/drafts.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/cleaner.h"
#include "output/path.h"
#include "output/privacy.h"

enum { MAX_KEPT_OPEN = 8 };

struct draft {
    const struct destination *destination;
    int fd;          /* Or -1 if it is not kept open. */
    char *temporary; /* Its name, or NULL. */
    bool is_placed;
};

static GQueue drafts = G_QUEUE_INIT;

static int create(struct draft *draft, bool stays_open)
{
    g_autofree char *folder = g_path_get_dirname(draft->destination->path);
    g_mkdir_with_parents(folder, ACCESSPERMS); /* The traced program may have removed it. */
    int fd = stays_open ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR) : -1;
    if (fd >= 0)
        return fd;
    draft->temporary = cleaner_new_name(draft->destination->path);
    return open(draft->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

int drafts_add(const struct destination *destination, GError **error)
{
    sigset_t signal_mask;
    cleaner_lock(&signal_mask);
    struct draft *draft = g_new(struct draft, 1);
    *draft = (struct draft){destination, .fd = -1};
    g_queue_push_tail(&drafts, draft);
    bool stays_open = drafts.length <= MAX_KEPT_OPEN;
    int fd = create(draft, stays_open);
    if (fd >= 0 && destination->kind != FILE_PACKED_TRACE)
        privacy_apply(fd, destination->path);
    if (fd >= 0 && stays_open) {
        draft->fd = fd;
        fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    }
    if (fd < 0)
        destination_fail(destination, error);
    cleaner_unlock(&signal_mask);
    return fd;
}

/* A crash of the machine must not leave an empty file in place of an earlier result. */
static bool check(const struct draft *draft, enum draft_origin origin, GError **error)
{
    const struct destination *destination = draft->destination;
    struct stat earlier;
    bool exists = stat(destination->path, &earlier) == 0;
    if (exists && draft->fd >= 0 && fdatasync(draft->fd) != 0 && errno != EINVAL)
        return destination_fail(destination, error);
    if (!destination_may_replace(destination, error))
        return false;
    if (exists && earlier.st_size > 0 && origin == DRAFTS_OF_INTERRUPTED_RUN)
        return error_set(error, ERROR_ARGUMENT, "the command was interrupted, so %s keeps the earlier result",
                         destination->name);
    return true;
}

/* The traced program may have removed a temporary name. */
static bool give_temporary_name(struct draft *draft, GError **error)
{
    const struct destination *destination = draft->destination;
    if (draft->fd >= 0 && !(draft->temporary && path_names_file(draft->temporary, draft->fd))) {
        g_free(draft->temporary);
        draft->temporary = cleaner_new_name(destination->path);
        if (!path_give(draft->fd, draft->temporary))
            return destination_fail(destination, error);
    }
    if (access(draft->temporary, F_OK) != 0)
        return destination_fail(destination, error);
    file_kind_label(draft->temporary, destination->kind);
    return true;
}

static bool place(struct draft *draft, GError **error)
{
    draft->is_placed = rename(draft->temporary, draft->destination->path) == 0;
    return draft->is_placed || destination_fail(draft->destination, error);
}

/* The usual case needs no temporary name at all. */
static bool link_only_draft(void)
{
    struct draft *draft = g_queue_peek_head(&drafts);
    if (drafts.length != 1 || draft->temporary)
        return false;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", draft->fd);
    file_kind_label(link, draft->destination->kind);
    return linkat(AT_FDCWD, link, AT_FDCWD, draft->destination->path, AT_SYMLINK_FOLLOW) == 0;
}

static bool place_all(GError **error)
{
    if (link_only_draft())
        return true;
    bool ok = true;
    for (GList *link = drafts.head; link && ok; link = link->next)
        ok = give_temporary_name(link->data, error);
    for (GList *link = drafts.head; link && ok; link = link->next)
        ok = place(link->data, error);
    return ok;
}

static char *keep_under_other_name(const struct draft *draft)
{
    int fd = draft->fd >= 0 ? dup(draft->fd) : open(draft->temporary, O_RDONLY | O_CLOEXEC);
    char *path = fd >= 0 ? path_give_numbered(fd, draft->destination->path) : NULL;
    if (fd >= 0)
        close(fd);
    return path;
}

/* Sets the error to `cause`, followed by the names. */
static void keep_under_other_names(const GError *cause, GError **error)
{
    g_autoptr(GString) text = g_string_new(cause->message);
    const char *lead = ". The new result is in ";
    for (GList *link = drafts.head; link; link = link->next) {
        const struct draft *draft = link->data;
        g_autofree char *path = draft->is_placed ? NULL : keep_under_other_name(draft);
        if (path) {
            g_string_append_printf(text, "%s%s", lead, path);
            lead = ", ";
        }
    }
    error_set(error, (enum error_code)cause->code, "%s", text->str);
}

bool drafts_commit(enum draft_origin origin, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool ok = true;
    for (GList *link = drafts.head; link && ok; link = link->next)
        ok = check(link->data, origin, &cause);
    sigset_t signal_mask;
    cleaner_lock(&signal_mask);
    ok = ok && place_all(&cause);
    if (!ok && origin != DRAFTS_OF_TRACE)
        keep_under_other_names(cause, error);
    else if (!ok)
        g_propagate_error(error, g_steal_pointer(&cause));
    cleaner_unlock(&signal_mask);
    drafts_discard();
    return ok;
}

void drafts_discard(void)
{
    for (struct draft *draft; (draft = g_queue_pop_head(&drafts)); g_free(draft)) {
        if (draft->fd >= 0)
            close(draft->fd);
        if (draft->temporary && !draft->is_placed)
            unlink(draft->temporary);
        g_free(draft->temporary);
    }
}
