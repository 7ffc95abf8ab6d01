// Writing or uploading a new version.

import { cause, search, send } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { dryRun } from "./dry-run.js";
import { versionName } from "./format.js";
import { button, confirmed, field, heading, load, loading, notice, toast } from "./parts.js";
import { configText } from "./policy.js";

/** @import { Child } from "./dom.js" */
/** @import { Context } from "./types.js" */

/** What was typed and not saved, by tenant and starting point. It outlives the view. @type {Map<string, string>} */
const drafts = new Map();

/** @param {Context} context */
export function editorView({ caller, query, signal }) {
  const draft = `${caller.tenant} ${query.get("from")}`;
  const text = h("textarea", { class: "mono editor", "aria-label": "Config", spellcheck: "false", autocapitalize: "off" });
  const note = h("input", { placeholder: "What changes, and why", maxlength: "200" });
  const picker = h("input", { type: "file", hidden: true, accept: ".json,.jsonc", change: () => attempt(open) });
  const [body, result] = [h("div"), h("div", { class: "stack" })];
  text.addEventListener("input", () => drafts.set(draft, text.value));
  addEventListener("beforeunload", (event) => drafts.has(draft) && event.preventDefault(), { signal });

  /** Shows what comes of some work below the text, which stays as it is. @param {() => Promise<Child | Child[]>} work */
  async function attempt(work) {
    fill(result, loading());
    fill(result, await work().catch((error) => notice(cause(error), "deny")));
    result.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  async function open() {
    const file = picker.files?.[0];
    if (file) drafts.set(draft, (text.value = await file.text()));
    picker.value = "";
    return null;
  }

  /** @param {boolean} activate */
  async function save(activate) {
    /** @type {{version: number, warnings: string[]}} */
    const { version, warnings } = await send("PUT", "config", { query: { note: note.value.trim(), activate }, body: text.value });
    drafts.delete(draft);
    const [done, href] = [`${versionName(version)} is ${activate ? "live" : "saved"}.`, `#/policy${search({ version })}`];
    toast(done);
    if (warnings.length === 0 && !signal.aborted) location.hash = href;
    return [...warnings.map((it) => notice(it, "ask")), h("p", {}, `${done} `, h("a", { href }, "View it"))];
  }

  async function publish() {
    const what = `It will decide every call of ${caller.tenant} from now on.`;
    if (await confirmed("Activate this version?", what, "Activate")) await attempt(() => save(true));
  }

  void load(body, async () => {
    /** @type {{active: number}} */
    const { active } = await send("GET", "versions");
    text.value = drafts.get(draft) ?? (await configText(Number(query.get("from") ?? active)));
    return h("section", { class: "card compose" },
      h("header", {},
        h("h2", {}, "Config"), h("span", { class: "faint" }, "JSON with comments. The order of rules matters."),
        button([icon("upload"), "Open a file"], () => picker.click()), picker),
      text,
      h("footer", {},
        field("Note", note),
        h("div", { class: "row" },
          button([icon("play"), "Dry run"], () => attempt(() => dryRun({ body: text.value }))),
          button("Save only", () => attempt(() => save(false))),
          button("Save and activate", publish, "primary"))));
  });
  return h("div", { class: "page" },
    heading("New version", "It is checked before it is saved. If it fails, the live policy stays as it is.",
      h("a", { class: "button", href: "#/policy" }, "Back to versions")),
    body, result);
}
