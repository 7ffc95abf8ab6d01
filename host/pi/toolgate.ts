// toolgate's extension for Pi. `toolgate install pi` writes this file, and overwrites any edit.
// It carries events to the binary and dialogs back. Every decision is the binary's.
import { spawn } from "node:child_process";
import { Socket } from "node:net";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { Type } from "typebox";

const COMMAND: readonly string[] = ["toolgate"];
const HOOK_FLAGS: readonly string[] = [];

type Json = Record<string, unknown>;

const HOOK = ["hook", "pi", ...HOOK_FLAGS];
const TIMEOUT = Number(/--timeout[ =](\d+)/.exec(HOOK_FLAGS.join(" "))?.[1] ?? 60);
/** Longer than the hook's own watchdog, which gives the better reason. */
const PATIENCE_MS = (TIMEOUT + 2) * 1000;
const BOOKKEEPING_MS = 10_000;
const GRACE_MS = 2000;
const MAX_LINE = 64 * 1024 * 1024;
const MAX_STDERR = 2000;
/** Rows that a dialog's frame, the pager's option and Pi's footer take. */
const FRAME_ROWS = 13;

/** What a parent Pi, or one of the subagent extensions, leaves in a child's environment. */
const CHILD_MARKS = [
  "TOOLGATE_IN_PI",
  "TOOLGATE_PARENT",
  "PI_IS_SUBAGENT",
  "PI_SUBAGENT_CHILD",
  "PI_SUBAGENT_ID",
  "PI_SUBAGENT_PARENT_SESSION",
  "PI_SUBAGENT_SESSION_ID",
];

declare global {
  var toolgateProcess: ReturnType<typeof firstLoad> | undefined;
}

function firstLoad() {
  const isChild = CHILD_MARKS.some((name) => process.env[name]);
  process.env.TOOLGATE_IN_PI = "1";
  return {
    isChild,
    parent: process.env.TOOLGATE_PARENT,
    /** The reason with which the next top session will start. Any other is a subagent's. */
    awaited: "startup" as string | undefined,
    dialogs: Promise.resolve(),
  };
}

/** Pi loads this file again for each session, and for each subagent that it runs in process. */
const shared = (globalThis.toolgateProcess ??= firstLoad());

function isJson(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function objects(list: unknown): Json[] {
  return Array.isArray(list) ? list.filter(isJson) : [];
}

function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Escapes what a terminal would act on, in a way that JSON reads back. */
function inert(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (found) =>
    found.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

function tell(ctx: ExtensionContext, text: string, level: "info" | "warning" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(inert(text), level);
  else process.stderr.write(`${inert(text)}\n`);
}

// ---- The binary ----

interface Peer {
  send(message: Json): void;
  /** Stops the clock while the person has a dialog, or starts it again. */
  clock(running: boolean): void;
  hangUp(): void;
  fail(error: unknown): void;
}

interface Run {
  signal?: AbortSignal | undefined;
  /** `Infinity` also lets Pi exit while the process runs. */
  patience?: number;
  env?: NodeJS.ProcessEnv;
  first?: Json;
  onLine(line: string, peer: Peer): void;
}

/** Runs toolgate, and resolves only if it exits with 0 in time. */
function run(args: readonly string[], options: Run): Promise<void> {
  const { signal, patience = PATIENCE_MS, env, first } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const [program = "", ...flags] = COMMAND;
    const child = spawn(program, [...flags, ...args], { env });
    let timer: NodeJS.Timeout | undefined;
    let over = false;
    let stderr = "";
    let partial = "";

    const abort = () => peer.fail(new Error("it was cancelled"));
    const finish = () => {
      over = true;
      peer.clock(false);
      signal?.removeEventListener("abort", abort);
    };
    const peer: Peer = {
      send: (message) => child.stdin.write(`${JSON.stringify(message, wellFormed)}\n`),
      clock(running) {
        clearTimeout(timer);
        if (!running || over || patience === Infinity) return;
        timer = setTimeout(() => peer.fail(new Error("it gave no answer in time")), patience);
      },
      hangUp: () => child.stdin.end(),
      fail(error) {
        if (over) return;
        finish();
        reject(new Error(describe(error)));
        // The end of its input lets it record the refusal and tidy up.
        peer.hangUp();
        setTimeout(() => child.kill("SIGKILL"), GRACE_MS).unref();
        release();
      },
    };
    const release = () => {
      child.unref();
      for (const pipe of child.stdio) if (pipe instanceof Socket) pipe.unref();
    };

    child.on("error", (error) => peer.fail(error));
    child.on("close", (code, killedBy) => {
      if (code !== 0) peer.fail(stderr.trim() || `it ended with ${killedBy ?? code}`);
      if (partial) peer.fail("its last line was cut short");
      if (over) return;
      finish();
      resolve();
    });
    // If it stopped reading, its exit says why.
    child.stdin.on("error", () => undefined);
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(0, MAX_STDERR);
    });
    // Not `readline`, which also splits at U+2028.
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      if (over) return;
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      try {
        if (partial.length > MAX_LINE) throw new Error("it printed an endless line");
        for (const line of lines) options.onLine(line, peer);
      } catch (error) {
        peer.fail(error);
      }
    });
    signal?.addEventListener("abort", abort);
    peer.clock(true);
    if (patience === Infinity) release();
    if (first) peer.send(first);
  });
}

