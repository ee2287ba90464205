"""The benchmark's programs and their inputs, all made from fixed seeds.

As a script, it writes the ten workloads into a folder:

    python3 bench/workloads.py DIR [PERCENT]

PERCENT scales the work; 100, the default, is about one native second each. DIR/list.tsv gets one line a
workload: name, tab, command. Run a command from DIR, with standard input from NAME.stdin.
"""
import array
import functools
import math
import random
import shlex
import subprocess
import sys
import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent

PERL = r"""
my (%count, $edits);
open my $in, '<', 'words.txt' or die;
while (<$in>) {
    $count{$_}++ for /\b([a-z]{3,})\b/g;
    $edits += s/([aeiou])([^aeiou ])/$2$1/g;
}
my @top = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
print "$edits @top[0..4]\n";
"""

PYTHON = """
import heapq, json, random
random.seed(1)
n = %d
graph = [[(random.randrange(n), random.random()) for _ in range(6)] for _ in range(n)]
dist, queue = {}, [(0.0, 0)]
while queue:
    d, u = heapq.heappop(queue)
    if u not in dist:
        dist[u] = d
        for v, w in graph[u]:
            heapq.heappush(queue, (d + w, v))
print(len(json.loads(json.dumps(dist))))
"""

SQL = """
create table t(id integer primary key, k integer, s text);
with recursive c(i) as (select 1 union all select i + 1 from c where i < %d)
insert into t select i, i * 7919 %% 100003, printf('%%x', i * 2654435761 %% 4294967296) from c;
create index tk on t(k);
select count(*), max(a.s) from t a join t b on b.k = a.id where b.s > '8';
"""

STENCIL = r"""
#include <stdio.h>
#include <stdlib.h>
enum { N = 1024 };
int main(int argc, char **argv) {
    double *a = calloc(N * N, sizeof *a), *b = calloc(N * N, sizeof *b);
    a[N * N / 2 + N / 2] = 1e6;
    for (int step = atoi(argv[argc - 1]); step > 0; step--) {
        for (int i = N; i < N * N - N; i++)
            b[i] = 0.2 * (a[i] + a[i - 1] + a[i + 1] + a[i - N] + a[i + N]) + 1e-9;
        double *swap = a; a = b; b = swap;
    }
    printf("%.6f\n", a[N * N / 2 + N / 2]);
}
"""

LUA = """
math.randomseed(1)
local function insert(node, key)
    if not node then return {key = key} end
    local side = key < node.key and "left" or "right"
    node[side] = insert(node[side], key)
    return node
end
local function walk(node, out)
    if node then walk(node.left, out); out[#out + 1] = ("%%x"):format(node.key); walk(node.right, out) end
    return out
end
local bytes = 0
for _ = 1, %d do
    local root
    for _ = 1, 5000 do root = insert(root, math.random(1073741824)) end
    local keys = walk(root, {})
    table.sort(keys)
    bytes = bytes + #table.concat(keys)
end
print(bytes)
"""

SOUND_RATE = 44100


