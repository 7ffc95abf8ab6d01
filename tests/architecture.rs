//! The shape of the host, as `docs/architecture.md` draws it. These tests read formatted source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::CHECKOUT;

/// Highest first. A layer uses only those after it.
const LAYERS: [&str; 8] =
    ["doors", "tools", "parts", "gate", "sandbox", "capabilities", "stores", "base"];
/// The layers that are one module. Each of the others is a folder of modules.
const WHOLE: [&str; 2] = ["gate", "sandbox"];
/// Those who may use the other modules of their own layer.
const SIDEWAYS: [&str; 3] = ["doors::cli", "stores", "base"];
/// The gate's answer, and a stored record that is shown as one.
const MAKE_DECISIONS: [&str; 2] = ["gate/outcome.rs", "doors/cli/log/explain.rs"];

/// The product's code, by its path below `host/src`.
type Sources = BTreeMap<String, String>;

fn sources() -> Sources {
    let root = Path::new(CHECKOUT).join("host/src");
    let (mut sources, mut folders) = (Sources::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
            match path.file_stem().unwrap().to_str().unwrap() {
                "tests" => {}
                "lib" | "main" | "allocator" if folder == root => {}
                _ if path.is_dir() => folders.push(path),
                _ if path.extension().is_some_and(|it| it == "rs") => {
                    let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
                    sources.insert(name.into(), code(&fs::read_to_string(&path).unwrap()));
                }
                _ => {}
            }
        }
    }
    sources
}

