//! The session as the gate sees it.

use std::path::PathBuf;

use anyhow::Result;

use super::roots;
use crate::base::decision::Operation;
use crate::base::request::{Request, Site};
use crate::capabilities::transcript::Transcript;
use crate::doors::agents::Agent;
use crate::doors::agents::protocol::Evidence;
use crate::gate::Conversation;
use crate::stores::grants::{Approvals, Cover, Exact, Session};

pub(super) struct Memory {
    pub(super) agent: Agent,
    /// The folder that it started in.
    pub(super) start: PathBuf,
    pub(super) session: Option<Session>,
    /// `None` where the call is only reviewed, so that an approval is left for when it runs.
    pub(super) approvals: Option<Approvals>,
    pub(super) evidence: Evidence,
}

impl Conversation for Memory {
    fn own_files(&self) -> Result<Vec<PathBuf>> {
        self.session.as_ref().map_or(Ok(Vec::new()), Session::own_files)
    }

    fn roots(&self) -> Vec<PathBuf> {
        match &self.evidence {
            Evidence::Transcript(path) => {
                roots::added(self.agent, path, &self.start, self.session.as_ref())
            }
            Evidence::Turns(_) | Evidence::None => Vec::new(),
        }
    }

    /// A transcript knows of turns that were taken back, so it goes before the prompts that the
    /// hook saw. Those serve a run that keeps none, and a subagent, whose own has only its task.
    fn user_messages(&self) -> Result<Vec<String>> {
        let turns = match &self.evidence {
            Evidence::Turns(turns) => return Ok(turns.clone()),
            Evidence::Transcript(path) => Transcript::so_far(path)?.turns,
            Evidence::None => Vec::new(),
        };
        let Some(session) = self.session.as_ref().filter(|_| turns.is_empty()) else {
            return Ok(turns);
        };
        let prompts = session.prompts()?;
        // A later one may be a prompt that the model has scheduled, which only a transcript marks.
        Ok(if self.agent == Agent::Claude && prompts.len() > 1 { Vec::new() } else { prompts })
    }

    fn cover(&self, request: &Request, site: &Site, ops: &[Operation]) -> Result<Option<Cover>> {
        let call = Exact::of(request, site);
        let granted = self.session.as_ref().map(|it| it.cover(&call, site, ops)).transpose()?;
        match (granted.flatten(), &self.approvals) {
            (None, Some(approvals)) => approvals.spend(&call, ops),
            (granted, _) => Ok(granted),
        }
    }
}
