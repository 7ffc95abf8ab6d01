//! From a folder's case files to cases that are ready to run.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::format::{self, ConfigKey, Expect, Header, VERSION};
use crate::base::request::{Request, Site};
use crate::parts::offline::Workspace;
use crate::parts::offline::made_up::{self, MadeUp};
use crate::stores::audit::{Exchange, Fact};
use crate::stores::config::{Config, ConfigError, Either, Loaded, Sheet, places_of_config};

/// The cases of a policy's folder.
#[derive(Default)]
pub(crate) struct Suite {
    /// By file name, and then as written.
    pub cases: Vec<Case>,
    /// What is valid, but will not do what its author expects.
    pub warnings: Vec<String>,
}

/// A call, all that it is decided with, and the answer that it should get.
pub(crate) struct Case {
    /// Its `name`.
    pub name: String,
    /// Its file, from the policy's folder.
    pub file: String,
    /// Its first line in that file.
    pub line: u32,
    pub(super) request: Request,
    pub(super) configs: Loaded,
    pub(super) world: World,
    pub(super) replies: Vec<Exchange>,
    pub(super) headless: bool,
    pub(super) expect: Expect,
}

pub(super) enum World {
    MadeUp(MadeUp),
    Recorded(Box<Site>, Vec<Fact>),
}

impl Suite {
    /// Reads `tests/*.jsonc` in `folder`. A bad file is an error, and so is having no case.
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let tests = folder.join("tests");
        let files =
            case_files(&tests).with_context(|| format!("cannot read {}", tests.display()))?;
        let mut suite = Self::default();
        files.iter().try_for_each(|file| suite.add(folder, file))?;
        ensure!(
            !suite.cases.is_empty(),
            "found no case in {}/*.jsonc; write one there, or name the folder that holds `tests`",
            tests.display()
        );
        Ok(suite)
    }

    pub(super) fn add(&mut self, folder: &Path, path: &Path) -> Result<()> {
        let mut sheet =
            Sheet::open(path)?.with_context(|| format!("{} is gone", path.display()))?;
        let Header { version } = sheet.read()?;
        if version != VERSION {
            let message = format!("this toolgate reads version {VERSION}; write that, or upgrade");
            return Err(sheet.error(&["version"], message).into());
        }
        let format::File { config, workspace, cases, .. } = sheet.read()?;
        let mut reader = Reader {
            warnings: std::mem::take(&mut sheet.warnings),
            file: path.strip_prefix(folder).unwrap_or(path).display().to_string(),
            folder: std::path::absolute(folder)?,
            sheet,
        };
        let workspace = workspace.unwrap_or_default();
        let defaults = Defaults {
            config: reader.config(&["config"], config.as_ref())?,
            machine: reader.machine(&["workspace"], &workspace)?,
            cwd: workspace.cwd,
        };
        for (index, case) in cases.into_iter().enumerate() {
            self.cases.push(reader.case(&index.to_string(), case, &defaults)?);
        }
        self.warnings.extend(reader.warnings);
        Ok(())
    }
}

fn case_files(tests: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match tests.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let (entry, is) = (entry?, |path: &Path, it: &str| {
            path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it))
        });
        let path = entry.path();
        // Editors and archivers leave hidden files beside the real ones.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // A plain JSON file may also be a config that the cases name.
        let has_cases = || {
            crate::base::text_file::read(&path, crate::stores::config::MAX_CONFIG_BYTES)
                .is_ok_and(|it| it.contains("\"cases\""))
        };
        if entry.file_type()?.is_dir() {
            files.extend(case_files(&path)?);
        } else if is(&path, "jsonc") || is(&path, "json") && has_cases() {
            files.push(path);
        }
    }
    files.sort_unstable();
    Ok(files)
}

/// The paths of the components in a config's snapshot are in these entries.
pub(super) fn component_entries(snapshot: &mut Map<String, Value>) -> Vec<&mut Map<String, Value>> {
    let entries = snapshot.iter_mut().flat_map(|(key, value)| match (key.as_str(), value) {
        ("components", Value::Array(entries)) => entries.as_mut_slice(),
        ("triage", entry) => std::slice::from_mut(entry),
        _ => &mut [],
    });
    entries.filter_map(Value::as_object_mut).collect()
}

struct Defaults {
    config: Arc<Config>,
    machine: MadeUp,
    cwd: Option<String>,
}

struct Reader {
    sheet: Sheet,
    file: String,
    folder: PathBuf,
    warnings: Vec<String>,
}

