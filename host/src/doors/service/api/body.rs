//! Reading what a request sends, within limits, with errors that name the cause.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures::StreamExt;
use serde::de::DeserializeOwned;

use super::Problem;

pub(super) const JSON: &str = "application/json";
/// Room for the longest command, with its facts and the user's turns.
const JSON_BYTES: usize = 4 << 20;
/// Beyond this, parsing would hold up the other requests of its thread.
const QUICK: usize = 64 << 10;
/// The largest body that is read to its end before it is refused, and for how long.
const DRAINED: u64 = 64 << 20;
const DRAINING: Duration = Duration::from_secs(2);
const ARRIVAL: Duration = Duration::from_secs(30);

pub(super) async fn bytes(body: Body, limit: usize) -> Result<Vec<u8>, Problem> {
    let too_large = || {
        let cause = format!("the body is over the limit of {limit} bytes");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", cause)
    };
    let declared = body.size_hint().lower();
    let read = async {
        let (mut all, mut chunks) = (Vec::new(), body.into_data_stream());
        while declared.max(all.len() as u64) <= limit as u64 {
            let Some(chunk) = chunks.next().await else { return Ok(all) };
            let broke = |error| Problem::bad_request(format!("the body broke off: {error}"));
            all.extend_from_slice(&chunk.map_err(broke)?);
        }
        // A client that is cut off while it sends sees a reset, and not the cause.
        if declared <= DRAINED {
            let drain = async { while let Some(Ok(_)) = chunks.next().await {} };
            let _ = tokio::time::timeout(DRAINING, drain).await;
        }
        Err(too_large())
    };
    let late = |_| {
        Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "too-slow",
            format!("the body took over {ARRIVAL:?} to arrive"),
        )
    };
    tokio::time::timeout(ARRIVAL, read).await.map_err(late)?
}

/// A JSON body, whatever its `Content-Type`.
pub(super) struct Sent<T>(pub(super) T);

impl<T: DeserializeOwned + Send + 'static> FromRequest<std::sync::Arc<crate::doors::service::App>>
    for Sent<T>
{
    type Rejection = Problem;

    async fn from_request(
        request: Request,
        app: &std::sync::Arc<crate::doors::service::App>,
    ) -> Result<Self, Problem> {
        let bytes = bytes(request.into_body(), JSON_BYTES).await?;
        if bytes.len() <= QUICK {
            return parse(&bytes).map(Self);
        }
        app.background
            .spawn_blocking(move || parse(&bytes).map(Self))
            .await
            .map_err(anyhow::Error::from)?
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(|plain| {
        // Only now is it worth finding the field.
        let located = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(bytes),
        );
        let cause = located
            .err()
            .filter(|_| plain.is_data())
            .map_or_else(|| plain.to_string(), |error| error.to_string());
        Problem::bad_request(format!("bad JSON: {cause}"))
    })
}

/// The query string.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|it| Self(it.0)).map_err(|error| Problem::bad_request(error.body_text()))
    }
}

/// The path's parameter.
pub(super) struct Named<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Named<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        // PostgreSQL takes no NUL in text.
        if parts.uri.path().contains("%00") {
            return Err(Problem::bad_request("the path holds a NUL"));
        }
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|it| Self(it.0)).map_err(|error| Problem::bad_request(error.body_text()))
    }
}
