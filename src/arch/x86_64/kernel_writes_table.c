/* kernel_writes_table.c: numbers and sizes are those of Linux on x86-64, wherever the trace is read. */
#include "arch/x86_64/kernel_writes_table.h"

enum { TIME_BYTES = 16, TIMER_BYTES = 32, STAT_BYTES = 144, USAGE_BYTES = 144, SIGINFO_BYTES = 128 };
enum { EPOLL_EVENT_BYTES = 12, IFREQ_BYTES = 40 };

#define ALWAYS 0, 0, 0
#define FIXED(pointer, size) pointer, EXTENT_FIXED, 0, size, ALWAYS
#define RESULT(pointer, count, size) pointer, EXTENT_RESULT, count, size, ALWAYS
#define COMMAND(selector, value, pointer, size) pointer, EXTENT_FIXED, 0, size, selector, ~0U, value
#define FLAGGED(flags, pointer) pointer, EXTENT_FIXED, 0, 4, 0, flags, flags
#define FUTEX(operation, pointer) pointer, EXTENT_FIXED, 0, 4, 1, 0x7f, operation

// clang-format off
const struct write_rule write_rules[] = {
    {0, IF_DONE, RESULT(1, 2, 1)},                                   /* read */
    {4, IF_DONE, FIXED(1, STAT_BYTES)},                              /* stat */
    {5, IF_DONE, FIXED(1, STAT_BYTES)},                              /* fstat */
    {6, IF_DONE, FIXED(1, STAT_BYTES)},                              /* lstat */
    {7, IF_DONE | IF_INTERRUPTED, 0, EXTENT_POLL_EVENTS, 1, 0, ALWAYS}, /* poll */
    {13, IF_DONE, FIXED(2, 32)},                                     /* rt_sigaction */
    {14, IF_DONE, FIXED(2, 8)},                                      /* rt_sigprocmask */
    {16, IF_DONE, 2, EXTENT_ENCODED, 1, 0, ALWAYS},                  /* ioctl */
    {16, IF_DONE, COMMAND(1, 0x1260, 2, 8)},                         /* ioctl: BLKGETSIZE */
    {16, IF_DONE, COMMAND(1, 0x1268, 2, 4)},                         /* ioctl: BLKSSZGET */
    {16, IF_DONE, COMMAND(1, 0x5401, 2, 36)},                        /* ioctl: TCGETS */
    {16, IF_DONE, COMMAND(1, 0x540f, 2, 4)},                         /* ioctl: TIOCGPGRP */
    {16, IF_DONE, COMMAND(1, 0x5411, 2, 4)},                         /* ioctl: TIOCOUTQ */
    {16, IF_DONE, COMMAND(1, 0x5413, 2, 8)},                         /* ioctl: TIOCGWINSZ */
    {16, IF_DONE, COMMAND(1, 0x5415, 2, 4)},                         /* ioctl: TIOCMGET */
    {16, IF_DONE, COMMAND(1, 0x541b, 2, 4)},                         /* ioctl: FIONREAD */
    {16, IF_DONE, COMMAND(1, 0x5429, 2, 4)},                         /* ioctl: TIOCGSID */
    {16, IF_DONE, COMMAND(1, 0x8910, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFNAME */
    {16, IF_DONE, COMMAND(1, 0x8913, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFFLAGS */
    {16, IF_DONE, COMMAND(1, 0x8915, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFADDR */
    {16, IF_DONE, COMMAND(1, 0x8919, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFBRDADDR */
    {16, IF_DONE, COMMAND(1, 0x891b, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFNETMASK */
    {16, IF_DONE, COMMAND(1, 0x8921, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFMTU */
    {16, IF_DONE, COMMAND(1, 0x8927, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFHWADDR */
    {16, IF_DONE, COMMAND(1, 0x8933, 2, IFREQ_BYTES)},               /* ioctl: SIOCGIFINDEX */
    {17, IF_DONE, RESULT(1, 2, 1)},                                  /* pread64 */
    {19, IF_POSITIVE, 1, EXTENT_VECTOR, 2, 0, ALWAYS},               /* readv */
    {22, IF_DONE, FIXED(0, 8)},                                      /* pipe */
    {23, IF_DONE, 1, EXTENT_BITS, 0, 0, ALWAYS},                     /* select */
    {23, IF_DONE, 2, EXTENT_BITS, 0, 0, ALWAYS},                     /* select */
    {23, IF_DONE, 3, EXTENT_BITS, 0, 0, ALWAYS},                     /* select */
    {23, IF_DONE | IF_INTERRUPTED, FIXED(4, TIME_BYTES)},            /* select */
    {27, IF_DONE, 2, EXTENT_PAGES, 1, 0, ALWAYS},                    /* mincore */
    {31, IF_DONE, COMMAND(1, 2, 2, 112)},                            /* shmctl: IPC_STAT */
    {31, IF_DONE, COMMAND(1, 3, 2, 72)},                             /* shmctl: IPC_INFO */
    {31, IF_DONE, COMMAND(1, 13, 2, 112)},                           /* shmctl: SHM_STAT */
    {31, IF_DONE, COMMAND(1, 14, 2, 48)},                            /* shmctl: SHM_INFO */
    {31, IF_DONE, COMMAND(1, 15, 2, 112)},                           /* shmctl: SHM_STAT_ANY */
    {35, IF_INTERRUPTED, FIXED(1, TIME_BYTES)},                      /* nanosleep */
    {36, IF_DONE, FIXED(1, TIMER_BYTES)},                            /* getitimer */
    {38, IF_DONE, FIXED(2, TIMER_BYTES)},                            /* setitimer */
    {40, IF_DONE, FIXED(2, 8)},                                      /* sendfile */
    {43, IF_DONE, 1, EXTENT_ADDRESS, 2, 0, ALWAYS},                  /* accept */
    {45, IF_DONE, RESULT(1, 2, 1)},                                  /* recvfrom */
    {45, IF_DONE, 4, EXTENT_ADDRESS, 5, 0, ALWAYS},                  /* recvfrom */
    {47, IF_DONE, 1, EXTENT_MESSAGE, 0, 0, ALWAYS},                  /* recvmsg */
    {51, IF_DONE, 1, EXTENT_ADDRESS, 2, 0, ALWAYS},                  /* getsockname */
    {52, IF_DONE, 1, EXTENT_ADDRESS, 2, 0, ALWAYS},                  /* getpeername */
    {53, IF_DONE, FIXED(3, 8)},                                      /* socketpair */
    {55, IF_DONE, 3, EXTENT_OPTION, 4, 0, ALWAYS},                   /* getsockopt */
    {56, IF_POSITIVE, FLAGGED(0x100000, 2)},                         /* clone: CLONE_PARENT_SETTID */
    {56, IF_POSITIVE, FLAGGED(0x1000, 2)},                           /* clone: CLONE_PIDFD */
    {56, IF_POSITIVE, FLAGGED(0x1000100, 3)},                        /* clone: CLONE_CHILD_SETTID, CLONE_VM */
    {61, IF_POSITIVE, FIXED(1, 4)},                                  /* wait4 */
    {61, IF_POSITIVE, FIXED(3, USAGE_BYTES)},                        /* wait4 */
    {63, IF_DONE, FIXED(0, 390)},                                    /* uname */
    {66, IF_DONE, COMMAND(2, 2, 3, 104)},                            /* semctl: IPC_STAT */
    {70, IF_DONE, 1, EXTENT_TYPED_MESSAGE, 0, 0, ALWAYS},            /* msgrcv */
    {71, IF_DONE, COMMAND(1, 2, 2, 120)},                            /* msgctl: IPC_STAT */
    {72, IF_DONE, COMMAND(1, 5, 2, 32)},                             /* fcntl: F_GETLK */
    {72, IF_DONE, COMMAND(1, 16, 2, 8)},                             /* fcntl: F_GETOWN_EX */
    {72, IF_DONE, COMMAND(1, 36, 2, 32)},                            /* fcntl: F_OFD_GETLK */
    {72, IF_DONE, COMMAND(1, 1035, 2, 8)},                           /* fcntl: F_GET_RW_HINT */
    {78, IF_DONE, RESULT(1, 2, 1)},                                  /* getdents */
    {79, IF_DONE, RESULT(0, 1, 1)},                                  /* getcwd */
    {89, IF_DONE, RESULT(1, 2, 1)},                                  /* readlink */
    {96, IF_DONE, FIXED(0, TIME_BYTES)},                             /* gettimeofday */
    {96, IF_DONE, FIXED(1, 8)},                                      /* gettimeofday */
    {97, IF_DONE, FIXED(1, 16)},                                     /* getrlimit */
    {98, IF_DONE, FIXED(1, USAGE_BYTES)},                            /* getrusage */
    {99, IF_DONE, FIXED(0, 112)},                                    /* sysinfo */
    {100, IF_DONE, FIXED(0, 32)},                                    /* times */
    {101, IF_DONE, COMMAND(0, 1, 3, 8)},                             /* ptrace: PTRACE_PEEKTEXT */
    {101, IF_DONE, COMMAND(0, 2, 3, 8)},                             /* ptrace: PTRACE_PEEKDATA */
    {101, IF_DONE, COMMAND(0, 3, 3, 8)},                             /* ptrace: PTRACE_PEEKUSER */
    {101, IF_DONE, COMMAND(0, 12, 3, 216)},                          /* ptrace: PTRACE_GETREGS */
    {101, IF_DONE, COMMAND(0, 14, 3, 512)},                          /* ptrace: PTRACE_GETFPREGS */
    {101, IF_DONE, COMMAND(0, 0x4201, 3, 8)},                        /* ptrace: PTRACE_GETEVENTMSG */
    {101, IF_DONE, COMMAND(0, 0x4202, 3, SIGINFO_BYTES)},            /* ptrace: PTRACE_GETSIGINFO */
    {103, IF_DONE, 1, EXTENT_RESULT, 2, 1, 0, ~1U, 2},               /* syslog: READ and READ_ALL */
    {103, IF_DONE, 1, EXTENT_RESULT, 2, 1, 0, ~0U, 4},               /* syslog: READ_CLEAR */
    {115, IF_DONE, RESULT(1, 0, 4)},                                 /* getgroups */
    {118, IF_DONE, FIXED(0, 4)},                                     /* getresuid */
    {118, IF_DONE, FIXED(1, 4)},                                     /* getresuid */
    {118, IF_DONE, FIXED(2, 4)},                                     /* getresuid */
    {120, IF_DONE, FIXED(0, 4)},                                     /* getresgid */
    {120, IF_DONE, FIXED(1, 4)},                                     /* getresgid */
    {120, IF_DONE, FIXED(2, 4)},                                     /* getresgid */
    {125, IF_DONE, FIXED(1, 24)},                                    /* capget */
    {127, IF_DONE, 0, EXTENT_COUNT, 1, 1, ALWAYS},                   /* rt_sigpending */
    {128, IF_DONE, FIXED(1, SIGINFO_BYTES)},                         /* rt_sigtimedwait */
    {131, IF_DONE, FIXED(1, 24)},                                    /* sigaltstack */
    {137, IF_DONE, FIXED(1, 120)},                                   /* statfs */
    {138, IF_DONE, FIXED(1, 120)},                                   /* fstatfs */
    {143, IF_DONE, FIXED(1, 4)},                                     /* sched_getparam */
    {148, IF_DONE, FIXED(1, TIME_BYTES)},                            /* sched_rr_get_interval */
    {157, IF_DONE, COMMAND(0, 2, 1, 4)},                             /* prctl: PR_GET_PDEATHSIG */
    {157, IF_DONE, COMMAND(0, 16, 1, 16)},                           /* prctl: PR_GET_NAME */
    {157, IF_DONE, COMMAND(0, 25, 1, 4)},                            /* prctl: PR_GET_TSC */
    {157, IF_DONE, COMMAND(0, 37, 1, 4)},                            /* prctl: PR_GET_CHILD_SUBREAPER */
    {157, IF_DONE, COMMAND(0, 40, 1, 8)},                            /* prctl: PR_GET_TID_ADDRESS */
    {158, IF_DONE, COMMAND(0, 0x1003, 1, 8)},                        /* arch_prctl: ARCH_GET_FS */
    {158, IF_DONE, COMMAND(0, 0x1004, 1, 8)},                        /* arch_prctl: ARCH_GET_GS */
    {158, IF_DONE, COMMAND(0, 0x1021, 1, 8)},                        /* arch_prctl: ARCH_GET_XCOMP_SUPP */
    {158, IF_DONE, COMMAND(0, 0x1022, 1, 8)},                        /* arch_prctl: ARCH_GET_XCOMP_PERM */
    {159, IF_DONE, FIXED(0, 208)},                                   /* adjtimex */
    {191, IF_DONE, RESULT(2, 3, 1)},                                 /* getxattr */
    {192, IF_DONE, RESULT(2, 3, 1)},                                 /* lgetxattr */
    {193, IF_DONE, RESULT(2, 3, 1)},                                 /* fgetxattr */
    {194, IF_DONE, RESULT(1, 2, 1)},                                 /* listxattr */
    {195, IF_DONE, RESULT(1, 2, 1)},                                 /* llistxattr */
    {196, IF_DONE, RESULT(1, 2, 1)},                                 /* flistxattr */
    {201, IF_DONE, FIXED(0, 8)},                                     /* time */
    {202, IF_DONE, FUTEX(5, 4)},                                     /* futex: FUTEX_WAKE_OP */
    {202, IF_DONE, FUTEX(6, 0)},                                     /* futex: FUTEX_LOCK_PI */
    {202, IF_DONE, FUTEX(7, 0)},                                     /* futex: FUTEX_UNLOCK_PI */
    {202, IF_DONE, FUTEX(8, 0)},                                     /* futex: FUTEX_TRYLOCK_PI */
    {202, IF_DONE, FUTEX(11, 4)},                                    /* futex: FUTEX_WAIT_REQUEUE_PI */
    {202, IF_POSITIVE, FUTEX(12, 4)},                                /* futex: FUTEX_CMP_REQUEUE_PI */
    {202, IF_DONE, FUTEX(13, 0)},                                    /* futex: FUTEX_LOCK_PI2 */
    {204, IF_DONE, RESULT(2, 1, 1)},                                 /* sched_getaffinity */
    {206, IF_DONE, FIXED(1, 8)},                                     /* io_setup */
    {208, IF_DONE, RESULT(3, 2, 32)},                                /* io_getevents */
    {217, IF_DONE, RESULT(1, 2, 1)},                                 /* getdents64 */
    {222, IF_DONE, FIXED(2, 4)},                                     /* timer_create */
    {223, IF_DONE, FIXED(3, TIMER_BYTES)},                           /* timer_settime */
    {224, IF_DONE, FIXED(1, TIMER_BYTES)},                           /* timer_gettime */
    {228, IF_DONE, FIXED(1, TIME_BYTES)},                            /* clock_gettime */
    {229, IF_DONE, FIXED(1, TIME_BYTES)},                            /* clock_getres */
    {230, IF_INTERRUPTED, 3, EXTENT_FIXED, 0, TIME_BYTES, 1, 1, 0},  /* clock_nanosleep: relative */
    {232, IF_DONE, RESULT(1, 2, EPOLL_EVENT_BYTES)},                 /* epoll_wait */
    {239, IF_DONE, FIXED(0, 4)},                                     /* get_mempolicy */
    {239, IF_DONE, 1, EXTENT_BITS, 2, 1, ALWAYS},                    /* get_mempolicy */
    {243, IF_DONE, RESULT(1, 2, 1)},                                 /* mq_timedreceive */
    {243, IF_DONE, FIXED(3, 4)},                                     /* mq_timedreceive */
    {245, IF_DONE, FIXED(2, 64)},                                    /* mq_getsetattr */
    {247, IF_DONE, FIXED(2, 28)},                                    /* waitid: up to si_status */
    {247, IF_DONE, FIXED(4, USAGE_BYTES)},                           /* waitid */
    {262, IF_DONE, FIXED(2, STAT_BYTES)},                            /* newfstatat */
    {267, IF_DONE, RESULT(2, 3, 1)},                                 /* readlinkat */
    {270, IF_DONE, 1, EXTENT_BITS, 0, 0, ALWAYS},                    /* pselect6 */
    {270, IF_DONE, 2, EXTENT_BITS, 0, 0, ALWAYS},                    /* pselect6 */
    {270, IF_DONE, 3, EXTENT_BITS, 0, 0, ALWAYS},                    /* pselect6 */
    {270, IF_DONE | IF_INTERRUPTED, FIXED(4, TIME_BYTES)},           /* pselect6 */
    {271, IF_DONE | IF_INTERRUPTED, 0, EXTENT_POLL_EVENTS, 1, 0, ALWAYS}, /* ppoll */
    {271, IF_DONE | IF_INTERRUPTED, FIXED(2, TIME_BYTES)},           /* ppoll */
    {274, IF_DONE, FIXED(1, 8)},                                     /* get_robust_list */
    {274, IF_DONE, FIXED(2, 8)},                                     /* get_robust_list */
    {275, IF_DONE, FIXED(1, 8)},                                     /* splice */
    {275, IF_DONE, FIXED(3, 8)},                                     /* splice */
    {279, IF_DONE, 4, EXTENT_COUNT, 1, 4, ALWAYS},                   /* move_pages */
    {281, IF_DONE, RESULT(1, 2, EPOLL_EVENT_BYTES)},                 /* epoll_pwait */
    {286, IF_DONE, FIXED(3, TIMER_BYTES)},                           /* timerfd_settime */
    {287, IF_DONE, FIXED(1, TIMER_BYTES)},                           /* timerfd_gettime */
    {288, IF_DONE, 1, EXTENT_ADDRESS, 2, 0, ALWAYS},                 /* accept4 */
    {293, IF_DONE, FIXED(0, 8)},                                     /* pipe2 */
    {295, IF_POSITIVE, 1, EXTENT_VECTOR, 2, 0, ALWAYS},              /* preadv */
    {299, IF_POSITIVE, 1, EXTENT_MESSAGES, 2, 0, ALWAYS},            /* recvmmsg */
    {299, IF_POSITIVE, FIXED(4, TIME_BYTES)},                        /* recvmmsg */
    {302, IF_DONE, FIXED(3, 16)},                                    /* prlimit64 */
    {303, IF_DONE, FIXED(3, 4)},                                     /* name_to_handle_at */
    {305, IF_DONE, FIXED(1, 208)},                                   /* clock_adjtime */
    {307, IF_POSITIVE, 1, EXTENT_SENT_LENGTHS, 0, 0, ALWAYS},        /* sendmmsg */
    {309, IF_DONE, FIXED(0, 4)},                                     /* getcpu */
    {309, IF_DONE, FIXED(1, 4)},                                     /* getcpu */
    {310, IF_POSITIVE, 1, EXTENT_VECTOR, 2, 0, ALWAYS},              /* process_vm_readv */
    {315, IF_DONE, 1, EXTENT_COUNT, 2, 1, ALWAYS},                   /* sched_getattr */
    {318, IF_DONE, RESULT(0, 1, 1)},                                 /* getrandom */
    {326, IF_POSITIVE, FIXED(1, 8)},                                 /* copy_file_range */
    {326, IF_POSITIVE, FIXED(3, 8)},                                 /* copy_file_range */
    {327, IF_POSITIVE, 1, EXTENT_VECTOR, 2, 0, ALWAYS},              /* preadv2 */
    {332, IF_DONE, FIXED(4, 256)},                                   /* statx */
    {333, IF_DONE, RESULT(3, 2, 32)},                                /* io_pgetevents */
    {425, IF_DONE, FIXED(1, 120)},                                   /* io_uring_setup */
    {435, IF_POSITIVE, 0, EXTENT_CLONE, 0, 0, ALWAYS},               /* clone3 */
    {441, IF_DONE, RESULT(1, 2, EPOLL_EVENT_BYTES)},                 /* epoll_pwait2 */
    {451, IF_DONE, FIXED(2, 40)},                                    /* cachestat */
    {458, IF_DONE, RESULT(1, 2, 8)},                                 /* listmount */
    {465, IF_DONE, RESULT(3, 4, 1)},                                 /* listxattrat */
};
// clang-format on

const size_t write_rule_count = sizeof write_rules / sizeof *write_rules;
