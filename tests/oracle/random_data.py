"""Pieces of random programs that compute and touch memory. Each takes the Program, and adds to it."""
from random_state import (CONDITIONS, HIGH, LOW, MIDDLE, NAMES, REGISTERS, SMALL, SUFFIX, Interval,
                          Unsuitable, either, exactly, name)

# {m} is memory, {s} a source, {d} a destination, {z} the size suffix, {c} a condition, and {x} and {y} are
# vector registers. The first of each pair lists the operand sizes.
LOADS = [
    ("1248", "mov {m}, {d}"), ("1248", "add {m}, {d}"), ("1248", "adc {m}, {d}"), ("1248", "sbb {m}, {d}"),
    ("1248", "cmp {s}, {m}"), ("1248", "test{z} $5, {m}"), ("248", "imul $7, {m}, {d}"),
    ("248", "cmov{c} {m}, {d}"), ("248", "movzb {m}, {d}"), ("48", "movsw{z} {m}, {d}"),
    ("8", "movslq {m}, {d}"), ("248", "movbe {m}, {d}"), ("248", "bsf {m}, {d}"), ("248", "lzcnt {m}, {d}"),
    ("48", "andn {m}, {s}, {d}"), ("48", "bextr {s}, {m}, {d}"), ("48", "shlx {s}, {m}, {d}"),
    ("48", "rorx $3, {m}, {d}"), ("48", "pext {m}, {s}, {d}"), ("48", "blsr {m}, {d}"),
    ("48", "crc32b {m}, {d}"), ("248", "bt{z} $77, {m}"), ("48", "cvttsd2si {m}, {d}"),
    ("248", "nop{z} {m}"), ("1", "prefetcht0 {m}"), ("1", "prefetchnta {m}"), ("1", "prefetchw {m}"),
    ("1", "clflush {m}"), ("248", "lea {m}, {d}"),
    ("1", "movups {m}, %xmm{x}"), ("1", "movhps {m}, %xmm{x}"), ("1", "addsd {m}, %xmm{x}"),
    ("1", "ucomiss {m}, %xmm{x}"), ("1", "pinsrb $3, {m}, %xmm{x}"), ("1", "pmovzxbq {m}, %xmm{x}"),
    ("1", "movddup {m}, %xmm{x}"), ("1", "lddqu {m}, %xmm{x}"), ("1", "vmovdqu {m}, %ymm{x}"),
    ("1", "vpaddd {m}, %ymm{y}, %ymm{x}"), ("1", "vpbroadcastw {m}, %ymm{x}"),
    ("1", "vbroadcasti128 {m}, %ymm{x}"), ("1", "vfmadd231ps {m}, %ymm{y}, %ymm{x}"),
    ("1", "vptest {m}, %ymm{x}"), ("1", "vpsllq {m}, %ymm{y}, %ymm{x}"), ("1", "paddb {m}, %mm1; emms"),
]
STORES = [
    ("1248", "mov {s}, {m}"), ("1248", "mov{z} $-9, {m}"), ("1248", "add {s}, {m}"), ("1248", "adc {s}, {m}"),
    ("1248", "xor{z} $99, {m}"), ("1248", "inc{z} {m}"), ("1248", "neg{z} {m}"), ("1248", "not{z} {m}"),
    ("1248", "rcl{z} {m}"), ("1248", "shl{z} %cl, {m}"), ("48", "shld $5, {s}, {m}"), ("1", "set{c} {m}"),
    ("1248", "xadd {d}, {m}"), ("248", "btc{z} $13, {m}"), ("48", "movnti {s}, {m}"),
    ("248", "movbe {s}, {m}"), ("1", "movups %xmm{x}, {m}"), ("1", "movss %xmm{x}, {m}"),
    ("1", "pextrw $2, %xmm{x}, {m}"), ("1", "vmovdqu %ymm{x}, {m}"), ("1", "vextracti128 $1, %ymm{x}, {m}"),
    ("1", "stmxcsr {m}"), ("1", "fnstcw {m}"), ("1", "fldt {m}; fstpl {m}"), ("1", "filds {m}; fstpt {m}"),
    ("1", "flds {m}; fiaddl {m}; fistpll {m}"), ("1", "fld1; fbstp {m}"),
]
REGISTERS_ONLY = [
    ("1248", "add {s}, {d}"), ("1248", "sbb {s}, {d}"), ("1248", "xor {s}, {d}"), ("1248", "cmp {s}, {d}"),
    ("1248", "ror {d}"), ("1248", "dec {d}"), ("248", "imul {s}, {d}"), ("248", "bts {s}, {d}"),
    ("48", "bswap {d}"), ("48", "pdep {s}, {s}, {d}"), ("48", "adox {s}, {d}"), ("1", "set{c} {d}"),
    ("1", "cmc"), ("1", "stc"), ("1", "sahf"), ("8", "vmovq {s}, %xmm{x}"), ("4", "vpmovmskb %ymm{x}, {d}"),
    ("1", "endbr64"), ("1", "pause"), ("1", "lfence"),
]
# These have an aligned operand, since some kernels punish a locked access across two cache lines.
ATOMICS = [
    ("1248", "xchg {d}, {m}"), ("1248", "lock xadd {d}, {m}"), ("1248", "lock inc{z} {m}"),
    ("1248", "lock or {s}, {m}"), ("248", "lock bts{z} $3, {m}"), ("1", "movaps %xmm{x}, {m}"),
]
# Templates, and the registers that they change without naming them.
IMPLICIT = [
    ("mulq {m}", "rax rdx"), ("imulb {m}", "rax"), ("cmpxchg %r11, {m}", "rax"), ("cmpxchg %cl, {m}", "rax"),
    ("cmpxchg8b {m}", "rax rdx"), ("mulx {m}, %r11, %rbp", "r11 rbp"), ("pcmpistri $0, {m}, %xmm1", "rcx"),
]
LOCKED_IMPLICIT = [("lock cmpxchg %esi, {m}", "rax"), ("lock cmpxchg16b {m}", "rax rdx")]

