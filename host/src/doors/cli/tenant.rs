//! `toolgate tenant`: the operator's commands, which go straight to the database.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::serve::Database;
use super::view;
use crate::base::places::Places;
use crate::base::text_file;
use crate::doors::service::operator::Quota;
use crate::doors::service::store::{Label, Role, Store, Token};

#[derive(clap::Args)]
pub(super) struct Args {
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
    Create {
        /// The tenant's name
        name: String,
    },
    /// List the tenants
    List,
    /// Issue a token, as when a tenant has lost its own
    Token {
        /// The tenant's name
        name: String,
        /// What the token may do
        #[arg(long, default_value = "admin")]
        role: Role,
        /// Who or what holds it [default: the role]
        #[arg(long)]
        label: Option<Label>,
    },
    /// Show or replace the limits in which a tenant differs from the settings
    Limits {
        /// The tenant's name
        name: String,
        /// Such as '{"concurrency": 64}'. '{}' leaves none
        #[arg(value_name = "JSON")]
        limits: Option<String>,
    },
    /// Delete a tenant, with its tokens, policies and log
    Remove {
        /// The tenant's name
        name: String,
        /// Confirm it, since it cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

pub(super) fn run(args: &Args, places: &Places) -> Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let store = args.database.open(places).await?;
        let done = execute(&args.command, &store).await;
        store.close().await;
        match (done?, args.json) {
            ((json, _), true) => view::json_line(&mut io::stdout(), &json)?,
            ((_, text), false) => writeln!(io::stdout(), "{text}")?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Gives the result as JSON and as text.
async fn execute(command: &Command, store: &Store) -> Result<(Value, String)> {
    match command {
        Command::Create { name } => {
            let lead = format!("Created {name}. Its administering token");
            Ok(issued(name, &lead, store.create_tenant(name).await?))
        }
        Command::List => {
            let tenants = store.tenants().await?;
            let width = tenants.iter().map(|it| it.name.len()).fold("NAME".len(), usize::max);
            let mut text = format!("{:width$}  CREATED     POLICY  TOKENS  LIMITS", "NAME");
            for it in &tenants {
                text += &format!(
                    "\n{:width$}  {}  {:>6}  {:>6}  {}",
                    it.name,
                    it.created.strftime("%F"),
                    it.version,
                    it.tokens,
                    it.limits
                );
            }
            Ok((json!({ "tenants": tenants }), text))
        }
        Command::Token { name, role, label } => {
            let id = store.tenant_named(name).await?;
            let lead = format!("This token of {name} has the role {}, and", role.name());
            Ok(issued(name, &lead, store.issue_token(&id, *role, label.as_ref()).await??))
        }
        Command::Limits { name, limits } => {
            let id = store.tenant_named(name).await?;
            if let Some(text) = limits {
                store.set_limits(&id, &checked(text).context("bad limits")?).await?;
            }
            let own: Value = store.tenant(&id).await?.limits.parse()?;
            Ok((json!({ "name": name, "limits": own }), own.to_string()))
        }
        Command::Remove { name, yes } => {
            let id = store.tenant_named(name).await?;
            ensure!(
                *yes,
                "this deletes the tokens, policies and log of {name} for good; add --yes"
            );
            store.remove_tenant(&id).await?;
            while store.prune_log(&id, Timestamp::MAX).await? {}
            Ok((json!({ "name": name, "removed": true }), format!("Removed {name}.")))
        }
    }
}

fn issued(name: &str, lead: &str, (token, secret): (Token, String)) -> (Value, String) {
    let json = json!({ "name": name, "token": secret, "role": token.role, "token_id": token.id });
    (json, format!("{lead} is shown only this once:\n\ntoken: {secret}"))
}

/// The limits as plain JSON.
fn checked(text: &str) -> Result<String> {
    let keys: Map<_, _> = serde_json::from_value(text_file::jsonc(text)?)
        .context("write an object, such as '{\"concurrency\": 64}'")?;
    for (key, value) in &keys {
        Quota::default().with(&json!({ key: value }).to_string()).with_context(|| key.clone())?;
    }
    Ok(Value::from(keys).to_string())
}
