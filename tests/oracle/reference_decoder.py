"""Prints a trace as `furrow dump --format csv` does, slowly, by following docs/internals/format.md.

    /usr/bin/python3 reference_decoder.py TRACE

It shares no code with furrow, and stops at the first thing that is wrong.
"""
import bisect
import heapq
import itertools
import struct
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import xxhash
import zstandard

import recipes
from recipes import MASK, Op

RECORDING, CLOCK, IMAGE, THREAD, MODULE, BLOCKS, CHUNK, INDEX, END = 1, 2, 3, 5, 7, 11, 12, 13, 14
SUMMARIES = 20
TIME_EVENT, STATE_EVENT, SYSCALL_EVENT = 1, 2, 3
HEAP_EVENTS = {10, 11}
HELD_WORDS = 8
KEYED_EVENTS, ADDRESSED_EVENTS = (3, 12, 13, 14, 15, 16, 17), (10, 11)
CUT = ELSEWHERE = 15
CONSTANT = 64
KIND_NAMES = ("fetch", "read", "write", "prefetch", "flush")


class Input:
    """Encodings."""

    def __init__(self, data):
        self.data = data
        self.at = 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        assert self.at + size <= len(self.data), "cut short"
        self.at += size
        return self.data[self.at - size:self.at]

    def fixed(self, size):
        return int.from_bytes(self.take(size), "little")

    def byte(self):
        return self.fixed(1)

    def number(self):
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def string(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1]

    def signed(self):
        return unzigzag(self.number())


def unzigzag(value):
    return -(value >> 1) - 1 if value & 1 else value >> 1


def frames(data):
    """Frames: yields the kind, head and body of each, and holds the index against them."""
    file = Input(data)
    assert file.take(8) == b"\x89FURROW\n" and file.fixed(4) in (1, 2), "not a trace of version 1 or 2"
    entries, index_offset = [], None
    while file:
        offset, header = file.at, file.take(32)
        sync, kind, head_size, body_size, body_sum, head_sum, header_sum = struct.unpack("<4sIIIQII", header)
        assert sync == b"\xf5Fr\xa7" and header_sum == xxhash.xxh3_64_intdigest(header[:28]) % 2**32
        head, body = file.take(head_size), file.take(body_size)
        assert head_sum == xxhash.xxh3_64_intdigest(head) % 2**32
        assert body_sum == xxhash.xxh3_64_intdigest(body)
        if kind == INDEX:
            index, index_offset = sections(body)[1], offset
            assert entries == [(*index.numbers(2), index.take(index.number())) for _ in entries] and not index
        elif kind == END:
            assert Input(head).fixed(8) == index_offset and not file
        entries.append((kind, body_size, head))
        yield kind, Input(head), body


def sections(body):
    """Sections: the contents by tag."""
    found = defaultdict(lambda: Input(b""))
    body = Input(body)
    while body:
        tag, size, stored_size = body.numbers(3)
        stored = body.take(stored_size)
        contents = stored if stored_size == size else zstandard.decompress(stored, max_output_size=size)
        assert len(contents) == size
        found.setdefault(tag, Input(contents))
    return found


@dataclass
class Block:
    pc: int
    instructions: list  # Of (offset from pc, length).
    exits: list  # Of instruction counts.
    ops: list

    def loads(self, instruction_count):
        return sum(op.code == recipes.LOAD and op.instruction < instruction_count for op in self.ops)


def read_op(ops, constants, previous_instruction):
    first = ops.byte()
    advance = ops.byte() if first >> 5 == 7 else first >> 5
    fields = ops.byte()
    op = Op(code=first & 31, instruction=previous_instruction + advance, narrow=bool(fields & 128))
    for bit, name in enumerate(("target", "base", "index", "shift")):
        if fields >> bit & 1:
            setattr(op, name, ops.byte())
    if fields & 16:
        op.size, op.kind = divmod(ops.number(), 8)
    if fields & 64:
        op.second_kind, op.first_lane, op.lane_count = ops.take(3)
    if fields & 32:
        op.constant = constants.signed()
    return op


def read_shape(columns, address):
    _module, instruction_count, op_count, exit_count = columns[2].numbers(4)
    shape = Block(address, [], [], [])
    covered = offset = 0
    for step in columns[2].numbers(exit_count):
        covered += step >> 1
        shape.exits.append(covered)
    for byte in columns[3].take(instruction_count):
        if byte & 128:
            offset += columns[4].signed()
        shape.instructions.append((offset, byte & 15))
        offset += len(columns[5].take(byte & 15))
    for _ in range(op_count):
        shape.ops.append(read_op(columns[6], columns[7], shape.ops[-1].instruction if shape.ops else 0))
    return shape