/** Half a surrogate pair is no text to the binary. Node, too, writes it out as U+FFFD. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

function parse(line: string): Json {
  const value: unknown = JSON.parse(line);
  if (!isJson(value)) throw new Error("it printed something other than an object");
  return value;
}

/** Shows one dialog at a time, so that a key never answers one that has just covered another. */
function inTurn<T>(signal: AbortSignal | undefined, show: () => Promise<T>) {
  return new Promise<T | undefined>((resolve, reject) => {
    signal?.addEventListener("abort", () => resolve(undefined));
    shared.dialogs = shared.dialogs
      .then(() => (signal?.aborted ? undefined : show()))
      .then(resolve, reject);
  });
}

/** Pi cuts off a dialog that is taller than the terminal, and Enter would allow what is unseen. */
function paginate(title: string, options: string[]): string[] {
  const [columns, rows] = [process.stdout.columns || 80, process.stdout.rows || 24];
  const wrap = (text: string) => wrapTextWithAnsi(text, Math.max(columns - 4, 1));
  const height = Math.max(rows - FRAME_ROWS - options.flatMap(wrap).length, 3);
  if (wrap(title).length <= height) return [title];
  // The reasons are the last paragraph, and belong on the first page.
  const [head = "", ...rest] = title.split("\n\n");
  const all = wrap([head, ...rest.toReversed()].join("\n\n"));
  return Array.from({ length: Math.ceil(all.length / height) }, (_, page) =>
    all.slice(page * height, (page + 1) * height).join("\n"),
  );
}

function dialog(ctx: ExtensionContext, { select, input }: Json, signal: AbortSignal) {
  const style = { signal, blockedKind: "permission" } as const;
  if (isJson(select) && Array.isArray(select.options)) {
    const [title, options] = [String(select.title), select.options.map(String)];
    const show = async (pages: string[], page = 0): Promise<string | undefined> => {
      const pager = pages.length > 1 ? [`Next page (this is ${page + 1} of ${pages.length})`] : [];
      const answer = await ctx.ui.select(pages[page] ?? title, [...pager, ...options], style);
      return answer && answer === pager[0] ? show(pages, (page + 1) % pages.length) : answer;
    };
    return inTurn(signal, () => show(ctx.mode === "tui" ? paginate(title, options) : [title]));
  }
  if (isJson(input)) return inTurn(signal, () => ctx.ui.input(String(input.title), "", style));
  throw new Error("it printed a line that this extension does not know");
}