@functools.cache
def text(size: int) -> str:
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", range(22, 0, -1), k=rng.randint(2, 9)))
             for _ in range(20000)]
    picked = rng.choices(words, [1 / (rank + 1) for rank in range(len(words))], k=size // 6)
    return "\n".join(" ".join(picked[i:i + 12]) for i in range(0, len(picked), 12)) + "\n"


def c_source(functions: int) -> str:
    rng = random.Random(2)
    return "".join(
        f"long f{i}(long *v, int n) {{ long s = {i};"
        f" for (int i = 0; i < n; i++) switch (v[i] % {rng.randint(3, 9)}) {{"
        f" case 0: s += v[i] * {rng.randint(2, 99)}; break;"
        f" case 1: for (int j = 0; j < i; j++) s ^= v[j] >> {rng.randint(1, 9)}; break;"
        f" default: v[i] = s - {f'f{rng.randrange(i)}(v, i / 2)' if i else '1'}; }} return s; }}\n"
        for i in range(functions))


def notes(count: int) -> bytes:
    """16-bit stereo sound: fading tones of a quarter of a second each, over noise."""
    rng = random.Random(3)
    length = SOUND_RATE // 4
    tones = []
    for _ in range(min(count, 24)):
        steps = [2 * math.pi * rng.uniform(100, 3000) / SOUND_RATE for _channel in range(2)]
        tones.append(array.array("h", (round(20 * (length - i) ** 0.75 * math.sin(step * i))
                                       + rng.randint(-500, 500) for i in range(length) for step in steps)))
    return b"".join(tone.tobytes() for tone in rng.choices(tones, k=count))


@dataclass(frozen=True)
class Workload:
    """A command to run in `folder`. Whatever it leaves in `scratch` is removed before each run."""
    name: str
    folder: Path
    command: list[str]

    @property
    def stdin(self) -> Path:
        return self.folder / f"{self.name}.stdin"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def cache(self) -> Path:
        return self.folder / f"{self.name}.cache"


@dataclass(frozen=True)
class Inputs:
    """Writes input files into `folder`. The methods that write one return its name."""
    folder: Path
    share: float

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.share))

    def file(self, name: str, content: str) -> str:
        (self.folder / name).write_text(content)
        return name

    def words(self, name: str, size: int) -> str:
        return self.file(name, text(self.scaled(size)))

    def program(self, source: str, *flags: str) -> str:
        name = Path(source).stem
        subprocess.run(["gcc", "-g", *flags, source, "-o", name], cwd=self.folder, check=True)
        return f"./{name}"


def perl(inputs: Inputs) -> str:
    inputs.words("words.txt", 2_400_000)
    return f"/usr/bin/perl {inputs.file('count.pl', PERL)}"


def bzip2(inputs: Inputs) -> str:
    return f"/usr/bin/bzip2 -9 -c {inputs.words('large.txt', 8_000_000)}"


def stockfish(inputs: Inputs) -> str:
    return f"/usr/games/stockfish bench 16 1 {inputs.scaled(8000)} default nodes classical"


def gnugo(inputs: Inputs) -> str:
    level = 10 if inputs.share >= 0.5 else 1
    return f"/usr/games/gnugo --seed 1 --level {level} --benchmark {max(2, inputs.scaled(5))}"


def cc1(inputs: Inputs) -> str:
    compiler = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    return f"{compiler} -quiet -O2 {inputs.file('unit.c', c_source(inputs.scaled(60)))} -o /dev/null"


def python(inputs: Inputs) -> str:
    return f"/usr/bin/python3 -S {inputs.file('paths.py', PYTHON % inputs.scaled(25_000))}"


def sqlite(inputs: Inputs) -> str:
    inputs.file("sqlite.stdin", SQL % inputs.scaled(300_000))
    return "/usr/bin/sqlite3 :memory:"


def stencil(inputs: Inputs) -> str:
    return f"{inputs.program(inputs.file('stencil.c', STENCIL), '-O3', '-mavx2')} {inputs.scaled(600)}"


def xz(inputs: Inputs) -> str:
    return f"/usr/bin/xz -T2 --block-size=300KiB -c {inputs.words('medium.txt', 2_400_000)}"


def pigz(inputs: Inputs) -> str:
    return f"/usr/bin/pigz -p2 -9 -c {inputs.words('large.txt', 8_000_000)}"


def lua(inputs: Inputs) -> str:
    return f"/usr/bin/lua5.4 {inputs.file('trees.lua', LUA % inputs.scaled(70))}"


def lame(inputs: Inputs) -> str:
    with wave.open(str(inputs.folder / "notes.wav"), "wb") as sound:
        sound.setparams((2, 2, SOUND_RATE, 0, "NONE", ""))
        sound.writeframes(notes(inputs.scaled(160)))
    return "/usr/bin/lame --quiet -V2 notes.wav -"


