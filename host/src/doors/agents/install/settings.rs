//! toolgate's handlers in the `hooks` of an agent's JSON settings. Everything else in the file
//! stays as the user wrote it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Map, Value};

use super::{Invocation, events};
use crate::doors::agents::Agent;

/// What a file that does not exist yet starts from.
const BLANK: &str = "{}\n";

/// A settings file, open for editing.
pub(super) struct Settings {
    agent: Agent,
    file: PathBuf,
    byte_order_mark: &'static str,
    root: CstRootNode,
}

/// One of toolgate's handlers, as it was when it was found.
pub(super) struct Entry {
    pub(super) event: String,
    /// Its group's index in the event, and its own in the group.
    pub(super) position: (usize, usize),
    pub(super) matcher: Value,
    pub(super) handler: Value,
    pub(super) hook: Invocation,
    /// Whether another program's handler follows it in its group.
    pub(super) precedes_others: bool,
    is_alone: bool,
    group: CstObject,
    node: CstObject,
}

impl Entry {
    pub(super) fn sees_every_tool(&self) -> bool {
        self.matcher.is_null() || matches!(self.matcher.as_str(), Some("" | "*" | ".*"))
    }
}

impl Settings {
    pub(super) fn parse(agent: Agent, file: &Path, text: Option<&str>) -> Result<Self> {
        let text = text.unwrap_or(BLANK);
        let (byte_order_mark, body) =
            text.strip_prefix('\u{feff}').map_or(("", text), |body| ("\u{feff}", body));
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let root = CstRootNode::parse(body, &options)
            .map_err(|error| anyhow!("{}: {error}; correct the JSON there", file.display()))?;
        Ok(Self { agent, file: file.to_owned(), byte_order_mark, root })
    }

    pub(super) fn text(&self) -> String {
        format!("{}{}", self.byte_order_mark, self.root)
    }

