"""The addresses and sizes of single instructions, against values worked out from the processor manuals.

Each case is `setup | instruction`, in a program of its own. Two pages are mapped at M, and one 4 GiB above.
rbx starts as M, rsp as STACK, and the memory as zeros.
"""
import pytest

from programs import FIXED as M, ORACLE, PAGE, both_modes, symbols

STACK = M + 0x1800
END = M + 2 * PAGE

PROGRAM = """
.macro map address, bytes
    mov $9, %eax; mov $\\address, %rdi; mov $\\bytes, %esi; mov $3, %edx; mov $0x32, %r10d; mov $-1, %r8
    xor %r9d, %r9d; syscall
.endm
.macro constant register, directive, values:vararg
    .pushsection .rodata; 0: \\directive \\values; .skip 64; .popsection
    vmovups 0b, \\register
.endm
.globl _start
_start:
    map {M}, 8192
    map {M} + (1 << 32), 4096
    mov ${M}, %ebx; mov ${STACK}, %esp; xor %eax, %eax; xor %edx, %edx
    {setup}
probe:
    {instruction}
after:
    mov $1, %eax; mov $1, %edi; mov ${M}, %esi; mov $8192, %edx; syscall
    mov $60, %eax; xor %edi, %edi; syscall
.section .note.GNU-stack, "", @progbits
"""


def read(address, size):
    return ("read", address, size)


def write(address, size):
    return ("write", address, size)


def set_base(code):
    return f"mov $158, %eax; mov ${code}, %edi; mov ${M + 0x100}, %esi; syscall; mov $24, %ebx"


