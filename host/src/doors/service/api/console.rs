//! The web console: static files, which call the same routes as any client.

use axum::http::Method;
use axum::response::{IntoResponse, Response};

use super::Problem;
use super::body::Named;
use super::route::{Access, Route};

/// The console shows what agents wrote. Should any of it ever be taken for markup, it can neither
/// run nor send anything away.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const PAGE: &str = include_str!("../../../../console/index.html");

macro_rules! files {
    ($($media_type:literal: $($name:literal)+;)+) => {
        &[$($(($name, $media_type, include_str!(concat!("../../../../console/", $name)))),+),+]
    };
}

/// Names, media types and texts.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css" "layout.css" "views.css";
    "text/javascript; charset=utf-8":
        "api.js" "asks.js" "call.js" "chart.js" "dom.js" "dry-run.js" "editor.js" "format.js"
        "log.js" "main.js" "parts.js" "pending.js" "policy.js" "record.js" "sign-in.js" "try.js";
};

pub(super) fn routes() -> Vec<Route> {
    let page = async || guarded("text/html; charset=utf-8", PAGE);
    vec![
        Route::new(Method::GET, "/", Access::Public, "The web console", page)
            .gives::<String>("text/html"),
        Route::new(Method::GET, "/console/{file}", Access::Public, "A file of the console", file)
            .gives::<String>("*/*"),
    ]
}

async fn file(Named(wanted): Named<String>) -> Result<Response, Problem> {
    let found = FILES.iter().find(|(name, ..)| *name == wanted);
    let (_, media_type, text) = found.ok_or_else(|| Problem::not_found("there is no such file"))?;
    Ok(guarded(media_type, text))
}

fn guarded(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        ("content-type", media_type),
        // After an upgrade, no old module may meet a new one.
        ("cache-control", "no-cache"),
        ("content-security-policy", POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
    ];
    (headers, text).into_response()
}
