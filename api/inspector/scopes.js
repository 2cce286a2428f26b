// A user's scopes: the parts of their memory that belong to one agent or project.

import { get } from "./api.js";
import { ask, choice, refresh } from "./controls.js";
import { count, empty, h, link, meta } from "./dom.js";
import { erase } from "./users.js";

const scopesOf = async (user) => (await get("scopes", { user_id: user })).results;

/** A choice among the user's scopes, if they have any. */
export async function scopeChoice(user, chosen, none) {
  const names = (await scopesOf(user)).map(({ scope }) => [scope, scope]);
  return names.length > 0 && choice("Scope", "scope", new Map([["", none], ...names]), chosen);
}

export async function scopes({ user }) {
  const rows = (await scopesOf(user)).map(({ scope, sessions, memories }) => {
    const [talks, held] = [count(sessions, "session"), count(memories, "memory", "memories")];
    const body = () => h("p", "Scope ", h("strong", scope), " of ", h("strong", user), ` goes, with its ${talks} and ${held}. This cannot be undone.`);
    const remove = ask("Erase", { title: "Erase this scope?", body, tone: "danger" }, async () => {
      await erase({ user_id: user, scope });
      refresh();
    });
    const views = { sessions: talks, memories: held, beliefs: "beliefs", pinned: "pinned block", trial: "try a question" };
    const links = Object.entries(views).map(([view, label]) => link(view, { user, scope }, label));
    return h("li.spread.turn", h("div.stack.tight", h("strong", scope), meta(...links)), remove);
  });
  return { title: "Scopes", body: rows.length ? h("ul.card.rows", rows) : empty("None of this user's memory is in a scope.") };
}
