// Building elements. A string always becomes a text node, so stored text cannot become markup.

import { query } from "./api.js";

const SHOWN_CHARACTERS = 700;
const QUOTED_CHARACTERS = 300;
const days = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const present = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

/** h("a.name.other", {href, onclick}, ...children). Children that are false, null or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...present(children));
  return element;
}

export const address = (view, fields) => `#/${view}${query(fields)}`;
export const link = (view, fields, ...children) => h("a", { href: address(view, fields) }, children);
export const when = (at) => h("time", { datetime: at, title: at }, moments.format(new Date(at)));
export const day = (at) => h("time", { datetime: at, title: at }, days.format(new Date(at)));
export const score = (number) => number.toFixed(3);
export const figure = (number) => number.toLocaleString();
export const count = (number, one, many = `${one}s`) => `${figure(number)} ${number === 1 ? one : many}`;
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const meta = (...parts) => h("div.meta", parts.filter(Boolean).map((part) => h("span", part)));
export const empty = (text) => h("p.empty", text);
export const json = (value) => clipped(JSON.stringify(value, null, 2), "pre");
export const section = (title, ...children) => h("section", h("h2", title), children);
export const field = (label, control) => h("label.field", h("span", label), control);

export const facts = (entries) =>
  h("dl", Object.entries(entries).map(([name, value]) => value && h("div", h("dt", name), h("dd", value))));

export const meter = (value) => h("span.score", h("meter", { value, "aria-label": "Score" }), score(value));

export function duration(seconds) {
  const [unit, length] = Object.entries({ day: 86_400, hour: 3600, minute: 60 }).find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return count(Math.round(seconds / length), unit);
}

export function table(label, headings, rows) {
  const head = h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))));
  const region = { role: "region", "aria-label": label, tabindex: 0 };
  return h("div.card.scrolls", region, h("table", h("thead", head), h("tbody", body)));
}

export const opening = (text, limit) => (text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text);

export const quoted = (text) => h("blockquote.text", { dir: "auto" }, opening(text, QUOTED_CHARACTERS));

/** Stored text, of which a long one shows only its start until asked. */
export function clipped(text, tag = "p") {
  const element = h(`${tag}.text`, { dir: "auto", tabindex: -1 }, opening(text, SHOWN_CHARACTERS));
  const onclick = () => {
    element.replaceChildren(text);
    element.focus();
  };
  if (text.length > SHOWN_CHARACTERS) {
    element.append(" ", h("button.inline", { onclick }, `Show all ${count(text.length, "character")}`));
  }
  return element;
}
