// Text only ever enters the page as text nodes, so nothing from a model can become markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const commas = (number) => number.toLocaleString("en-US");
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

// A column has a title and a key. `show` formats it, `bar` draws its share of the largest, and a click sorts by it.
function table(rows, columns) {
  const body = html("tbody");
  const alignment = (column) => ({ class: column.bar || column.isNumber ? "number" : "" });
  const tops = columns.map((column) => (column.bar ? largest(rows.map((row) => row[column.key])) || 1 : 0));
  const cell = (row, column, index) => {
    const value = row[column.key];
    const element = html("td", alignment(column), column.show ? column.show(value, row) : column.bar ? commas(value) : value);
    if (index === 0) element.title = value;
    if (column.bar) element.style.background = `linear-gradient(to left, #3b7dd844 ${(100 * value) / tops[index]}%, #0000 0)`;
    return element;
  };
  const draw = (shown) => {
    body.replaceChildren();
    for (const row of shown) body.append(html("tr", {}, columns.map((column, index) => cell(row, column, index))));
  };
  const titles = columns.map((column) => {
    const title = html("th", alignment(column), column.title);
    let sign = column.bar ? 1 : -1;
    title.onclick = () => {
      sign = -sign;
      draw([...rows].sort((a, b) => sign * ((a[column.key] > b[column.key]) - (a[column.key] < b[column.key]))));
    };
    return title;
  });
  draw(rows);
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, titles)), body));
}
