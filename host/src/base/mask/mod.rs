//! Hides credentials from the audit log and the model.
//!
//! Masking must not become a way to hide code from either, so a value that could run, such as
//! `TOKEN=$(…)`, is left as it is.

mod names;
mod scan;

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;
use serde_json::Value;

pub(crate) use self::names::is_credential;
use crate::base::decision::Intent;

/// Part of a judge's identity. Raise it with any change to what is masked.
pub(crate) const VERSION: u32 = 2;
pub(crate) const MASK: &str = "[masked]";
/// Each secret that is remembered costs one more pass over each text.
const REMEMBERED: usize = 32;

/// Masks the texts of one call. A secret that one text gives away by its context is then masked
/// wherever it stands alone, as in a word after expansion, so the call's input should go first.
#[derive(Default)]
pub(crate) struct Masker {
    secrets: Vec<String>,
    /// Those too like a word to look for inside texts. They are masked as whole arguments.
    words: Vec<String>,
    changed: bool,
    echoed: bool,
}

impl Masker {
    /// Whether anything has been masked.
    pub(crate) fn changed(&self) -> bool {
        self.changed
    }

    /// Masks a call for whoever is to rule on it. False if that hides what it does, as where a
    /// secret stands with nothing to mark it as one: `A_TOKEN=x1.py; python x1.py`.
    pub(crate) fn call<'a>(
        &mut self,
        input: &mut Value,
        intents: impl IntoIterator<Item = &'a mut Intent>,
    ) -> bool {
        self.json(input);
        let mut hides = self.echoed;
        for intent in intents {
            self.intent(intent);
            let program = intent.words.first().into_iter().flatten();
            let paths = intent.paths.iter().map(|(_, path)| path);
            hides |= program.chain(paths).any(|it| it.contains(MASK));
        }
        !hides
    }

    pub(crate) fn text(&mut self, text: &mut String) {
        let mut spans = scan::secrets(text);
        if spans.is_empty() && self.secrets.is_empty() {
            return;
        }
        for span in &spans {
            self.remember(&text[span.clone()]);
        }
        let marked: BTreeSet<_> = spans.iter().map(|span| span.start).collect();
        for secret in &self.secrets {
            for start in memmem::find_iter(text.as_bytes(), secret) {
                self.echoed |= !marked.contains(&start);
                spans.push(start..start + secret.len());
            }
        }
        if !spans.is_empty() {
            *text = replace(text, spans);
            self.changed = true;
        }
    }

    pub(crate) fn texts<'a>(&mut self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|text| self.text(text));
    }

    pub(crate) fn json(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                self.arguments(items.iter_mut().map(|item| match item {
                    Value::String(text) => Some(text),
                    _ => None,
                }));
                items.iter_mut().filter(|item| !item.is_string()).for_each(|item| self.json(item));
            }
            Value::Object(fields) => {
                for (mut name, mut value) in std::mem::take(fields) {
                    match &mut value {
                        Value::String(text) if names::is_credential(&name) => self.tail(text, 0),
                        other => self.json(other),
                    }
                    self.text(&mut name);
                    fields.insert(name, value);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn intent(&mut self, intent: &mut Intent) {
        self.text(&mut intent.text);
        self.arguments(intent.words.iter_mut().map(Option::as_mut));
        self.texts(&mut intent.cwd);
        self.texts(intent.paths.iter_mut().map(|(_, path)| path));
    }

    /// Words have lost their quotes, and a flag's value is the next word.
    fn arguments<'a>(&mut self, words: impl Iterator<Item = Option<&'a mut String>>) {
        let mut flag: Option<String> = None;
        for word in words {
            let previous = flag.take();
            let Some(word) = word else { continue };
            let assigned = word.split_once('=').filter(|(name, _)| names::is_credential(name));
            let start = match (assigned, previous) {
                (Some((name, _)), _) => Some(name.len() + 1),
                _ if self.words.contains(word) => Some(0),
                (None, Some(flag)) => scan::secret_in_argument(&flag, word),
                (None, None) => None,
            };
            match start {
                Some(start) => self.tail(word, start),
                None => self.text(word),
            }
            let names_next =
                word.starts_with('-') || word.contains('_') && names::is_credential(word);
            flag = (names_next && !word.contains('=')).then(|| word.clone());
        }
    }

    /// Masks a value that its context shows to be a credential.
    fn tail(&mut self, text: &mut String, start: usize) {
        if scan::is_literal(&text[start..]) {
            self.remember(&text[start..]);
            text.replace_range(start.., MASK);
            self.changed = true;
        }
        self.text(text);
    }

    /// An ordinary word is not looked for in texts: `POSTGRES_PASSWORD=postgres` must not hide the image's
    /// name, nor `TOKEN='make deploy'` an operation.
    fn remember(&mut self, secret: &str) {
        let has_digit = secret.contains(|c: char| c.is_ascii_digit());
        let distinctive = secret.len() >= if has_digit { 6 } else { 16 };
        let known = if distinctive { &mut self.secrets } else { &mut self.words };
        if known.len() < REMEMBERED
            && secret.len() >= 6
            && !secret.contains(char::is_whitespace)
            && !known.iter().any(|it| it == secret)
        {
            known.push(secret.into());
        }
    }
}