/// Without comments and unit tests.
fn code(text: &str) -> String {
    let mut in_tests = false;
    let lines = text.lines().filter(|line| {
        in_tests = *line == "mod tests {" || in_tests && *line != "}";
        !in_tests && !line.trim_start().starts_with("//")
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Reads one path or `use` tree from the start of `text`, and gives what follows it.
fn read_tree<'a>(
    mut text: &'a str,
    mut path: Vec<&'a str>,
    all: &mut Vec<Vec<&'a str>>,
) -> &'a str {
    loop {
        if let Some(mut rest) = text.strip_prefix('{') {
            while !rest.trim_start().starts_with('}') {
                rest = read_tree(rest.trim_start(), path.clone(), all);
                rest = &rest[rest.find([',', '}']).unwrap()..];
                rest = rest.strip_prefix(',').unwrap_or(rest);
            }
            return &rest.trim_start()[1..];
        }
        let (name, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        match name {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            _ => path.push(name),
        }
        let Some(rest) = rest.strip_prefix("::") else {
            all.push(path);
            return rest;
        };
        text = rest;
    }
}

fn module(path: &[&str]) -> String {
    let is_whole = path.first().is_some_and(|it| WHOLE.contains(it));
    path[..path.len().min(if is_whole { 1 } else { 2 })].join("::")
}

/// Each file, its module, and another module that it names.
fn imports(sources: &Sources) -> BTreeSet<(&str, String, String)> {
    let mut imports = BTreeSet::new();
    for (file, code) in sources {
        let own: Vec<_> =
            file.trim_end_matches(".rs").split('/').filter(|it| *it != "mod").collect();
        let mut paths = Vec::new();
        for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            if !code[..at].ends_with(|c| c == ':' || is_word(c)) {
                read_tree(&code[at..], own.clone(), &mut paths);
            }
        }
        let others = paths.iter().map(|path| module(path)).filter(|it| *it != module(&own));
        imports.extend(others.map(|other| (file.as_str(), module(&own), other)));
    }
    imports
}

fn against_the_order(sources: &Sources) -> Vec<String> {
    let layer = |name: &str| LAYERS.iter().position(|it| name.split([':', '/']).next() == Some(it));
    let strays = sources.keys().filter(|file| layer(file).is_none());
    let faults = imports(sources).into_iter().filter_map(|(file, from, to)| {
        let fault = match (layer(&from)?, layer(&to)) {
            (_, None) => "through the crate's root; name its module",
            (own, Some(other)) if other < own => "in a higher layer",
            (own, Some(other)) if other > own => return None,
            _ if SIDEWAYS.iter().any(|it| from.starts_with(it)) => return None,
            _ => "in its own layer; move what they share to a lower one",
        };
        Some(format!("{file} uses {to}, {fault}"))
    });
    strays.map(|file| format!("{file} is in no layer")).chain(faults).collect()
}

/// The imports that are left once those of the first and the last modules are taken away, in turn.
fn cycles(sources: &Sources) -> Vec<String> {
    let mut left = imports(sources);
    loop {
        let before = left.clone();
        left.retain(|(_, from, to)| {
            before.iter().any(|it| it.1 == *to) && before.iter().any(|it| it.2 == *from)
        });
        if left == before {
            return left.iter().map(|(file, _, to)| format!("{file} uses {to}")).collect();
        }
    }
}

/// No other file can make an `Outcome`, whose fields are private. A `Decision` has public ones.
fn other_verdicts(sources: &Sources) -> Vec<String> {
    let mut faults = Vec::new();
    for (file, code) in sources.iter().filter(|(file, _)| !MAKE_DECISIONS.contains(&file.as_str()))
    {
        for (at, start) in code.match_indices("Decision {") {
            let (before, fields) = (&code[..at], &code[at + start.len()..]);
            let fields = fields.split('}').next().unwrap().trim_end();
            let is_type = before.ends_with(is_word)
                || ["-> ", "struct ", "enum ", "impl ", "for "]
                    .iter()
                    .any(|it| before.ends_with(it));
            let is_pattern = fields.ends_with("..");
            if !is_type
                && !is_pattern
                && fields.split(',').any(|it| it.trim().starts_with("verdict"))
            {
                faults.push(format!("{file} makes a decision"));
            }
        }
        for (at, field) in code.match_indices(".verdict = ") {
            if !["ruling", "judgement"].iter().any(|it| code[..at].ends_with(it)) {
                faults.push(format!("{file} sets {}", field.trim_end_matches([' ', '='])));
            }
        }
    }
    let (_, outcome) = sources["gate/outcome.rs"].split_once("struct Outcome {").unwrap();
    if outcome.split('}').next().unwrap().contains("pub") {
        faults.push("gate/outcome.rs opens a field".into());
    }
    faults
}

#[test]
fn dependencies_point_one_way() {
    assert_eq!(against_the_order(&sources()), [""; 0]);
}

#[test]
fn no_modules_use_each_other() {
    assert_eq!(cycles(&sources()), [""; 0]);
}

#[test]
fn one_file_gives_a_call_its_verdict() {
    assert_eq!(other_verdicts(&sources()), [""; 0]);
}

#[test]
fn each_check_notices_a_breach() {
    type Check = fn(&Sources) -> Vec<String>;
    let breaches: [(Check, &str, &str, &str); 10] = [
        (against_the_order, "stores/audit/new.rs", "use crate::gate::Gate;", "higher"),
        (against_the_order, "base/new.rs", "use crate::{base::mask, sandbox::{A, B}};", "higher"),
        (against_the_order, "tools/cases/new.rs", "super::super::replay::go();", "own layer"),
        (against_the_order, "doors/mcp/new.rs", "use crate::doors::cli::view;", "own layer"),
        (against_the_order, "gate/new.rs", "use crate::Places;", "root"),
        (against_the_order, "misc/new.rs", "", "no layer"),
        (cycles, "stores/config/new.rs", "use crate::stores::cohorts::Store;", "cohorts"),
        (other_verdicts, "gate/new.rs", "Decision { verdict: Allow, ..ask }", "makes"),
        (other_verdicts, "doors/mcp/new.rs", "decision.verdict = Verdict::Allow;", "sets"),
        (other_verdicts, "gate/outcome.rs", "struct Outcome { pub verdict: Verdict }", "opens"),
    ];
    let clean = sources();
    for (check, file, breach, words) in breaches {
        let mut sources = clean.clone();
        sources.insert(file.into(), code(&format!("mod tests {{\n}}\n{breach}")));
        let found = check(&sources);
        assert!(found.iter().any(|it| it.starts_with(file) && it.contains(words)), "{found:?}");
    }
}

#[test]
fn the_manual_names_code_and_a_test_for_each_invariant() {
    let read = |path: &str| {
        fs::read_to_string(Path::new(CHECKOUT).join(path)).unwrap_or_else(|_| panic!("no {path}"))
    };
    let manual = read("docs/architecture.md");
    for number in 1..=10 {
        let row = manual.lines().find(|it| it.starts_with(&format!("| {number} |"))).unwrap();
        let [.., files, test, _] = Vec::from_iter(row.split('|'))[..] else { panic!("{row}") };
        let quoted =
            |cell: &str| Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
        for file in quoted(files) {
            read(&if file.starts_with("guest-policy") { file } else { format!("host/src/{file}") });
        }
        let [file, name] = &quoted(test)[..] else { panic!("{row}") };
        assert!(read(file).contains(&format!("fn {name}(")), "{file} has no {name}");
    }
}
