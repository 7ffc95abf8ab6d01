//! "Calls like this one": the pattern that a person's yes to one operation stands for.
//!
//! A grant matches the intent, not the text, and covers no effect class, rule or hold but those that
//! the person saw. It never covers the floor.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Ask;
use crate::base::decision::{Hold, Intent, Operation, Source};
use crate::base::places::may_be_root;
use crate::base::request::Site;

/// Classes for which the program's name says enough.
const MILD: [&str; 4] = ["read", "runner", "change", "query"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    subject: Subject,
    /// Where its paths may lie, if that was the question.
    folders: Option<Folders>,
    classes: BTreeSet<String>,
    hold: Hold,
    /// The rule that asked, without its line.
    source: Source,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Subject {
    /// Commands that start with these words.
    Prefix(Vec<String>),
    /// One command. Inline code may come by a pipe or a here-document, which its text leaves out, so
    /// then the whole call counts.
    Command { text: String, words: Vec<Option<String>>, cwd: Option<String>, call: Option<Value> },
    /// A tool, and the MCP tool or web host that it names.
    Tool { name: String, target: Option<String> },
    /// Whatever only reads.
    Reading,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Folders {
    reach: BTreeSet<Reach>,
    /// Whether the question was only about leaving the workspace.
    outside: bool,
}

/// A path, and what is below it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Reach {
    access: String,
    path: PathBuf,
    /// Whether the call named this path, and not a file in it.
    is_named: bool,
}

/// An entry of `permission`, to be given the action `allow`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Entry {
    pub(crate) surface: String,
    pub(crate) pattern: String,
}

impl Grant {
    /// `None` for an operation that was not asked about, is on the floor, or is about all of
    /// the home folder.
    pub(crate) fn for_operation(
        tool: &str,
        input: &Value,
        op: &Operation,
        site: &Site,
    ) -> Option<Self> {
        let hold = op.ruling.hold.filter(|hold| *hold <= Hold::Person)?;
        let intent = &op.intent;
        let classes: BTreeSet<_> = intent.classes().map(String::from).collect();
        let is_shell = tool == "bash" || !intent.words.is_empty();
        let by_path = matches!(&op.ruling.source, Source::Rule { surface, .. } if surface.starts_with("path"));
        let outside = !by_path && classes.iter().any(|class| class.starts_with("external."));

        let folders = (outside || hold == Hold::Person || !is_shell).then(|| {
            let paths = intent.paths.iter().filter(|(_, path)| !(outside && is_inside(path, site)));
            let reach = paths.map(|(access, path)| reach_of(path, access, site));
            Folders { reach: reach.collect(), outside }
        });
        if folders.iter().flat_map(|it| &it.reach).any(|it| !is_narrow(&it.path, site)) {
            return None;
        }
        let has_folders = folders.as_ref().is_some_and(|it| !it.reach.is_empty());
        let subject = if outside && has_folders && classes.iter().eq(["external.read"]) {
            Subject::Reading
        } else if is_shell {
            prefix(intent).map_or_else(|| command(intent, input), Subject::Prefix)
        } else {
            of_tool(tool, input)
        };
        Some(Self { subject, folders, classes, hold, source: unlocated(&op.ruling.source) })
    }

    /// What a dialog offers for each of a call's asks, if it can for all. Nothing there can try a
    /// pattern out, so one is offered only for a subcommand or for a program that no table knows.
    /// After `ssh HOST`, `curl URL` or `sh SCRIPT` may come anything.
    pub(crate) fn offered(ask: &Ask) -> Option<Vec<Self>> {
        let Ask { call, site, operations, .. } = ask;
        let offer = |op: &Operation| {
            let (grant, intent) =
                (Self::for_operation(&call.tool, &call.input, op, site)?, &op.intent);
            let Subject::Prefix(words) = &grant.subject else { return Some(grant) };
            let program = words.first()?;
            let mut others =
                operations.iter().map(|it| &it.intent).filter(|it| it.text != intent.text);
            let wraps = others.any(|inner| intent.text.contains(&inner.text));
            let is_plain = words.len() == 1
                || intent.effects.iter().any(|name| name.starts_with(&format!("{program}.")))
                || intent.effects == ["unknown"] && !program.contains('/');
            Some(if is_plain && !wraps {
                grant
            } else {
                Self { subject: command(intent, &call.input), ..grant }
            })
        };
        ask.asked().map(offer).collect()
    }

