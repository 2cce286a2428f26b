// Reading a request as the prompt's zones, in the order in which the cache sees it.

import { badge, clipped, h, json, link, opening } from "./dom.js";

export const ZONES = {
  tools: "Tools",
  system: "System",
  skills: "Skills",
  pinned: "Pinned",
  summary: "Summary",
  recalled: "Recalled",
  history: "Turns",
};
const ARGUMENT_CHARACTERS = 120;
const FRAME = /^<(memory|summary|skills) source="foreword">/;

/** A message or item of any format, as a role and blocks. One that has no list of blocks is itself one. */
function asTurn(turn) {
  const { role = turn.type, content } = turn;
  const isToolTurn = turn.tool_calls || turn.tool_call_id;
  if (turn.role && Array.isArray(content) && !isToolTurn) return turn;
  const onlyText = typeof content === "string" && !isToolTurn;
  return { role, content: [onlyText ? { type: "text", text: content } : { type: "tool_calls", ...turn }] };
}

/** Every block of the request, as {zone, block, role?}. */
export function blocksOf(request, pinnedBlocks = 0) {
  const { tools = [], instructions } = request;
  const system = request.system ?? (instructions ? [{ type: "text", text: instructions }] : []);
  const messages = (request.messages ?? request.input).map(asTurn);
  const pinned = messages.find(({ role }) => role === "user")?.content.slice(0, pinnedBlocks) ?? [];
  const memory = (block) => (pinned.includes(block) ? "pinned" : "recalled");
  const zone = (block, zones, otherwise) => zones[block.text?.match(FRAME)?.[1]] ?? otherwise;
  return [
    ...tools.map((block) => ({ zone: "tools", block })),
    ...system.map((block) => ({ zone: zone(block, { memory: "pinned", skills: "skills" }, "system"), block })),
    ...messages.flatMap(({ role, content }) =>
      content.map((block) => ({ zone: zone(block, { memory: memory(block), summary: "summary" }, "history"), block, role })),
    ),
  ];
}

/** The entries of a block of memory. Stored text holds no "<", so each one starts a line's tag. */
export function entries(text, linkTo = () => null, most = Infinity) {
  const lines = text.replace(/\n<\/\w+>$/, "").split(/\n(?=[<[])/).filter((line) => !FRAME.test(line));
  const rows = lines.map((line) => {
    const tagged = line.match(/^<([^>]*)> (.*)$/s);
    if (!tagged) return h("li.hint", line);
    const [source, said] = tagged.slice(1).map((part) => part.replaceAll("&lt;", "<"));
    const target = linkTo(line);
    return h("li", clipped(said), h("span.hint", target ? link("memory", target, source) : source));
  });
  if (rows.length <= most + 1) return h("ul.entries", rows);
  return [h("ul.entries", rows.slice(0, most)), h("details", h("summary", `${rows.length - most} more entries`), h("ul.entries", rows.slice(most)))];
}

/** The id of the call that a block answers, in any format. */
export const resultOf = (block) => block.tool_use_id ?? block.tool_call_id ?? (block.type?.endsWith("_output") && block.call_id);

function callContent(id, name, input, calls) {
  const given = typeof input === "string" ? input : JSON.stringify(input);
  const element = h("div.call.stack.tight", h("p", "Calls ", h("code", name)), clipped(given ?? "", "pre"));
  calls.set(id, { name, given, element });
  return element;
}

function resultContent(block, calls, label = "Result") {
  const call = calls.get(resultOf(block));
  const content = block.content ?? block.output ?? "";
  const inner = Array.isArray(content) ? content.map((part) => blockContent(part, calls)) : typeof content === "string" ? clipped(content, "pre") : json(content);
  const named = call && [" of ", h("code", `${call.name} ${opening(call.given ?? "", ARGUMENT_CHARACTERS)}`)];
  return [h("p.hint", label, named, block.is_error && [" ", badge("error", "bad")]), inner];
}

/** `calls` collects the tool calls seen so far, by id, so that each result can name its own. */
export function blockContent(block, calls, resultLabel) {
  if (resultOf(block)) return resultContent(block, calls, resultLabel);
  if (typeof block.text === "string") return clipped(block.text);
  if (block.type?.endsWith("tool_use")) return callContent(block.id, block.name, block.input, calls);
  if (block.type === "function_call") return callContent(block.call_id, block.name, block.arguments, calls);
  if (block.tool_calls) {
    const said = Array.isArray(block.content) ? block.content.map((part) => blockContent(part, calls)) : block.content && clipped(block.content);
    return [said, block.tool_calls.map(({ id, function: called, custom }) => callContent(id, (called ?? custom).name, called?.arguments ?? custom.input, calls))];
  }
  return h("details", h("summary", block.type), json(block));
}
