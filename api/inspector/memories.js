// A user's memories: the list, search, and one memory with its sources and history.

import { call, get, mayChange, path, post } from "./api.js";
import { ask, choice, form, go, notify, paged, refresh, textBox } from "./controls.js";
import { badge, clipped, day, empty, facts, field, h, json, link, meta, meter, opening, quoted, section, when } from "./dom.js";
import { scopeChoice } from "./scopes.js";

const TIERS = { "": "All", recent: "Recent", consolidated: "Consolidated", archived: "Archived" };
const KINDS = { "": "All", episodic: "Episodic", semantic: "Semantic", procedural: "Procedural" };
const STATUSES = { "": "Current", outdated: "Outdated", withdrawn: "Withdrawn", any: "Any" };
const SEARCH_RESULTS = 50;
export const LEAST_SCORE = 0.01; // below it, a result has nothing to do with the query
const ROW_CHARACTERS = 280;

export const memoryLink = (user, { id, text }, limit = ROW_CHARACTERS) =>
  link("memory", { user, id }, h("span.text", { dir: "auto" }, opening(text, limit)));

export const sourceLink = (user, source) =>
  link("session", { user, id: source.session_id, message: source.message_id }, source.session_id);

function labels(entry) {
  return meta(
    badge(entry.kind, entry.kind),
    badge(entry.tier, entry.tier === "consolidated" ? "good" : "plain"),
    entry.status !== "current" && badge(entry.status, "warn"),
    entry.scope && badge(entry.scope),
    entry.slot && h("code", entry.slot),
    entry.category && badge(entry.category),
    entry.document ? `from ${[entry.document, entry.section].filter(Boolean).join(", ")}` : `${entry.form === "passage" ? "passage" : "statement"} from ${entry.speaker ?? entry.role}`,
    when(entry.at),
  );
}

export function memoryRow(user, entry) {
  return h("div.spread", h("div.stack.tight", memoryLink(user, entry), labels(entry)), "score" in entry && meter(entry.score));
}

export async function memories({ user, q, tier, kind, status, scope }) {
  const filters = form(
    "filters",
    (fields) => go("memories", { user, ...fields }),
    field("Search", h("input", { name: "q", id: "q", type: "search", value: q, placeholder: "Ask as the agent would" })),
    choice("Kind", "kind", KINDS, kind),
    !q && [choice("Tier", "tier", TIERS, tier), choice("Status", "status", STATUSES, status)],
    await scopeChoice(user, scope, "All"),
    h("button.primary", "Search"),
  );
  const search = { user_id: user, query: q, kinds: kind && [kind], scopes: scope && [scope], limit: SEARCH_RESULTS, min_score: LEAST_SCORE, preview: true };
  const load = (page) => (q ? post("search", search) : get("memories", { user_id: user, tier, kind, status, scope, ...page }));
  const list = await paged(load, (entry) => memoryRow(user, entry), "No memories match.");
  return { title: "Memories", body: [filters, list] };
}

const changed = (text) => {
  notify(text);
  refresh();
};

export function bringBack(entry) {
  const body = () => [quoted(entry.text), h("p", "It reaches prompts again, with all else that the same request withdrew.")];
  return mayChange(entry) && ask("Undo", { title: "Undo the request to forget?", body }, async () => {
    await post(path`memories/${entry.id}/undo`);
    changed("It is back.");
  });
}

/** The button that takes a link back. Its dialog names both sides. */
function unlinker(earlier, later, replaced, restored) {
  if (!replaced) {
    const body = () => [quoted(earlier.text), h("p", "will no longer be shown with"), quoted(later.text), h("p", "They are not linked again.")];
    return [earlier, later].some(mayChange) && ask("Cut link", { title: "Are these on different subjects?", body }, async () => {
      await call("DELETE", path`memories/${earlier.id}/links/${later.id}`);
      changed("The link was cut.");
    });
  }
  const fate = earlier.slot ? "This is withdrawn, since a slot holds one value:" : "This stays as it is:";
  const body = () => [h("p", "This holds again:"), quoted(earlier.text), h("p", fate), quoted(later.text)];
  return mayChange(earlier) && ask("Undo replacement", { title: "Undo the replacement?", body, verb: "Undo" }, async () => {
    await post(path`memories/${earlier.id}/undo`);
    notify("The replacement was undone.");
    restored(earlier);
  });
}

