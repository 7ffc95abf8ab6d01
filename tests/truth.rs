//! The classes against the truth: generated commands really run, each in a throwaway repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::workload::{KEPT, commands, make_repository, marker, shell};
use crate::support::{Scratch, bash};

/// Every entry but `.git`, with its content.
fn files(folder: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for entry in
        fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|it| it.file_name() != ".git")
    {
        let kind = entry.file_type().unwrap();
        let content = if kind.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
        found.insert(entry.path(), content);
        if kind.is_dir() {
            files(&entry.path(), found);
        }
    }
}

/// The work tree, and all that git can bring back.
fn snapshot(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let restorable =
        shell(root, "git log --all --reflog -p -m --text --decorate; git diff --cached --text");
    let mut found = BTreeMap::from([(PathBuf::from(".git"), restorable)]);
    files(root, &mut found);
    found
}

struct Lab {
    scratch: Scratch,
    copy: PathBuf,
}

impl Lab {
    fn new() -> Self {
        let scratch = Scratch::new();
        fs::remove_dir_all(scratch.project.join(".git")).unwrap();
        make_repository(&scratch.project);
        Self { copy: scratch.home.join("copy"), scratch }
    }

    fn run(&self, command: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        shell(&self.scratch.home, "rm -rf copy && cp -a project copy");
        shell(&self.copy, command);
        snapshot(&self.copy)
    }
}

fn lost(after: &BTreeMap<PathBuf, Vec<u8>>) -> Vec<&'static str> {
    let holds = |name: &str| {
        after.values().any(|it| memchr::memmem::find(it, marker(name).as_bytes()).is_some())
    };
    KEPT.into_iter().filter(|name| !holds(name)).collect()
}

#[test]
fn a_read_changes_nothing_and_a_change_loses_nothing() {
    let lab = Lab::new();
    let untouched = lab.run("true");
    assert_eq!(
        lost(&lab.run("rm clean.txt untracked.txt; git reset -q --hard")),
        ["src/modified.txt", "staged.txt", "untracked.txt"]
    );

    let count = std::env::var("TRUTH_CASES").map_or(600, |it| it.parse().unwrap());
    let commands = commands(count);
    let decisions = lab.scratch.batch(&commands.iter().map(|it| bash(it)).collect::<Vec<_>>());
    let (mut reads, mut changes, mut wrong) = (0, 0, Vec::new());
    for (command, decision) in
        commands.iter().zip(decisions).filter(|it| it.1["decision"] == "allow")
    {
        let after = lab.run(command);
        if decision["effects"].as_array().unwrap().contains(&"change".into()) {
            changes += 1;
            wrong.extend(lost(&after).iter().map(|name| format!("`{command}` lost {name}")));
        } else {
            reads += 1;
            wrong.extend((after != untouched).then(|| format!("`{command}` changed a file")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        reads > count / 25 && changes > count / 5,
        "only {reads} reads and {changes} changes ran"
    );
}
