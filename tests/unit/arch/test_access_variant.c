/* The variant of an access, from instructions as the assembler encodes them. */
#include "arch/access_variant.h"
#include "unit.h"

#include <glib.h>

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

static const struct {
    const char *text;
    const uint8_t *code;
    uint8_t length;
    enum access_kind kind;
    unsigned variant;
} cases[] = {
    // clang-format off
    {"mov [rdi], eax", CODE("\x89\x07"), ACCESS_WRITE, ACCESS_WRITE},
    {"ret", CODE("\xc3"), ACCESS_READ, ACCESS_READ},
    {"movnti fs:[r9], rax", CODE("\x64\x49\x0f\xc3\x01"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"movntq [rdi], mm0", CODE("\x0f\xe7\x07"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"movntdq [r8], xmm1", CODE("\x66\x41\x0f\xe7\x08"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"movntsd [rdi], xmm1", CODE("\xf2\x0f\x2b\x0f"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"vmovntps [rdi], ymm1", CODE("\xc5\xfc\x2b\x0f"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"vmovntpd [r9], ymm1", CODE("\xc4\xc1\x7d\x2b\x09"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"vmovntdq [rdi], zmm17", CODE("\x62\xe1\x7d\x48\xe7\x0f"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"vmaskmovdqu xmm0, xmm1", CODE("\xc5\xf9\xf7\xc1"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"vmaskmovps [rdi], xmm0, xmm1", CODE("\xc4\xe2\x79\x2e\x0f"), ACCESS_WRITE, ACCESS_WRITE},
    {"movntdqa xmm0, [rdi]", CODE("\x66\x0f\x38\x2a\x07"), ACCESS_READ, ACCESS_READ},
    {"clzero", CODE("\x0f\x01\xfc"), ACCESS_WRITE, VARIANT_STREAMING_WRITE},
    {"sgdt [rdi]", CODE("\x0f\x01\x07"), ACCESS_WRITE, ACCESS_WRITE},
    {"movdiri [rdi], eax", CODE("\x0f\x38\xf9\x07"), ACCESS_WRITE, VARIANT_DIRECT_WRITE},
    {"movdir64b rax, [rsi]", CODE("\x66\x0f\x38\xf8\x06"), ACCESS_WRITE, VARIANT_DIRECT_WRITE},
    {"movdir64b rax, [rsi]", CODE("\x66\x0f\x38\xf8\x06"), ACCESS_READ, ACCESS_READ},
    {"lock inc word ptr [rdi]", CODE("\x66\xf0\xff\x07"), ACCESS_READ, VARIANT_LOCKED_READ},
    {"lock inc word ptr [rdi]", CODE("\x66\xf0\xff\x07"), ACCESS_WRITE, ACCESS_WRITE},
    {"xchg [rdi], rax", CODE("\x48\x87\x07"), ACCESS_READ, VARIANT_LOCKED_READ},
    {"add [rdi], eax", CODE("\x01\x07"), ACCESS_READ, ACCESS_READ},
    {"prefetcht0 [rdi]", CODE("\x0f\x18\x0f"), ACCESS_PREFETCH, ACCESS_PREFETCH},
    {"prefetch [rdi]", CODE("\x0f\x0d\x07"), ACCESS_PREFETCH, ACCESS_PREFETCH},
    {"prefetcht1 [r8]", CODE("\x41\x0f\x18\x10"), ACCESS_PREFETCH, VARIANT_PREFETCH_SECOND},
    {"prefetcht2 [rdi]", CODE("\x0f\x18\x1f"), ACCESS_PREFETCH, VARIANT_PREFETCH_LAST},
    {"prefetchnta [rdi]", CODE("\x0f\x18\x07"), ACCESS_PREFETCH, VARIANT_PREFETCH_ONCE},
    {"prefetchw [rdi]", CODE("\x0f\x0d\x0f"), ACCESS_PREFETCH, VARIANT_PREFETCH_OWN},
    {"prefetchwt1 [rdi]", CODE("\x0f\x0d\x17"), ACCESS_PREFETCH, VARIANT_PREFETCH_OWN_SECOND},
    {"clflush [rdi]", CODE("\x0f\xae\x3f"), ACCESS_FLUSH, ACCESS_FLUSH},
    {"clflushopt [rdi]", CODE("\x66\x0f\xae\x3f"), ACCESS_FLUSH, ACCESS_FLUSH},
    {"clwb [rdi]", CODE("\x66\x0f\xae\x37"), ACCESS_FLUSH, VARIANT_WRITE_BACK},
    {"xsaveopt [rdi]", CODE("\x0f\xae\x37"), ACCESS_WRITE, ACCESS_WRITE},
    {"cldemote [rdi]", CODE("\x0f\x1c\x07"), ACCESS_FLUSH, VARIANT_DEMOTE},
    {"cut short", CODE("\x66\x62\xf1"), ACCESS_WRITE, ACCESS_WRITE},
    // clang-format on
};

TEST(instructions_have_their_variants)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct block block = {.instructions = &(struct instruction){.length = cases[i].length},
                              .code = cases[i].code};
        unsigned variant = access_variant_of(&block, 0, cases[i].kind);
        if (variant != cases[i].variant || variant_kind(variant) != cases[i].kind)
            fail_msg("%s: variant %u", cases[i].text, variant);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(instructions_have_their_variants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
