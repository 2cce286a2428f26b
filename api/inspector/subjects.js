// What Foreword believes about a user: for each subject, what holds now and how it came to.

import { get } from "./api.js";
import { choice, fold, form, go, paged } from "./controls.js";
import { badge, count, day, field, h, meta } from "./dom.js";
import { bringBack, memoryLink, timeline } from "./memories.js";
import { scopeChoice } from "./scopes.js";

const ONLY = { "": "All", changed: "Changed", forgotten: "Forgotten on request" };
const PRESENT_SHOWN = 3;

function subjectRow(user, { present, statements, links, size }) {
  const byId = new Map(statements.map((statement) => [statement.id, statement]));
  const heads = present.length ? present.map((id) => byId.get(id)) : statements.slice(-1);
  const head = (entry) =>
    h(
      "div.spread",
      h("div.present", entry.slot && [h("code", entry.slot), " "], memoryLink(user, entry)),
      meta(
        entry.status !== "current" && badge(entry.status, "warn"),
        entry.category && badge(entry.category, entry.category === "safety" ? "bad" : entry.kind),
        entry.scope && badge(entry.scope),
        day(entry.at),
        entry.status === "withdrawn" && bringBack(entry),
      ),
    );
  const more = heads.length - PRESENT_SHOWN;
  const label = `Timeline of ${count(size, "statement")}${more > 0 ? `, of which ${more} more hold now` : ""}`;
  const cut = size > statements.length && h("p.hint", `The latest ${statements.length} are shown.`);
  return h(
    "div.stack.tight",
    heads.slice(0, PRESENT_SHOWN).map(head),
    size > 1 && fold(statements[0].id, label, cut, timeline(user, statements, links)),
  );
}

export async function beliefs({ user, q, only, scope }) {
  const filters = form(
    "filters",
    (fields) => go("beliefs", { user, ...fields }),
    field("Containing", h("input", { name: "q", id: "q", type: "search", value: q, maxlength: 256 })),
    choice("Show", "only", ONLY, only),
    await scopeChoice(user, scope, "All"),
    h("button.primary", "Find"),
  );
  const load = (page) => get("inspector/subjects", { user_id: user, contains: q, only, scope, ...page });
  const nothing = q || only ? "No subject matches." : "Foreword has taken no statement from this user yet.";
  return { title: "Beliefs", body: [filters, await paged(load, (subject) => subjectRow(user, subject), nothing)] };
}
