// The package managers' command lines.

/** @typedef {"npm" | "pnpm" | "yarn" | "bun"} Manager */
/** @typedef {"install" | "frozen" | "add" | "remove" | "update"} Action */

/**
 * A command that changes a project's dependencies.
 *
 * @typedef {object} Change
 * @property {Manager} manager
 * @property {Action} action
 * @property {string | undefined} folder From the folder that it runs in; none if not known.
 */

const FROZEN = "install --frozen-lockfile";

/** @type {Record<Manager, Record<Action, string>>} */
const COMMANDS = {
  npm: { install: "install", frozen: "ci", add: "install", remove: "uninstall", update: "update" },
  pnpm: { install: "install", frozen: FROZEN, add: "add", remove: "remove", update: "update" },
  yarn: { install: "install", frozen: FROZEN, add: "add", remove: "remove", update: "upgrade" },
  bun: { install: "install", frozen: FROZEN, add: "add", remove: "remove", update: "update" },
};

/** @type {[Action, string[]][]} */
const SUBCOMMANDS = [
  ["install", ["install", "i", "in", "install-test", "it", "dedupe", "prune"]],
  ["frozen", ["ci", "clean-install", "install-ci-test", "cit"]],
  ["add", ["add", "a"]],
  ["remove", ["remove", "rm", "r", "uninstall", "un"]],
  ["update", ["update", "up", "upgrade"]],
];

const FOLDER_OPTIONS = ["-C", "--prefix", "--dir", "--cwd"];
const VALUE_OPTIONS = new Set([
  ...FOLDER_OPTIONS,
  ..."-F --filter --workspace --location --registry --loglevel --omit --include --cache".split(" "),
]);
const ELSEWHERE_OPTIONS = ["-g", "--global", "-h", "--help", "-v", "--version"];

/**
 * @param {unknown} name
 * @returns {name is Manager}
 */
export function isManager(name) {
  return typeof name === "string" && Object.hasOwn(COMMANDS, name);
}

/**
 * @param {Manager} manager
 * @param {Action} action
 */
export function advice(manager, action) {
  return `${manager} ${COMMANDS[manager][action]}`;
}

/**
 * @param {(string | undefined)[]} words A word is missing where toolgate cannot resolve it.
 * @returns {Change | undefined}
 */
export function parseChange(words) {
  const [program, ...rest] = words[0] === "corepack" ? words.slice(1) : words;
  const manager = program?.split("/").at(-1)?.split("@")[0];
  if (!isManager(manager)) return undefined;

  const { options, operands } = splitArguments(manager, rest);
  if (ELSEWHERE_OPTIONS.some((name) => options.has(name))) return undefined;
  if (options.get("--location") === "global") return undefined;

  const action = findAction(manager, operands);
  const folderOption = FOLDER_OPTIONS.find((name) => options.has(name));
  return action && { manager, action, folder: folderOption ? options.get(folderOption) : "." };
}

/**
 * @param {Manager} manager
 * @param {(string | undefined)[]} operands
 * @returns {Action | undefined}
 */
function findAction(manager, operands) {
  if (manager === "yarn" && operands.length === 0) return "install";
  if (manager === "yarn" && operands[0] === "workspace") operands = operands.slice(2);
  const [subcommand, ...packages] = operands;
  // This one upgrades bun itself.
  if (manager === "bun" && subcommand === "upgrade") return undefined;
  const action = SUBCOMMANDS.find(([, names]) => names.includes(subcommand ?? ""))?.[0];
  return action === "install" && packages.length > 0 ? "add" : action;
}

/**
 * @param {Manager} manager
 * @param {(string | undefined)[]} words
 */
function splitArguments(manager, words) {
  /** @type {Map<string, string | undefined>} */
  const options = new Map();
  const operands = [];
  for (let i = 0; i < words.length; i++) {
    const word = words[i];
    if (!word?.startsWith("-")) {
      operands.push(word);
    } else if (word.includes("=")) {
      const at = word.indexOf("=");
      options.set(word.slice(0, at), word.slice(at + 1));
    } else {
      // pnpm's `-w` is a flag.
      const takesValue = VALUE_OPTIONS.has(word) || (manager === "npm" && word === "-w");
      options.set(word, takesValue ? words[++i] : undefined);
    }
  }
  return { options, operands };
}
