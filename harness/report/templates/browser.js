// The controls, the address and the page always show one view.
const byId = (id) => document.getElementById(id);
const PAGE = 25;
const UNIT = byId("sentences").dataset.unit;
const SYSTEMS = ["system", "versus"];
const FILTERS = ["change", "domain", "document", "kind", "type", "error", "text"];
const CONTROLS = [...SYSTEMS, ...FILTERS];
const sentences = JSON.parse(byId("data").textContent);
const names = [...byId("system").options].map((option) => option.value);
let matches = [];
let first = 0;
// For each system on the page, the drawings by the number of their sentence.
let drawings = [];

const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
const className = (verdict) => [...byId("error").options].find(({ value }) => value === verdict)?.text ?? verdict;
const chosen = (controls) => Object.fromEntries(controls.map((id) => [id, byId(id).value]));
const addressOf = (choices) => `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
const addressed = () => new URLSearchParams(location.hash.slice(1));

// Return what the controls select. A finding is an outcome that passes the filters or, of two systems, a difference.
function view() {
  const choices = chosen(CONTROLS);
  const { system, versus, change, domain, kind, type, error } = choices;
  const shown = [...new Set([system, versus].map((name) => names.indexOf(name)))].filter((at) => at >= 0);
  const isComparing = shown.length > 1;
  const search = searching(choices.text);
  const passes = (outcome) =>
    (!kind || outcome.kind === kind) &&
    (!type || outcome.gold?.[0] === type || outcome.predicted?.[0] === type) &&
    (!error || outcome.verdict === error || (error === "any" && isError(outcome)));
  const passing = (sentence) => shown.flatMap((at) => outcomesOf(sentence, at)).filter(passes);
  const findings = (sentence) => {
    if (isComparing) return differences(sentence, shown).filter(({ outcomes }) => outcomes.some(passes));
    return type || error ? passing(sentence).map((outcome) => ({ outcomes: [outcome] })) : [];
  };
  const isOutlined = (finding) => !isComparing || !["fixed", "new"].includes(change) || finding.change === change;
  const candidates = sentences
    .filter((sentence) => (!domain || sentence.domain === domain) && search.fits(sentence))
    .filter((sentence) => !choices.document || sentence.document === choices.document)
    .map((sentence) => ({ sentence, findings: findings(sentence) }));
  const fits = ({ sentence, findings }) =>
    isComparing && change !== "all" ? findings.some(isOutlined) : !(kind || type || error) || passing(sentence).length;
  return { ...choices, shown, isComparing, search, isOutlined, candidates, fits };
}

// An error with a gold and a predicted side counts once.
function tally({ isComparing, change, type, error }) {
  const byChange = { all: "", fixed: " with a fixed error", new: " with a new error" };
  if (isComparing) return byChange[change] ?? " where they differ";
  const count = matches.reduce((sum, { findings }) => sum + findings.length, 0);
  if (error) return `, with ${counted(count, "error")}`;
  return type ? `, with ${count} of this type` : "";
}

function comparison({ system, versus, candidates }) {
  const changes = candidates.flatMap(({ findings }) => findings.map(({ change }) => change));
  const count = (wanted) => changes.filter((change) => change === wanted).length;
  const [before, after] = [system, versus].map((name) => element("", name, "bdi"));
  const result = ` fixes ${counted(count("fixed"), "error")} and makes ${counted(count("new"), "new error")}.`;
  return ["Compared with ", before, ", ", after, result];
}

function barsOf(sentence, entities, classesOf) {
  const given = ([label, pieces]) => ({ label, pieces, side: "gold", classes: "mention", title: label });
  const onSide = (side) =>
    entities.filter((outcome) => outcome[side]).map((outcome) => {
      const [label, pieces, strayWords] = outcome[side];
      const stray = strayWords === undefined ? "" : ` (it marks "${strayWords}", which is not whole tokens)`;
      const title = `${side} ${label}: ${className(outcome.verdict)}${stray}`;
      return { label, pieces, side, classes: classesOf(outcome), title };
    });
  return [...(sentence.mentions ?? []).map(given), ...onSide("gold"), ...onSide("predicted")];
}

function sideOf(sentence, system, outlined, allBars, now) {
  const classesOf = (outcome) => (outlined.has(outcome) ? `${outcome.verdict} marked` : outcome.verdict);
  const ofKind = (kind) => outcomesOf(sentence, system).filter((outcome) => outcome.kind === kind);
  const drawing = new Drawing(sentence, barsOf(sentence, ofKind("entities"), classesOf), allBars);
  const own = (drawings[system] ??= new Map()).set(sentence.number, drawing);
  for (const at of now.search.tokens(sentence)) drawing.tokens[at].classList.add("found");
  const side = element("side");
  if (now.isComparing) side.append(element(sentence.rtl ? "name over-rtl" : "name", names[system]));
  if (sentence.tokens.length) side.append(drawing.words);
  if (ofKind("relations").length && now.kind !== "entities") {
    side.append(relationTable(sentence, ofKind("relations"), (number) => own.get(number)?.tokens, classesOf));
  }
  return side;
}

const idOf = (id, { search }) => element(search.isId(id) ? "found" : "", id, "bdi");

function documentHeading(sentence, now) {
  const heading = element("document", "Document ", "h3");
  heading.append(idOf(sentence.document, now));
  if (sentence.position[1] > 1) {
    const href = addressOf({ ...chosen(SYSTEMS), change: now.isComparing && "all", document: sentence.document });
    heading.append(" ", Object.assign(element("", `Show all ${sentence.position[1]} sentences`, "a"), { href }));
  }
  return heading;
}

function draw({ sentence, findings }, previous, now) {
  const place = element("place");
  place.append(element("", `${sentence.file}:${sentence.lines[0]}`, "bdi"));
  if (sentence.position) place.append(` · sentence ${sentence.position[0]} of ${sentence.position[1]}`);
  if (sentence.id) place.append(" · id ", idOf(sentence.id, now));
  const outlined = new Set(findings.filter(now.isOutlined).flatMap(({ outcomes }) => outcomes));
  const sides = element("sides");
  const allBars = [];
  sides.append(...now.shown.map((system) => sideOf(sentence, system, outlined, allBars, now)));
  const drawn = element("sentence");
  drawn.append(place, sides);
  const opensDocument = sentence.position && !(previous?.number > sentence.number - sentence.position[0]);
  return opensDocument ? [documentHeading(sentence, now), drawn] : [drawn];
}

const layOutPage = () => layOut(drawings.flatMap((own) => [...own.values()]).filter(({ words }) => words.isConnected));

// Show the page that starts at the sentence numbered `from`, or at the next one that fits.
function show(from) {
  const now = view();
  matches = now.candidates.filter(now.fits);
  first = matches.findIndex(({ sentence }) => sentence.number >= (from ?? 0));
  if (first < 0) first = Math.max(matches.length - PAGE, 0);
  const page = matches.slice(first, first + PAGE);
  document.querySelectorAll(".panel").forEach((panel, at) => (panel.hidden = at !== now.shown[0]));
  byId("change").parentElement.hidden = byId("comparison").hidden = !now.isComparing;
  if (now.isComparing) byId("comparison").replaceChildren(...comparison(now));
  drawings = [];
  byId("sentences").replaceChildren(...page.flatMap((match, at) => draw(match, page[at - 1]?.sentence, now)));
  layOutPage();
  const count = `${first + 1}–${first + page.length} of ${matches.length} ${UNIT}${tally(now)}`;
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".count").textContent = page.length ? count : `No ${UNIT} match.`;
    pager.querySelector(".previous").disabled = first === 0;
    pager.querySelector(".next").disabled = first + PAGE >= matches.length;
  }
  history.replaceState(null, "", addressOf({ ...chosen(CONTROLS), from: from?.toString() }));
}

// The keyboard's focus moves with the view, so that Tab goes on from what can be seen.
function goToSentences(focused = byId("heading")) {
  byId("browser").scrollIntoView();
  focused.focus({ preventScroll: true });
}

function followAddress() {
  const address = addressed();
  for (const id of CONTROLS) {
    byId(id).value = address.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  }
  show(address.get("from") ?? undefined);
}

const addressNamesSentences = () => [...addressed().keys()].some((key) => key !== "system");

function turn(pages, byButton) {
  const start = Math.max(first + pages * PAGE, 0);
  if (start === first || start >= matches.length) return;
  show(matches[start].sentence.number);
  const button = document.querySelector(pages > 0 ? ".next" : ".previous");
  goToSentences(byButton && !button.disabled ? button : undefined);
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
  show(SYSTEMS.includes(target.id) ? (addressed().get("from") ?? undefined) : undefined);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches(".previous, .next")) turn(target.matches(".next") ? 1 : -1, true);
  if (target.dataset.format) save(target.closest("figure").querySelector("img"), target.dataset.format);
  if (target.id === "jump") {
    show(addressed().get("from") ?? 0);
    goToSentences();
  }
  if (target.id === "clear") {
    for (const id of FILTERS) byId(id).value = "";
    show(0);
  }
});
document.addEventListener("keydown", (event) => {
  const pages = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (pages && !hasModifier && !event.target.matches("input, select, .scroll")) turn(pages);
});
// After Back a browser may put old values into the controls, later than this script has run. It also restores the
// place on the page, which is then left alone.
for (const name of ["pageshow", "hashchange"]) {
  addEventListener(name, () => {
    followAddress();
    if (addressNamesSentences() && (name === "hashchange" || !scrollY)) goToSentences();
  });
}
addEventListener("resize", layOutPage);
followAddress();
