//! The words and small parts that every layer shares.

pub(crate) mod agent;
pub(crate) mod clock;
pub(crate) mod deadline;
pub(crate) mod decision;
pub(crate) mod disk;
pub(crate) mod explain;
pub(crate) mod inert;
pub(crate) mod limits;
pub(crate) mod mask;
pub(crate) mod places;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod signals;
pub(crate) mod text_file;
pub(crate) mod threads;
pub(crate) mod verdict;
pub(crate) mod version;
pub(crate) mod wildcard;