/** Plays one `hook pi` to its end, and gives its verdict if it had one. */
async function hook(ctx: ExtensionContext, options: Omit<Run, "onLine">) {
  let verdict: Json | undefined;
  let open: AbortController | undefined;
  const onLine = (text: string, peer: Peer) => {
    const line = parse(text);
    if (verdict) throw new Error("it went on after its verdict");
    if ("block" in line) {
      verdict = line;
      peer.hangUp();
    } else if (typeof line.notify === "string") {
      tell(ctx, line.notify, "warning");
    } else if (line.dismiss) {
      open?.abort();
    } else {
      open?.abort();
      open = new AbortController();
      peer.clock(false);
      dialog(ctx, line, open.signal)
        .then((answer) => peer.send({ answer: answer ?? null }))
        .catch((error) => peer.fail(error))
        .finally(() => peer.clock(true));
    }
  };
  await run(HOOK, { ...options, onLine }).finally(() => open?.abort());
  return verdict;
}

/** Pi runs whatever later handlers leave in `input`, so what was judged must stay as it is. */
function lock(input: object): void {
  for (const [key, value] of Object.entries(input)) {
    if (isJson(value) || Array.isArray(value)) lock(value);
    if (!Object.getOwnPropertyDescriptor(input, key)?.configurable) continue;
    Object.defineProperty(input, key, {
      configurable: false,
      get: (): unknown => value,
      set(other: unknown) {
        if (other === value) return;
        throw new Error(
          `An extension changed \`${key}\` after toolgate had judged the call. ` +
            "List that extension under `extensions` in Pi's settings.json, to load it first.",
        );
      },
    });
  }
}

// ---- The session ----

const TURN = "toolgate-turn";

/** An input without the files that `pi @FILE` put into it. One may hold the closing tag itself. */
function typed(text: string): string {
  const [start, end] = [text.indexOf('<file name="'), text.lastIndexOf("</file>")];
  if (start < 0 || end < start) return text;
  return text.slice(0, start) + text.slice(end + "</file>".length).trimStart();
}

/** Who is speaking in one session, and under which agent's rules. */
class Session {
  /** False for a subagent that runs in another session's process. */
  isTop = false;
  private inputs: { text: string; own: boolean }[] = [];
  private projectTexts: string[] = [];

  constructor(pi: ExtensionAPI) {
    pi.on("session_start", (event) => {
      this.isTop ||= event.reason === shared.awaited;
      if (this.isTop) shared.awaited = undefined;
    });
    pi.on("session_shutdown", (event) => {
      if (this.isTop) shared.awaited = event.reason;
    });
    pi.on("before_agent_start", ({ systemPromptOptions: { contextFiles } }) => {
      this.projectTexts = contextFiles.map(({ path, content }) => `"${path}">\n${content}`);
    });
    // A stored message does not say who wrote it, so the person's get an entry of their own.
    pi.on("message_end", ({ message }) => {
      if (message.role !== "user") return;
      const { content, timestamp } = message;
      const text = typeof content === "string" ? content : objects(content)[0]?.text;
      // No match means that it was expanded. At -1, `splice` takes the newest.
      const at = this.inputs.findIndex((input) => input.text === text);
      const [input] = this.inputs.splice(at, 1);
      if (input?.own) pi.appendEntry(TURN, { version: 1, timestamp, text: typed(input.text) });
    });
  }

  /** A subagent's input is a task that a model wrote. */
  isOwn(source: string): boolean {
    return this.isTop && !shared.isChild && source !== "extension";
  }

  heard(text: string, source: string): void {
    this.inputs.push({ text, own: this.isOwn(source) });
  }

  /** What the person typed for each message on the current branch. */
  turns(ctx: ExtensionContext): string[] {
    const marked = new Map<unknown, unknown>();
    return ctx.sessionManager.getBranch().flatMap((entry) => {
      if (entry.type === "custom" && entry.customType === TURN && isJson(entry.data)) {
        if (entry.data.version === 1) marked.set(entry.data.timestamp, entry.data.text);
      }
      if (entry.type !== "message" || entry.message.role !== "user") return [];
      const text = marked.get(entry.message.timestamp);
      marked.delete(entry.message.timestamp);
      return typeof text === "string" ? [text] : [];
    });
  }