impl Reader {
    fn case(
        &mut self,
        index: &str,
        case: format::Case,
        defaults: &Defaults,
    ) -> Result<Case, ConfigError> {
        let at = |key| ["cases", index, key];
        let (trusted, with_untrusted) = match (&case.config, case.snapshots) {
            (None, None) => (defaults.config.clone(), None),
            (Some(config), None) => (self.config(&at("config"), Some(config))?, None),
            (None, Some(snapshots)) => self.snapshots(&at("snapshots"), snapshots)?,
            (Some(_), Some(_)) => {
                return Err(self
                    .sheet
                    .error(&at("config"), "\"snapshots\" is a config too; keep one"));
            }
        };
        let fail = |key, message: &str| Err(self.sheet.error(&at(key), message));

        let mut files = places_of_config(&made_up::places(), &made_up::scope());
        let (world, cwd) = match (case.site, case.facts, case.workspace) {
            (None, None, None) => {
                (World::MadeUp(defaults.machine.clone()), case.cwd.or(defaults.cwd.clone()))
            }
            (None, None, Some(own)) => {
                (World::MadeUp(self.machine(&at("workspace"), &own)?), case.cwd.or(own.cwd))
            }
            (Some(site), facts, None) if case.cwd.is_none() => {
                files = site.config_files.iter().map(PathBuf::from).collect();
                let cwd = site.cwd.clone();
                (World::Recorded(site.into(), facts.unwrap_or_default()), Some(cwd))
            }
            (Some(_), ..) => {
                return fail(
                    "site",
                    "this stands for \"workspace\" and \"cwd\"; remove it or them",
                );
            }
            (None, Some(_), _) => {
                return fail("facts", "these need the \"site\" that they were recorded at; add it");
            }
        };

        let cwd = made_up::absolute(cwd.as_deref().unwrap_or(made_up::PROJECT));
        let mut request = match (case.command, case.tool, case.input) {
            (Some(command), None, None) => Request::bash(&command, cwd),
            (None, Some(tool), Some(input)) => Request::new(tool, input.into(), cwd),
            _ => {
                let message = "a case has one call; write \"command\", or \"tool\" and \"input\"";
                return Err(self.sheet.error(&["cases", index], message));
            }
        };
        request.user_messages = case.user_messages;

        let replies = case.model.into_iter().enumerate().map(|(number, step)| {
            let key = ["cases", index, "model", &number.to_string()];
            step.exchange().map_err(|message| self.sheet.error(&key, message))
        });
        Ok(Case {
            name: case.name,
            file: self.file.clone(),
            line: self.sheet.line(&["cases", index]),
            request,
            configs: Loaded { trusted, with_untrusted, ceiling: None, warnings: Vec::new(), files },
            world,
            replies: replies.collect::<Result<_, _>>()?,
            headless: case.headless,
            expect: case.expect,
        })
    }

    fn machine(&self, key: &[&str], written: &Workspace) -> Result<MadeUp, ConfigError> {
        MadeUp::new(written)
            .map_err(|(name, cause)| self.sheet.error(&[key, &["files", name]].concat(), cause))
    }

    fn config(
        &mut self,
        key: &[&str],
        written: Option<&ConfigKey>,
    ) -> Result<Arc<Config>, ConfigError> {
        let (places, scope) = (made_up::places(), made_up::scope());
        let (config, warnings) = match written {
            Some(Either::Short(name)) => {
                let path = self.folder.join(name);
                let sheet = Sheet::open(&path)?.ok_or_else(|| {
                    let message =
                        format!("there is no {path:?}; write a path from the policy's folder");
                    self.sheet.error(key, message)
                })?;
                self.warnings.extend_from_slice(&sheet.warnings);
                sheet.config(&[], path.parent().unwrap_or(&self.folder), &places, &scope)?
            }
            _ => self.sheet.config(key, &self.folder, &places, &scope)?,
        };
        self.warnings.extend(warnings);
        Ok(Arc::new(config))
    }

    fn snapshots(
        &self,
        key: &[&str],
        snapshots: Vec<Map<String, Value>>,
    ) -> Result<(Arc<Config>, Option<Arc<Config>>), ConfigError> {
        let fail = |cause: &str| {
            self.sheet
                .error(key, format!("{cause}; save the case again, or write \"config\" instead"))
        };
        let mut configs = snapshots.into_iter().map(|mut snapshot| {
            for entry in component_entries(&mut snapshot) {
                if let Some(Value::String(path)) = entry.get_mut("path") {
                    *path = self.folder.join(&*path).to_string_lossy().into_owned();
                }
            }
            let config = serde_json::from_value(snapshot.into());
            config.map(Arc::new).map_err(|error| fail(&error.to_string()))
        });
        match (configs.next(), configs.next(), configs.next()) {
            (Some(trusted), other, None) => Ok((trusted?, other.transpose()?)),
            _ => Err(fail("a decision has one or two configs")),
        }
    }
}