/** Statements oldest first, each with its links to later ones. */
export function timeline(user, statements, links, restored = refresh) {
  const numbers = new Map(statements.map(({ id }, position) => [id, position + 1]));
  const rows = statements.map((entry) => {
    const onward = links.filter(({ earlier }) => earlier === entry.id).map(({ later, replaced }) =>
      h("span", `${replaced ? "replaced by" : "followed by"} ${numbers.get(later)} `, unlinker(entry, statements[numbers.get(later) - 1], replaced, restored)),
    );
    const about = meta(day(entry.at), entry.status !== "current" && badge(entry.status, "warn"), ...onward);
    return h("li", h("span.number", numbers.get(entry.id)), h("div.small", memoryLink(user, entry), about));
  });
  return h("ol.timeline", rows);
}

function corrections(user, entry, history) {
  const target = path`memories/${entry.id}`;
  let read = entry.text;
  async function edit({ text }) {
    await call("PATCH", target, { text, if_text: read }).catch(async (problem) => {
      if (problem.status !== 409) throw problem;
      read = (await get(target)).text;
      throw new Error(`Not saved: someone changed it after this page was loaded. It now says “${opening(read, ROW_CHARACTERS)}”. Save again to replace that.`);
    });
    changed("Saved.");
  }
  async function remove() {
    await call("DELETE", target);
    notify("Deleted.");
    if (entry.collection) go("collection", { collection: entry.collection });
    else go("memories", { user });
  }
  const removed = async () => [
    quoted((await get(target)).text),
    h("p", "It leaves every prompt and receipt, and is not extracted again. This cannot be undone."),
  ];
  return [
    history.forgotten && bringBack(entry),
    ask("Edit", { title: "Edit this memory", body: () => textBox(entry.text), verb: "Save" }, edit),
    ask("Delete", { title: "Delete this memory?", body: removed, tone: "danger" }, remove),
  ];
}

function eventRow(user, id, event) {
  const detail = Object.entries(event.detail).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const other = event.memory_id !== id && link("memory", { user, id: event.memory_id }, "another version");
  return h(
    "li.stack.tight",
    meta(h("strong", event.action), other, `by ${event.actor}`, when(event.at), ...detail),
    event.text && h("blockquote", h("span.hint", "The text before"), clipped(event.text)),
  );
}

export async function memory({ user, id }) {
  const [entry, history] = await Promise.all([get(path`memories/${id}`), get(path`memories/${id}/history`)]);
  const sources = entry.sources.map((source) =>
    h("li", meta(["Session ", sourceLink(user, source)], ["message ", h("code", source.message_id)])),
  );
  const show = (restored) => go("memory", { user, id: restored.id });
  const card = h(
    "div.card.padded.stack",
    h("div.lead", clipped(entry.text)),
    entry.quote && h("blockquote", h("span.hint", "Their words"), clipped(entry.quote)),
    labels(entry),
    facts({
      Id: h("code", entry.id),
      Collection: entry.collection && link("collection", { collection: entry.collection }, entry.collection),
      Expires: entry.expires_at && when(entry.expires_at),
      Metadata: Object.keys(entry.metadata).length > 0 && json(entry.metadata),
    }),
  );
  return {
    title: "Memory",
    actions: mayChange(entry) && corrections(user, entry, history),
    body: [
      card,
      section("Sources", sources.length ? h("ul.card.rows", sources) : empty(entry.document ? "It is a passage of a document." : "The application wrote this.")),
      history.versions.length > 1 && section("Timeline", h("div.card.padded", timeline(user, history.versions, history.links, show))),
      section("History", h("ul.card.rows", history.results.map((event) => eventRow(user, id, event)).reverse())),
    ],
  };
}