def read_blocks(head, body, shapes, blocks):
    """Blocks: adds the frame's to `shapes` and `blocks`."""
    first_block, block_count, first_shape, shape_count = head.numbers(4)
    assert (first_block, first_shape) == (len(blocks), len(shapes))
    columns = sections(body)
    address = number = bias = 0
    for _ in range(shape_count):
        address += columns[1].signed()
        shapes.append(read_shape(columns, address))
    for _ in range(block_count):
        number += columns[8].signed()
        bias += columns[8].signed()
        blocks.append(replace(shapes[number], pc=shapes[number].pc + bias & MASK))
    assert not any(columns.values())


@dataclass
class Summary:
    start: int
    end: int
    flags: int
    scopes: list = field(default_factory=list)  # Of (name, file, entry, the caller's index or None).
    spans: list = field(default_factory=list)  # Of (start, end, scope).
    calls: list = field(default_factory=list)  # Of (last byte, flags, target or None, argument bytes).


def read_name(parts, tag, strings):
    number = parts[tag].number()
    if number == 1:
        strings.append(parts[1].string())
        return strings[-1]
    return strings[1 - number] if number else None


def read_summary(parts, strings, previous_end):
    start = previous_end + parts[2].signed() & MASK
    size, flags, scope_count, span_count, call_count = parts[2].numbers(5)
    summary = Summary(start, start + size, flags)
    entry = end = address = start
    for index in range(scope_count):
        name, file = read_name(parts, 3, strings), read_name(parts, 3, strings)
        entry, back = entry + parts[3].signed() & MASK, parts[3].number()
        assert back <= index
        summary.scopes.append((name, file, entry, index - back if back else None))
    scope = 0
    for _ in range(span_count):
        gap, size = parts[4].numbers(2)
        end, scope = end + gap + size, scope + parts[4].signed()
        assert end <= summary.end and 0 <= scope < scope_count
        summary.spans.append((end - size, end, scope))
    for _ in range(call_count):
        address, flags = address + parts[5].number(), parts[5].number()
        target = parts[5].number() if flags & 2 else None
        assert address < summary.end
        summary.calls.append((address, flags, target, parts[5].take(6 if flags & 4 else 0)))
    return summary


def read_summaries(body, module):
    """Function summaries: adds the frame's to its module."""
    parts, strings, end = sections(body), [], 0
    while parts[2]:
        module.summaries.append(read_summary(parts, strings, end))
        end = module.summaries[-1].end
    while parts[6]:
        module.thread_locals.append((parts[6].signed(), parts[6].number(), read_name(parts, 6, strings)))
    assert not any(parts[tag] for tag in range(1, 7))


@dataclass
class Module:
    path: bytes
    summaries: list = field(default_factory=list)
    thread_locals: list = field(default_factory=list)  # Of (distance from the thread pointer, size, name).


@dataclass
class Event:
    step: int
    instr: int
    type: int
    values: list
    ticks: int


def read_events(parts):
    """Events."""
    outline, changes, addresses, stamps = parts[1], parts[7], parts[8], parts[9]
    events, step, instr, ticks, address = [], 0, 0, 0, 0
    contexts = [[0] * 14 for _ in range(128)]
    while outline:
        event_type = outline.byte()
        dated, count = divmod(outline.byte(), 16)
        step += outline.number()
        instr += outline.number()
        if dated:
            ticks = ticks + stamps.signed() & MASK
        values, key = [], 0
        if count and event_type in KEYED_EVENTS:
            key = outline.number()
            values.append(key)
        elif count and event_type in ADDRESSED_EVENTS:
            address = address + addresses.signed() & MASK
            values.append(address)
        context = contexts[(event_type + 19 * key) % 128]
        for position in range(len(values), count):
            context[position] = context[position] + changes.signed() & MASK
            values.append(context[position])
        events.append(Event(step, instr, event_type, values, ticks if dated else 0))
    assert not (changes or addresses or stamps)
    return events


