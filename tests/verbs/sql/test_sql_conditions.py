"""A seeded property: a query gives the same rows on each virtual table as on a plain copy of it."""
import json
import random

import pytest

from programs import INCLUDE, PROGRAMS

SOURCE = PROGRAMS / "queried.c"
POSITION = ["pid", "tid", "instr", "instr", "time_ns", "image"]
COLUMNS = {"accesses": [*POSITION, "kind", "kind", "kind", "address", "address", "size"],
           "events": [*POSITION, "kind", "name", "value"],
           "allocations": [*POSITION, "address", "allocator", "freed_ns"]}
ODDITIES = ["NULL", "''", "'x'", "x''", "x'31'", "0", "-1", "-0.5", "1e30", "-1e30", "9e999", "-9e999",
            "9223372036854775807", "-9223372036854775808", "9223372036854775808", "'9223372036854775808'"]
COLLATIONS = ["", "", "", " COLLATE NOCASE", " COLLATE RTRIM", " COLLATE BINARY"]
RELATIONS = ["=", "=", "=", "IS", "<", "<=", ">", ">=", "!="]


class Queries:
    """Makes queries with `@` for the table, from values that it holds and values that are nearly those."""

    def __init__(self, seed, columns, rows):
        self.draw, self.columns, self.rows = random.Random(seed), columns, rows

    def value(self, row, column):
        value = row[column]
        if value is None or self.draw.random() < 0.1:
            return self.draw.choice(ODDITIES)
        if isinstance(value, str):
            forms = [f"'{value}'", f"'{value.upper()}' COLLATE NOCASE", f"'{value} ' COLLATE RTRIM",
                     f"'{value.upper()}'", f"CAST('{value}' AS BLOB)"]
        else:
            forms = [value, value, f"{value}.0", f"{value}.5", f"{value} - 0.5", f"'{value}'",
                     f"' {value}.0 '", f"CAST({value} AS TEXT)", f"CAST({value} AS REAL)",
                     f"CAST({value} AS BLOB)"]
        return f"({self.draw.choice(forms)})"

    def comparison(self):
        draw = self.draw
        (one, two), (row, other) = draw.choices(self.columns, k=2), draw.choices(self.rows, k=2)
        left, relation = f"t.{one}{draw.choice(COLLATIONS)}", draw.choice(RELATIONS)
        a, b = self.value(row, one), self.value(other, one)
        pair, other_pair = f"{a}, {self.value(row, two)}", f"{b}, {self.value(other, two)}"
        return draw.choice([
            f"{left} {relation} {a}", f"{a} {relation} {left}", f"{left} {relation} (SELECT {a})",
            f"{left} BETWEEN {a} AND {b}", f"{left} IN ({a}, {b})", f"{left} NOT IN ({a}, {b})",
            f"{left} IN (SELECT {a})", f"{left} IN (SELECT {a} UNION ALL SELECT {b})",
            f"({left} = {a} OR {left} = {b})", f"({left} = {a} OR t.{two} = {self.value(other, two)})",
            f"({left}, t.{two}) {relation} ({pair})", f"({left}, t.{two}) IN (SELECT {pair})",
            f"({left}, t.{two}) IN (VALUES ({pair}), ({other_pair}))"])

    def query(self):
        draw = self.draw
        where = " AND ".join(self.comparison() for _ in range(draw.choice([1, 1, 2])))
        column, (row, other) = draw.choice(self.columns), draw.choices(self.rows, k=2)
        outer = f"(SELECT {self.value(row, column)} AS v UNION ALL SELECT {self.value(other, column)}) o"
        link = draw.choice([f"t.{column} {draw.choice(RELATIONS)} o.v", f"o.v = t.{column}",
                            f"(t.instr = o.v OR t.instr = o.v + 1 OR t.{column} = o.v)"])
        order = f"ORDER BY t.instr {draw.choice(['', 'DESC'])}, t.time_ns, t.tid"
        rows = draw.choice([
            f"@ t WHERE {where}", f"@ t WHERE {where}", f"@ t WHERE {where}",
            f"{outer} CROSS JOIN @ t ON {link}", f"{outer} LEFT JOIN @ t ON {link} AND {where}",
            f"(SELECT * FROM @ t WHERE {where} {order} LIMIT 9 OFFSET {draw.randrange(3)}) t"])
        time = draw.choice(["", " + t.time_ns"])
        return f"SELECT count(*) || ' ' || total(t.instr + t.tid{time}) FROM {rows}"


@pytest.fixture(scope="module")
def traces(module_furrow, build):
    program = build(SOURCE, INCLUDE, "-static")
    windows = ["--skip", "1k", "--warmup", "300", "--run", "700", "--rest", "2k", "--repeat", "0"]
    return {name: module_furrow.record(program, flags=["--capture", "fill", *flags], name=name).trace
            for name, flags in [("whole", []), ("windows", windows)]}


@pytest.mark.parametrize("table, trace, selection", [
    ("accesses", "windows", []), ("accesses", "whole", ["--function", "fill"]),
    ("accesses", "whole", ["--watch", "table"]), ("events", "whole", []),
    ("events", "windows", []), ("events", "whole", ["--function", "main"]), ("allocations", "whole", [])])
def test_a_virtual_table_answers_like_a_plain_one(furrow, traces, table, trace, selection):
    def ask(query):
        return json.loads(furrow("sql", "--json", *selection, traces[trace], query).stdout)["rows"]

    maker = Queries(1, COLUMNS[table], ask(f"SELECT * FROM {table}"))
    queries = [maker.query() for _ in range(200)]
    both = ", ".join(f"(({query.replace('@', table)}), ({query.replace('@', 'plain')}))" for query in queries)
    answers = ask(f"CREATE TEMP TABLE plain AS SELECT * FROM {table}; VALUES {both}")
    assert [(query, row) for query, row in zip(queries, answers, strict=True)
            if row["column1"] != row["column2"]] == []
    assert sum(not row["column2"].startswith("0 ") for row in answers) > len(queries) / 3
