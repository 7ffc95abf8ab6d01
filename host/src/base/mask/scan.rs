//! Finds credentials in text, in linear time. It is written by hand because a hook is one process
//! a call, and compiling regular expressions would cost more than the decision.

use std::ops::Range;

use memchr::memmem;

use super::MASK;
use super::names::{is_credential, is_name_byte};

type Spans = Vec<Range<usize>>;

/// Prefixes that issuers give their tokens.
#[rustfmt::skip]
const TOKEN_PREFIXES: [&str; 31] = [
    "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-ant-", "sk-proj-",
    "sk_live_", "sk_test_", "rk_live_", "whsec_", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-",
    "AKIA", "ASIA", "AIza", "ya29.", "GOCSPX-", "pypi-AgE", "dop_v1_", "dckr_pat_", "hvs.", "SG.",
    "eyJ", "AGE-SECRET-KEY-", "tgate_",
];
/// Prefixes that ordinary names have too. They count only before a long unbroken run.
const SHORT_PREFIXES: [&str; 4] = ["sk-", "npm_", "hf_", "gsk_"];
const SHORTEST_TAIL: usize = 16;

const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "digest "];
const SHELL_CODE: [&str; 6] = ["$(", "`", "; ", "&&", "||", " | "];

/// The byte ranges of credentials. They are in no order, and may overlap.
pub(super) fn secrets(text: &str) -> Spans {
    let mut spans = Vec::new();
    // Most texts are one short word, and each pass needs a mark that is cheap to look for.
    if text.len() > SHORTEST_TAIL {
        tokens(text, &mut spans);
    }
    if memchr::memchr3(b'=', b':', b' ', text.as_bytes()).is_some() {
        named_values(text, &mut spans);
        if memchr::memchr(b'@', text.as_bytes()).is_some() {
            url_passwords(text, &mut spans);
        }
        if text.contains("PRIVATE KEY") {
            private_keys(text, &mut spans);
        }
    }
    spans
}

/// Whether a value could be a credential itself, and is not code or a pointer to one.
pub(super) fn is_literal(value: &str) -> bool {
    let is_path = ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/')
            && (value.contains('.') || !value.contains(|c: char| c.is_ascii_digit()));
    !is_path
        && !["", "true", "false", "null", MASK].contains(&value)
        && !SHELL_CODE.iter().any(|code| value.contains(code))
}

/// Where the secret starts in the argument of a flag, if it holds one.
pub(super) fn secret_in_argument(flag: &str, argument: &str) -> Option<usize> {
    if is_user_flag(flag) {
        let (user, password) = argument.split_once(':')?;
        let is_id = user.bytes().all(|byte| byte.is_ascii_digit()) && !user.is_empty();
        (!is_id && !password.starts_with(['/', '$'])).then_some(user.len() + 1)
    } else {
        (is_credential(flag) && !argument.starts_with('-')).then_some(0)
    }
}

fn is_user_flag(name: &str) -> bool {
    matches!(name, "-u" | "--user" | "--proxy-user")
}

/// The end of the run that starts at `from`.
fn run(text: &str, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + text.as_bytes()[from..].iter().take_while(|byte| belongs(**byte)).count()
}

/// The maximal runs of ASCII bytes that `belongs` accepts. An escaped `\n` separates runs.
fn runs(text: &str, belongs: impl Fn(u8) -> bool + Copy) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut start = run(text, end, |byte| !belongs(byte));
        end = run(text, start, belongs);
        if text[..start].ends_with('\\') && text[start..].starts_with('n') {
            start += 1;
        }
        (start < text.len()).then_some(start..end)
    })
}

fn tokens(text: &str, spans: &mut Spans) {
    for span in runs(text, |byte| is_name_byte(byte) || byte == b'.') {
        if span.len() <= SHORTEST_TAIL {
            continue;
        }
        let word = text[span.clone()].trim_end_matches('.');
        let has_shape = |word: &str| {
            let tail = |prefix: &&str| word.strip_prefix(*prefix);
            let is_long = |part: &str| part.len() >= SHORTEST_TAIL;
            TOKEN_PREFIXES.iter().filter_map(tail).any(is_long)
                || SHORT_PREFIXES.iter().filter_map(tail).any(|tail| {
                    tail.split(['-', '_', '.']).any(is_long)
                        || is_long(tail) && tail.contains(|c: char| c.is_ascii_uppercase())
                })
        };
        // A token may be joined to a short flag, as in `-pTOKEN`.
        let skip = if word.starts_with('-') { 2 } else { 0 };
        if word.len() > SHORTEST_TAIL && has_shape(&word[skip..]) {
            spans.push(span.start + skip..span.start + word.len());
        }
    }
}

fn named_values(text: &str, spans: &mut Spans) {
    let mut scanned = 0;
    for span in runs(text, is_name_byte) {
        let (name, rest) = (&text[span.clone()], &text[span.end..]);
        let may_have_value = rest.starts_with(['=', ':', ' ', '"', '\'', '\\']);
        if span.start < scanned || !may_have_value {
            continue;
        }
        let joined =
            separator(text, span.end, name).filter(|_| is_user_flag(name) || is_credential(name));
        let Some((separator, start)) = joined else { continue };
        let value = value(text, start);
        // Skipping what was read keeps `token=token=…` linear.
        scanned = value.span.end;
        spans.extend(secret_part(text, name, separator, &value));
    }
}

