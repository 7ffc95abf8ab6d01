//! Which names of variables, keys, headers and flags hold a credential.

/// A part of a name that ends in one of these, as `PGPASSWORD` and `accessToken` do.
const ENDINGS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
];
const WHOLE_NAMES: [&str; 5] =
    ["authorization", "proxy-authorization", "cookie", "set-cookie", "_auth"];
const BEFORE_KEY: [&str; 6] = ["api", "access", "private", "signing", "encryption", "license"];
/// A name that ends in one of these says something about a credential, and holds none.
const DESCRIPTIONS: [&str; 12] =
    ["file", "path", "dir", "url", "name", "id", "env", "stdin", "type", "length", "limit", "ttl"];
/// A flag that starts with one of these takes no value.
const SWITCHES: [&str; 4] = ["no", "ask", "with", "show"];

const LONGEST: usize = 128;

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

pub(crate) fn is_credential(name: &str) -> bool {
    if name.len() > LONGEST || !name.bytes().all(is_name_byte) {
        return false;
    }
    let lower = name.to_ascii_lowercase();
    let parts: Vec<&str> = lower.split(['_', '-']).filter(|part| !part.is_empty()).collect();
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    match parts.as_slice() {
        [first, ..] if SWITCHES.contains(first) => false,
        [.., last] if DESCRIPTIONS.contains(last) => false,
        [_, .., "pass" | "pwd"] => true,
        [_, .., "key" | "auth" | "pat"] | ["key" | "pass"] if is_variable => true,
        [.., kind, "key"] if BEFORE_KEY.contains(kind) => true,
        _ => {
            WHOLE_NAMES.contains(&lower.as_str())
                || parts.iter().any(|part| ENDINGS.iter().any(|ending| part.ends_with(ending)))
        }
    }
}
