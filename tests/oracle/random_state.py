"""What the generator of random programs knows about the program so far, and how it finds safe operands.

A program's data lies in three arenas of 64 KiB: a low one, one exactly 4 GiB above it, and one in the
executable. Each register either holds junk, or is known to lie in an interval. A pointer is a register whose
interval is in the middle half of an arena, which leaves room for a small index and a displacement. rsp is a
register like any other, so the stack wanders through the arenas too.
"""
import contextlib
import random
from typing import NamedTuple

ARENA_BYTES = 0x10000
MIDDLE = ARENA_BYTES // 2
LOW = 0x2000_0000
HIGH = LOW + (1 << 32)
IMAGE = 1 << 80  # Stands for the address of the symbol `arena`, which only the loader knows.
SMALL = 300

NAMES = {f"r{x}x": (f"{x}l", f"{x}x", f"e{x}x", f"r{x}x") for x in "acdb"}
NAMES |= {f"r{x}": (f"{x}l", x, f"e{x}", f"r{x}") for x in ("sp", "bp", "si", "di")}
NAMES |= {f"r{n}": (f"r{n}b", f"r{n}w", f"r{n}d", f"r{n}") for n in range(8, 16)}
REGISTERS = list(NAMES)
SUFFIX = {1: "b", 2: "w", 4: "l", 8: "q"}
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()


def name(register, size=8):
    return "%" + NAMES[register][size.bit_length() - 1]


class Unsuitable(Exception):
    """The piece that was being generated does not fit here. It is undone, and another is tried."""


class Interval(NamedTuple):
    low: int
    high: int

    def plus(self, low, high=None):
        return Interval(self.low + low, self.high + (low if high is None else high))

    def times(self, factor):
        return Interval(*sorted((self.low * factor, self.high * factor)))

    def inside(self, low, high):
        return low <= self.low and self.high <= high

    def low_half(self):
        """After a 32-bit write, or None if that is junk."""
        if self.high >= IMAGE // 2 or self.low >> 32 != self.high >> 32:
            return None
        return Interval(self.low & 0xffffffff, self.high & 0xffffffff)


def exactly(value):
    return Interval(value, value)


