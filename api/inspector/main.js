// Hash routes: #/view?field=value. A view is a function from those fields to {title, actions?, body}.

import { forgetKey, get, hasKey, keepKey } from "./api.js";
import { button, form, refresh } from "./controls.js";
import { address, field, h, link, present } from "./dom.js";
import { jobs } from "./jobs.js";
import { graph, notes, pinned } from "./knowledge.js";
import { memories, memory } from "./memories.js";
import { receipt } from "./receipt.js";
import { review } from "./review.js";
import { session, sessions } from "./sessions.js";
import { eraseUser, users } from "./users.js";

const VIEWS = { users, memories, memory, pinned, sessions, session, receipt, graph, notes, review, jobs };
const TABS = { memories: "Memories", pinned: "Pinned", sessions: "Sessions", graph: "Graph", notes: "Notes", review: "Review" };
const TAB_OF = { memory: "memories", session: "sessions", receipt: "sessions" };
const main = document.querySelector("main");
const sections = document.getElementById("sections");
let latest = 0;

function signIn() {
  async function open({ key }) {
    if (!/^[ -~]+$/.test(key.trim())) throw new Error("A key holds only ASCII characters.");
    keepKey(key.trim());
    await get("users", { limit: 1 }).catch((problem) => {
      forgetKey();
      throw problem.status === 401 ? new Error("That key is unknown or revoked.") : problem;
    });
    refresh();
  }
  return form(
    "card.stack.sign-in",
    open,
    h("h1", "Open the inspector"),
    h("p.hint", "Use FOREWORD_API_KEY, or the contents of api-key in the data folder. Only this tab keeps it."),
    field("API key", h("input", { name: "key", id: "key", type: "password", required: true, autocomplete: "off" })),
    h("button.primary", "Open"),
  );
}

function userBar(user, view) {
  const tab = ([name, label]) =>
    h("a", { href: address(name, { user }), "aria-current": name === (TAB_OF[view] ?? view) && "page" }, label);
  return h(
    "div.user",
    h("strong", { dir: "auto" }, user),
    h("nav.tabs", { "aria-label": "This user" }, Object.entries(TABS).map(tab)),
    eraseUser(user),
  );
}

async function load(view, fields) {
  if (!Object.hasOwn(VIEWS, view)) return { title: "No such page", body: link("users", {}, "See the users") };
  try {
    return await VIEWS[view](fields);
  } catch (problem) {
    if (problem.status === 401) forgetKey();
    const title = problem.status === 404 ? "Not found" : "This page could not be loaded";
    return { title, body: [h("p.alert", { role: "alert" }, problem.message), button("Try again", refresh)] };
  }
}

async function show() {
  const turn = ++latest;
  const [, view, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const fields = Object.fromEntries(new URLSearchParams(search));
  document.querySelector("dialog")?.close();
  main.ariaBusy = true;
  const page = hasKey() && (await load(view || "users", fields));
  if (turn !== latest) return;
  main.ariaBusy = false;
  sections.hidden = !hasKey();
  if (!hasKey()) {
    document.title = "Foreword";
    main.replaceChildren(signIn());
    document.getElementById("key").focus();
    return;
  }
  const inUse = main.contains(document.activeElement) && document.activeElement.id;
  const heading = h("h1", { tabindex: -1, dir: "auto" }, page.title);
  const head = h("div.heading", heading, h("div.actions", page.actions));
  main.replaceChildren(...present([fields.user && userBar(fields.user, view), head, page.body]));
  document.title = `${page.title} · Foreword`;
  for (const anchor of sections.querySelectorAll("a")) {
    anchor.ariaCurrent = anchor.hash === address(fields.user ? "users" : view || "users") ? "page" : null;
  }
  const again = inUse && document.getElementById(inUse);
  (again || heading).focus({ preventScroll: true });
  if (!again) scrollTo(0, 0);
  main.querySelector(".sought")?.focus();
}

document.getElementById("sign-out").addEventListener("click", () => {
  forgetKey();
  refresh();
});
addEventListener("hashchange", show);
show();
