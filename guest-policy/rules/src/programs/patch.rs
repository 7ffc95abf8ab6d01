//! The files that a patch touches: unified diffs, and the `*** Begin Patch` form of Codex.

use super::Run;
use crate::effect::effects;
use crate::files::Use;
use crate::shell::Arg;

pub fn apply(run: &mut Run, text: &str) {
    let (mut last, mut found) = (String::new(), false);
    for line in text.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|rest| rest.split_once(':'));
        let (file, how) = match (header, line.split_at_checked(4)) {
            (Some(("Add File", file)), _) => (file.trim().into(), Use::Write),
            (Some(("Update File", file)), _) => (file.trim().into(), Use::Edit),
            (Some(("Delete File", file)), _) => (file.trim().into(), Use::Delete),
            (Some(("Move to", file)), _) => {
                super::transfer::one(run, &Arg::known(&last), &Arg::known(file.trim()), true);
                continue;
            }
            (_, Some(("--- ", name))) => {
                last = diff_name(name);
                continue;
            }
            (_, Some(("+++ ", name))) if name.starts_with("/dev/null") => {
                (last.clone(), Use::Delete)
            }
            (_, Some(("+++ ", name))) => (diff_name(name), Use::Edit),
            _ => match line.strip_prefix("rename to ").or(line.strip_prefix("copy to ")) {
                Some(name) => (name.into(), Use::Edit),
                None => continue,
            },
        };
        // A quoted name has escapes in it.
        run.touch(&if file.starts_with('"') { Arg::unknown() } else { Arg::known(&file) }, how);
        (last, found) = (file, true);
    }
    if !found {
        run.op.add(&effects::FILE_UNKNOWN_PATCH, "");
    }
}

fn diff_name(header: &str) -> String {
    let name = header.split('\t').next().unwrap_or_default().trim();
    name.strip_prefix("a/").or(name.strip_prefix("b/")).unwrap_or(name).into()
}
