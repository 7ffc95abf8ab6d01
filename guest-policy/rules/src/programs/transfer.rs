//! Programs with sources and a target: `cp`, `mv`, `ln`, `rsync`, `scp`, and `tar`.

use super::Run;
use crate::effect::effects;
use crate::files::{Place, Use};
use crate::path;
use crate::shell::{Arg, Doubt};
use crate::tables::Handler;
use crate::tables::options::Parsed;

/// `host:path`, or a bucket's URL.
fn is_remote(arg: &Arg) -> bool {
    arg.text.split('/').next().is_some_and(|first| first.contains(':'))
}

fn locate(run: &Run, arg: &Arg, follow: bool) -> Option<Place> {
    run.analysis.disk.locate(arg.literal()?, run.state.cwd.as_deref(), follow)
}

pub fn transfer(run: &mut Run, parsed: &Parsed, kind: Handler) {
    let (here, folder) =
        (Arg::known("."), parsed.values("-t").last().filter(|_| kind != Handler::Sync));
    let (target, sources) = match (folder, parsed.operands.as_slice()) {
        (Some(folder), sources) => (folder, sources),
        (None, sources @ [_]) if kind == Handler::Link => (&here, sources),
        // One word that stands for several holds the target too.
        (None, [only]) if only.is_several() => return run.touch(&Arg::unknown(), Use::Write),
        (None, [only]) => return run.touch(only, Use::Stat),
        (None, [sources @ .., target]) => (target, sources),
        (None, []) => return,
    };
    if run.dry {
        return parsed
            .operands
            .iter()
            .filter(|it| !is_remote(it))
            .for_each(|it| run.touch(it, Use::Stat));
    }
    if kind == Handler::Sync && parsed.operands.iter().any(is_remote) {
        run.op.add(&effects::NETWORK, "");
    }
    let mirrors = kind == Handler::Sync && parsed.has("--delete");
    if kind == Handler::Sync && is_remote(target) {
        if mirrors {
            run.op.add(&effects::REMOTE_DELETE, &target.text);
        }
        return sources.iter().filter(|it| !is_remote(it)).for_each(|it| sent(run, parsed, it));
    }
    let is_folder =
        locate(run, target, true).is_some_and(|it| run.analysis.disk.will_be_folder(&it));
    let itself =
        parsed.has("-T") && kind != Handler::Sync || kind == Handler::Link && parsed.has("-n");
    let into =
        folder.is_some() || sources.len() > 1 || target.text.ends_with('/') || is_folder && !itself;
    // These never replace what is there.
    let keeps = if kind == Handler::Link {
        !parsed.has("-f")
    } else {
        kind != Handler::Sync && parsed.surely_has("-n") && !parsed.has("-f") && !parsed.has("-i")
    };
    for source in sources {
        let remote = kind == Handler::Sync && is_remote(source);
        let contents = source.text.ends_with("/.")
            || source.is(".")
            || source.is("..")
            || kind == Handler::Sync && source.text.ends_with('/');
        let name = source.part(path::name(if remote {
            source.text.rsplit(':').next().unwrap_or_default()
        } else {
            &source.text
        }));
        let inside = |name: &Arg| Arg::joined(&[target.clone(), name.clone()], "/");
        let targets = match &source.doubt {
            // Which names arrive is not known, so any file there may be replaced.
            Some(Doubt::Paths(_) | Doubt::Any | Doubt::Words) => vec![target.clone()],
            _ if remote && name.text.contains(['*', '?']) => vec![target.clone()],
            _ if contents && !mirrors && !remote => children(run, source)
                .map_or(vec![target.clone()], |it| it.iter().map(inside).collect()),
            _ if into && !contents => vec![inside(&name)],
            _ => vec![target.clone()],
        };
        if into || is_folder || contents {
            unseen(run, source, target, contents, !keeps);
        }
        for target in &targets {
            match kind {
                Handler::Move => one(run, source, target, !keeps),
                Handler::Link => {
                    link(run, source, target, parsed.has("-s") && !parsed.has("-r"), keeps)
                }
                _ => run.touch(
                    target,
                    if mirrors {
                        Use::DeleteTree
                    } else if keeps {
                        Use::Edit
                    } else {
                        Use::Write
                    },
                ),
            }
            if kind != Handler::Link
                && locate(run, source, true).is_some_and(|it| run.analysis.disk.will_be_folder(&it))
            {
                run.analysis.disk.made_tree(target, run.state.cwd.as_deref());
            }
            if remote {
                run.analysis.disk.filled(
                    target,
                    &crate::shell::Stream::Unknown,
                    true,
                    run.state.cwd.as_deref(),
                );
            }
        }
        if matches!(kind, Handler::Copy | Handler::Sync) && !remote {
            sent(run, parsed, source);
        }
    }
}

/// A glob or a folder may hold more by the time that it is copied than the facts show.
fn unseen(run: &mut Run, source: &Arg, target: &Arg, contents: bool, replaces: bool) {
    let disk = &run.analysis.disk;
    let globs = match disk.open_glob(source) {
        None if !(contents && disk.stirred) => Vec::new(),
        Some(glob) if !contents => vec![glob],
        _ => vec!["*".into(), ".*".into()],
    };
    for glob in &globs {
        if let Some(folder) = locate(run, target, true) {
            run.analysis.disk.receive(run.op, &folder, glob, replaces);
        }
    }
    // What arrives under names that are not known may be copied on.
    run.analysis.disk.stirred |= source.doubt.is_some();
}

