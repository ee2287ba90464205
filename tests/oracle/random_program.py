"""Writes a random freestanding program: `python3 random_program.py SEED [PIECES [ROUNDS]]` prints one.

The program fills its arenas from standard input, runs its random part ROUNDS times, and writes the arenas,
its registers and all that it noted on the way to standard output. So a recorder that disturbs a register, a
flag or a byte changes the output. It has no relocations, and links as a static PIE too.

The pieces here move the stack and the instruction pointer. Those in random_data.py do the rest.
"""
import sys

import random_data
from random_state import (ARENA_BYTES, CONDITIONS, HIGH, IMAGE, LOW, MIDDLE, REGISTERS, Interval, Program,
                          Unsuitable, either, exactly, name)

INPUT_BYTES = 3 * ARENA_BYTES
STATUS_FLAGS = 0x8d5
PROCESSOR_FEATURES = {"adx", "avx2", "bmi2", "fma", "fsgsbase", "movbe", "xsavec", "xsaveopt"}


def sequence(p, count):
    while count > 0:
        count -= p.attempt(*p.random.choices(list(PIECES), PIECES.values()))


def note_flags(p):
    """Puts flags in the output, and changes none."""
    p.emit(*(f"set{condition} {p.slot()}" for condition in p.random.sample("obesp", p.between(1, 3))))


def push(p):
    p.stores()
    size = p.choose(8, 8, 8, 2)
    p.pointer(["rsp"])
    operand = p.choose(name(p.any_register(), size), "$-5", "$0x1234", None) or p.memory()
    p.emit(f"push{'q' if size == 8 else 'w'} {operand}")
    p.set("rsp", p.known["rsp"].plus(-size))


def pop(p):
    p.stores()
    size = p.choose(8, 8, 8, 2)
    p.move_stack(size)
    if p.chance(0.6):
        register = p.any_register()
        p.emit(f"pop {name(register, size)}")
        p.set(register)
    else:
        p.emit(f"pop{'q' if size == 8 else 'w'} {p.choose('(%rsp)', '-24(%rsp)', None) or p.memory()}")


def through_stack(p):
    p.stores()
    p.move_stack(0)
    source, target = p.any_register(), p.any_register()
    with p.using(target):
        p.emit(f"push %{source}", f"pop %{target}")
        p.set(target, p.known.get(source))


def flags_on_stack(p):
    """Only the status flags stay there: a single step shows in the others."""
    p.stores()
    p.move_stack(-8, 0)
    p.emit(p.choose("pushfq", f"push %{p.any_register()}"), f"andq ${STATUS_FLAGS}, (%rsp)",
           p.choose("popfq", f"popq {p.slot()}", ""))


def enter(p):
    p.stores()
    level, size = p.choose(0, 0, 0, 1, 2, 5), 8 * p.between(0, 9)
    p.pointer(["rbp"])
    frame = p.known[p.pointer(["rsp"])].plus(-8)
    p.emit(f"enter ${size}, ${level}")
    p.set("rbp", frame)
    p.set("rsp", frame.plus(-size - 8 * level))


def leave(p):
    p.set("rsp", p.known[p.pointer(["rbp"])].plus(8))
    p.set("rbp")
    p.emit("leave")


def transfer(p, operation, target):
    """A jump or call of any kind, with the flags live across it."""
    form = p.choose("direct", "direct", "register", "slot", "memory")
    if form == "direct":
        p.emit(f"{operation} {target}")
        return
    register = p.victim()
    p.emit(f"lea {target}(%rip), %{register}")
    p.set(register)
    place = f"%{register}" if form == "register" else p.slot() if form == "slot" else p.writable()
    p.emit(f"mov %{register}, {place}" if form != "register" else "", f"{operation} *{place}")


def jump(p):
    target = p.label()
    transfer(p, "jmp", target)
    p.emit(p.choose("ud2", ".byte 0x06, 0xff, 0xff", ".fill 200, 1, 0xcc", ""), f"{target}:")
    note_flags(p)


