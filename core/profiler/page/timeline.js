// The timeline: a band for each thread of the host and of each device. Times are in microseconds.

const kindColors = {
  run: "#c3cad6", import: "#e3c567", pass: "#c9a6e0", compile: "#f0a17a", cache: "#7fcfc0",
  compute: "#8db7f0", copy: "#9bd08a", wait: "#eba3b4", other: "#d4cfc4",
};

class Timeline {
  static labelWidth = 110;
  static axisHeight = 22;
  static rowHeight = 20;
  static bandGap = 6;

  constructor(canvas) {
    this.canvas = canvas;
    this.bands = [];
    this.height = Timeline.axisHeight;
    for (const track of tracks) {
      for (const lane of track.lanes) {
        const slices = lane.map(([index, start, duration, depth]) =>
          ({ operation: track.operations[index], start, duration, depth }));
        const top = this.height;
        this.height += (most(slices.map((slice) => slice.depth)) + 1) * Timeline.rowHeight + Timeline.bandGap;
        this.bands.push({ device: track.device, slices, top, bottom: this.height });
      }
    }
    this.slices = this.bands.flatMap((band) => band.slices);
    this.end = Math.max(most(this.slices.map((slice) => slice.start + slice.duration)), 1);
    this.show(0, this.end);
    this.listen();
  }

  get plotWidth() { return Math.max(this.canvas.clientWidth - Timeline.labelWidth, 1); }
  xOf(time) { return Timeline.labelWidth + ((time - this.from) / this.span) * this.plotWidth; }
  timeAt(x) { return this.from + ((x - Timeline.labelWidth) / this.plotWidth) * this.span; }

  show(from, span) {
    this.span = Math.min(Math.max(span, 1), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - this.span);
    this.draw();
  }

  zoom(factor, time = this.from + this.span / 2) {
    const span = Math.min(Math.max(this.span * factor, 1), this.end);
    this.show(time - (time - this.from) * (span / this.span), span);
  }

  listen() {
    const on = (type, handle) => this.canvas.addEventListener(type, handle, { passive: false });
    let held;
    on("pointerdown", (event) => {
      held = this.timeAt(event.offsetX);
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("lostpointercapture", () => (held = undefined));
    on("pointerleave", (event) => showTip(event, []));
    on("pointermove", (event) => {
      if (held !== undefined) this.show(this.from + held - this.timeAt(event.offsetX), this.span);
      showTip(event, held === undefined ? this.describe(event.offsetX, event.offsetY) : []);
    });
    on("dblclick", (event) => this.zoom(event.shiftKey ? 3 : 1 / 3, this.timeAt(event.offsetX)));
    on("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, this.timeAt(event.offsetX));
    });
    on("keydown", (event) => {
      const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
      const step = { ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key];
      if (factor) this.zoom(factor);
      if (step) this.show(this.from + step * this.span, this.span);
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  describe(x, y) {
    const band = this.bands.find((each) => each.top <= y && y < each.bottom);
    if (!band || x < Timeline.labelWidth) return [];
    const depth = Math.floor((y - band.top) / Timeline.rowHeight);
    const within = (margin) => band.slices.find((slice) => slice.depth === depth &&
      slice.start <= this.timeAt(x + margin) && this.timeAt(x - margin) <= slice.start + slice.duration);
    const slice = within(0) ?? within(2);
    if (!slice) return [];
    const { name, kind, description, nodes } = slice.operation;
    return [name, `${timeText(slice.duration / 1000)} on ${band.device} (${kind})`, description, abridged(nodes)];
  }

  draw() {
    const width = this.canvas.clientWidth;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const ink = getComputedStyle(this.canvas).color;
    for (const time of roundNumbers(this.from, this.from + this.span, this.plotWidth / 110)) {
      pen.fillStyle = "#8884";
      pen.fillRect(this.xOf(time), 0, 1, this.height);
      pen.fillStyle = ink;
      pen.fillText(instantText(time), this.xOf(time) + 4, Timeline.axisHeight / 2);
    }
    for (const band of this.bands) {
      pen.fillStyle = ink;
      pen.fillText(printable(band.device), 0, band.top + Timeline.rowHeight / 2, Timeline.labelWidth - 8);
      this.drawSlices(pen, band, width);
    }
  }

  drawSlices(pen, band, width) {
    const [firstX, pixelsPerTime] = [Timeline.labelWidth, this.plotWidth / this.span];
    const drawnUntil = [];
    for (const { operation, start, duration, depth } of band.slices) {
      const x = firstX + (start - this.from) * pixelsPerTime;
      const [left, right] = [Math.max(x, firstX), Math.min(x + duration * pixelsPerTime, width)];
      // Thousands may fall on one pixel.
      if (right < left || right < drawnUntil[depth]) continue;
      drawnUntil[depth] = Math.max(right, left + 1);
      const top = band.top + depth * Timeline.rowHeight;
      pen.fillStyle = kindColors[operation.kind];
      pen.fillRect(left, top, right - left > 3 ? right - left - 1 : Math.max(right - left, 1), Timeline.rowHeight - 1);
      if (right - left < 28) continue;
      pen.save();
      pen.beginPath();
      pen.rect(left, top, right - left - 4, Timeline.rowHeight);
      pen.clip();
      pen.fillStyle = "#1c2330";
      pen.fillText(printable(operation.nodes[0] ?? operation.name), left + 4, top + Timeline.rowHeight / 2);
      pen.restore();
    }
  }
}

function drawTimeline() {
  const timeline = new Timeline(byId("timeline"));
  const runs = timeline.slices.filter((slice) => slice.operation.kind === "run");
  const firstEnd = least(runs.map((run) => run.start + run.duration));
  // Those in the gap that dropped events leave have no operations to show.
  const starts = timeline.slices.filter((slice) => slice.operation.kind === "compute").map((slice) => slice.start);
  const latest = runs.slice(-21).filter((run) => starts.some((start) => start >= run.start && start <= run.start + run.duration));
  const typical = latest.sort((first, second) => first.duration - second.duration)[Math.floor((latest.length - 1) / 2)];
  byId("show-all").onclick = () => timeline.show(0, timeline.end);
  byId("show-start").onclick = () => timeline.show(0, firstEnd * 1.02);
  byId("show-run").onclick = () => timeline.show(typical.start - typical.duration * 0.02, typical.duration * 1.04);
  byId("show-start").disabled = runs.length === 0;
  byId("show-run").disabled = !typical;

  const kinds = new Set(timeline.slices.map((slice) => slice.operation.kind));
  for (const [kind, color] of Object.entries(kindColors)) {
    if (kinds.has(kind)) byId("kinds").append(legendEntry(color, kind));
  }
  const dropped = sum(tracks.map((track) => track.dropped_events));
  if (dropped > 0) byId("dropped").append(`${dropped} events from the middle are left out here. The tables count them.`);
}

drawTimeline();
