// The roofline and the memory over time.

const frame = { width: 600, height: 320, left: 62, right: 570, top: 10, bottom: 280 };

/** An axis has `share`, which places a value from 0 to 1, `ticks`, their `text` and a `title`. */
function chart(across, up) {
  const x = (value) => frame.left + across.share(value) * (frame.right - frame.left);
  const y = (value) => frame.bottom - up.share(value) * (frame.bottom - frame.top);
  const label = { role: "img", "aria-label": `${up.title} against ${across.title}` };
  const plot = svg("svg", { viewBox: `0 0 ${frame.width} ${frame.height}`, ...label });
  for (const tick of across.ticks) {
    plot.append(svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: frame.top, y2: frame.bottom }),
                svg("text", { x: x(tick), y: frame.bottom + 15, "text-anchor": "middle" }, across.text(tick)));
  }
  for (const tick of up.ticks) {
    plot.append(svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y(tick), y2: y(tick) }),
                svg("text", { x: frame.left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.text(tick)));
  }
  const middle = { "text-anchor": "middle" };
  plot.append(svg("text", { x: (frame.left + frame.right) / 2, y: frame.height - 4, ...middle }, across.title),
              svg("text", { transform: `translate(12 ${frame.bottom / 2}) rotate(-90)`, ...middle }, up.title));
  const line = (points, stroke) =>
    plot.append(svg("polyline", { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), stroke }));
  return { plot, x, y, line };
}

function logAxis(title, values) {
  const [low, high] = [Math.floor(Math.log10(least(values) / 1.2)), Math.ceil(Math.log10(most(values) * 1.2))];
  const ticks = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  return { title, ticks, text: numberText, share: (value) => (Math.log10(value) - low) / (high - low) };
}

const linearAxis = (title, end, text) =>
  ({ title, text, ticks: roundNumbers(0, end, 6), share: (value) => value / end });

function drawRoofline() {
  const place = byId("roofline");
  const points = profile.operations.filter((operation) => operation.gflops > 0 && operation.gb_per_s > 0);
  if (points.length === 0) return place.append(note("No operation has reported both its arithmetic and its bytes."));
  const intensity = (figures) => figures.gflops / figures.gb_per_s;
  const roofs = profile.devices.filter((device) => device.roof);
  const all = [...points, ...roofs.map((device) => device.roof)];
  const across = logAxis("FLOP per byte", all.map(intensity));
  const up = logAxis("GFLOP/s", all.map((figures) => figures.gflops));
  const { plot, x, y, line } = chart(across, up);
  for (const { device, roof } of roofs) {
    const first = Math.max(across.ticks[0], up.ticks[0] / roof.gb_per_s);
    line([[first, first * roof.gb_per_s], [intensity(roof), roof.gflops], [across.ticks.at(-1), roof.gflops]],
         colorOf(device));
  }
  for (const operation of points) {
    const dot = svg("circle", { cx: x(intensity(operation)), cy: y(operation.gflops),
                                r: 2.5 + 14 * Math.sqrt(operation.share), fill: colorOf(operation.device) });
    plot.append(withTip(dot, [
      operation.name, `${percentText(operation.share)} of the time, on ${operation.device}`,
      `${numberText(operation.gflops)} GFLOP/s, ${numberText(operation.gb_per_s)} GB/s`,
      operation.description, abridged(operation.nodes)]));
  }
  const roofText = ({ roof, unknown }) =>
    roof ? `${numberText(roof.gflops)} GFLOP/s, ${numberText(roof.gb_per_s)} GB/s` : `roof unknown: ${unknown.roof}`;
  const entries = profile.devices.map((each) => legendEntry(colorOf(each.device), `${each.device}: ${roofText(each)}`));
  place.append(plot, html("p", { class: "legend" }, entries),
               note("A larger dot takes more of the time. One whose tensors are in a cache can be above the roof."));
}

function drawMemory() {
  const place = byId("memory");
  const drawn = tracks.filter((track) => track.memory_bytes.length > 0);
  if (drawn.length === 0) return place.append(note("No memory was sampled."));
  const points = drawn.flatMap((track) => track.memory_bytes);
  const peak = Math.max(most(points.map(([, bytes]) => bytes)), 1);
  const [unitName, unit] = peak < 2 ** 32 ? ["MiB", 2 ** 20] : ["GiB", 2 ** 30];
  const end = Math.max(most(points.map(([time]) => time)), 1);
  const { plot, line } = chart(linearAxis("time", end, instantText), linearAxis(unitName, (1.08 * peak) / unit, numberText));
  for (const track of drawn) line(track.memory_bytes.map(([time, bytes]) => [time, bytes / unit]), colorOf(track.device));
  const entries = drawn.map((track) =>
    legendEntry(colorOf(track.device), track === tracks[0] ? "resident in the process" : `allocated on ${track.device}`));
  place.append(plot, html("p", { class: "legend" }, entries));
}

drawRoofline();
drawMemory();
