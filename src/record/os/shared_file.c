/* shared_file.c: the file is a memfd that the program is made to create, which works in any namespace and
 * for any user. A limit on file sizes applies to memfds too, so under one it is a System V segment. */
#include "record/os/shared_file.h"

#include "record/os/procfs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool map_in_guest(const struct shared_file *file, struct remote *remote, uint64_t guest_address,
                         bool is_code)
{
    return REMOTE_CALL(remote, SYS_mmap, guest_address, file->start_bytes,
                       PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE), MAP_SHARED | MAP_FIXED,
                       (uint64_t)file->guest_fd) != -1;
}

static bool create_memfd(struct shared_file *file, struct remote *remote, uint64_t size_bytes,
                         uint64_t guest_address, bool is_code)
{
    file->guest_fd =
        (int)REMOTE_CALL(remote, SYS_memfd_create, remote->empty_string, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file->guest_fd < 0)
        return false;
    g_autofree char *name = g_strdup_printf("fd/%d", file->guest_fd);
    int fd = procfs_open(remote->tid, name, O_RDWR);
    if (fd < 0)
        return false;
    void *start = ftruncate(fd, (off_t)size_bytes) == 0
                      ? mmap(NULL, file->start_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    file->start = start == MAP_FAILED ? NULL : start;
    int seals = F_SEAL_SHRINK | F_SEAL_SEAL | (is_code ? F_SEAL_FUTURE_WRITE : 0);
    bool sealed = file->start && fcntl(fd, F_ADD_SEALS, seals) == 0;
    if (is_code)
        file->fd = fd;
    else
        close(fd);
    return sealed && map_in_guest(file, remote, guest_address, is_code);
}

static void set_segment_access(int id, pid_t owner, unsigned mode)
{
    struct shmid_ds status;
    shmctl(id, IPC_STAT, &status);
    status.shm_perm.uid = (uid_t)procfs_status_number(owner, "Uid");
    status.shm_perm.mode = mode;
    shmctl(id, IPC_SET, &status);
}

static bool create_segment(struct shared_file *file, struct remote *remote, uint64_t size_bytes,
                           uint64_t guest_address, bool is_code)
{
    int id = shmget(IPC_PRIVATE, size_bytes, IPC_CREAT | SHM_NORESERVE | S_IRWXU);
    if (id < 0)
        return false;
    uint8_t *whole = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL); /* It lives while it is mapped, and can still be attached. */
    if (whole == MAP_FAILED)
        return false;
    munmap(whole + file->start_bytes, size_bytes - file->start_bytes);
    file->start = whole;

    set_segment_access(id, remote->tid, S_IRWXU);
    long theirs = REMOTE_CALL(remote, SYS_shmat, (uint64_t)id, 0, is_code ? SHM_RDONLY | SHM_EXEC : 0);
    set_segment_access(id, getpid(), 0);
    return theirs != -1 && REMOTE_CALL(remote, SYS_mremap, (uint64_t)theirs, size_bytes, file->start_bytes,
                                       MREMAP_MAYMOVE | MREMAP_FIXED, guest_address) != -1;
}

bool shared_file_create(struct shared_file *file, struct remote *remote, uint64_t size_bytes,
                        size_t start_bytes, uint64_t guest_address, bool is_code, GError **error)
{
    *file = (struct shared_file){.start_bytes = start_bytes, .guest_fd = -1};
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if ((limit.rlim_cur < size_bytes ? create_segment : create_memfd)(file, remote, size_bytes, guest_address,
                                                                      is_code))
        return true;
    return error_set(error, ERROR_SYSTEM, "%s", g_strerror(errno));
}

/* The program opens our descriptor, if its /proc is ours and it has the right. */
bool shared_file_offer(struct shared_file *file, struct remote *remote, uint64_t guest_address)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", getpid(), file->fd);
    g_autofree char *as_it_sees = g_strdup_printf("/proc/%d/root%s", remote->tid, path);
    struct stat ours, theirs;
    if (!file->fd || fstat(file->fd, &ours) != 0 || stat(as_it_sees, &theirs) != 0 ||
        ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino ||
        (file->guest_fd = remote_open(remote, path)) < 0)
        return false;
    file->was_offered = true;
    if (map_in_guest(file, remote, guest_address, true))
        return true;
    REMOTE_CALL(remote, SYS_close, (uint64_t)file->guest_fd);
    return false;
}

void shared_file_keep_to_family(struct shared_file *file)
{
    if (file->fd)
        close(file->fd);
    file->fd = 0;
}

void shared_file_close(struct shared_file *file)
{
    shared_file_keep_to_family(file);
    if (file->start)
        munmap(file->start, file->start_bytes);
    file->start = NULL;
}

/* With an old size of 0, mremap makes a second mapping, which stays writable in spite of the seal. */
uint8_t *shared_file_map(const struct shared_file *file, uint64_t offset, size_t size_bytes)
{
    size_t room_bytes = offset + size_bytes + HUGE_PAGE_BYTES;
    uint8_t *room = mmap(NULL, room_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    uint8_t *whole = room + (-(uintptr_t)room & (HUGE_PAGE_BYTES - 1)), *end = whole + offset + size_bytes;
    if (mremap(file->start, 0, offset + size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, whole) == MAP_FAILED) {
        munmap(room, room_bytes);
        return NULL;
    }
    munmap(room, (size_t)(whole + offset - room));
    munmap(end, (size_t)(room + room_bytes - end));
    return whole + offset;
}
