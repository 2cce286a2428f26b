// What a user has beside the list of memories: the pinned block, the graph and the notes.

import { call, get, path } from "./api.js";
import { ask, choice, form, go, notify, refresh } from "./controls.js";
import { badge, count, empty, field, h, link, meta, section, when } from "./dom.js";
import { memoryRow } from "./memories.js";

const HOPS = { 1: "1", 2: "2", 3: "3", 4: "4" };

export async function pinned({ user }) {
  const profile = await get("profile", { user_id: user });
  const list = (entries) => h("ul.card.rows", entries.map((entry) => h("li", memoryRow(user, entry))));
  return {
    title: "Pinned block",
    body: [
      h("p.hint", `What a session that began now would start with: ${count(profile.tokens, "token")}.`),
      profile.pinned.length ? list(profile.pinned) : empty("Nothing is pinned."),
      profile.did_not_fit.length > 0 && section("Did not fit", list(profile.did_not_fit)),
    ],
  };
}

function remover(noun, target, consequence, after) {
  const question = { title: `Delete this ${noun}?`, body: () => h("p", consequence), tone: "danger" };
  return ask("Delete", question, async () => {
    await call("DELETE", target);
    notify("Deleted.");
    after();
  });
}

export async function graph({ user, entity, hops = "2" }) {
  const found = await get("graph", { user_id: user, entity, hops });
  const named = (name) => link("graph", { user, entity: name, hops }, name);
  const edges = found.edges.map((edge) =>
    h(
      "li.spread.turn",
      h("p", named(edge.source), " ", badge(`${edge.type} →`), " ", named(edge.target)),
      remover("edge", path`graph/edges/${edge.id}`, "This cannot be undone.", refresh),
    ),
  );
  const entities = found.entities.map(({ id, name, type, description }) =>
    h(
      "li.spread.turn",
      h("div.stack.tight", named(name), meta(type, description)),
      remover("entity", path`graph/entities/${id}`, "Its edges go with it.", () => go("graph", { user })),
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

export async function notes({ user, name = "default" }) {
  const { text, version, updated_at } = await get("notes", { user_id: user, name });
  const chooser = form(
    "filters",
    (fields) => go("notes", { user, ...fields }),
    field("Name", h("input", { name: "name", id: "name", value: name, required: true })),
    h("button", "Open"),
  );
  const shown = version
    ? h("div.card.padded.stack", meta(`Version ${version}`, when(updated_at)), h("pre.text", text))
    : empty("No notes have been written under this name.");
  return { title: "Notes", body: [chooser, shown] };
}
