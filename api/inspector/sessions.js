// A user's sessions, and one session as a conversation.

import { get } from "./api.js";
import { ask, fold, go, paged, refresh } from "./controls.js";
import { badge, count, h, link, meta, quoted, when } from "./dom.js";
import { scopeChoice } from "./scopes.js";
import { erase, finder } from "./users.js";
import { blockContent, entries, resultOf } from "./zones.js";

const TURNS = 100;
const LEAD_IN = 10;

export async function sessions({ user, q, scope, order = "active" }) {
  const row = (entry) =>
    h(
      "div.spread",
      link("session", { user, id: entry.session_id }, h("strong", entry.session_id)),
      meta(
        entry.scope && badge(entry.scope),
        count(entry.length, "turn"),
        entry.summarised_turns > 0 && `${entry.summarised_turns} summarised`,
        when(order === "active" ? entry.last_at : entry.created_at),
      ),
    );
  const load = (page) => get("sessions", { user_id: user, contains: q, scope, order, ...page });
  const list = await paged(load, row, q ? "No session's id holds that." : "This user has no sessions.");
  return { title: "Sessions", body: [finder("sessions", { user, q, order }, await scopeChoice(user, scope, "All")), list] };
}

function eraser(label, noun, target, named, after) {
  const body = () => [named, h("p", `The ${noun} goes, with all that was derived from it. This cannot be undone.`)];
  return ask(label, { title: `Erase this ${noun}?`, body, verb: "Erase", tone: "danger" }, async () => {
    await erase(target);
    after();
  });
}

const receiptMarks = (entry) => [
  count(entry.tokens.total, "token"),
  entry.rebuilt.length > 0 && badge("rebuilt", "warn"),
  entry.degraded && badge("degraded", "bad"),
  entry.preview && badge("preview"),
];

/** A result whose call is on the page is put under that call. */
function turnContent(blocks, calls, number) {
  const moved = h("p.hint", "Each result stands beside its call.");
  return blocks.map((block) => {
    const call = calls.get(resultOf(block));
    if (!call) return blockContent(block, calls);
    call.element.append(h("div.result.stack.tight", blockContent(block, new Map(), `Result, in turn ${number}`)));
    return moved;
  });
}

function turnRow(target, turn, calls) {
  const user = target.user_id;
  const blocks = typeof turn.content === "string" ? [{ type: "text", text: turn.content }] : turn.content;
  const who = blocks.some(resultOf) ? "tool" : turn.role;
  const labels = meta(h("span.number", turn.number), h("strong", turn.name ?? who), when(turn.at), turn.author && badge(`written by an ${turn.author}`), turn.summarised && badge("summarised"));
  const words = blocks.map((block) => block.text ?? `[${block.type}]`).join(" ");
  const named = [h("p", `Turn ${turn.number}, from ${who}:`), quoted(words)];
  const remove = !turn.removed && eraser("Erase", "message", { ...target, message_id: turn.id }, named, refresh);
  const prompts = turn.receipts.map((entry) => meta(link("receipt", { user, id: entry.id }, "Prompt for this turn"), ...receiptMarks(entry)));
  const behind = turn.reply_to && meta(link("receipt", { user, id: turn.reply_to }, "Prompt behind this reply"));
  return h(`div.stack.tight.turn.by-${who}`, h("div.spread.level", labels, remove), turnContent(blocks, calls, turn.number), prompts, behind);
}

export async function session({ user, id, message, turn, from }) {
  const target = { user_id: user, session_id: id };
  const start = from ?? (turn && Math.max(turn - LEAD_IN, 1));
  const calls = new Map();
  let detail;
  async function loadTurns({ cursor }) {
    const page = await get("inspector/conversation", { ...target, limit: TURNS, first: cursor ?? start, message_id: !cursor && message });
    detail ??= page;
    return { results: page.turns, next_cursor: page.next_turn };
  }
  const isSought = (each) => each.id === message || each.number === Number(turn);
  const receiptRow = (entry) => meta(link("receipt", { user, id: entry.id }, when(entry.at)), ...receiptMarks(entry));
  const [turns, receipts] = await Promise.all([
    paged(loadTurns, (each) => turnRow(target, each, calls), "No turns.", { isSought, more: "Show later turns" }),
    paged((page) => get("receipts", { ...target, ...page }), receiptRow, "No prompt yet.", { name: "receipts" }),
  ]);
  const first = detail.turns[0]?.number ?? Number(start ?? 1);
  const jump = (number, label) => link("session", { user, id, from: Math.max(number, 1) }, label);
  const position = meta(
    count(detail.length, "turn"),
    detail.scope && ["scope ", badge(detail.scope)],
    first > 1 && jump(1, "First turns"),
    first > 1 && jump(first - TURNS, "Earlier turns"),
    detail.next_turn && jump(detail.length - TURNS + 1, "Latest turns"),
  );
  const named = h("p", "Session ", h("strong", id), " of ", h("strong", user), ` has ${count(detail.length, "turn")}.`);
  return {
    title: `Session ${id}`,
    actions: eraser("Erase session", "session", target, named, () => go("sessions", { user })),
    body: h(
      "div.stack.conversation",
      position,
      detail.summary && fold("summary", `Summary of the first ${count(detail.summarised_turns, "turn")}`, h("div.card.padded", entries(detail.summary))),
      fold("receipts", "All prompts, newest first", h("div.stack", receipts)),
      h("div.stack.turns", turns),
    ),
  };
}
