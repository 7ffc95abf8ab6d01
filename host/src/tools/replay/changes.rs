//! Counting how the answers to recorded calls move.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::answer::Standing;
use super::diff::{Change, Direction, Tally};
use crate::base::verdict::Origin;
use crate::stores::audit::Record;

/// What other rules said to a record's call.
pub(crate) struct Retrial {
    pub(crate) standing: Standing,
    pub(crate) origin: Origin,
    pub(crate) reason: String,
    pub(crate) unrecorded: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Changes {
    by_call: BTreeMap<(String, String, Standing, Standing), Change>,
    tally: Tally,
}

impl Changes {
    pub(crate) fn same(&mut self) {
        self.tally.same += 1;
    }

    pub(crate) fn skip(&mut self, cause: String) {
        *self.tally.skipped.entry(cause).or_default() += 1;
    }

    pub(super) fn note(&mut self, note: &'static str) {
        *self.tally.notes.entry(note).or_default() += 1;
    }

    pub(crate) fn count(&mut self, record: &Record, before: Standing, retrial: Retrial) {
        let Retrial { standing: after, origin, reason, unrecorded } = retrial;
        if !unrecorded.is_empty() {
            self.note("a fact was asked that was not recorded, so the worse case was taken");
        }
        let (direction, total) = match after.cmp(&before) {
            Ordering::Equal => return self.same(),
            Ordering::Less => (Direction::Loosening, &mut self.tally.loosened),
            Ordering::Greater => (Direction::Tightening, &mut self.tally.tightened),
        };
        *total += 1;
        let key = (record.tool.clone(), record.input.to_string(), before, after);
        let change = self.by_call.entry(key).or_insert_with(|| Change {
            direction,
            count: 0,
            record: record.id.clone(),
            tool: record.tool.clone(),
            input: record.input.clone(),
            before,
            after,
            origin,
            reason,
            unrecorded: Vec::new(),
        });
        change.count += 1;
        let questions: IndexSet<_> = change.unrecorded.drain(..).chain(unrecorded).collect();
        change.unrecorded.extend(questions);
    }

    pub(crate) fn finish(self) -> Tally {
        let mut changes: Vec<_> = self.by_call.into_values().collect();
        changes.sort_by_key(|it| (it.direction, it.after.verdict, Reverse(it.count)));
        Tally { changes, ..self.tally }
    }
}
