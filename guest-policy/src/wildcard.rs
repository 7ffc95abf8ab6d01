//! The wildcards of toolgate's patterns.

/// Whether all of `text` matches `pattern`, where `*` is any run of characters and `?` is one.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // Only the latest star is ever retried, which keeps the cost from being exponential.
    let mut star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            if pattern.as_str().is_empty() {
                return true;
            }
            star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
            _ => {
                let Some((after_star, resume)) = &mut star else { return false };
                if resume.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), resume.clone());
            }
        }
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
        assert!(!wildcard("a*c", "abcd"));
        assert!(!wildcard("a?", "a"));
        assert!(!wildcard("[a]", "a"));
        assert!(!wildcard(&"a*".repeat(40), &"a".repeat(39)));
    }
}