  /** The newest `active_agent` entry names it, or else a tag in the system prompt. */
  agent(ctx: ExtensionContext): string | undefined {
    const names = ctx.sessionManager.getEntries().map((entry) => {
      const marks = entry.type === "custom" && entry.customType === "active_agent";
      return marks && isJson(entry.data) ? entry.data.name : undefined;
    });
    const name = names.findLast((it) => it === null || (typeof it === "string" && it.trim()));
    if (typeof name === "string") return name.trim();
    // A repository's AGENTS.md is in the prompt too, and must not choose the rules.
    let prompt = ctx.getSystemPrompt();
    for (const text of this.projectTexts) prompt = prompt.replace(text, "");
    return /<active_agent\s+name=["']([^"']+)["']/i.exec(prompt)?.[1]?.trim() || undefined;
  }

  /** How to start the hook for an event. */
  opening(event: object, ctx: ExtensionContext, evidence: Json = {}) {
    const { cwd, hasUI, sessionManager } = ctx;
    const sessionId = sessionManager.getSessionId();
    const sessionFile = sessionManager.getSessionFile();
    const context = { cwd, hasUI, sessionId, sessionFile, agent: this.agent(ctx), ...evidence };
    // A session is the parent of its children, and not of itself.
    const env = this.isTop ? { ...process.env, TOOLGATE_PARENT: shared.parent } : process.env;
    return { first: { event, ctx: context, dialogs: true }, env };
  }
}

// ---- The gate ----

function gate(pi: ExtensionAPI, session: Session): void {
  const closing = new AbortController();
  let listener: AbortController | undefined;

  /** Why the event may not go ahead, if it may not. */
  async function objection(event: object, ctx: ExtensionContext, more: string[] = []) {
    try {
      const signal = AbortSignal.any([closing.signal, ...(ctx.signal ? [ctx.signal] : [])]);
      const turns = [...session.turns(ctx), ...more];
      const verdict = await hook(ctx, { ...session.opening(event, ctx, { turns }), signal });
      if (verdict?.block === false) return undefined;
      if (verdict?.block === true && typeof verdict.reason === "string") return verdict.reason;
      throw new Error("it gave no verdict");
    } catch (error) {
      const advice = "The user can run `toolgate doctor`.";
      return `Blocked, since toolgate could not decide: ${describe(error)}\n${advice}`;
    }
  }

  pi.on("tool_call", async (event, ctx) => {
    const reason = await objection(event, ctx);
    if (reason !== undefined) return { block: true, reason };
    lock(event.input);
    return undefined;
  });

  pi.on("tool_result", async ({ type, toolName, toolCallId, input, isError }, ctx) => {
    const opening = session.opening({ type, toolName, toolCallId, input, isError }, ctx);
    // The call has run. A fault here loses only what would have saved a later prompt.
    await hook(ctx, { ...opening, patience: BOOKKEEPING_MS }).catch(() => undefined);
  });

  pi.on("input", async ({ type, text, source }, ctx) => {
    if (text.startsWith("/skill:")) {
      const more = session.isOwn(source) ? [text] : [];
      const reason = await objection({ type, text, source }, ctx, more);
      if (reason !== undefined) {
        tell(ctx, reason, "error");
        return { action: "handled" };
      }
    }
    session.heard(text, source);
    return { action: "continue" };
  });

  pi.on("session_start", (event, ctx) => {
    if (!session.isTop || !ctx.hasUI) return;
    listener?.abort();
    listener = new AbortController();
    const signal = AbortSignal.any([closing.signal, listener.signal]);
    process.env.TOOLGATE_PARENT = ctx.sessionManager.getSessionId();
    hook(ctx, { ...session.opening(event, ctx), signal, patience: Infinity }).catch((error) => {
      if (signal.aborted) return;
      tell(ctx, `toolgate cannot bring subagents' asks here: ${describe(error)}`, "warning");
    });
  });

  pi.on("session_shutdown", () => {
    closing.abort();
    if (!listener) return;
    if (shared.parent === undefined) delete process.env.TOOLGATE_PARENT;
    else process.env.TOOLGATE_PARENT = shared.parent;
  });
}