def bc(inputs: Inputs) -> str:
    rng = random.Random(4)
    lines = [f"{rng.choice('sclea')}({rng.uniform(0.1, 3):.9f})\n" for _ in range(inputs.scaled(100))]
    inputs.file("bc.stdin", "scale = 200\n" + "".join(lines))
    return "/usr/bin/bc -l"


def node(inputs: Inputs) -> str:
    return shlex.join(["/usr/bin/node", str(BENCH / "routes.js"), str(inputs.scaled(80))])


def java(inputs: Inputs) -> str:
    subprocess.run(["javac", "-d", ".", BENCH / "Words.java"], cwd=inputs.folder, check=True)
    return f"/usr/bin/java -cp . Words {inputs.scaled(150)}"


def luajit(inputs: Inputs) -> str:
    return f"/usr/bin/luajit {inputs.file('jit-trees.lua', LUA % inputs.scaled(150))}"


def locks(inputs: Inputs) -> str:
    return f"{inputs.program(str(BENCH / 'locks.c'), '-O2', '-pthread')} {inputs.scaled(5_000_000)}"


def short_threads(inputs: Inputs) -> str:
    return f"{inputs.program(str(BENCH / 'short_threads.c'), '-O2', '-pthread')} {inputs.scaled(5000)}"


def shell_loop(inputs: Inputs) -> str:
    return f"/bin/sh -c 'i=0; while [ $i -lt {inputs.scaled(1000)} ]; do /bin/true; i=$((i + 1)); done'"


def fixed(command: str) -> Callable[[Inputs], str]:
    return lambda _: command


def build(inputs: Inputs) -> str:
    return shlex.join(["/usr/bin/make", "-j2", "-C", str(BENCH.parent), f"BUILD={inputs.folder / 'scratch'}"])


Recipe = Callable[[Inputs], str]
TEN: dict[str, Recipe] = {
    "perl": perl, "bzip2": bzip2, "stockfish": stockfish, "gnugo": gnugo, "cc1": cc1, "python": python,
    "sqlite": sqlite, "stencil": stencil, "xz-2threads": xz, "pigz-2threads": pigz,
}
# Never tune on these: they show whether a gain on the ten is general.
HELD_OUT: dict[str, Recipe] = {"lua": lua, "lame": lame, "bc": bc}
OTHERS: dict[str, Recipe] = {
    "locks": locks, "short-threads": short_threads, "shell-loop": shell_loop,
    "start-up": fixed("/usr/bin/python3 -S -c pass"), "build": build,
}
JITS: dict[str, Recipe] = {"node": node, "java": java, "luajit": luajit}
SHORT: dict[str, Recipe] = {
    "short-python": fixed("/usr/bin/python3 -I -c 'import json'"),
    "short-perl": fixed("/usr/bin/perl -MPOSIX -e 1"),
    "short-ls": fixed("/bin/ls -l /usr/bin"),
    "short-sqlite": fixed("/usr/bin/sqlite3 :memory: 'CREATE TABLE t(a); SELECT count(*) FROM t'"),
    "short-gcc": fixed("/usr/bin/gcc -O2 -S -x c -o /dev/null /dev/null"),
}
ALL = TEN | HELD_OUT | OTHERS | JITS | SHORT


@functools.cache
def prepare(name: str, folder: Path, percent: float) -> Workload:
    """Writes a workload's inputs into `folder`, which is absolute and serves one `percent` only."""
    folder.mkdir(parents=True, exist_ok=True)
    workload = Workload(name, folder, shlex.split(ALL[name](Inputs(folder, percent / 100))))
    workload.stdin.touch()
    return workload


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    percent = float(sys.argv[2]) if len(sys.argv) == 3 else 100
    lines = [f"{name}\t{shlex.join(prepare(name, folder, percent).command)}\n" for name in TEN]
    (folder / "list.tsv").write_text("".join(lines))


if __name__ == "__main__":
    main()
