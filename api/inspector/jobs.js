// Background work: the backlog, running a job now, what recent runs did, and the failures.

import { get, mayChange, post, reach } from "./api.js";
import { action, ask, notify, paged, refresh } from "./controls.js";
import { badge, clipped, count, duration, empty, figure, h, link, meta, section, table, when } from "./dom.js";

const REFRESH_MILLISECONDS = 3000;
const USERS_NAMED = 8;
const NIGHTLY = {
  compress: "It summarises every session that has grown long enough.",
  consolidate: "It moves memories between tiers, by how useful they have been.",
  expire: "It deletes what is past its expiry or the retention horizon. This cannot be undone.",
};
const memories = (number) => count(number, "memory", "memories");

/** One of the counts of a preview or of a run, in words. */
function deed([name, number]) {
  if (name.startsWith("to_")) return `${memories(number)} moved to ${name.slice(3)}`;
  if (name === "expire" || name === "memories") return `${memories(number)} deleted`;
  if (name === "messages") return `${count(number, "message")} blanked`;
  if (name === "compress" || name === "sessions") return `${count(number, "session")} queued for a summary`;
  return `${figure(number)} ${name}`;
}

async function retry(id) {
  const { retried } = await post("failures/retry", { id });
  notify(`Queued ${count(retried, "failure")} again.`);
  refresh();
}

function runner(job) {
  async function body() {
    const { counts, examples } = await post(`jobs/${job}`, { dry_run: true });
    const users = [...new Set(examples.map((example) => example.user_id ?? example.collection))];
    const isAll = users.length <= USERS_NAMED && examples.length === Object.values(counts).reduce((sum, number) => sum + number, 0);
    const named = users.slice(0, USERS_NAMED).map((user, position) => [position > 0 && ", ", h("strong", user)]);
    const preview = users.length
      ? [h("p", `A run now would end with ${Object.entries(counts).map(deed).join(", ")}.`), h("p", isAll ? "Whose: " : "Whose, among others: ", named)]
      : h("p", "The preview finds nothing to do.");
    return [h("p", NIGHTLY[job]), h("div.stack.tight.preview", preview)];
  }
  return ask("Run", { title: `Run ${job} now?`, body, tone: job === "expire" ? "danger" : "plain" }, async () => {
    await post(`jobs/${job}`);
    notify(`Queued a run of ${job}.`);
    refresh();
  });
}

function runRow({ job, started_at: at, scheduled, running, counts }) {
  const deeds = Object.entries(counts).map(deed).join(", ");
  const state = running ? badge("running", "semantic") : counts.failed ? badge("failed", "bad") : badge("done", "good");
  return h("li.spread", h("p", h("strong", job), " ", state, " ", deeds || (!running && "Nothing to do")), meta(scheduled ? "scheduled" : "on request", when(at)));
}

function failureRow(failure) {
  const { user_id: user, collection } = failure;
  const about = meta(
    badge(failure.job, "bad"),
    user ? ["user ", link("beliefs", { user }, user)] : collection ? ["collection ", link("collection", { collection }, collection)] : "the whole tenant",
    ...failure.session_ids.map((id) => ["session ", link("session", { user, id }, id)]),
    count(failure.attempts, "attempt"),
    ["queued ", when(failure.queued_at)],
  );
  return h("div.spread", h("div.stack.tight", clipped(failure.error), about), mayChange() && action("Retry", () => retry(failure.id)));
}

export async function jobs() {
  const wholeTenant = !reach.user_id && mayChange();
  const [status, runs, failures] = await Promise.all([
    get("status"),
    wholeTenant && get("inspector/runs"),
    paged((page) => get("failures", page), failureRow, "No work has been given up on."),
  ]);
  const rows = Object.entries(status.jobs).map(([job, state]) => [
    h("div.spread.level.small", h("strong", job), wholeTenant && job in NIGHTLY && runner(job)),
    figure(state.pending),
    state.failed ? badge(figure(state.failed), "bad") : "0",
    state.pending ? duration(state.oldest_seconds) : "–",
    state.last_success ? when(state.last_success) : "Never",
  ]);
  return {
    title: "Jobs",
    every: REFRESH_MILLISECONDS,
    actions: status.failed > 0 && mayChange() && action("Retry all", () => retry()),
    body: [
      table("Jobs", ["Job", "Pending", "Failed", "Oldest", "Last success"], rows),
      section("Failures", failures),
      runs && section("Recent runs", runs.results.length ? h("ul.card.rows.runs", runs.results.map(runRow)) : empty("No nightly job has run this week.")),
    ],
  };
}
