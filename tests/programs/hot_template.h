/* hot_template.h: a loop for tests to copy into memory, run until it is hot, and then patch.
 *
 * In each of `rounds` rounds it waits until *gate is not 0, stores the number of rounds left at `place`, and
 * adds 1 and the three 32-bit terms to its result. The first term directly follows the store, with the carry
 * flag live. The second follows a branch on registers. The third is in a routine in the next page. */
#ifndef FURROW_TESTS_HOT_TEMPLATE_H
#define FURROW_TESTS_HOT_TEMPLATE_H

#include <stdint.h>

enum { TERMS = 3, TEMPLATE_BYTES = 2 * 4096 };

typedef uint32_t hot_loop(uint32_t rounds, void *place, const volatile void *gate);

extern const uint8_t hot_template[TEMPLATE_BYTES];
extern const uint32_t term_offsets[TERMS];
__asm__(".pushsection .rodata; .balign 16\n"
        "hot_template: xor %eax, %eax\n"
        "1:  cmpl $0, (%rdx); je 1b\n"
        "    stc; mov %edi, (%rsi)\n"
        "    .byte 0x15; .Lfirst: .long 0\n" /* adc $0, %eax */
        "    mov %edi, %r11d; test %r11d, %r11d; js 2f\n"
        "    mov (%rdx), %ecx; test %edi, %edi; js 2f\n"
        "    .byte 0x05; .Lsecond: .long 0\n" /* add $0, %eax */
        "    call 3f; dec %edi; jnz 1b\n"
        "2:  ret\n"
        "    .org hot_template + 4096 - 3\n"
        "3:  .byte 0x8d, 0x80; .Lthird: .long 0\n" /* lea 0(%rax), %eax, across the pages */
        "    ret\n"
        "    .org hot_template + 8192\n"
        "term_offsets: .long .Lfirst - hot_template, .Lsecond - hot_template, .Lthird - hot_template\n"
        ".popsection\n");

#endif
