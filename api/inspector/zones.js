// Reading a request as the prompt's zones, in the order in which the cache sees it.

import { clipped, h, json, link } from "./dom.js";

export const ZONES = {
  tools: "Tools",
  system: "System",
  skills: "Skills",
  pinned: "Pinned",
  summary: "Summary",
  recalled: "Recalled",
  history: "Turns",
};
const FRAME = /^<(memory|summary|skills) source="foreword">/;

/** A message or item of any format, as a role and blocks. One that has no list of blocks is itself one. */
function asTurn(turn) {
  const { role = turn.type, content } = turn;
  if (turn.role && Array.isArray(content)) return turn;
  const onlyText = typeof content === "string" && !turn.tool_calls;
  return { role, content: [onlyText ? { type: "text", text: content } : { type: "tool_calls", ...turn }] };
}

/** Every block of the request, as {zone, block, role?}. */
export function blocksOf(request, pinned = false) {
  const { tools = [], instructions } = request;
  const system = request.system ?? (instructions ? [{ type: "text", text: instructions }] : []);
  const messages = (request.messages ?? request.input).map(asTurn);
  const first = messages.find(({ role }) => role === "user")?.content[0];
  const memory = (block) => (pinned && block === first ? "pinned" : "recalled");
  const zone = (block, zones, otherwise) => zones[block.text?.match(FRAME)?.[1]] ?? otherwise;
  return [
    ...tools.map((block) => ({ zone: "tools", block })),
    ...system.map((block) => ({ zone: zone(block, { memory: "pinned", skills: "skills" }, "system"), block })),
    ...messages.flatMap(({ role, content }) =>
      content.map((block) => ({ zone: zone(block, { memory: memory(block), summary: "summary" }, "history"), block, role })),
    ),
  ];
}

/** Tagged lines. Stored text holds no "<", so each one starts a line's tag. */
export function entries(text, linkTo = () => null) {
  const lines = [...text.matchAll(/<(\d{4}-[^>]*)> ([^<]*)/g)].map(([, tag, words]) => {
    const [source, said] = [tag, words.trimEnd()].map((part) => part.replaceAll("&lt;", "<"));
    const target = linkTo();
    return h("li", clipped(said), h("span.hint", target ? link("memory", target, source) : source));
  });
  return lines.length ? h("ul.entries", lines) : h("p.hint", "[removed]");
}

export function blockContent(block) {
  switch (block.type) {
    case "text":
    case "input_text":
    case "output_text":
      return clipped(block.text);
    case "tool_use":
      return [h("p", "Calls ", h("code", block.name)), json(block.input)];
    case "tool_result": {
      const { content = "" } = block;
      const inner = Array.isArray(content) ? content.map(blockContent) : clipped(content ?? "", "pre");
      return [h("p.hint", block.is_error ? "Tool error" : "Tool result"), inner];
    }
    default:
      return h("details", h("summary", block.type), json(block));
  }
}
