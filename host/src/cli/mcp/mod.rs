//! `toolgate mcp`: toolgate's tools for an agent, over standard input and output.

mod analyzer;

use std::process::ExitCode;

use crate::{Places, async_trait};
use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use super::probe::{Analyzer, Setting};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setting: Setting,
}

/// One tool. Its arguments come from a model, so they never name config or give consent.
#[async_trait]
trait Tool: Send + Sync {
    fn definition(&self) -> rmcp::model::Tool;

    /// An error goes back as the tool's result, where the model can read it and try again.
    async fn call(&self, arguments: JsonObject) -> Result<CallToolResult>;
}

struct Server {
    tools: Vec<Box<dyn Tool>>,
}

pub fn run(args: Args, places: Places) -> Result<ExitCode> {
    let server = Server { tools: vec![Box::new(Analyzer::new(args.setting, places)?)] };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(ExitCode::SUCCESS)
    });
    // A read of standard input may still be blocked.
    runtime.shutdown_background();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("toolgate", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|it| it.definition()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.tools.iter().find(|it| it.definition().name == request.name) else {
            return Err(ErrorData::invalid_params(format!("no tool `{}`", request.name), None));
        };
        let result = tokio::select! {
            result = tool.call(request.arguments.unwrap_or_default()) => result,
            () = context.ct.cancelled() => Err(anyhow::anyhow!("cancelled")),
        };
        let refusal = |error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]);
        Ok(result.unwrap_or_else(refusal).into())
    }
}
