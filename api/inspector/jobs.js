// Background work: the backlog, running a job now, and the failures.

import { get, post } from "./api.js";
import { ask, button, notify, paged, refresh } from "./controls.js";
import { badge, clipped, count, figure, h, meta, section, table, when } from "./dom.js";

const NIGHTLY = {
  compress: "It summarises every session that has grown long enough.",
  consolidate: "It moves memories between tiers, by how useful they have been.",
  expire: "It deletes what is past its expiry or the retention horizon.",
};

async function retry(id) {
  const { retried } = await post("failures/retry", { id });
  notify(`Queued ${count(retried, "failure")} again.`);
  refresh();
}

function runner(job) {
  return ask("Run", { title: `Run ${job} now?`, body: () => h("p", NIGHTLY[job]) }, async () => {
    await post(`jobs/${job}`);
    notify(`Queued a run of ${job}.`);
    refresh();
  });
}

function failureRow(failure) {
  const about = meta(badge(failure.job, "bad"), count(failure.attempts, "attempt"), ["queued ", when(failure.queued_at)]);
  return h("div.spread", h("div.stack.tight", clipped(failure.error), about), button("Retry", () => retry(failure.id)));
}

export async function jobs() {
  const [status, failures] = await Promise.all([
    get("status"),
    paged((page) => get("failures", page), failureRow, "No work has been given up on."),
  ]);
  const rows = Object.entries(status.jobs).map(([job, state]) => [
    h("strong", job),
    figure(state.pending),
    state.failed ? badge(figure(state.failed), "bad") : "0",
    state.pending ? `${figure(Math.round(state.oldest_seconds))} s` : "–",
    state.last_success ? when(state.last_success) : "Never",
    job in NIGHTLY && runner(job),
  ]);
  return {
    title: "Jobs",
    actions: [status.failed > 0 && button("Retry all", () => retry()), button("Refresh", refresh)],
    body: [
      table("Jobs", ["Job", "Pending", "Failed", "Oldest", "Last success", "Action"], rows),
      section("Failures", failures),
    ],
  };
}
