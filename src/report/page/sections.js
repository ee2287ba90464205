// sections.js: what the page says, from top to bottom.

const info = data.info;
const shellWord = word => /^[\p{L}\w@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
const commandOf = process => [...process.argv.map(shellWord), ...andMore(process, "argv")].join(" ") || process.exe;
const threadCount = process => process.threads.length + omitted(process, "threads");
const sourceOf = place => place.file ? `${baseName(place.file)}:${place.line}` : "";
const topOf = (shown, all, noun) => shown < all ? `The first ${exact(shown)} of ${counted(all, noun)}` : counted(all, noun);

// Depth first, without recursion. A fork indents; an exec does not.
function treeOrder(processes) {
  const nodes = processes.map(process => ({...process, children: []})), roots = [], ordered = [];
  for (const node of nodes) {
    const parent = nodes[node.parent_image];
    node.depth = parent ? parent.depth + (node.origin === "fork") : 0;
    (parent ? parent.children : roots).push(node);
  }
  for (const waiting = roots.reverse(); waiting.length;) {
    const node = waiting.pop();
    ordered.push(Object.assign(node, {order: ordered.length}));
    waiting.push(...node.children.reverse());
  }
  return ordered;
}

function processesSection() {
  const countColumns = [barColumn("Instructions", row => row.instructions, info.instructions),
    ...info.detail === "full" ? [numberColumn("Reads", row => row.reads), numberColumn("Writes", row => row.writes)] : []];
  const branch = node => "  ".repeat(Math.min(node.depth, 16)) +
    (node.parent_image === null ? "" : node.origin === "fork" ? "\u2514 fork " : "\u21b3 exec ");
  const ending = node => [node.ending, node.exit_status ?? node.signal ?? ""].join(" ");
  return [
    say("The whole trace, with a row for each fork and each exec. Click a row for its threads."),
    omitted(info, "processes") && caution(`${exact(omitted(info, "processes"))} later rows are left out; furrow info lists all.`),
    table([
      nameColumn("Program", node => node.order, {show: (_, node) => branch(node) + commandOf(node),
                                                 tip: node => `${node.exe}\n${commandOf(node)}`}),
      idColumn("Pid", node => node.pid), numberColumn("Threads", threadCount),
      numberColumn("Start", node => node.start_ns, {show: duration}), textColumn("Ending", ending), ...countColumns,
    ], treeOrder(info.processes), {shown: 15, detail: node => [
      table([idColumn("Thread", thread => thread.tid), ...countColumns], node.threads), andMore(node, "threads")]}),
    info.notes.slice(0, 10).map(note => caution(`At ${duration(note.time_ns)}: ${note.text}`)),
    info.notes.length > 10 && say("furrow info lists more of the recorder's notes.")];
}

function functionsSection({rows, instructions, distinct}) {
  return [say(`${topOf(rows.length, distinct, "function")}, by their own instructions. A name in brackets is a module's code without symbols.`),
    table([nameColumn("Function", row => row.name), textColumn("Module", row => shortened(row.module, 40)),
      numberColumn("Instructions", row => row.instructions),
      barColumn("Share", row => row.instructions, instructions, {show: count => percent(count / instructions)})], rows)];
}

function pathsSection({paths, instructions, distinct}) {
  const start = ({blocks: [block]}) => `${block.symbol}+0x${block.offset.toString(16)}`;
  const code = path => [
    path.lines.length && say("Source: " + [...path.lines.map(sourceOf), ...andMore(path, "lines")].join(", ")),
    listing([...path.blocks.flatMap(block => [...block.disassembly, ...andMore(block, "disassembly"), ""]), ...andMore(path, "blocks")])];
  return [say(`${topOf(paths.length, distinct, "path")}. A path is a run of blocks that ends just before one would repeat. Click a row for its code.`),
    instructions !== data.functions.instructions && say("Warm-up is counted here, as it is by furrow paths."),
    table([textColumn("Path", path => path.id, {show: String}), nameColumn("Starts at", start),
      nameColumn("Through", path => path.functions.join(", ")),
      numberColumn("Length", path => path.length, {help: "Instructions in one pass"}), numberColumn("Passes", path => path.count),
      barColumn("Share", path => path.instructions, instructions, {show: count => percent(count / instructions)})], paths, {detail: code})];
}

function phasesSection({phases, interval, instructions}) {
  const leaders = phase => phase.functions.map(({name, share}) => `${name} ${percent(share)}`);
  return [say(`${counted(phases.length, "phase")}: groups of intervals of ${rough(interval)} instructions that run the same code.`),
    data.timeline.absent ? say(`No timeline: ${data.timeline.absent}.`) : timeline(data.timeline.svg),
    table([textColumn("Phase", phase => phase.id, {show: String}),
      nameColumn("Main functions", phase => leaders(phase).join(", "), {tip: phase => leaders(phase).join("\n")}),
      numberColumn("Intervals", phase => phase.intervals), idColumn("Thread", phase => phase.tid),
      numberColumn("Representative", phase => phase.from, {help: "The first instruction of the interval that stands for the phase"}),
      barColumn("Share", phase => phase.instructions, instructions, {show: count => percent(count / instructions)}),
    ], [...phases].sort((a, b) => b.weight - a.weight), {shown: 5, detail: phase => phase.command
      ? [say("To cut its representative out:"), listing([phase.command])] : say("Record a trace first, to cut its representative out.")})];
}

function heatSection(heat) {
  return [say("Reads and writes by address. Untouched memory takes no room; a dotted line marks a jump. " +
              (heat.period > 1 ? `Sampled: one access in ${exact(heat.period)}, at random.` : "Every access is counted.")), heatMap(heat)];
}

function missRatioChart({curve}) {
  const least = curve[0].bytes, most = curve.at(-1).bytes;
  const lowest = 10 ** Math.min(Math.floor(Math.log10(curve.at(-1).miss_ratio || 1e-6)), -2);
  const highest = Math.max(10 ** Math.ceil(Math.log10(curve[0].miss_ratio)), 100 * lowest);
  return lineChart({
    description: "cache size", points: curve, x: point => point.bytes, across: logAxis(least, most, 2, size),
    up: logAxis(lowest, highest, 10, ratio => Number((100 * ratio).toPrecision(1)) + "%"),
    series: [{y: point => point.miss_ratio, colour: "#2f66ad"}],
    marks: (data.function_misses.levels ?? []).map(level => ({name: level.name, at: level.size_bytes}))
      .filter(mark => mark.name !== "L1I" && mark.at >= least && mark.at <= most),
    tip: point => `${size(point.bytes)}: ${(100 * point.miss_ratio).toPrecision(3)}% of accesses miss\n${counted(point.misses, "miss", "misses")}`});
}

function footprintChart({footprint, footprint_bytes: bytes, instructions, interval}) {
  const unit = 1024 ** Math.floor(Math.log2(bytes) / 10), top = 1.05 * bytes;
  return lineChart({
    description: "instructions", points: footprint, x: point => point.instructions, across: linearAxis(instructions, brief),
    up: {at: value => value / top, ticks: ticks(top / unit, 6).map(tick => tick * unit), show: size},
    series: [{name: "touched so far", y: point => point.footprint_bytes, colour: "#2f66ad"},
             {name: `touched in ${brief(interval)} instructions`, y: point => point.working_set_bytes, colour: "#b8681a"}],
    tip: point => `After ${exact(point.instructions)} instructions\nFootprint: ${size(point.footprint_bytes)}\nWorking set: ${size(point.working_set_bytes)}`});
}

function reuseSection(reuse) {
  return [say(`The share of data accesses that miss a fully associative LRU cache of ${reuse.line_bytes}-byte lines, and the memory in use.`),
    reuse.sample > 1 && caution(`Sampled: one line of memory in ${reuse.sample} is followed through the whole run, so these are estimates.`),
    html("div", {class: "pair"}, html("div", {}, html("h3", {}, "Miss ratio"), missRatioChart(reuse)),
      html("div", {}, html("h3", {}, "Footprint"), footprintChart(reuse)))];
}

const levelsOf = row => [...row.levels, ...row.tlbs];
const scaleOf = misses => misses.stretches ? misses.whole_instructions / misses.instructions : 1;

// A warm-up is as long as the counted part, so it loads about as many lines.
const staysCold = (misses, level) =>
  misses.stretches > 0 && level.misses / misses.stretches < (level.entries ?? level.size_bytes / level.line_bytes);
const levelTitle = (misses, level) => level.name + (staysCold(misses, level) ? "*" : "");
const bound = (misses, level, text) => (staysCold(misses, level) ? "\u2264\u00a0" : "") + text;
// Most misses of a cold last level come from the sampling, so they say little about who causes the real ones.
const isRanked = (misses, level) => level.name !== "LLC" || !staysCold(misses, level);

function samplingNote(misses) {
  const last = misses.levels.at(-1), curve = data.reuse.curve;
  const point = last && curve && staysCold(misses, last) && curve.findLast(({bytes}) => bytes <= last.size_bytes);
  return caution([`Sampled: ${misses.stretches} evenly spread stretches, each after a warm-up, hold ${percent(1 / scaleOf(misses))} ` +
    "of the instructions. Counts are scaled to the whole run, and brief activity may be missed.",
    levelsOf(misses).some(level => staysCold(misses, level)) &&
      "A level with a * does not fill in a warm-up, so it also misses on what the stretches skip: its figures are rough upper " +
      "bounds, and may be several times too high.",
    !misses.levels.every(level => isRanked(misses, level)) && "The LLC is therefore left out of the misses by function and object.",
    point && `By the miss-ratio curve, which follows the whole run, data misses about ${rough(point.misses)} times in a cache as large as ${last.name}.`,
    "--budget 0 models everything."].filter(Boolean).join(" "));
}

function missTable(misses, noun) {
  const scale = scaleOf(misses);
  const columns = levelsOf(misses).flatMap((total, index) => {
    if (!isRanked(misses, total)) return [];
    const about = staysCold(misses, total) ? "At most about " : misses.stretches ? "About " : "";
    const level = row => levelsOf(row)[index] ?? {misses: 0, accesses: 0};
    return barColumn(levelTitle(misses, total), row => scale * level(row).misses, scale * total.misses, {
      help: `Misses in ${total.name}`, show: count => bound(misses, total, exact(count)),
      tip: row => `${about}${counted(scale * level(row).misses, "miss", "misses")} in ${exact(scale * level(row).accesses)} accesses ` +
        `(${percent(level(row).misses / (level(row).accesses || 1))})\n${percent(level(row).misses / (total.misses || 1))} of all misses in ${total.name}`});
  });
  return [html("h3", {}, `Misses by ${noun}`),
    table([nameColumn(topOf(misses.by.length, misses.distinct, noun), row => row.name,
      {tip: row => [row.name, row.module].join("\n").trim()}), ...columns], misses.by)];
}

function missesSection(misses) {
  const scale = scaleOf(misses);
  const bounded = show => (value, level) => bound(misses, level, show(value));
  const geometry = level => `${level.size_bytes ? size(level.size_bytes) : `${level.entries} entries`}, ${level.ways} ways, ${level.replacement}`;
  return [say(`From a model of caches and TLBs with ${counted(misses.cores, "core")}.`),
    misses.stretches && samplingNote(misses),
    table([textColumn("Level", level => levelTitle(misses, level)), textColumn("Geometry", geometry),
      numberColumn("Accesses", level => scale * level.accesses),
      numberColumn("Misses", level => scale * level.misses, {show: bounded(exact)}),
      barColumn("Miss ratio", level => level.misses / (level.accesses || 1), 1, {show: bounded(percent), tip: null}),
      numberColumn("Per 1,000 instructions", level => 1000 * level.misses / misses.instructions, {show: bounded(rate => rate.toFixed(3))}),
    ], levelsOf(misses)),
    missTable(misses, "function"), data.object_misses.by && missTable(data.object_misses, "object")];
}

const threadLimit = () => data.thread_limit && caution(`Cut short: only the first ${exact(data.thread_limit)} selected ` +
  "instructions of each thread were examined; --budget 0 examines all.");
const objectAt = place => place.object === null ? place.address : `${place.object}+${place.offset}`;

function racesSection(report) {
  const count = report.races.length + omitted(report, "races");
  const verb = access => access.frees ? "free" : access.kind;
  const side = access => `${verb(access)} in ${access.function} ${sourceOf(access)}`;
  const stack = (title, place) => place && [html("h3", {}, `${title} by thread ${place.tid}`), listing([...place.stack.map(frame =>
    `${frame.function}  ${frame.file ? `${frame.file}:${frame.line}` : `${frame.module}+${frame.address}`}`), ...andMore(place, "stack")])];
  return [say(count ? `${topOf(report.races.length, count, "race")} among ${counted(report.thread_count, "thread")}: two accesses to one byte, ` +
                      "at least one a write, that nothing orders. Click a row for the stacks."
                    : `No data races were found among ${counted(report.thread_count, "thread")}.`),
    threadLimit(), report.gaps && caution("Only part of the run was seen; races across the gaps are not reported."),
    report.unknown_threads && caution("Threads were made without a C library that has symbols, so its locks are not known and reports may be false."),
    count && table([nameColumn("Object", objectAt), nameColumn("First", race => side(race.first)),
      nameColumn("Then", race => side(race.second)), idColumn("Pid", race => race.pid)], report.races, {detail: race => [
      stack(`First, a ${verb(race.first)} of ${counted(race.first.size, "byte")}`, race.first),
      stack(`Then a ${verb(race.second)} of ${counted(race.second.size, "byte")}`, race.second), stack("Allocated", race.allocation)]})];
}

function sharingSection(sharing) {
  if (!sharing.distinct) return [say("No cache line moved between threads."), threadLimit()];
  const users = shared => [table([idColumn("Thread", access => access.tid), textColumn("Access", access => access.kind),
    nameColumn("Object", objectAt), numberColumn("Bytes", access => access.size),
    nameColumn("Place", access => `${access.function} ${sourceOf(access)}`),
    barColumn("Transfers", access => access.transfers, shared.transfers)], shared.uses), andMore(shared, "uses")];
  return [say(`${topOf(sharing.lines.length, sharing.distinct, "cache line")} that moved between threads, in ${counted(sharing.transfers, "transfer")}: ` +
              `${exact(sharing.false_transfers)} by false sharing, where the threads' bytes only lie in the same line. Click a row for who moved it.`),
    threadLimit(),
    table([nameColumn("Object", objectAt), textColumn("Line", shared => shared.address), idColumn("Pid", shared => shared.pid),
      textColumn("Kind", shared => shared.kind.replace("-", " ")),
      barColumn("False transfers", shared => shared.false_transfers, sharing.transfers),
      barColumn("True transfers", shared => shared.true_transfers, sharing.transfers)], sharing.lines, {detail: users})];
}

function heading() {
  const first = info.processes[0], command = first ? commandOf(first) : "an empty trace";
  const date = new Date(info.start_unix_ns / 1e6).toISOString().slice(0, 16).replace("T", " ");
  const isWhole = !omitted(info, "processes");
  const figures = [
    info.detail !== "events" && [rough(info.instructions), "instructions"],
    data.instructions !== info.instructions && [rough(data.instructions), "selected, less warm-up"],
    info.detail === "full" && [rough(info.reads + info.writes), "reads and writes"],
    data.reuse.curve && [size(data.reuse.footprint_bytes), data.reuse.sample > 1 ? "of data touched, about" : "of data touched"],
    isWhole && [exact(info.processes.filter(process => process.parent_image === null || process.origin !== "exec").length), "processes"],
    isWhole && [exact(sum(info.processes, process => threadCount(process) - (process.parent_image !== null && process.origin === "exec"))), "threads"],
    data.races.races && [exact(data.races.races.length + omitted(data.races, "races")), "races",
      (data.thread_limit || data.excerpt || data.races.gaps || !info.complete) && " in a part of the run"],
    [duration(info.duration_ns), "to record"], [size(info.bytes), "of trace"]];
  const singular = {processes: "process", threads: "thread", races: "race"};
  document.title = `${shortened(command, 60)} \u2013 furrow report`;
  return [say("furrow report"), withTip(html("h1", {}, command), () => command), say(`Recorded ${date} UTC on ${info.processor}`),
    html("div", {class: "figures"}, figures.filter(Boolean).map(([value, name, scope]) =>
      html("div", {}, html("b", {}, value), (value === "1" && singular[name] || name) + (scope || ""))))];
}

function reservations() {
  const windows = info.windows.length + omitted(info, "windows");
  const losses = info.losses.slice(0, 5), more = info.losses.length + omitted(info, "losses") - losses.length;
  const all = [!info.complete && "The trace is incomplete. Every figure on this page covers only what it still holds.",
    ...losses.map(loss => `Lost (${loss.kind}): ${loss.text}`), more && `There are ${exact(more)} more losses; furrow verify --json lists them.`,
    windows && `Only ${counted(windows, "window")} of the run ${windows === 1 ? "was" : "were"} recorded. ` +
      "The sections cover what was recorded, end to end; warm-up only warms the models."].filter(Boolean);
  return all.length && html("section", {id: "reservations"}, all.map(caution));
}

const SECTIONS = [
  ["info", "Processes", processesSection], ["heat", "Memory over time", heatSection], ["phases", "Phases", phasesSection],
  ["functions", "Hot functions", functionsSection], ["paths", "Hot paths", pathsSection], ["reuse", "Miss-ratio curve", reuseSection],
  ["function_misses", "Cache misses", missesSection], ["races", "Data races", racesSection], ["sharing", "False and true sharing", sharingSection]];

fill(document.querySelector("header"), {}, heading());
fill(document.querySelector("footer"), {}, [`Made with: furrow ${data.command}`]);
fill(document.querySelector("main"), {}, [reservations()]);
for (const [id, title, draw] of SECTIONS) {
  const reason = data[id].absent;
  document.querySelector("nav").append(html("a", {href: "#" + id, class: reason ? "absent" : ""}, title));
  document.querySelector("main").append(html("section", {id}, html("h2", {}, title), reason ? say(`Not shown: ${reason}.`) : draw(data[id])));
}
