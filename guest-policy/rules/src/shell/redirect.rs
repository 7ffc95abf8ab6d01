//! Redirects: what a command reads through them, and what it writes.

use super::{Analysis, Arg, State, Stream};
use crate::files::Use;
use crate::intent::Operation;
use crate::syntax::{Redirect, RedirectKind};
use std::rc::Rc;

pub struct Opened {
    pub stdin: Stream,
    cwd: Option<Rc<str>>,
    /// The files that take the output, and whether each is truncated first.
    sinks: Vec<(Arg, bool)>,
    diverted: bool,
}

impl Analysis<'_> {
    pub(super) fn open(
        &mut self,
        redirects: &[Redirect],
        op: &mut Operation,
        state: &mut State,
        stdin: &Stream,
    ) -> Opened {
        let mut opened = Opened {
            stdin: stdin.clone(),
            cwd: state.cwd.clone(),
            sinks: Vec::new(),
            diverted: false,
        };
        for Redirect { kind, fd, target } in redirects {
            if *kind == RedirectKind::Here {
                let text = self.word(target, op, state);
                opened.stdin = if *fd == 0 { Stream::Text(text) } else { opened.stdin };
                continue;
            }
            for target in self.fields(std::slice::from_ref(target), op, state) {
                let descriptor = *kind == RedirectKind::Duplicate && target.is_numeric();
                let mark = op.paths.len();
                if !descriptor {
                    let how = match kind {
                        RedirectKind::Read => Use::Read,
                        RedirectKind::Append => Use::Edit,
                        _ => Use::Write,
                    };
                    self.disk.touch(op, &target, how, opened.cwd.as_deref());
                }
                op.paths[mark..].iter_mut().for_each(|path| path.direct = true);
                opened.diverted |= *fd == 1;
                match (fd, kind) {
                    (0, RedirectKind::Read) if target.is("/dev/null") => {
                        opened.stdin = Stream::Empty
                    }
                    (0, RedirectKind::Read) => opened.stdin = Stream::File(target),
                    (0, _) => opened.stdin = Stream::Unknown,
                    (1, _) if !descriptor => {
                        opened.sinks.push((target, *kind != RedirectKind::Append))
                    }
                    _ => {}
                }
            }
        }
        opened
    }

    /// Notes what the files now hold, and gives what is left of the output.
    pub(super) fn close(&mut self, opened: Opened, op: &mut Operation, stdout: Stream) -> Stream {
        if op.effects.is_empty() {
            op.add(&crate::effect::effects::READ, "");
        }
        for (target, truncated) in &opened.sinks {
            self.disk.filled(target, &stdout, *truncated, opened.cwd.as_deref());
        }
        if opened.diverted { Stream::Empty } else { stdout }
    }
}
