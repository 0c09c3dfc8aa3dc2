// A table of any length that sorts by its columns. Only one page of it is in the document.

const PAGE = 20;
const collate = new Intl.Collator("en", { numeric: true }).compare;

// sortedBy puts numbers before text, and NaN and what is missing last in either direction.
function sortedBy(rows, keyOf, direction) {
  const keys = rows.map(keyOf);
  const ranks = keys.map((key) => (key === undefined ? 3 : typeof key === "string" ? 1 : Number.isNaN(key) ? 2 : 0));
  const compare = (a, b) => (ranks[a] === 1 ? collate(keys[a], keys[b]) : (keys[a] > keys[b]) - (keys[a] < keys[b]));
  return [...rows.keys()].sort((a, b) => ranks[a] - ranks[b] || direction * compare(a, b)).map((i) => rows[i]);
}

class Grid {
  // A column has a head, and a cell and a key for a row. It sorts upwards first, unless its direction is -1.
  constructor(parent, columns, open) {
    Object.assign(this, { columns, open, body: el("tbody"), place: el("p") });
    this.heads = columns.map((column, i) => el("th", button(cut("span", column.head), () => this.sort(i), ".link")));
    this.heads.forEach((head, i) => { head.dataset.label = columns[i].head; });
    this.place.ariaLive = "polite";
    this.back = button("Previous", () => this.turn(this.first - PAGE));
    this.on = button("Next", () => this.turn(this.first + PAGE));
    parent.replaceChildren(
      el("div.scroll", el("table.grid", el("thead", el("tr", this.heads)), this.body)),
      el("div.foot", this.place, el("div.controls", this.back, this.on)));
  }

  show(rows) {
    this.given = rows;
    this.rows = this.by ? sortedBy(rows, this.by.key, this.direction) : rows;
    this.turn(0);
  }

  sort(index) {
    const column = this.columns[index];
    this.direction = this.by === column ? -this.direction : column.direction ?? 1;
    this.by = column;
    this.heads.forEach((head, i) => { head.ariaSort = i !== index ? null : this.direction > 0 ? "ascending" : "descending"; });
    this.show(this.given);
  }

  turn(first) {
    const { rows, columns } = this, heads = columns.map((column) => column.head);
    if (first < 0 || (first && first >= rows.length)) return;
    this.first = first;
    const page = rows.slice(first, first + PAGE);
    this.body.replaceChildren(...page.map((row) => {
      const tr = tableRow(heads, columns.map((column) => column.cell(row)));
      tr.onclick = (event) => event.target.closest("button") || !getSelection().isCollapsed || this.open(row);
      return tr;
    }));
    this.place.textContent = rows.length ? `${number(first + 1)} to ${number(first + page.length)} of ${number(rows.length)}` : "No task matches.";
    // A disabled button would drop the keyboard's focus.
    this.back.ariaDisabled = !first;
    this.on.ariaDisabled = first + PAGE >= rows.length;
    this.back.hidden = this.on.hidden = rows.length <= PAGE;
  }
}
