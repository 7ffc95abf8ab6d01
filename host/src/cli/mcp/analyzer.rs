//! The tool `permissions_analyzer`.

use crate::analyzer::Scenario;
use crate::async_trait;
use anyhow::{Context, Result};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::Tool;
use crate::cli::probe::{Analyzer, Mode, Probe};

const DESCRIPTION: &str = "Shows how toolgate's permission rules and its judge model would treat \
                           a tool call. The call is never run, and no verdict here grants anything.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// `dry` prints the judge's prompts and calls nothing. `call` asks the judge for its verdict.
    mode: Mode,
    #[schemars(with = "Scenario", default, skip_serializing_if = "Option::is_none")]
    scenario: Option<Value>,
}

#[async_trait]
impl Tool for Analyzer {
    fn definition(&self) -> rmcp::model::Tool {
        // Not every model's API follows `$ref`.
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
        rmcp::model::Tool::new("permissions_analyzer", DESCRIPTION, schema.ensure_object().clone())
            .annotate(ToolAnnotations::new().read_only(true))
    }

    async fn call(&self, arguments: JsonObject) -> Result<CallToolResult> {
        let Arguments { mode, scenario } =
            serde_path_to_error::deserialize(Value::Object(arguments)).context("bad arguments")?;
        let scenario = scenario.map(Scenario::from_value).transpose()?.unwrap_or_default();
        let report = self.run(&Probe::new(mode, scenario)).await?;

        let mut text = Vec::new();
        report.write(&mut text)?;
        let mut result =
            CallToolResult::success(vec![ContentBlock::text(String::from_utf8(text)?)]);
        result.structured_content = Some(serde_json::to_value(&report)?);
        result.is_error = Some(report.failed());
        Ok(result)
    }
}
