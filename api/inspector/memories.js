// A user's memories: the list, search, and one memory with its sources and history.

import { call, get, path, post } from "./api.js";
import { ask, choice, form, go, notify, paged, refresh, textBox } from "./controls.js";
import { badge, clipped, empty, facts, field, h, json, link, meta, meter, opening, section, when } from "./dom.js";

const TIERS = { "": "All", recent: "Recent", consolidated: "Consolidated", archived: "Archived" };
const KINDS = { "": "All", episodic: "Episodic", semantic: "Semantic", procedural: "Procedural" };
const STATUSES = { "": "Current", outdated: "Outdated", withdrawn: "Withdrawn", any: "Any" };
const SEARCH_RESULTS = 50;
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
    entry.slot && h("code", entry.slot),
    `${entry.form} from ${entry.speaker ?? entry.role}`,
    when(entry.at),
  );
}

export function memoryRow(user, entry) {
  return h("div.spread", h("div.stack.tight", memoryLink(user, entry), labels(entry)), "score" in entry && meter(entry.score));
}

export async function memories({ user, q, tier, kind, status }) {
  const filters = form(
    "filters",
    (fields) => go("memories", { user, ...fields }),
    field("Search", h("input", { name: "q", id: "q", type: "search", value: q, placeholder: "Ask as the agent would" })),
    choice("Kind", "kind", KINDS, kind),
    !q && [choice("Tier", "tier", TIERS, tier), choice("Status", "status", STATUSES, status)],
    h("button.primary", "Search"),
  );
  const search = { user_id: user, query: q, kinds: kind && [kind], limit: SEARCH_RESULTS, preview: true };
  const load = (page) => (q ? post("search", search) : get("memories", { user_id: user, tier, kind, status, ...page }));
  const list = await paged(load, (entry) => memoryRow(user, entry), "No memories match.");
  return { title: "Memories", body: [filters, list] };
}

function corrections(user, entry, versions) {
  const target = path`memories/${entry.id}`;
  const edit = async ({ text }) => {
    await call("PATCH", target, { text });
    notify("Saved.");
    refresh();
  };
  const undo = async () => {
    const restored = await post(`${target}/undo`);
    notify("The replacement was undone.");
    go("memory", { user, id: restored.id });
  };
  const remove = async () => {
    await call("DELETE", target);
    notify("Deleted.");
    go("memories", { user });
  };
  const undone = () => h("p", "The earlier value holds again.");
  const removed = () => h("p", "It leaves every prompt and receipt, and is not extracted again. This cannot be undone.");
  return [
    ask("Edit", { title: "Edit this memory", body: () => textBox(entry.text), verb: "Save" }, edit),
    versions.some((version) => version.status === "outdated") &&
      ask("Undo replacement", { title: "Undo the replacement?", body: undone, verb: "Undo" }, undo),
    ask("Delete", { title: "Delete this memory?", body: removed, tone: "danger" }, remove),
  ];
}

function eventRow(user, id, event) {
  const detail = Object.entries(event.detail).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const other = event.memory_id !== id && link("memory", { user, id: event.memory_id }, "another version");
  return h(
    "li.stack.tight",
    meta(h("strong", event.action), other, `by ${event.actor}`, when(event.at), detail),
    event.text && h("blockquote", h("span.hint", "The text before"), clipped(event.text)),
  );
}

export async function memory({ user, id }) {
  const [entry, history] = await Promise.all([get(path`memories/${id}`), get(path`memories/${id}/history`)]);
  const sources = entry.sources.map((source) =>
    h("li", meta(["Session ", sourceLink(user, source)], ["message ", h("code", source.message_id)])),
  );
  const card = h(
    "div.card.padded.stack",
    h("div.lead", clipped(entry.text)),
    entry.quote && h("blockquote", h("span.hint", "Their words"), clipped(entry.quote)),
    labels(entry),
    facts({
      Id: h("code", entry.id),
      Expires: entry.expires_at && when(entry.expires_at),
      Metadata: Object.keys(entry.metadata).length > 0 && json(entry.metadata),
    }),
  );
  const versions = history.versions.map((version) => h("li", memoryRow(user, version)));
  return {
    title: "Memory",
    actions: corrections(user, entry, history.versions),
    body: [
      card,
      section("Sources", sources.length ? h("ul.card.rows", sources) : empty("The application wrote this.")),
      versions.length > 1 && section("Versions", h("ul.card.rows", versions.reverse())),
      section("History", h("ul.card.rows", history.results.map((event) => eventRow(user, id, event)).reverse())),
    ],
  };
}