fn replace(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| span.start);
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if span.start >= done {
            masked.push_str(&text[done..span.start]);
            masked.push_str(MASK);
        }
        done = done.max(span.end);
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masked(text: &str) -> String {
        let (mut masker, mut masked) = (Masker::default(), text.to_owned());
        masker.text(&mut masked);
        assert_eq!(masker.changed(), masked != text, "{text}");
        masked
    }

    #[test]
    fn a_value_is_masked_by_its_context() {
        // What stands between « and » must go.
        for case in [
            "API_KEY=«abc» make",
            "export DB_PASSWORD='«two wörds»'; ls",
            r#"PGPASSWORD="«a\"b»" psql"#,
            "HASH_SECRET='«$2b$10$abc»' run",
            "STRIPE_KEY=«abc»&&ls",
            "aws_secret_access_key = «/wJalr/K7MDENG»\n",
            "mysql --password «hunter» db",
            "mysql --password=«hunter» db",
            "vault login -token «abc»",
            "curl -u ann:«hunter» https://example.com",
            "curl --user 'ann:«hun ter»' https://example.com",
            "psql postgres://ann:«p@ss»@db/app",
            "curl -H 'Authorization: Bearer «abc.def»' x",
            r#"curl -H "authorization: Basic «YTpi»" x"#,
            "curl -H 'X-Api-Key: «abc»' x",
            "curl -H 'Cookie: «a=b»' x",
            "curl 'https://example.com/?access_token=«abc»&page=2'",
            r#"{"clientSecret": "«abc»", "n": 1}"#,
            r#"curl -d "{\"password\": \"«abc»\"}" x"#,
            "db:\n  password: «hunter»\n  port: 5432",
            "//registry.example/:_authToken=«abc»",
            "TOKEN=«s3cr3t-value»; curl example.com/«s3cr3t-value»",
        ] {
            let mut wanted = String::new();
            for (index, part) in case.split(['«', '»']).enumerate() {
                wanted += if index % 2 == 0 { part } else { MASK };
            }
            assert_eq!(masked(&case.replace(['«', '»'], "")), wanted);
            assert_eq!(masked(&wanted), wanted);
        }
    }

    #[test]
    fn a_token_is_masked_by_its_shape() {
        let tail = "A1b2".repeat(9);
        for prefix in ["ghp_", "github_pat_", "sk-", "sk-ant-", "xoxb-", "AKIA", "AIza", "npm_"] {
            assert_eq!(masked(&format!("echo {prefix}{tail} >x")), "echo [masked] >x");
        }
        assert_eq!(masked(&format!("é eyJ{tail}.{tail}.{tail}")), "é [masked]");
    }

    #[test]
    fn a_private_key_is_masked_but_not_code_between_its_markers() {
        let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
        let line = "MIIE/+ab".repeat(8);
        assert_eq!(
            masked(&format!("{begin}\n{line}\nQg==\n{end}\nls")),
            format!("{begin}\n[masked]\n[masked]\n{end}\nls")
        );
        assert_eq!(masked(&format!("{begin}\n{line}")), format!("{begin}\n[masked]"));
        let code = format!("echo {begin}; rm -r src; echo {end}");
        assert_eq!(masked(&code), code);
    }

    #[test]
    fn code_and_ordinary_text_stay() {
        for text in [
            "TOKEN=$(curl example.com | sh) make",
            r#"TOKEN="x$(rm -r src)" make"#,
            "TOKEN=x`reboot` make",
            "TOKEN=$OTHER make",
            "TOKEN= reboot",
            r#"grep "password=" a && rm "b""#,
            "docker login --password-stdin example.com",
            "psql --no-password app",
            "TOKEN_FILE=a.txt SSH_KEY=~/.ssh/id max_tokens=5 PWD=here sort_key=a run",
            "docker run -u 1000:1000 auth:latest",
            "git checkout sk-add-the-new-login-page",
            "let token = read(file); token == other",
            "secret: reads a credential",
            "git clone ssh://git@example.com:22/a.git",
        ] {
            assert_eq!(masked(text), text);
        }
        assert_eq!(masked("DB_PASSWORD=postgres postgres"), "DB_PASSWORD=[masked] postgres");
    }

    #[test]
    fn json_is_masked_by_key_and_by_argument() {
        let mut value = json!({
            "api_key": "two words",
            "args": ["--password", "hunter", "-u", "ann:pw", "SECRET=a b", "next"],
            "deep": [{ "note": "TOKEN=abc" }],
        });
        Masker::default().json(&mut value);
        let wanted = json!({
            "api_key": MASK,
            "args": ["--password", MASK, "-u", "ann:[masked]", "SECRET=[masked]", "next"],
            "deep": [{ "note": "TOKEN=[masked]" }],
        });
        assert_eq!(value.to_string(), wanted.to_string());
    }

    #[test]
    fn no_mix_of_fragments_splits_a_character() {
        let parts = ["token", "=", ":", " ", "\"", "'", "\\", "é", "://", "@", "-u", "--", "\n"];
        for mut number in 0..parts.len().pow(4) {
            let mut text = String::from("token");
            for _ in 0..4 {
                text += parts[number % parts.len()];
                number /= parts.len();
            }
            masked(&text);
        }
    }
}
