//! Asks that wait for an approver. Each change is one statement, so an answer and the end of the
//! wait cannot both come first.

use anyhow::Result;
use futures::TryStreamExt;

use super::{Store, Token, now};
use crate::gate::Consent;

/// The most asks in a list, and the bytes past which it stops.
const LIST: (i64, usize) = (200, 4 << 20);

/// What came of an approver's answer.
pub(crate) enum Answered {
    /// The call waits at this replica.
    Taken(String),
    OwnAsk,
    TooLate,
    Unknown,
}

impl Store {
    pub(crate) async fn renew_lease(&self, replica: &str, millis: i64) -> Result<()> {
        let renew = sqlx::query(
            "INSERT INTO leases VALUES ($1, $2) ON CONFLICT (replica) DO UPDATE SET until = $2",
        );
        renew.bind(replica).bind(now() + millis).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn post_ask(
        &self,
        asker: &Token,
        id: &str,
        expires: i64,
        replica: &str,
        shown: String,
    ) -> Result<()> {
        let insert = sqlx::query("INSERT INTO asks VALUES ($1, $2, $3, $4, $5, $6, NULL, NULL)");
        let insert = insert.bind(&asker.tenant).bind(id).bind(&asker.id).bind(expires);
        insert.bind(replica).bind(shown).execute(&self.pool).await?;
        Ok(())
    }

    /// What approvers are shown of the oldest asks that can still be answered.
    pub(crate) async fn pending_asks(&self, tenant: &str) -> Result<Vec<String>> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT shown FROM asks WHERE tenant = $1 AND replica IS NOT NULL AND answer IS NULL \
             AND expires > $2 AND replica IN (SELECT replica FROM leases WHERE until > $2) \
             ORDER BY id LIMIT $3",
        );
        let mut rows = query.bind(tenant).bind(now()).bind(LIST.0).fetch(&self.pool);
        let (mut asks, mut bytes) = (Vec::new(), 0);
        while bytes < LIST.1
            && let Some(shown) = rows.try_next().await?
        {
            bytes += shown.len();
            asks.push(shown);
        }
        Ok(asks)
    }

    pub(crate) async fn answer_ask(
        &self,
        approver: &Token,
        id: &str,
        consent: &Consent,
    ) -> Result<Answered> {
        let (answer, reason) = match consent {
            Consent::Given(reason) => ("allow", reason),
            Consent::Refused(reason) => ("deny", reason),
        };
        let update = sqlx::query_scalar(
            "UPDATE asks SET answer = $1, reason = $2 \
             WHERE tenant = $3 AND id = $4 AND asker <> $5 AND answer IS NULL \
             AND expires > $6 AND replica IN (SELECT replica FROM leases WHERE until > $6) \
             RETURNING replica",
        );
        let update = update.bind(answer).bind(reason).bind(&approver.tenant).bind(id);
        // To the last row, since SQLite commits only then.
        if let Some(replica) =
            update.bind(&approver.id).bind(now()).fetch_all(&self.pool).await?.pop()
        {
            return Ok(Answered::Taken(replica));
        }
        let query = sqlx::query_scalar("SELECT asker FROM asks WHERE tenant = $1 AND id = $2");
        let asker: Option<String> =
            query.bind(&approver.tenant).bind(id).fetch_optional(&self.pool).await?;
        Ok(match asker {
            Some(asker) if asker == approver.id => Answered::OwnAsk,
            Some(_) => Answered::TooLate,
            None => Answered::Unknown,
        })
    }

    /// The asks that wait at this replica, and have their answer.
    pub(crate) async fn answered_asks(&self, replica: &str) -> Result<Vec<String>> {
        let query =
            sqlx::query_scalar("SELECT id FROM asks WHERE replica = $1 AND answer IS NOT NULL");
        Ok(query.bind(replica).fetch_all(&self.pool).await?)
    }

    /// Ends the wait, and gives the answer if there has been one. After this there can be none.
    pub(crate) async fn close_ask(&self, tenant: &str, id: &str) -> Result<Option<Consent>> {
        let close = sqlx::query_as::<_, (String, String)>(
            "UPDATE asks SET replica = NULL, shown = NULL WHERE tenant = $1 AND id = $2 \
             RETURNING COALESCE(answer, ''), COALESCE(reason, '')",
        );
        let row = close.bind(tenant).bind(id).fetch_all(&self.pool).await?.pop();
        Ok(row.and_then(|(answer, reason)| match answer.as_str() {
            "allow" => Some(Consent::Given(reason)),
            "deny" => Some(Consent::Refused(reason)),
            _ => None,
        }))
    }

    /// Drops the asks and leases that ran out before this time.
    pub(crate) async fn forget_asks(&self, before: i64) -> Result<()> {
        for sql in ["DELETE FROM asks WHERE expires < $1", "DELETE FROM leases WHERE until < $1"] {
            sqlx::query(sql).bind(before).execute(&self.pool).await?;
        }
        Ok(())
    }
}
