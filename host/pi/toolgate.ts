// toolgate's extension for Pi. `toolgate install pi` writes this file, and overwrites any edit.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

const COMMAND: readonly string[] = ["toolgate"];
const HOOK_FLAGS: readonly string[] = [];

interface Line {
  select?: { title: string; options: string[] };
  input?: { title: string };
  notify?: string;
  block?: boolean;
  reason?: string;
}

async function hook(event: object, ctx: ExtensionContext): Promise<Line> {
  const [program = "toolgate", ...flags] = COMMAND;
  const child = spawn(program, [...flags, "hook", "pi", ...HOOK_FLAGS], { stdio: ["pipe", "pipe", "ignore"] });
  const exit = new Promise((resolve) => child.on("error", resolve).on("close", resolve));
  child.stdin.on("error", () => undefined);
  const send = (value: object) => child.stdin.write(`${JSON.stringify(value)}\n`);
  send({ event, ctx: { cwd: ctx.cwd, hasUI: ctx.hasUI, sessionId: ctx.sessionManager.getSessionId() }, dialogs: true });
  let last: Line = {};
  for await (const text of createInterface({ input: child.stdout })) {
    last = JSON.parse(text) as Line;
    if (last.select) send({ answer: (await ctx.ui.select(last.select.title, last.select.options)) ?? null });
    if (last.input) send({ answer: (await ctx.ui.input(last.input.title)) ?? null });
    if (last.notify) ctx.ui.notify(last.notify);
  }
  return (await exit) === 0 ? last : {};
}

export default function toolgate(pi: ExtensionAPI): void {
  pi.on("tool_call", async (event, ctx) => {
    const { block, reason } = await hook(event, ctx);
    return block === false ? undefined : { block: true, reason: reason ?? "toolgate failed. Run `toolgate doctor`." };
  });
}
