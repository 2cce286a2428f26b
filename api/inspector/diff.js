// The difference between two texts, word by word, with only a little of what they share.

import { clipped, h, opening } from "./dom.js";

const CONTEXT = 60;
const MOST_CELLS = 4_000_000;
const MOST_CHANGED = 2000;

/** Runs of [tag, text], where the tag is "span" for what is shared, "del" or "ins". */
function runs(before, after, splitters = [/(?<=\s)/, /(?<=[\n.])/]) {
  const [old, fresh] = [before, after].map((text) => (text ? text.split(splitters[0]) : []));
  let [start, end] = [0, 0];
  const most = Math.min(old.length, fresh.length);
  while (start < most && old[start] === fresh[start]) start++;
  while (start + end < most && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const [a, b] = [old, fresh].map((pieces) => pieces.slice(start, pieces.length - end));
  let middle = [["del", a.join("")], ["ins", b.join("")]];
  if (a.length * b.length <= MOST_CELLS) middle = aligned(a, b);
  else if (splitters.length > 1) middle = runs(a.join(""), b.join(""), splitters.slice(1));
  const merged = [];
  for (const [tag, text] of [["span", old.slice(0, start).join("")], ...middle, ["span", old.slice(old.length - end).join("")]]) {
    if (merged.at(-1)?.[0] === tag) merged.at(-1)[1] += text;
    else if (text) merged.push([tag, text]);
  }
  return merged;
}

/** By the longest common subsequence. */
function aligned(a, b) {
  const shared = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      shared[i][j] = a[i] === b[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  const steps = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) steps.push(["span", a[i++], j++]);
    else if (i < a.length && (j === b.length || shared[i + 1][j] >= shared[i][j + 1])) steps.push(["del", a[i++]]);
    else steps.push(["ins", b[j++]]);
  }
  return steps;
}

export function diff(before, after) {
  const found = runs(before, after);
  if (found.length > MOST_CHANGED) return [clipped(before, "pre"), clipped(after, "pre")];
  const parts = found.map(([tag, text], position) => {
    if (tag !== "span") return h(tag, opening(text, MOST_CHANGED));
    const [head, tail] = [position > 0 ? text.slice(0, CONTEXT) : "", position < found.length - 1 ? text.slice(-CONTEXT) : ""];
    return text.length > head.length + tail.length ? `${head} … ${tail}`.toWellFormed() : text;
  });
  return h("pre.text.diff", parts);
}
