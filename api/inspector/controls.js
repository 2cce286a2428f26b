// Buttons, forms, dialogs and paged lists, and telling the reader what came of them.

import { reach } from "./api.js";
import { address, empty, field, h } from "./dom.js";
import { here } from "./place.js";

const PAGE = 50;
const NOTICE_MILLISECONDS = 6000;
let noticeTimer;

export function notify(text, tone = "good") {
  const notice = document.getElementById("notice");
  notice.replaceChildren(h(`p.${tone}`, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MILLISECONDS);
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

export function go(view, fields) {
  if (location.hash === address(view, fields)) refresh();
  else location.hash = address(view, fields);
}

/** A listener that runs once at a time, and shows its failure. */
function guarded(work, show = (text) => notify(text, "bad")) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (problem) {
      show(problem.message);
    } finally {
      busy = false;
    }
  };
}

export const button = (label, work, tone = "plain") =>
  h(`button.${tone}`, { type: "button", onclick: guarded(work) }, label);

/** A button that changes data, which a read-only key is not offered. */
export const action = (...described) => !reach.read_only && button(...described);

/** A form that hands its named fields to `work`. */
export function form(name, work, ...children) {
  const alert = h("p.alert", { role: "alert" });
  const submit = (event) => work(Object.fromEntries(new FormData(event.target)));
  return h(`form.${name}`, { onsubmit: guarded(submit, (text) => alert.replaceChildren(text)) }, children, alert);
}

/** Choosing an option submits the form. */
export function choice(label, name, options, chosen) {
  const entries = (options instanceof Map ? [...options] : Object.entries(options)).map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return field(label, h("select", { name, id: name, onchange: (event) => event.target.form.requestSubmit() }, entries));
}

/** An action that first asks in a dialog. The dialog stays open, with what was typed, if `work` fails. */
export function ask(label, { title, body, verb = label, tone = "plain" }, work) {
  async function open() {
    // Work that has been sent cannot be called back, so nothing pretends to cancel it.
    const confirm = async (fields) => {
      const working = h("p.hint", { role: "status", tabindex: -1 }, "Working. This can no longer be cancelled.");
      buttons.replaceWith(working);
      working.focus();
      dialog.setAttribute("closedby", "none");
      try {
        await work(fields);
        dialog.close();
      } finally {
        working.replaceWith(buttons);
        dialog.removeAttribute("closedby");
      }
    };
    const buttons = h(
      "div.actions",
      button("Cancel", () => dialog.close()),
      h(`button.primary.${tone}`, verb),
    );
    const oncancel = (event) => dialog.hasAttribute("closedby") && event.preventDefault();
    const attributes = { "aria-label": title, oncancel, onclose: () => dialog.remove() };
    const dialog = h("dialog", attributes, form("stack", confirm, h("h2", title), await body(), buttons));
    document.body.append(dialog);
    dialog.showModal();
  }
  return action(label, open, tone);
}

/** A fold that is still open when the reader comes back. */
export function fold(name, summary, ...children) {
  const { open } = here();
  const ontoggle = ({ target }) => (target.open ? open.add(name) : open.delete(name));
  return h("details", { open: open.has(name), ontoggle }, h("summary", summary), children);
}

export const textBox = (text) => field("Text", h("textarea", { name: "text", rows: 6, required: true }, text));

/** A list of the pages of `load({limit, cursor})`: the first, or as many as the reader had loaded here. */
export async function paged(load, row, nothing, { name = "list", more: label = "Show more", isSought } = {}) {
  const list = h("ul.card.rows");
  const { rows } = here();
  const wanted = rows[name] ?? 0;
  let cursor;
  async function extend() {
    const page = await load({ limit: PAGE, cursor });
    const items = page.results.map((entry) => h(isSought?.(entry) ? "li.sought" : "li", { tabindex: -1 }, row(entry)));
    list.append(...items);
    rows[name] = list.children.length;
    cursor = page.next_cursor;
    more.hidden = !cursor;
    return items[0];
  }
  const more = button(label, async () => (await extend())?.focus(), "more");
  do await extend();
  while (cursor && list.children.length < Math.max(wanted, 1));
  return list.children.length ? [list, more] : empty(nothing);
}
