// One prompt: what the model saw, what of it the cache held, and what became of each candidate.

import { get, getIfKept, path, post } from "./api.js";
import { cacheNote, lifetime, reuse } from "./cache.js";
import { choice, form, go } from "./controls.js";
import { badge, clipped, count, empty, field, figure, h, json, link, meta, opening, present, section, when } from "./dom.js";
import { candidateList, whyBox } from "./fates.js";
import { scopeChoice } from "./scopes.js";
import { ZONES, blockContent, blocksOf, entries } from "./zones.js";

const QUESTION_CHARACTERS = 200;
const PINNED_SHOWN = 5;
const LATEST_BLOCKS = 12;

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

const total = (tokens) => h("p.lead", h("strong", figure(tokens.total)), " tokens, estimated");

/** `mark` gives the badge of the block at a position. Long runs of old turns are folded. */
function promptZones(user, blocks, lines, mark = () => null) {
  const calls = new Map();
  function content({ zone, block }) {
    if (zone === "tools") return h("details", h("summary", h("code", block.name ?? block.function?.name ?? block.type)), json(block));
    if (zone === "history") return blockContent(block, calls);
    if (zone === "system" || zone === "skills") return clipped(block.text);
    return entries(block.text, (line) => Object.hasOwn(lines, line) && { user, id: lines[line] }, zone === "pinned" ? PINNED_SHOWN : Infinity);
  }
  const rows = blocks.map((part, position) => [
    h(`li.zone.${part.zone}`, h("strong", part.zone === "history" ? part.role : ZONES[part.zone]), h("div.stack.tight", content(part)), mark(position)),
    part.block.cache_control && h("li.breakpoint", `cache breakpoint, ${lifetime(part.block)}`),
  ]);
  const start = blocks.findIndex(({ zone }) => zone === "history");
  const folded = start < 0 ? 0 : blocks.length - LATEST_BLOCKS - start;
  if (folded > LATEST_BLOCKS) {
    const earlier = h("ol.prompt", rows.slice(start, start + folded));
    rows.splice(start, folded, h("li", h("details", h("summary", count(folded, "earlier block")), earlier)));
  }
  return h("ol.card.prompt", rows);
}

const raw = (request) => h("details", h("summary", "The request as JSON"), json(request));

function cautions(user, current) {
  const unpinned = current.did_not_fit?.length;
  return [
    current.redacted && "Something in this prompt was since erased or has expired, so it is not shown as it was sent.",
    current.degraded && "The index was out of reach, so recall may have missed something.",
    current.preview && "A preview: the session did not move.",
    current.turns_left_out > 0 && `The ceiling on history left out ${count(current.turns_left_out, "turn")}.`,
    current.turns_excerpted?.length > 0 && `Shortened to fit: ${count(current.turns_excerpted.length, "turn")}.`,
    unpinned > 0 && ["No room in ", link("pinned", { user }, "the pinned block"), ` for ${count(unpinned, "entry", "entries")}.`],
  ].map((caution) => caution && h("p.caution", caution));
}

function candidates(user, id, { fates, chosen_in: chosenIn, turn }) {
  if (!chosenIn) return empty("No search was made for this turn.");
  const first = link("receipt", { user, id: chosenIn }, "an earlier request");
  return [chosenIn !== id && h("p.hint", `They were chosen for turn ${turn} by `, first, "."), candidateList(user, fates, id)];
}

export async function receipt({ id }) {
  const [current, explanation] = await Promise.all([get(path`receipts/${id}`), get(path`inspector/receipts/${id}`)]);
  const { user_id: user, session_id: session } = current;
  const { comparison, turn, question } = explanation;
  const previous = comparison && (await getIfKept(path`receipts/${current.previous_id}`));
  const blocks = blocksOf(current.request, explanation.pinned_blocks);
  const reused = reuse(current, previous, comparison);
  function mark(position) {
    if (position < reused.cached) return badge("cached", "good");
    if (position < reused.shared) return badge("expired", "warn");
    return position < reused.unchanged ? badge("unchanged", "good") : badge("new");
  }
  const about = meta(
    ["Session ", link("session", { user, id: session, turn }, session, turn && `, turn ${turn}`)],
    when(current.at),
    current.model,
    current.format !== "anthropic" && current.format,
  );
  const overview = h(
    "div.card.padded.stack.tight",
    question && h("blockquote.text", { dir: "auto" }, opening(question, QUESTION_CHARACTERS)),
    h("div.spread", total(current.tokens), about),
    tokenBar(current.tokens),
    cacheNote(current, comparison, reused, blocks.length),
    cautions(user, current),
  );
  const prompt = section("What the model saw", promptZones(user, blocks, explanation.lines, mark), raw(current.request));
  const reasons = section("Candidates for this turn", whyBox(user, id, explanation.collections), candidates(user, id, explanation));
  return { title: "Receipt", body: [overview, h("div.columns", prompt, reasons)] };
}

export async function trial({ user, q, scope, collection }) {
  const [scopes, shared] = await Promise.all([scopeChoice(user, scope, "None"), get("collections", { limit: 1000 })]);
  const names = new Map([["", "None"], ...shared.results.map(({ name }) => [name, name])]);
  const box = form(
    "filters",
    (fields) => go("trial", { user, ...fields }),
    field("Question", h("input", { name: "q", id: "q", value: q, required: true, placeholder: "Ask as the user would" })),
    scopes,
    names.size > 1 && choice("Collection", "collection", names, collection),
    h("button.primary", "Try"),
  );
  const body = [h("p.hint", "The prompt that a question would get as the first turn of a new session. Nothing is stored, and nothing counts as used."), box];
  if (q) {
    const tried = await post("inspector/trial", { user_id: user, question: q, scopes: present(scope), collections: present(collection) });
    const zones = promptZones(user, blocksOf(tried.request, tried.pinned_blocks), tried.lines);
    body.push(
      h("div.card.padded.stack.tight", total(tried.tokens), tokenBar(tried.tokens), cautions(user, tried)),
      h("div.columns", section("What the model would see", zones, raw(tried.request)), section("Candidates", candidateList(user, tried.fates))),
    );
  }
  return { title: "Try a question", body };
}
