//! An inner authorizer: a parent, which puts a child's asks to its own person.
//!
//! They trade files in the state folder. A child's environment only names its parent, so a
//! repository that sets it cannot bring a parent of its own. Each side holds a lock for as long as
//! it lives, by which the other knows when to give up.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::console::{Console, POLL};
use super::dialog::Dialog;
use crate::base::decision::Decision;
use crate::base::places::{Places, create_private_dir};
use crate::base::request::Request;
use crate::gate::{Authorizer, Consent, Role};
use crate::stores::grants::{Approvals, Ask, Session, Stored};

/// The variables that name a parent's session.
const VARIABLES: [&str; 2] = ["TOOLGATE_PARENT", "PI_SUBAGENT_PARENT_SESSION"];

/// Where one parent takes asks.
#[derive(Clone)]
pub(crate) struct Inbox(PathBuf);

#[derive(Serialize, Deserialize)]
struct Forwarded {
    ask: Ask,
    grant_life: Duration,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    allow: bool,
    reason: String,
}

impl Inbox {
    /// That of a session, or else that of `toolgate approve --watch`.
    pub(crate) fn of(places: &Places, session: Option<&str>) -> Self {
        Self(Stored::named(&places.state.join("parents"), &session.into()).0)
    }

    /// The nearest one that somebody listens at.
    pub(crate) fn listening(places: &Places) -> Option<Self> {
        let named = VARIABLES.into_iter().filter_map(|name| std::env::var(name).ok());
        let named = named.map(|session| Self::of(places, Some(&session)));
        named.chain([Self::of(places, None)]).find(|inbox| is_held(&inbox.0))
    }

    /// Puts each ask to the person, until they have gone. Grants go to `session`, which then covers
    /// all its children, or else to the child's own.
    pub(crate) fn listen(
        &self,
        console: &dyn Console,
        places: &Places,
        session: Option<&Session>,
        ready: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        create_private_dir(&self.0)?;
        let _listening = hold(File::open(&self.0)?).context("another process takes these asks")?;
        ready()?;
        while !console.is_closed() {
            let files = fs::read_dir(&self.0)?.flatten().map(|entry| entry.path());
            let oldest = files.filter(|path| path.extension().is_some_and(|it| it == "ask")).min();
            match oldest {
                Some(path) => answer(&path, console, places, session)?,
                None => sleep(2 * POLL),
            }
        }
        Ok(fs::remove_dir_all(&self.0)?)
    }
}

fn answer(
    path: &Path,
    console: &dyn Console,
    places: &Places,
    own: Option<&Session>,
) -> Result<()> {
    let waiting = path.with_extension("waiting");
    let Some(Forwarded { ask, grant_life }) = Stored(path.into()).take()? else {
        // It is of another release's making, and its child will give up.
        let _ = fs::remove_file(path);
        return Ok(());
    };
    if !is_held(&waiting) {
        return Ok(());
    }
    let child = ask.client.as_ref().zip(ask.session.as_ref());
    let child = child.map(|(client, id)| Session::new(places, client, id));
    let session = own.or(child.as_ref());
    let cover = session.map(|it| it.cover(&ask.call, &ask.site, &ask.operations)).transpose()?;
    let dialog = Dialog { console, places, session, grant_life, forwarded: own.is_some() };
    let consent = match cover.flatten() {
        Some(cover) => Some(Consent::Given(cover.to_string())),
        None => dialog.hold(&ask, &|| is_held(&waiting))?,
    };
    let answer = match consent {
        Some(Consent::Given(reason)) => Answer { allow: true, reason },
        Some(Consent::Refused(reason)) => Answer { allow: false, reason },
        None => return Ok(()),
    };
    Stored(path.with_extension("answer")).write(answer)
}

/// A child's side.
#[derive(Clone)]
pub(super) struct Parent {
    pub(super) inbox: Inbox,
    pub(super) ask: Ask,
    pub(super) approvals: Approvals,
    pub(super) patience: Duration,
    pub(super) grant_life: Duration,
    /// The refusal where no answer comes.
    pub(super) refusal: String,
}

impl Parent {
    fn forward(self) -> Result<Consent> {
        let (start, name) = (Instant::now(), self.inbox.0.join(Uuid::now_v7().to_string()));
        let waiting = tempfile::NamedTempFile::new_in(&self.inbox.0)?;
        waiting.as_file().lock()?;
        let _waiting = waiting.persist(name.with_extension("waiting"))?;
        // By rename, so that the parent never sees half of it.
        let forwarded = Forwarded { ask: self.ask.clone(), grant_life: self.grant_life };
        Stored(name.clone()).write(forwarded)?;
        fs::rename(&name, name.with_extension("ask"))?;

        let reply = Stored(name.with_extension("answer"));
        let consent = loop {
            let is_there = is_held(&self.inbox.0);
            match reply.take()? {
                Some(Answer { allow, reason }) => {
                    self.approvals.dismiss(&self.ask.call)?;
                    break if allow { Consent::Given(reason) } else { Consent::Refused(reason) };
                }
                None if is_there && start.elapsed() < self.patience => sleep(POLL),
                None => {
                    break Consent::Refused(format!("the parent gave no answer. {}", self.refusal));
                }
            }
        };
        for part in ["ask", "waiting"] {
            // The parent has taken the one, and may have left with the other.
            let _ = fs::remove_file(name.with_extension(part));
        }
        Ok(consent)
    }
}

#[async_trait]
impl Authorizer for Parent {
    async fn authorize(&self, _: &Request, _: &Decision) -> Result<Consent> {
        let parent = self.clone();
        tokio::task::spawn_blocking(|| parent.forward()).await?.context("cannot reach the parent")
    }

    fn role(&self) -> Role {
        Role::Parent
    }
}

/// Takes a lock that others probe for a moment at a time.
fn hold(file: File) -> Option<File> {
    (0..20).any(|_| file.try_lock().inspect_err(|_| sleep(POLL)).is_ok()).then_some(file)
}

fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}
