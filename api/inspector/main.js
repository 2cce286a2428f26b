// Hash routes: #/view?field=value. A view is a function from those fields to {title, actions?, body, every?}.
// A user's views are also given what is kept of that user.

import { forgetKey, getIfKept, hasKey, keepKey, learnReach, mayChange, reach } from "./api.js";
import { button, form, refresh } from "./controls.js";
import { address, field, h, link, present, when } from "./dom.js";
import { collection, collections, documents, passages } from "./documents.js";
import { jobs } from "./jobs.js";
import { graph, notes, pinned } from "./knowledge.js";
import { memories, memory } from "./memories.js";
import { here } from "./place.js";
import { receipt, trial } from "./receipt.js";
import { review } from "./review.js";
import { scopes } from "./scopes.js";
import { session, sessions } from "./sessions.js";
import { beliefs } from "./subjects.js";
import { eraseUser, noSuchUser, users } from "./users.js";

const VIEWS = { users, beliefs, trial, memories, memory, pinned, sessions, session, receipt, graph, notes, review, jobs, scopes, documents, passages, collections, collection };
const TABS = { beliefs: "Beliefs", pinned: "Pinned", sessions: "Sessions", memories: "Memories", trial: "Try a question", scopes: "Scopes", documents: "Documents", graph: "Graph", notes: "Notes", review: "Review" };
const TAB_OF = { memory: "memories", session: "sessions", receipt: "sessions", passages: "documents" };
const main = document.querySelector("main");
const sections = document.getElementById("sections");
const stale = document.getElementById("stale");
let latest = 0;
let drawn; // the place of the page that is on the screen

function signIn() {
  async function open({ key }) {
    if (!/^[ -~]+$/.test(key.trim())) throw new Error("A key holds only ASCII characters.");
    keepKey(key.trim());
    await learnReach().catch((problem) => {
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
    mayChange() && eraseUser(user),
  );
}

async function load(view, fields) {
  if (!Object.hasOwn(VIEWS, view)) return { title: "No such page", body: link("users", {}, "See the users") };
  try {
    if (!reach.tenant) await learnReach();
    if (!fields.user || view === "users") return await VIEWS[view](fields);
    const kept = await getIfKept("user", { user_id: fields.user });
    return kept ? { bar: userBar(fields.user, view), ...(await VIEWS[view](fields, kept)) } : await noSuchUser(fields.user);
  } catch (problem) {
    if (problem.status === 401) signOut();
    const title = problem.status === 404 ? "Not found" : "This page could not be loaded";
    return { title, problem, body: [h("p.alert", { role: "alert" }, problem.message), button("Try again", refresh)] };
  }
}

function route() {
  const [, view, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return [view || "users", Object.fromEntries(new URLSearchParams(search))];
}

function parts(page) {
  const heading = h("h1", { tabindex: -1, dir: "auto" }, page.title);
  return present([page.bar, h("div.heading", heading, h("div.actions", page.actions)), page.body]);
}

/** Loads the page again and again, and swaps only the parts that changed, so that focus and selections last. */
async function keepFresh(turn, every) {
  let asOf = new Date();
  for (;;) {
    await new Promise((wake) => setTimeout(wake, every));
    if (turn !== latest) return;
    if (document.hidden) continue;
    const page = await load(...route());
    if (turn !== latest) return;
    if (!hasKey()) return refresh();
    stale.replaceChildren(...present(page.problem && h("p.caution", page.problem.message, " This is as of ", when(asOf.toISOString()), ". Trying again.")));
    if (page.problem) continue;
    asOf = new Date();
    parts(page).forEach((part, position) => part.isEqualNode(main.children[position]) || main.children[position].replaceWith(part));
  }
}

async function show() {
  const turn = ++latest;
  const [view, fields] = route();
  if (drawn) drawn.scroll = scrollY;
  const place = here();
  document.querySelector("dialog")?.close();
  main.ariaBusy = true;
  const page = hasKey() && (await load(view, fields));
  if (turn !== latest) return;
  main.ariaBusy = false;
  sections.hidden = !hasKey();
  stale.replaceChildren();
  drawn = hasKey() && !page.problem && place;
  if (!hasKey()) {
    document.title = "Foreword";
    main.replaceChildren(signIn());
    document.getElementById("key").focus();
    return;
  }
  const inUse = main.contains(document.activeElement) && document.activeElement.id;
  main.replaceChildren(...parts(page));
  document.title = `${page.title} · Foreword`;
  document.getElementById("read-only").hidden = !reach.read_only;
  for (const anchor of sections.querySelectorAll("a")) {
    anchor.ariaCurrent = anchor.hash === address(fields.user ? "users" : fields.collection ? "collections" : view) ? "page" : null;
  }
  const again = inUse && document.getElementById(inUse);
  (again || main.querySelector("h1")).focus({ preventScroll: true });
  if (place.scroll !== null || !again) scrollTo(0, place.scroll ?? 0);
  if (place.scroll === null) main.querySelector(".sought")?.focus();
  if (page.every) keepFresh(turn, page.every);
}

function signOut() {
  forgetKey();
  delete reach.tenant;
}

document.getElementById("sign-out").addEventListener("click", () => {
  signOut();
  refresh();
});
addEventListener("hashchange", show);
show();