def either(first, second):
    return first and second and Interval(min(first.low, second.low), max(first.high, second.high))


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.known = {}  # Intervals of registers, and of the bases "fs" and "gs".
        self.pinned = set()  # What an enclosing loop or call relies on.
        self.busy = set()  # The operands of the piece that is being generated.
        self.may_store = True  # False while a return address lies in an arena.
        self.depth = 0
        self.slots = 0
        self.labels = 0

    def emit(self, *lines):
        self.lines += lines

    def choose(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return self.random.randint(low, high)

    def label(self):
        self.labels += 1
        return f".L{self.labels}"

    def slot(self):
        """Eight bytes that nothing else writes, and that are part of the program's output."""
        self.slots += 1
        return f"slots+{8 * (self.slots - 1)}(%rip)"

    def attempt(self, piece):
        """Generates `piece`, or returns False and leaves no sign of it."""
        length, known = len(self.lines), dict(self.known)
        self.busy = set()
        try:
            piece(self)
        except Unsuitable:
            del self.lines[length:]
            self.known = known
            return False
        return True

    @contextlib.contextmanager
    def nested(self, pinned=(), may_store=True):
        outer = self.pinned, self.may_store, self.depth
        if self.depth == 3:
            raise Unsuitable
        self.pinned, self.may_store = self.pinned | set(pinned), self.may_store and may_store
        self.depth += 1
        try:
            yield
        finally:
            self.pinned, self.may_store, self.depth = outer

    def stores(self):
        if not self.may_store:
            raise Unsuitable

    def set(self, register, interval=None):
        if register in self.pinned:
            raise Unsuitable
        self.known[register] = interval

    def pick(self, among=REGISTERS):
        """A register that is no other operand of this piece."""
        free = [register for register in among if register not in self.busy]
        if not free:
            raise Unsuitable
        register = self.random.choice(free)
        self.busy.add(register)
        return register

    def any_register(self):
        return self.random.choice(REGISTERS)

    def victim(self, among=REGISTERS):
        """A register to overwrite. Its old value often goes to the output first."""
        register = self.pick([register for register in among if register not in self.pinned])
        if self.chance(0.3):
            self.emit(f"mov %{register}, {self.slot()}")
        return register

    def reuse(self, among, intervals):
        """Usually a register that already lies in one of the intervals, if there is one."""
        fitting = [register for register in among if register not in self.busy and self.known.get(register)
                   and any(self.known[register].inside(*interval) for interval in intervals)]
        return self.pick(fitting) if fitting and self.chance(0.9) else None

    def pointer(self, among=REGISTERS, arenas=(LOW, HIGH, IMAGE)):
        register = self.reuse(among, [(arena + MIDDLE // 2, arena + 3 * MIDDLE // 2) for arena in arenas])
        if register:
            return register
        register, arena = self.victim(among), self.choose(*arenas)
        offset = MIDDLE + self.between(-0x800, 0x800)
        spread = 0
        if arena == IMAGE:
            self.emit(f"lea arena+{offset}(%rip), %{register}")
        elif arena == HIGH:
            self.emit(f"movabs ${arena + offset}, %{register}")
        elif self.chance(0.5):
            self.emit(f"mov ${arena + offset}, {name(register, self.choose(4, 8))}")
        else:
            spread = 0x3ff
            self.emit(f"and ${spread}, {name(register, 4)}", f"add ${arena + offset}, %{register}")
        self.set(register, exactly(arena + offset).plus(0, spread))
        return register

    def small(self, among=REGISTERS):
        register = self.reuse(among, [(-SMALL, SMALL)])
        if register:
            return register
        register, source, value = self.victim(among), self.any_register(), self.between(-40, 40)
        line, low, high = self.choose(
            (f"movzbl {name(source, 1)}, {name(register, 4)}", 0, 255),
            (f"movsbq {name(source, 1)}, %{register}", -128, 127),
            (f"and $31, {name(register, self.choose(4, 8))}", 0, 31),
            (f"sar $59, %{register}", -16, 15),
            (f"popcnt %{source}, %{register}", 0, 64),
            (f"xor {name(register, 4)}, {name(register, 4)}", 0, 0),
            (f"sbb %{register}, %{register}", -1, 0),
            (f"mov ${value}, %{register}", value, value))
        self.emit(line)
        self.set(register, Interval(low, high))
        return register

    def small_segment(self):
        """Sometimes a prefix whose base keeps a pointer inside its arena."""
        segment = self.choose("fs", "gs")
        base = self.known.get(segment)
        return f"%{segment}:" if base and base.inside(0, SMALL) and self.chance(0.3) else ""

    def memory(self):
        """An operand, in any addressing mode, with a kilobyte of arena on either side."""
        displacement = self.choose(0, 0, self.between(-128, 127), self.between(-0x1000, 0x1000))
        scale, width = self.choose(1, 2, 4, 8), self.choose(8, 8, 8, 4)
        arenas = (LOW, HIGH, IMAGE) if width == 8 else (LOW, HIGH)
        indexes = [register for register in REGISTERS if register != "rsp"]
        segment, absolute = self.small_segment(), LOW + MIDDLE + displacement
        form = self.choose(*["base"] * 6, *["indexed"] * 4, "swapped", "index", "twice", "absolute", "rip",
                           "thread", "thread")
        if form == "base":
            return f"{segment}{displacement}({name(self.pointer(arenas=arenas), width)})"
        if form == "indexed":
            base, index = self.pointer(arenas=arenas), self.small(indexes)
            return f"{segment}{displacement}({name(base, width)},{name(index, width)},{scale})"
        if form == "swapped":
            base, index = self.small(), self.pointer(indexes, arenas)
            return f"{segment}{displacement}({name(base, width)},{name(index, width)})"
        if form in ("index", "twice"):
            index = name(self.small(indexes), width)
            return f"{segment}{absolute}({index if form == 'twice' else ''},{index},{scale})"
        thread = self.choose("fs", "gs")
        if form == "thread" and self.known.get(thread) and self.known[thread].low > SMALL:
            return f"%{thread}:{displacement}" + (f"(%{self.small()})" if self.chance(0.5) else "")
        return f"{segment}{absolute}" if form == "absolute" else f"{segment}arena+{absolute - LOW}(%rip)"

    def writable(self):
        self.stores()
        return self.memory()

    def move_stack(self, low, high=None):
        """Makes rsp a pointer, for an instruction that will add this much to it."""
        self.set("rsp", self.known[self.pointer(["rsp"])].plus(low, high))

    def touch(self, register):
        """Often reads through the register, if that is safe. It leaves the flags and the integers alone."""
        value = self.known.get(register)
        if value and self.chance(0.7):
            for origin in (LOW + MIDDLE, HIGH + MIDDLE, IMAGE + MIDDLE, 0):
                if value.inside(origin - MIDDLE // 2, origin + MIDDLE // 2):
                    displacement = self.between(-9, 9) + (0 if origin else LOW + MIDDLE)
                    self.emit(f"pinsrb $1, {displacement}(%{register}), %xmm{self.between(0, 15)}")

    @contextlib.contextmanager
    def using(self, register):
        """Puts a change to the register between two uses: a recorder may derive the second from the first."""
        self.touch(register)
        yield
        self.touch(register)
