// The headline figures and the tables.

const rowsAtFirst = 20;

/** A column has a `title` and a `cell` for each row. One with a `key` holds numbers, and sorts by them. */
const numberColumn = (title, key, text) => ({ title, key, cell: (row) => text(row[key]) });

function table(columns, rows, sortedBy, showsAll = false) {
  const place = html("div");
  const redraw = (...state) => place.replaceWith(table(columns, rows, ...state));
  const classOf = (column) => ({ class: column.key ? "number" : (column.class ?? "") });
  const headingOf = (column) => {
    if (!column.key) return html("th", {}, column.title);
    const button = html("button", {}, column.title);
    button.onclick = () => redraw(column.key, showsAll);
    return html("th", { ...classOf(column), ...(column.key === sortedBy && { "aria-sort": "descending" }) }, button);
  };
  const sorted = [...rows].sort((first, second) => (second[sortedBy] ?? -1) - (first[sortedBy] ?? -1));
  const body = (showsAll ? sorted : sorted.slice(0, rowsAtFirst)).map((row) =>
    html("tr", {}, columns.map((column) => html("td", classOf(column), column.cell(row)))));
  place.append(html("table", {}, html("thead", {}, html("tr", {}, columns.map(headingOf))), html("tbody", {}, body)));
  if (body.length < rows.length) {
    const more = html("button", {}, `Show all ${rows.length}`);
    more.onclick = () => redraw(sortedBy, true);
    place.append(html("p", {}, more));
  }
  return place;
}

function showOperations(id, columns, operations) {
  byId(id).replaceChildren(operations.length > 0 ? table(columns, operations, "total_ms") : note("None."));
}

const namesCell = (names) => names.length <= namesShown ? names.join(", ") :
  html("details", {}, html("summary", {}, abridged(names)), names.slice(namesShown).join(", "));

const timeColumns = [
  numberColumn("Time", "total_ms", timeText),
  numberColumn("Share", "share", percentText),
  numberColumn("Calls", "calls", String),
];

function drawFigures() {
  const figures = {
    "Runs": profile.runs,
    "Mean run": timeText(profile.runs > 0 ? profile.run_ms / profile.runs : null),
    "Of that in operations":
      percentText(profile.run_ms > 0 ? sum(profile.devices.map((each) => each.compute_ms)) / profile.run_ms : null),
    "Loading and compiling": timeText(sum(profile.compile.map((step) => (step.device === "host" ? step.total_ms : 0)))),
    "Recorded for": timeText(profile.wall_ms),
    "Peak memory of the process": bytesText(profile.peak_resident_bytes),
  };
  for (const [name, text] of Object.entries(figures))
    byId("figures").append(html("div", {}, html("dt", {}, name), html("dd", {}, text)));
}

function drawPlacement() {
  if (profile.devices.length === 0) return byId("placement").append(note("No device has done anything."));
  const total = sum(profile.devices.map((device) => device.compute_ms));
  const devices = profile.devices.map((device) => ({
    ...device,
    share: total > 0 ? device.compute_ms / total : 0,
    nodes: [...new Set(profile.operations.filter((each) => each.device === device.device).flatMap((each) => each.nodes))],
  }));
  const remarks = { software: " (software)", stand_in: " (stand-in)", hardware: "" };
  const columns = [
    { title: "Device", cell: (row) => [swatch(colorOf(row.device)), row.device, note(row.name + remarks[row.realization])] },
    numberColumn("Time", "compute_ms", timeText),
    numberColumn("Share", "share", percentText),
    numberColumn("Peak memory", "peak_memory_bytes", bytesText),
    numberColumn("Utilisation", "utilization", percentText),
    numberColumn("Power", "power_watts", withUnit("W")),
    numberColumn("Energy", "energy_joules", withUnit("J")),
    numberColumn("Temperature", "temperature_celsius", withUnit("°C")),
    { title: "Nodes", class: "names", cell: (row) => namesCell(row.nodes) },
  ];
  const parts = devices.map((row) => withTip(html("div", { style: `flex: ${row.share}; background: ${colorOf(row.device)}` }),
                                             [row.device, percentText(row.share)]));
  byId("placement").append(html("div", { class: "bar" }, parts), table(columns, devices, "compute_ms"));
  for (const { device, timed_by_host, unknown } of devices) {
    if (timed_by_host) byId("placement").append(note(`${device} has no profiler, so the host has timed its kernels whole.`));
    for (const reason of new Set(Object.values(unknown))) {
      const figures = Object.keys(unknown).filter((figure) => unknown[figure] === reason);
      byId("placement").append(note(`${device}: unknown ${figures.join(", ")}: ${reason}`));
    }
  }
}

function drawOperations() {
  const wanted = byId("filter").value.toLowerCase();
  const matches = ({ name, description, device, nodes }) =>
    [name, description, device, ...nodes].some((text) => text.toLowerCase().includes(wanted));
  showOperations("operations", [
    ...timeColumns,
    numberColumn("GFLOP/s", "gflops", numberText),
    numberColumn("GB/s", "gb_per_s", numberText),
    numberColumn("Of roof", "of_roof", percentText),
    { title: "Device", cell: (row) => row.device },
    { title: "Operation", class: "names", cell: (row) => [row.name, " ", html("span", { class: "note" }, row.description)] },
    { title: "Nodes", class: "names", cell: (row) => namesCell(row.nodes) },
  ], profile.operations.filter(matches));
}

function drawTables() {
  drawFigures();
  drawPlacement();
  drawOperations();
  byId("filter").oninput = drawOperations;
  const what = { title: "What", class: "names", cell: (row) => row.name };
  showOperations("compile", [...timeColumns, { title: "Kind", cell: (row) => row.kind }, what], profile.compile);
  const bytes = numberColumn("Bytes", "moved_bytes", (moved) => (isKnown(moved) ? bytesText(moved) : ""));
  showOperations("copies", [...timeColumns, bytes, what], profile.copies);
}

drawTables();
