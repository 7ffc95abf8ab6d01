//! The git commands whose cost depends on the work tree, and git's settings.

use super::Run;
use crate::effect::effects;
use crate::files::{Place, Use};
use crate::path;
use crate::shell::{Arg, Doubt, Stream, variables};
use crate::tables::lists;
use crate::tables::options::Parsed;
use toolgate_policy::Access;

/// A revision, a path, or both as in `HEAD:src/lib.rs`.
pub fn revision(run: &mut Run, arg: &Arg) {
    match arg.text.split_once(':') {
        _ if arg.doubt == Some(Doubt::Token) => {}
        Some((_, file)) if !file.starts_with(['/', '(', '!', '^']) => {
            run.touch(&arg.part(file), Use::Measure)
        }
        Some(_) => {}
        None if arg.text.contains("..")
            && !arg.text.starts_with("../")
            && !arg.text.contains("/../")
            && !arg.is("..") => {}
        None => run.apply(crate::tables::roles::Role::Mention, arg),
    }
}

/// A remote by its name is the project's own. An address is anyone's.
pub fn remote(run: &mut Run, arg: &Arg) {
    if arg.text.contains("::") {
        run.op.add(&effects::SHELL_UNKNOWN_CODE, "");
    } else if arg.is_unknown() || arg.text.contains([':', '/']) || arg.text.starts_with('.') {
        run.op.add(&effects::NETWORK, "");
    }
}

/// `git -c NAME=VALUE`.
pub fn setting(run: &mut Run, arg: &Arg) {
    let (name, value) = arg.text.split_once('=').unwrap_or((&arg.text, ""));
    let (name, value) = (name.to_lowercase(), arg.part(value));
    if lists::GIT_COMMAND_SETTINGS.matches(&name) {
        if variables::is_harmless_command(&value) {
            return;
        }
        let command = match value.text.strip_prefix('!') {
            Some(command) => value.part(command),
            None if name.starts_with("alias.") => Arg::joined(&[Arg::known("git"), value], " "),
            None => value,
        };
        run.shell_with(&command, Stream::Unknown);
        // The words after an alias are added to it.
        run.op.add(
            if name.starts_with("alias.") {
                &effects::SHELL_HIJACK
            } else {
                &effects::SHELL_VARIABLE
            },
            name,
        );
    } else if lists::GIT_HIJACK_SETTINGS.matches(&name) || name.contains(crate::shell::HOLE) {
        run.op.add(&effects::SHELL_HIJACK, name);
    } else if !lists::GIT_HARMLESS_SETTINGS.matches(&name) {
        run.op.add(&effects::SHELL_VARIABLE, name);
    }
}

/// Setting a key edits `.git/config`, which can name programs that git then runs unasked.
pub fn config(run: &mut Run, parsed: &Parsed) {
    let verb = parsed.operands.first().map_or("", |it| it.text.as_str());
    let modern = ["set", "unset", "edit", "rename-section", "remove-section"].contains(&verb);
    let removes =
        ["--unset", "--add", "--edit", "--rename-section"].iter().any(|flag| parsed.has(flag));
    let reads = ["get", "list"].contains(&verb)
        || ["--get", "--list"].iter().any(|flag| parsed.surely_has(flag));
    let writes = modern
        || removes
        || !reads && (parsed.operands.len() > 1 || parsed.operands.iter().any(Arg::is_several));
    for file in parsed.values("--file") {
        run.touch(file, if writes { Use::Edit } else { Use::Read });
    }
    if !writes {
        return;
    }
    let outside = parsed.has("--global") || parsed.has("--system");
    run.op.add(if outside { &effects::EXTERNAL_WRITE } else { &effects::CHANGE }, "");
    let key = parsed.operands.get(usize::from(modern)).and_then(Arg::literal).unwrap_or_default();
    if !lists::GIT_HARMLESS_SETTINGS.matches(&key.to_lowercase()) {
        run.op.add(&effects::GUARD_GIT, "a setting");
    }
}

pub fn root(run: &mut Run, parsed: &Parsed) {
    if parsed.has("--show-toplevel") && parsed.flags.len() == 1 && parsed.operands.is_empty() {
        let root = run
            .state
            .cwd
            .as_deref()
            .and_then(|cwd| run.analysis.disk.facts().repository(cwd, "root"));
        run.stdout = root.map_or(Stream::Unknown, |root| Stream::text(root + "\n"));
    }
}

pub fn checkout(run: &mut Run, parsed: &Parsed) {
    let operands = parsed.operands.as_slice();
    let creates = ["-b", "-B", "--orphan", "--detach"].iter().any(|flag| parsed.has(flag));
    // Git takes a lone word as a branch if there is one. Facts cannot tell, so a file wins here.
    let is_path = |arg: &Arg| match &arg.doubt {
        Some(Doubt::Token) => false,
        Some(_) => true,
        None => {
            is_pattern(arg)
                || locate(run, arg).is_none_or(|it| it.may_exist())
                || run.analysis.disk.unsettled && arg.text.contains('.')
        }
    };
    let revisions = match (parsed.dashes, operands.first()) {
        (Some(at), _) => at,
        (None, Some(first)) if !creates && !first.is("-") && is_path(first) => 0,
        (None, _) => operands.len().min(1),
    };
    let paths = &operands[revisions..];
    if paths.is_empty() && (parsed.has("-f") || parsed.has("-p")) {
        run.op.add(&effects::GIT_DISCARD, "every uncommitted change");
    }
    paths.iter().for_each(|path| discard(run, path, revisions > 0));
}

