//! The inner authorizer: whoever settles the asks that nothing else did.

use std::sync::Arc;

use async_trait::async_trait;

use crate::base::decision::{Decision, Handling};
use crate::base::request::{Request, Site};
use crate::stores::config::Config;

/// A person, a parent process or a refusal. It sees asks only.
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// Settles one call. An error or a panic denies it.
    ///
    /// The gate sets no deadline here, since a person may take any time.
    async fn authorize(&self, request: &Request, ask: &Decision) -> anyhow::Result<Consent>;

    /// On whose behalf it answers, which becomes the decision's origin.
    fn role(&self) -> Role {
        Role::User
    }
}

/// An authorizer's answer, with its reason.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consent {
    /// The call may run, this once.
    Given(String),
    /// The call must not run.
    Refused(String),
}

/// On whose behalf an [`Authorizer`] answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The person: `authorizer:user`.
    User,
    /// A parent process or service: `authorizer:parent`.
    Parent,
    /// Nobody: `authorizer:denying`. It cannot allow.
    Denying,
}

/// The authorizer for a run with nobody there.
#[derive(Debug, Clone, Copy)]
pub struct Denying;

#[async_trait]
impl Authorizer for Denying {
    async fn authorize(&self, _: &Request, ask: &Decision) -> anyhow::Result<Consent> {
        Ok(Consent::Refused(format!("needs approval, and nobody is there to ask: {}", ask.reason)))
    }

    fn role(&self) -> Role {
        Role::Denying
    }
}

/// An ask that no grant and no judge has settled.
pub(crate) struct Question<'a> {
    pub(crate) request: &'a Request,
    pub(crate) ask: &'a Decision,
    pub(crate) site: &'a Site,
    /// The trusted config, then the one with untrusted layers, if any.
    pub(crate) configs: &'a [Arc<Config>],
}

/// Where such an ask goes.
pub(crate) enum Inner {
    Authorizer(Arc<dyn Authorizer>),
    /// Back to the caller, as an ask.
    Caller(Option<Handling>),
}

/// Picks the inner authorizer for each ask. An error denies the call.
pub(crate) trait Selector: Send + Sync {
    fn select(&self, question: &Question) -> anyhow::Result<Inner>;
}

impl Selector for Option<Arc<dyn Authorizer>> {
    fn select(&self, _: &Question) -> anyhow::Result<Inner> {
        Ok(self.clone().map_or(Inner::Caller(None), Inner::Authorizer))
    }
}
