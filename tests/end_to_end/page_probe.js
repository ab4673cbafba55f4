// The tests add this to a report. It puts what a reader would see in place of the page, as JSON.
"use strict";

const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const attribute = (element, name) => Number(element.getAttribute(name));

// Reads a place on a linear axis as a person would: by the labels of its first and last ticks.
function ruler(svg, axis) {
	const labels = all(axis === "x" ? "text[text-anchor=middle]" : ".grid + text", svg)
		.filter(text => Number.isFinite(Number(text.textContent)));
	const ticks = labels.map(text => ({
		value: Number(text.textContent),
		place: axis === "x" ? attribute(text, "x") : attribute(text.previousSibling, "y1"),
	}));
	const first = ticks[0], last = ticks.at(-1);
	return place => first.value + (place - first.place) / (last.place - first.place) * (last.value - first.value);
}

function curvesOf(svg) {
	const x = ruler(svg, "x"), y = ruler(svg, "y");
	return all(".curve", svg).map(path => [...path.getAttribute("d").matchAll(/([\d.]+),([\d.]+)/g)]
		.map(point => [x(Number(point[1])), y(Number(point[2]))]));
}

// The dots whose colour is not that of the first.
function spotOf(canvas) {
	const dots = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
	const first = dots.findIndex(dot => dot !== dots[0]);
	return { count: dots.filter(dot => dot !== dots[0]).length, column: first % canvas.width,
		row: Math.floor(first / canvas.width) };
}

// Luminance and contrast are those of WCAG 2.
function luminance(colour) {
	const [r, g, b] = colour.match(/[\d.]+/g).map(part => part / 255)
		.map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
	return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function groundOf(element) {
	const colour = getComputedStyle(element).backgroundColor;
	return colour === "rgba(0, 0, 0, 0)" ? groundOf(element.parentElement) : luminance(colour);
}

function contrastOf(element) {
	const style = getComputedStyle(element);
	const pair = [luminance(element instanceof SVGElement ? style.fill : style.color), groundOf(element)];
	return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
}

function stepsShownFor(words) {
	const filter = document.querySelector("input");
	filter.value = words;
	filter.dispatchEvent(new Event("input"));
	return all("tr", document.querySelector("#table table")).slice(1).filter(row => row.offsetParent)
		.map(row => row.cells[0].textContent).join(" ");
}

const marker = document.getElementById("divergence");
document.body.textContent = JSON.stringify({
	text: document.querySelector("main").textContent,
	tags: [...new Set(all("main *").map(element => element.localName))].sort().join(" "),
	divergence: marker && Math.round(ruler(marker.parentNode, "x")(attribute(marker, "x1"))),
	losses: all("[id^=loss-] svg").map(curvesOf),
	spots: all("canvas").map(spotOf),
	bars: all("#histogram rect").filter(bar => attribute(bar, "height") > 0).map(bar => bar.textContent),
	is_dark: groundOf(document.body) < 0.5,
	contrast: Math.min(...all("h1, h2, p, span, pre, th, td, figcaption, text, input").map(contrastOf)),
	filtered: ["", "diverged", "SMOOTH identical", "2", "absent"].map(stepsShownFor),
}).replace(/[<>&\u00a0]/g, sign => "\\u" + sign.charCodeAt(0).toString(16).padStart(4, "0"));
