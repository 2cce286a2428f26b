"""How long the inspector's pages take to open in Chromium, and the graph to be written and walked.

python -m benchmarks.inspector [--memories 100000] [--edges 10000]

The memories are not indexed, so search is not timed here.
"""

import argparse
import random
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.serving import median_ms
from tests.harness import KEY, Service
from tests.inspector.conftest import FLAGS

BATCH = 1000
REPEATS = 5
NAVIGATE = """(route) => new Promise((drawn) => {
  const observer = new MutationObserver(() => requestAnimationFrame(drawn));
  observer.observe(document.querySelector("main"), {childList: true});
  location.hash = `/${route}&fresh=${Math.random()}`;
})"""


def report(label, action):
    print(f"{label:60} {median_ms(lambda _: action(), range(REPEATS)):7.0f} ms")


def fill(service, memories, edges):
    for start in range(0, memories, BATCH):
        turns = (f"Parcel {n} has left the depot." for n in range(start, min(start + BATCH, memories)))
        service.say(*turns, role="assistant", session=f"s{start // BATCH}")
    chance, started = random.Random(0), time.perf_counter()
    for start in range(0, edges, BATCH):
        pairs = ((n // 3, chance.randrange(edges // 3 + 1)) for n in range(start, min(start + BATCH, edges)))
        batch = [{"source": f"stop {a}", "type": "feeds", "target": f"stop {b}"} for a, b in pairs]
        service.post("graph", user_id="ada", edges=batch)
    print(f"{memories:,} memories; {edges:,} edges, written in {time.perf_counter() - started:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--edges", type=int, default=10_000)
    sizes = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), workers=False) as service,
        sync_playwright() as playwright,
    ):
        fill(service, sizes.memories, sizes.edges)
        report("a walk of 4 hops", partial(service.get, "graph", user_id="ada", entity="stop 0", hops=4))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(base_url=service.url)
        page.goto("/inspector")
        page.get_by_label("API key").fill(KEY)
        page.keyboard.press("Enter")
        page.locator(".heading").wait_for()
        for route in (
            "memories?user=ada",
            "memories?user=ada&kind=procedural",  # nothing matches, which is the worst case
            "memories?user=ada&tier=archived",
            f"memory?user=ada&id={service.memories()[0]['id']}",
            "users?",
            "beliefs?user=ada",
            "pinned?user=ada",
            "sessions?user=ada",
            "session?user=ada&id=s0",
            "graph?user=ada",
            "jobs?",
        ):
            report(route, partial(page.evaluate, NAVIGATE, route))


if __name__ == "__main__":
    main()
