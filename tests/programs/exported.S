/* A loop for exports of hot code. Standard input gives the number of rounds, in 8 bytes. All rounds do the
 * same, so the last of many can be held against a single one that was stepped. Labels that end in _branch are
 * the conditional branches. */
#define PASSES 96

    .text
    .globl _start
    .type _start, @function
_start:
    xor %eax, %eax /* read */
    xor %edi, %edi
    lea rounds(%rip), %rsi
    mov $8, %edx
    syscall
    mov rounds(%rip), %r15
    lea area(%rip), %rbp
    lea 8192(%rbp), %rsp
round:
    mov $1, %ebx /* A pseudo-random number. */
    mov $PASSES, %r14d
pass:
    imul $1103515245, %ebx, %ebx
    add $12345, %ebx
    mov %ebx, %r12d
    shr $16, %r12d
    test $7, %r12b
likely_branch:      jnz 1f
    incq 60(%rbp) /* It crosses a line. */
1:  test $0x70, %r12b
unlikely_branch:    jz 2f
3:  mov %r12d, %eax
    and $0xfff, %eax
    add %rbx, (%rbp,%rax)
    mov $5, %ecx
4:  dec %ecx
inner_branch:       jnz 4b
    mov %r12d, %ecx
    and $3, %ecx
counter_branch:     jrcxz 5f
6:  nop
loop_branch:        loop 6b
5:  test $0x100, %r12d
idle_branch:        jnz 7f /* Both ways lead to the next instruction. */
7:  call leaf
    lea leaf(%rip), %rdx
    test $0xe00, %r12d
target_branch:      jnz 8f
    lea other_leaf(%rip), %rdx
8:  call *%rdx
    dec %r14d
pass_branch:        jnz pass

    lea 3(%rbp), %rsi
    lea 4100(%rbp), %rdi
    mov $300, %ecx
    rep movsb
    std
    lea 1003(%rbp), %rdi
    mov $40, %ecx
    rep stosq
    cld
    lea zeros(%rip), %rsi
    lea 500(%rsi), %rdi
    mov $100, %ecx
    repe cmpsl
    rep movsb /* No elements. */
    vmovdqu lanes(%rip), %ymm1
    vpcmpeqd %ymm2, %ymm2, %ymm2
    vpgatherdd %ymm2, (%rbp,%ymm1), %ymm0
    fxsave 2048(%rbp)
    prefetcht0 128(%rbp)
    clflush (%rbp)
    dec %r15
round_branch:       jnz round
    mov $60, %eax /* exit */
    xor %edi, %edi
    syscall

2:  push %rbx
    pop %rax
    jmp 3b

leaf:
    test $0x3000, %r12d
leaf_branch:        jnz 1f
    mov 5000(%rbp), %rax
1:  ret
other_leaf:
    ret
    .size _start, . - _start

    .data
lanes:  .long 0, 8, 62, 256, 512, 1024, 1536, 3000

    .bss
    .balign 4096
area:   .skip 8192
zeros:  .skip 1024
rounds: .skip 8

    .section .note.GNU-stack, "", @progbits
