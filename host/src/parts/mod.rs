//! Parts for a gate that more than one door or tool fits to it.

pub(crate) mod asking;
pub(crate) mod offline;
pub(crate) mod remote;