/// A reset to another commit leaves the work of the commits after it only in the files.
pub fn reset(run: &mut Run, parsed: &Parsed) {
    let Some(first) = parsed.operands.first().filter(|it| !it.is("HEAD") && !it.is("@")) else {
        return;
    };
    let is_path = match parsed.dashes {
        Some(at) => at == 0,
        None => locate(run, first).is_some_and(|it| it.exists()),
    };
    if !is_path {
        let disk = &mut run.analysis.disk;
        disk.unstaged = true;
        disk.rewound |= parsed.operands.len() == 1 || parsed.operands.iter().any(Arg::is_several);
    }
}

/// Amending drops from the last commit what was taken out of the index.
pub fn commit(run: &mut Run, parsed: &Parsed) {
    let disk = &mut run.analysis.disk;
    disk.rewound |= disk.unstaged && (parsed.has("--amend") || parsed.any_flag);
}

pub fn restore(run: &mut Run, parsed: &Parsed) {
    run.analysis.disk.unstaged |= parsed.has("-S") && parsed.has("-s");
    if parsed.surely_has("-S") && !parsed.has("-W") {
        return parsed.operands.iter().for_each(|path| run.touch(path, Use::Stat));
    }
    if parsed.operands.is_empty() {
        run.op.add(&effects::GIT_DISCARD, "every uncommitted change");
    }
    parsed.operands.iter().for_each(|path| discard(run, path, parsed.has("-s")));
}

/// Without `--force`, git itself refuses to remove uncommitted content.
pub fn rm(run: &mut Run, parsed: &Parsed) {
    run.analysis.disk.unstaged |= parsed.has("--cached");
    for path in &parsed.operands {
        if run.dry || parsed.surely_has("--cached") {
            run.touch(path, Use::Stat);
        } else if parsed.has("-f") || parsed.any_flag {
            discard(run, path, false);
        } else if let Some(place) = locate(run, path) {
            run.analysis.disk.guard(run.op, &place, true);
            run.analysis.disk.record(run.op, place, Access::Delete);
        }
    }
}

pub fn clean(run: &mut Run, parsed: &Parsed) {
    if run.dry {
        return;
    }
    let ignored = parsed.has("-x") || parsed.has("-X") || parsed.has("-e") || parsed.any_flag;
    let removed = |state: &str| state == "untracked" || ignored && state == "ignored";
    let paths =
        if parsed.operands.is_empty() { vec![Arg::known(".")] } else { parsed.operands.clone() };
    for path in paths {
        let place = locate(run, &path);
        let loss = place.as_ref().and_then(|place| run.analysis.disk.loss_where(place, removed));
        match (loss, place.filter(|_| !is_whole(&path))) {
            (Some(loss), _) => {
                run.op.add(&effects::GIT_CLEAN_UNTRACKED, run.analysis.disk.describe(&loss))
            }
            (None, None) => run.op.add(&effects::GIT_CLEAN_UNTRACKED, "untracked files"),
            (None, Some(place)) => run.analysis.disk.record(run.op, place, Access::Delete),
        }
    }
}

fn locate(run: &Run, pathspec: &Arg) -> Option<Place> {
    run.analysis.disk.locate(pathspec.literal()?, run.state.cwd.as_deref(), false)
}

fn is_pattern(pathspec: &Arg) -> bool {
    pathspec.text.starts_with(':') || pathspec.text.contains(['*', '?', '[', '\\'])
}

/// A sweep over the whole tree always asks: what it would take changes from moment to moment.
fn is_whole(pathspec: &Arg) -> bool {
    is_pattern(pathspec) || matches!(path::name(&path::normalize(&pathspec.text)), "." | "..")
}

/// Replaces a path's content by git's. From another revision, that can hit an untracked file too.
fn discard(run: &mut Run, pathspec: &Arg, from_revision: bool) {
    let disk = &run.analysis.disk;
    let place = locate(run, pathspec);
    let replaced = |state: &str| {
        matches!(state, "modified" | "staged") || from_revision && state != "repository"
    };
    let loss = place.as_ref().and_then(|place| disk.loss_where(place, replaced));
    // A path whose very folder is missing suggests another work tree than the one that we see.
    let seen = |place: &Place| {
        disk.locate(path::parent(&place.real), None, true).is_some_and(|it| it.exists())
    };
    match (loss, place.filter(|place| !is_whole(pathspec) && seen(place))) {
        (Some(loss), _) => run.op.add(&effects::GIT_DISCARD, disk.describe(&loss)),
        (None, None) => run
            .op
            .add(&effects::GIT_DISCARD, format!("any uncommitted change in {}", pathspec.text)),
        (None, Some(place)) => run.analysis.disk.touch_place(run.op, place, Use::Edit),
    }
}
