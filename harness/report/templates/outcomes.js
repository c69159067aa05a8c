// What became of each entity and relation, and where two systems differ. sentences.py describes the lists.
const RIGHT = "right";

// Return one system's outcomes in a sentence. They are made once, so that two calls give the same objects.
function outcomesOf(sentence, system) {
  const ofKind = (kind) =>
    (sentence[kind]?.[system] ?? []).map(([verdict, gold, predicted = gold]) => ({ kind, verdict, gold, predicted }));
  return ((sentence.outcomes ??= [])[system] ??= [...ofKind("entities"), ...ofKind("relations")]);
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const isError = (outcome) => Boolean(outcome) && outcome.verdict !== RIGHT;

// Return a difference for each gold answer that two systems answer differently, and for each spurious answer that only
// one of them gives. Its `change` says whether the second system has "fixed" an error, or made a "new" one.
function findDifferences(sentence, systems) {
  const [first, second] = systems.map((system) => outcomesOf(sentence, system));
  const onlyIn = (own, other) =>
    own.filter(({ gold, predicted }) => !gold && !other.some((theirs) => isSame(theirs.predicted, predicted)));
  const byGold = new Map(second.map((outcome) => [JSON.stringify(outcome.gold), outcome]));
  const couples = [
    ...first.filter(({ gold }) => gold).map((outcome) => [outcome, byGold.get(JSON.stringify(outcome.gold))]),
    ...onlyIn(first, second).map((outcome) => [outcome, null]),
    ...onlyIn(second, first).map((outcome) => [null, outcome]),
  ];
  return couples
    .filter((couple) => couple.some(isError))
    .filter(([before, after]) => !isSame(before?.predicted, after?.predicted))
    .map(([before, after]) => {
      const change = !isError(after) ? "fixed" : !isError(before) ? "new" : "other";
      return { outcomes: [before, after].filter(Boolean), change };
    });
}

// They are kept, since each key that is typed into the search asks for those of every sentence again.
const differences = (sentence, systems) =>
  ((sentence.differences ??= {})[systems] ??= findDifferences(sentence, systems));
