/* entry.S: the passages between translated code, the runtime's C and the kernel. entry.h declares them. */
#include "guest/abi/abi.h"

#include <sys/syscall.h>

#define REGISTER(number) (THREAD_REGISTERS + 8 * number)
#define SPILL(number) (THREAD_SPILL + 8 * number)
#define BOOT_STACK_BYTES 16384
#define SIG_SETMASK 2
#define FLAG_DIRECTION (1 << 10)
#define FLAG_OVERFLOW (1 << 11)
#define FLAG_ALIGNMENT_CHECK (1 << 18)
#define FLAGS_USUAL 0xad7 /* The arithmetic ones, and the two that are always set. */

.intel_syntax noprefix

.macro export name
.globl \name
.hidden \name
\name:
.endm

/* Applies a macro to the general registers, but for rsp and r10. */
.macro each_register action
    \action rax, 0; \action rcx, 1; \action rdx, 2; \action rbx, 3; \action rbp, 5
    \action rsi, 6; \action rdi, 7; \action r8, 8; \action r9, 9; \action r11, 11
    \action r12, 12; \action r13, 13; \action r14, 14; \action r15, 15
.endm
.macro save_register name, number
    mov gs:[REGISTER(\number)], \name
.endm
.macro load_register name, number
    mov \name, gs:[REGISTER(\number)]
.endm
.macro load_from_r10 name, number
    mov \name, [r10 + 8 * \number]
.endm

/* The runtime's C expects neither the direction flag nor alignment checks. */
.macro clear_flags
    push 0
    popfq
.endm

/* Loads a system call from the struct registers at rdi. */
.macro load_syscall
    mov rax, [rdi]
    mov rsi, [rdi + 8 * 6]
    mov rdx, [rdi + 8 * 2]
    mov r10, [rdi + 8 * 10]
    mov r8, [rdi + 8 * 8]
    mov r9, [rdi + 8 * 9]
    mov rdi, [rdi + 8 * 7]
.endm

.section .text.start, "ax"

/* The supervisor points every thread here, with boot_thread's arguments in r12 to r15. It may have died
 * before it blocked the thread's signals. The threads take turns on one stack until each has its own. */
export runtime_start
    mov eax, SYS_rt_sigprocmask
    mov edi, SIG_SETMASK
    lea rsi, [rip + all_signals]
    xor edx, edx
    mov r10d, 8
    syscall
1:  lock bts dword ptr [rip + boot_lock], 0
    jnc 2f
    mov eax, SYS_sched_yield
    syscall
    jmp 1b
2:  lea rsp, [rip + boot_stack + BOOT_STACK_BYTES]
    clear_flags
    mov rdi, r12
    mov rsi, r13
    mov rdx, r14
    mov rcx, r15
    call boot_thread
    mov rsp, [rax + THREAD_STACK]
    mov dword ptr [rip + boot_lock], 0
    mov rdi, rax
    call thread_begin
all_signals: .quad -1

.text

export enter_stop
    each_register save_register
    mov gs:[REGISTER(4)], rsp
    mov rsp, gs:[THREAD_STACK]
    pushfq
    pop rax
    mov gs:[THREAD_FLAGS], rax
    test eax, FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK
    jz 1f
    clear_flags
1:  mov rdi, gs:[THREAD_SELF]
    mov rsi, r10
    call thread_stop /* If it returns, the thread resumes. */

/* popfq is slow, and is needed only for other flags than the arithmetic ones. */
export resume_translated
    mov eax, gs:[THREAD_FLAGS]
    test eax, ~FLAGS_USUAL
    jz 1f
    push rax
    popfq
    jmp 2f
1:  xchg al, ah
    and al, FLAG_OVERFLOW >> 8
    add al, 128 - (FLAG_OVERFLOW >> 8)
    sahf
2:  each_register load_register
    load_register r10, 10
    load_register rsp, 4
    jmp gs:[THREAD_RESUME]

export enter_anew
    mov rsp, gs:[THREAD_STACK]
    mov rdi, gs:[THREAD_SELF]
    call thread_run

/* Goes to the guest pc in r10 as translated code does, with r10 and rcx spilled. */
export enter_table
    mov rcx, gs:[THREAD_TABLE]
    mov cx, r10w
    jmp [rcx * 8]

/* The first-level table had no entry for the pc in r10, or that of another. This probes the second level as
 * table_find does, and makes what it finds the first-level entry. rcx is free. */
.macro leave_lookup
    add al, 127
    sahf
    load_register rax, 0
    load_register rdx, 2
    load_register rsi, 6
    load_register rdi, 7
.endm
export enter_miss
    save_register rax, 0
    save_register rdx, 2
    save_register rsi, 6
    save_register rdi, 7
    lahf
    seto al
    mov rsi, gs:[THREAD_TABLE_STATE]
    mov rsi, [rsi]
    imul rdx, r10, TABLE_HASH_FACTOR
    shr rdx, TABLE_HASH_SHIFT
1:  and rdx, [rsi]
    cmp r10, [rsi + rdx + 16]
    je 2f
    cmp qword ptr [rsi + rdx + 16], 0
    je 4f
    add rdx, 16
    jmp 1b
2:  mov rcx, [rsi + rdx + 24]
    jrcxz 4f
    mov rdi, gs:[THREAD_TABLE]
    mov di, r10w
    mov [rdi * 8], rcx
    cmp qword ptr gs:[THREAD_ORDERED], 0
    je 6f /* Only against other threads does that need a fence. */
    xchg [rdi * 8], rcx
    mov rcx, [rsi + rdx + 24] /* If it was removed meanwhile, take it out again. */
    jrcxz 3f
