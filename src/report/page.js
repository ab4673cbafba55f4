// Draws the charts of a report. Whatever comes from a trace is set as text, and never as markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const SVG = "http://www.w3.org/2000/svg";
const BOX = { width: 500, height: 230, left: 54, right: 490, top: 18, bottom: 192 };

// In the order of enum rk_step_state.
const STATES = [
	{ name: "identical", colour: "good" },
	{ name: "within tolerance", colour: "good" },
	{ name: "unstable", colour: "warn" },
	{ name: "not compared", colour: "faint" },
	{ name: "differs afterwards", colour: "warn" },
	{ name: "diverged", colour: "bad" },
];

function add(parent, tag, attributes = {}, text = "") {
	const inSvg = tag === "svg" || parent.namespaceURI === SVG;
	const element = inSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

function section(parent, id, title) {
	const element = add(parent, "section", { id });
	add(element, "h2", {}, title);
	return element;
}

function note(parent, text) {
	return add(parent, "p", { class: "note" }, text);
}

function legend(parent, entries) {
	const line = note(parent, "");
	for (const { name, colour } of entries) {
		add(line, "span", { class: colour }, "\u25cf ");
		line.append(name + " \u2003");
	}
}

function short(value) {
	const size = Math.abs(value);
	return size && (size < 1e-3 || size >= 1e7) ? Number(value.toPrecision(3)).toExponential()
		: String(Number(value.toPrecision(size >= 1e4 ? 7 : 4)));
}

const count = number => number.toLocaleString("en");

// Axes. A scale has ticks, and gives each value a place from 0 to 1.

function linearScale(values, leastTick = 0) {
	let low = Math.min(...values), high = Math.max(...values);
	const spread = Math.max(Math.abs(low) * 1e-6, leastTick) || 1;
	if (high - low < spread)
		[low, high] = leastTick ? [low, low + spread] : [low - spread, high + spread];
	const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
	const gap = Math.max(unit * [1, 2, 5, 10].find(m => (high - low) / (unit * m) <= 6), leastTick);
	const ticks = [0, 1, 2, 3, 4, 5, 6].map(i => (Math.ceil(low / gap) + i) * gap);
	return { ticks: ticks.filter(tick => tick <= high), place: value => (value - low) / (high - low) };
}

// Zero has a line of its own, below the lowest decade.
function logScale(values, hasZero) {
	const decades = values.filter(value => value > 0).map(Math.log10);
	const low = decades.length ? Math.floor(Math.min(...decades)) : -7;
	const high = Math.max(Math.ceil(Math.max(...decades)), low + 1);
	const gap = Math.ceil((high - low) / 6), floor = hasZero ? 0.12 : 0;
	const ticks = hasZero ? [0] : [];
	for (let decade = high; decade >= low; decade -= gap)
		ticks.push(10 ** decade);
	const place = value => value > 0 ? floor + (1 - floor) * (Math.log10(value) - low) / (high - low) : 0;
	return { ticks, place };
}

function frame(parent, label, xScale, yScale, xName) {
	const svg = add(parent, "svg", { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": label });
	const x = value => BOX.left + xScale.place(value) * (BOX.right - BOX.left);
	const y = value => BOX.bottom - yScale.place(value) * (BOX.bottom - BOX.top);
	for (const tick of yScale.ticks) {
		add(svg, "line", { class: "grid", x1: BOX.left, x2: BOX.right, y1: y(tick), y2: y(tick) });
		add(svg, "text", { x: BOX.left - 8, y: y(tick) + 4, "text-anchor": "end" }, short(tick));
	}
	for (const tick of xScale.ticks)
		add(svg, "text", { x: x(tick), y: BOX.bottom + 17, "text-anchor": "middle" },
			(xScale.label ?? short)(tick));
	add(svg, "text", { x: (BOX.left + BOX.right) / 2, y: BOX.height - 4, "text-anchor": "middle" }, xName);
	return { svg, x, y };
}

function dot(chart, cx, cy, r, colour, title) {
	add(add(chart.svg, "circle", { class: "solid " + colour, cx, cy, r }), "title", {}, title);
}

// Error against step

function stepOf([step, name, error, state]) {
	return { step, name: data.steps.names[name], error, state: STATES[state] };
}

function markDivergence(chart, step) {
	const x = chart.x(step), isLate = x > BOX.width / 2;
	add(chart.svg, "line", { id: "divergence", class: "dashed bad", x1: x, x2: x, y1: 2, y2: BOX.bottom });
	add(chart.svg, "text", { class: "solid bad", x: x + (isLate ? -6 : 6), y: 10,
		"text-anchor": isLate ? "end" : "start" }, `first divergence: step ${step}`);
}

function drawErrors(parent, steps) {
	const element = section(parent, "errors", "Error against step");
	const first = data.steps.first;
	if (!steps.length)
		return note(element, "No step was compared.");
	const xScale = linearScale(steps.map(s => s.step).concat(first ?? []), 1);
	const chart = frame(element, "Error against step", xScale, logScale(steps.map(s => s.error), true), "step");
	const rank = s => STATES.indexOf(s.state);
	for (const s of [...steps].sort((a, b) => rank(a) - rank(b)))
		dot(chart, chart.x(s.step), chart.y(s.error), s.step === first ? 4.5 : steps.length > 300 ? 1.6 : 2.4,
			s.state.colour, `step ${s.step}, ${s.name}: ${s.state.name}, ${short(s.error)}`);
	if (first !== null)
		markDivergence(chart, first);
	legend(element, STATES.filter(state => steps.some(s => s.state === state)));
	note(element, "The distance between a step's two outputs, as a share of their norm. A step without outputs has 0.");
}

// Losses

function drawRun(chart, points, run) {
	let path = "", move = "M";
	for (const [x, value] of points) {
		path += value === null ? "" : `${move}${chart.x(x).toFixed(1)},${chart.y(value).toFixed(1)}`;
		move = value === null ? "M" : "L";
		if (value === null)
			add(chart.svg, "text", { class: "solid " + run.colour, x: chart.x(x), y: BOX.top - 4,
				"text-anchor": "middle" }, "\u00d7");
		else if (points.length <= 60)
			dot(chart, chart.x(x), chart.y(value), 2.4, run.colour, `${run.name}, ${x}: ${value}`);
	}
	add(chart.svg, "path", { class: `curve ${run.colour} ${run.style}`, d: path });
}

function drawLoss(parent, loss, index) {
	const element = section(parent, "loss-" + index, `Printed ${loss.name}`);
	const runs = [{ name: "reference", colour: "good", style: "" }, { name: "this run", colour: "bad", style: "dashed" }];
	const points = loss.runs.flat(), values = points.map(p => p[1]).filter(value => value !== null);
	const low = Math.min(...values), isWide = low > 0 && Math.max(...values) / low > 1000;
	const yScale = isWide ? logScale(values, false) : linearScale(values.concat(low >= 0 ? 0 : []));
	const chart = frame(element, loss.name, linearScale(points.map(p => p[0]), 1), yScale, loss.axis);
	runs.forEach((run, side) => loss.runs[side].length && drawRun(chart, loss.runs[side], run));
	legend(element, runs.filter((run, side) => loss.runs[side].length));
	if (values.length < points.length)
		note(element, "\u00d7 marks a NaN or an infinity.");
	if (data.is_replay)
		note(element, "A replay prints nothing. 'rekern check' gives the other curve.");
}

// The array that differs

const RAMP = [[20, 24, 82], [38, 110, 150], [60, 178, 128], [250, 232, 80]];
const HEAT = [[24, 24, 28], [150, 30, 50], [245, 110, 40], [255, 240, 190]];
const NOT_FINITE = [255, 0, 255];

function colourOf(ramp, share) {
	if (!Number.isFinite(share))
		return NOT_FINITE;
	const place = Math.min(Math.max(share, 0), 1) * (ramp.length - 1), i = Math.min(Math.floor(place), ramp.length - 2);
	return ramp[i].map((start, channel) => start + (ramp[i + 1][channel] - start) * (place - i));
}

// A value that is not finite comes as a string, and so becomes NaN here.
function cellOf(cell) {
	if (!cell)
		return null;
	const [index, expected, actual = expected] = cell;
	const difference = actual === expected ? 0 : Math.abs(Number(actual) - Number(expected));
	return { index, expected, actual, difference };
}

function drawPicture(parent, view, cells, caption, colourAt) {
	const figure = add(parent, "figure");
	const canvas = add(figure, "canvas", { width: view.columns, height: view.rows });
	const image = new ImageData(view.columns, view.rows);
	cells.forEach((cell, i) => cell && image.data.set([...colourAt(cell), 255], 4 * i));
	canvas.getContext("2d").putImageData(image, 0, 0);
	canvas.style.aspectRatio = Math.min(Math.max(view.columns / view.rows, 0.8), 4);
	canvas.addEventListener("mousemove", event => {
		const row = Math.floor(event.offsetY / canvas.clientHeight * view.rows);
		const cell = cells[row * view.columns + Math.floor(event.offsetX / canvas.clientWidth * view.columns)];
		canvas.title = cell ? `[${cell.index}] expected ${cell.expected}, got ${cell.actual}` : "";
	});
	add(figure, "figcaption", {}, caption);
}

function rangeOf(values) {
	const finite = values.filter(Number.isFinite);
	return finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
}

// The two share their colours, unless one would then look flat.
function drawView(parent, view) {
	const cells = view.cells.map(cellOf), present = cells.filter(Boolean);
	const row = add(parent, "div", { class: "pictures" });
	const ranges = { expected: rangeOf(present.map(c => c.expected)), actual: rangeOf(present.map(c => c.actual)) };
	const joint = rangeOf(Object.values(ranges).flat());
	const isShared = Object.values(ranges).every(([low, high]) => low === high || (high - low) * 10 > joint[1] - joint[0]);
	for (const [side, own] of Object.entries(ranges)) {
		const [low, high] = isShared ? joint : own;
		drawPicture(row, view, cells, `${side}: ${short(own[0])} to ${short(own[1])}${isShared ? "" : ", own colours"}`,
			cell => colourOf(RAMP, (Number(cell[side]) - low) / (high - low || 1)));
	}
	const most = rangeOf(present.map(c => c.difference))[1];
	drawPicture(row, view, cells, `difference: up to ${short(most)}`,
		cell => colourOf(HEAT, cell.difference === 0 ? 0 : 0.15 + 0.85 * cell.difference / most));
}

function drawPictures(parent, picture) {
	const when = picture.is_input ? "before" : "after";
	const element = section(parent, "pictures", `${picture.buffer} ${when} the step`);
	const [whole, detail] = picture.views;
	note(element, `${count(picture.count)} elements of ${picture.dtype}, in rows of ${count(picture.width)}, ` +
		`which is a guess from ${picture.width_from}. NaN and infinity are magenta.` +
		(whole.per_cell > 1 ? ` Each dot is the one of ${count(whole.per_cell)} elements that differs the most.` : "") +
		(picture.was_rerun ? " Expected is what the reference's code makes of this run's inputs, on the CPU device." : "") +
		(picture.rerun_failed ? " The reference's code could not run again here, so this shows earlier drift too." : ""));
	drawView(element, whole);
	if (!detail)
		return;
	note(element, `Each element near the first difference, from row ${count(detail.top)} and column ${count(detail.left)}:`);
	drawView(element, detail);
}

function drawHistogram(parent, picture) {
	const element = section(parent, "histogram", `Errors in ${picture.buffer}`);
	const bins = picture.bins, odd = bins.length - 1, differing = bins.reduce((a, b) => a + b);
	const edge = i => "1e" + (picture.lowest_decade + i - 1);
	const xScale = { ticks: [1, 3, 5, 7, 9, 11, odd + 0.5], place: i => i / bins.length,
		label: i => i > odd ? "NaN, inf" : edge(i) };
	const chart = frame(element, "Histogram of errors", xScale, logScale([1, ...bins], true),
		"error of an element, as a share of its expected value");
	bins.forEach((number, i) => {
		const range = i === odd ? "NaN or infinite" : i === 0 ? "below " + edge(1)
			: i === odd - 1 ? "from " + edge(i) : `${edge(i)} to ${edge(i + 1)}`;
		const bar = add(chart.svg, "rect", { class: "solid " + (i === odd ? "bad" : "good"), x: chart.x(i) + 1,
			width: chart.x(1) - chart.x(0) - 2, y: chart.y(number), height: BOX.bottom - chart.y(number) });
		add(bar, "title", {}, `${range}: ${count(number)}`);
	});
	note(element, `${count(differing)} elements differ in their bits, and ${count(picture.count - differing)} do not.`);
}

// The tables

function drawTable(parent, heads, rows) {
	const table = add(add(parent, "div", { class: "scroll" }), "table");
	const head = add(table, "tr");
	heads.forEach(text => add(head, "th", {}, text));
	return rows.map(({ cells, state }) => {
		const row = add(table, "tr");
		cells.forEach(text => add(row, "td", {}, text));
		add(row, "td", { class: state.colour }, state.name);
		return row;
	});
}

function drawSteps(parent, steps) {
	const element = section(parent, "table", "Steps");
	const filter = add(element, "input", { type: "search", "aria-label": "Filter",
		placeholder: "Filter by kernel, result or step, as in: softmax diverged" });
	const status = note(element, "");
	const rows = drawTable(element, ["Step", "Kernel", "Error", "Result"],
		steps.map(s => ({ cells: [s.step, s.name, short(s.error)], state: s.state })));
	const kernels = drawTable(element, ["Kernel", "Steps", "Worst step", "Its error", "Its result"],
		data.steps.kernels.map(([row, number]) => [stepOf(row), number])
			.map(([s, number]) => ({ cells: [s.name, count(number), s.step, short(s.error)], state: s.state })));
	const apply = () => {
		const words = filter.value.toLowerCase().split(/\s+/);
		for (const row of rows.concat(kernels)) {
			const cells = [...row.cells].map(cell => cell.textContent.toLowerCase());
			row.hidden = !words.every(word => /^\d+$/.test(word) ? cells.includes(word)
				: cells.some(cell => cell.includes(word)));
		}
		status.textContent = `${count(rows.filter(row => !row.hidden).length)} of ${count(data.steps.count)} steps.` +
			(steps.length < data.steps.count ? " The page has the first steps, those near the first divergence, " +
				"and the worst of each stretch. The second table counts them all." : "");
	};
	filter.addEventListener("input", apply);
	apply();
}

// Speed

const CURVES = [{ colour: "good", style: "" }, { colour: "bad", style: "dashed" }, { colour: "warn", style: "" },
	{ colour: "faint", style: "dashed" }];

// `curves` have a name and points. `spans` are stretches of time to shade.
function drawOverTime(parent, title, curves, spans) {
	const element = add(parent, "section", { class: "over-time" });
	const points = curves.flatMap(curve => curve.points);
	add(element, "h2", {}, title);
	const chart = frame(element, title, linearScale(points.map(p => p[0]).concat(spans.flat())),
		linearScale(points.map(p => p[1]).concat(0)), "seconds");
	for (const [start, end] of spans)
		add(chart.svg, "rect", { class: "solid warn", opacity: 0.15, x: chart.x(start), y: BOX.top,
			width: Math.max(chart.x(end) - chart.x(start), 1), height: BOX.bottom - BOX.top });
	const styled = curves.map((curve, i) => ({ ...curve, ...CURVES[i % CURVES.length] }));
	styled.forEach(curve => drawRun(chart, curve.points, curve));
	if (curves.length > 1)
		legend(element, styled);
	if (spans.length)
		note(element, "The run is slower than usual in the shaded stretches.");
}

function drawBars(parent, title, bars, longest) {
	const element = add(parent, "section", { class: "bars" });
	const left = 190, width = BOX.right - left - 60, height = 19;
	add(element, "h2", {}, title);
	const svg = add(element, "svg", { viewBox: `0 0 ${BOX.width} ${bars.length * height + 4}`, role: "img", "aria-label": title });
	bars.forEach(([name, seconds], i) => {
		const y = i * height, length = width * seconds / (longest || 1);
		add(svg, "text", { x: left - 8, y: y + 13, "text-anchor": "end" }, name.slice(0, 30));
		add(svg, "rect", { class: "solid good", x: left, y: y + 2, width: length, height: height - 5 });
		add(svg, "text", { x: left + length + 6, y: y + 13 }, short(seconds * 1000) + " ms");
	});
}

function drawSpeed(parent, runs) {
	const names = runs.length > 1 ? ["first run", "second run"] : [""];
	const spans = runs.length > 1 ? [] : runs[0].episodes;
	const longest = Math.max(...runs.flatMap(run => run.bars.map(bar => bar[1])));
	const gauges = new Map();
	runs.forEach((run, side) => {
		drawBars(parent, "Where the time goes" + (names[side] && " in the " + names[side]), run.bars, longest);
		for (const { name, unit, gpu, points } of run.gauges) {
			const title = `${name}, ${unit}`, label = [names[side], gpu < 0 ? "" : "GPU " + gpu];
			gauges.set(title, [...gauges.get(title) ?? [], { name: label.filter(Boolean).join(", "), points }]);
		}
	});
	drawOverTime(parent, "Iterations a second", runs.map((run, side) => ({ name: names[side], points: run.pace })), spans);
	gauges.forEach((curves, title) => drawOverTime(parent, title, curves, spans));
}

function draw() {
	const charts = document.getElementById("charts");
	const columns = add(charts, "div", { class: "columns" });
	document.title = document.querySelector("h1").textContent;
	if (data.speed)
		return drawSpeed(columns, data.speed);
	const steps = data.steps.rows.map(stepOf);
	drawErrors(columns, steps);
	data.losses.forEach((loss, index) => drawLoss(columns, loss, index));
	if (data.picture) {
		const pair = add(charts, "div", { class: "columns" });
		drawPictures(pair, data.picture);
		drawHistogram(pair, data.picture);
	} else if (data.steps.first !== null) {
		note(charts, data.omits_data ? "This report was made with --no-data, so it has no pictures."
			: "No array of the step shows the divergence, so there are no pictures.");
	}
	drawSteps(document.getElementById("steps"), steps);
}

draw();