# Ways to turn a pointer {p} into another, with a small {i} and any {s}, and how far they can move it.
NUDGES = [
    ("add $24, {p}", 24, 24), ("sub $-128, {p}", 128, 128), ("sub $1000, {p}", -1000, -1000),
    ("inc {p}", 1, 1), ("dec {p}", -1, -1), ("adc $8, {p}", 8, 9), ("sbb $8, {p}", -9, -8),
    ("lea -40({p}), {p}", -40, -40), ("and $-16, {p}", -15, 0), ("or $7, {p}", 0, 7), ("xor $9, {p}", -9, 9),
    ("add {i}, {p}", -SMALL, SMALL), ("sub {i}, {p}", -SMALL, SMALL),
    ("lea 3({p},{i},4), {p}", -4 * SMALL, 4 * SMALL + 3), ("neg {p}; add $5, {p}; neg {p}", -5, -5),
    ("not {p}; sub $5, {p}; not {p}", 5, 5), ("shr $2, {p}; shl $2, {p}", -3, 0), ("btc $4, {p}", -16, 16),
    ("bswap {p}; bswap {p}", 0, 0), ("rol $9, {p}; ror $9, {p}", 0, 0), ("imul $1, {p}, {p}", 0, 0),
    ("mov {p}, {p}", 0, 0), ("shl $0, {p}", 0, 0), ("cmov{c} {p}, {p}", 0, 0), ("blsr {p}, {p}", None, None),
    ("mov {s1}, {p1}", -255, 255), ("set{c} {p1}", -255, 1), ("add $200, {p1}", -56, 200),
    ("inc {p2}", 1, 1), ("sub $77, {p2}", -77, -77), ("lea 9({p8}), {p2}", 9, 9),
]
# Instructions that change a register without naming it, but leave it fit to be an index.
SURPRISES = [
    ("cqo", {"rdx": (-1, 0)}), ("cdq; movslq %edx, %rdx", {"rdx": (-1, 0)}),
    ("cbw; cwde; cdqe", {"rax": (-128, 127)}),
    ("mov $9, %eax; mov $7, %edx; mul %edx", {"rax": (63, 63), "rdx": (0, 0)}),
    ("mov $99, %eax; mov $7, %ecx; xor %edx, %edx; div %rcx",
     {"rax": (14, 14), "rcx": (7, 7), "rdx": (1, 1)}),
    ("xor %ecx, %ecx; xgetbv; and $7, %eax", {"rax": (0, 7), "rcx": (0, 0), "rdx": (0, 0)}),
    ("xor %eax, %eax; cpuid", {"rax": (0, 255), "rbx": None, "rcx": None, "rdx": None}),
    ("xor %eax, %eax; lahf; xchg %al, %ah", {"rax": (0, 255)}),
    ("mov $3, %eax; mov $5, %ecx; cmpxchg %rdx, %rcx", {"rax": (5, 5), "rcx": (5, 5)}),
    # sched_yield. The trap flag of a single step shows in r11.
    ("mov $24, %eax; syscall; movzbl %r11b, %r11d",
     {"rax": (0, 0), "rcx": None, "r11": (0, 255)}),
]


