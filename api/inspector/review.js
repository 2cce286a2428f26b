// The review queue: what waits for a person before it may reach a prompt.

import { get, mayChange, path, post } from "./api.js";
import { action, ask, notify, paged, textBox } from "./controls.js";
import { badge, clipped, h, link, meta, when } from "./dom.js";
import { sourceLink } from "./memories.js";

function proposalRow(proposal) {
  const { id, user_id: user } = proposal;
  // A decided proposal keeps its place, so that the reader keeps theirs in a long queue.
  async function decide(verb, outcome, body) {
    await post(path`review/${id}/${verb}`, body);
    actions.replaceChildren(badge(outcome, verb === "accept" ? "good" : "plain"));
    if (body) text.replaceWith(clipped(body.text));
    notify(`${outcome}.`);
    actions.closest("li").focus();
  }
  const text = clipped(proposal.text);
  const editing = { title: "Edit, then accept", body: () => textBox(proposal.text), verb: "Accept" };
  const actions = h(
    "div.actions",
    mayChange(proposal) && [
      action("Accept", () => decide("accept", "Accepted"), "primary"),
      ["fact", "memory"].includes(proposal.type) && ask("Edit", editing, (body) => decide("accept", "Accepted", body)),
    ],
    action("Reject", () => decide("reject", "Rejected")),
  );
  const details = h(
    "div.stack.tight",
    text,
    proposal.quote && h("blockquote", h("span.hint", "Their words"), clipped(proposal.quote)),
    meta(
      badge(proposal.type, "semantic"),
      proposal.collection && badge(`to be shared in ${proposal.collection}`, "warn"),
      proposal.scope && badge(proposal.scope),
      proposal.reason,
      link("beliefs", { user }, user),
      ...proposal.sources.map((source) => h("span", "from ", sourceLink(user, source))),
      when(proposal.created_at),
    ),
  );
  return h("div.spread", details, actions);
}

export async function review({ user }) {
  const list = await paged((page) => get("review", { user_id: user, ...page }), proposalRow, "Nothing waits for review.");
  return { title: "Review queue", body: [h("p.hint", "Nothing here reaches a prompt until it is accepted."), list] };
}