    pub(super) fn covers(&self, tool: &str, input: &Value, op: &Operation, site: &Site) -> bool {
        let intent = &op.intent;
        let names_it = match &self.subject {
            Subject::Prefix(start) => {
                let words = intent.words.iter().map(Option::as_ref);
                words.take(start.len()).eq(start.iter().map(Some))
            }
            Subject::Command { .. } => self.subject == command(intent, input),
            Subject::Tool { .. } => intent.words.is_empty() && self.subject == of_tool(tool, input),
            Subject::Reading => intent.paths.iter().any(|(_, path)| !is_inside(path, site)),
        };
        let reaches = |Folders { reach, outside }: &Folders| {
            intent.paths.iter().all(|(access, path)| {
                let holds = |it: &Reach| {
                    (it.access == *access || access == "read")
                        && Path::new(path).starts_with(&it.path)
                };
                *outside && is_inside(path, site) || reach.iter().any(holds)
            })
        };
        op.ruling.hold.is_some_and(|hold| hold <= self.hold.min(Hold::Person))
            && unlocated(&op.ruling.source) == self.source
            && intent.classes().all(|class| self.classes.contains(class))
            && names_it
            && self.folders.as_ref().is_none_or(reaches)
    }

    /// The entries that say the same for good. There are none where a pattern, which knows no
    /// effects, would say much more, or would not answer the rule that asked.
    pub(crate) fn rules(&self) -> Vec<Entry> {
        self.entries().unwrap_or_default()
    }

    fn entries(&self) -> Option<Vec<Entry>> {
        let entry = |surface: &str, pattern| Entry { surface: surface.into(), pattern };
        let literal = |text: &str| (!text.contains(['*', '?', '\n'])).then(|| text.to_owned());
        let by_folder = |surface: &dyn Fn(&str) -> String| {
            let mut entries = Vec::new();
            for Reach { access, path, is_named } in self.folders.iter().flat_map(|it| &it.reach) {
                let (surface, text) = (surface(access), literal(path.to_str()?)?);
                // `dir/*` does not match the folder itself, which `ls` and `cd` name.
                entries.extend(is_named.then(|| entry(&surface, text.clone())));
                entries.extend((!is_named || path.is_dir()).then(|| entry(&surface, text + "/*")));
            }
            Some(entries)
        };
        match &self.source {
            Source::Preset => {}
            Source::Rule { surface, .. }
                if surface != "effects" && !surface.starts_with("path") => {}
            _ => return None,
        }
        if self.folders.as_ref().is_some_and(|it| it.outside) {
            let side = |access: &str| if access == "read" { "read" } else { "write" };
            return by_folder(&|access| format!("external_directory_{}", side(access)));
        }
        match &self.subject {
            Subject::Prefix(words) if words.len() > 1 => {
                Some(vec![entry("bash", literal(&words.join(" "))? + " *")])
            }
            Subject::Command { text, words, call: None, .. }
                if words.iter().all(Option::is_some) =>
            {
                Some(vec![entry("bash", literal(text)?)])
            }
            Subject::Tool { name, target: Some(target) } => {
                Some(vec![entry(name, literal(target)?)])
            }
            Subject::Tool { name, target: None } if !["mcp", "web_fetch"].contains(&&**name) => {
                let name = literal(name)?;
                let entries = by_folder(&|_| name.replace("patch", "edit"))?;
                Some(if entries.is_empty() { vec![entry(&name, "*".into())] } else { entries })
            }
            _ => None,
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Prefix(words) => write!(f, "`{} *`", words.join(" "))?,
            Subject::Command { text, .. } => write!(f, "`{text}`")?,
            Subject::Tool { name, target: Some(target) } => write!(f, "`{name} {target}`")?,
            Subject::Tool { name, target: None } => write!(f, "`{name}`")?,
            Subject::Reading => f.write_str("reading")?,
        }
        let reach = self.folders.iter().flat_map(|it| &it.reach);
        let folders: BTreeSet<_> = reach.map(|it| it.path.to_string_lossy()).collect();
        if !folders.is_empty() {
            write!(f, " in {}", Vec::from_iter(folders).join(" and "))?;
        }
        Ok(())
    }
}

