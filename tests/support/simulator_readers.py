"""Reads each format as its simulator does, and says from the rows of a run what a file must hold."""
import gzip
import itertools
import lzma
import re
import struct
import zlib
from collections import OrderedDict
from typing import NamedTuple

SP, FLAGS, IP = 6, 25, 26
MOST_LANES = 16  # In the tests' programs, only strings have more accesses, and they all do.


class Record(NamedTuple):
    pc: int
    is_branch: int
    taken: int
    registers_written: list
    registers_read: list
    written: list
    read: list


def unpack(path):
    """Only the first gzip member or xz stream counts, and there must be no other."""
    data = path.read_bytes()
    if not path.name.endswith(("gz", "xz", ".out")):
        return data
    decoder = lzma.LZMADecompressor() if path.name.endswith("xz") else zlib.decompressobj(31)
    plain = decoder.decompress(data)
    assert decoder.eof and not decoder.unused_data
    return plain


def champsim(path):
    lists = [slice(3, 5), slice(5, 9), slice(9, 11), slice(11, 15)]
    return [Record(*fields[:3], *(list(filter(None, fields[slots])) for slots in lists))
            for fields in struct.iter_unpack("<QBB2B4B2Q4Q", unpack(path))]


def branch_kind(record):
    if IP not in record.registers_written:
        return None
    writes_sp = SP in record.registers_written
    sp, flags, ip = (name in record.registers_read for name in (SP, FLAGS, IP))
    other = bool(set(record.registers_read) - {SP, FLAGS, IP})
    if not sp and not flags and not other:
        return "jump"
    if not sp and not ip and not flags:
        return "indirect jump"
    if not sp and ip and not writes_sp:
        return "conditional"
    if sp and ip and writes_sp and not flags:
        return "indirect call" if other else "call"
    return "return" if sp and not ip and writes_sp else "other"


def by_lines(rows):
    """Each row as one for each 64-byte line that it touches."""
    for row in rows:
        end = row.address + row.size
        for line in range(row.address & -64, end, 64):
            start = max(line, row.address)
            yield row._replace(address=start, size=min(line + 64, end) - start)


def champsim_records(fetch, *accesses):
    """(pc, addresses written, addresses read) of each record of one instruction."""
    parts = list(by_lines(row for row in accesses if row.kind in ("read", "write")))
    is_string = len(accesses) > MOST_LANES
    if is_string:
        firsts = {}
        for part in parts:
            firsts.setdefault((part.kind, part.address >> 6), part)
        parts = firsts.values()
    records = [(fetch.pc, [], [])]
    for part in parts:
        column, slots = (1, 2) if part.kind == "write" else (2, 4)
        if len(records[-1][column]) == slots or (is_string and len(records) > 1):
            records.append((fetch.pc, [], []))
        records[-1][column].append(part.address)
    return records


def instructions(rows):
    """What champsim_instructions must give for the rows of one thread."""
    return [record for _, group in itertools.groupby(rows, lambda row: row.instr)
            for record in champsim_records(*group)]


def champsim_instructions(path):
    return [(record.pc, record.written, record.read) for record in champsim(path)]


def fields(text, pattern):
    """The groups of each line. No line may be blank or lack its end."""
    assert text.endswith("\n")
    matches = [re.fullmatch(pattern, line) for line in text[:-1].split("\n")]
    assert all(matches)
    return [match.groups() for match in matches]


def hybrid_cache(path):
    data = path.read_bytes()
    if not path.name.endswith(".txt"):
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        slots = [slot for slot, in struct.iter_unpack("50s", data)]
        assert all(slot.endswith(b"\0") for slot in slots)
        data = b"".join(slot.rstrip(b"\0") + b"\n" for slot in slots)
    return [(int(address, 16), ("fetch", "read", "write")[int(kind)], int(size), int(thread), int(pc, 16))
            for address, kind, size, thread, pc
            in fields(data.decode(), r"#!0x([0-9a-f]+) ([012]) ([1-9]\d*) (\d+) 0x([0-9a-f]+)")]


def memory_requests(name, text):
    """(address, whether it is a write) for each request of a DRAM simulator's file."""
    if name == "ramulator":
        return [(int(address, 16), kind == "ST") for kind, address in fields(text, r"(LD|ST) 0x([0-9a-f]+)")]
    pattern = r"0x([0-9a-f]+) (R|W)" if name == "ramulator1" else r"0x([0-9a-f]+) (READ|WRITE) \d+"
    return [(int(address, 16), kind[0] == "W") for address, kind in fields(text, pattern)]


def processor_lines(text):
    """(bubbles, address read or -1, address written or None). A leading 0 would mean octal."""
    number = r"0|[1-9]\d*"
    return [(int(bubbles), int(read), written and int(written))
            for bubbles, read, written in fields(text, rf"({number}) (-1|{number})(?: ({number}))?")]


def processor_requests(lines):
    """(instr, address, is a write) for each request of those lines, and how many instructions they hold."""
    requests, count = [], 0
    for bubbles, read, written in lines:
        count += bubbles + (read != -1)
        requests += [(count - 1, read, False)] if read != -1 else []
        requests += [(count - 1, written, True)] if written is not None else []
    return requests, count


def raw_lines(text):
    """(bubbles, address, is a write)"""
    return [(int(bubbles), int(address, 16), kind == "W")
            for bubbles, address, kind in fields(text, r"(\d+) 0x([0-9a-f]+) ([RW])")]


def bubbles_before(numbers):
    return [max(instr - before - 1, 0) for before, instr in zip([-1, *numbers], numbers)]


def misses(rows, lines, kept=lambda row: True):
    """(instr, address, is a write) for what leaves two fully associative LRU caches, of code and data."""
    caches = {True: OrderedDict(), False: OrderedDict()}  # From a line to the row that dirtied it.
    for row in rows:
        cache = caches[row.kind == "fetch"]
        for line in range(row.address & -64, row.address + row.size, 64):
            requests = []
            if row.kind == "flush":
                requests.append((line, True, cache.pop(line, None)))
            else:
                if line not in cache:
                    requests.append((line, False, row))
                    if len(cache) == lines:
                        victim, writer = cache.popitem(last=False)
                        requests.append((victim, True, writer))
                cache[line] = cache.pop(line, None) or (row if row.kind == "write" else None)
            yield from ((row.instr, address, writes) for address, writes, cause in requests
                        if cause and kept(cause) and not row.warmup)


def renumbered(requests):
    frames = {}
    return [(instr, frames.setdefault(address >> 12, len(frames)) << 12 | address & 4095, writes)
            for instr, address, writes in requests]
