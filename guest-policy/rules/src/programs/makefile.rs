//! The recipes of `make` and `just`, read far enough to see a floor command in them.

use super::Run;
use crate::effect::effects;
use crate::shell::Arg;
use crate::tables::options::Parsed;
use std::collections::{BTreeMap, BTreeSet};

const MAX_EXPANSION: usize = 64 << 10;

#[derive(Default)]
struct Recipes<'t> {
    variables: BTreeMap<&'t str, String>,
    /// For each target, its prerequisites and lines.
    rules: BTreeMap<String, (Vec<String>, Vec<&'t str>)>,
    first: Option<String>,
}

pub fn make(run: &mut Run, parsed: &Parsed) {
    let file = parsed.values("-f").last().map(|file| file.text.as_str());
    let found = run
        .nearest(&file.map_or(vec!["GNUmakefile", "makefile", "Makefile"], |it| vec![it]), false);
    if parsed.values("-f").any(|file| !run.is_untouched_project_file(file) || file.is("-")) {
        run.op.add(&effects::SCRIPT_RUN, "a makefile from elsewhere");
    }
    targets(run, parsed, found.map(|(_, text)| (None, text)), true);
}

pub fn just(run: &mut Run, parsed: &Parsed) {
    let file = parsed.values("-f").last().map(|file| file.text.as_str());
    let found =
        run.nearest(&file.map_or(vec!["justfile", "Justfile", ".justfile"], |it| vec![it]), true);
    targets(run, parsed, found.map(|(folder, text)| (Some(folder), text)), false);
    run.passed_outputs(&parsed.operands);
}

fn targets(run: &mut Run, parsed: &Parsed, file: Option<(Option<String>, String)>, is_make: bool) {
    let (settings, names): (Vec<_>, Vec<_>) =
        parsed.operands.iter().partition(|it| it.text.contains('='));
    settings.iter().for_each(|setting| run.assign(setting));
    let (folder, text) = file.unwrap_or_default();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\\\n", " ");
    let overrides = settings.iter().filter_map(|it| it.text.split_once('='));
    let recipes = Recipes::read(
        &text,
        overrides.map(|(name, value)| (name, value.replace('\0', "$${_}"))).collect(),
    );
    // `make -j 4 test` has a count, and `just test fast` an argument, that name no task.
    let is_task = |(at, name): &(usize, &Arg)| {
        if is_make {
            !name.is_numeric()
        } else {
            *at == 0 || recipes.rules.contains_key(&name.text)
        }
    };
    let mut pending: Vec<_> =
        names.into_iter().enumerate().filter(is_task).map(|(_, name)| name.clone()).collect();
    if run.dry {
        pending.clear();
    } else if pending.is_empty() {
        pending.extend(recipes.first.iter().map(Arg::known));
        run.task(&Arg::known(if is_make {
            "all"
        } else {
            recipes.first.as_deref().unwrap_or("default")
        }));
    } else {
        pending.iter().for_each(|name| run.task(name));
    }
    let mut state = run.state.clone();
    state.cwd = folder.map(Into::into).or(state.cwd);
    let label =
        |part: &str| format!("{part} of the {}", if is_make { "makefile" } else { "justfile" });
    for call in text.split("$(shell ").skip(1) {
        run.read_script(
            &label("a variable"),
            &recipes.expand(closed(call, ')').0, "", 0),
            state.clone(),
        );
    }
    let mut seen = BTreeSet::new();
    while let Some(target) = pending.pop() {
        let Some((needs, lines)) =
            recipes.rules.get(&target.text).filter(|_| seen.insert(target.text.clone()))
        else {
            continue;
        };
        pending.extend(needs.iter().map(Arg::known));
        for line in lines.iter().map(|line| line.trim_start_matches([' ', '\t', '@', '-', '+'])) {
            let line = if is_make {
                recipes.expand(line, &target.text, 0)
            } else {
                recipes.interpolate(line)
            };
            run.read_script(&label(&format!("the recipe {}", target.text)), &line, state.clone());
        }
    }
}

