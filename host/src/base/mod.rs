//! The words and small parts that every layer shares.

pub(crate) mod deadline;
pub(crate) mod decision;
pub(crate) mod inert;
pub(crate) mod limits;
pub(crate) mod mask;
pub(crate) mod places;
pub(crate) mod request;
pub(crate) mod text_file;
pub(crate) mod verdict;
