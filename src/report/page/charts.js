// charts.js: the heat map, line charts, and the tooltips of the timeline.

const line = (x1, y1, x2, y2, style) => svg("line", {x1, y1, x2, y2, class: style});
const label = (x, y, anchor, text, style = "") => svg("text", {x, y, "text-anchor": anchor, class: style}, text);
const chart = (width, height, description, ...children) =>
  svg("svg", {class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description}, children);
const pointerIn = (picture, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());

// Round numbers from 0 up to `most`.
function ticks(most, count) {
  const power = 10 ** Math.floor(Math.log10(most / count));
  const step = power * [1, 2, 5, 10].find(factor => most / (power * factor) <= count);
  return Array.from({length: Math.floor(most / step + 1e-9) + 1}, (_, index) => index * step);
}

// An axis has `at`, from a value to 0..1, its `ticks` and `show`.
const linearAxis = (most, show) => ({at: value => value / most, ticks: ticks(most, 6), show});
function logAxis(least, most, base, show) {
  const span = Math.log(most / least), all = [];
  for (let tick = least; tick <= most * 1.001; tick *= base) all.push(tick);
  return {at: value => Math.log(Math.max(value, least) / least) / span, show,
          ticks: all.filter((_, index) => index % Math.ceil(all.length / 7) === 0)};
}

function lineChart({description, points, x, across, up, series, marks = [], tip}) {
  const left = 62, width = 490, top = 20, height = 220, bottom = top + height;
  const xAt = value => left + width * across.at(value), yAt = value => bottom - height * up.at(value);
  const cursor = svg("circle", {r: 0, fill: series[0].colour});
  const picture = chart(580, bottom + 42, description,
    up.ticks.map(tick => [line(left, yAt(tick), left + width, yAt(tick), "grid"),
                          label(left - 6, yAt(tick) + 4, "end", up.show(tick))]),
    across.ticks.map(tick => [line(xAt(tick), bottom, xAt(tick), bottom + 4, "guide"),
                              label(xAt(tick), bottom + 18, "middle", across.show(tick))]),
    label(left + width / 2, bottom + 37, "middle", description),
    marks.map(mark => [line(xAt(mark.at), top - 3, xAt(mark.at), bottom, "mark"),
                       label(xAt(mark.at), top - 7, "middle", mark.name)]),
    series.map(({y, colour, name}, index) => [
      svg("polyline", {class: "curve", stroke: colour, points: points.map(point => [xAt(x(point)), yAt(y(point))])}),
      name && fill(label(left + 150 * index, top - 7, "start", "\u2014 " + name), {style: `fill: ${colour}`}, [])]),
    cursor);
  picture.addEventListener("mouseleave", () => cursor.setAttribute("r", 0));
  return withTip(picture, event => {
    const at = pointerIn(picture, event).x, distance = point => Math.abs(xAt(x(point)) - at);
    const nearest = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    fill(cursor, {r: 4, cx: xAt(x(nearest)), cy: yAt(series[0].y(nearest))}, []);
    return tip(nearest);
  });
}

const HEAT = {left: 112, width: 830, top: 8, height: 440, labelHeight: 15};
const HEAT_COLOURS = [[16, 22, 44], [52, 52, 128], [142, 56, 140], [226, 92, 88], [250, 172, 70], [253, 248, 190]];

function heatColour(level) {
  const at = level * (HEAT_COLOURS.length - 1), low = Math.min(Math.floor(at), HEAT_COLOURS.length - 2);
  return HEAT_COLOURS[low].map((value, index) => value + (HEAT_COLOURS[low + 1][index] - value) * (at - low));
}