def fill(p, table, memory=""):
    sizes, template = p.choose(*table)
    size = int(p.choose(*sizes))
    if "lea" in template:
        memory = memory.rpartition(":")[2]
    destination = p.any_register()
    if "{d}" in template:
        p.set(destination)
    p.emit(template.format(m=memory, s=name(p.any_register(), size), d=name(destination, size),
                           z=SUFFIX[size], c=p.choose(*CONDITIONS), x=p.between(0, 15), y=p.between(0, 15)))


def load(p):
    fill(p, LOADS, p.memory())


def store(p):
    fill(p, STORES, p.writable())


def compute(p):
    fill(p, REGISTERS_ONLY)


def aligned(p):
    p.stores()
    base = p.pointer()
    p.emit(f"and $-16, %{base}")
    p.set(base, p.known[base].plus(-15, 0))
    return f"{16 * p.between(-9, 9)}(%{base})"


def atomic(p):
    fill(p, ATOMICS, aligned(p))


def implicit(p):
    table, memory = (IMPLICIT, p.writable()) if p.chance(0.7) else (LOCKED_IMPLICIT, aligned(p))
    template, changed = p.choose(*table)
    p.emit(template.format(m=memory))
    for register in changed.split():
        p.set(register)


def high_byte(p):
    """ah, bh, ch and dh cannot be encoded beside r8 to r15."""
    base, register = p.pointer(REGISTERS[:8]), p.choose(*"abcd")
    p.stores()
    p.emit(p.choose("mov %{0}h, 5(%{1})", "xadd %{0}h, (%{1})", "add -3(%{1}), %{0}h").format(register, base))
    p.set(f"r{register}x")


def nudge(p):
    template, low, high = p.choose(*NUDGES)
    register, size = p.pointer(), p.choose(8, 8, 4)
    index = p.small([other for other in REGISTERS if other != "rsp"]) if "{i}" in template else register
    result = None if low is None else p.known[register].plus(low, high)
    if size == 4 and "{p}" in template:
        result = result and result.low_half()
    if "{p2}" in template and p.known[register].low > HIGH * 2:
        raise Unsuitable  # The arena in the executable may span a carry out of 16 bits.
    with p.using(register):
        p.emit(template.format(p=name(register, size), p1=name(register, 1), p2=name(register, 2),
                               p8=name(register), i=name(index, size), s1=name(p.any_register(), 1),
                               c=p.choose(*CONDITIONS)))
        p.set(register, result)


def second_byte(p):
    register = p.pointer(REGISTERS[:4], (LOW, HIGH))
    arena = p.known[register].low & ~0xffff
    with p.using(register):
        p.emit(f"mov $0x81, %{NAMES[register][0][0]}h")
        p.set(register, Interval(arena + 0x8100, arena + 0x81ff))


