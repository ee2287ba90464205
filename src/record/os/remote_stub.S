/* remote_stub.S: the code through which a seized thread makes the supervisor's system calls. remote_call.c
 * copies it into the program.
 *
 * A live supervisor stops the thread behind each call. If the supervisor dies, the thread runs on: it closes
 * the descriptors in ebx and ebp, takes back its own signal mask and registers, and goes on as it was.
 * Nothing here changes the flags or the stack. */
#include <sys/syscall.h>

#define SIG_SETMASK 2

.intel_syntax noprefix
.section .rodata
.globl remote_stub, remote_stub_call, remote_stub_return

.macro load_saved name, number
    mov \name, [rip + saved + 8 * \number]
.endm

remote_stub: /* For a call whose result is a descriptor. */
    syscall
    mov edi, eax
    mov eax, SYS_close
remote_stub_call:
    syscall
remote_stub_return:
    mov edi, ebx
    mov eax, SYS_close
    syscall
    mov edi, ebp
    mov eax, SYS_close
    syscall
    mov eax, SYS_rt_sigprocmask
    mov edi, SIG_SETMASK
    lea rsi, [rip + saved + 8 * 18]
    mov edx, 0
    mov r10d, 8
    syscall
    load_saved rax, 0; load_saved rcx, 1; load_saved rdx, 2; load_saved rbx, 3; load_saved rbp, 5
    load_saved rsi, 6; load_saved rdi, 7; load_saved r8, 8; load_saved r9, 9; load_saved r10, 10
    load_saved r11, 11
    jmp [rip + saved + 8 * 17]
.org remote_stub + 160 /* REMOTE_STUB_CODE_BYTES */
saved: /* A struct registers and a signal mask follow the copy. */

.section .note.GNU-stack, "", @progbits