def return_as_jump(p):
    p.stores()
    target, extra = p.label(), p.choose(0, 0, 16)
    p.move_stack(extra)
    register = p.victim()
    p.set(register)
    p.emit(f"lea {target}(%rip), %{register}", f"push %{register}", f"ret ${extra}" if extra else "rep ret",
           f"{target}:")
    note_flags(p)


def call(p):
    p.stores()
    function, after = p.label(), p.label()
    p.move_stack(-8)
    transfer(p, "call", function)
    p.emit(f"jmp {after}", f"{function}:")
    note_flags(p)
    if p.chance(0.5):
        with p.nested(["rsp"], may_store=False):
            sequence(p, p.between(0, 6))
        p.set("rsp", p.known["rsp"].plus(8))
    else:
        slot = p.slot()
        p.emit(f"popq {slot}")
        p.set("rsp", p.known["rsp"].plus(8))
        with p.nested():
            sequence(p, p.between(0, 8))
        p.busy.clear()
        p.move_stack(0)
        p.emit(f"pushq {slot}")
    p.emit("ret", f"{after}:")
    note_flags(p)


def call_shared(p):
    """One function with many callers, so that its return has many targets."""
    p.stores()
    p.move_stack(0)
    transfer(p, "call", "shared")


def call_for_address(p):
    p.stores()
    p.move_stack(0)
    register = p.any_register()
    p.emit("call .+5", f"pop %{register}")
    p.set(register)


def skip(p):
    after = p.label()
    if p.chance(0.8):
        p.emit(f"j{p.choose(*CONDITIONS)} {after}")
    else:
        operation = p.choose("jrcxz", "jecxz", "loop", "loope", "loopne", "addr32 loop")
        taken, not_taken = p.label(), p.label()
        p.emit(p.choose("and $1, %ecx", "movabs $0x100000000, %rcx", "movabs $0x100000001, %rcx", ""),
               f"{operation} {taken}", f"jmp {not_taken}", f"{taken}: jmp {after}", f"{not_taken}:")
        p.set("rcx")
    before = dict(p.known)
    with p.nested():
        sequence(p, p.between(1, 5))
    p.known = {register: either(value, before.get(register)) for register, value in p.known.items()}
    p.emit(f"{after}:")
    note_flags(p)


def switch(p):
    """A jump through a table, by junk."""
    table, after, cases = p.label(), p.label(), [p.label() for _ in range(4)]
    index, base = p.victim([register for register in REGISTERS if register != "rsp"]), p.victim()
    p.emit(f"and $3, %{index}", f"lea {table}(%rip), %{base}", f"movslq (%{base},%{index},4), %{index}",
           f"add %{index}, %{base}", f"notrack jmp *%{base}",
           f"{table}: .long " + ", ".join(f"{case} - {table}" for case in cases))
    p.set(index)
    p.set(base)
    for case in cases:
        p.emit(f"{case}: incq {p.slot()}", p.choose(f"jmp {after}", ""))
    p.emit(f"{after}:")


def loop(p):
    """One pointer strides through the loop, a few registers hold still, and the others are forgotten."""
    head, rounds, stride = p.label(), p.between(1, 6), p.choose(1, 8, -4, 64)
    walker = p.pointer()
    p.set(walker, either(p.known[walker], p.known[walker].plus(rounds * stride)))
    counter = p.victim(p.choose(REGISTERS, ["rcx"]))
    p.set(counter, Interval(0, rounds))
    kept = {walker, counter, "fs", "gs", *p.random.sample(REGISTERS, 3)} | p.pinned
    p.known = {register: value for register, value in p.known.items() if register in kept}
    p.emit(f"mov ${rounds}, %{counter}", f"{head}:")
    note_flags(p)
    with p.nested(kept):
        p.touch(walker)
        sequence(p, p.between(1, 8))
    p.emit(f"lea {stride}(%{walker}), %{walker}")
    if counter == "rcx":
        again, done = p.label(), p.label()
        p.emit(p.choose(f"loop {again}; jmp {done}; {again}: jmp {head}; {done}:",
                        f"lea -1(%rcx), %rcx; jrcxz {done}; jmp {head}; {done}:"))
    else:
        p.emit(f"dec %{counter}", f"jnz {head}")


