// What a candidate would have changed in the recent log.

import { send } from "./api.js";
import { badge, summary } from "./call.js";
import { h, icon } from "./dom.js";
import { count, number } from "./format.js";
import { empty, prose } from "./parts.js";

/** @import { Change, DryRun } from "./types.js" */

/** @param {Change} change */
function changeRow(change) {
  const holds = change.before === change.after && `Its hold goes from \`${change.before_hold}\` to \`${change.after_hold}\`.`;
  return h("li", {},
    h("span", { class: "shift" }, badge(change.before), icon("arrow"), badge(change.after)),
    h("div", {}, summary(change), h("p", { class: "muted" }, prose(change.reason)), holds && h("p", {}, prose(holds))),
    h("span", { class: "faint" }, count(change.count, "call")));
}

/** @param {{body: string} | {query: {version: number}}} candidate */
export async function dryRun(candidate) {
  /** @type {DryRun} */
  const run = await send("POST", "dry-run", candidate);
  const figures = { Loosened: run.loosened, Tightened: run.tightened, Unchanged: run.same, Skipped: run.skipped };
  const [title, text] = run.calls
    ? ["No answer changes", "Each call that could be decided again gets the answer that it had."]
    : ["There is nothing to compare", "A dry run decides the calls in the log again, and there are none yet."];
  const unlisted = run.changes.reduce((rest, it) => rest - it.count, run.loosened + run.tightened);
  const caveats = [
    ...Object.entries(run.causes).map(([why, calls]) => `${count(calls, "call")} skipped: ${why}`),
    ...Object.entries(run.notes).map(([note, calls]) => `${count(calls, "call")}: ${note}`),
    unlisted > 0 && `The list leaves out ${count(unlisted, "changed call")}.`,
    !run.complete && "It ran out of time or room, so older calls were not compared.",
  ].filter((it) => it !== false);
  return h("section", { class: "card dry-run", "aria-label": "Dry run" },
    h("header", {}, h("h2", {}, "Dry run"), h("span", { class: "faint" }, `The last ${count(run.calls, "call")}, decided again`)),
    h("dl", { class: "totals" }, Object.entries(figures).map(([name, value]) =>
      h("div", { class: name === "Loosened" && value > 0 && "alarming" }, h("dt", {}, name), h("dd", {}, h("b", {}, number(value)))))),
    run.changes.length > 0 ? h("ul", { class: "changes" }, run.changes.map(changeRow)) : empty("policy", title, text),
    caveats.length > 0 && h("footer", { class: "faint" }, caveats.map((it) => h("p", {}, prose(it)))));
}
