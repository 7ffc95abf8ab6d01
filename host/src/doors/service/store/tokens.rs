//! Bearer tokens. A secret is 256 random bits, so its plain digest is all that need be stored.

use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::{Any, Transaction};
use uuid::Uuid;

use super::{Store, now};
use crate::base::inert::Inert;

/// Live tokens of one tenant.
const MOST: i64 = 1000;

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

/// A token, without its secret.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ListedToken")]
pub(crate) struct Listed {
    #[serde(flatten)]
    token: Token,
    #[schemars(with = "String")]
    created: Timestamp,
}

/// One short line, since it stands for its holder in reasons and logs.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Label(String);

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let is_fit = (1..=100).contains(&text.chars().count())
            && !text.contains(char::is_control)
            && Inert(text).to_string() == text;
        is_fit.then(|| Self(text.into())).ok_or("a label has 1 to 100 visible characters")
    }
}

impl TryFrom<String> for Label {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("this tenant has {MOST} tokens, which is the limit; revoke one first")]
pub(crate) struct TooManyTokens;

pub(crate) enum Revoked {
    Done,
    LastAdmin,
    Unknown,
}

impl Store {
    /// A new token, and its secret. No replica remembers an unknown token, so none need be told.
    pub(crate) async fn issue_token(
        &self,
        tenant: &str,
        role: Role,
        label: Option<&Label>,
    ) -> Result<Result<(Token, String), TooManyTokens>> {
        let mut change = self.pool.begin().await?;
        let lock =
            sqlx::query("UPDATE tenants SET name = name WHERE id = $1 AND name <> '#' || id");
        let locked = lock.bind(tenant).execute(&mut *change).await?;
        ensure!(locked.rows_affected() == 1, "the tenant has been removed");
        let count = sqlx::query_scalar::<_, i64>(
            "SELECT COUNT(*) FROM tokens WHERE tenant = $1 AND revoked IS NULL",
        );
        if count.bind(tenant).fetch_one(&mut *change).await? >= MOST {
            return Ok(Err(TooManyTokens));
        }
        let issued =
            issue(&mut change, tenant, role, label.map_or(role.name(), |it| &it.0)).await?;
        change.commit().await?;
        Ok(Ok(issued))
    }

    pub(crate) async fn tokens(&self, tenant: &str) -> Result<Vec<Listed>> {
        let query = sqlx::query_as::<_, (String, String, String, i64)>(
            "SELECT id, role, label, created FROM tokens WHERE tenant = $1 AND revoked IS NULL \
             ORDER BY created, id",
        );
        let listed = |(id, role, label, created): (_, String, _, _)| {
            let role = serde_json::from_value(role.into())?;
            let token = Token { id, tenant: tenant.into(), role, label };
            Ok(Listed { token, created: Timestamp::from_millisecond(created)? })
        };
        query.bind(tenant).fetch_all(&self.pool).await?.into_iter().map(listed).collect()
    }

    /// Also denies the token's asks that are waiting.
    pub(crate) async fn revoke_token(&self, tenant: &str, id: &str) -> Result<Revoked> {
        let mut change = self.change(tenant).await?;
        let revoke = sqlx::query(
            "UPDATE tokens SET revoked = $1 WHERE tenant = $2 AND id = $3 AND revoked IS NULL",
        );
        if revoke.bind(now()).bind(tenant).bind(id).execute(&mut *change).await?.rows_affected()
            == 0
        {
            return Ok(Revoked::Unknown);
        }
        let admins = sqlx::query_scalar::<_, i64>(
            "SELECT COUNT(*) FROM tokens WHERE tenant = $1 AND role = 'admin' AND revoked IS NULL",
        );
        if admins.bind(tenant).fetch_one(&mut *change).await? == 0 {
            return Ok(Revoked::LastAdmin);
        }
        let deny = sqlx::query(
            "UPDATE asks SET answer = 'deny', reason = 'the token that asked has been revoked' \
             WHERE tenant = $1 AND asker = $2 AND replica IS NOT NULL AND answer IS NULL",
        );
        deny.bind(tenant).bind(id).execute(&mut *change).await?;
        change.commit().await?;
        Ok(Revoked::Done)
    }

    /// Drops the tokens that were revoked before this time.
    pub(crate) async fn forget_tokens(&self, before: i64) -> Result<()> {
        sqlx::query("DELETE FROM tokens WHERE revoked < $1")
            .bind(before)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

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
