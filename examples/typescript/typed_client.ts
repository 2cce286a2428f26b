// Foreword's own API, with types generated from its OpenAPI document. Needs FOREWORD_API_KEY.
// npm install && npm run types && npx tsx typed_client.ts
import createClient from "openapi-fetch";
import type { operations, paths } from "./foreword.js";

const foreword = createClient<paths>({
  baseUrl: process.env.FOREWORD_URL ?? "http://127.0.0.1:8420",
  headers: { Authorization: `Bearer ${process.env.FOREWORD_API_KEY}` },
});

const stored = await foreword.POST("/v1/messages", {
  body: {
    user_id: "ada",
    session_id: "monday",
    messages: [{ role: "user", content: "I am allergic to shellfish." }],
  },
});
if (stored.error) throw new Error(stored.error.detail);

type Search = operations["search_memories"]["requestBody"]["content"]["application/json"];
const search: Search = { user_id: "ada", query: "What can't I eat?" };
const found = await foreword.POST("/v1/search", { body: search });
if (found.error) throw new Error(found.error.detail);
for (const memory of found.data.results) console.log(memory.score.toFixed(2), memory.text);