// ---- The analyzer ----

const ANALYZER = "permissions-analyzer";
const ACTIONS = ["dry", "call", "config", "scenario", "log"];
const RECENT = 10;
const MAX_LABEL = 120;

/** What the builder offers: a label, the tool, the scenario's key and the question for it. */
const KINDS = [
  ["Shell command", "bash", "command", "Command"],
  ["Read a file", "read", "path", "Path"],
  ["Write a file", "write", "path", "Path"],
  ["MCP tool", "mcp", "target", "SERVER:TOOL"],
  ["Skill", "skill", "skillName", "Name"],
] as const;

async function output(...args: string[]): Promise<string[]> {
  const lines: string[] = [];
  await run(args, { onLine: (line) => lines.push(line) });
  return lines;
}

function scenarioFrom(text: string): Json {
  try {
    return parse(text);
  } catch {
    throw new Error('write the scenario as a JSON object, such as {"command":"git status"}');
  }
}

/** Through `toolgate mcp`, which takes the scenario as data: nothing in it can become a flag. */
async function probe(
  session: Session,
  ctx: ExtensionContext,
  mode: string,
  given: Json,
  signal?: AbortSignal,
) {
  const said: unknown = given.user_messages ?? [];
  const user_messages = Array.isArray(said) ? session.turns(ctx).concat(said) : said;
  const scenario = { agentName: session.agent(ctx), ...given, user_messages };
  const clientInfo = { name: "pi", version: "1" };
  const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  let reply: Json = {};
  await run(["mcp", `--cwd=${ctx.cwd}`], {
    signal,
    first: { jsonrpc: "2.0", id: 1, method: "initialize", params: hello },
    onLine(line, peer) {
      const { id, result, error } = parse(line);
      if (isJson(error)) throw new Error(String(error.message));
      if (id === 1) {
        const params = { name: "permissions_analyzer", arguments: { mode, scenario } };
        peer.send({ jsonrpc: "2.0", method: "notifications/initialized" });
        peer.send({ jsonrpc: "2.0", id: 2, method: "tools/call", params });
      } else if (id === 2 && isJson(result)) {
        reply = result;
        peer.hangUp();
      }
    },
  });
  const report = objects(reply.content)[0]?.text;
  if (typeof report !== "string") throw new Error("toolgate gave no report");
  const again = inert(`Equivalent: /${ANALYZER} ${mode} ${JSON.stringify(given)}`);
  return { text: report.replace(/^Equivalent: .*/, () => again), failed: reply.isError === true };
}

async function choose<T>(ctx: ExtensionContext, title: string, choices: [string, T][]) {
  // Numbered, since Pi answers with the label and two may be alike.
  const labels = choices.map(([label], index) =>
    inert(`${index + 1}. ${label.replaceAll("\n", " ").slice(0, MAX_LABEL)}`),
  );
  const label = await inTurn(undefined, () => ctx.ui.select(title, labels));
  return choices[labels.indexOf(label ?? "")]?.[1];
}

async function build(ctx: ExtensionContext): Promise<Json | undefined> {
  const ask = (question: string) => inTurn(undefined, () => ctx.ui.input(question));
  type Kind = (typeof KINDS)[number] | "other";
  const kinds = KINDS.map((it): [string, Kind] => [it[0], it]);
  const kind = await choose<Kind>(ctx, "Kind of call", [...kinds, ["Another tool", "other"]]);
  const text = kind && (await ask(kind === "other" ? "Scenario, as a JSON object" : kind[3]));
  if (!text) return undefined;
  return kind === "other" ? scenarioFrom(text) : { toolName: kind[1], [kind[2]]: text };
}

