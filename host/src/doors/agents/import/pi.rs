//! Pi's preset is `none` while all its config is pi-permission-system's. An import ends that, so
//! the preset goes into toolgate's file for Pi alone.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::places::Places;
use crate::base::text_file;
use crate::doors::agents::install::Change;
use crate::stores::config::MAX_CONFIG_BYTES;
use crate::stores::config::edit::Draft;

const TEXT: &str = r#"{
  // Pi answers as pi-permission-system did. Remove this to give it the other agents' preset.
  "preset": "none"
}
"#;

fn file(places: &Places) -> PathBuf {
    places.config_file.with_file_name("agents").join("pi.json")
}

/// What keeps Pi's preset once the config, whose text is `old`, has been written.
pub(super) fn keep_preset(places: &Places, old: Option<&str>) -> Result<Option<Change>> {
    let is_needed = Draft::new(places, old)?.leave_preset() && !file(places).exists();
    Ok(Change::new(file(places), None, is_needed.then(|| TEXT.into())))
}

/// Whether that file is there, and says `none`.
pub(super) fn has_no_preset(places: &Places) -> bool {
    let text = text_file::read(&file(places), MAX_CONFIG_BYTES).unwrap_or_default();
    places.pi_agent.is_some() && text_file::jsonc(&text).is_ok_and(|it| it["preset"] == "none")
}
