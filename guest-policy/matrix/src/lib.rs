//! The authority matrix: who owns each power that a `grok_build` request could claim.
//!
//! `wit/authority.wit` describes the inputs, and `docs/jobs.md` has the rows.

mod request;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use request::{Action, Request};
use serde::Deserialize;
use serde_json::Value;
use toolgate_policy::Verdict;

/// Turns that may wait behind the one under way.
const QUEUE: u32 = 8;
const SETUP: &str = "`toolgate job doctor` prints the `jobs` config that the user must add";

/// The row that decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    /// Read-only discovery.
    Allowed,
    /// Outside the closed schema.
    Guarded,
    /// Only trusted config chooses it.
    OperatorOwned,
    /// Never an argument or an output.
    SecretOwned,
    /// Found, but not accepted.
    CandidateOnly,
    /// It needs the person's yes, or preauthorization.
    ConsentGated,
    /// It needs a profile that provides for it.
    ProfileGated,
    /// toolgate chooses the path.
    PackageOwned,
    /// It needs the id of a job that toolgate made.
    JobOwned,
    /// The concurrency policy decides.
    PolicyOwned,
    /// A bounded preview, and the artifact's path.
    ArtifactBacked,
    /// Only a person does it.
    HumanOwned,
}

impl Disposition {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Guarded => "guarded",
            Self::OperatorOwned => "operator-owned",
            Self::SecretOwned => "secret-owned",
            Self::CandidateOnly => "candidate-only",
            Self::ConsentGated => "consent-gated",
            Self::ProfileGated => "profile-gated",
            Self::PackageOwned => "package-owned",
            Self::JobOwned => "job-owned",
            Self::PolicyOwned => "policy-owned",
            Self::ArtifactBacked => "artifact-backed",
            Self::HumanOwned => "human-owned",
        }
    }

    fn rules(self, verdict: Verdict, reason: impl Into<String>) -> Ruling {
        Ruling { verdict, disposition: self, reason: reason.into(), action: None, profile: None }
    }

    fn refuses<T>(self, reason: impl Into<String>) -> Result<T, Ruling> {
        Err(self.rules(Verdict::Deny, reason))
    }
}

/// The matrix's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    /// `Ask` where only consent is missing.
    pub verdict: Verdict,
    /// The row that decided.
    pub disposition: Disposition,
    /// Why, and for a refusal what would help.
    pub reason: String,
    /// The action to carry out.
    pub action: Option<&'static str>,
    /// The profile to carry it out under.
    pub profile: Option<String>,
}

/// The operator's side.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operator {
    profiles: BTreeMap<String, Profile>,
    max_concurrent: u32,
    preauthorize: Vec<String>,
}

#[derive(Deserialize)]
struct Profile {
    write: bool,
    dirty: Option<String>,
}

/// What the host found.
#[derive(Deserialize)]
pub struct Facts {
    executable: Option<String>,
    candidates: Vec<String>,
    running: u32,
    job: Option<Job>,
    folder: Option<Folder>,
    consent: bool,
}

#[derive(Deserialize)]
struct Job {
    state: String,
    profile: String,
    queued: u32,
    current: bool,
}

#[derive(Deserialize)]
struct Folder {
    inside: bool,
    repository: bool,
    dirty: Option<bool>,
}

/// Decides one request.
pub fn admit(input: &Value, operator: &Operator, facts: &Facts) -> Ruling {
    let decide = || {
        let request = Request::read(input)?;
        let ruling = Matrix { request: &request, operator, facts }.decide()?;
        Ok(Ruling { action: Some(request.action.name()), ..ruling })
    };
    decide().unwrap_or_else(|refusal| refusal)
}

struct Matrix<'a> {
    request: &'a Request<'a>,
    operator: &'a Operator,
    facts: &'a Facts,
}

