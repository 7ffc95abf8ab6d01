//! Commands that change the shell itself.

use super::{Arg, Doubt, Outcome, State, States, Stream, variables};
use crate::effect::effects;
use crate::files::Use;
use crate::programs::Run;
use crate::syntax::is_name;
use crate::tables::options::Parsed;

pub fn cd(run: &mut Run, parsed: &Parsed) {
    let target = match parsed.operands.as_slice() {
        [] if run.op.name == "cd" => run.analysis.inherited_or_set("HOME", &run.state),
        [only] if only.is("-") => run.analysis.inherited_or_set("OLDPWD", &run.state),
        [only] if run.op.name != "popd" && !only.text.starts_with('+') => only.clone(),
        [] if run.op.name == "popd" => run.analysis.inherited_or_set("pushd", &run.state),
        _ => Arg::unknown(),
    };
    let before = run.state.clone();
    let certain = run.enter(&target, !parsed.has("-P"));
    let previous = [before.cwd.as_deref().map_or_else(Arg::unknown, Arg::known)];
    match run.op.name.as_str() {
        "pushd" => run.state.set("pushd", previous.clone()),
        "popd" => run.state.restore("pushd", &State::default()),
        _ => {}
    }
    run.state.set("OLDPWD", previous);
    run.state.restore("PWD", &State::default());
    let failed = if certain { States::default() } else { before.into() };
    run.outcome = Some(Outcome { ok: run.state.clone().into(), failed, stdout: Stream::Empty });
}

/// `export` and its kin. Plain `NAME=value` words were assigned with the command's own.
pub fn declare(run: &mut Run, parsed: &Parsed) {
    let assigns = run.op.text.contains('=');
    if parsed.operands.is_empty() && !assigns && run.op.name != "local" && !parsed.has("-f") {
        run.op.add(&effects::SECRET_ENVIRONMENT, "");
    }
    if parsed.has("-n") && run.op.name != "export" {
        run.op.add(&effects::SHELL_UNKNOWN_CODE, "");
    }
    for operand in &parsed.operands {
        match operand.literal() {
            Some(name) if is_name(name) && parsed.has("-p") && variables::is_credential(name) => {
                run.op.add(&effects::SECRET_VARIABLE, name);
            }
            Some(name) if is_name(name) && run.op.name == "export" => run.analysis.export(name),
            Some(name) if is_name(name) => run.state.set(name, [Arg::unknown()]),
            _ => run.assign(operand),
        }
    }
    // These change a value as it is stored, or make later assignments fail.
    if ["-i", "-l", "-u", "-A"].iter().any(|flag| parsed.has(flag)) {
        run.state.forget_variables();
    }
    run.keep_state();
}

/// `read`, `mapfile` and `getopts`.
pub fn read(run: &mut Run, parsed: &Parsed) {
    let whole_lines = run.op.name == "read" && parsed.operands.len() == 1 && !parsed.has("-n");
    let value = if whole_lines { run.stdin.filtered().value() } else { Arg::unknown() };
    let implicit = ["REPLY", "MAPFILE", "OPTARG"].map(Arg::known);
    let names = parsed.operands.iter().chain(parsed.values("-a"));
    for name in names.skip(usize::from(run.op.name == "getopts")) {
        run.set_variable(name, value.clone());
    }
    for name in implicit {
        run.state.set(&name.text, [Arg::unknown()]);
    }
    run.keep_state();
}

pub fn unset(run: &mut Run, parsed: &Parsed) {
    for name in &parsed.operands {
        variables::check_subscript(name, run.op);
        match name.literal() {
            Some("IFS") => run.state.restore("IFS", &State::default()),
            Some(name) if is_name(name) && name != "PATH" && !parsed.has("-f") => {
                run.state.set(name, [])
            }
            Some("PATH") => run.op.add(&effects::SHELL_HIJACK, "PATH"),
            _ => run.state.forget_variables(),
        }
    }
    run.keep_state();
}

/// `set`, `shift`, `shopt` and `let`.
pub fn set(run: &mut Run, args: &[Arg]) {
    run.analysis.tracing |=
        args.iter().any(|it| it.is("xtrace") || it.text.starts_with('-') && it.text.contains('x'));
    match (run.op.name.as_str(), args) {
        ("set", []) => run.op.add(&effects::SECRET_ENVIRONMENT, ""),
        ("set", [dashes, rest @ ..]) if dashes.is("--") => run.state.set("@", rest),
        ("set" | "shift", _) => run.state.set("@", [Arg::unknown()]),
        ("let", _) => {
            args.iter().for_each(|arg| variables::arithmetic(arg, run.op, &mut run.state))
        }
        _ => {
            let harmless =
                |arg: &Arg| arg.text.starts_with('-') || arg.is("globstar") || arg.is("extglob");
            run.analysis.disk.dotglob |= !args.iter().all(harmless);
            if args
                .iter()
                .any(|arg| arg.is("nocaseglob") || arg.is("cdable_vars") || arg.doubt.is_some())
            {
                run.op.add(&effects::SHELL_HIJACK, "a shell option");
            }
        }
    }
    run.keep_state();
}

