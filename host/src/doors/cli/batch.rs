//! `toolgate check --batch`: one request a line in, one decision a line out.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Stdout, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::check::{Checker, Format};
use super::view;
use crate::base::deadline::lock;
use crate::base::decision::Decision;
use crate::base::places::Places;
use crate::base::request::Request;
use crate::base::text_file;
use crate::gate::GateBuilder;
use crate::sandbox::Sandbox;
use crate::stores::config::Global;

/// Bytes in a line: room for the largest input, and a config.
const LINE: u64 = 16 << 20;
/// The fields that change an answer, and that a request may leave out.
const OPTIONAL: [&str; 3] = ["config", "workspace", "user_messages"];
/// Warnings that are remembered, so that each is printed once.
const WARNINGS: usize = 256;

/// Answers that are not yet sent. They must outlive a decision that hangs.
pub(super) struct Output(Arc<Mutex<BufWriter<Stdout>>>);

impl Default for Output {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(BufWriter::with_capacity(64 << 10, io::stdout()))))
    }
}

/// Sets a gate up for many calls, one after another.
pub(super) fn equip(gate: GateBuilder, places: &Places, Output(out): &Output) -> GateBuilder {
    let out = out.clone();
    let gate = gate.on_calling_thread(move || {
        let _ = lock(&out).flush();
        view::tell("error", "the disk does not answer, so the next call was not decided");
        std::process::exit(1)
    });
    // A cap on address space can leave room for one instance and not for a pool.
    match Sandbox::pooled(Some(places.state.join("code"))) {
        Ok(sandbox) => gate.sandbox(sandbox.into()),
        Err(_) => gate,
    }
}

pub(super) fn run(
    checker: &Result<Checker>,
    format: Format,
    input: impl Read,
    Output(out): &Output,
) -> Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    let mut line = Vec::new();
    let mut warned = HashSet::new();
    for number in 1_u64.. {
        // The writer may be waiting for these answers before it sends more.
        if !input.buffer().contains(&b'\n') {
            Checker::flush(checker, &mut *lock(out))?;
        }
        line.clear();
        if input.by_ref().take(LINE + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let fits = line.len() as u64 <= LINE || line.ends_with(b"\n");
        if !fits {
            input.skip_until(b'\n')?;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if fits && (text.is_empty() || text.starts_with(b"//")) {
            continue;
        }

        let (decision, call) = answer(checker, fits.then_some(text), number);
        for warning in &decision.warnings {
            if warned.len() < WARNINGS && warned.insert(warning.clone()) {
                view::tell("warning", warning);
            }
        }
        let out = &mut *lock(out);
        match format {
            Format::Json => view::json_line(out, &decision)?,
            Format::Text => view::summary(out, &call, &decision)?,
        }
    }
    Ok(Checker::flush(checker, &mut *lock(out))?)
}

/// The decision on a line, or on one that was too long, and the call's name for a person.
fn answer(checker: &Result<Checker>, line: Option<&[u8]>, number: u64) -> (Decision, String) {
    let mut id = Value::Null;
    let decided = fields(line).and_then(|fields| {
        id = fields.get("id").cloned().unwrap_or_default();
        let checker = match checker {
            Ok(checker) => checker,
            Err(error) => bail!("{error:#}"),
        };
        let request = request(fields, &checker.cwd)?;
        let call = view::call(&request.tool, &request.input);
        Ok((checker.decide(request), call))
    });
    decided.unwrap_or_else(|error| {
        (Decision::fault(&id, format_args!("line {number}: {error:#}")), format!("line {number}"))
    })
}

fn fields(line: Option<&[u8]>) -> Result<Map<String, Value>> {
    let line = line.with_context(|| format!("longer than {} MiB; split the call", LINE >> 20))?;
    // Through text again, so that the limit on nesting is the one that the log's reader has.
    let lenient = || {
        serde_json::from_str(&text_file::jsonc(str::from_utf8(line).ok()?).ok()?.to_string()).ok()
    };
    (serde_json::from_slice(line).or_else(|error| lenient().ok_or(error)))
        .context("write each request as one JSON object on one line")
}

fn request(mut fields: Map<String, Value>, default_cwd: &Path) -> Result<Request> {
    // Other fields are the caller's own, but a misspelt `config` would change the answer unseen.
    for (given, known) in fields.keys().flat_map(|given| OPTIONAL.map(|known| (given, known))) {
        ensure!(
            strsim::osa_distance(given, known) != 1,
            "unknown field `{given}`; did you mean `{known}`?"
        );
    }
    fields.retain(|_, value| !value.is_null());
    fields.entry("cwd").or_insert_with(|| "".into());
    let config = fields.remove("config");
    let mut request: Request = serde_path_to_error::deserialize(Value::Object(fields))
        .context("a request needs `tool` and `input`, with fields of the documented types")?;
    request.cwd = default_cwd.join(request.cwd);
    request.workspace = request.workspace.map(|root| default_cwd.join(root));
    if let Some(config) = config {
        ensure!(
            config.is_object(),
            "`config` must be an object, such as {{\"preset\": \"strict\"}}"
        );
        request.config = Global::Inline(config);
    }
    Ok(request)
}