/// Splits at the bracket that closes one already open.
fn closed(text: &str, close: char) -> (&str, &str) {
    let (open, mut depth) = (if close == ')' { '(' } else { '{' }, 0);
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth < 0
    });
    end.map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

impl<'t> Recipes<'t> {
    fn read(text: &'t str, overrides: BTreeMap<&'t str, String>) -> Self {
        let mut recipes = Self { variables: overrides.clone(), ..Self::default() };
        let mut current = Vec::new();
        for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            if line.starts_with([' ', '\t']) && !current.is_empty() {
                current.iter().for_each(|target: &String| {
                    recipes.rules.entry(target.clone()).or_default().1.push(line)
                });
                continue;
            }
            let (head, tail) = line.split_at(line.find([':', '=']).unwrap_or(line.len()));
            if let Some(value) = tail.trim_start_matches(':').strip_prefix('=') {
                let name =
                    head.trim_end_matches(['?', '+']).split_whitespace().last().unwrap_or_default();
                let value = value.split(" #").next().unwrap_or_default().trim();
                if !overrides.contains_key(name) {
                    let old = recipes.variables.remove(name).filter(|_| head.ends_with('+'));
                    recipes.variables.insert(
                        name,
                        old.map_or_else(|| value.into(), |old| format!("{old} {value}")),
                    );
                }
            } else if !tail.is_empty() {
                let (needs, inline) =
                    tail.trim_start_matches(':').split_once(';').unwrap_or((&tail[1..], ""));
                let words = |text: &str| {
                    recipes
                        .expand(text, "", 0)
                        .split_whitespace()
                        .map(|it| it.trim_start_matches('@').to_owned())
                        .collect::<Vec<_>>()
                };
                let needs = words(needs.split('#').next().unwrap_or_default());
                current = words(head);
                current.truncate(32);
                recipes.first =
                    recipes.first.or(current.first().filter(|it| !it.starts_with('.')).cloned());
                for target in &current {
                    let rule = recipes.rules.entry(target.clone()).or_default();
                    rule.0.extend_from_slice(&needs);
                    rule.1.push(inline);
                }
            }
        }
        recipes
    }

    /// Turns make's variables into shell text. What cannot be worked out becomes an unknown value.
    fn expand(&self, mut text: &str, target: &str, depth: usize) -> String {
        let mut shell = String::new();
        while let Some((before, after)) = text.split_once('$') {
            shell += before;
            let name;
            (name, text) = match after.chars().next() {
                Some('(') => closed(&after[1..], ')'),
                Some('{') => closed(&after[1..], '}'),
                next => after.split_at(next.map_or(0, char::len_utf8)),
            };
            match (name, self.variables.get(name)) {
                ("$", _) => shell.push('$'),
                ("@", _) => shell += target,
                (_, Some(value)) if depth < 4 && shell.len() < MAX_EXPANSION => {
                    shell += &self.expand(value, target, depth + 1)
                }
                ("MAKE", _) => shell += "make",
                ("RM", _) => shell += "rm -f",
                ("HOME" | "PWD", _) => shell += &format!("${{{name}}}"),
                ("CURDIR", _) => shell += "${PWD}",
                _ => shell += "${_}",
            }
        }
        shell + text
    }

    /// The same for `just`'s `{{name}}`.
    fn interpolate(&self, line: &str) -> String {
        let mut pieces = line.split("{{");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |shell, piece| {
            let (name, rest) = piece.split_once("}}").unwrap_or((piece, ""));
            let value =
                self.variables.get(name.trim()).map(|value| value.trim_matches(['"', '\'']));
            shell + value.filter(|it| !it.contains(['"', '\'', '('])).unwrap_or("${_}") + rest
        })
    }
}