/// `exit`, `break`, `continue` and `return`. Outside a loop or function the last three do nothing.
pub fn leave(run: &mut Run) {
    if run.op.name == "exit" {
        run.outcome = Some(Outcome::never());
    } else {
        run.analysis.escaped.add(run.state.clone());
        run.keep_state();
    }
}

pub fn eval(run: &mut Run, args: &[Arg]) {
    let args = args.strip_prefix(&[Arg::known("--")]).unwrap_or(args);
    let text = variables::code_text(&Arg::joined(args, " "), run.op);
    let (states, stdin) = (run.state.clone().into(), run.stdin.clone());
    run.outcome = run.as_wrapper(|analysis| analysis.script(&text, &states, &stdin));
}

pub fn source(run: &mut Run, parsed: &Parsed) {
    let Some((file, args)) = parsed.operands.split_first() else { return };
    let name = crate::path::name(&file.text);
    let folder = crate::path::name(crate::path::parent(&file.text));
    if name == "activate" && folder == "bin" && run.is_untouched_project_file(file) {
        run.touch(file, Use::Stat);
    } else {
        run.op.add(&effects::SCRIPT_RUN, &file.text);
        run.shell_file(file, args);
        run.state.forget_variables();
    }
    run.keep_state();
}

/// A trap runs with the variables as they are later, so it is analysed now and at the end.
pub fn trap(run: &mut Run, parsed: &Parsed) {
    if let [code, _, ..] = parsed.operands.as_slice()
        && !code.is("-")
    {
        run.shell(code);
        run.analysis.traps.push(code.clone());
    }
    run.keep_state();
}

/// An alias changes what a later word means, with arguments that it does not show.
pub fn alias(run: &mut Run, parsed: &Parsed) {
    for definition in
        parsed.operands.iter().filter(|it| it.doubt.is_some() || it.text.contains('='))
    {
        run.op.add(&effects::SHELL_HIJACK, "an alias");
        run.shell(&definition.part(definition.text.split_once('=').map_or("", |(_, code)| code)));
    }
}

/// `test`, `[` and `[[` print nothing, so a credential that they compare stays unseen.
pub fn test(run: &mut Run, args: &[Arg]) {
    run.op
        .effects
        .retain(|effect| run.analysis.tracing || effect.definition != &effects::SECRET_VARIABLE);
    for (at, arg) in args.iter().enumerate() {
        variables::check_subscript(arg, run.op);
        let tests_file = |flag: &Arg| matches!(flag.text.as_bytes(), [b'-', c] if b"bcdefghkLprsSuwx".contains(c));
        if args[..at].last().is_some_and(tests_file) && !arg.is_unknown() {
            run.touch(arg, Use::Stat);
        }
    }
    run.stdout = Stream::Empty;
}

pub fn echo(run: &mut Run, args: &[Arg]) {
    let is_flag = |arg: &&Arg| {
        arg.text.len() > 1
            && arg.text.strip_prefix('-').is_some_and(|it| it.chars().all(|c| "neE".contains(c)))
    };
    let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
    let mut line = Arg::joined(words, " ");
    if !flags.iter().any(|flag| flag.text.contains('n'))
        && !matches!(line.doubt, Some(Doubt::Paths(_)))
    {
        line.text.push('\n');
    }
    // Whether a backslash is an escape depends on the shell.
    run.stdout = if line.text.contains('\\') { escapes(&line) } else { Stream::Text(line) };
}

pub fn printf(run: &mut Run, parsed: &Parsed) {
    let Some((format, values)) = parsed.operands.split_first() else { return };
    let fixed = format.text.split("%s").collect::<Vec<_>>();
    run.stdout = match (fixed.as_slice(), format.literal()) {
        _ if fixed.iter().any(|text| text.contains('%')) => Stream::Unknown,
        ([_], _) => escapes(format),
        ([before, after], Some(_)) => values.iter().fold(Stream::Empty, |printed, value| {
            let [before, after] = [before, after].map(|text| escapes(&Arg::known(*text)));
            printed.then(before).then(Stream::Text(value.clone())).then(after)
        }),
        _ => Stream::Unknown,
    };
    for name in parsed.values("-v") {
        run.set_variable(name, Arg::unknown());
        run.keep_state();
    }
}

/// Decodes `\n` and `\t`. With any other escape, the text is unknown.
fn escapes(text: &Arg) -> Stream {
    let decoded = text.text.replace("\\n", "\n").replace("\\t", "\t");
    if decoded.contains('\\') { Stream::Unknown } else { Stream::Text(text.part(&decoded)) }
}
