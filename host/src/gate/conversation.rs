//! What is known of an agent's session. Few calls need any of it, so it is fetched on demand.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::outcome::{Open, Outcome};
use super::{Case, Trial};
use crate::base::deadline::{Deadline, Stopped};
use crate::base::decision::Operation;
use crate::base::request::{Request, Site};
use crate::base::verdict::Verdict;
use crate::sandbox::Tape;
use crate::stores::grants::Cover;

/// The session that a gate's calls belong to. The methods may block.
pub(crate) trait Conversation: Send + Sync {
    /// The files that the agent created, and that nobody else has changed.
    fn own_files(&self) -> Result<Vec<PathBuf>>;

    /// The folders that the user has added to the agent's workspace.
    fn roots(&self) -> Vec<PathBuf>;

    /// The user's own turns, oldest first.
    fn user_messages(&self) -> Result<Vec<String>>;

    /// What a person granted earlier that covers the call. An approval is spent by being found.
    fn cover(&self, request: &Request, site: &Site, ops: &[Operation]) -> Result<Option<Cover>>;
}

impl Trial<'_> {
    /// Applies the rules again, if the session may show that a file to be lost is the agent's own, or
    /// that a path outside the workspace lies in an added folder.
    pub(super) async fn mind_session(&mut self, outcome: Outcome) -> Outcome {
        let has = |start: &str| {
            self.case
                .operations
                .iter()
                .flat_map(|op| op.intent.classes())
                .any(|it| it.starts_with(start))
        };
        let (loses, leaves) = (has("irreversible"), has("external."));
        if outcome.verdict() == Verdict::Allow || !(loses || leaves) {
            return outcome;
        }
        let learn = move |it: &dyn Conversation| {
            Ok((
                if loses { it.own_files()? } else { Vec::new() },
                if leaves { it.roots() } else { Vec::new() },
            ))
        };
        let (own, roots) = self.consult(learn).await.unwrap_or_default();
        if own.is_empty() && roots.is_empty() {
            return outcome;
        }
        let request = Arc::make_mut(&mut self.request);
        request.own_files.extend(own);
        request.roots.extend(roots);
        (self.tape, self.case) = (Tape::default(), Case::default());
        self.apply_rules().await
    }

    pub(super) async fn granted(&mut self, open: Open) -> Option<Outcome> {
        let conversation = self.parts.conversation.clone()?;
        let (request, site) = (self.request.clone(), self.case.site.clone()?);
        let operations = self.case.operations.clone();
        let deadline = Deadline::after(self.parts.limits.deadline);
        // A few small files, where the other questions may read a whole transcript.
        let find = move || conversation.cover(&request, &site, &operations);
        let cover = self.parts.threads.run(&deadline, find).await;
        let cover = self.learnt(cover)??;
        Some(Outcome::by_grant(open, &cover))
    }

    pub(super) async fn gather_evidence(&mut self) {
        if let Some(turns) = self.consult(|it| it.user_messages()).await {
            Arc::make_mut(&mut self.request).user_messages.extend(turns);
        }
    }

    pub(super) async fn consult<T: Send + 'static>(
        &mut self,
        question: impl FnOnce(&dyn Conversation) -> Result<T> + Send + 'static,
    ) -> Option<T> {
        let conversation = self.parts.conversation.clone()?;
        let deadline = Deadline::after(self.parts.limits.deadline);
        let answer = deadline.blocking(move || question(conversation.as_ref())).await;
        self.learnt(answer)
    }

    /// To know less of the session only ever asks more, so a failure is a warning.
    fn learnt<T>(&mut self, answer: Result<Result<T>, Stopped>) -> Option<T> {
        (answer.unwrap_or_else(|stopped| Err(stopped.into())))
            .inspect_err(|error| self.case.warnings.push(format!("{error:#}")))
            .ok()
    }
}
