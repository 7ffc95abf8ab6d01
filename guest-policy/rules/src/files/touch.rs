//! The effects of using one path in one way.

use super::{Disk, Made, Place, Scope, Selection, Zone, is_temp_root};
use crate::effect::{Definition, Effect, effects};
use crate::intent::{Operation, PathUse};
use crate::path;
use crate::shell::{Arg, Doubt, HOLE};
use crate::tables::lists;
use toolgate_policy::{Access, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Looks at its name, metadata or listing.
    Stat,
    /// Reads it, but shows only a size, a digest or the lines that match.
    Measure,
    /// Shows or copies its content.
    Read,
    /// The same, for all below it.
    ReadTree,
    /// Makes a folder.
    Folder,
    /// Creates it, appends to it, or changes it in place.
    Edit,
    /// Replaces its content.
    Write,
    /// Writes files of unknown names below it.
    Unpack,
    Delete,
    DeleteTree,
}

impl Use {
    pub fn access(self) -> Access {
        match self {
            Self::Stat | Self::Measure | Self::Read | Self::ReadTree => Access::Read,
            Self::Folder | Self::Edit | Self::Write | Self::Unpack => Access::Write,
            Self::Delete | Self::DeleteTree => Access::Delete,
        }
    }
}

impl Disk<'_> {
    pub fn touch(&mut self, op: &mut Operation, arg: &Arg, how: Use, cwd: Option<&str>) {
        if arg.sweeps && how == Use::DeleteTree {
            let folder = self.locate(path::parent(&arg.text), cwd, true);
            op.add(
                &effects::FILE_WIPE,
                folder.map_or_else(|| "/".into(), |it| self.show(&it.real)),
            );
        }
        let follow = how.access() != Access::Delete;
        let place = match &arg.doubt {
            None if arg.text.is_empty() => return,
            None => self.locate(&arg.text, cwd, follow),
            Some(Doubt::Paths(selection)) if selection.base.as_deref() == cwd => {
                return self.touch_selection(op, selection, how);
            }
            Some(Doubt::Token) if how < Use::Write => {
                self.locate(&arg.text.replace(HOLE, "0"), cwd, follow)
            }
            Some(Doubt::Token) => match Selection::of_pattern(&arg.text.replace(HOLE, "*"), cwd) {
                Some(selection) => return self.touch_selection(op, &selection, how),
                None => None,
            },
            Some(_) => None,
        };
        match place {
            Some(place) => self.touch_place(op, place, how),
            None => self.touch_unresolved(op, arg, how),
        }
    }

    pub(super) fn touch_unresolved(&mut self, op: &mut Operation, arg: &Arg, how: Use) {
        match how.access() {
            Access::Delete => return op.add(&effects::FILE_UNRESOLVED_DELETE, ""),
            Access::Write => return op.add(&effects::FILE_UNRESOLVED_TARGET, ""),
            Access::Read => op.add(&effects::FILE_UNRESOLVED_SOURCE, ""),
        }
        // What is visible of the name can still be a credential's.
        let visible = self.locate(&format!("/{}", arg.text.replace(HOLE, "…")), None, false);
        if how != Use::Stat && visible.is_some_and(|place| self.secret(&place).is_some()) {
            op.add(&effects::SECRET_FILE, &arg.text);
        }
    }

    pub fn touch_place(&mut self, op: &mut Operation, place: Place, how: Use) {
        if place.zone == Zone::Stream {
            return;
        }
        if place.absolute.starts_with("/dev/tcp/") || place.absolute.starts_with("/dev/udp/") {
            return op.add(&effects::NETWORK, "");
        }
        match how {
            Use::Stat => {}
            Use::Measure | Use::Read | Use::ReadTree => self.read(op, &place, how),
            Use::Folder if place.exists() => return self.record(op, place, Access::Read),
            _ => self.change(op, &place, how),
        }
        self.record(op, place, how.access());
    }

    /// Lists a path among the operation's, with the effect of its zone.
    pub fn record(&self, op: &mut Operation, place: Place, access: Access) {
        let shared = access == Access::Delete && is_temp_root(&place.real);
        let definition = match (place.zone, access) {
            (Zone::Stream, _) => return,
            (Zone::External, Access::Read) if !self.remote => Some(&effects::FILE_READ_OUTSIDE),
            (_, Access::Read) => None,
            (Zone::Workspace | Zone::Scratch, Access::Write) => Some(&effects::FILE_WRITE),
            (Zone::Workspace | Zone::Scratch, Access::Delete) if !shared => {
                Some(&effects::FILE_DELETE)
            }
            _ => Some(&effects::FILE_WRITE_OUTSIDE),
        };
        let index = (!self.remote).then_some(op.paths.len());
        op.effects.extend(
            definition.map(|it| Effect { path: index, ..Effect::new(it, self.show(&place.real)) }),
        );
        if !self.remote {
            op.paths.push(PathUse { place, access, direct: false });
        }
    }

    fn read(&self, op: &mut Operation, place: &Place, how: Use) {
        let below = || {
            let tree = how == Use::ReadTree && place.may_exist() && place.kind != Some(Kind::File);
            tree.then(|| self.credential_below(place, &[], Scope::All)).flatten()
        };
        if let Some(secret) = self.secret(place).or_else(below) {
            op.add(&effects::SECRET_FILE, secret);
        }
    }

    fn change(&mut self, op: &mut Operation, place: &Place, how: Use) {
        let shown = self.show(&place.real);
        let is_disk =
            place.kind == Some(Kind::BlockDevice) || lists::BLOCK_DEVICES.matches(&place.real);
        if is_disk && how.access() == Access::Write {
            op.add(&effects::DISK_WRITE, &shown);
        }
        if how == Use::DeleteTree && self.is_everything(&place.real) {
            op.add(&effects::FILE_WIPE, &shown);
        }
        self.guard(op, place, how == Use::Write || how >= Use::Delete && place.may_exist());
        let risk: Option<&'static Definition> = match how {
            Use::Write => Some(&effects::FILE_OVERWRITE_UNSAVED),
            Use::Unpack => Some(&effects::FILE_UNPACK),
            Use::Delete | Use::DeleteTree => Some(&effects::FILE_DELETE_UNSAVED),
            _ => None,
        };
        if let Some(risk) = risk
            && let Some(loss) = self.loss(place).or_else(|| self.loss_behind_glob(place))
        {
            op.add(risk, self.describe(&loss));
        }
        match how {
            _ if self.remote => {}
            Use::Unpack => self.overlay.put(&place.real, Made::Filled),
            Use::Edit | Use::Write if !place.is_folder() && op.name != "chmod" => {
                self.overlay.put(&place.real, Made::Touched)
            }
            Use::Folder => self.overlay.put(&place.real, Made::Folder),
            Use::Delete | Use::DeleteTree => self.overlay.remove(&place.real),
            _ => {}
        }
    }

    pub fn guard(&self, op: &mut Operation, place: &Place, whole: bool) {
        if let Some(guard) = self.guarded(place, whole) {
            op.add(guard, self.show(&place.real));
        }
    }

    /// An argument of a program that the tables do not describe. It counts if it looks like a path.
    pub fn mention(&mut self, op: &mut Operation, arg: &Arg, cwd: Option<&str>) {
        let value = arg
            .text
            .split_once('=')
            .filter(|(name, _)| !name.contains('/'))
            .map_or(&*arg.text, |it| it.1);
        let text = value.strip_prefix('@').unwrap_or(value);
        if text.contains(char::is_whitespace) || text.starts_with('-') || text.contains("://") {
            return;
        }
        if let Some(Doubt::Paths(_)) = arg.doubt {
            return self.touch(op, arg, Use::Measure, cwd);
        }
        let bare = !path::looks_like_path(text) && !text.starts_with('~');
        let named = super::secrets::is_secret_name(path::name(text));
        if text.contains(HOLE) || bare && !named {
            if named && !bare {
                op.add(&effects::SECRET_FILE, text);
            }
            return;
        }
        let Some(place) = self.locate(&path::expand_home(text, self.home()), cwd, true) else {
            return;
        };
        if bare {
            if place.may_exist() && self.secret(&place).is_some() {
                op.add(&effects::SECRET_MENTION, text);
            }
            return;
        }
        // `/api/users` and `/^test/` are no paths: the folder at their top does not exist.
        let top = place.absolute.split('/').nth(1).unwrap_or_default();
        let top = self.locate(&format!("/{top}"), None, true);
        let in_home = self.home().is_some_and(|home| path::within(&place.absolute, home));
        if in_home || place.zone != Zone::External || top.is_none_or(|top| top.may_exist()) {
            self.touch_place(op, place, Use::Measure);
        }
    }

    /// An unknown program may do anything to a path that it is given.
    pub fn mention_guarded(&self, op: &mut Operation) {
        let guarded = op.paths.iter().filter(|path| !path.direct).filter_map(|path| {
            let guard = self.guarded(&path.place, false).filter(|it| **it != effects::GUARD_GIT)?;
            let guard = if *guard == effects::GUARD_STATE { &effects::GUARD_CONFIG } else { guard };
            Some(Effect::new(guard, self.show(&path.place.real)))
        });
        let guarded: Vec<_> = guarded.collect();
        op.effects.extend(guarded);
    }

    /// Moves `source` to `target`, which has been judged as a write already.
    pub fn moved(&mut self, op: &mut Operation, source: Place, target: &Place) {
        if let Some(secret) = self.secret(&source) {
            op.add(&effects::SECRET_FILE, secret);
        }
        self.guard(op, &source, true);
        if let Some(loss) = self.loss(&source) {
            let throwaway = matches!(target.zone, Zone::Scratch | Zone::Stream)
                || target.zone == Zone::Workspace && self.is_in_build_folder(&target.real);
            if throwaway || self.is_everything(&source.real) {
                op.add(&effects::FILE_DISCARD_UNSAVED, self.describe(&loss));
            }
            self.overlay.put(&target.real, Made::Moved(loss));
        }
        if source.kind == Some(Kind::Link)
            && let Some(pointee) = self.locate(&source.real, None, true)
        {
            self.made_link(target, &pointee);
        }
        self.overlay.remove(&source.real);
        self.record(op, source, Access::Delete);
    }
}
