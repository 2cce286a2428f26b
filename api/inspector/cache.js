// What the provider's cache could serve of a request, and why not more.

import { diff } from "./diff.js";
import { count, duration, figure, h, link } from "./dom.js";
import { blocksOf } from "./zones.js";

const REBUILDS = {
  caller: "the caller changed the system text, tools, model or format",
  pinned: "a pinned memory changed",
  recalled: "a recalled memory changed",
  summary: "the summary changed",
  history: "an earlier turn changed",
  ceiling: "history reached its ceiling",
  budget: "the memory budget was full or changed",
  collections: "the request names other collections",
  scopes: "the request names other scopes",
  placeholder: "a placeholder was filled",
  upgrade: "Foreword was upgraded",
};
const LIFETIMES = { "5m": 300, "1h": 3600 };

export const lifetime = (block) => block.cache_control.ttl ?? "5m";

/** How many leading blocks were in the cache, and how many would have been but for the time that passed. */
export function reuse(current, previous, comparison) {
  if (!previous || !comparison) return { cached: 0, shared: 0 };
  const idle = (new Date(current.at) - new Date(previous.at)) / 1000;
  const blocks = blocksOf(previous.request).slice(0, comparison.shared_blocks);
  if (current.format !== "anthropic") return { cached: 0, shared: 0, unchanged: blocks.length, idle };
  const upTo = (age) => blocks.findLastIndex(({ block }) => block.cache_control && age < LIFETIMES[lifetime(block)]) + 1;
  return { cached: upTo(idle), shared: upTo(0), idle };
}

function change({ before, after }) {
  const onlyText = before?.text && after?.text && before.text !== after.text;
  const written = (value) => (value === null ? "" : onlyText ? value.text : JSON.stringify(value, null, 2));
  return diff(written(before), written(after));
}

export function cacheNote(current, comparison, { cached, shared, unchanged, idle }, blocks) {
  if (!current.previous_id) return h("p.hint", "The session's first request.");
  const causes = current.rebuilt.map((cause) => REBUILDS[cause] ?? cause).join("; ");
  const rebuilt = causes && `It was rebuilt: ${causes}. `;
  if (!comparison) return h("p.hint", rebuilt, "The previous receipt is no longer kept.");
  const previous = link("receipt", { user: current.user_id, id: current.previous_id }, "the previous request");
  let relation = ["It extends ", previous, ". "];
  if (comparison.broke_at) relation = [rebuilt, "It departs from ", previous, " at ", h("code", comparison.broke_at), ". "];
  else if (!comparison.extends) relation = [rebuilt, "What it dropped from ", previous, " has been erased, so the change cannot be shown. "];
  const served =
    unchanged === undefined
      ? `${figure(cached)} of ${count(blocks, "block")} come from the cache, if they reach the model's minimum length.`
      : `${figure(unchanged)} of ${count(blocks, "block")} are unchanged, ${duration(idle)} later. The provider decides how long it keeps them.`;
  return [
    h("p.hint.relation", relation),
    shared > cached && h("p.caution", `The cache expired for ${count(shared - cached, "block")}: ${duration(idle)} had passed since the previous request.`),
    comparison.broke_at && change(comparison),
    cached + (unchanged ?? 0) > 0 ? h("p.hint", served) : h("p.hint", "None of it comes from the cache."),
  ];
}