fn sent(run: &mut Run, parsed: &Parsed, source: &Arg) {
    run.touch(source, Use::ReadTree);
    if parsed.has("--remove-source-files") {
        run.touch(source, Use::DeleteTree);
    }
}

fn children(run: &Run, folder: &Arg) -> Option<Vec<Arg>> {
    let names = run.analysis.disk.names_in(&locate(run, folder, true)?.real)?;
    (!names.is_empty() && names.len() <= 256).then(|| names.into_iter().map(Arg::known).collect())
}

/// Moves one source to its final name.
pub fn one(run: &mut Run, source: &Arg, target: &Arg, replaces: bool) {
    run.touch(target, if replaces { Use::Write } else { Use::Edit });
    match (locate(run, source, false), locate(run, target, true)) {
        (Some(source), Some(target)) => run.analysis.disk.moved(run.op, source, &target),
        // Where it goes cannot be followed, so it may be gone.
        _ => run.touch(source, Use::Delete),
    }
}

fn link(run: &mut Run, source: &Arg, link: &Arg, symbolic: bool, keeps: bool) {
    if !keeps {
        run.touch(link, Use::Delete);
    }
    let Some(place) = locate(run, link, false) else { return run.touch(link, Use::Edit) };
    let from = if symbolic { Some(path::parent(&place.real)) } else { run.state.cwd.as_deref() };
    match source.literal().and_then(|text| run.analysis.disk.locate(text, from, true)) {
        Some(pointee) => {
            run.analysis.disk.made_link(&place, &pointee);
            // A hard link is a second way to write the file, which no later decision could see.
            run.analysis.disk.touch_place(run.op, pointee.clone(), Use::Measure);
            if !symbolic {
                run.analysis.disk.touch_place(run.op, pointee, Use::Edit);
            }
        }
        None => run.op.add(&effects::FILE_UNRESOLVED_TARGET, ""),
    }
    run.analysis.disk.guard(run.op, &place, true);
    run.analysis.disk.touch_place(run.op, place, Use::Edit);
}

pub fn tar(run: &mut Run, parsed: &Parsed) {
    // The old style has no dash, and its letters take their values in order: `tar czf a.tgz src`.
    if let [program, letters, rest @ ..] = run.op.args.clone().as_slice()
        && !letters.text.starts_with('-')
        && !letters.text.is_empty()
    {
        let (mut args, mut rest) = (vec![program.clone()], rest.iter().cloned());
        for letter in letters.text.chars().take(32) {
            args.push(letters.part(&format!("-{letter}")));
            args.extend("bfCTXIFgHKLNV".contains(letter).then(|| rest.next()).flatten());
        }
        args.extend(rest);
        run.command(args, run.stdin.clone());
        return;
    }
    let (creates, extends) =
        (parsed.has("-c"), ["-r", "-u", "-A"].iter().any(|flag| parsed.has(flag)));
    for archive in parsed.values("-f") {
        if is_remote(archive) {
            run.op.add(&effects::NETWORK, "");
        }
        run.touch(
            archive,
            if creates || parsed.has("--delete") {
                Use::Write
            } else if extends {
                Use::Edit
            } else {
                Use::Measure
            },
        );
    }
    for folder in parsed.values("-C") {
        run.enter(folder, false);
    }
    if creates || extends {
        let listed = parsed.has("-T").then(Arg::unknown);
        for source in parsed.operands.iter().chain(&listed) {
            run.touch(source, Use::ReadTree);
            if parsed.has("--remove-files") {
                run.touch(source, Use::DeleteTree);
            }
        }
    } else if parsed.has("-x") && !parsed.surely_has("-O") {
        let folder = if parsed.has("-P") { Arg::unknown() } else { Arg::known(".") };
        parsed.operands.iter().for_each(|member| run.touch(member, Use::Write));
        run.touch(&folder, Use::Unpack);
    }
}

/// `gzip` and its kin move each file to a name with, or without, their suffix.
pub fn compress(run: &mut Run, parsed: &Parsed) {
    let name = run.op.name.clone();
    let suffixes = [
        ("gz", ".gz"),
        ("bz", ".bz2"),
        ("bun", ".bz2"),
        ("xz", ".xz"),
        ("lzma", ".lzma"),
        ("lz", ".lz"),
    ];
    let usual = suffixes.into_iter().find(|it| name.contains(it.0)).map_or(".gz", |it| it.1);
    let suffix = parsed.values("-S").last().map_or(usual, |it| &it.text);
    for file in parsed.operands.iter().filter(|it| !run.dry && !it.is("-")).collect::<Vec<_>>() {
        let target = match file.text.rsplit_once('.') {
            _ if file.doubt.is_some() => Arg::unknown(),
            Some((stem, _)) if parsed.has("-d") || name.contains("un") => Arg::known(stem),
            _ => Arg::known(format!("{}{suffix}", file.text)),
        };
        one(run, file, &target, parsed.has("-f"));
    }
}

/// `curl -O` and `wget` name a file after its address. `wget` does not replace one.
pub fn download(run: &mut Run, parsed: &Parsed) {
    let is_curl = run.op.name.starts_with("curl");
    if parsed.has("-O") != is_curl || parsed.has("--spider") || parsed.has("-P") && !is_curl {
        return;
    }
    for url in &parsed.operands {
        let file = url.part(path::name(url.text.split(['?', '#']).next().unwrap_or_default()));
        run.touch(&file, if is_curl || parsed.has("-N") { Use::Write } else { Use::Edit });
        run.analysis.disk.filled(
            &file,
            &crate::shell::Stream::Unknown,
            true,
            run.state.cwd.as_deref(),
        );
    }
}
