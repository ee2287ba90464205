"""The input of tests/programs/steady_values.c, and what its traces show of the blocks that it ran in."""
import struct
from collections import Counter

import recipes
import reference_decoder

FAR_ADDRESS = 0x654321000000
FIRST_TEMPORARY = 20
NEVER = 2**63
ALL_FEATURES = {"constant", "distance", "sibling"}


def settings(rounds, miss_period=0, first_miss=0, fault_period=0, change=NEVER, threads=1, timer_us=0):
    return struct.pack("<7Q", rounds, miss_period, first_miss, fault_period, change, threads, timer_us)


def features(trace):
    """The program loads its pointers from memory, so only a guard lets a recipe compute them."""
    blocks = reference_decoder.read_trace(trace.read_bytes()).blocks
    sums = [op for block in blocks for op in block.ops if op.code == recipes.ADD and op.target < recipes.FS]
    bodies = Counter(repr((block.pc, block.instructions, block.ops)) for block in blocks)
    full = [repr((block.pc, block.instructions, block.ops)) for block in blocks if len(block.exits) == 15]
    found = {"constant": any(0 <= op.constant - FAR_ADDRESS < 128 for op in sums),
             "distance": any(op.base >= FIRST_TEMPORARY for op in sums),
             "sibling": any(bodies[body] > 1 for body in full)}
    return {name for name, is_there in found.items() if is_there}
