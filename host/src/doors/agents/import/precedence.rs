//! Puts native rules in the order in which "the last match wins" gives their own answers.
//!
//! An allow is only as safe as the asks and denies above it. If one of those is left out, so is
//! every allow that it could have beaten.

use std::collections::HashSet;

use anyhow::Result;

use super::found::{Found, Native, Note, Outcome};
use super::pi;
use crate::base::places::Places;
use crate::base::verdict::Verdict;
use crate::doors::agents::install::Change;
use crate::stores::config::edit::pattern::{includes, overlap};
use crate::stores::config::edit::{Draft, NewRule};

/// Above every priority of Gemini's.
const TOP: u16 = 2000;

/// A config with an import's rules in it.
pub(crate) struct Merged {
    pub text: String,
    /// Entries and folders that it did not have before.
    pub added: usize,
    /// In the order of the files.
    pub notes: Vec<Note>,
    /// Whether its preset is `none`, so that what no rule matches asks.
    pub has_no_preset: bool,
    /// To be made before the config is written.
    pub for_pi: Option<Change>,
}

/// One entry of a native rule.
struct Item<'a> {
    native: &'a Native,
    rule: NewRule,
    /// The higher wins.
    rank: (u16, Verdict),
}

impl Item<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.rule, &other.rule);
        (includes(&a.surface, &b.surface) || includes(&b.surface, &a.surface))
            && overlap(&a.surface, &a.pattern, &b.pattern)
    }

    fn includes(&self, other: &Self) -> bool {
        let (a, b) = (&self.rule, &other.rule);
        includes(&a.surface, &b.surface) && includes(&a.pattern, &b.pattern)
    }

    fn is_for_urls(&self) -> bool {
        self.rule.surface == "web_fetch" && self.rule.pattern != "*"
    }

    fn skip(&self, why: String) -> Note {
        self.native.note(Outcome::Skipped, why)
    }
}

pub(super) fn merge(found: &Found, places: &Places, old: Option<&str>) -> Result<Merged> {
    let mut notes = found.notes.clone();
    let mut items = Vec::new();
    for native in &found.rules {
        notes
            .extend(native.conversion.note.clone().map(|(outcome, why)| native.note(outcome, why)));
        let verdict = native.verdict;
        // Between agents the strictest wins.
        let level =
            native.priority.map_or(if verdict == Verdict::Allow { 0 } else { TOP }, |it| it + 1);
        items.extend(native.conversion.entries.iter().cloned().map(|(surface, pattern)| Item {
            native,
            rule: NewRule { surface, pattern, verdict },
            rank: (level, verdict),
        }));
    }
    let (mut lost, mut items): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|it| it.native.conversion.is_skipped());
    lost.retain(|it| it.rule.verdict != Verdict::Allow);
    raise_denies(&mut items);
    items.sort_by_key(|it| it.rank);
    drop_overruled(&mut items, &mut notes);
    let for_pi = pi::keep_preset(places, old)?;
    if for_pi.is_some() || pi::has_no_preset(places) {
        drop_allows_of_any_url(&mut items, &mut notes);
    }

    // A round that cannot place an ask or a deny is tried again, without the allows below it.
    let mut mine = Vec::new();
    let (mut draft, mut added) = loop {
        drop_exposed(&mut items, &std::mem::take(&mut lost), &mut notes);
        let mut draft = Draft::new(places, old)?;
        draft.leave_preset();
        let rules: Vec<_> = items.iter().map(|it| it.rule.clone()).collect();
        let mut added = 0;
        mine.clear();
        for (at, item) in std::mem::take(&mut items).into_iter().enumerate() {
            let result = match draft.stricter_than(&item.rule) {
                Some(rule) => {
                    mine.push(item.skip(format!("your config has {rule}, which stays")));
                    Ok(false)
                }
                None if item.is_for_urls() && draft.has_no_preset() => {
                    Err(anyhow::anyhow!("the preset `none` does not match URLs"))
                }
                None => draft.add(&item.rule, item.native.reason.as_deref(), &rules[at + 1..]),
            };
            match result {
                Ok(is_new) => {
                    added += usize::from(is_new);
                    items.push(item);
                }
                Err(why) => {
                    notes.push(item.skip(why.to_string()));
                    lost.extend((item.rule.verdict != Verdict::Allow).then_some(item));
                }
            }
        }
        if lost.is_empty() {
            break (draft, added);
        }
    };
    added += draft.add_roots(&found.roots);

    notes.append(&mut mine);
    notes.sort_by(|a, b| (&a.place.file, a.place.line).cmp(&(&b.place.file, b.place.line)));
    let mut seen = HashSet::new();
    notes.retain(|it| {
        seen.insert((it.place.to_string(), it.place.rule.clone(), it.verdict, it.outcome as u8))
    });
    let (has_no_preset, for_pi) = (draft.has_no_preset(), for_pi.filter(|_| added > 0));
    Ok(Merged { text: draft.finish()?, added, notes, has_no_preset, for_pi })
}

