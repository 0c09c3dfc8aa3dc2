// Words and figures.

const clamp = (x, low, high) => Math.max(low, Math.min(high, x));
const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);
const UNKNOWN = "–";

// visible drops a terminal's colour codes, and shows the characters that would
// otherwise hide or reorder the text around them.
function visible(text) {
  return text
    .replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[\x00-\x08\x0b-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16)}`);
}

const brief = (text, limit) => (text.length > limit ? `${text.slice(0, limit)}…` : text);
const number = new Intl.NumberFormat("en").format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const round = (x) => String(x >= 100 ? Math.round(x) : Number(x.toPrecision(3)));
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const lastLine = (text) => visible(text).trimEnd().split("\n").at(-1);
const percent = (share) => (!share ? UNKNOWN : share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`);

// Times are in microseconds.
const SECOND = 1e6, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

function duration(time) {
  if (!time) return UNKNOWN;
  if (time < 999.5) return `${round(time)} µs`;
  if (time < 999500) return `${round(time / 1000)} ms`;
  if (time < 59.95 * SECOND) return `${round(time / SECOND)} s`;
  const [big, small, bigName, smallName] =
    time < HOUR ? [MINUTE, SECOND, "m", "s"] : time < 2 * DAY ? [HOUR, MINUTE, "h", "m"] : [DAY, HOUR, "d", "h"];
  const whole = Math.round(time / small) * small;
  return `${Math.floor(whole / big)}${bigName} ${String((whole % big) / small).padStart(2, "0")}${smallName}`;
}

// clock writes a time since the start, exact enough to tell times a step apart.
function clock(time, step) {
  if (time < 0) return `−${clock(-time, step)}`;
  const digits = clamp(Math.ceil(-Math.log10(step / SECOND)), 0, 6);
  const unit = 10 ** (6 - digits), whole = Math.round(time / unit) * unit;
  const parts = [
    [Math.floor(whole / DAY), "d"],
    [Math.floor((whole % DAY) / HOUR), "h"],
    [Math.floor((whole % HOUR) / MINUTE), "m"],
    [(whole % MINUTE) / SECOND, "s"],
  ];
  return parts.filter(([n]) => n).map((part) => part.join("")).join(" ") || "0";
}

const dateTime = (text) => text && new Date(text).toLocaleString("en-GB", {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});

function bytes(size) {
  if (!size) return UNKNOWN;
  const power = clamp(Math.floor(Math.log2(size) / 10), 0, 4);
  return `${round(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
