// Collections, and the documents of a collection or of a user.

import { call, get, mayChange, path, query } from "./api.js";
import { ask, go, notify, paged } from "./controls.js";
import { badge, clipped, count, h, link, meta, section, when } from "./dom.js";
import { memoryRow } from "./memories.js";
import { reportErased, typedName } from "./users.js";

const ownerOf = ({ user, collection }) => (collection ? { collection } : { user_id: user });

function documentList({ user, collection }) {
  const row = ({ name, scope, passages, updated_at: at }) =>
    h(
      "div.spread",
      link("passages", { user, collection, name, scope }, h("strong", name)),
      meta(scope && badge(scope), count(passages, "passage"), when(at)),
    );
  return paged((page) => get("documents", { ...ownerOf({ user, collection }), ...page }), row, "No documents.", { name: "documents" });
}

export const documents = async ({ user }) => ({ title: "Documents", body: await documentList({ user }) });

export async function passages({ user, collection, name, scope }) {
  const owner = ownerOf({ user, collection });
  const row = (entry) => h("div.stack.tight", meta(link("memory", { user, id: entry.id }, entry.section ?? name)), clipped(entry.text));
  const list = await paged((page) => get("inspector/passages", { ...owner, name, scope, ...page }), row, "There is no such document.");
  const body = () => h("p", h("strong", name), " of ", h("strong", collection ?? user), " leaves every prompt and receipt. This cannot be undone.");
  const remove = ask("Delete", { title: "Delete this document?", body, tone: "danger" }, async () => {
    await call("DELETE", `documents${query({ ...owner, name, scope })}`);
    notify("Deleted.");
    go(collection ? "collection" : "documents", { user, collection });
  });
  const about = meta(collection && ["Collection ", link("collection", { collection }, collection)], scope && ["scope ", badge(scope)]);
  return { title: name, actions: mayChange({ scope, collection }) && remove, body: [about, list] };
}

export async function collections() {
  const row = ({ name, created_at: at }) => h("div.spread", link("collection", { collection: name }, h("strong", name)), meta(["Since ", when(at)]));
  const nothing = "No collections yet. One appears with its first document or memory.";
  return { title: "Collections", body: await paged((page) => get("collections", page), row, nothing) };
}

export async function collection({ collection: name }) {
  const load = (page) => get("memories", { collection: name, documents: "false", ...page });
  const [files, entries] = await Promise.all([
    documentList({ collection: name }),
    paged(load, (entry) => memoryRow(null, entry), "No memories beside the documents."),
  ]);
  const body = () => [
    h("p", "Every document and memory of ", h("strong", name), " goes, also from its users' prompts and receipts. This cannot be undone."),
    typedName("Type the collection's name to confirm"),
  ];
  const erase = ask("Erase collection", { title: "Erase this collection?", body, verb: "Erase", tone: "danger" }, async ({ typed }) => {
    if (typed !== name) throw new Error("That is not this collection's name.");
    reportErased(await call("DELETE", path`collections/${name}`));
    go("collections");
  });
  return { title: `Collection ${name}`, actions: mayChange({ collection: name }) && erase, body: [section("Documents", files), section("Memories", entries)] };
}