    /// toolgate's handlers, in the file's order.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for property in self.hooks().iter().flat_map(CstObject::properties) {
            let Some((event, groups)) = property.decoded_name().zip(property.array_value()) else {
                continue;
            };
            for (at, group) in groups.elements().iter().enumerate() {
                entries.extend(self.entries_in(&event, at, group).into_iter().flatten());
            }
        }
        entries
    }

    fn entries_in(&self, event: &str, at: usize, group: &CstNode) -> Option<Vec<Entry>> {
        let group = group.as_object()?;
        let nodes = handlers(&group)?.elements();
        let ours = |node: &CstNode| {
            let handler = node.to_serde_value()?;
            let hook = Invocation::of_command(handler["command"].as_str()?)?;
            (hook.agent == self.agent).then_some((node.as_object()?, handler, hook))
        };
        let found: Vec<_> = nodes.iter().map(ours).collect();
        let last_other = found.iter().rposition(Option::is_none);
        let matcher = last(&group, "matcher").and_then(|it| it.value()?.to_serde_value());
        let entries = found.into_iter().enumerate().filter_map(|(index, found)| {
            let (node, handler, hook) = found?;
            Some(Entry {
                event: event.to_owned(),
                position: (at, index),
                matcher: matcher.clone().unwrap_or_default(),
                handler,
                hook,
                precedes_others: last_other > Some(index),
                is_alone: last_other.is_none(),
                group: group.clone(),
                node,
            })
        });
        Some(entries.collect())
    }

    /// Gives each event exactly one handler: the one that is there, else a new one after all
    /// others. Codex trusts a hook by its position, so none moves.
    pub(super) fn register(&self, hook: &Invocation) -> Result<()> {
        let mut spare = self.entries();
        for event in events::of(self.agent) {
            let handler = events::handler(hook, event)?;
            let fits = |it: &Entry| it.event == *event && (it.is_alone || it.sees_every_tool());
            match spare.iter().position(fits).map(|at| spare.remove(at)) {
                Some(entry) => update(&entry, handler),
                None => drop(self.groups(event)?.append(group_of(handler))),
            }
        }
        spare.into_iter().rev().for_each(|entry| self.remove(entry));
        Ok(())
    }

    pub(super) fn unregister(&self) {
        self.entries().into_iter().rev().for_each(|entry| self.remove(entry));
    }

    /// Removes a handler, and whatever around it then holds nothing.
    fn remove(&self, Entry { event, group, node, .. }: Entry) {
        node.remove();
        let Some(groups) = group.parent().and_then(|parent| parent.as_array()) else { return };
        let is_last =
            CstNode::from(group.clone()).element_index() == groups.elements().len().checked_sub(1);
        // In Codex an empty group stays, to keep those after it in their trusted positions.
        if handlers(&group).is_some_and(|it| is_blank(&it, "[]"))
            && (is_last || self.agent != Agent::Codex)
        {
            group.remove();
        }
        let Some(hooks) = self.hooks() else { return };
        if let Some(property) =
            last(&hooks, &event).filter(|it| it.value().is_some_and(|it| is_blank(&it, "[]")))
        {
            property.remove();
        }
        if let Some(property) = hooks.parent().filter(|_| is_blank(&hooks, "{}")) {
            property.remove();
        }
    }

    fn hooks(&self) -> Option<CstObject> {
        last(&self.root.object_value()?, "hooks")?.object_value()
    }

    /// An event's list, which is made if it is missing.
    fn groups(&self, event: &str) -> Result<CstArray> {
        let misshapen = |what: &str| format!("{}: {what}; correct it", self.file.display());
        let or_new = |object: &CstObject, key, value| {
            last(object, key).unwrap_or_else(|| object.append(key, value))
        };
        let root = (self.root.object_value_or_create())
            .with_context(|| misshapen("the file is not one object in { }"))?;
        let hooks = (or_new(&root, "hooks", CstInputValue::Object(Vec::new())).object_value())
            .with_context(|| misshapen("`hooks` is not an object in { }"))?;
        (or_new(&hooks, event, CstInputValue::Array(Vec::new())).array_value())
            .with_context(|| misshapen(&format!("`hooks.{event}` is not a list in [ ]")))
    }
}

fn update(entry: &Entry, handler: Map<String, Value>) {
    if let Some(matcher) = last(&entry.group, "matcher").filter(|_| !entry.sees_every_tool()) {
        matcher.remove();
    }
    for property in entry.node.properties() {
        let key = property.decoded_name().unwrap_or_default();
        if !handler.contains_key(&key) && !events::is_label(&key) {
            property.remove();
        }
    }
    for (key, value) in handler {
        match last(&entry.node, &key) {
            Some(_) if entry.handler[&key] == value || events::is_label(&key) => {}
            Some(property) => property.set_value(scalar(value)),
            None => drop(entry.node.append(&key, scalar(value))),
        }
    }
}

fn group_of(handler: Map<String, Value>) -> CstInputValue {
    let handler = handler.into_iter().map(|(key, value)| (key, scalar(value))).collect();
    let handlers = CstInputValue::Array(vec![CstInputValue::Object(handler)]);
    CstInputValue::Object(vec![("hooks".into(), handlers)])
}

/// A handler holds only texts and numbers.
fn scalar(value: Value) -> CstInputValue {
    match value {
        Value::String(text) => CstInputValue::String(text),
        number => CstInputValue::Number(number.to_string()),
    }
}

fn handlers(group: &CstObject) -> Option<CstArray> {
    last(group, "hooks")?.array_value()
}

/// Of a key that is written twice, agents read the last.
fn last(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().is_some_and(|name| name == key))
}

/// Whether there is nothing between the brackets, not even a comment.
fn is_blank(node: &impl ToString, brackets: &str) -> bool {
    node.to_string().chars().filter(|c| !c.is_whitespace()).eq(brackets.chars())
}