GENERAL = {
    "rep movsb of nothing": ("xor %ecx, %ecx; xor %esi, %esi; xor %edi, %edi | rep movsb", []),
    "rep movsw": ("mov $2, %ecx; mov %rbx, %rsi; lea 64(%rbx), %rdi | rep movsw",
                  [read(M, 2), write(M + 64, 2), read(M + 2, 2), write(M + 66, 2)]),
    "rep stosb": ("mov $3, %ecx; mov %rbx, %rdi | rep stosb", [write(M + i, 1) for i in range(3)]),
    "long rep stosb": ("mov $5000, %ecx; mov %rbx, %rdi | rep stosb", [write(M + i, 1) for i in range(5000)]),
    "rep stosb backwards": ("mov $3, %ecx; lea 9(%rbx), %rdi; std | rep stosb",
                            [write(M + i, 1) for i in (9, 8, 7)]),
    "repe cmpsb stops early": ("movb $1, 1(%rbx); mov $50, %ecx; mov %rbx, %rsi; lea 64(%rbx), %rdi "
                               "| repe cmpsb",
                               [read(M, 1), read(M + 64, 1), read(M + 1, 1), read(M + 65, 1)]),
    "repne scasb without a limit": ("movw $-1, (%rbx); mov $-1, %rcx; mov %rbx, %rdi | repne scasb",
                                    [read(M + i, 1) for i in range(3)]),
    "stosq": ("mov %rbx, %rdi | stosq", [write(M, 8)]),
    "push immediate": ("| push $1", [write(STACK - 8, 8)]),
    "push word": ("| pushw $1", [write(STACK - 2, 2)]),
    "push from the stack": ("| push 8(%rsp)", [read(STACK + 8, 8), write(STACK - 8, 8)]),
    "pop to the stack": ("| pop 8(%rsp)", [read(STACK, 8), write(STACK + 16, 8)]),
    "push segment": ("| push %fs", [write(STACK - 8, 8)]),
    "enter": ("| enter $32, $0", [write(STACK - 8, 8)]),
    "nested enter": ("lea 64(%rbx), %rbp | enter $32, $3",
                     [read(M + 56, 8), read(M + 48, 8), *(write(STACK - 8 * i, 8) for i in (1, 2, 3, 4))]),
    "leave": ("mov %rbx, %rbp | leave", [read(M, 8)]),
    "pushf": ("| pushf", [write(STACK - 8, 8)]),
    "call through memory": ("movq $after, (%rbx) | call *(%rbx)", [read(M, 8), write(STACK - 8, 8)]),
    "ret": ("push $after | ret $16", [read(STACK - 8, 8)]),
    "bit 1000": ("mov $1000, %eax | bt %rax, (%rbx)", [read(M + 120, 8)]),
    "bit -1": ("mov $-1, %rax | bt %rax, 64(%rbx)", [read(M + 56, 8)]),
    "32-bit bit -1": ("mov $-1, %eax | bts %eax, 64(%rbx)", [read(M + 60, 4), write(M + 60, 4)]),
    "bit of a register": ("| bts %eax, %edx", []),
    "fs": (f"{set_base(0x1002)} | mov %ecx, %fs:(%rbx)", [write(M + 0x118, 4)]),
    "gs": (f"{set_base(0x1001)} | mov %ebx, %gs:8(%rbx)", [write(M + 0x120, 4)]),
    "lea": ("| lea 8(%rbx), %rax", []),
    "long nop": ("| nopw 8(%rax,%rax)", []),
    "prefetch": ("| prefetcht0 5(%rbx)", [("prefetch", M + 5, 1)]),
    "prefetch of nothing mapped": ("| prefetchnta -8(%rax)", [("prefetch", 2**64 - 8, 1)]),
    "clflush": ("| clflush 5(%rbx)", [("flush", M + 5, 1)]),
    "cmov not taken": ("xor %eax, %eax | cmovnz (%rbx), %rcx", [read(M, 8)]),
    "cmpxchg that fails": ("inc %eax | lock cmpxchg %ebx, (%rbx)", [read(M, 4), write(M, 4)]),
    "4 GiB apart": ("movb $1, (%rbx); mov $1 << 32, %rax; add %rax, %rbx | movb $1, (%rbx)",
                    [write(M + (1 << 32), 1)]),
    "32-bit address wraps": ("mov $-8, %eax | mov 24(%ebx,%eax), %cl", [read(M + 16, 1)]),
    "xlat": ("mov $-2, %rax | xlat", [read(M + 254, 1)]),
    "fxsave": ("| fxsave (%rbx)", [write(M, 512)]),
    "fxrstor": ("fxsave (%rbx) | fxrstor (%rbx)", [read(M, 512)]),
}
THREE_LANES = "constant %ymm2, .long, -1, 0, 0, -1, 0, 0, 0, -1"
# While all vector registers are zero, a processor may or may not mark them as in use in an xsave area.
IN_USE = "vpcmpeqd %ymm3, %ymm3, %ymm3"
AVX2 = {
    "gather": (f"{THREE_LANES}; constant %ymm1, .long, 1, 2, 3, -4, 5, 1 << 28, 7, 8 "
               "| vpgatherdd %ymm2, 64(%rbx,%ymm1,4), %ymm0",
               [read(M + 68, 4), read(M + 48, 4), read(M + 96, 4)]),
    "gather of nothing": ("vzeroall | vpgatherqq %ymm2, (%rax,%ymm1,8), %ymm0", []),
    "vmaskmovps load": (f"constant %ymm2, .long, -1, -1, 0, -1 | vmaskmovps {END - 16}, %ymm2, %ymm0",
                        [read(END - 16, 8), read(END - 4, 4)]),
    "vmaskmovps store": (f"constant %ymm2, .long, 0, -1, -1 | vmaskmovps %ymm2, %ymm2, {END - 12}",
                         [write(END - 8, 8)]),
    "maskmovdqu": ("constant %xmm2, .byte, -1, -1, 127, 128; mov %rbx, %rdi | maskmovdqu %xmm2, %xmm2",
                   [write(M, 2), write(M + 3, 1)]),
    "xsave of x87 and SSE": (f"{IN_USE}; mov $3, %eax | xsave (%rbx)", [write(M, 576)]),
    "xsave with AVX": (f"{IN_USE}; mov $7, %eax | xsave (%rbx)", [write(M, 832)]),
    "xrstor of x87 and SSE": (f"{IN_USE}; mov $7, %eax; xsave (%rbx); mov $3, %eax | xrstor (%rbx)",
                              [read(M, 576)]),
    "xrstor with AVX": (f"{IN_USE}; mov $7, %eax; xsave (%rbx) | xrstor (%rbx)", [read(M, 832)]),
}
# Component 9 is the 8 bytes of PKRU, so it shows which layout was used.
COMPACTED = {
    "xsavec": (f"{IN_USE}; mov $0x207, %eax | xsavec (%rbx)", [write(M, 840)]),
    "xsavec without AVX": (f"{IN_USE}; mov $0x203, %eax | xsavec (%rbx)", [write(M, 584)]),
    "compacted xrstor": (f"{IN_USE}; mov $0x207, %eax; xsavec (%rbx); mov $0x200, %eax | xrstor (%rbx)",
                         [read(M, 840)]),
}
SCATTER = "constant %zmm1, .long, 3, 2, -1; kmovw %eax, %k1 | vpscatterdd %zmm1, 64(%rbx,%zmm1,4){%k1}"
AVX512 = {
    "scatter": (f"mov $5, %eax; {SCATTER}", [write(M + 76, 4), write(M + 60, 4)]),
    "scatter of nothing": (SCATTER, []),
    "masked bytes": (f"mov $0x1b, %eax; kmovq %rax, %k1 | vmovdqu8 {END - 5}, %zmm0{{%k1}}",
                     [read(END - 5, 2), read(END - 2, 2)]),
    "scaled displacement": ("| vmovdqu64 0x40(%rbx), %zmm0", [read(M + 64, 64)]),
    "broadcast": ("| vpaddd 8(%rbx){1to16}, %zmm1, %zmm0", [read(M + 8, 4)]),
}


