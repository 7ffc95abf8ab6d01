//! The files that a patch touches: the diffs that `git apply` and `patch` take, and the
//! `*** Begin Patch` form of Codex.

use super::{Run, transfer};
use crate::effect::effects;
use crate::files::Use;
use crate::shell::Arg;

pub fn apply(run: &mut Run, text: &str) {
    let mut patch = Patch { run, source: "", pair: "", old: Vec::new(), left: 0, found: false };
    text.lines().for_each(|line| patch.line(line));
    if !patch.found {
        run.op.add(&effects::FILE_UNKNOWN_PATCH, "");
    }
}

struct Patch<'p, 'r, 'a> {
    run: &'p mut Run<'r, 'a>,
    /// The file that a later line may move or delete.
    source: &'p str,
    /// The two names of the latest `diff --git`.
    pair: &'p str,
    /// What `***` and `---` have named. `patch` changes whichever file exists, if a hunk follows.
    old: Vec<&'p str>,
    /// The lines of the old file that this hunk still has. They may look like headers.
    left: usize,
    found: bool,
}

impl<'p> Patch<'p, '_, '_> {
    fn line(&mut self, line: &'p str) {
        let in_hunk = self.left > 0;
        self.left = match line.chars().next() {
            None | Some(' ' | '-') => self.left.saturating_sub(1),
            Some('+' | '\\') => self.left,
            _ => old_length(line).unwrap_or(0),
        };
        if self.codex_header(line.trim()) {
            return;
        }
        // `patch` takes a diff that is indented, as a mail or a shell archive has it.
        let line = if in_hunk { line } else { line.trim_start_matches([' ', '\t', 'X']) };
        if starts_hunk(line) {
            return std::mem::take(&mut self.old).iter().for_each(|it| self.named(it, Use::Edit));
        }
        match line.split_once(' ') {
            Some(("---" | "***", name)) if !is_range(name) => {
                self.source = name;
                self.old.extend((!in_hunk).then_some(name));
            }
            Some(("+++", name)) if is_nothing(name) => {
                let source = std::mem::take(&mut self.source);
                self.named(source, Use::Delete);
            }
            Some(("+++" | "Index:", name)) => self.named(name, Use::Edit),
            _ => self.git_header(line),
        }
    }

    fn codex_header(&mut self, line: &'p str) -> bool {
        let Some(header) = line.strip_prefix("*** ") else { return false };
        match header.split_once(':').map(|(kind, name)| (kind, name.trim())) {
            // It could replace any file.
            Some((kind, name))
                if (kind.ends_with(" File") || kind == "Move to") && is_odd(name) =>
            {
                self.found = true;
                self.run.touch(&Arg::unknown(), Use::Delete);
            }
            Some(("Add File", name)) => self.touch(name, Use::Write),
            Some(("Delete File", name)) => self.touch(name, Use::Delete),
            Some(("Update File", name)) => {
                self.source = name;
                self.touch(name, Use::Edit);
            }
            Some(("Move to", name)) => self.move_to(name),
            _ => return ["Begin Patch", "End Patch", "End of File"].contains(&header),
        }
        true
    }

    /// A rename, a change of mode, an empty file and a binary one have no other header.
    fn git_header(&mut self, line: &'p str) {
        let after = |marks: &[&str]| marks.iter().find_map(|mark| line.strip_prefix(mark));
        if let Some(pair) = after(&["diff --git "]) {
            self.pair = pair;
            halves(pair).for_each(|name| self.named(name, Use::Edit));
        } else if line.starts_with("deleted file mode ") {
            halves(self.pair).for_each(|name| self.named(name, Use::Delete));
            self.pair = "";
        } else if let Some(name) = after(&["rename from ", "rename old "]) {
            self.source = name;
            self.touch(name, Use::Edit);
        } else if let Some(name) = after(&["rename to ", "rename new "]) {
            self.move_to(name);
        } else if let Some(name) = after(&["copy from "]) {
            self.touch(name, Use::Read);
        } else if let Some(name) = after(&["copy to "]) {
            self.touch(name, Use::Edit);
        }
    }

    /// A name in a diff ends at a tab, or else may end at a space. `-p1` drops its first folder.
    fn named(&mut self, header: &str, how: Use) {
        let header = header.trim();
        let (name, word) = match header.split_once('\t') {
            Some((name, _)) => (name.trim_end(), None),
            None => (header, header.split_once(char::is_whitespace).map(|(word, _)| word)),
        };
        for name in [name].into_iter().chain(word).filter(|name| !is_nothing(name)) {
            let (folder, below) = name.split_once('/').unwrap_or_default();
            self.touch(below.trim_start_matches('/'), how);
            if !["a", "b"].contains(&folder) || below.starts_with('/') {
                self.touch(if below.starts_with('/') { below } else { name }, how);
            }
        }
    }

    fn touch(&mut self, name: &str, how: Use) {
        self.found |= !name.is_empty();
        self.run.touch(&file(name), how);
    }

    fn move_to(&mut self, name: &str) {
        let source = std::mem::take(&mut self.source);
        if source.is_empty() {
            return self.touch(name, Use::Write);
        }
        transfer::one(self.run, &file(source), &file(name), true);
    }
}

fn file(name: &str) -> Arg {
    match name {
        // A quoted name has escapes in it.
        _ if name.starts_with('"') => Arg::unknown(),
        "-" => Arg::known("./-"),
        _ => Arg::known(name),
    }
}

/// Whether Codex and the kernel may take a name for different files. Codex drops tabs and carriage
/// returns, and cancels `link/..` before it follows the link.
fn is_odd(name: &str) -> bool {
    let mut below = name.split('/').skip_while(|part| ["", ".", ".."].contains(part));
    name.contains(['\t', '\r']) || below.any(|part| part == "..")
}

fn is_nothing(name: &str) -> bool {
    name.split_whitespace().next() == Some("/dev/null")
}

/// The names of `diff --git A B`. Where they differ and have spaces, the lines after it give them.
fn halves(pair: &str) -> impl Iterator<Item = &str> {
    let halves = match pair.split_once(' ') {
        Some((old, new)) if !new.contains(' ') || pair.contains('"') => Some((old, new)),
        _ => pair.split_at_checked(pair.len() / 2).filter(|(_, new)| new.starts_with(' ')),
    };
    halves.into_iter().flat_map(|(old, new)| [old, new])
}

/// From `@@ -START,LENGTH`.
fn old_length(line: &str) -> Option<usize> {
    let range = line.strip_prefix("@@ -")?.split(' ').next()?;
    range.split_once(',').map_or(Some(1), |(_, length)| length.parse().ok())
}

/// In a unified diff, a context diff, or a plain one such as `3,4c5`.
fn starts_hunk(line: &str) -> bool {
    let is_plain = line.starts_with(|c: char| c.is_ascii_digit())
        && line.trim_end().chars().all(|c| c.is_ascii_digit() || ",acdi".contains(c));
    line.starts_with("@@ -") || line.starts_with("********") || is_plain
}

/// As in a context diff's `*** 1,3 ****`.
fn is_range(text: &str) -> bool {
    let range = text.strip_suffix(" ****").or(text.strip_suffix(" ----"));
    range.is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || c == ','))
}
