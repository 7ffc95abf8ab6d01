//! `find` and `fd`: which paths they select, and what they do to them.

use super::{Run, inner};
use crate::effect::effects;
use crate::files::{Scope, Selection, Use};
use crate::glob::Glob;
use crate::shell::{Arg, Doubt, HOLE, Stream};
use crate::syntax::MAX_DEPTH;
use crate::tables::lists;
use crate::tables::options::Parsed;

/// What the tests so far say of a path that passes them.
#[derive(Clone, Default)]
struct Passing {
    /// Its name matches one of these. `None` for any name.
    names: Option<Vec<String>>,
    narrowed: bool,
    empty: bool,
}

struct Expression<'e> {
    rest: &'e [Arg],
    actions: Vec<(&'e str, &'e [Arg], Passing)>,
    unrecognised: Option<String>,
    depth: usize,
}

impl<'e> Expression<'e> {
    fn eat(&mut self, words: &[&str]) -> bool {
        let found = self.rest.first().is_some_and(|arg| words.iter().any(|word| arg.is(word)));
        self.take(usize::from(found));
        found
    }

    fn take(&mut self, count: usize) -> &'e [Arg] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn alternatives(&mut self, outer: &Passing) -> Passing {
        let mut any = self.conjunction(outer.clone());
        while self.eat(&["-o", "-or", ","]) {
            let other = self.conjunction(outer.clone());
            let names = any
                .names
                .zip(other.names)
                .map(|(some, more)| [some, more].concat())
                .filter(|it| it.len() <= 64);
            any = Passing {
                names,
                narrowed: any.narrowed && other.narrowed,
                empty: any.empty && other.empty,
            };
        }
        any
    }

    fn conjunction(&mut self, mut passing: Passing) -> Passing {
        while self
            .rest
            .first()
            .is_some_and(|arg| !["-o", "-or", ",", ")"].iter().any(|word| arg.is(word)))
        {
            let mut negated = false;
            while self.eat(&["!", "-not"]) {
                negated = true;
            }
            let tested = self.primary(&passing);
            passing = if negated { passing } else { tested };
        }
        passing
    }

    fn primary(&mut self, passing: &Passing) -> Passing {
        let Some(word) = self.take(1).first() else { return passing.clone() };
        let (word, mut passing) = (word.text.as_str(), passing.clone());
        match word {
            "(" if self.depth < MAX_DEPTH => {
                self.depth += 1;
                passing = self.alternatives(&passing);
                self.depth -= 1;
                self.eat(&[")"]);
            }
            "-name" | "-iname" => {
                let name = self.take(1).first().map_or_else(String::new, |it| {
                    Glob::new(&it.text.replace(HOLE, "*")).widened()
                });
                if !name.chars().all(|c| c == '*') {
                    passing = Passing {
                        names: passing.names.or(Some(vec![name])),
                        narrowed: true,
                        ..passing
                    };
                }
            }
            "-empty" => passing.empty = true,
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |at: &usize| {
                    self.rest[*at].is(";")
                        || self.rest[*at].is("+")
                            && self.rest[..*at].last().is_some_and(|it| it.is("{}"))
                };
                let command = self.take((0..self.rest.len()).find(ends).unwrap_or(usize::MAX));
                self.take(1);
                self.actions.push((word, command, passing.clone()));
            }
            "-delete" | "-print" | "-print0" | "-ls" | "-printf" | "-fprint" | "-fprint0"
            | "-fls" | "-fprintf" => {
                let values = self
                    .take(usize::from(word.starts_with("-f")) + usize::from(word.ends_with('f')));
                self.actions.push((word, values, passing.clone()));
            }
            "-type" | "-xtype" | "-mindepth" | "-maxdepth" | "-regextype" => drop(self.take(1)),
            _ if lists::FIND_TESTS.matches(word) => passing.narrowed |= !self.take(1).is_empty(),
            _ if lists::FIND_SWITCHES.contains(word) => {}
            _ => self.unrecognised = Some(word.into()),
        }
        passing
    }
}

