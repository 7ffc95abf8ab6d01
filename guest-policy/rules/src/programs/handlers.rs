//! From a table's `handler` to its code, and the handlers too small for a file of their own.

use super::{Run, awk, find, git, inner, makefile, sed, transfer};
use crate::files::Use;
use crate::shell::{Arg, Stream, builtins};
use crate::tables::Handler;
use crate::tables::options::Parsed;

pub fn handle(handler: Handler, run: &mut Run, parsed: &Parsed) {
    let args = &parsed.operands;
    match handler {
        Handler::Alias => builtins::alias(run, parsed),
        Handler::Awk => awk::awk(run, parsed),
        Handler::Cat => cat(run, parsed),
        Handler::Cd => builtins::cd(run, parsed),
        Handler::Copy | Handler::Link | Handler::Move | Handler::Sync => {
            transfer::transfer(run, parsed, handler)
        }
        Handler::Compress => transfer::compress(run, parsed),
        Handler::Download => transfer::download(run, parsed),
        Handler::Dd => dd(run, args),
        Handler::Declare => builtins::declare(run, parsed),
        Handler::Echo => builtins::echo(run, args),
        Handler::Env => inner::env(run, parsed),
        Handler::Eval => builtins::eval(run, args),
        Handler::Fd => find::fd(run, parsed),
        Handler::Find => find::find(run, args),
        Handler::GitCheckout => git::checkout(run, parsed),
        Handler::GitClean => git::clean(run, parsed),
        Handler::GitConfig => git::config(run, parsed),
        Handler::GitCommit => git::commit(run, parsed),
        Handler::GitMoveRef => run.analysis.disk.rewound |= args.len() > 1,
        Handler::GitReset => git::reset(run, parsed),
        Handler::GitRestore => git::restore(run, parsed),
        Handler::GitRm => git::rm(run, parsed),
        Handler::GitRoot => git::root(run, parsed),
        Handler::GitStashPop => run.analysis.disk.unsettled = true,
        Handler::Just => makefile::just(run, parsed),
        Handler::Leave => builtins::leave(run),
        Handler::Make => makefile::make(run, parsed),
        Handler::Mktemp => mktemp(run, parsed),
        Handler::PackageScript => {
            // pnpm and yarn hand on options too, which are not among the operands.
            let args = run.op.args.get(parsed.after_subcommands + 1..).unwrap_or(args).to_vec();
            run.package_script(parsed.subcommands.last().map_or("", |it| it), &args)
        }
        Handler::PathName => inner::path_name(run, parsed),
        Handler::Printf => builtins::printf(run, parsed),
        Handler::Read => builtins::read(run, parsed),
        Handler::Sed => sed::sed(run, parsed),
        Handler::Set => builtins::set(run, args),
        Handler::Shell => inner::shell(run, parsed),
        Handler::Source => builtins::source(run, parsed),
        Handler::Tar => transfer::tar(run, parsed),
        Handler::Tee => tee(run, parsed),
        Handler::Test => builtins::test(run, args),
        Handler::Trap => builtins::trap(run, parsed),
        Handler::Unset => builtins::unset(run, parsed),
        Handler::Xargs => inner::xargs(run, parsed),
    }
}

fn cat(run: &mut Run, parsed: &Parsed) {
    if parsed.operands.is_empty()
        && parsed.flags.is_empty()
        && !matches!(run.stdin, Stream::File(_))
    {
        run.stdout = run.stdin.clone();
    }
}

fn tee(run: &mut Run, parsed: &Parsed) {
    for file in &parsed.operands {
        run.analysis.disk.filled(file, &run.stdin, !parsed.has("-a"), run.state.cwd.as_deref());
    }
    run.stdout =
        if matches!(run.stdin, Stream::Text(_)) { run.stdin.clone() } else { Stream::Unknown };
}

fn dd(run: &mut Run, args: &[Arg]) {
    for arg in args {
        match arg.text.split_once('=') {
            Some(("if", file)) => run.touch(&arg.part(file), Use::Read),
            Some(("of", file)) => run.touch(&arg.part(file), Use::Write),
            None if arg.doubt.is_some() => run.touch(&Arg::unknown(), Use::Write),
            _ => {}
        }
    }
}

/// It prints a name that nothing had before, so any such name can stand in for it.
fn mktemp(run: &mut Run, parsed: &Parsed) {
    let template = parsed.operands.first().cloned().unwrap_or_else(|| Arg::known("tmp.XXXXXXXXXX"));
    let temporary = parsed.operands.is_empty() || parsed.has("-t") || parsed.has("--tmpdir");
    let given = parsed.values("-p").chain(parsed.values("--tmpdir")).last().cloned();
    let folder = given.or(temporary.then(|| Arg::known("/tmp")));
    let name = Arg::joined(&folder.into_iter().chain([template]).collect::<Vec<_>>(), "/");
    let name = Arg { text: format!("{}{}", name.text, run.op.id), ..name };
    run.touch(&name, Use::Edit);
    let place = name
        .literal()
        .and_then(|text| run.analysis.disk.locate(text, run.state.cwd.as_deref(), true));
    if let Some(place) = place {
        if parsed.has("-d") && !parsed.has("-u") {
            run.analysis.disk.made_temporary(&place.real);
        }
        run.stdout = Stream::text(name.text + "\n");
    }
}