def copy(p):
    source = p.pointer() if p.chance(0.7) else p.small()
    value, target, slot, vector = p.known[source], p.victim(), p.slot(), p.between(0, 15)
    old, s, t = p.known.get(target), name(source), name(target)
    lines, result, source_after = p.choose(
        (f"mov {s}, {t}", value, value),
        (f"mov {name(source, 4)}, {name(target, 4)}", value.low_half(), value),
        (f"movslq {name(source, 4)}, {t}", value.low_half() if value.low >= 0 else value, value),
        (f"lea 16({s}), {t}", value.plus(16), value),
        (f"lea -1({s}), {name(target, 4)}", value.plus(-1).low_half(), value),
        (f"lea 1({name(source, 4)}), {t}", value.plus(1).low_half(), value),
        (f"cmov{p.choose(*CONDITIONS)} {s}, {t}", either(old, value), value),
        (f"xchg {s}, {t}", value, old),
        (f"xadd {s}, {t}", old and old.plus(*value), old),
        (f"add {s}, {t}", old and old.plus(*value), value),
        (f"sub {s}, {t}", old and old.plus(*value.times(-1)), value),
        (f"imul $-3, {s}, {t}", value.times(-3), value),
        (f"mov {s}, {t}; shl $2, {t}", value.times(4), value),
        (f"mov {s}, {slot}; mov {slot}, {t}", value, value),
        (f"vmovq {s}, %xmm{vector}; vmovq %xmm{vector}, {t}", value, value))
    with p.using(source), p.using(target):
        p.emit(lines)
        p.set(target, result)
        if source_after != value:
            p.set(source, source_after)


def surprise(p):
    lines, results = p.choose(*SURPRISES)
    with p.using(p.choose(*results)):
        p.emit(lines)
        for register, interval in results.items():
            p.set(register, interval and Interval(*interval))


def bit_string(p):
    memory, bit, size = p.writable(), p.victim(), p.choose(2, 4, 8)
    # Above the operand's size, the bit number's register keeps its junk.
    number = p.choose(f"mov ${p.between(-4000, 4000)}, {name(bit, size)}",
                      f"movsb{SUFFIX[size]} {name(p.any_register(), 1)}, {name(bit, size)}")
    p.emit(number, f"{p.choose('bt', 'bts', 'btr', 'btc')} {name(bit, size)}, {memory}")
    p.set(bit)


def string(p):
    operation, size = p.choose("movs", "stos", "lods", "cmps", "scas"), p.choose(1, 2, 4, 8)
    prefix = p.choose("", "repe", "repne") if operation in ("cmps", "scas") else p.choose("", "rep")
    narrow, backwards = p.chance(0.2), p.chance(0.3)
    p.stores()
    moved = {"stos": ["rdi"], "scas": ["rdi"], "lods": ["rsi"]}.get(operation, ["rsi", "rdi"])
    for register in moved:
        p.pointer([register], *([(LOW,)] if narrow else []))
    if prefix:
        p.emit(p.choose("and $15, %ecx", "mov $0, %ecx", "mov $1, %ecx", "mov $15, %ecx"))
        p.set("rcx", Interval(0, 15))
    segment = p.small_segment().strip("%:") if "rsi" in moved else ""
    with p.using(p.choose(*moved)):
        p.emit("std" * backwards, f"{'addr32' * narrow} {segment} {prefix} {operation}{SUFFIX[size]}",
               "cld" * backwards)
        for register in moved:
            p.set(register, p.known[register].plus(-15 * size, 15 * size))
        if operation == "lods":
            p.set("rax")


def translate_byte(p):
    narrow = p.chance(0.3)
    p.pointer(["rbx"], *([(LOW, HIGH)] if narrow else []))
    p.emit(f"{'addr32' * narrow} {p.small_segment().strip('%:')} xlat")
    p.set("rax")


def absolute_offset(p):
    p.stores()
    address = f"{p.small_segment()}{p.choose(LOW, HIGH) + MIDDLE + p.between(-99, 99)}"
    register = name("rax", p.choose(1, 2, 4, 8))
    p.emit(p.choose(f"movabs {address}, {register}", f"movabs {register}, {address}"))
    p.set("rax")