def cases(*tables):
    return [pytest.param(features.split(), *case, id=name)
            for features, table in tables for name, case in table.items()]


STEPPABLE = cases(("", GENERAL), ("avx2", AVX2), ("avx2 xsavec ospke", COMPACTED))


@pytest.fixture
def assemble(build, require_processor, tmp_path):
    def assemble_case(features, code):
        require_processor(*features)
        setup, instruction = code.split("|")
        source = tmp_path / "case.s"
        source.write_text(PROGRAM.format(M=M, STACK=STACK, setup=setup, instruction=instruction))
        program = build(source, "-nostdlib", "-static")
        table = symbols(program)
        return program, ("fetch", table["probe"], table["after"] - table["probe"])

    return assemble_case


@pytest.mark.parametrize("features, code, expected", STEPPABLE + cases(("avx512f avx512bw", AVX512)))
def test_rows(furrow, run, assemble, features, code, expected):
    program, fetch = assemble(features, code)
    native = run([program], text=False).stdout
    for mode in ("plain", "derived"):
        result = furrow.record_whole(program, flags=["--addresses", mode], text=False)
        rows = [(row.kind, row.address, row.size) for row in furrow.rows(result.trace) if row.pc == fetch[1]]
        assert rows == [fetch, *expected], mode
        assert result.stdout == native, mode


@pytest.mark.parametrize("features, code, expected", STEPPABLE)
def test_the_stepper_agrees(run, build, assemble, tmp_path, features, code, expected):
    """This holds the stepper and the tables against each other."""
    program, fetch = assemble(features, code)
    run([build(ORACLE / "stepper.c", ORACLE / "accesses.c", "-lZydis"), tmp_path / "rows", program])
    rows = [(kind, int(address, 16), int(size))
            for kind, address, size, pc in map(str.split, (tmp_path / "rows").read_text().splitlines())
            if int(pc, 16) == fetch[1]]
    assert rows == [fetch, *expected]


@both_modes
def test_high_addresses_in_every_format(furrow, assemble, mode):
    program, _ = assemble([], GENERAL["4 GiB apart"][0])
    trace = furrow.record_whole(program, flags=["--addresses", mode]).trace
    for form in ("text", "csv", "lackey"):
        first, second = furrow("dump", "--format", form, "--kind", "write", trace).stdout.splitlines()[-2:]
        assert f"{M:x}" in first and f"{M + (1 << 32):x}" not in first, form
        assert f"{M + (1 << 32):x}" in second, form


def test_a_long_rep_is_stored_as_a_range(furrow, assemble):
    repeated = "mov $500, %edx; 1: mov $8000, %ecx; mov %rbx, %rdi; rep stosb; dec %edx; jnz 1b | nop"
    info = furrow.record_whole(assemble([], repeated)[0]).info
    assert info["writes"] == 500 * 8000
    assert info["bytes"] < 20_000
