// The users, and erasing what is theirs.

import { get, post } from "./api.js";
import { ask, choice, form, go, notify, paged } from "./controls.js";
import { count, field, h, link, meta, when } from "./dom.js";

const ORDERS = { active: "Last active", created: "Newest" };

const sizes = (entry) => [count(entry.sessions, "session"), count(entry.messages, "message"), count(entry.memories, "memory", "memories")];

export function finder(view, { q, order, ...rest }, ...more) {
  return form(
    "filters",
    (fields) => go(view, { ...rest, ...fields }),
    field("Part of an id", h("input", { name: "q", id: "q", type: "search", value: q, maxlength: 256 })),
    choice("Order", "order", ORDERS, order),
    more,
    h("button.primary", "Find"),
  );
}

export async function users({ q, order = "active" }, nothing = q ? "No user's id holds that." : "No users yet. One appears with the first message.") {
  const row = (entry) =>
    h(
      "div.spread",
      link("beliefs", { user: entry.user_id }, h("strong", entry.user_id)),
      meta(...sizes(entry), when(order === "active" ? entry.last_at : entry.created_at)),
    );
  const list = await paged((page) => get("users", { contains: q?.trim(), order, ...page }), row, nothing);
  return { title: "Users", body: [finder("users", { q, order }), list] };
}

export async function noSuchUser(user) {
  const { body } = await users({ q: user.trim().slice(0, 256) }, "No other id is like it.");
  const cause = h("p", "No user has the id “", h("strong.text", user), "”. Case and spaces count. These are like it:");
  return { title: "No such user", body: [cause, body] };
}

export function reportErased({ messages, memories, sessions }, mayBeEmpty = false) {
  if (!mayBeEmpty && messages + memories + sessions === 0) notify("Nothing was erased: there was nothing there.", "bad");
  else notify(`Erased ${count(messages, "message")} and ${count(memories, "memory", "memories")}.`);
}

export const erase = async (target, mayBeEmpty) => reportErased(await post("erase", target), mayBeEmpty);

export const typedName = (label) => field(label, h("input", { name: "typed", required: true, autocomplete: "off" }));

export function eraseUser(user) {
  // Erasing an unknown user succeeds, so the page asks first whether there is one.
  const find = () => get("user", { user_id: user });
  async function body() {
    const kept = await find();
    const lost = [...sizes(kept), count(kept.notes.length, "note"), count(kept.edges, "edge")].join(", ");
    return [
      h("p", "All of ", h("strong", user), ` goes: ${lost}, and every receipt. This cannot be undone.`),
      typedName("Type the user's id to confirm"),
    ];
  }
  return ask("Erase user", { title: "Erase this user?", body, verb: "Erase", tone: "danger" }, async ({ typed }) => {
    if (typed !== user) throw new Error("That is not this user's id.");
    await find();
    await erase({ user_id: user }, true);
    go("users");
  });
}
