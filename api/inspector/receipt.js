// One receipt: what the model saw, what of it the cache held, and why each candidate was shown or dropped.

import { get, getIfKept, path } from "./api.js";
import { badge, clipped, count, empty, figure, h, json, link, meta, meter, section, when } from "./dom.js";
import { memoryLink } from "./memories.js";
import { ZONES, blockContent, blocksOf, entries } from "./zones.js";

const DECISIONS = {
  shown: ["Shown", "good", "relevant, and it fit"],
  already_shown: ["Already there", "semantic", "not repeated"],
  over_budget: ["Dropped", "warn", "no room in the budget"],
  not_relevant: ["Dropped", "plain", "scored too low"],
};
const REBUILDS = {
  collections: "the request names other collections",
  caller: "the caller changed the system text, tools, model or format",
  pinned: "a pinned memory changed",
  recalled: "a recalled memory changed",
  summary: "the summary changed",
  history: "an earlier turn changed",
  ceiling: "history reached its ceiling",
  budget: "the memory budget was full or changed",
  placeholder: "a placeholder was filled",
  upgrade: "Foreword was upgraded",
};
const LIFETIMES = { "5m": 300_000, "1h": 3_600_000 };
const CANDIDATE_CHARACTERS = 140;

const lifetime = (block) => block.cache_control.ttl ?? "5m";

/** How many blocks lie before the last of the previous request's breakpoints that is shared and still alive. */
function cachedBlocks(current, previous, comparison) {
  if (!comparison) return 0;
  const age = new Date(current.at) - new Date(previous.at);
  const shared = blocksOf(previous.request).slice(0, comparison.shared_blocks);
  return shared.findLastIndex(({ block }) => block.cache_control && age < LIFETIMES[lifetime(block)]) + 1;
}

function tokenBar(tokens) {
  const zones = Object.keys(ZONES).filter((zone) => tokens[zone]);
  const segments = zones.map((zone) => {
    const segment = h(`span.${zone}`);
    segment.style.flexGrow = tokens[zone];
    return segment;
  });
  const legend = zones.map((zone) => h(`li.${zone}`, ZONES[zone], " ", h("strong", figure(tokens[zone]))));
  return [h("div.bar", { "aria-hidden": "true" }, segments), h("ul.legend", legend)];
}

function cacheNote(user, current, comparison, cached, blocks) {
  if (!current.previous_id) return h("p.hint", "The session's first request: it writes the cache at each breakpoint.");
  if (!comparison) return h("p.hint", "The previous receipt is no longer kept.");
  const previous = link("receipt", { user, id: current.previous_id }, "the previous request");
  const causes = current.rebuilt.map((cause) => REBUILDS[cause] ?? cause).join("; ");
  const expected = `${figure(cached)} of ${count(blocks, "block")} come from the cache, if they reach the model's minimum length.`;
  if (comparison.extends) return h("p.hint", "It extends ", previous, `. ${expected}`);
  return [
    h("p.hint", "It departs from ", previous, " at ", h("code", comparison.broke_at), causes && `: ${causes}`, `. ${expected}`),
    h("details", h("summary", "What changed there"), json({ before: comparison.before, after: comparison.after })),
  ];
}

function promptZones(user, current, blocks, cached) {
  // The receipt lists its memories in the order of their lines, but not those that have since gone.
  const ids = current.redacted ? {} : { pinned: [...current.pinned], recalled: [...current.recalled] };
  function content({ zone, block }) {
    if (zone === "tools") return h("details", h("summary", h("code", block.name ?? block.function?.name ?? block.type)), json(block));
    if (zone === "history") return blockContent(block);
    if (zone === "system" || zone === "skills") return clipped(block.text);
    return entries(block.text, () => ids[zone]?.length && { user, id: ids[zone].shift() });
  }
  const rows = blocks.map((part, position) => [
    h(
      `li.zone.${part.zone}`,
      h("strong", part.zone === "history" ? part.role : ZONES[part.zone]),
      h("div.stack.tight", content(part)),
      position < cached ? badge("cached", "good") : badge("new"),
    ),
    part.block.cache_control && h("li.breakpoint", `cache breakpoint, ${lifetime(part.block)}`),
  ]);
  return h("ol.card.prompt", rows);
}

async function candidateList(user, candidates) {
  if (!candidates.length) return empty("Nothing was recalled for this turn.");
  const found = await Promise.all(candidates.map(({ memory_id }) => getIfKept(path`memories/${memory_id}`)));
  const rows = candidates.map((candidate, position) => {
    const [verdict, tone, reason] = DECISIONS[candidate.decision];
    return h(
      "li.stack.tight",
      h("div.spread", meta(badge(verdict, tone), reason), meter(candidate.score)),
      found[position] ? memoryLink(user, found[position], CANDIDATE_CHARACTERS) : h("p.hint", "Since erased or expired"),
      meta(candidate.tier, count(candidate.tokens, "token"), candidate.via === "standing" && "a standing preference"),
    );
  });
  return h("ul.card.rows", rows);
}

function cautions(user, current) {
  const unpinned = current.did_not_fit.length;
  return [
    current.redacted && "Something in this prompt was since erased or has expired, so it is not shown as it was sent.",
    current.degraded && "The index was out of reach, so recall may have missed something.",
    current.preview && "A preview: the session did not move.",
    current.turns_left_out > 0 && `The ceiling on history left out ${count(current.turns_left_out, "turn")}.`,
    current.turns_excerpted.length > 0 && `Shortened to fit: ${count(current.turns_excerpted.length, "turn")}.`,
    unpinned > 0 && ["No room in ", link("pinned", { user }, "the pinned block"), ` for ${count(unpinned, "entry", "entries")}.`],
  ].map((caution) => caution && h("p.caution", caution));
}

export async function receipt({ id }) {
  const current = await get(path`receipts/${id}`);
  const { user_id: user, previous_id: before } = current;
  const [candidates, previous, comparison] = await Promise.all([
    candidateList(user, current.candidates),
    before && getIfKept(path`receipts/${before}`),
    before && getIfKept(path`receipts/${before}/compare/${id}`),
  ]);
  const blocks = blocksOf(current.request, current.tokens.pinned > 0);
  const cached = cachedBlocks(current, previous, comparison);
  const about = meta(
    ["Session ", link("session", { user, id: current.session_id }, current.session_id)],
    when(current.at),
    current.model,
    current.ranker && `ranker ${current.ranker}`,
  );
  const overview = h(
    "div.card.padded.stack.tight",
    h("div.spread", h("p.lead", h("strong", figure(current.tokens.total)), " tokens, estimated"), about),
    tokenBar(current.tokens),
    cacheNote(user, current, comparison, cached, blocks.length),
    cautions(user, current),
  );
  const raw = h("details", h("summary", "The request as JSON"), json(current.request));
  const prompt = section("What the model saw", promptZones(user, current, blocks, cached), raw);
  return { title: "Receipt", body: [overview, h("div.columns", prompt, section("Candidates for this turn", candidates))] };
}
