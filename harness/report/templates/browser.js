// The controls, the address and the page always show one view.
const PAGE = 25;
const CONTROLS = ["system", "versus", "domain", "type", "error", "text"];
const byId = (id) => document.getElementById(id);
const sentences = JSON.parse(byId("data").textContent);
const names = [...byId("system").options].map((option) => option.value);
let matches = [];
let first = 0;
let drawings = [];

// As people type it: without capitals, vowel marks, hamzas, tatweel or spaces.
const LETTERS = { "ى": "ي", "ة": "ه", "ٱ": "ا" };
function plain(text) {
  const bare = text.normalize("NFKD").toLowerCase().replace(/[\p{Mn}\p{Cf}\sـ]/gu, "");
  return bare.replace(/[ىةٱ]/g, (letter) => LETTERS[letter]);
}

function searching(text) {
  const wanted = plain(text);
  const [, file, line] = /^(?:.*[/\\])?(.*):(\d+)$/.exec(text.trim()) ?? [];
  const isAt = ({ file: own, lines }) => plain(own).endsWith(plain(file)) && lines[0] <= line && line <= lines[1];
  return (sentence) =>
    !wanted || (line && isAt(sentence)) || (sentence.plain ??= plain(sentence.tokens.join(""))).includes(wanted);
}

// One system's gold and predicted marks in a sentence. A relation has its two mentions where a span has its start and end.
function marks(sentence, at) {
  const rows = sentence.relations?.[at] ?? [];
  const side = (name) => rows.filter((row) => row[name]).map((row) => relationMark(row, name));
  const [gold, predicted] = sentence.systems[at];
  return [[...gold, ...side("gold")], [...predicted, ...side("predicted")]];
}

function view() {
  const { system, versus, domain, type, error, text } = Object.fromEntries(CONTROLS.map((id) => [id, byId(id).value]));
  const shown = [system, versus].map((name) => names.indexOf(name)).filter((at, n, both) => at >= 0 && both.indexOf(at) === n);
  const wanted = ([kind, , , verdict]) =>
    (!type || kind === type) && (!error || verdict === error || (error === "any" && verdict !== "right"));
  const key = (span) => span.slice(0, 3).join("|");
  // What one of the two systems predicts and the other does not.
  const differs = (sentence, at, span) =>
    !marks(sentence, shown.find((other) => other !== at))[1].some((theirs) => key(theirs) === key(span));
  const marked = (sentence, at, span, side) =>
    span[3] !== "mention" &&
    (type || error ? wanted(span) : shown.length > 1 && side === "predicted" && differs(sentence, at, span));
  const hasText = searching(text);
  const fits = (sentence) =>
    (!domain || sentence.domain === domain) &&
    (!(type || error) || shown.some((at) => marks(sentence, at).flat().some(wanted))) &&
    (shown.length < 2 ||
      shown.some((at) => marks(sentence, at)[1].some((s) => (!type || s[0] === type) && differs(sentence, at, s)))) &&
    hasText(sentence);
  return { shown, marked, fits, wanted: (type || error) && wanted, error };
}

// An error with a gold and a predicted side counts once, as in the table of error classes.
function tally({ shown, wanted, error }) {
  if (shown.length > 1) return " where they differ";
  if (!wanted) return "";
  const key = (span) => span[4] ?? span.join();
  const distinct = (sentence) => new Set(marks(sentence, shown[0]).flat().filter(wanted).map(key)).size;
  const count = matches.reduce((sum, sentence) => sum + distinct(sentence), 0);
  const thing = sentences.some((sentence) => sentence.relations) ? "annotation" : "span";
  return `, with ${count} ${error ? "error" : thing}${count === 1 ? "" : "s"}`;
}

function draw(sentence, { shown, marked }) {
  const drawn = element("sentence");
  const sides = element("sides");
  for (const at of shown) {
    drawings.push(drawing(sentence, sentence.systems[at], (span, side) => marked(sentence, at, span, side)));
    const side = sides.appendChild(element("side"));
    if (shown.length > 1) side.append(element("name", names[at], "bdi"));
    side.append(drawings.at(-1).words);
    const rows = sentence.relations?.[at] ?? [];
    const isMarked = (row, name) => marked(sentence, at, relationMark(row, name), name);
    if (rows.length) side.append(relationTable(rows, drawings.at(-1).tokens, isMarked));
  }
  drawn.append(element("place", `${sentence.file}:${sentence.lines[0]}`), sides);
  return drawn;
}

function placeBars() {
  drawings.map((one) => one.measure()).forEach((place) => place());
}

// From the sentence numbered `from`, or the next one that fits.
function show(from) {
  const now = view();
  matches = sentences.filter(now.fits);
  first = matches.findIndex((sentence) => sentence.number >= from);
  if (first < 0) first = Math.max(matches.length - PAGE, 0);
  const page = matches.slice(first, first + PAGE);
  drawings = [];
  document.querySelectorAll(".panel").forEach((panel, at) => (panel.hidden = at !== now.shown[0]));
  byId("sentences").replaceChildren(...page.map((sentence) => draw(sentence, now)));
  placeBars();
  const unit = byId("sentences").dataset.unit;
  const count = `${first + 1}–${first + page.length} of ${matches.length} ${unit}${tally(now)}`;
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".count").textContent = page.length ? count : "none";
    pager.querySelector(".previous").disabled = first === 0;
    pager.querySelector(".next").disabled = first + PAGE >= matches.length;
  }
  const address = new URLSearchParams(CONTROLS.map((id) => [id, byId(id).value]).filter(([, value]) => value));
  if (from) address.set("from", from);
  history.replaceState(null, "", `#${address}`);
}

const addressed = () => new URLSearchParams(location.hash.slice(1));

function followAddress() {
  const address = addressed();
  for (const id of CONTROLS) {
    byId(id).value = address.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  }
  show(Number(address.get("from")) || 0);
}

function turn(pages) {
  const start = Math.max(first + pages * PAGE, 0);
  if (start === first || start >= matches.length) return;
  show(start && matches[start].number);
  byId("browser").scrollIntoView();
}

// Four times the screen's resolution is enough for print.
function save(image, format) {
  const link = Object.assign(document.createElement("a"), { href: image.src });
  link.download = `${image.alt.replace(/[^\p{L}\p{N}.-]+/gu, "-").replace(/-$/, "")}.${format}`;
  if (format === "png") {
    const scale = Math.min(4, 8000 / Math.max(image.naturalWidth, image.naturalHeight));
    const canvas = document.createElement("canvas");
    Object.assign(canvas, { width: scale * image.naturalWidth, height: scale * image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    link.href = canvas.toDataURL();
  }
  link.click();
}

sentences.forEach((sentence, number) => (sentence.number = number));
document.addEventListener("input", ({ target }) => {
  show(["system", "versus"].includes(target.id) ? Number(addressed().get("from")) || 0 : 0);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches(".previous, .next")) turn(target.matches(".next") ? 1 : -1);
  if (target.dataset.format) save(target.closest("figure").querySelector("img"), target.dataset.format);
  if (target.id === "jump") byId("browser").scrollIntoView();
});
document.addEventListener("keydown", (event) => {
  const pages = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const isBusy = event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select, .scroll");
  if (pages && !isBusy) turn(pages);
});
// After Back a browser may put old values into the controls, later than this script has run.
for (const event of ["pageshow", "hashchange"]) addEventListener(event, followAddress);
addEventListener("resize", placeBars);
followAddress();