/// The words that say which task it is: the subcommands that its effects name, and for a program
/// or script that no table knows, one more.
fn prefix(intent: &Intent) -> Option<Vec<String>> {
    let words: Vec<_> = intent.words.iter().map_while(Option::as_deref).collect();
    let program = words.first()?;
    let of_program = intent.effects.iter().filter(|name| name.split('.').next() == Some(program));
    let depths = of_program.map(|name| name.split('.').zip(&words).take_while(|(a, b)| a == *b));
    let known = depths.map(Iterator::count).max();
    let depth = match known {
        // A global option stands before the subcommand.
        Some(1) => return None,
        Some(known) => known + usize::from(intent.classes().any(|class| class == "unknown")),
        None if intent.classes().all(|class| MILD.contains(&class)) => 1,
        None => 2,
    };
    let start = words.get(..depth)?;
    let is_plain = |word: &&str| !word.starts_with('-') && !word.contains(char::is_whitespace);
    (start.iter().all(is_plain) && !has_code(intent))
        .then(|| start.iter().map(ToString::to_string).collect())
}

fn command(intent: &Intent, input: &Value) -> Subject {
    let call = has_code(intent).then(|| input.clone());
    Subject::Command {
        text: intent.text.clone(),
        words: intent.words.clone(),
        cwd: intent.cwd.clone(),
        call,
    }
}

fn has_code(intent: &Intent) -> bool {
    intent.effects.iter().any(|name| name == "code.inline")
}

fn of_tool(tool: &str, input: &Value) -> Subject {
    let text = |key: &str| input[key].as_str();
    let (name, target) = match (tool, tool.strip_prefix("mcp__")) {
        (_, Some(name)) => ("mcp", Some(name.replacen("__", ":", 1))),
        ("mcp", _) => {
            let server = text("server").map(|server| format!("{server}:")).unwrap_or_default();
            (tool, text("tool").map(|name| server + name))
        }
        ("web_fetch", _) => {
            let more = input["urls"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let host = |url: &str| {
                let host = Url::parse(url).ok().and_then(|it| Some(it.host_str()?.to_owned()));
                host.map_or_else(|| url.to_owned(), |host| format!("domain:{host}"))
            };
            let hosts: BTreeSet<_> = text("url").into_iter().chain(more).map(host).collect();
            (tool, (!hosts.is_empty()).then(|| Vec::from_iter(hosts).join(" ")))
        }
        ("skill", _) => (tool, text("name").map(String::from)),
        _ => (tool, None),
    };
    Subject::Tool { name: name.into(), target }
}

fn is_inside(path: &str, site: &Site) -> bool {
    site.workspace.as_ref().is_some_and(|root| Path::new(path).starts_with(root))
}

/// The folder that holds a file, unless that is the home folder or above it. A yes to one delete
/// says nothing of what lies beside it.
fn reach_of(path: &str, access: &str, site: &Site) -> Reach {
    let path = Path::new(path);
    let parent = path.parent().filter(|parent| is_narrow(parent, site));
    let parent = parent.filter(|_| access != "delete" && !path.is_dir());
    Reach { access: access.into(), path: parent.unwrap_or(path).into(), is_named: parent.is_none() }
}

fn is_narrow(folder: &Path, site: &Site) -> bool {
    may_be_root(folder, site.home.as_deref().map(Path::new))
}

fn unlocated(source: &Source) -> Source {
    let mut source = source.clone();
    if let Source::Rule { location, .. } = &mut source {
        location.clear();
    }
    source
}
