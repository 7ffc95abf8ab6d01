//! Pins a component in a config.
//!
//! A file that does not match its pin denies every call, so the config must not name a build's
//! output, which the next build replaces. It names a copy, with the digest in its file name: one
//! rename of the config then switches versions, and old ones remain for replay.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{World, config_text};
use crate::base::places::{Places, expand_home, replace};
use crate::base::request::Request;
use crate::base::verdict::Origin;
use crate::gate::Gate;
use crate::sandbox::Sandbox;
use crate::stores::components::{copy_path, is_copy, name_of};
use crate::stores::config::edit::{ConfigFile, ConfigText};
use crate::stores::config::{self, ComponentEntry, Global};

/// What to pin, and where.
#[derive(Debug, Clone)]
pub(crate) struct Installation<'a> {
    /// The component.
    pub component: &'a Path,
    /// The config, which is made if it is missing.
    pub config_file: &'a Path,
    /// A policy replaces an earlier one of the same name. The default is the file's name or, for
    /// a project's component, the folder's.
    pub name: Option<&'a str>,
    /// The entry's `config`. With `None`, an entry keeps the one that it has.
    pub settings: Option<Value>,
    /// What `~` stands for in the config.
    pub user_home: Option<&'a Path>,
}

/// What [`install`] did.
#[derive(Debug, Clone)]
pub(crate) struct Installed {
    /// The kind of policy.
    pub world: World,
    /// The file that the config names, as it is written there.
    pub path: String,
    /// The pin.
    pub sha256: String,
    /// Another file that the entry named before.
    pub replaced: Option<String>,
}

/// Pins a component, unless it would not load or the config would then deny every call. It
/// blocks, and must not be called from async code.
pub(crate) fn install(wanted: &Installation, sandbox: &Arc<Sandbox>) -> Result<Installed> {
    let shown = wanted.component.display();
    let unreadable = || format!("cannot read {shown}");
    let source = wanted.component.canonicalize().with_context(unreadable)?;
    let inspection = sandbox.inspect(&source).with_context(unreadable)?;
    let (Some(world), Some(sha256), true) = (inspection.world, inspection.sha256, inspection.loads)
    else {
        bail!("{shown} {}", inspection.problem.unwrap_or_default());
    };
    let bytes = fs::read(&source).with_context(unreadable)?;
    ensure!(hex::encode(Sha256::digest(&bytes)) == sha256, "{shown} is changing; try again");

    let file = std::path::absolute(wanted.config_file)?;
    let folder = file.parent().context("the config must be a file")?;
    let locked = ConfigFile::lock(&file)?;
    let config = ConfigText::parse(locked.text().unwrap_or("{}\n"))?;

    let name = name_of(wanted.name, &source);
    let copy = copy_path(&name, &sha256);
    let is_source = |path: &str| {
        expand_home(Path::new(path), wanted.user_home)
            .is_some_and(|path| folder.join(path).canonicalize().is_ok_and(|path| path == source))
    };
    let entries =
        config_text::entries(&config, world, |path| is_source(path) || is_copy(path, &name));
    let earlier = entries.iter().find_map(|entry| entry.path());
    // Whoever wrote the file's own path into the config wants it there.
    let in_place = earlier.clone().filter(|path| is_source(path));
    let path = in_place.clone().unwrap_or(copy);
    for entry in &entries {
        // A judge has only one place, and another judge's settings are not this one's.
        if entry.path().is_some_and(|path| !is_source(&path) && !is_copy(&path, &name)) {
            entry.remove("config");
        }
        entry.set("path", path.as_str().into());
        entry.set("sha256", sha256.as_str().into());
        if let Some(settings) = &wanted.settings {
            entry.set("config", settings.clone());
        }
    }

    let new = config.text();
    let mut pinned = config::components_in(&file, &new)?;
    pinned.retain(|it| it.path == Path::new(&path) && it.sha256.as_ref() == Some(&sha256));
    ensure!(
        pinned.len() == entries.len(),
        "the new entry would have no effect in {}; remove any key that it repeats",
        file.display()
    );
    if world == World::Ruleset {
        rehearse(pinned, &source, sandbox)?;
    }

    if in_place.is_none() {
        replace(&folder.join(&path), &bytes)?;
    }
    locked.save(&new)?;
    let replaced = earlier.filter(|earlier| *earlier != path);
    Ok(Installed { world, path, sha256, replaced })
}

/// Decides one call, away from the user's log. Only the ruleset can tell whether its `config` fits.
fn rehearse(mut entries: Vec<ComponentEntry>, source: &Path, sandbox: &Arc<Sandbox>) -> Result<()> {
    entries.iter_mut().for_each(|entry| entry.path = PathBuf::from(source));
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let places = Places::under(scratch.path().join("home"), None);
    let gate = Gate::builder(places).sandbox(sandbox.clone()).build()?;
    let mut request = Request::bash("true", scratch.path());
    request.config = Global::Inline(json!({ "components": serde_json::to_value(entries)? }));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let decision = runtime.block_on(gate.decide(request));
    runtime.shutdown_background();
    ensure!(
        decision.origin != Origin::Fault,
        "nothing was added, since a trial call failed; if the ruleset needs a `config`, pass it \
         with --settings. The trial said: {}",
        decision.reason
    );
    Ok(())
}