/// An ask may beat a deny only where one agent says exactly that.
fn raise_denies(items: &mut [Item]) {
    for at in 0..items.len() {
        let deny = &items[at];
        if deny.rule.verdict != Verdict::Deny || deny.rank.0 == TOP {
            continue;
        }
        let asks = items.iter().filter(|it| it.rule.verdict == Verdict::Ask && it.overlaps(deny));
        let asks = asks.filter(|it| {
            it.native.priority.is_none() || it.native.conversion.outcome() == Some(Outcome::Widened)
        });
        let level = asks.map(|it| it.rank.0).fold(deny.rank.0, u16::max);
        items[at].rank.0 = level;
    }
}

/// Takes out what could never win, and repeats.
fn drop_overruled(items: &mut Vec<Item>, notes: &mut Vec<Note>) {
    let is_dead = |(at, item): (usize, &Item)| {
        let differs = |it: &Item| it.rule.verdict != item.rule.verdict;
        let mut later = items[at + 1..].iter();
        let winner = later.rfind(|it| it.rule == item.rule || differs(it) && it.includes(item));
        notes.extend(winner.filter(|it| differs(it)).map(|Item { native, .. }| {
            let (verdict, place) = (native.verdict, &native.place);
            item.skip(format!("the {verdict} of {} at {place} wins over it", place.rule))
        }));
        winner.is_some()
    };
    let mut dead = Vec::from_iter(items.iter().enumerate().map(is_dead)).into_iter();
    items.retain(|_| dead.next() == Some(false));
}

/// Under the preset `none`, such an allow would hold and its exceptions would not.
fn drop_allows_of_any_url(items: &mut Vec<Item>, notes: &mut Vec<Note>) {
    let guard = items.iter().find(|it| it.is_for_urls() && it.rule.verdict != Verdict::Allow);
    let Some(place) = guard.map(|it| it.native.place.to_string()) else { return };
    let is_open = |it: &mut Item| {
        it.rule.verdict == Verdict::Allow
            && includes(&it.rule.surface, "web_fetch")
            && !it.is_for_urls()
    };
    let why = format!("Pi's preset `none` does not match URLs, so the rule at {place} would lose");
    notes.extend(items.extract_if(.., is_open).map(|it| it.skip(why.clone())));
}

/// Takes out the allows that one of `lost` should have beaten.
fn drop_exposed(items: &mut Vec<Item>, lost: &[Item], notes: &mut Vec<Note>) {
    items.retain(|item| {
        let beats = |it: &&Item| {
            it.native.place.agent == item.native.place.agent
                && it.rank > item.rank
                && it.overlaps(item)
        };
        let guard = lost.iter().filter(|_| item.rule.verdict == Verdict::Allow).find(beats);
        notes.extend(guard.map(|it| {
            item.skip(format!("it could allow what the skipped rule at {} stops", it.native.place))
        }));
        guard.is_none()
    });
}
