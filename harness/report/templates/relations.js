// A sentence's relations as a table: the two mentions, with the gold label beside the predicted one.
// Users' text only ever goes into textContent.

// A mention in another sentence comes with that sentence, which the filters may have left off the page.
function mentionCell([number, pieces, words], sentence) {
  const cell = element("", "", "td");
  cell.append(element("", words, "bdi"));
  if (!pieces.length && sentence.tokens.length) cell.append(" ", element("absent", "(not in the sentence)", "span"));
  const other = sentences[number];
  if (other && other !== sentence) {
    const { text, tokens } = textOf(other);
    for (const at of numbersIn(pieces)) tokens[at]?.classList.add("found");
    const distance = counted(Math.abs(number - sentence.number), "sentence");
    const summary = element("", `${distance} ${number > sentence.number ? "later" : "earlier"}`, "summary");
    cell.appendChild(element("elsewhere", "", "details")).append(summary, text);
  }
  return cell;
}

function labelCell(relation, classes) {
  const cell = element("", "", "td");
  cell.append(relation?.[0] ? element(`key ${classes}`, relation[0], "bdi") : element("faint", "none", "span"));
  return cell;
}

// Only one relation is pointed at, whether by the mouse or by the keyboard.
function pointAt(tokens) {
  for (const token of document.querySelectorAll(".pointed")) token.classList.remove("pointed");
  for (const token of tokens) token?.classList.add("pointed");
}

// `tokensAt` gives the drawn tokens of the sentence with a number, and `classesOf` the classes of an outcome's labels.
function relationTable(sentence, outcomes, tokensAt, classesOf) {
  const table = element("relations", "", "table");
  const roles = UNIT === "pairs" ? ["Subject", "Object"] : ["Head", "Tail"];
  const titles = [...roles, "Gold", "Predicted", "Error"].map((title) => element("", title, "th"));
  table.createTHead().insertRow().append(...titles);
  const body = table.createTBody();
  for (const outcome of outcomes) {
    const { gold, predicted, verdict } = outcome;
    const [, ...ends] = gold ?? predicted;
    const labels = [gold, predicted].map((relation) => labelCell(relation, classesOf(outcome)));
    if (predicted && !isSame(predicted.slice(1), ends)) labels[1].append(" ", element("faint", "reversed", "span"));
    const error = element("faint", isError(outcome) ? className(verdict) : "", "td");
    const row = Object.assign(body.insertRow(), { tabIndex: 0 });
    row.append(...ends.map((end) => mentionCell(end, sentence)), ...labels, error);
    row.onmouseenter = row.onfocus = () =>
      pointAt(ends.flatMap(([number, pieces]) => numbersIn(pieces).map((at) => tokensAt(number)?.[at])));
    row.onmouseleave = row.onblur = () => pointAt([]);
  }
  return table;
}
