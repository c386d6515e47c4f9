const BOX = { width: 190, height: 40, columnGap: 24, rowGap: 26 };

// Each node goes one row below its last input, as near as it can to the middle of its inputs.
function placeNodes(nodes) {
  const rows = [];
  for (const node of nodes) {
    node.row = largest(node.inputs.map((input) => nodes[input].row + 1));
    (rows[node.row] ??= []).push(node);
  }
  const pitch = BOX.width + BOX.columnGap;
  for (const row of rows) {
    for (const node of row) node.x = node.inputs.reduce((sum, input) => sum + nodes[input].x, 0) / (node.inputs.length || 1);
    row.sort((a, b) => a.x - b.x);
    const middle = row.reduce((sum, node) => sum + node.x, 0) / row.length;
    row.forEach((node, place) => {
      node.x = middle + (place - (row.length - 1) / 2) * pitch;
      node.y = node.row * (BOX.height + BOX.rowGap);
    });
  }
}

// An edge that skips rows bows out, so that it does not hide behind them.
function edgeBetween(from, to) {
  const top = from.y + BOX.height, skipped = to.row - from.row - 1;
  const bow = skipped === 0 ? 0 : (from.x < to.x ? -1 : 1) * (BOX.width * 0.9 + 6 * Math.min(skipped, 30));
  const bend = skipped === 0 ? BOX.rowGap / 2 : 8;
  const path = `M${from.x} ${top}C${from.x + bow} ${top + bend} ${to.x + bow} ${to.y - bend} ${to.x} ${to.y}`;
  return svg("path", { class: "edge", d: path });
}

function boxOf(node) {
  const shortened = (text) => (text.length > 26 ? "…" + text.slice(-25) : text);
  const kind = node.is_port ? "port" : node.weight_bytes > 0 ? "weighted" : "";
  return svg("g", { class: `node ${kind}`, transform: `translate(${node.x} ${node.y})` },
    svg("rect", { x: -BOX.width / 2, width: BOX.width, height: BOX.height, rx: 5 }),
    svg("text", { class: "kind", y: 16, "text-anchor": "middle" }, node.operator),
    svg("text", { y: 32, "text-anchor": "middle" }, shortened(node.is_port ? node.name : node.shape)),
    svg("title", {}, node.name));
}

// Returns a function that brings a point of the scene to the middle.
function panAndZoom(canvas, scene) {
  const view = { x: 0, y: 0, scale: 1 };
  const apply = () => scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    view.x += event.movementX;
    view.y += event.movementY;
    apply();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    const frame = canvas.getBoundingClientRect(), x = event.clientX - frame.left, y = event.clientY - frame.top;
    const gain = Math.min(Math.max(view.scale * Math.exp(-event.deltaY / 500), 0.01), 4) / view.scale;
    Object.assign(view, { x: x + (view.x - x) * gain, y: y + (view.y - y) * gain, scale: view.scale * gain });
    apply();
  };
  return (x, y) => {
    const frame = canvas.getBoundingClientRect();
    Object.assign(view, { x: frame.width / 2 - x * view.scale, y: frame.height / 2 - y * view.scale });
    apply();
  };
}

function drawGraph(nodes, section) {
  placeNodes(nodes);
  const boxes = nodes.map(boxOf);
  const scene = svg("g", { id: "scene" }, nodes.flatMap((node) => node.inputs.map((input) => edgeBetween(nodes[input], node))), boxes);
  const canvas = svg("svg", { id: "canvas", class: "frame" }, scene);
  const search = html("input", { id: "search", type: "search", placeholder: "Find a name or operator; Enter for the next" });
  const tally = html("span", { id: "tally" }), details = html("pre", { id: "details" }, "Click a node for its details.");
  section.append(search, tally, canvas, details);

  const centre = panAndZoom(canvas, scene);
  centre(0, 240);
  const choose = (chosen) => {
    const node = nodes[chosen];
    boxes.forEach((box, index) => box.classList.toggle("chosen", index === chosen));
    details.textContent = [node.name, `${node.operator} ${node.fields}`, node.type, node.origin].filter(Boolean).join("\n");
  };
  boxes.forEach((box, index) => (box.onclick = () => choose(index)));

  let found = [], turn = 0;
  const visit = () => {
    tally.textContent = found.length > 0 ? `${(turn % found.length) + 1} of ${found.length}` : search.value && "nothing found";
    if (found.length === 0) return;
    const index = found[turn++ % found.length];
    choose(index);
    centre(nodes[index].x, nodes[index].y);
  };
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    const matches = nodes.map((node) => wanted !== "" && `${node.name} ${node.operator} ${node.origin}`.toLowerCase().includes(wanted));
    boxes.forEach((box, index) => box.classList.toggle("found", matches[index]));
    found = matches.flatMap((match, index) => (match ? [index] : []));
    turn = 0;
    visit();
  };
  search.onkeydown = (event) => event.key === "Enter" && visit();
}
