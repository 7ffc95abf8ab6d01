//! Bearer tokens. A secret is 256 random bits, so its plain digest is all that need be stored.

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{Any, Transaction};
use uuid::Uuid;

use super::{Store, now};

/// What a token may do.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// Put calls to the gate. This is an agent's role.
    Decide,
    /// Answer asks, and read the log.
    Approve,
    /// All of that, and change the policy and the tokens.
    Admin,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Decide => "decide",
            Self::Approve => "approve",
            Self::Admin => "admin",
        }
    }

    pub(crate) fn includes(self, other: Self) -> bool {
        self == other || self == Self::Admin
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct Token {
    pub(crate) id: String,
    #[serde(skip)]
    pub(crate) tenant: String,
    pub(crate) role: Role,
    pub(crate) label: String,
}

impl Token {
    pub(crate) fn digest(secret: &str) -> [u8; 32] {
        Sha256::digest(secret).into()
    }
}

impl Store {
    /// The token with this digest, unless it is revoked.
    pub(crate) async fn token(&self, digest: [u8; 32]) -> Result<Option<Token>> {
        let query = sqlx::query_as(
            "SELECT id, tenant, role, label FROM tokens WHERE sha256 = $1 AND revoked IS NULL",
        );
        let row: Option<(_, _, String, _)> =
            query.bind(hex::encode(digest)).fetch_optional(&self.pool).await?;
        row.map(|(id, tenant, role, label)| {
            Ok(Token { id, tenant, role: serde_json::from_value(role.into())?, label })
        })
        .transpose()
    }
}

/// A new token, and its secret.
pub(super) async fn issue(
    change: &mut Transaction<'_, Any>,
    tenant: &str,
    role: Role,
    label: &str,
) -> Result<(Token, String)> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow!("no randomness for a token: {error}"))?;
    let (id, secret) =
        (Uuid::new_v4().simple().to_string(), format!("tgate_{}", hex::encode(random)));
    let insert = sqlx::query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, NULL)")
        .bind(&id)
        .bind(tenant);
    let insert =
        insert.bind(hex::encode(Token::digest(&secret))).bind(role.name()).bind(label).bind(now());
    insert.execute(&mut **change).await?;
    Ok((Token { id, tenant: tenant.into(), role, label: label.into() }, secret))
}
