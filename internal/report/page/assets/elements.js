// The pieces that the page is built of. All text enters the document through el.

const $ = (id) => document.getElementById(id);

// el makes an element from "tag.class.class". Children that are falsy are left out.
function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

// cut shows text on one line, and the whole of it on hover.
const cut = (kind, text) => Object.assign(el(`${kind}.cut`, text), { title: visible(text) });
const empty = (text) => el("p.empty", text);
const button = (label, onclick, kind = "") => Object.assign(el(`button${kind}`, label), { type: "button", onclick });

// facts lists the pairs of a name and a value whose value is known.
const facts = (pairs) =>
  el("dl", pairs.filter(([, value]) => value && value !== UNKNOWN).flatMap(([name, value]) => [el("dt", name), el("dd", value)]));

// choices fills a select with names, whose values are their indices.
function choices(select, names) {
  select.replaceChildren(...names.map((name, i) => Object.assign(el("option", brief(name, 40)), { value: i })));
}

// tableRow gives each cell its head, which a narrow screen shows beside it.
function tableRow(heads, cells) {
  return el("tr", cells.map((content, i) => {
    const td = el("td", content);
    td.dataset.label = heads[i];
    td.classList.toggle("unknown", td.textContent === UNKNOWN);
    return td;
  }));
}

const table = (heads, rows) =>
  el("table", el("thead", el("tr", heads.map((head) => el("th", head)))), el("tbody", rows.map((cells) => tableRow(heads, cells))));

function meter(share, colour, offset = 0) {
  const style = { width: `${100 * clamp(share, 0, 1)}%`, marginLeft: `${100 * offset}%`, background: colour };
  return share > 0 && el("div.meter", styled(el("i"), style));
}

// expandable lists the first few items, and the others on request.
function expandable(items, show) {
  const FEW = 5, MANY = 500;
  const list = el("ul.list");
  const add = (size) => {
    list.append(...items.slice(list.children.length, list.children.length + size).map((item) => el("li", show(item))));
    const left = items.length - list.children.length;
    more.textContent = left > MANY ? `List ${MANY} more of ${number(left)}` : `List all ${number(items.length)}`;
    more.hidden = !left;
  };
  const more = button("", () => {
    const next = list.children.length;
    add(MANY);
    list.children[next].querySelector("button")?.focus(); // as this button may have gone
  }, ".more");
  add(FEW);
  return el("div", list, more);
}

// pasteLine shows a line with a button that copies it.
function pasteLine(line) {
  const code = el("code.paste", line);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code); // for Ctrl-C, where a viewer withholds the clipboard
    try {
      await navigator.clipboard.writeText(line);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
    setTimeout(() => { copy.textContent = "Copy"; }, 1500);
  });
  return el("div.row", code, copy);
}

// stepList shows advice, and commands under what they do.
const stepList = (steps) => steps?.length && el("div.steps", steps.map(({ Text, Command }) =>
  (Command ? el("div", el("small", Text), pasteLine(Command)) : el("p.advice", sentence(Text)))));

// outputBox opens at the end of its text, where the error is.
const outputBox = (text) => Object.assign(el("div.output", el("pre", text.trimEnd())), { tabIndex: 0 });
