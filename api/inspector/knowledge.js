// What a user has beside the list of memories: the pinned block, the graph and the notes.

import { call, get, mayChange, path } from "./api.js";
import { ask, choice, form, go, notify, refresh } from "./controls.js";
import { badge, clipped, count, empty, field, h, link, meta, section, when } from "./dom.js";
import { memoryRow } from "./memories.js";
import { scopeChoice } from "./scopes.js";

const HOPS = { 1: "1", 2: "2", 3: "3", 4: "4" };

export async function pinned({ user, scope }) {
  const scopes = await scopeChoice(user, scope, "None");
  const profile = await get("profile", { user_id: user, scope });
  const list = (entries) => h("ul.card.rows", entries.map((entry) => h("li", memoryRow(user, entry))));
  return {
    title: "Pinned block",
    body: [
      h("p.hint", `What a session that began now would start with: ${count(profile.tokens, "token")}.`),
      scopes && form("filters", (fields) => go("pinned", { user, ...fields }), scopes),
      profile.pinned.length ? list(profile.pinned) : empty("Nothing is pinned."),
      profile.did_not_fit.length > 0 && section("Did not fit", list(profile.did_not_fit)),
    ],
  };
}

function remover(noun, target, body, after) {
  const question = { title: `Delete this ${noun}?`, body, tone: "danger" };
  return mayChange() && ask("Delete", question, async () => {
    await call("DELETE", target);
    notify("Deleted.");
    after();
  });
}

export async function graph({ user, entity, hops = "2" }) {
  const found = await get("graph", { user_id: user, entity, hops });
  const named = (name) => link("graph", { user, entity: name, hops }, name);
  // Each name is isolated, or two that are written from right to left would change places.
  const arrow = ({ source, type, target }, shown = named) =>
    h("p", h("bdi", shown(source)), " ", badge([h("bdi", type), " →"]), " ", h("bdi", shown(target)));
  const edges = found.edges.map((edge) =>
    h(
      "li.spread.turn",
      arrow(edge),
      remover("edge", path`graph/edges/${edge.id}`, () => [arrow(edge, String), h("p", "This cannot be undone.")], refresh),
    ),
  );
  const entities = found.entities.map(({ id, name, type, description }) =>
    h(
      "li.spread.turn",
      h("div.stack.tight", named(name), meta(type, description)),
      remover("entity", path`graph/entities/${id}`, () => h("p", h("strong", name), " goes, and its edges with it."), () => go("graph", { user })),
    ),
  );
  const filters = form(
    "filters",
    (fields) => go("graph", { user, ...fields }),
    field("Start from", h("input", { name: "entity", id: "entity", type: "search", value: entity })),
    choice("Hops", "hops", HOPS, hops),
    h("button.primary", "Walk"),
  );
  const listed = (rows) => (rows.length ? h("ul.card.rows", rows) : empty("None."));
  return {
    title: "Graph",
    body: [
      filters,
      found.truncated && h("p.caution", "There is more than is shown. Start from an entity, or take fewer hops."),
      h("div.columns", section("Edges", listed(edges)), section("Entities", listed(entities))),
    ],
  };
}

export async function notes({ user }, kept) {
  const written = await Promise.all(kept.notes.map((name) => get("notes", { user_id: user, name })));
  const row = ({ name, text, version, updated_at: at }) =>
    h("li.stack.tight", meta(h("strong", name), `version ${version}`, when(at)), clipped(text, "pre"));
  return { title: "Notes", body: written.length ? h("ul.card.rows", written.map(row)) : empty("No agent has written notes.") };
}
