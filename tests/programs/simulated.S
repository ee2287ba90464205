/* One of each thing that a simulator's format finds hard. The tests know instructions by their labels.
 * With one argument a second thread does it all too, and with two a child process. */
#define NEAR 0x200000000
#define FAR (NEAR + (1 << 32))
#define SWEEP_BYTES (16 << 10)

    .text
    .globl _start
_start:
    movabs $NEAR, %rdi
    call map
    movabs $FAR, %rdi
    call map
    mov (%rsp), %rax /* argc */
    mov $17, %edi    /* SIGCHLD */
    cmp $2, %eax
    jb 2f
    ja 1f
    mov $0x10900, %edi /* CLONE_VM | CLONE_SIGHAND | CLONE_THREAD */
1:  mov $56, %eax      /* clone */
    movabs $NEAR + SWEEP_BYTES, %rsi
    syscall
2:  movabs $NEAR, %rbx
    movabs $FAR, %r12
near_store:         movq %rax, (%rbx)
far_store:          movq %rax, (%r12)
wide_store:         movups %xmm3, 56(%rbx)
modify:             addb %ch, 8(%rbx,%rbp)
prefetch:           prefetcht0 128(%rbx)
flush:              clflush 192(%rbx)
long_nop:           nopl 0(%rax,%rax)
multiply:           mul %r9
exchange_add:       xadd %r9, %r10
compare_exchange:   cmpxchg %r9, (%rbx,%rbp)
push:               push %r15
pop:                pop %r15

    mov %rbx, %rsi
    lea 4096(%rbx), %rdi
    mov $2500, %ecx
string:             rep movsb

    mov $3, %ecx
loop:               loop loop
counter_branch:     jrcxz 1f
    ud2
1:  cmp %eax, %eax
untaken:            jne 1f
taken:              je 2f
1:  ud2
2:
jump:               jmp 1f
    ud2
1:  lea 1f(%rip), %rdx
register_jump:      jmp *%rdx
    ud2
1:
table_jump:         jmp *after_table_jump(%rip)
    ud2
.Lafter_table_jump:
    lea 1f(%rip), %rdx
    push %rdx
stack_jump:         jmp *(%rsp)
    ud2
1:
call:               call return
    lea return(%rip), %rdx
register_call:      call *%rdx
table_call:         call *function(%rip)
    push %rdx
stack_call:         call *(%rsp)

    call sweep
    mov $700, %edx
1:  dec %edx
    jnz 1b
    call sweep

    mov $13, %eax /* rt_sigaction, for SIGSEGV */
    mov $11, %edi
    lea action(%rip), %rsi
    xor %edx, %edx
    mov $8, %r10d
    syscall
    jmp *%rdx /* What runs next is not its target. */
handler:
    mov $60, %eax /* exit */
    xor %edi, %edi
    syscall

return:             ret

    .type sweep, @function
sweep:
    xor %eax, %eax
1:  incq (%r12,%rax)
    add $64, %eax
    cmp $SWEEP_BYTES, %eax
    jb 1b
    ret
    .size sweep, . - sweep

map:
    mov $9, %eax /* mmap */
    mov $SWEEP_BYTES, %esi
    mov $3, %edx
    mov $0x32, %r10d /* Private, anonymous and fixed. */
    mov $-1, %r8
    xor %r9d, %r9d
system_call:        syscall
    ret

    .data
after_table_jump:   .quad .Lafter_table_jump
function:           .quad return
action:             .quad handler, 0x04000000, handler, 0 /* SA_RESTORER */

    .section .note.GNU-stack, "", @progbits