def read_stretches(section):
    """Windows: a list of (start, end, window, warmup)."""
    stretches, end, window = [], 0, 0
    while section:
        gap, instructions, label = section.numbers(3)
        window += unzigzag(label >> 1)
        end += gap + instructions
        stretches.append((end - instructions, end, window, label & 1))
    return stretches


@dataclass
class Record:
    slot: int
    block: Block
    instruction_count: int
    values: list = field(default_factory=list)
    data: bytes = b""


def read_flow(parts, record_count, blocks):
    """Control flow: the chunk's records, without values."""
    ids, tokens = parts[2], parts[3]
    used, records, predictions = [], [], {}
    block_id, latest = 0, None  # The latest record's slot and exit, unless it was cut.

    def add(slot, exit_number):
        nonlocal latest
        place = (slot, exit_number) if exit_number != CUT else None
        records.append(Record(slot, used[slot], used[slot].exits[exit_number] if place else tokens.byte()))
        if latest and place:
            predictions.setdefault(latest, place)
        latest = place

    while tokens:
        run, exit_number = divmod(tokens.byte(), 16)
        for _ in range(run):
            add(*predictions[latest])
        if exit_number != ELSEWHERE:
            add(predictions[latest][0], exit_number)
            continue
        number, exit_number = divmod(tokens.number(), 16)
        if number == 0:
            block_id += ids.signed()
            used.append(blocks[block_id])
        add((number or len(used)) - 1, exit_number)
    assert len(records) == record_count and not ids
    return records


def read_difference(column, shift):
    first = column.byte()
    if first == 0:
        return column.fixed(8)
    length = (first & -first).bit_length()
    return unzigzag((first | column.fixed(length - 1) << 8) >> length) << shift


def read_column(parts, count, recent):
    """Returns its distance and its gaps."""
    forms, firsts = parts[4], parts[5]
    base = firsts.number()
    offset = firsts.number()
    gaps = [recent[base] + unzigzag(offset) & MASK]
    del recent[base if offset < 128 else -1]
    recent.insert(0, gaps[0])

    follows, shift = divmod(forms.byte() if count > 1 else CONSTANT, 128)
    distance = forms.byte() if follows else 0
    if shift == CONSTANT:
        return distance, iter(gaps * count)
    column = Input(parts[6].take(count - 1 + forms.number()))
    anchored, shift = divmod(shift, CONSTANT + 1)
    first = gaps[0] - (gaps[0] >> 63 << 64)
    anchor = first % (1 << shift) if -1 << 20 <= first >> shift < 1 << 20 else first
    while column:
        gaps.append((anchor if anchored else gaps[-1]) + read_difference(column, shift))
    assert len(gaps) == count
    return distance, iter(gaps)


def read_values(parts, records):
    """Values: gives each record its own."""
    sites = [(record, (record.slot, load)) for record in records
             for load in range(record.block.loads(record.instruction_count))]
    recent = [0] * 16
    counts = Counter(site for _, site in sites)
    columns = {site: read_column(parts, counts[site], recent) for site in sorted(counts)}
    assert not (parts[4] or parts[5] or parts[6])
    values = []
    for record, site in sites:
        distance, gaps = columns[site]
        values.append(next(gaps) + (values[-distance] if 0 < distance <= len(values) else 0) & MASK)
        record.values.append(values[-1])


