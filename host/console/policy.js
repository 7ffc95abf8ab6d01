// The policy's versions. An approver sees the list, and an administrator the rest.

import { search, send } from "./api.js";
import { facts } from "./call.js";
import { fill, h, icon } from "./dom.js";
import { dryRun } from "./dry-run.js";
import { moment, versionName } from "./format.js";
import { button, confirmed, empty, heading, load, toast } from "./parts.js";

/** @import { Context, Version } from "./types.js" */

/** @type {Version} */
const BUILT_IN = { version: 0, created: "", author: "", note: "No rules of yours: the operator's base policy, or the built-in one", components: [] };
/** A longer config is shown without colours or line numbers. */
const COLOURED = 100_000;

/** @param {number} version */
export async function configText(version) {
  if (version === 0) return "{}\n";
  /** @type {{config: string}} */
  const { config } = await send("GET", `versions/${version}`);
  return config;
}

/** @param {string} token */
const kind = (token) => /^"(allow|ask|deny)"$/.exec(token)?.[1] ?? (token.startsWith("//") ? "comment" : "string");

/** With line numbers, which reasons cite, and with verdicts in their colours. @param {string} text */
function listing(text) {
  const lines = text.replace(/^\uFEFF/, "").trimEnd().split(/\r?\n/);
  if (text.length > COLOURED) return h("pre", { class: "listing" }, lines.join("\n"));
  return h("pre", { class: "listing" }, lines.map((line) =>
    h("div", {}, line.split(/("(?:[^"\\]|\\.)*"?|\/\/.*)/).map((token, at) =>
      at % 2 ? h("span", { class: kind(token) }, token) : token))));
}

/** @param {Context} context */
export function policyView({ caller, query }) {
  const isAdmin = caller.role === "admin";
  const [body, detail] = [h("div"), h("div", { class: "stack" })];
  const rollBack = button([icon("undo"), "Roll back"], () =>
    change("rollback", "Roll back the policy?", "The version that was live before this one", "Roll back"));
  rollBack.disabled = true;
  let chosen = query.get("version");

  /** @param {string} path @param {string} question @param {string} subject @param {string} action */
  async function change(path, question, subject, action) {
    if (!(await confirmed(question, `${subject} will decide every call of ${caller.tenant} from now on.`, action))) return;
    /** @type {{active: number}} */
    const { active } = await send("POST", path);
    toast(`${versionName(active)} is live.`);
    chosen = String(active);
    await load(body, versions);
  }

  /** @param {Version} it @param {boolean} isLive */
  async function describe({ version, author, created, note, components }, isLive) {
    const [name, result] = [versionName(version), h("div")];
    async function rehearse() {
      await load(result, () => dryRun({ query: { version } }));
      result.scrollIntoView({ block: "nearest" });
    }
    const activate = () => change(`versions/${version}/activate`, `Activate ${name.toLowerCase()}?`, name, "Activate");
    return [
      h("section", { class: "card version", "aria-label": name },
        h("header", {},
          h("h2", {}, name),
          isAdmin && h("div", { class: "row" },
            h("a", { class: "button", href: `#/policy/new${search({ from: version })}` }, "Edit a copy"),
            !isLive && [button([icon("play"), "Dry run"], rehearse), button("Activate", activate, "primary")])),
        facts({
          Note: note,
          Uploaded: created && `${moment(created)}, by ${author}`,
          Components: components.length > 0 && components.map((digest) => h("p", {}, h("code", {}, digest))),
        }),
        isAdmin
          ? listing(await configText(version))
          : empty("policy", "The rules are for administrators", "Reading or changing them needs a token with the role `admin`.")),
      result,
    ];
  }

  async function versions() {
    /** @type {{active: number, versions: Version[]}} */
    const { active, versions: stored } = await send("GET", "versions");
    const all = [...stored, BUILT_IN];
    rollBack.disabled = stored.length === 0;
    /** @param {Version} it */
    const choose = (it) => {
      items.forEach((item, at) => (item.ariaCurrent = all[at] === it ? "true" : null));
      if (body.isConnected) history.replaceState(null, "", `#/policy${search({ version: it.version })}`);
      return load(detail, () => describe(it, it.version === active));
    };
    const items = all.map((it) =>
      h("button", { type: "button", click: () => choose(it) },
        h("b", {}, versionName(it.version), it.version === active && h("span", { class: "badge allow" }, "Live")),
        it.note && h("span", { class: "muted" }, it.note),
        it.created && h("span", { class: "faint" }, `${it.author} · ${moment(it.created)}`)));
    fill(detail);
    await choose(all.find((it) => String(it.version) === chosen) ?? all.find((it) => it.version === active) ?? BUILT_IN);
    return h("div", { class: "split" }, h("nav", { class: "card versions", "aria-label": "Versions" }, items), detail);
  }

  void load(body, versions);
  return h("div", { class: "page" },
    heading("Policy", "Each upload is a version that never changes. One is live at a time.",
      isAdmin && rollBack,
      isAdmin && h("a", { class: "button primary", href: "#/policy/new" }, icon("plus"), "New version")),
    body);
}
