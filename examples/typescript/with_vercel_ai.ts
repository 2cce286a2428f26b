// Vercel's AI SDK, on Responses, with memory. Needs OPENAI_API_KEY and FOREWORD_API_KEY.
// npm install && npx tsx with_vercel_ai.ts
import { createOpenAI } from "@ai-sdk/openai";
import { type ModelMessage, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const openai = createOpenAI({
  baseURL: `${process.env.FOREWORD_URL ?? "http://127.0.0.1:8420"}/gateway/openai/v1`,
  headers: { "X-Foreword-Key": process.env.FOREWORD_API_KEY!, "X-Foreword-User": "ada" },
});
const high_tide = tool({
  description: "The time of the next high tide.",
  inputSchema: z.object({ port: z.string() }),
  execute: async ({ port }) => `High tide in ${port} is at noon.`,
});

const messages: ModelMessage[] = [];
for (const question of ["When should I sail?", "What should I pack?"]) {
  messages.push({ role: "user", content: question });
  const result = streamText({ model: openai("gpt-5.5"), tools: { high_tide }, stopWhen: stepCountIs(5), messages });
  for await (const text of result.textStream) process.stdout.write(text);
  messages.push(...(await result.response).messages);
  console.log();
}