pub fn find(run: &mut Run, args: &[Arg]) {
    let leading = args
        .iter()
        .take_while(|arg| {
            ["-H", "-L", "-P", "-E", "-X", "-d", "-s", "-x", "--"].iter().any(|it| arg.is(it))
        })
        .count();
    let starts = args[leading..]
        .iter()
        .take_while(|arg| !arg.text.starts_with('-') && !arg.is("(") && !arg.is("!"))
        .count();
    let (roots, words) = args[leading..].split_at(starts);
    let roots = if roots.is_empty() { vec![Arg::known(".")] } else { roots.to_vec() };
    roots.iter().for_each(|root| run.touch(root, Use::Stat));
    let mut expression =
        Expression { rest: words, actions: Vec::new(), unrecognised: None, depth: 0 };
    let whole = expression.alternatives(&Passing::default());
    while expression.eat(&[")"]) {
        expression.alternatives(&Passing::default());
    }
    match expression.unrecognised.filter(|word| !matches!(word.as_str(), "--help" | "--version")) {
        Some(word) if word.contains(HOLE) => run.op.add(&effects::SHELL_UNKNOWN_ARGUMENT, ""),
        Some(word) => run.op.add(&effects::OPTION_UNRECOGNISED, word),
        None => {}
    }
    let after =
        |flag: &str| words.windows(2).rfind(|pair| pair[0].is(flag)).map(|pair| &pair[1].text);
    let follows = args.iter().any(|arg| arg.is("-L") || arg.is("-follow"));
    let mut all = Selection::below(
        roots.iter().map(|root| root.text.clone()).collect(),
        run.state.cwd.as_deref(),
    );
    all.max_depth = after("-maxdepth").and_then(|depth| depth.parse().ok());
    all.skips_git = words.iter().any(|word| word.text.contains("/.git") || word.is("*/.*"))
        && words.iter().any(|it| it.is("-prune") || it.is("-not") || it.is("!"));
    let selected = |passing: &Passing, changes: bool| {
        let selection = Selection {
            names: passing.names.clone().unwrap_or_default(),
            narrowed: passing.narrowed,
            ..all.clone()
        };
        let resolved = roots.iter().all(|root| root.doubt.is_none()) && !(follows && changes);
        let sweeps = !passing.narrowed && roots.iter().any(|root| root.sweeps);
        Arg {
            sweeps,
            ..Arg::doubtful(if resolved { Doubt::Paths(selection.into()) } else { Doubt::Any })
        }
    };
    for (action, values, passing) in &expression.actions {
        match *action {
            "-delete" if passing.empty => roots.iter().for_each(|root| run.touch(root, Use::Edit)),
            "-delete" => run.touch(&selected(passing, true), Use::DeleteTree),
            "-exec" | "-ok" => {
                drop(run.command(
                    inner::substitute(values, "{}", &selected(passing, true)),
                    Stream::Empty,
                ))
            }
            // It runs in each match's folder, so only the match itself is known.
            "-execdir" | "-okdir"
                if values.iter().skip(1).all(|it| it.is("{}") || it.text.starts_with('-')) =>
            {
                run.command(
                    inner::substitute(values, "{}", &selected(passing, true)),
                    Stream::Empty,
                );
            }
            "-execdir" | "-okdir" => {
                let cwd = run.state.cwd.take();
                run.command(inner::substitute(values, "{}", &Arg::unknown()), Stream::Empty);
                run.state.cwd = cwd;
            }
            _ => values
                .first()
                .filter(|_| action.starts_with("-f"))
                .into_iter()
                .for_each(|file| run.touch(file, Use::Write)),
        }
    }
    run.stdout = match expression.actions.as_slice() {
        [] => Stream::Text(selected(&whole, true)),
        [("-print" | "-print0", _, passing)] => Stream::Text(selected(passing, true)),
        _ => Stream::Unknown,
    };
}

pub fn fd(run: &mut Run, parsed: &Parsed) {
    let end = parsed.rest.iter().position(|arg| arg.is(";")).unwrap_or(parsed.rest.len());
    let (command, after) = parsed.rest.split_at(end);
    let roots: Vec<_> =
        parsed.operands.iter().skip(1).chain(parsed.values("--search-path")).collect();
    let resolved =
        roots.iter().all(|root| root.doubt.is_none()) && !parsed.has("-L") && after.len() <= 1;
    let mut selection = Selection::below(
        roots.iter().map(|root| root.text.clone()).collect(),
        run.state.cwd.as_deref(),
    );
    if selection.roots.is_empty() {
        selection.roots.push(".".into());
    }
    selection.names = parsed
        .values("-e")
        .map(|it| format!("*.{}", it.text.trim_start_matches('.').replace(HOLE, "*")))
        .collect();
    selection.scope = if ["-H", "-u", "-I"].iter().any(|flag| parsed.has(flag)) {
        Scope::All
    } else {
        Scope::Visible
    };
    selection.skips_git = selection.scope == Scope::Visible;
    selection.narrowed =
        !selection.names.is_empty() || parsed.operands.first().is_some_and(|it| it.text.len() > 1);
    let selected =
        Arg::doubtful(if resolved { Doubt::Paths(selection.into()) } else { Doubt::Any });
    if command.is_empty() {
        run.stdout = if parsed.has("--format") { Stream::Unknown } else { Stream::Text(selected) };
        return;
    }
    let mut filled = inner::substitute(command, "{}", &selected);
    for marker in ["{/}", "{//}", "{.}", "{/.}"] {
        filled = inner::substitute(&filled, marker, &Arg::unknown());
    }
    if filled == command {
        filled.push(selected);
    }
    if after.len() > 1 {
        run.op.add(&effects::SHELL_UNKNOWN_ARGUMENT, "");
    }
    run.command(filled, Stream::Empty);
}
