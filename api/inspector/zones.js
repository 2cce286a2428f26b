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

/** Every block of the request, as {zone, block, role?}. */
export function blocksOf({ tools = [], system, messages }) {
  const memory = (block) => (block.cache_control?.ttl === "1h" ? "pinned" : "recalled");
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
