// Asks to approve or deny.
//
// A click must land on the call that was read. So a new ask goes to the end, its buttons wake
// after a moment, and a settled one keeps its place and size until cleared or out of sight.

import { Problem, send } from "./api.js";
import { badge, effects, facts, operations, senderName, whole } from "./call.js";
import { fill, h, icon } from "./dom.js";
import { count, second, timer } from "./format.js";
import { button, empty, heading, loading, prose } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Pending } from "./pending.js" */
/** @import { Ask, Context } from "./types.js" */

const WAKING = 700;

/** @param {Ask} ask @param {() => void} onSettled */
function askCard(ask, onSettled) {
  const expires = Date.parse(ask.expires);
  const [left, outcome] = [h("span", { class: "left" }), h("div", { class: "outcome", role: "status" })];
  const reason = h("input", { "aria-label": "Reason", placeholder: "Reason, for the agent (optional)", maxlength: "300" });
  const controls = h("fieldset", { disabled: true },
    reason,
    button([icon("deny"), "Deny"], () => answer("deny"), "danger"),
    button([icon("allow"), "Approve"], () => answer("allow"), "primary"));
  const asked = ask.operations.filter(({ ruling }) => ruling.verdict === "ask").map(({ ruling }) => ruling.reason);
  const reasons = [...new Set([ask.reason, ...asked])];
  const element = h("article", { class: "card waiting", tabindex: "-1" },
    h("header", {},
      h("h2", {}, h("b", {}, senderName(ask) || "An agent"), " wants to use ", h("b", {}, ask.tool)),
      h("time", { class: "faint", datetime: ask.created }, second(ask.created)),
      left),
    h("div", { class: "stack" },
      whole(ask),
      facts({
        Why: reasons.map((it) => h("p", {}, prose(it))),
        Effects: effects(ask.effects),
        Folder: h("code", {}, ask.cwd),
        From: [ask.asker, ask.session && [", in session ", h("code", {}, ask.session)]].flat(),
      }),
      ask.operations.length > 1 &&
        h("details", {}, h("summary", {}, count(ask.operations.length, "operation")), operations(ask.operations))),
    h("footer", {}, controls, outcome));
  const card = { element, settled: false, tick, gone };
  let answering = false;
  setTimeout(() => (controls.disabled = card.settled), WAKING);

  /** @param {Child[]} how */
  function settle(...how) {
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    card.settled = controls.disabled = true;
    element.classList.add("settled");
    fill(outcome, how);
    onSettled();
  }

  /** @param {"allow" | "deny"} decision */
  async function answer(decision) {
    if (answering) return;
    answering = true;
    const why = reason.value.trim() || undefined;
    try {
      await send("POST", `asks/${encodeURIComponent(ask.id)}`, { body: JSON.stringify({ decision, reason: why }) });
      settle(badge(decision, decision === "allow" ? "Approved" : "Denied"), why && h("span", {}, why));
    } catch (error) {
      if (!(error instanceof Problem && [404, 409].includes(error.status))) throw error;
      settle(h("span", {}, "Too late: it had already been answered, or had expired."));
    } finally {
      answering = false;
    }
  }

  function gone() {
    if (card.settled || answering) return;
    settle(h("span", {}, Date.now() < expires ? "Answered elsewhere, or withdrawn." : "Expired, so it was not allowed."));
  }

  function tick() {
    fill(left, `${timer(expires - Date.now())} left`);
    left.classList.toggle("soon", expires - Date.now() < 30_000);
  }

  tick();
  return card;
}

/** @param {Context} context @param {Pending} pending */
export function asksView({ signal }, pending) {
  /** @type {Map<string, ReturnType<typeof askCard>>} */
  const cards = new Map();
  const [list, rest] = [h("div", { class: "stack" }), h("div", { class: "card" })];
  const status = h("span", { class: "status", role: "status" });
  const clear = button("Clear settled", sweep);

  function sweep() {
    for (const [id, card] of cards) {
      if (!card.settled) continue;
      card.element.remove();
      // One that a late poll still lists must not come back.
      if (!pending.asks?.some((ask) => ask.id === id)) cards.delete(id);
    }
    describe();
  }

  function describe() {
    const { asks, failure } = pending;
    const state = failure ? "Reconnecting" : "Live";
    if (status.textContent !== state) fill(status, state);
    status.classList.toggle("down", Boolean(failure));
    clear.disabled = !list.querySelector(".settled");
    rest.hidden = list.hasChildNodes() && !failure;
    if (failure) fill(rest, empty("warning", "New asks cannot be fetched", failure));
    else if (!asks) fill(rest, loading());
    else if (!rest.querySelector(".calm")) {
      const text = "When a call needs a person and its agent waits for one, it appears here.";
      fill(rest, h("div", { class: "calm" }, empty("inbox", "Nothing is waiting", text)));
    }
  }

  function update() {
    const waiting = new Set(pending.asks?.map((ask) => ask.id));
    for (const [id, card] of cards) if (!waiting.has(id)) card.gone();
    for (const ask of pending.asks ?? []) {
      if (cards.has(ask.id)) continue;
      const card = askCard(ask, describe);
      cards.set(ask.id, card);
      list.append(card.element);
    }
    if (document.hidden) sweep();
    else describe();
  }

  const clock = setInterval(() => cards.forEach((card) => card.tick()), 500);
  signal.addEventListener("abort", () => clearInterval(clock));
  pending.addEventListener("change", update, { signal });
  update();
  return h("div", { class: "page" },
    heading("Approvals", "Calls that wait for a person, oldest first. An approval is for one call.", status, clear),
    list, rest);
}
