//! Paths as the agents' file tools read them. A hook gets what the model wrote, and the kernel
//! might take that for another file.

use std::path::{Component, Path, PathBuf};

use reqwest::Url;

/// `link/..` cancels out before any link is followed, and `~` is a plain name.
pub(super) fn lexical(folder: &Path, typed: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(typed).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    path
}

/// The same, where `~` is the home folder in the agent's environment, which is also the hook's.
pub(super) fn expanded(folder: &Path, typed: &str) -> PathBuf {
    let in_home = typed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match in_home.zip(std::env::home_dir()) {
        Some((rest, home)) => lexical(&home, rest.trim_start_matches('/')),
        None => lexical(folder, typed),
    }
}

/// The file that a `file:` URL names.
pub(super) fn of_url(url: &str) -> Option<PathBuf> {
    Url::parse(url).ok().filter(|it| it.scheme() == "file")?.to_file_path().ok()
}

/// Whether it has a `..`.
pub(super) fn climbs(typed: &str) -> bool {
    typed.split('/').any(|part| part == "..")
}

/// What JavaScript trims, and its `\s`.
pub(super) fn is_space(letter: char) -> bool {
    letter == '\u{feff}' || (letter.is_whitespace() && letter != '\u{85}')
}
