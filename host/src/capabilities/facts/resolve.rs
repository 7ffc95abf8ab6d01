//! Resolving a path as the kernel would, by metadata alone.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::Kind;

/// Linux gives up after as many.
const MAX_LINKS: usize = 40;
const MAX_NAME: usize = 255;

/// Links to the process that looks. Followed here, they would describe toolgate and not the call.
const OWN_PROCESS: [&str; 3] = ["/proc/self", "/proc/thread-self", "/dev/fd"];
const OWN_STREAMS: [&str; 3] = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// The real path, and what is there. `None` for a relative path, a loop of links, or a folder that
/// cannot be searched.
pub(super) fn resolve(path: &Path, follow: bool) -> Option<(PathBuf, Kind)> {
    resolve_with(path, follow, kind_at, |link| link.read_link().ok())
}

/// The same, on the disk that `kind_at` and `read_link` describe.
pub(crate) fn resolve_with(
    path: &Path,
    follow: bool,
    kind_at: impl Fn(&Path) -> Option<Kind>,
    read_link: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<(PathBuf, Kind)> {
    if !path.is_absolute() || path.as_os_str().as_bytes().contains(&0) {
        return None;
    }
    let mut pending: Vec<_> = steps(path).collect();
    let mut real = PathBuf::from("/");
    let mut kind = Kind::Folder;
    // How many of the last names in `real` do not exist.
    let mut missing = 0_usize;
    let mut links = 0;
    while let Some(step) = pending.pop() {
        match step.as_bytes() {
            b"" | b"." => continue,
            b".." if is_one_of(&real, &OWN_PROCESS) => return None,
            b".." => {
                // The same command may make the missing folder, so links count again above it.
                real.pop();
                missing = missing.saturating_sub(1);
                kind = if missing > 0 { Kind::Missing } else { kind_at(&real)? };
                continue;
            }
            _ => real.push(&step),
        }
        kind = if missing > 0 || step.len() > MAX_NAME { Kind::Missing } else { kind_at(&real)? };
        match kind {
            Kind::Missing => missing += 1,
            Kind::Link if pending.is_empty() && !follow => {}
            Kind::Link if is_one_of(&real, &OWN_PROCESS) => kind = Kind::Folder,
            Kind::Link if leads_into_own_process(&real) => {
                return pending.is_empty().then_some((real, Kind::Other));
            }
            Kind::Link if links == MAX_LINKS => return None,
            Kind::Link => {
                links += 1;
                let target = read_link(&real)?;
                real.pop();
                if target.is_absolute() {
                    real = PathBuf::from("/");
                }
                kind = Kind::Folder;
                pending.extend(steps(&target));
            }
            _ => {}
        }
    }
    Some((real, kind))
}

/// The real path, with a link in the last place followed.
pub(super) fn real(path: &Path) -> Option<PathBuf> {
    resolve(path, true).map(|(real, _)| real)
}

/// What is at a path, without following a link in the last place.
pub(super) fn kind_at(path: &Path) -> Option<Kind> {
    match path.symlink_metadata().map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_symlink() => Some(Kind::Link),
        Ok(kind) if kind.is_dir() => Some(Kind::Folder),
        Ok(kind) if kind.is_file() => Some(Kind::File),
        Ok(kind) if kind.is_block_device() => Some(Kind::BlockDevice),
        Ok(_) => Some(Kind::Other),
        Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
            .then_some(Kind::Missing),
    }
}

/// The names in a path, last first. `Path::components` would drop a final `/` or `/.`, which makes
/// the kernel follow a link.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    let names = path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
    names.map(|name| OsString::from_vec(name.to_vec()))
}

fn is_one_of(path: &Path, paths: &[&str]) -> bool {
    paths.iter().any(|other| path == Path::new(other))
}

fn leads_into_own_process(link: &Path) -> bool {
    is_one_of(link, &OWN_STREAMS) || OWN_PROCESS.iter().any(|own| link.starts_with(own))
}
