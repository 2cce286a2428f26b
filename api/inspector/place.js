// Where the reader was on each entry of the tab's history, so that Back and a refresh return there.

const places = new Map();
history.scrollRestoration = "manual";

/** {scroll, rows, open}: the rows loaded of each list, and the folds that are open, each by its name. */
export function here() {
  if (!history.state) history.replaceState(Math.random(), "");
  if (!places.has(history.state)) places.set(history.state, { scroll: null, rows: {}, open: new Set() });
  return places.get(history.state);
}
