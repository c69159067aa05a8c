// The sentence browser. It draws one page at a time, and users' text only ever goes into textContent.
const PAGE = 25;
const byId = (id) => document.getElementById(id);
const sentences = JSON.parse(byId("data").textContent);
let matches = [];
let first = 0;

function element(className, text = "") {
  return Object.assign(document.createElement("div"), { className, textContent: text });
}

// Each lane maps a token to the span over it. Longer spans lie further from the text.
function lanes(spans) {
  const found = [];
  for (const span of [...spans].sort((a, b) => a[2] - a[1] - (b[2] - b[1]))) {
    const positions = Array.from({ length: span[2] - span[1] }, (_, offset) => span[1] + offset);
    const level = found.findLastIndex((lane) => positions.some((at) => lane.has(at))) + 1;
    found[level] ??= new Map();
    positions.forEach((at) => found[level].set(at, span));
  }
  return found;
}

function bar(lane, at, side) {
  if (!lane.has(at)) return element("bar");
  const [type, start, end, verdict] = lane.get(at);
  const drawn = element(`bar ${side} ${verdict}`, at === start ? type : "");
  drawn.classList.toggle("opens", at === start);
  drawn.classList.toggle("closes", at === end - 1);
  drawn.title = `${side} ${type}: ${verdict.replace("_", " ")}`;
  return drawn;
}

function draw(sentence) {
  const [gold, predicted] = sentence.systems[byId("system").value].map(lanes);
  const words = element("words");
  words.dir = sentence.rtl ? "rtl" : "ltr";
  gold.reverse();
  let latinRun = null; // Latin words in a right-to-left sentence keep their own order.
  sentence.tokens.forEach((token, at) => {
    const word = element("word");
    word.append(...gold.map((lane) => bar(lane, at, "gold")), element("token", token));
    word.append(...predicted.map((lane) => bar(lane, at, "predicted")));
    if (!sentence.rtl || !/^\p{Script=Latin}/u.test(token)) latinRun = null;
    else latinRun ??= words.appendChild(Object.assign(element("words"), { dir: "ltr" }));
    (latinRun ?? words).append(word);
  });
  const drawn = element("sentence");
  drawn.append(element("place", sentence.place), words);
  return drawn;
}

function show(start) {
  first = start;
  const page = matches.slice(first, first + PAGE);
  byId("sentences").replaceChildren(...page.map(draw));
  byId("count").textContent = page.length ? `${first + 1}–${first + page.length} of ${matches.length}` : "none";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matches.length;
}

function filter() {
  const [system, domain, type, error, text] = ["system", "domain", "type", "error", "text"].map((id) => byId(id).value);
  const wanted = ([kind, , , verdict]) =>
    (!type || kind === type) && (!error || verdict === error || (error === "any" && verdict !== "right"));
  matches = sentences.filter(
    (sentence) =>
      (!domain || sentence.domain === domain) &&
      (!(type || error) || sentence.systems[system].flat().some(wanted)) &&
      (!text || sentence.tokens.join(" ").toLowerCase().includes(text.toLowerCase())),
  );
  document.querySelectorAll(".panel").forEach((panel, index) => (panel.hidden = index !== Number(system)));
  show(0);
}

document.addEventListener("input", filter);
byId("previous").addEventListener("click", () => show(first - PAGE));
byId("next").addEventListener("click", () => show(first + PAGE));
filter();
