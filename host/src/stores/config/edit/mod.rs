//! Adds rules to the user's own config, and leaves every other byte alone.

mod file;
mod order;
pub(crate) mod pattern;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstObject};

pub(crate) use self::file::{ConfigFile, ConfigText};
use self::order::{Order, Step};
use super::layer::Layer;
use super::sources::{self, Format, Source};
use super::{MAX_CONFIG_BYTES, Preset};
use crate::base::places::Places;
use crate::base::verdict::{Origin, Verdict};

/// An entry for `permission`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
pub(crate) struct NewRule {
    pub surface: String,
    pub pattern: String,
    pub verdict: Verdict,
}

/// What [`add_rules`] did.
#[derive(Debug)]
pub(crate) struct Edited {
    pub file: PathBuf,
    /// Rules that the config already had in force do not count.
    pub added: usize,
}

/// Adds all of `rules` or, with the reason, none. Among themselves, the later one wins. It blocks.
pub(crate) fn add_rules(places: &Places, rules: &[NewRule]) -> Result<Edited> {
    let file = ConfigFile::lock(&places.config_file)?;
    let (text, added) = with_rules(places, file.text(), rules)?;
    file.save(&text)?;
    Ok(Edited { file: places.config_file.clone(), added })
}

/// Where Pi's rules go, in a call from `cwd`. For a user whose only config is pi-permission-system's,
/// that is its global file: a file of toolgate's would change the default preset.
pub(crate) fn places_for_pi(places: &Places, cwd: &Path) -> Places {
    let file_in = |folder: &Path| folder.join(sources::PI_CONFIG);
    match places.pi_agent.as_deref().map(file_in) {
        Some(global)
            if !places.config_file.exists()
                && (global.exists() || file_in(&cwd.join(".pi")).exists()) =>
        {
            Places { config_file: global, pi_agent: None, ..places.clone() }
        }
        _ => places.clone(),
    }
}

/// The text that [`add_rules`] would write, and how many rules it adds.
pub(crate) fn preview(places: &Places, rules: &[NewRule]) -> Result<(String, usize)> {
    with_rules(places, file::read(&places.config_file)?.as_deref(), rules)
}

fn with_rules(places: &Places, old: Option<&str>, rules: &[NewRule]) -> Result<(String, usize)> {
    let mut draft = Draft::new(places, old)?;
    let mut added = 0;
    for (at, rule) in rules.iter().enumerate() {
        added += usize::from(draft.add(rule, None, &rules[at + 1..])?);
    }
    Ok((draft.finish()?, added))
}

/// The user's config, with rules added one by one.
pub(crate) struct Draft {
    source: Source,
    text: ConfigText,
    order: Order,
    /// The preset is `none` only for want of this file, so the first change must say so.
    only_pi: bool,
    has_no_preset: bool,
    roots: HashSet<String>,
}

impl Draft {
    /// `old` is the file's text, if it exists.
    pub(crate) fn new(places: &Places, old: Option<&str>) -> Result<Self> {
        let path = Some(places.config_file.clone());
        let source = Source { path, origin: Origin::Global, format: Format::Toolgate };
        let own = Layer::parse(&source, old.unwrap_or_default().as_bytes())?;
        let pi = pi_layer(places)?;
        let only_pi = old.is_none() && pi.as_ref().is_some_and(|it| it.document.preset.is_none());
        let document = own.as_ref().map(|it| &it.document);
        Ok(Self {
            has_no_preset: only_pi || document.is_some_and(|it| it.preset == Some(Preset::None)),
            roots: document
                .iter()
                .flat_map(|it| &it.workspace_roots)
                .map(|it| it.0.clone())
                .collect(),
            text: ConfigText::parse(old.unwrap_or_default())?,
            order: Order::new(own.as_ref(), pi.as_ref(), places.user_home.as_deref()),
            only_pi,
            source,
        })
    }

    /// Adds a rule, unless it is in force already. It wins over those added before it, and leaves
    /// room for `later`. `reason` is for a deny. After an error the draft is as it was.
    pub(crate) fn add(
        &mut self,
        rule: &NewRule,
        reason: Option<&str>,
        later: &[NewRule],
    ) -> Result<bool> {
        let Some(Step { surface_at, first, at }) = self.order.add(rule, later)? else {
            return Ok(false);
        };
        let permission = self.change().object_value_or_set("permission");
        permission.ensure_multiline();
        if let Some(at) = surface_at {
            let at = at.min(permission.properties().len());
            permission.insert(at, &rule.surface, CstInputValue::Object(Vec::new()));
        }
        let map = permission.object_value_or_set(&rule.surface);
        map.ensure_multiline();
        if let Some(verdict) = first {
            map.append("*", verdict.as_str().into());
        }
        let same = map.get(&rule.pattern);
        let written =
            same.as_ref().and_then(|it| it.object_value()?.get("reason")?.to_serde_value());
        let verdict = match written.as_ref().and_then(|it| it.as_str()).or(reason) {
            Some(reason) if rule.verdict == Verdict::Deny => CstInputValue::Object(vec![
                ("action".into(), "deny".into()),
                ("reason".into(), reason.into()),
            ]),
            _ => rule.verdict.as_str().into(),
        };
        match same {
            Some(same) if same.property_index() == at => same.set_value(verdict),
            same => {
                same.into_iter().for_each(|it| it.remove());
                map.insert(at.min(map.properties().len()), &rule.pattern, verdict);
            }
        }
        Ok(true)
    }

    /// Adds folders to `workspaceRoots`, and counts the new ones.
    pub(crate) fn add_roots(&mut self, roots: &[String]) -> usize {
        let new: Vec<_> = roots.iter().filter(|it| self.roots.insert((*it).clone())).collect();
        for root in &new {
            self.change().array_value_or_set("workspaceRoots").append(root.as_str().into());
        }
        new.len()
    }

    /// In words, the user's rule that says otherwise of all that `rule` matches, and is stricter.
    pub(crate) fn stricter_than(&self, rule: &NewRule) -> Option<String> {
        self.order.stricter_than(rule)
    }

    /// Writes no preset. True if the caller must then keep Pi's in another way.
    pub(crate) fn leave_preset(&mut self) -> bool {
        self.has_no_preset &= !self.only_pi;
        std::mem::take(&mut self.only_pi)
    }

    /// Whether the preset is `none` for every agent.
    pub(crate) fn has_no_preset(&self) -> bool {
        self.has_no_preset
    }

    /// The new text, which loads and has its rules where they were meant to go.
    pub(crate) fn finish(self) -> Result<String> {
        let (text, path) = (self.text.text(), self.source.path.clone().unwrap_or_default());
        super::components_in(&path, &text)?;
        ensure!(
            self.order.is_that_of(Layer::parse(&self.source, text.as_bytes())?.as_ref()),
            "the new rule would have no effect in {}; remove any key that it repeats",
            path.display()
        );
        Ok(text)
    }

    fn change(&mut self) -> CstObject {
        let root = self.text.root();
        if std::mem::take(&mut self.only_pi) {
            root.append("preset", "none".into());
        }
        root
    }
}

/// pi-permission-system's global file, which is merged just before the user's own.
fn pi_layer(places: &Places) -> Result<Option<Layer>> {
    let source = sources::global_files(places).into_iter().find(|it| it.format == Format::Pi);
    let Some(source @ Source { path: Some(path), .. }) = &source else { return Ok(None) };
    match super::file::read(path, MAX_CONFIG_BYTES)? {
        Some(bytes) => Ok(Layer::parse(source, &bytes)?),
        None => Ok(None),
    }
}
