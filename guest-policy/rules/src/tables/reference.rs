//! The generated reference: every effect name, and all that can be allowed unasked.

use super::{Node, Spec, commands, lists};
use crate::effect::{Class, Definition, effects};
use std::collections::BTreeSet;

/// Every name that the config's `effects` can use, sorted.
pub fn effect_names() -> Vec<String> {
    let mut names: BTreeSet<_> = effects::ALL.iter().map(|it| it.name.to_owned()).collect();
    walk(&commands::ROOT, &mut Vec::new(), &mut |path| {
        if path.len() > 1 {
            names.insert(path.iter().map(|node| node.canonical).collect::<Vec<_>>().join("."));
        }
    });
    names.into_iter().collect()
}

/// The text of `docs/reference.md`.
pub fn reference() -> String {
    let mut text = String::from(
        "# Effect reference\n\nGenerated from `guest-policy/rules/tables/`; a test fails when it is stale, so \
         a widening shows as a diff.\n\n## Effect names\n\nEach subcommand below is also a name, with dots for \
         spaces: `git.commit`.\n\n| Name | Class | The command … |\n|---|---|---|\n",
    );
    for Definition { name, class, why, .. } in effects::ALL {
        text += &format!(
            "| `{name}` | {} | {} |\n",
            class.name(),
            why.replace("{}", "…").replace('|', "\\|")
        );
    }
    let (mut routine, mut others) = (String::new(), String::new());
    walk(&commands::ROOT, &mut Vec::new(), &mut |path| {
        let (line, is_routine) = describe(path);
        *if is_routine { &mut routine } else { &mut others } += &line;
    });
    text += "\n## Commands that `balanced` can allow unasked\n\nEach line has the command, its effects, its options \
             (`...` lets any pass), its operands and its conditions. Paths, variables and inner commands can \
             always add to these. The [table format](../guest-policy/rules/tables/README.md) explains the notation.\n\n```text\n";
    text += &routine;
    text += "```\n\n## Other known commands\n\n`hands-off` allows those that are only `network` or `unknown`.\n\n```text\n";
    text += &others;
    text += "```\n\n## Lists\n\n```text\n";
    for (name, list) in lists::ALL {
        text += &format!("{name}: {}\n", list.0.join(" "));
    }
    text + "```\n"
}

fn walk(node: &Node, path: &mut Vec<&'static Node>, visit: &mut impl FnMut(&[&'static Node])) {
    for sub in node.subs() {
        path.push(sub);
        visit(path);
        walk(sub, path, visit);
        path.pop();
    }
}

fn describe(path: &[&Node]) -> (String, bool) {
    let names = |list: &[&Definition]| list.iter().map(|it| it.name).collect::<Vec<_>>().join(" ");
    let routine =
        |list: &[&Definition]| !list.is_empty() && list.iter().all(|it| it.class <= Class::Runner);
    let is =
        path.iter().rev().map(|node| node.spec.is).find(|is| !is.is_empty()).unwrap_or_default();
    let spec = path.last().map_or(&Spec::EMPTY, |node| node.spec);
    let is_routine = routine(is) || spec.when.iter().any(|when| routine(when.only));
    let mut line = format!(
        "{}: {}",
        path.iter().map(|node| node.name).collect::<Vec<_>>().join(" "),
        names(is)
    );
    if let Some(alias) = path.last().filter(|node| node.name != node.canonical) {
        return (format!("{line}; as {}\n", alias.canonical), is_routine);
    }
    for (label, value) in
        [("options", spec.options), ("shared", spec.shared), ("operands", spec.operands)]
    {
        if !value.is_empty() && (is_routine || label == "shared") {
            line += &format!("; {label} {value}");
        }
    }
    for when in spec.when {
        let outcomes = [
            ("also", names(when.is)),
            ("only", names(when.only)),
            ("operands", when.operands.unwrap_or("").into()),
        ];
        for (label, value) in outcomes.iter().filter(|(_, value)| !value.is_empty()) {
            line += &format!("; if {}, {label} {value}", when.condition);
        }
    }
    (line + "\n", is_routine)
}
