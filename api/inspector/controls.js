// Buttons, forms, dialogs and paged lists, and telling the reader what came of them.

import { address, empty, field, h } from "./dom.js";

const PAGE = 50;
const SOUGHT_WITHIN = 2000;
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

/** A form that hands its named fields to `work`. */
export function form(name, work, ...children) {
  const alert = h("p.alert", { role: "alert" });
  const submit = (event) => work(Object.fromEntries(new FormData(event.target)));
  return h(`form.${name}`, { onsubmit: guarded(submit, (text) => alert.replaceChildren(text)) }, children, alert);
}

/** Choosing an option submits the form. */
export function choice(label, name, options, chosen) {
  const entries = Object.entries(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return field(label, h("select", { name, id: name, onchange: (event) => event.target.form.requestSubmit() }, entries));
}

/** A button that opens a dialog. The dialog stays open, with what was typed, if `work` fails. */
export function ask(label, { title, body, verb = label, tone = "plain" }, work) {
  function open() {
    const confirm = async (fields) => {
      await work(fields);
      dialog.close();
    };
    const buttons = h(
      "div.actions",
      button("Cancel", () => dialog.close()),
      h(`button.primary.${tone}`, verb),
    );
    const attributes = { "aria-label": title, onclose: () => dialog.remove() };
    const dialog = h("dialog", attributes, form("stack", confirm, h("h2", title), body(), buttons));
    document.body.append(dialog);
    dialog.showModal();
  }
  return button(label, open, tone);
}

export const textBox = (text) => field("Text", h("textarea", { name: "text", rows: 6, required: true }, text));

/** A list of the pages of `load({limit, cursor})`: the first, or those up to the entry whose id is `sought`. */
export async function paged(load, row, nothing, sought) {
  const list = h("ul.card.rows");
  let cursor;
  async function extend() {
    const page = await load({ limit: PAGE, cursor });
    const items = page.results.map((entry) => h(sought && entry.id === sought ? "li.sought" : "li", { tabindex: -1 }, row(entry)));
    list.append(...items);
    cursor = page.next_cursor;
    more.hidden = !cursor;
    return items[0];
  }
  const more = button("Show more", async () => (await extend())?.focus(), "more");
  do await extend();
  while (sought && cursor && !list.querySelector(".sought") && list.children.length < SOUGHT_WITHIN);
  return list.children.length ? [list, more] : empty(nothing);
}
