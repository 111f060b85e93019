// Text and elements. Names come from models and plugins, so they only ever become text nodes.
"use strict";

const { profile, tracks } = JSON.parse(document.getElementById("data").textContent);

const deviceColors = ["#3b7dd8", "#e07b39", "#3a9e6e", "#b65fc4", "#c9a227", "#d1526b", "#2fa3b5"];
const hostColor = "#8591a3";

function colorOf(device) {
  const index = profile.devices.findIndex((each) => each.device === device);
  return index < 0 ? hostColor : deviceColors[index % deviceColors.length];
}

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const least = (numbers) => numbers.reduce((first, second) => Math.min(first, second), Infinity);
const most = (numbers) => numbers.reduce((first, second) => Math.max(first, second), -Infinity);

/** Shows control characters, and those that would turn the text around. */
const printable = (text) =>
  String(text).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
                       (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child instanceof Node ? child : printable(child));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (text) => html("p", { class: "note" }, text);
const swatch = (color) => html("i", { class: "swatch", style: `background: ${color}` });
const legendEntry = (color, text) => html("span", {}, swatch(color), text);

const isKnown = (figure) => figure !== undefined && figure !== null;
const known = (format) => (figure) => (isKnown(figure) ? format(figure) : "unknown");
const numberText = known((number) => String(number < 100 ? Number(number.toPrecision(3)) : Math.round(number)));
const percentText = known((share) => `${(100 * share).toFixed(1)}%`);
const withUnit = (unit) => known((number) => `${numberText(number)} ${unit}`);

const timeText = known((ms) => {
  if (ms >= 1000) return `${numberText(ms / 1000)} s`;
  return ms >= 1 ? `${numberText(ms)} ms` : `${numberText(ms * 1000)} µs`;
});

const bytesText = known((bytes) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${numberText(bytes / 1024 ** unit)} ${units[unit]}`;
});

const namesShown = 4;
const abridged = (names) =>
  names.slice(0, namesShown).join(", ") + (names.length > namesShown ? ` and ${names.length - namesShown} more` : "");

/** About `count` round numbers from `low` to `high`. */
function roundNumbers(low, high, count) {
  const rough = (high - low) / count;
  if (!(rough > 0)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** A time on an axis, in microseconds. It keeps all digits, so that neighbours differ at any zoom. */
const instantText = (time) => `${Number((time / 1000).toFixed(6))} ms`;

function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  if (tip.hidden) return;
  tip.replaceChildren(...lines.filter(Boolean).map((line, index) => html("div", {}, index ? line : html("b", {}, line))));
  const gap = 14;
  const fitsBelow = event.clientY + gap + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(Math.min(event.clientX + gap, innerWidth - tip.offsetWidth - 2 * gap), 0)}px`;
  tip.style.top = `${fitsBelow ? event.clientY + gap : event.clientY - gap - tip.offsetHeight}px`;
}

function withTip(node, lines) {
  node.addEventListener("pointermove", (event) => showTip(event, lines));
  node.addEventListener("pointerleave", (event) => showTip(event, []));
  return node;
}
