// Drawing one sentence. The browser lays out the words, and the bars are then put where the words have landed.
// Users' text only ever goes into textContent.
const LANE = 18;

function element(className, text = "", tag = "div") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

// Each span's distance from the text. Longer spans lie further out.
function lanes(spans, side) {
  const heights = [];
  const length = ([, start, end, verdict]) => (verdict === "mention" ? 0 : 1e6) + end - start;
  return [...spans].sort((a, b) => length(a) - length(b)).map((span) => {
    const [, start, end] = span;
    let lane = 0;
    for (let at = start; at < end; at++) lane = Math.max(lane, heights[at] ?? 0);
    for (let at = start; at < end; at++) heights[at] = lane + 1;
    return { span, side, lane };
  });
}

// A run that goes against its surroundings is isolated, so that it also wraps in reading order.
function wordsOf(sentence, bars) {
  const words = Object.assign(element("words"), { dir: sentence.rtl ? "rtl" : "ltr" });
  const open = [{ into: words, end: Infinity }];
  const runs = [...sentence.runs].reverse();
  const tokens = sentence.tokens.map((text, at) => {
    while (open.at(-1).end <= at) open.pop();
    while (runs.at(-1)?.[0] === at) {
      const { into } = open.at(-1);
      const run = Object.assign(element("run", "", "span"), { dir: into.dir === "rtl" ? "ltr" : "rtl" });
      open.push({ into: into.appendChild(run), end: runs.pop()[1] });
    }
    const token = open.at(-1).into.appendChild(element("token", text, "span"));
    if (/\p{L}/u.test(text)) token.dir = "auto";
    return token;
  });
  for (const { span: [type, start, end] } of bars) {
    const share = (7.5 * type.length + 6) / (end - start); // room for the label
    for (const token of tokens.slice(start, end)) {
      token.style.minWidth = `${Math.min(Math.max(share, parseFloat(token.style.minWidth) || 0), 280)}px`;
    }
  }
  for (const side of ["gold", "predicted"]) {
    const count = bars.reduce((most, bar) => Math.max(most, bar.side === side ? bar.lane + 1 : 0), 0);
    words.style.setProperty(`--${side}`, `${count * LANE}px`);
  }
  return { words, tokens };
}

// `marked` tells which spans stand out. The result's `measure` returns what draws the bars, so a page is laid out once.
function drawing(sentence, [gold, predicted], marked) {
  const bars = [...lanes([...sentence.mentions, ...gold], "gold"), ...lanes(predicted, "predicted")];
  const { words, tokens } = wordsOf(sentence, bars);
  const measure = () => {
    const origin = words.getBoundingClientRect();
    const boxes = tokens.map((token) => token.getBoundingClientRect());
    return () => {
      words.querySelectorAll(".bar").forEach((bar) => bar.remove());
      for (const bar of bars) words.append(...pieces(bar, boxes, origin, marked(bar.span, bar.side)));
    };
  };
  return { words, tokens, measure };
}

// One labelled piece per line. Where another word falls between a span's own, the bar thins to a thread.
function pieces({ span: [type, start, end, verdict], side, lane }, boxes, origin, isMarked) {
  const tops = [...new Set(boxes.slice(start, end).map((box) => Math.round(box.top)))];
  return tops.map((top) => {
    const own = boxes.slice(start, end).filter((box) => Math.round(box.top) === top).sort((a, b) => a.left - b.left);
    const bar = element(`bar ${side} ${verdict}${isMarked ? " marked" : ""}`);
    bar.title = `${side} ${type}: ${verdict.replace("_", " ")}`;
    const y = side === "gold" ? top - (lane + 1) * LANE : own[0].bottom + lane * LANE + 2;
    const left = own[0].left + 1;
    Object.assign(bar.style, { top: `${y - origin.top}px`, left: `${left - origin.left}px` });
    bar.style.width = `${own.at(-1).right - 1 - left}px`;
    own.slice(1).forEach((box, at) => {
      if (box.left - own[at].right < 2) return;
      const { style } = bar.appendChild(element("gap"));
      Object.assign(style, { left: `${own[at].right - left}px`, width: `${box.left - own[at].right}px` });
    });
    bar.append(element("label", type, "bdi"));
    return bar;
  });
}
