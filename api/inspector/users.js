// The users, and erasing what is theirs.

import { get, post } from "./api.js";
import { ask, form, go, notify, paged } from "./controls.js";
import { count, field, h, link, meta, when } from "./dom.js";

export async function users() {
  const row = ({ user_id: user, created_at }) =>
    h("div.spread", link("memories", { user }, h("strong", user)), meta(["Since ", when(created_at)]));
  const open = form(
    "filters",
    ({ user }) => go("memories", { user }),
    field("User id", h("input", { name: "user", required: true })),
    h("button", "Open"),
  );
  const list = await paged((page) => get("users", page), row, "No users yet. One appears with the first message.");
  return { title: "Users", body: [open, list] };
}

export async function erase(target) {
  const { messages, memories } = await post("erase", target);
  notify(`Erased ${count(messages, "message")} and ${count(memories, "memory", "memories")}.`);
}

export function eraseUser(user) {
  const body = () => [
    h("p", "Every message, memory, receipt, note and edge of ", h("strong", user), " goes. This cannot be undone."),
    field("Type the user's id to confirm", h("input", { name: "typed", required: true, autocomplete: "off" })),
  ];
  return ask("Erase user", { title: "Erase this user?", body, verb: "Erase", tone: "danger" }, async ({ typed }) => {
    if (typed !== user) throw new Error("That is not this user's id.");
    await erase({ user_id: user });
    go("users");
  });
}
