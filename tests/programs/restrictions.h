/* restrictions.h: ways for a test program to restrict itself or the recorder. */
#ifndef FURROW_TESTS_RESTRICTIONS_H
#define FURROW_TESTS_RESTRICTIONS_H

#include "check.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

/* From now on that system call meets with one of the SECCOMP_RET actions. */
static inline void forbid(uint32_t number, uint32_t action)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, action),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(filter), filter}) == 0);
}

static inline void trap_call(uint32_t number)
{
    forbid(number, SECCOMP_RET_TRAP);
}

/* Makes a far return, which furrow does not follow. */
static inline void go_native(void)
{
    __asm__ volatile("sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq\n"
                     "1: add $128, %%rsp"
                     :
                     :
                     : "rax", "cc", "memory");
}

#endif