// A pixel for each of the levels, which are from 0 to 1.
function bitmap(levels, box) {
  const canvas = html("canvas", {width: levels[0].length, height: levels.length});
  const pixels = Uint8ClampedArray.from(levels.flat().flatMap(level => [...heatColour(level), 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width), 0, 0);
  return svg("image", {href: canvas.toDataURL(), preserveAspectRatio: "none", ...box});
}

// Runs of rows that `joins`, with their place in the picture.
function bands(rows, joins) {
  const found = [], step = HEAT.height / rows.length;
  rows.forEach((row, index) => {
    if (index === 0 || !joins(rows[index - 1], row)) found.push({row, bottom: HEAT.top + HEAT.height - index * step, samples: 0});
    Object.assign(found.at(-1), {top: HEAT.top + HEAT.height - (index + 1) * step, samples: found.at(-1).samples + row.samples});
  });
  return found;
}

// The first of the bands win where labels would collide.
function spaced(candidates, y) {
  const kept = [];
  for (const band of candidates) if (kept.every(other => Math.abs(y(other) - y(band)) >= HEAT.labelHeight)) kept.push(band);
  return kept;
}

function objectLabels(rows, total) {
  const right = HEAT.left + HEAT.width, middle = band => (band.top + band.bottom) / 2;
  const weight = band => band.samples / total + (band.bottom - band.top) / HEAT.height;
  const all = bands(rows, (below, row) => !row.after_gap && below.objects[0].name === row.objects[0].name);
  return spaced(all.sort((a, b) => weight(b) - weight(a)), middle).map(band => withTip(svg("g", {},
    svg("path", {class: "guide", d: `M${right + 3} ${band.top + 0.5}h4V${band.bottom - 0.5}h-4M${right + 7} ${middle(band)}h5`}),
    label(right + 16, middle(band) + 4, "start", shortened(band.row.objects[0].name, 34), "label")),
  () => `${band.row.objects[0].name}\nIts rows have ${percent(band.samples / total)} of the accesses`));
}

function addressLabels(rows) {
  const regions = bands(rows, (_, row) => !row.after_gap);
  const between = bands(rows, () => false).filter((_, index) => index % Math.ceil(rows.length / 10) === 0);
  return [
    regions.slice(1).map(band => line(HEAT.left - 4, band.bottom, HEAT.left + HEAT.width, band.bottom, "jump")),
    spaced([...regions, ...between], band => band.bottom).map(band =>
      label(HEAT.left - 7, band.bottom + 3, "end", band.row.first.address, "label"))];
}

function heatTip(heat, row, column) {
  const accesses = row.cells[column] * heat.period, from = column * heat.instructions / row.cells.length;
  const process = row.first.pid === row.last.pid ? `process ${row.first.pid}` : `processes ${row.first.pid} to ${row.last.pid}`;
  return [`${heat.period > 1 ? "About " : ""}${counted(accesses, "access", "accesses")}`,
    `${row.first.address} to ${row.last.address}, ${process}`,
    `From instruction ${exact(from)}, at ${duration(heat.column_ns[column])}`,
    `This row, over the whole run (${percent(row.writes / row.samples)} writes):`,
    ...row.objects.map(object => `  ${percent(object.samples / row.samples)}  ${object.name}`)].join("\n");
}

function heatMap(heat) {
  const {left, width, top, height} = HEAT, bottom = top + height, rows = heat.rows;
  const most = largest(rows, row => largest(row.cells)), level = samples => Math.log1p(samples) / Math.log1p(most);
  const map = bitmap(rows.map(row => row.cells.map(level)).reverse(), {x: left, y: top, width, height});
  const xAt = instructions => left + width * instructions / heat.instructions;
  const picture = chart(1200, bottom + 44, "Accesses by address and time", map,
    addressLabels(rows), objectLabels(rows, sum(rows, row => row.samples)),
    ticks(heat.instructions, 8).map(tick => [line(xAt(tick), bottom, xAt(tick), bottom + 4, "guide"),
                                             label(xAt(tick), bottom + 18, "middle", brief(tick))]),
    label(left + width / 2, bottom + 38, "middle", "instructions of all threads, in order of time"),
    bitmap([Array.from({length: 64}, (_, index) => index / 63)], {x: left + width + 30, y: bottom + 14, width: 150, height: 9}),
    label(left + width + 25, bottom + 23, "end", "0"), label(left + width + 185, bottom + 23, "start", brief(most * heat.period)),
    label(left + width + 105, bottom + 38, "middle", "accesses in a cell (log scale)"));
  withTip(map, event => {
    const at = pointerIn(picture, event);
    const index = (share, count) => Math.max(0, Math.min(Math.floor(share * count), count - 1));
    return heatTip(heat, rows[index((bottom - at.y) / height, rows.length)], index((at.x - left) / width, heat.column_ns.length));
  });
  return picture;
}

// The picture of `furrow phases --plot`, which has escaped its names, less the room for its heading.
function timeline(text) {
  const picture = new DOMParser().parseFromString(text, "text/html").querySelector("svg");
  for (const title of picture.querySelectorAll("title")) {
    withTip(title.parentNode, () => title.textContent);
    title.remove();
  }
  const {width, height} = picture.viewBox.baseVal, heading = 44;
  return fill(picture, {viewBox: `0 ${heading} ${width} ${height - heading}`}, []);
}
