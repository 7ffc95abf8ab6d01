//! Machine code on disk, so that a hook maps its components and does not compile them.
//!
//! Whoever can write this folder can run code as the user. It lies in the private state folder,
//! which the built-in ruleset guards as it does the binary.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::seal;
use crate::base::places::{create_private_dir, write_private};

/// Older entries are removed, so that upgrades and edits do not fill the disk.
const ENTRIES: usize = 32;

pub(super) struct CodeCache {
    folder: PathBuf,
    engine: Engine,
    /// Names the compiler. wasmtime itself checks only the major version, which would let code
    /// outlive a fix to the compiler.
    suffix: String,
}

impl CodeCache {
    pub(super) fn new(folder: PathBuf, engine: &Engine) -> Self {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let suffix = format!("{}-{:016x}.cwasm", wasmtime_environ::VERSION, settings.finish());
        Self { folder, engine: engine.clone(), suffix }
    }

    /// The code stored under `key`, unless it is missing, damaged or open to other users.
    pub(super) fn get(&self, key: &str) -> Option<Component> {
        let folder = self.open_folder().ok()?;
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = rustix::fs::openat(&folder, self.name(key), flags, Mode::empty()).ok()?;
        let file = Private::check(file.into()).ok()?;
        seal::check(&file.0).ok()?;
        self.map(&file).ok()
    }

    /// Compiles and stores, unless another process does so first. Where the folder cannot be
    /// used, the code stays in memory.
    pub(super) fn fill<E>(
        &self,
        key: &str,
        compile: impl FnOnce() -> Result<Component, E>,
    ) -> Result<Component, E> {
        let Ok(_turn) = self.wait_for_turn() else { return compile() };
        if let Some(component) = self.get(key) {
            return Ok(component);
        }
        let component = compile()?;
        // A failure costs the next process a compile, and changes no answer.
        let _ = self.store(key, &component);
        Ok(component)
    }

    #[expect(unsafe_code, reason = "wasmtime cannot authenticate machine code")]
    fn map(&self, Private(file): &Private) -> wasmtime::Result<Component> {
        // By descriptor, so that the file that is mapped is the one that was checked.
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        // SAFETY: only this user can have written the file and its folder. toolgate puts nothing
        // there but the output of `Component::serialize`, and replaces files by rename, so a
        // mapped file never changes.
        unsafe { Component::deserialize_file(&self.engine, path) }.or_else(|_| {
            // A `noexec` disk lets code be read but not mapped, and `/dev/fd` may be missing.
            let mut code = vec![0; usize::try_from(file.metadata()?.len())?];
            file.read_exact_at(&mut code, 0)?;
            // SAFETY: as above.
            unsafe { Component::deserialize(&self.engine, code) }
        })
    }

    fn name(&self, key: &str) -> String {
        format!("{key}-{}", self.suffix)
    }

    fn open_folder(&self) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::DIRECTORY;
        let folder = rustix::fs::open(&self.folder, flags, Mode::empty())?;
        Ok(Private::check(folder.into())?.0)
    }

    fn wait_for_turn(&self) -> io::Result<File> {
        create_private_dir(&self.folder)?;
        let folder = self.open_folder()?;
        folder.lock()?;
        Ok(folder)
    }

    fn store(&self, key: &str, component: &Component) -> anyhow::Result<()> {
        let path = self.folder.join(self.name(key));
        // A rename replaces anything else that is in the way.
        let _ = fs::remove_dir_all(&path);
        write_private(&path, &seal::sealed(component.serialize()?))?;
        Ok(prune(&self.folder)?)
    }
}

/// An open file or folder that this user owns and nobody else can write.
struct Private(File);

impl Private {
    fn check(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
            Ok(Self(file))
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        }
    }
}

fn prune(folder: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((Reverse(entry.metadata()?.modified()?), entry.path()));
    }
    entries.sort();
    entries.iter().skip(ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn cache(root: &Path) -> CodeCache {
        CodeCache::new(
            root.join("code"),
            &crate::sandbox::engine::start(crate::sandbox::Allocation::OnDemand).unwrap(),
        )
    }

    fn empty(cache: &CodeCache) -> wasmtime::Result<Component> {
        Component::from_binary(&cache.engine, &wat::parse_str("(component)").unwrap())
    }

    #[test]
    fn code_that_others_could_have_written_is_not_loaded() {
        let root = tempfile::tempdir().unwrap();
        let cache = cache(root.path());
        cache.fill("a", || empty(&cache)).unwrap();
        let file = cache.folder.join(cache.name("a"));
        for (path, open, closed) in [(&file, 0o620, 0o600), (&cache.folder, 0o707, 0o700)] {
            assert!(cache.get("a").is_some());
            fs::set_permissions(path, Permissions::from_mode(open)).unwrap();
            assert!(cache.get("a").is_none());
            fs::set_permissions(path, Permissions::from_mode(closed)).unwrap();
        }
        symlink(&file, cache.folder.join(cache.name("b"))).unwrap();
        assert!(cache.get("b").is_none());
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let root = tempfile::tempdir().unwrap();
        let cache = cache(root.path());
        write_private(&cache.folder.join(cache.name("a")), b"\x7fELF and no more").unwrap();
        assert!(cache.get("a").is_none());
        cache.fill("a", || empty(&cache)).unwrap();
        assert!(cache.get("a").is_some());
    }

    #[test]
    fn concurrent_first_uses_compile_once() {
        let root = tempfile::tempdir().unwrap();
        let compiles = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let cache = cache(root.path());
                    let compile = || {
                        compiles.fetch_add(1, Ordering::Relaxed);
                        empty(&cache)
                    };
                    cache.fill("a", compile).unwrap();
                });
            }
        });
        assert_eq!(compiles.into_inner(), 1);
    }

    #[test]
    fn the_folder_stays_bounded_and_is_not_needed() {
        let root = tempfile::tempdir().unwrap();
        let usable = cache(root.path());
        let component = empty(&usable).unwrap();
        for key in 0..ENTRIES + 2 {
            usable.store(&key.to_string(), &component).unwrap();
        }
        assert_eq!(fs::read_dir(&usable.folder).unwrap().count(), ENTRIES);

        fs::write(root.path().join("file"), "").unwrap();
        let blocked = cache(&root.path().join("file"));
        assert!(blocked.fill("a", || empty(&blocked)).is_ok());
    }
}