#[derive(PartialEq, Clone, Copy)]
enum Separator {
    Equals,
    Colon,
    Space,
}

/// What joins a name that ends at `end` to a value, and where that value starts.
fn separator(text: &str, end: usize, name: &str) -> Option<(Separator, usize)> {
    let spaces = |from| run(text, from, |byte| byte == b' ');
    let after_quote = end + quote(&text[end..]).len();
    let at = spaces(after_quote);
    match &text.as_bytes()[at..] {
        [b'=', b'=' | b'>', ..] | [b':', b':', ..] => None,
        // In a shell, `TOKEN= make` is an empty value and then a command.
        [b'=', ..] => Some((Separator::Equals, if at == end { at + 1 } else { spaces(at + 1) })),
        [b':', ..] => Some((Separator::Colon, spaces(at + 1))),
        _ => (name.starts_with('-') && at > after_quote).then_some((Separator::Space, at)),
    }
}

fn quote(text: &str) -> &'static str {
    ["\"", "'", "\\\""].into_iter().find(|quote| text.starts_with(quote)).unwrap_or("")
}

struct Value {
    span: Range<usize>,
    quote: &'static str,
    has_scheme: bool,
}

fn value(text: &str, start: usize) -> Value {
    let mut quote = quote(&text[start..]);
    let mut start = start + quote.len();
    let scheme = SCHEMES.iter().find(|scheme| {
        text.get(start..start + scheme.len()).is_some_and(|word| word.eq_ignore_ascii_case(scheme))
    });
    start += scheme.map_or(0, |scheme| scheme.len());
    let end = closing(text, start, quote).unwrap_or_else(|| {
        quote = "";
        let end = run(text, start, |b| !b.is_ascii_whitespace() && !b";&|<>()\"'\\".contains(&b));
        start + text[start..end].trim_end_matches([',', '}']).len()
    });
    Value { span: start..end, quote, has_scheme: scheme.is_some() }
}

/// Where a quoted value ends. A quote that is followed by code closed a string, and opens none.
fn closing(text: &str, start: usize, quote: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if quote.is_empty() || b" ;&|)".contains(bytes.get(start)?) {
        return None;
    }
    let mut at = start;
    while !bytes.get(at..)?.starts_with(quote.as_bytes()) {
        at += match bytes.get(at)? {
            b'\n' => return None,
            b'\\' if quote == "\"" => 2,
            _ => 1,
        };
    }
    Some(at)
}

fn secret_part(text: &str, name: &str, by: Separator, value: &Value) -> Option<Range<usize>> {
    let (literal, after) = (&text[value.span.clone()], &text[value.span.end..]);
    let is_bare = value.quote.is_empty();
    let is_code =
        literal.starts_with('$') && value.quote != "'" || is_bare && after.starts_with('(');
    // A colon is also punctuation, so a bare word after one must end its line or string.
    let is_prose = by == Separator::Colon
        && is_bare
        && !value.has_scheme
        && !name.contains(['-', '_'])
        && !(after.is_empty() || after.starts_with(['\n', '\r', '"', '\'', '\\', ';', '}']));
    let skip = if by == Separator::Space || is_user_flag(name) {
        secret_in_argument(name, literal)?
    } else {
        0
    };
    (!is_code && !is_prose && is_literal(&literal[skip..]))
        .then_some(value.span.start + skip..value.span.end)
}

fn url_passwords(text: &str, spans: &mut Spans) {
    for start in memmem::find_iter(text.as_bytes(), "://").map(|at| at + 3) {
        let end = run(text, start, |b| !b.is_ascii_whitespace() && !b"/\"'`;|<>".contains(&b));
        let user_info =
            text[start..end].rsplit_once('@').and_then(|(info, _)| info.split_once(':'));
        if let Some((user, password)) = user_info
            && is_literal(password)
            && !password.starts_with('$')
        {
            let start = start + user.len() + 1;
            spans.push(start..start + password.len());
        }
    }
}

/// Only the lines of Base64 go, so that a pair of markers cannot hide a command.
fn private_keys(text: &str, spans: &mut Spans) {
    const END: &str = "-----END";
    let mut scanned = 0;
    for start in memmem::find_iter(text.as_bytes(), "PRIVATE KEY") {
        let rest = &text[start + "PRIVATE KEY".len()..];
        let is_marker = rest.starts_with("-----") || rest.starts_with(" BLOCK-----");
        let label = text[..start].trim_end_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
        if start < scanned || !is_marker || !text[label.len()..].starts_with("BEGIN") {
            continue;
        }
        scanned = text[start..].find(END).map_or(text.len(), |end| start + end);
        let body = &text[start..scanned];
        for line in runs(body, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
            let is_last = ["\n", "\r\n", "\\n"].contains(&&body[line.end..]);
            if line.len() >= 2 * SHORTEST_TAIL || is_last && line.len() % 4 == 0 && !line.is_empty()
            {
                spans.push(start + line.start..start + line.end);
            }
        }
    }
}
