// What became of a memory in one prompt, and feedback on it.

import { get, mayChange, path, post } from "./api.js";
import { action, ask, form, notify } from "./controls.js";
import { badge, count, empty, field, h, link, meta, meter, opening, quoted, score } from "./dom.js";
import { LEAST_SCORE, memoryLink } from "./memories.js";

const PLACES = {
  pinned: ["Already there", "semantic", "in the pinned block"],
  recalled: ["Shown", "good", "scored high enough"],
  earlier: ["Already there", "semantic", "recalled for an earlier turn"],
  turn: ["Already there", "semantic", "in the session's own turns"],
  words: ["Already there", "semantic", "another entry has its words"],
};
const DECISIONS = {
  shown: ["Shown", "good", "scored high enough"],
  already_shown: ["Already there", "semantic", "not repeated"],
  over_budget: ["Dropped", "warn", "no room in the budget"],
  not_relevant: ["Dropped", "plain", "scored too low"],
};
const ABSENCES = {
  not_yet: "it had not been stored yet",
  out_of_view: "the request did not name its scope or collection",
  withdrawn: "it had been withdrawn",
  outdated: "it had been replaced",
  did_not_fit: "no room in the pinned block, and the search did not find it",
  degraded: "the index was out of reach",
  no_search: "no search was made for this turn",
  ranked_low: "the search did not rank it among the candidates",
};
const VIAS = { standing: "a standing preference", question: "gathered for this kind of question", link: "came with a linked memory" };
const CHARACTERS = 160;
const LONG_SHOT = 0.01; // no other bar is this low
const EXPLAINED = 5;
const FIRST_DROPPED = 5;

function verdict({ place, absence, candidate, text, since }) {
  if (place === "recalled" && candidate?.via !== "ranker") return ["Shown", "good", ""];
  if (place === "recalled" && candidate.needed < LONG_SHOT) return ["Shown", "good", `a long shot, as the prompt had room: it needed ${score(candidate.needed)}`];
  if (place) return PLACES[place];
  if (absence !== "candidate") return ["Left out", "plain", ABSENCES[absence]];
  const { decision, needed, via } = candidate;
  // It was admitted and has no line: either that line has since been erased, or a newer repeat had it.
  if (decision === "shown" && text && !since.length) return ["Folded", "semantic", "a newer repeat stood for it"];
  if (decision !== "not_relevant") return DECISIONS[decision];
  if (via !== "ranker") return ["Dropped", "plain", "a later word overtook it"];
  return ["Dropped", "plain", needed ? `scored too low: at its length and tier it needed ${score(needed)}` : "scored too low for its length and tier"];
}

function feedback(receipt, fate) {
  async function give(said, outcome) {
    await post("feedback", { verdict: said, memory_id: fate.memory_id, receipt_id: receipt });
    buttons.replaceChildren(badge(outcome, said === "wrong" ? "bad" : "good"));
    notify(`${outcome}.`);
  }
  const body = () => [quoted(fate.text), h("p", "It is withdrawn from every later prompt, and is not extracted again. This cannot be undone.")];
  const buttons = h(
    "div.actions.small",
    action("Helpful", () => give("helpful", "Marked helpful")),
    mayChange(fate) && ask("Wrong", { title: "Mark this memory wrong?", body, verb: "Withdraw", tone: "danger" }, () => give("wrong", "Withdrawn")),
  );
  return buttons;
}

function fateRow(user, fate, receipt) {
  const { candidate, text, since } = fate;
  const [label, tone, reason] = verdict(fate);
  const about = meta(
    candidate && [VIAS[candidate.via] ?? candidate.tier, ", ", count(candidate.tokens, "token")],
    fate.collection && link("collection", { collection: fate.collection }, fate.collection),
    fate.scope && badge(fate.scope),
    since.length > 0 && badge(`since ${since.join(", ")}`, "warn"),
  );
  // Feedback acts on the memory as it is today, so it is not offered beside other words.
  const isSame = text && !since.length && fate.absence !== "withdrawn" && !fate.collection;
  return h(
    "li.stack.tight",
    h("div.spread.level", meta(badge(label, tone), reason), candidate?.via === "ranker" && meter(candidate.score)),
    text ? memoryLink(user, { id: fate.memory_id, text }, CHARACTERS) : h("p.hint", "Since erased or expired, or not open to this key"),
    h("div.spread.level", about, receipt && isSame && feedback(receipt, fate)),
  );
}

/** What reached the prompt comes first. With a `receipt`, each has buttons for feedback. */
export function candidateList(user, fates, receipt) {
  if (!fates.length) return empty("The search found no candidates.");
  const rank = (fate) => ["Shown", "Folded", "Already there"].concat(verdict(fate)[0]).indexOf(verdict(fate)[0]);
  const sorted = fates.toSorted((one, other) => rank(one) - rank(other));
  const first = sorted.filter((fate) => rank(fate) < 3).length + FIRST_DROPPED;
  const list = (some) => h("ul.card.rows.candidates", some.map((fate) => fateRow(user, fate, receipt)));
  const rest = sorted.slice(first);
  return [list(sorted.slice(0, first)), rest.length > 0 && h("details", h("summary", `${rest.length} more were dropped`), list(rest))];
}

async function idsOf(user, words, collections) {
  if (/^mem_[0-9a-f]{16}$/.test(words)) return [words];
  const owners = [{ user_id: user }, ...collections.map((collection) => ({ collection }))];
  const pages = await Promise.all(owners.map((owner) => get("memories", { ...owner, contains: words, status: "any", limit: EXPLAINED })));
  let results = pages.flatMap((page) => page.results);
  if (!results.length) ({ results } = await post("search", { user_id: user, query: words, collections, limit: EXPLAINED, min_score: LEAST_SCORE, preview: true }));
  return results.map(({ id }) => id);
}

export function whyBox(user, receipt, collections) {
  const answers = h("div.answers", { "aria-live": "polite" });
  async function explain({ words }) {
    const ids = await idsOf(user, words.trim(), collections);
    const fates = await Promise.all(ids.map((id) => get(path`inspector/receipts/${receipt}/memories/${id}`)));
    const rows = fates.map((fate) => fateRow(user, fate, receipt));
    answers.replaceChildren(rows.length ? h("ul.card.rows", rows) : empty(`No memory matches “${opening(words, 60)}”.`));
  }
  const input = h("input", { name: "words", type: "search", required: true, maxlength: 256, pattern: ".*\\S.*", placeholder: "Words from a memory, or its id" });
  return [form("filters", explain, field("Why was something left out?", input), h("button", "Explain")), answers];
}
