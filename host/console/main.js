// The frame around the views, and the address that chooses among them.

import { cause, send, session } from "./api.js";
import { asksView } from "./asks.js";
import { fill, h, icon } from "./dom.js";
import { editorView } from "./editor.js";
import { logView } from "./log.js";
import { button, empty, loading } from "./parts.js";
import { watchPending } from "./pending.js";
import { policyView } from "./policy.js";
import { brand, signInView } from "./sign-in.js";
import { tryView } from "./try.js";

/** @import { Icon } from "./dom.js" */
/** @import { Caller } from "./types.js" */

/** @type {{path: string, name: string, picture: Icon}[]} */
const PAGES = [
  { path: "asks", name: "Approvals", picture: "inbox" },
  { path: "log", name: "Decisions", picture: "log" },
  { path: "policy", name: "Policy", picture: "policy" },
  { path: "try", name: "Try a call", picture: "terminal" },
];

const app = document.getElementById("app") ?? document.body;
let signedIn = new AbortController();

/** @param {string} [why] */
function signOut(why) {
  session.end();
  signedIn.abort();
  document.title = "Sign in · toolgate";
  fill(app, signInView(enter, why));
  app.querySelector("input")?.focus();
}

/** @param {Caller} caller */
function enter(caller) {
  signedIn = new AbortController();
  const pending = watchPending(signedIn.signal);
  const [main, waiting] = [h("main"), h("span", { class: "count" })];
  const links = PAGES.map(({ path, name, picture }) =>
    h("a", { href: `#/${path}` }, icon(picture), h("span", {}, name), path === "asks" && waiting));
  const leave = button(icon("leave"), () => signOut(), "quiet square");
  leave.ariaLabel = leave.title = "Sign out";

  fill(app, h("div", { class: "frame" },
    h("aside", {},
      brand(),
      h("nav", { "aria-label": "Main" }, links),
      h("a", { class: "reference", href: "openapi.json", target: "_blank" }, icon("book"), "OpenAPI"),
      h("div", { class: "account" },
        h("span", { class: "avatar", "aria-hidden": "true" }, caller.tenant.charAt(0)),
        h("div", {}, h("b", {}, caller.tenant), h("span", {}, `${caller.label} · ${caller.role}`)),
        leave)),
    main));

  let shown = new AbortController();
  function announce() {
    const asks = pending.asks?.length;
    fill(waiting, asks ? String(asks) : "");
    document.title = `${asks ? `(${asks}) ` : ""}${main.querySelector("h1")?.textContent} · toolgate`;
  }
  function show() {
    shown.abort();
    shown = new AbortController();
    const [, path = "", query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
    const signal = AbortSignal.any([shown.signal, signedIn.signal]);
    const context = { caller, query: new URLSearchParams(query), signal };
    const at = Math.max(0, PAGES.findIndex((page) => page.path === path.split("/")[0]));
    links.forEach((link, index) => (link.ariaCurrent = index === at ? "page" : null));
    app.querySelectorAll("dialog").forEach((open) => open.close());

    const policy = path === "policy/new" && caller.role === "admin" ? editorView : policyView;
    const view = [null, logView, policy, tryView][at];
    fill(main, view ? view(context) : asksView(context, pending));
    main.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, 0);
    announce();
  }
  pending.addEventListener("change", announce);
  addEventListener("hashchange", show, { signal: signedIn.signal });
  show();
}

async function start() {
  fill(app, h("main", { class: "alone" }, loading()));
  try {
    enter(await send("GET", "whoami"));
  } catch (error) {
    if (!session.token()) return;
    const failure = empty("warning", "The console cannot start", cause(error), button("Try again", start));
    fill(app, h("main", { class: "alone" }, failure));
  }
}

session.onRefused = () => {
  if (session.token()) signOut("Your token is no longer valid. Sign in with another.");
};
if (session.token()) await start();
else signOut();