def read_words(parts, records):
    """Data: gives each record its own."""
    latest = defaultdict(lambda: bytearray(8))
    for record in records:
        end = 0
        for op in record.block.ops:
            if op.instruction < record.instruction_count:
                end = recipes.data_end(op, end)
        count = -(-end // 8)
        changed = parts[10].fixed(2) if count else 0
        for k in range(count):
            present = parts[11].byte() if changed >> k & 1 else 0
            word = latest[record.slot, k]
            for i in range(8):
                if present >> i & 1:
                    word[i] = (word[i] + parts[12].byte()) % 256
            record.data += word
    assert not (parts[10] or parts[11] or parts[12])


def read_pieces(chunks):
    """Data: a thread's pieces by instruction and kind, each as (address, bytes)."""
    pieces = defaultdict(list)
    for head, _, body in chunks:
        parts = sections(body)
        instr, address = head[1] - 1, 0
        while parts[13]:
            instr += parts[13].number()
            kind = parts[13].number()
            address = address + parts[13].signed() & MASK
            own, data = pieces[instr, kind], parts[14].take(parts[13].number())
            if own and own[-1][0] + len(own[-1][1]) == address:
                own[-1] = (own[-1][0], own[-1][1] + data)
            else:
                own.append((address, data))
    return pieces


def access_values(effect, in_memory, in_lanes):
    """Data: the bytes of each of an instruction's accesses, or None."""
    def find(pieces, address, size):
        return next((data[address - start:][:size] for start, data in pieces
                     if start <= address and address + size <= start + len(data)), None)

    last_read = None
    for (kind, address, size), offset in itertools.zip_longest(effect.accesses, effect.lane_offsets):
        if kind not in (recipes.READ, recipes.WRITE):
            value = None
        elif kind in effect.data:
            value = effect.data[kind][offset or 0:][:size]
        elif kind == recipes.WRITE and effect.is_string:
            value = last_read
        else:
            value = (offset is not None and find(in_lanes, offset, size)) or find(in_memory, address, size)
            value = value or (last_read if kind == recipes.WRITE else None)
        last_read = value if kind == recipes.READ else last_read
        yield value


@dataclass
class Trace:
    start_ticks: int = 0
    has_data: bool = False
    clock: tuple = (1, 1)
    xstate: recipes.Xstate = None
    pids: list = field(default_factory=list)
    threads: list = field(default_factory=list)  # Of (image, tid, chunks).
    blocks: list = field(default_factory=list)
    modules: list = field(default_factory=list)
    processor_count: int = 0
    caches: list = field(default_factory=list)  # Of (lines, ways, line size).

    def time_ns(self, ticks):
        return max(ticks - self.start_ticks, 0) * self.clock[1] // self.clock[0]


def read_recording(head, trace):
    _detail, trace.start_ticks, _unix_ns = head.numbers(3)
    for _ in ("producer", "processor"):
        head.string()
    enabled, aligned = head.numbers(2)
    trace.xstate = recipes.Xstate(aligned, {bit: head.numbers(2) for bit in range(64) if enabled >> bit & 1})
    for _ in ("has windows", "is packed"):
        if head:
            head.number()
    architecture = head.string() if head else b"x86-64"
    assert architecture == b"x86-64", f"unknown architecture {architecture!r}"
    for _ in ("is from version 1", "has data"):
        trace.has_data = bool(head and head.number())
    trace.processor_count = head.number() if head else 0
    trace.caches = [tuple(head.numbers(3)) for _ in range(7 if trace.processor_count else 0)]


def read_trace(data):
    """Heads."""
    trace, shapes = Trace(), []
    for kind, head, body in frames(data):
        if kind == RECORDING:
            read_recording(head, trace)
        elif kind == CLOCK:
            ticks, elapsed_ns = head.numbers(2)
            if ticks > trace.start_ticks:
                trace.clock = (ticks - trace.start_ticks, elapsed_ns)
        elif kind == IMAGE:
            trace.pids.append(head.numbers(4)[3])
        elif kind == THREAD:
            _number, image, tid = head.numbers(3)
            trace.threads.append((image, tid, []))
        elif kind == MODULE:
            assert head.number() == len(trace.modules)
            trace.modules.append(Module(head.string()))
        elif kind == SUMMARIES:
            read_summaries(body, trace.modules[head.number()])
        elif kind == BLOCKS:
            read_blocks(head, body, shapes, trace.blocks)
        elif kind == CHUNK:
            trace.threads[head.number()][2].append((head.numbers(8), Input(head.take(head.number())), body))
    return trace


def play(records, events, xstate):
    """Recipes: what each instruction of a chunk does."""
    registers = [0] * 32
    states = {event.step: event.values + [0] * 3 for event in events if event.type == STATE_EVENT}
    for step, record in enumerate(records):
        if step in states:
            registers[recipes.RSP], registers[recipes.FS], registers[recipes.GS] = states[step][:3]
        block, values, data_start = record.block, iter(record.values), 0
        registers[recipes.PC] = block.pc
        for index, (offset, length) in enumerate(block.instructions[:record.instruction_count]):
            effect = recipes.Effect(pc=block.pc + offset & MASK, length=length)
            for op in block.ops:
                if op.instruction == index:
                    recipes.run(op, registers, values, record.data[data_start:], xstate, effect)
                    data_start = recipes.data_end(op, data_start)
            yield effect


def place_anchors(trace, effects, events, start_ns, end_ns, held):
    """Time: a list of (position, time). Brings the list of held words up to the chunk's end."""
    anchors = [(0, start_ns)]

    def add(position, ticks):
        anchors.append((position, min(max(trace.time_ns(ticks), anchors[-1][1]), end_ns)))

    def before(start, end, has_heap_events):
        position = min(start[0] + 1, end[0])
        return position, max(start[1], end[1] - (end[0] - position if has_heap_events else 1))

    events_at, undated = defaultdict(list), set()
    for event in events:
        if event.ticks:
            events_at[event.instr].append((event, bool(undated & HEAP_EVENTS)))
            undated.clear()
        else:
            undated.add(event.type)
    stamped = any(effect.before or effect.after for effect in effects)
    locks = {effect.address for effect in effects if effect.is_atomic and stamped} | set(held)
    carried, own, event_anchor = list(held), [], 0
    for position, effect in enumerate([*effects, recipes.Effect(pc=0, length=0)]):
        for event, has_heap_events in events_at[position]:
            if event.type == SYSCALL_EVENT and anchors[-1][0] < position:
                add(position - 1, event.ticks)
            add(position, event.ticks)
            if event.type == TIME_EVENT and event.values[:1] == [1]:
                anchors[event_anchor + 1:] = [
                    anchor for start, end in itertools.pairwise(anchors[event_anchor:])
                    for anchor in (before(start, end, has_heap_events), end)]
            event_anchor = len(anchors) - 1
        if effect.before:
            add(position, effect.before)
        releases = effect.stores and not effect.is_atomic and effect.address in locks
        if releases:
            anchors.append((position, anchors[-1][1]))
        if releases or (effect.changes and effect.after and effect.address is not None):
            carried, own = ([word for word in words if word != effect.address] for words in (carried, own))
            own = [*own, effect.address][-HELD_WORDS:] if effect.acquires else own
        if effect.after and effect.acquires:
            add(position, effect.after)
        if effect.after:
            add(position + 1, effect.after)
    held[:] = (carried + own)[-HELD_WORDS:]
    return [*anchors, (len(effects), end_ns)]


def thread_rows(trace, number):
    """Yields each row's time and text."""
    image, tid, chunks = trace.threads[number]
    end_ns, held, pieces = 0, [], read_pieces(chunks)
    for head, stretches, body in chunks:
        codec, first, instructions, reads, writes, start_ticks, duration, record_count = head
        windows = {position: f"{window},{warmup}" for start, end, window, warmup in read_stretches(stretches)
                   for position in range(start, end)}
        assert codec == 1
        parts = sections(body)
        events = read_events(parts)
        records = read_flow(parts, record_count, trace.blocks)
        read_values(parts, records)
        read_words(parts, records)
        effects = list(play(records, events, trace.xstate))
        kinds = [kind for effect in effects for kind, _, _ in effect.accesses]
        assert (len(effects), kinds.count(recipes.READ), kinds.count(recipes.WRITE)) == \
            (instructions, reads, writes)

        start_ns = max(trace.time_ns(start_ticks), end_ns)
        end_ns = max(trace.time_ns(start_ticks + duration), end_ns)
        anchors = place_anchors(trace, effects, events, start_ns, end_ns, held)
        for position, effect in enumerate(effects):
            after = bisect.bisect_right(anchors, position, key=lambda anchor: anchor[0])
            (low, low_ns), (high, high_ns) = anchors[after - 1:after + 1]
            time_ns = low_ns + (high_ns - low_ns) * (position - low) // (high - low)
            window = windows.get(position, "0,0")
            values = access_values(effect, pieces[first + position, 0], pieces[first + position, 1])
            for (kind, address, size), value in zip([(recipes.FETCH, effect.pc, effect.length),
                                                     *effect.accesses], [None, *values]):
                last = f",{hex(int.from_bytes(value, 'little')) if value else ''}" * trace.has_data
                yield time_ns, (f"{trace.pids[image]},{tid},{first + position},{time_ns},{KIND_NAMES[kind]},"
                                f"{address:#x},{size},{effect.pc:#x},{image},{window}{last}\n")


def csv_lines(data):
    trace = read_trace(data)
    yield f"pid,tid,instr,time_ns,kind,address,size,pc,image,window,warmup{',value' * trace.has_data}\n"
    threads = [thread_rows(trace, number) for number in range(len(trace.threads))]
    for _, line in heapq.merge(*threads, key=lambda row: row[0]):
        yield line


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as trace_file:
        sys.stdout.writelines(csv_lines(trace_file.read()))
