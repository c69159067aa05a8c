// Drawing one sentence. Its words are ordinary text, which can be copied and found. The browser lays them out, and the
// bars are then put where the words have landed. Users' text only ever goes into textContent.

// In pixels: a line of a label, the space around a label, the space between two bars, and a line of words.
const LABEL_LINE = 16;
const LABEL_MARGIN = 12;
const BAR_GAP = 3;
const WORDS_LINE = 36;

function element(className, text = "", tag = "div") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

const numbersIn = (pieces) =>
  pieces.flatMap(([start, end]) => Array.from({ length: end - start }, (_, n) => start + n));

const extent = ({ pieces }) => numbersIn([[pieces[0][0], pieces.at(-1)[1]]]);

// Give each bar its distance from the text. Longer spans lie further out.
function inLanes(bars) {
  const heights = [];
  return [...bars].sort((a, b) => extent(a).length - extent(b).length).map((bar) => {
    const lane = extent(bar).reduce((highest, at) => Math.max(highest, heights[at] ?? 0), 0);
    for (const at of extent(bar)) heights[at] = lane + 1;
    return { ...bar, lane };
  });
}

// A run that goes against its surroundings is isolated, so that it also wraps in reading order.
function textOf(sentence) {
  const text = Object.assign(element("text"), { dir: sentence.rtl ? "rtl" : "ltr" });
  const open = [{ into: text, end: Infinity }];
  const runs = [...sentence.runs].reverse();
  const unspaced = new Set(sentence.unspaced);
  const tokens = sentence.tokens.map((word, at) => {
    while (open.at(-1).end <= at) open.pop();
    if (at && !unspaced.has(at)) open.at(-1).into.append(" ");
    while (runs.at(-1)?.[0] === at) {
      const { into } = open.at(-1);
      const run = Object.assign(element("run", "", "span"), { dir: into.dir === "rtl" ? "ltr" : "rtl" });
      open.push({ into: into.appendChild(run), end: runs.pop()[1] });
    }
    const room = open.at(-1).into.appendChild(element("room", "", "span"));
    const token = room.appendChild(element("token", word, "span"));
    if (/\p{L}/u.test(word)) token.dir = "auto";
    return token;
  });
  return { text, tokens };
}

// A bar has a `label`, its `pieces`, a `side` ("gold" or "predicted"), its `classes` and a `title`.
// The drawings of one sentence share `allBars` and make room for all of them, so that their words line up.
// Reading and changing the layout are separate methods, so that a page of sentences is laid out twice in all.
class Drawing {
  constructor(sentence, bars, allBars) {
    Object.assign(this, textOf(sentence), { allBars });
    this.bars = ["gold", "predicted"].flatMap((side) => inLanes(bars.filter((bar) => bar.side === side)));
    allBars.push(...this.bars);
    this.layer = Object.assign(element("bars"), { dir: this.text.dir });
    this.words = element("words");
    this.words.append(this.text, this.layer);
  }

  measureRoom() {
    const fontOf = (part) => {
      const { fontWeight, fontSize, fontFamily } = getComputedStyle(part);
      return `${fontWeight} ${fontSize} ${fontFamily}`;
    };
    const [textFont, labelFont] = [this.text, this.layer].map(fontOf);
    this.width = this.words.clientWidth;
    this.tokenWidths = this.tokens.map((token) => widthOf(token.textContent, textFont));
    for (const bar of this.bars) bar.labelWidth = widthOf(bar.label, labelFont) + LABEL_MARGIN;
  }

  // Put space around a span that is narrower than its label.
  widenSpans() {
    const [before, after] = [this.tokens.map(() => 0), this.tokens.map(() => 0)];
    for (const bar of this.allBars) {
      const own = numbersIn(bar.pieces.slice(0, 1));
      const width = own.reduce((sum, at) => sum + before[at] + this.tokenWidths[at] + after[at], 0);
      const lacking = Math.max(Math.min(bar.labelWidth, this.width - 2) - width, 0);
      before[own[0]] += lacking / 2;
      after[own.at(-1)] += lacking / 2;
    }
    this.tokens.forEach((token, at) => (token.style.paddingInline = `${before[at]}px ${after[at]}px`));
  }

