// The content has a title, a summary, nodes, memory blocks, and perhaps errors and passes.
const content = JSON.parse(document.getElementById("content").textContent);
const links = html("nav");
document.title = content.title;
document.body.append(html("h1", {}, content.title), links, html("pre", { id: "summary" }, content.summary));

function addSection(id, title, explanation, ...children) {
  links.append(html("a", { href: "#" + id }, title));
  return document.body.appendChild(html("section", { id }, html("h2", {}, title), html("p", {}, explanation), ...children));
}

// Time runs to the right, and addresses upwards.
function memoryChart(blocks) {
  const width = 1000, height = 260, left = 80;
  const steps = largest(blocks.map((block) => block.last + 1)) || 1;
  const top = largest(blocks.map((block) => block.offset + block.bytes)) || 1;
  const x = (step) => left + (step / steps) * (width - left - 10), y = (bytes) => 15 + (1 - bytes / top) * (height - 30);
  const labels = [0, Math.round(top / 2), top].map((bytes) => svg("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, commas(bytes)));
  const boxes = blocks.map((block) =>
    svg("rect", { class: "block", x: x(block.first), width: x(block.last + 1) - x(block.first), y: y(block.offset + block.bytes),
                  height: y(0) - y(block.bytes), "stroke-width": steps > 200 ? 0 : 1 },
      svg("title", {}, `${block.name}: ${commas(block.bytes)} bytes`)));
  return svg("svg", { class: "frame", viewBox: `0 0 ${width} ${height}` }, labels, boxes);
}

// Heights are square roots, so that the tails, where clipping happens, can be seen.
function histogram({ low, high, wanted, got }) {
  const width = 200, height = 36, top = Math.sqrt(largest([...wanted, ...got])) || 1, pitch = width / wanted.length;
  const outline = (counts) =>
    `M0 ${height}` + counts.map((count, bin) => `V${height - (Math.sqrt(count) / top) * (height - 2)}H${(bin + 1) * pitch}`).join("") + `V${height}`;
  return svg("svg", { width, height }, svg("path", { class: "wanted", d: outline(wanted) }), svg("path", { class: "got", d: outline(got) }),
    svg("title", {}, `${low?.toPrecision(4)} to ${high?.toPrecision(4)}`));
}

const named = [{ title: "Layer", key: "name" }, { title: "Operator", key: "operator" }];

drawGraph(content.nodes, addSection("graph", "Graph", "Drag to move, and scroll to zoom. Blue nodes have constants."));

addSection("layers", "Layers", "Click a title to sort. Open sizes count as 1.",
  table(content.nodes.filter((node) => !node.is_port), [...named, { title: "Result", key: "shape" }, { title: "MACs", key: "macs", bar: true },
    { title: "Constant bytes", key: "weight_bytes", bar: true }, { title: "Result bytes", key: "result_bytes", bar: true }]));

addSection("memory", "Memory",
  content.is_planned ? "The arena over time: each box is a buffer at its offset." : "The bytes of all live tensors as each layer runs.",
  memoryChart(content.blocks));

if (content.errors.length > 0) {
  const decibels = { isNumber: true, show: (db) => (db >= 999 ? "exact" : db <= -999 ? "differs" : `${db.toFixed(1)} dB`) };
  addSection("errors", "Error",
    "Signal to noise for each layer alone, and with the errors before it. Blue is the reference's values, and orange this model's.",
    table(content.errors, [...named, { title: "Alone", key: "alone", ...decibels }, { title: "Accumulated", key: "accumulated", ...decibels },
      { title: "Saturated", key: "saturated", isNumber: true, show: (share) => `${(100 * share).toFixed(2)}%` },
      { title: "Values", key: "histogram", show: histogram }]));
}

if (content.passes.length > 0) {
  addSection("passes", "Passes", "Those that changed the graph, in the order in which they first did. --trace shows each change.",
    table(content.passes, [{ title: "Pass", key: "name" }, { title: "Rewrites", key: "rewrites", bar: true }, { title: "What it does", key: "summary" }]));
}
