//! How two patterns of one surface relate. Where that cannot be known, they overlap, and neither
//! includes the other.

use crate::base::wildcard::covers;

const PATH_TOOLS: [&str; 6] = ["read", "write", "edit", "grep", "find", "ls"];

/// Whether `wide` matches all that `narrow` does.
pub(crate) fn includes(wide: &str, narrow: &str) -> bool {
    spellings(narrow).all(|narrow| spellings(wide).any(|wide| covers(wide, narrow)))
}

/// Whether both may match one call. A path, an MCP tool and a URL each go by several names, and a
/// rule needs to match only one.
pub(crate) fn overlap(surface: &str, a: &str, b: &str) -> bool {
    let both = |test: fn(&str) -> bool| test(a) && test(b);
    match surface {
        "mcp" if !both(|it| it.contains(':')) => {
            mcp_names(a).iter().any(|a| meet(a, b)) || mcp_names(b).iter().any(|b| meet(a, b))
        }
        "web_fetch" if a.starts_with("domain:") != b.starts_with("domain:") => true,
        _ if has_paths(surface) && !both(|it| it.starts_with('/')) && !both(is_in_home) => true,
        _ => meet(a, b),
    }
}

pub(super) fn has_paths(surface: &str) -> bool {
    PATH_TOOLS.contains(&surface)
        || ["path", "external_directory"].iter().any(|it| surface.starts_with(it))
}

fn is_in_home(pattern: &str) -> bool {
    pattern.starts_with("~/")
}

/// A bare name may be a server's or a tool's.
fn mcp_names(pattern: &str) -> Vec<String> {
    match pattern.split_once(':') {
        Some((server, tool)) => {
            vec![format!("{server}_{tool}"), server.into(), tool.into(), "mcp_call".into()]
        }
        None => vec![format!("{pattern}:*"), format!("*:{pattern}"), pattern.into()],
    }
}

/// A final ` *` is optional.
fn spellings(pattern: &str) -> impl Iterator<Item = &str> {
    [pattern].into_iter().chain(pattern.strip_suffix(" *"))
}

fn meet(a: &str, b: &str) -> bool {
    spellings(a).any(|a| spellings(b).any(|b| share_a_text(a, b)))
}

fn share_a_text(a: &str, b: &str) -> bool {
    let fits = |(a, b): (char, char)| a == b || a == '?' || b == '?';
    match (a.split_once('*'), b.split_once('*')) {
        // The stars take up whatever lies between the two ends.
        (Some((head, _)), Some((other, _))) => {
            let ends = a.chars().rev().zip(b.chars().rev());
            head.chars().zip(other.chars()).all(fits)
                && ends.take_while(|(a, b)| *a != '*' && *b != '*').all(fits)
        }
        (Some(_), None) => b.contains('?') || covers(a, b),
        (None, Some(_)) => a.contains('?') || covers(b, a),
        (None, None) => {
            a.chars().count() == b.chars().count() && a.chars().zip(b.chars()).all(fits)
        }
    }
}