def segment_base(p):
    segment, value = p.choose("fs", "gs"), p.choose(p.between(0, SMALL), LOW + MIDDLE, HIGH + MIDDLE + 8)
    if p.chance(0.5):
        register = p.victim()
        p.emit(f"rd{segment}base %{register}", f"mov %{register}, {p.slot()}", f"mov ${value}, %{register}",
               f"wr{segment}base %{register}")
        p.set(register, exactly(value))
    else:
        p.emit(f"mov $158, %eax; mov ${0x1002 if segment == 'fs' else 0x1001}, %edi; mov ${value}, %rsi",
               "syscall  # arch_prctl", "movzbl %r11b, %r11d")
        for register in ("rax", "rcx", "rsi", "rdi", "r11"):
            p.set(register)
    p.set(segment, exactly(value))


def random_mask(p, vector):
    p.emit(p.choose(f"vmovdqu {p.memory()}, %ymm{vector}", f"vmovdqu {p.memory()}, %ymm{vector}",
                    f"vpcmpeqd %ymm{vector}, %ymm{vector}, %ymm{vector}", ""))
    p.busy.clear()


def gather(p):
    target, index, mask = p.random.sample(range(16), 3)
    index_type, lane_type, whole = p.choose(*"dq"), p.choose(*"dq"), p.choose("x", "y")
    random_mask(p, mask)
    p.emit(f"vpmovsxb{index_type} {p.memory()}, %ymm{index}")
    operation = p.choose(f"vpgather{index_type}{lane_type}",
                         f"vgather{index_type}p{'s' if lane_type == 'd' else 'd'}")
    lanes = "x" if (index_type, lane_type) == ("q", "d") else whole
    indexes = "x" if (index_type, lane_type) == ("d", "q") else whole
    base = p.choose(f"-8(%{p.pointer()}", f"4({name(p.pointer(arenas=(LOW, HIGH)), 4)}", f"{LOW + MIDDLE}(")
    memory = f"{p.small_segment()}{base},%{indexes}mm{index},{p.choose(1, 2, 4, 8)})"
    p.emit(f"{operation} %{lanes}mm{mask}, {memory}, %{lanes}mm{target}")


def masked_move(p):
    data, mask, width = p.between(0, 15), p.between(0, 15), p.choose("x", "y")
    random_mask(p, mask)
    operation, memory = p.choose("vmaskmovps", "vmaskmovpd", "vpmaskmovd", "vpmaskmovq"), p.writable()
    p.emit(p.choose(f"{operation} {memory}, %{width}mm{mask}, %{width}mm{data}",
                    f"{operation} %{width}mm{data}, %{width}mm{mask}, {memory}"))


def masked_bytes(p):
    data, mask = p.between(0, 15), p.between(0, 15)
    p.stores()
    random_mask(p, mask)
    p.pointer(["rdi"])
    p.emit(p.choose(f"maskmovdqu %xmm{mask}, %xmm{data}", f"vmaskmovdqu %xmm{mask}, %xmm{data}",
                    f"movdq2q %xmm{mask}, %mm2; maskmovq %mm2, %mm1; emms"))


def save_state(p):
    """The area is no part of the output: it holds the address of the last x87 instruction."""
    area = p.victim([register for register in REGISTERS if register not in ("rax", "rdx")])
    save, restore, offset = p.choose(("xsave", "xrstor", 0), ("xsaveopt64", "xrstor64", 0),
                                     ("xsavec", "xrstor", 4096), ("fxsave", "fxrstor", 8192),
                                     ("fnsave", "frstor", 8192), ("fnstenv", "fldenv", 8192))
    mask = p.choose(3, 7, 0x207, 0xff)
    p.emit(f"lea state+{offset}(%rip), %{area}", f"mov ${mask}, %eax", "mov $0, %edx", f"{save} (%{area})",
           f"{restore} (%{area})")
    for register in (area, "rax", "rdx"):
        p.set(register)


PIECES = {load: 20, store: 16, compute: 8, atomic: 2, implicit: 2, high_byte: 1, nudge: 16, second_byte: 1,
          copy: 12, surprise: 2, bit_string: 2, string: 3, translate_byte: 1, absolute_offset: 1,
          segment_base: 1, gather: 1, masked_move: 1, masked_bytes: 0.5, save_state: 0.5}