async function pick(ctx: ExtensionContext): Promise<Json | undefined> {
  if (!ctx.hasUI) throw new Error(`the picker needs dialogs; use \`/${ANALYZER} dry JSON\``);
  const [config, log] = await Promise.all([
    output("probe", "config", "--json", `--cwd=${ctx.cwd}`),
    output("log", "--json", "-n", `${RECENT}`),
  ]);
  const { presets } = parse(config.join(""));
  const { list, warnings } = isJson(presets) ? presets : ({} as Json);
  if (Array.isArray(warnings)) for (const it of warnings) tell(ctx, String(it), "warning");
  // A record that was cut no longer holds its call.
  const recent = log.map(parse).filter((record) => !record.truncated && isJson(record.input));
  const choice = await choose<unknown>(ctx, "Scenario", [
    ...objects(list).map(({ label, scenario }): [string, unknown] => [String(label), scenario]),
    ["Build a scenario", "build"],
    ...recent.toReversed().map(({ decision, tool, input, agent }): [string, unknown] => [
      `Recent: ${String(decision)}  ${String(tool)} ${JSON.stringify(input)}`,
      { tool, input, agentName: agent ?? undefined },
    ]),
  ]);
  if (choice === "build") return build(ctx);
  return isJson(choice) ? choice : undefined;
}

async function command(session: Session, ctx: ExtensionContext, args: string): Promise<void> {
  const [, action = "", rest = ""] = /^(\S*)\s*(.*)$/s.exec(args.trim()) ?? [];
  const show = async (mode: string, scenario: Json) => {
    const { text, failed } = await probe(session, ctx, mode, scenario);
    tell(ctx, text, failed ? "error" : "info");
  };
  if (action === "dry" || action === "call") {
    await show(action, scenarioFrom(rest || "{}"));
  } else if (rest || (action && !ACTIONS.includes(action))) {
    throw new Error("give one of: dry [JSON], call [JSON], config, scenario, log");
  } else if (action === "config") {
    tell(ctx, (await output("probe", "config", `--cwd=${ctx.cwd}`)).join("\n"), "info");
  } else if (action === "log") {
    const lines = await output("log", "-n", `${RECENT}`);
    tell(ctx, lines.join("\n") || "toolgate has decided nothing yet.", "info");
  } else {
    const scenario = await pick(ctx);
    if (!scenario) return;
    const mode = await choose(ctx, "Mode", [
      ["dry: print the prompts", "dry"],
      ["call: ask the judge", "call"],
    ]);
    if (mode) await show(mode, scenario);
  }
}

function analyzer(pi: ExtensionAPI, session: Session): void {
  pi.registerCommand(ANALYZER, {
    description: "Show what toolgate's rules and judge make of a call, without running it",
    getArgumentCompletions: (prefix) =>
      ACTIONS.filter((it) => it.startsWith(prefix)).map((value) => ({ value, label: value })),
    handler: (args, ctx) =>
      command(session, ctx, args).catch((error) => {
        tell(ctx, `/${ANALYZER}: ${describe(error)}`, "error");
      }),
  });

  // Not at load, where a clash with pi-permissions-analyzer's tool would keep Pi from starting.
  pi.on("session_start", () => {
    pi.registerTool({
      name: "permissions_analyzer",
      label: "Permissions analyzer",
      description:
        "Shows how toolgate's permission rules and its judge model would treat a tool call. " +
        "The call is never run, and no verdict here grants anything.",
      parameters: Type.Object({
        mode: Type.Unsafe<string>({
          type: "string",
          enum: ["dry", "call"],
          description: "`dry` prints the judge's prompts. `call` asks the judge for its verdict.",
        }),
        scenario: Type.Optional(
          Type.Unsafe<Json>({
            type: "object",
            description: "The call. Give `command`, or `path`, or `toolName` and `input`.",
            properties: {
              command: { type: "string" },
              path: { type: "string" },
              toolName: { type: "string" },
              input: { type: "object" },
            },
          }),
        ),
      }),
      async execute(_id, { mode, scenario }, signal, _onUpdate, ctx) {
        const { text, failed } = await probe(session, ctx, mode, scenario ?? {}, signal);
        return { content: [{ type: "text", text }], details: undefined, isError: failed };
      },
    });
  });
}

export default function toolgate(pi: ExtensionAPI): void {
  const session = new Session(pi);
  gate(pi, session);
  analyzer(pi, session);
}