def tight_loop(p):
    """Carries a flag round a back edge."""
    if p.depth > 0:
        raise Unsuitable
    head, base = p.label(), p.pointer([register for register in REGISTERS if register != "rcx"])
    p.set("rcx", exactly(0))
    p.emit(f"mov ${p.between(1, 30)}, %ecx",
           p.choose(f"{head}: adcq $-3, (%{base},%rcx,8); loop {head}", f"{head}: loop {head}",
                    f"{head}: rclb (%{base},%rcx); dec %ecx; jnz {head}"))


def note_register(p):
    p.emit(f"{p.choose('mov', 'add', 'adc')} %{p.any_register()}, {p.slot()}")


PIECES = random_data.PIECES | {
    note_flags: 2, note_register: 4, push: 4, pop: 4, through_stack: 2, flags_on_stack: 2, enter: 1, leave: 1,
    jump: 2, return_as_jump: 1, call: 3, call_shared: 1, call_for_address: 0.5, skip: 5, switch: 1, loop: 2,
    tight_loop: 0.5}


def system_call(p, number, *arguments):
    for register, value in zip(("rdi", "rsi", "rdx", "r10", "r8", "r9"), arguments):
        p.emit(f"lea {value}(%rip), %{register}" if isinstance(value, str) else f"mov ${value}, %{register}")
    p.emit(f"mov ${number}, %eax", "syscall")


def generate(seed, pieces, rounds):
    """Returns assembly source."""
    read, write, mmap, exit_group = 0, 1, 9, 231
    p = Program(seed)
    p.emit(".globl _start", "shared: adc %rax, sum(%rip); ret", "_start:")
    for arena in (LOW, HIGH):
        system_call(p, mmap, arena, ARENA_BYTES, 3, 0x32, -1, 0)  # Writable; private, fixed and anonymous.
    for arena in (LOW, HIGH, "arena"):
        system_call(p, read, 0, arena, ARENA_BYTES)
    p.emit(*(f"mov {LOW + 8 * i}, %{register}" for i, register in enumerate(REGISTERS)),
           *(f"vmovdqu {LOW + 32 * i}, %ymm{i}" for i in range(16)),
           f"movq ${rounds}, rounds(%rip)", f"lea arena+{MIDDLE}(%rip), %rsp", "again:")
    if rounds == 1:
        p.known = {"rsp": exactly(IMAGE + MIDDLE), "fs": exactly(0), "gs": exactly(0)}
    sequence(p, pieces)
    p.emit(*(f"add %{register}, {p.slot()}" for register in REGISTERS), "decq rounds(%rip)", "jnz again",
           *(f"vmovdqu %ymm{i}, vectors+{32 * i}(%rip)" for i in range(16)))
    system_call(p, write, 1, "arena", ARENA_BYTES + 16 * 32 + 8 + 8 * p.slots)
    for arena in (LOW, HIGH):
        system_call(p, write, 1, arena, ARENA_BYTES)
    system_call(p, exit_group, 0)
    p.emit(".bss", ".balign 4096", "state: .skip 3 * 4096", f"arena: .skip {ARENA_BYTES}",
           "vectors: .skip 16 * 32", "sum: .skip 8", f"slots: .skip {8 * p.slots}", "rounds: .skip 8",
           '.section .note.GNU-stack, "", @progbits')
    return "".join(f"{line}\n" for line in p.lines if line)


if __name__ == "__main__":
    given = [int(word) for word in sys.argv[1:]]
    print(generate(*given, *(0, 400, 3)[len(given):]), end="")
