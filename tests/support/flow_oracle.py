"""Control flow worked out from the text of `furrow dump`, one instruction at a time."""
import re
from collections import defaultdict
from typing import NamedTuple

TRANSFER = re.compile(r"\s(?:(?:bnd|notrack|rep) )*(j[a-z]+|call|ret|loop[a-z]*|syscall)(?: |$)")


class Instruction(NamedTuple):
    instr: int
    pc: int
    size: int
    place: str
    transfer: str | None


def read_threads(furrow, trace, *selection):
    """Each tid's instructions, with ("signal", pc) and ("resume", pc) between them."""
    threads = defaultdict(list)
    known = {}
    for line in furrow("dump", *selection, trace).stdout.splitlines():
        tid, instr, kind, rest = line.split(None, 3)
        if kind == "fetch":
            if rest not in known:
                pc, size, place = rest.split()[:3]
                transfer = TRANSFER.search(rest)
                known[rest] = int(pc, 16), int(size), place, transfer and transfer[1]
            threads[int(tid)].append(Instruction(int(instr), *known[rest]))
        elif kind in ("signal", "resume"):
            threads[int(tid)].append((kind, int(re.search(r"at 0x(\w+)", rest)[1], 16)))
    return threads


def tracks_of(thread):
    """Lists of instructions. A handler has one of its own, and a gap starts a new one."""
    tracks = [[]]
    running, waiting, expected = tracks[0], [], None
    for item in thread:
        if isinstance(item, Instruction):
            if expected not in (None, item.instr):
                tracks.append(running := [])
            running.append(item)
            expected = item.instr + 1
        elif item[0] == "signal":
            waiting.append((item[1], running))
            tracks.append(running := [])
        else:
            pc, running = waiting.pop()
            assert pc == item[1]
    return [track for track in tracks if track]


def cut(items, key=lambda item: item):
    """Ends a part just before an item would repeat."""
    part, seen = [], set()
    for item in items:
        if key(item) in seen:
            yield tuple(part)
            part, seen = [], set()
        part.append(item)
        seen.add(key(item))
    if part:
        yield tuple(part)


def blocks_of(track):
    """(pc, instructions) of each."""
    start = 0
    for end, instruction in enumerate(track, 1):
        if instruction.transfer or end == len(track):
            yield track[start].pc, end - start
            start = end


def path_sequences(threads):
    """For each track, its paths in order."""
    return [list(cut(blocks_of(track), key=lambda block: block[0]))
            for thread in threads.values() for track in tracks_of(thread)]
