//! `toolgate tenant`: the operator's commands, which go straight to the database.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::serve::Database;
use super::view;
use crate::Places;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    database: Database,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a tenant, and print its administering token
    Create { name: String },
}

pub fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (store, out) = (args.database.open(places).await?, &mut io::stdout());
        match &args.command {
            Command::Create { name } => {
                let (token, secret) = store.create_tenant(name).await?;
                if args.json {
                    view::json_line(out, &json!({ "name": name, "token": secret, "role": token.role, "token_id": token.id }))?;
                } else {
                    writeln!(out, "Created {name}. Its administering token is shown only this once:\n\ntoken: {secret}")?;
                }
            }
        }
        store.close().await;
        Ok(ExitCode::SUCCESS)
    })
}
