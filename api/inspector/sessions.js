// A user's sessions, and one session with its summary, turns and receipts.

import { get, path } from "./api.js";
import { ask, go, paged, refresh } from "./controls.js";
import { badge, clipped, count, h, link, meta, section, when } from "./dom.js";
import { erase } from "./users.js";
import { blockContent, entries } from "./zones.js";

export async function sessions({ user }) {
  const row = (entry) =>
    h(
      "div.spread",
      link("session", { user, id: entry.session_id }, h("strong", entry.session_id)),
      meta(entry.summarised_turns > 0 && `${count(entry.summarised_turns, "turn")} summarised`, when(entry.last_at)),
    );
  const load = (page) => get("sessions", { user_id: user, ...page });
  return { title: "Sessions", body: await paged(load, row, "This user has no sessions.") };
}

function eraser(label, noun, target, after) {
  const body = () => h("p", `The ${noun} goes, with all that was derived from it. This cannot be undone.`);
  return ask(label, { title: `Erase this ${noun}?`, body, verb: "Erase", tone: "danger" }, async () => {
    await erase(target);
    after();
  });
}

function turnRow(target, turn, cited) {
  const content = typeof turn.content === "string" ? clipped(turn.content) : turn.content.map(blockContent);
  const labels = meta(
    h("strong", turn.name ?? turn.role),
    when(turn.at),
    cited && badge("source", "semantic"),
    turn.summarised && badge("summarised"),
  );
  const remove = !turn.removed && eraser("Erase", "message", { ...target, message_id: turn.id }, refresh);
  return h("div.stack.tight.turn", h("div.spread", labels, remove), content);
}

function receiptRow(user, entry) {
  return h(
    "div.stack.tight",
    link("receipt", { user, id: entry.id }, "Receipt of ", when(entry.at)),
    meta(
      count(entry.tokens.total, "token"),
      entry.rebuilt.length > 0 && badge("rebuilt", "warn"),
      entry.degraded && badge("degraded", "bad"),
      entry.preview && badge("preview"),
    ),
  );
}

export async function session({ user, id, message }) {
  const target = { user_id: user, session_id: id };
  let summary;
  async function loadTurns(page) {
    const detail = await get(path`sessions/${id}`, { user_id: user, ...page });
    summary = detail.summary;
    return { results: detail.turns.reverse(), next_cursor: detail.next_cursor };
  }
  const [turns, receipts] = await Promise.all([
    paged(loadTurns, (turn) => turnRow(target, turn, turn.id === message), "No turns yet.", message),
    paged((page) => get("receipts", { ...target, ...page }), (entry) => receiptRow(user, entry), "No prompt yet."),
  ]);
  const left = [
    summary && section("Summary", h("div.card.padded", entries(summary))),
    section("Turns, newest first", turns),
  ];
  return {
    title: `Session ${id}`,
    actions: eraser("Erase session", "session", target, () => go("sessions", { user })),
    body: h("div.columns", h("div.stack", left), section("Receipts", receipts)),
  };
}