impl Matrix<'_> {
    fn decide(&self) -> Result<Ruling, Ruling> {
        use Disposition::{Allowed, ArtifactBacked, JobOwned, PackageOwned, PolicyOwned};
        let admits = |row: Disposition, reason| Ok(row.rules(Verdict::Allow, reason));
        match self.request.action {
            Action::Doctor => admits(Allowed, "discovery launches nothing"),
            Action::Start => self.start(),
            Action::Send => self.send(),
            Action::Status if self.request.job.is_none() && self.is_set_up() => {
                admits(JobOwned, "it lists only the jobs that toolgate made")
            }
            Action::Status | Action::Cancel => {
                self.job().and(admits(JobOwned, "toolgate made this job"))
            }
            Action::Result => {
                self.job().and(admits(ArtifactBacked, "the artifact has the whole answer"))
            }
            Action::Changes if self.job()?.is_busy() => {
                PolicyOwned.refuses("the job is at work; wait for it with `status`, or `cancel` it")
            }
            Action::Changes => admits(ArtifactBacked, "the artifact has the whole diff"),
            Action::Cleanup if self.job()?.is_busy() => {
                PolicyOwned.refuses("the job is at work; wait for it with `status`, or `cancel` it")
            }
            Action::Cleanup => admits(PackageOwned, "it removes only this job's own folder"),
        }
    }

    fn is_set_up(&self) -> bool {
        self.facts.executable.as_deref() != Some("unset")
    }

    /// A job that exists can be read and ended even after the operator has withdrawn its setup.
    fn job(&self) -> Result<&Job, Ruling> {
        match (&self.facts.job, self.request.job) {
            (Some(job), Some(_)) => Ok(job),
            (_, None) if !self.is_set_up() => {
                Disposition::OperatorOwned.refuses(format!("jobs are not set up; {SETUP}"))
            }
            (_, None) => {
                Disposition::JobOwned.refuses("`job` is missing; pass the id that `start` gave")
            }
            (None, Some(_)) if !self.is_set_up() => Disposition::JobOwned
                .refuses(format!("toolgate made no such job, and jobs are not set up; {SETUP}")),
            (None, Some(_)) => Disposition::JobOwned
                .refuses("toolgate made no such job; pass the id that `start` gave"),
        }
    }

    fn executable(&self) -> Result<(), Ruling> {
        use Disposition::{CandidateOnly, OperatorOwned};
        match (self.facts.executable.as_deref(), self.facts.candidates.first()) {
            (Some("accepted"), _) => Ok(()),
            (Some("unset"), Some(found)) => CandidateOnly
                .refuses(format!("{found} is only a candidate until the user accepts it; {SETUP}")),
            (Some("unset"), None) => OperatorOwned.refuses(format!("jobs are not set up; {SETUP}")),
            (Some("changed"), _) => CandidateOnly.refuses(format!(
                "the executable no longer has the digest that the user accepted; {SETUP}"
            )),
            _ => OperatorOwned.refuses(format!("the accepted executable cannot be read; {SETUP}")),
        }
    }

    fn start(&self) -> Result<Ruling, Ruling> {
        use Disposition::{OperatorOwned, PolicyOwned, ProfileGated};
        self.executable()?;
        self.request.needs_task()?;
        let (name, profile) = self.profile()?;
        let Some(Folder { inside: true, repository, dirty }) = self.facts.folder else {
            return OperatorOwned.refuses(
                "`cwd` is no folder of the workspace; the user can add others in `workspaceRoots`",
            );
        };
        if !repository {
            return ProfileGated
                .refuses("a job works on a copy of a git repository, and this folder is in none");
        }
        match (profile.dirty.as_deref(), dirty) {
            (None, _) if profile.write => ProfileGated.refuses(format!(
                "the profile `{name}` writes, but has no `dirty` policy; the user must set one"
            ))?,
            (None | Some("include" | "ignore"), _) | (_, Some(false)) => {}
            _ => ProfileGated.refuses(format!(
                "the checkout has uncommitted changes, which the profile `{name}` refuses; commit them"
            ))?,
        }
        let (running, most) = (self.facts.running, self.operator.max_concurrent);
        if running >= most {
            return PolicyOwned.refuses(format!(
                "{running} jobs are alive, and `maxConcurrent` is {most}; `cancel` one that is done"
            ));
        }
        Ok(self.consent(name))
    }

    /// The one that the request names, or else the only one that cannot write.
    fn profile(&self) -> Result<(&str, &Profile), Ruling> {
        let profiles = &self.operator.profiles;
        let mut fitting = profiles.iter().filter(|(name, profile)| match self.request.profile {
            Some(wanted) => *name == wanted,
            None => !profile.write,
        });
        match (fitting.next(), fitting.next()) {
            (Some((name, profile)), None) => Ok((name, profile)),
            _ => Disposition::ProfileGated.refuses(format!(
                "`profile` must be one that the user has set up: {}",
                Vec::from_iter(profiles.keys().map(String::as_str)).join(", ")
            )),
        }
    }

    fn send(&self) -> Result<Ruling, Ruling> {
        let job = self.job()?;
        self.executable()?;
        self.request.needs_task()?;
        // Consent and preauthorization speak of the config as it is now.
        if !job.current {
            return Disposition::ProfileGated.refuses(
                "the user has changed the setup that this job runs under; `start` another",
            );
        }
        if !job.is_alive() {
            return Disposition::JobOwned
                .refuses(format!("the job is {}; `start` another", job.state));
        }
        if job.queued >= QUEUE {
            return Disposition::PolicyOwned.refuses(format!("{QUEUE} turns are waiting already"));
        }
        Ok(self.consent(&job.profile))
    }

    /// The last row, so that a person is never asked about what would be refused anyway.
    fn consent(&self, profile: &str) -> Ruling {
        let (verdict, reason) = if self.operator.preauthorize.iter().any(|name| name == profile) {
            (Verdict::Allow, format!("the user has preauthorized the profile `{profile}`"))
        } else if self.facts.consent {
            (Verdict::Allow, "the user has consented to this prompt".to_owned())
        } else {
            (
                Verdict::Ask,
                "this sends the task and the repository's content to a paid provider".to_owned(),
            )
        };
        Ruling {
            profile: Some(profile.to_owned()),
            ..Disposition::ConsentGated.rules(verdict, reason)
        }
    }
}

impl Job {
    fn is_alive(&self) -> bool {
        matches!(self.state.as_str(), "starting" | "working" | "idle")
    }

    fn is_busy(&self) -> bool {
        self.is_alive() && (self.state != "idle" || self.queued > 0)
    }
}