6:  leave_lookup
    jmp rcx
3:  lea rcx, [rip + enter_miss]
    mov [rdi * 8], rcx
4:  leave_lookup
    mov gs:[THREAD_PC], r10
    mov r10d, 0
    jmp 5f
export enter_awaited
    mov gs:[THREAD_PC], r10
    mov r10d, AWAITED_RETURN
    jmp 5f
export enter_stale
    mov gs:[THREAD_PC], r10
    mov r10d, STALE_ENTRY
5:  mov rcx, gs:[SPILL(10)]
    mov gs:[REGISTER(10)], rcx
    mov rcx, gs:[SPILL(1)]
    jmp enter_stop

/* A signal that arrives from call_kernel_test up to the syscall sends the thread to call_kernel_refuse instead, or it
 * would block with the signal undelivered. The kernel also steps back to the syscall to restart it; rcx, which
 * the instruction overwrites, tells the two apart. */
export call_kernel
    load_syscall
    xor ecx, ecx
export call_kernel_test
    cmp qword ptr gs:[THREAD_PENDING], 0
    jne call_kernel_refuse
    cmp qword ptr gs:[THREAD_REFUSES_CALL], 0
    jne call_kernel_refuse
export call_kernel_syscall
    syscall
    xor edx, edx /* CALL_DONE */
    ret
export call_kernel_refuse
    mov edx, 2 /* CALL_NOT_STARTED */
    jrcxz 1f
    mov edx, 1 /* CALL_INTERRUPTED */
1:  ret

/* The child must not touch the stack, which is either its parent's or the program's. It tells child_begin
 * the stack pointer that the kernel gave it, or 0. */
export clone_into
    push rbx
    push rbp
    mov rbx, rsi
    mov rbp, rsp
    load_syscall
    syscall
    test rax, rax
    jz 1f
    pop rbp
    pop rbx
    ret
1:  xor esi, esi
    cmp rsp, rbp
    cmovne rsi, rsp
    mov rsp, [rbx + THREAD_STACK]
    mov rdi, rbx
    call child_begin

export unmap_and_exit
    mov eax, SYS_munmap
    syscall
    mov rdi, rdx
    mov eax, SYS_exit
    syscall

/* Signals that were waiting arrive as the mask is set, so that happens on the program's stack. iretq then
 * sets the pc, the flags and the stack pointer at once. */
export resume_natively
    mov rbx, rdi
    mov rbp, rsp
    test rsi, rsi
    jz 1f
    mov rsp, [rbx + 8 * 4]
    mov eax, SYS_rt_sigprocmask
    mov edi, SIG_SETMASK
    xor edx, edx
    mov r10d, 8
    syscall
    mov rsp, rbp
1:  mov eax, ss
    push rax
    push qword ptr [rbx + 8 * 4]
    push qword ptr [rbx + 8 * 16]
    mov eax, cs
    push rax
    push qword ptr [rbx + 8 * 17]
    mov r10, rbx
    each_register load_from_r10
    load_from_r10 r10, 10
    iretq

export return_from_signal
    mov rsp, rdi
export signal_restorer
    mov eax, SYS_rt_sigreturn
    syscall

/* The kernel leaves alignment checks on for a handler. */
export signal_entry
    clear_flags
    jmp signal_arrive

/* Stands in for the program's handlers while some threads are native and others not yet. */
export signal_forwarder
    push rdi
    push rsi
    push rdx
    pushfq
    push rax /* Aligns the stack. */
    clear_flags
    call native_route_signal
    pop rdx
    popfq
    pop rdx
    pop rsi
    pop rdi
    mov r11, rax
    xor eax, eax
    test r11, r11
    jz 1f
    jmp r11
1:  ret

/* A fault from try_copy_access on goes on at try_copy_done. */
export try_copy
    mov ecx, 1
export try_copy_elements
    cmp ecx, 2
    xchg rcx, rdx
    jb 1f
    je 2f
    cmp edx, 4
    je 4f
export try_copy_access
    rep movsq
    jmp 0f
4:  rep movsd
    jmp 0f
2:  rep movsw
    jmp 0f
1:  rep movsb
0:
export try_copy_done
    mov rax, rcx
    ret

/* Likewise, from try_load_access to try_load_done. */
export try_load
    xor eax, eax
export try_load_access
    mov rax, [rdi]
export try_load_done
    ret

/* Any signal from here to try_fetch_access goes on at try_fetch_done. */
export try_fetch
    cmp qword ptr gs:[THREAD_PENDING], 0
    jne try_fetch_done
export try_fetch_access
    mov al, [rdi]
export try_fetch_done
    ret

export memmove
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jae memcpy /* The target does not start inside the source. */
1:  mov al, [rsi + rdx - 1]
    mov [rdi + rdx - 1], al
    dec rdx
    jnz 1b
    mov rax, rdi
    ret

export memcpy
    mov rax, rdi
    mov rcx, rdx
    rep movsb
    ret

export memset
    mov rcx, rdx
    mov rdx, rdi
    mov eax, esi
    rep stosb
    mov rax, rdx
    ret

.bss
.balign 16
boot_stack: .skip BOOT_STACK_BYTES
boot_lock: .skip 4

.section .note.GNU-stack, "", @progbits
