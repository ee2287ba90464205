/* A hot loop in which a load that follows a taken branch faults now and then, which cuts the record there.
 * Of ROUNDS * 1024 passes, the branch falls through in one of 16, and the load faults in one of 1024. */
    .text
    .globl _start
    .type _start, @function
_start:
    mov $13, %eax /* rt_sigaction, for SIGSEGV */
    mov $11, %edi
    lea action(%rip), %rsi
    xor %edx, %edx
    mov $8, %r10d
    syscall
    mov $ROUNDS * 1024, %ebx
    xor %ebp, %ebp
1:  mov %rsp, %rsi
    lea 1(%rbx), %eax
    test $1023, %eax
    cmovz %rbp, %rsi
    test $15, %bl
branch:
    jnz 2f
    nop
2:  mov (%rsi), %rax
    dec %ebx
    jnz 1b
    mov $60, %eax /* exit */
    xor %edi, %edi
    syscall

handler:
    mov %rsp, 112(%rdx) /* The context's rsi. */
    ret
restorer:
    mov $15, %eax /* rt_sigreturn */
    syscall
    .size _start, . - _start

    .data
action: .quad handler, 0x04000004, restorer, 0 /* SA_RESTORER and SA_SIGINFO */

    .section .note.GNU-stack, "", @progbits
