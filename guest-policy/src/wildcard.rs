//! The wildcards of toolgate's patterns.

/// Whether all of `text` matches `pattern`, where `*` is any run of characters and `?` is one.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let (pattern, bytes) = (pattern.as_bytes(), text.as_bytes());
    let (mut wanted, mut at) = (0, 0);
    // Only the latest star is ever retried, which keeps the cost from being exponential.
    let mut star = None;
    loop {
        match (pattern.get(wanted), bytes.get(at)) {
            (Some(b'*'), _) if wanted + 1 == pattern.len() => return true,
            (Some(b'*'), _) => star = Some((wanted + 1, at)),
            (None, None) => return true,
            (Some(b'?'), Some(_)) => at = text.ceil_char_boundary(at + 1),
            (Some(a), Some(b)) if a == b => at += 1,
            _ => {
                let Some((after, from)) = star.filter(|(_, from)| *from < bytes.len()) else {
                    return false;
                };
                // Skips to the next place where what follows the star could start.
                let next = match pattern[after] {
                    b'?' | b'*' => Some(text.ceil_char_boundary(from + 1)),
                    first => {
                        bytes[from + 1..].iter().position(|it| *it == first).map(|it| from + 1 + it)
                    }
                };
                let Some(next) = next else { return false };
                (wanted, at, star) = (after, next, Some((after, next)));
                continue;
            }
        }
        wanted += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::wildcard;

    #[test]
    fn stars_cross_slashes_and_newlines_and_the_match_is_whole() {
        assert!(wildcard("a*c", "a/b\nc"));
        assert!(wildcard("*a*b", "xaxbxb"));
        assert!(wildcard("caf?", "café"));
        assert!(wildcard("**", ""));
        assert!(wildcard("*é?", "èéé") && !wildcard("*??", "é"));
        assert!(!wildcard("a*c", "abcd"));
        assert!(!wildcard("a?", "a"));
        assert!(!wildcard("[a]", "a"));
        assert!(!wildcard(&"a*".repeat(40), &"a".repeat(39)));
    }
}