  // Make each line as tall as its bars need. A token's room is shifted towards the side with more bars, and the token
  // is shifted back. A label that is wider than the page takes several lines.
  partLines() {
    const widest = this.allBars.reduce((most, bar) => Math.max(most, bar.labelWidth), 1);
    this.laneHeight = BAR_GAP + LABEL_LINE * Math.ceil(widest / (this.width - 3 * LABEL_MARGIN));
    const heights = this.tokens.map(() => ({ gold: 0, predicted: 0 }));
    for (const bar of this.allBars) {
      for (const own of extent(bar).map((at) => heights[at])) {
        own[bar.side] = Math.max(own[bar.side], (bar.lane + 1) * this.laneHeight);
      }
    }
    heights.forEach(({ gold, predicted }, at) => {
      const shift = Math.round((gold - predicted) / 2);
      place(this.tokens[at].parentElement, { lineHeight: gold + WORDS_LINE + predicted, verticalAlign: shift });
      place(this.tokens[at], { verticalAlign: -shift });
    });
  }

  // A long token has a box on each of its lines.
  measureWords() {
    const origin = this.words.getBoundingClientRect();
    this.boxes = this.tokens.flatMap((token, at) =>
      [...token.getClientRects()].map(({ left, right, top, bottom }) => ({
        at,
        left: left - origin.left,
        right: right - origin.left,
        top: Math.round(top - origin.top),
        bottom: bottom - origin.top,
      })),
    );
  }

  drawBars() {
    this.layer.replaceChildren(...this.bars.flatMap((bar) => this.partsOf(bar)));
  }

  // Return a labelled part for each line of a span. Its open ends show that it goes on.
  partsOf(bar) {
    const own = new Set(numbersIn(bar.pieces));
    const tops = [...new Set(this.boxes.filter(({ at }) => own.has(at)).map(({ top }) => top))].sort((a, b) => a - b);
    const lines = tops.map((top) => this.boxes.filter((box) => box.top === top).sort((a, b) => a.left - b.left));
    const stretches = lines.map((line) => stretchesOf(line, own));
    const widths = stretches.map((line) => line.at(-1).right - line[0].left);
    return stretches.map((line, number) => {
      const part = Object.assign(element(`bar ${bar.side} ${bar.classes}`), { title: bar.title });
      part.classList.toggle("continued", number > 0);
      part.classList.toggle("continues", number < lines.length - 1);
      // The widest part always has room for the whole label, and for the dots at an open end.
      const needed = bar.labelWidth + (lines.length > 1 ? 2 * LABEL_MARGIN : 0);
      const isWidest = number === widths.indexOf(Math.max(...widths));
      const width = Math.min(Math.max(widths[number], isWidest ? needed : 0), this.width);
      const left = Math.max(Math.min(line[0].left, this.width - width), 0);
      const distance = bar.lane * this.laneHeight;
      const top = bar.side === "gold" ? line[0].top - distance - this.laneHeight : line[0].bottom + distance + BAR_GAP;
      place(part, { left, top, width, height: this.laneHeight - BAR_GAP });
      line.slice(1).forEach((stretch, at) => {
        place(part.appendChild(element("gap")), { left: line[at].right - left, width: stretch.left - line[at].right });
      });
      part.append(element(isWidest ? "label" : "label repeated", bar.label, "bdi"));
      return part;
    });
  }
}

// Join the neighbouring boxes of a span's `own` tokens on one line. Other words lie between two stretches if the
// entity is discontinuous, or if its words run in both directions.
function stretchesOf(line, own) {
  const stretches = [];
  line.forEach((box, number) => {
    if (!own.has(box.at)) return;
    if (own.has(line[number - 1]?.at)) stretches.at(-1).right = box.right;
    else stretches.push({ ...box });
  });
  return stretches;
}

function place(part, pixels) {
  for (const [name, value] of Object.entries(pixels)) part.style[name] = `${value}px`;
}

function layOut(drawings) {
  for (const step of ["measureRoom", "widenSpans", "partLines", "measureWords", "drawBars"]) {
    for (const drawing of drawings) drawing[step]();
  }
}
