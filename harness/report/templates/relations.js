// A sentence's relations as a table: the two mentions, with gold's label beside the predicted one.
// Users' text only ever goes into textContent.

// In the shape of a span, so that the filters treat both alike. An error's two sides share their last item.
function relationMark(row, side) {
  const ends = [row.head, row.tail].map((end) => `${end.reach}:${end.pieces}`);
  const own = side === "predicted" && row.reversed ? [...ends].reverse() : ends;
  return [row[side], ...own, row.verdict, [row.gold, row.predicted, ...ends].join("|")];
}

function mentionCell(end) {
  const cell = element("", "", "td");
  cell.append(element("", end.text, "bdi"));
  if (end.reach) cell.append(" ", element("faint", `(${end.reach} sentence${end.reach === 1 ? "" : "s"} later)`, "span"));
  return cell;
}

function labelCell(row, side, isMarked) {
  const cell = element("", "", "td");
  if (!row[side]) cell.append(element("faint", "none", "span"));
  else cell.append(element(`key ${row.verdict}${isMarked(row, side) ? " marked" : ""}`, row[side], "bdi"));
  if (side === "predicted" && row.reversed) cell.append(" ", element("faint", "reversed", "span"));
  return cell;
}

function relationTable(rows, tokens, isMarked) {
  const table = element("relations", "", "table");
  const titles = ["Head", "Tail", "Gold", "Predicted", "Error"].map((title) => element("", title, "th"));
  table.createTHead().insertRow().append(...titles);
  const body = table.createTBody();
  for (const row of rows) {
    const line = Object.assign(body.insertRow(), { tabIndex: 0 });
    const error = element("faint", row.verdict === "right" ? "" : row.verdict.replace("_", " "), "td");
    line.append(mentionCell(row.head), mentionCell(row.tail));
    line.append(labelCell(row, "gold", isMarked), labelCell(row, "predicted", isMarked), error);
    const here = [row.head, row.tail].filter((end) => !end.reach).flatMap((end) => end.pieces);
    const point = (isOn) => () => here.flatMap((piece) => tokens.slice(...piece)).forEach((token) => token.classList.toggle("pointed", isOn));
    Object.assign(line, { onmouseenter: point(true), onfocus: point(true), onmouseleave: point(false), onblur: point(false) });
  }
  const scroll = element("scroll");
  scroll.append(table);
  return scroll;
}
